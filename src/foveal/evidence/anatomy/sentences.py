"""The verdicts on one structure, in plain sentences."""

import pandas as pd

from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.wording import named_controls
from foveal.report.wording import listed, percent_range
from foveal.stats.significance import ALPHA

_VERDICTS = {
    "follows-anatomy": ("follows the {}", "follow the {}"),
    "location-only": (
        "lies where the {} would usually be, but fits other patients as well",
        "lie where the {} would usually be, but fit other patients as well",
    ),
    "avoids-anatomy": ("avoids the {}", "avoid the {}"),
    "no-evidence": ("is not shown to favor the {}", "are not shown to favor the {}"),
    "undetermined": ("cannot be judged on the {}",) * 2,
}


def verdict_sentences(rows: pd.DataFrame, structure: str, contrasts: pd.DataFrame) -> list[str]:
    """Word the verdicts on a structure, from rows of the tables `alignment` and `controls`."""
    better = [";".join(better_controls(contrasts, key, structure)) for key in rows.method]
    rows = rows.assign(better=better)
    methods, controls = rows[rows.kind == "method"], rows[rows.kind == "control"]
    sentences = []
    for verdict, phrases in _VERDICTS.items():
        alike = methods[methods.verdict == verdict]
        enriched = verdict in ("follows-anatomy", "location-only")
        for _, group in alike.groupby(
            ["unbeaten_controls", "better"] if enriched else "verdict", sort=False
        ):
            everyone = len(group) == len(methods) > 2
            subject = f"All {len(group)} methods" if everyone else listed(group.method)
            text = f"{subject} {phrases[len(group) > 1].format(structure)}"
            if verdict == "undetermined":
                sentences.append(f"{text}: {_why_undetermined(group)}.")
                continue
            against = _against_controls(group) if enriched and not controls.empty else ""
            sentences.append(
                f"{text} ({percent_range(group.activation_ratio)} of the focus, on "
                f"{percent_range(group.structure_ratio)} of the image){against}."
            )
            if (
                verdict == "no-evidence"
                and (group.activation_high > 1.5 * group.valid_area_ratio).any()
            ):
                sentences.append("The data are too few to rule that out.")
    gain = controls.activation_ratio > controls.structure_ratio
    if len(passing := controls[gain & (controls.p_paired_t < ALPHA)]):
        sentences.append(
            f"The area test proves little here: {named_controls(passing.method, 'and')} "
            f"also {'pass' if len(passing) > 1 else 'passes'} it."
        )
    return sentences


def better_controls(contrasts: pd.DataFrame, method: str, structure: str) -> list[str]:
    """Return the controls that put clearly more of their focus on the structure."""
    own = contrasts[(contrasts.method == method) & (contrasts.structure == structure)]
    return list(own.control[own.high < 0])


def _against_controls(group: pd.DataFrame) -> str:
    several, better = len(group) > 1, [key for key in group.better.iloc[0].split(";") if key]
    if not (unbeaten := group.unbeaten_controls.iloc[0]):
        return f", and {'beat' if several else 'beats'} every control"
    parts = [f"clearly less than for {named_controls(better, 'and')}"] if better else []
    if tied := [key for key in unbeaten.split(";") if key not in better]:
        parts.append(f"not clearly more than for {named_controls(tied)}")
    return f". {'Their' if several else 'Its'} share there is {', and '.join(parts)}"


def _why_undetermined(group: pd.DataFrame) -> str:
    if (group.n_patients < MIN_PATIENTS).all():
        return f"fewer than {MIN_PATIENTS} patients have this mask"
    if (group.n_empty > group.n / 2).all():
        return "most maps are empty"
    return "there are too few comparable patients, or most maps are empty"
