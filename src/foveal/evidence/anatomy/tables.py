"""The anatomy tables of one model on one data set, corrected for the number of methods."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.alignment import contrast, summarize
from foveal.evidence.focus.measure import N_EMPTY
from foveal.evidence.means import GROUP_COLUMNS, UNBEATEN, ComparedMethods
from foveal.store.columns import (
    flag,
    number,
    optional,
    p_value,
    p_values,
    share,
    text,
    with_interval,
)
from foveal.store.common_columns import (
    DATASET,
    KIND,
    MASK_SOURCE,
    METHOD,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    STRUCTURE,
    TESTED_IMAGE,
    TRAINED_FOR,
)
from foveal.store.maps import EMPTY
from foveal.store.tables import Table

_KEYS = MODEL, DATASET, STRUCTURE, METHOD
_ACTIVATION = share("activation_ratio", "The share of the focus that lies on the structure")
_STRUCTURE = share("structure_ratio", "The structure's share of the image")
_VALID = (
    share("valid_activation_ratio", "The activation ratio, with the focus taken in the valid area"),
    share("valid_area_ratio", "The structure's share of the valid area"),
)
_OTHERS = share("other_patients_ratio", "The activation ratio on other patients' masks")
_CEILING = share("ceiling", "The activation ratio of a perfect map, which is the mask itself")
ALIGNMENT = Table(
    "alignment",
    "model, data set, structure and method",
    *(*_KEYS, KIND, N_IMAGES, N_PATIENTS, N_EMPTY, _ACTIVATION),
    share("activation_low", "Lower end of its 95% interval"),
    *(share("activation_high", "Its upper end"), share("activation_se", "Its standard error")),
    *(_STRUCTURE, share("structure_se", "Its standard error")),
    share("difference_se", "The standard error of the two ratios' difference"),
    *p_values("p_paired_t", "Test 1: is the activation ratio other than the structure ratio?"),
    *(*_VALID, *p_values("p_valid_area", "Test 2: the same within the valid area"), _OTHERS),
    *p_values("p_other_patients", "Test 3: does a map fit its own eye better than other eyes?"),
    *(
        share(f"pooled_{name}", f"`{name}`, with every map counted as independent")
        for name in (
            "activation_ratio",
            "activation_se",
            "structure_ratio",
            "structure_se",
            "difference_se",
        )
    ),
    p_value("p_pooled", "Test 1, with every map counted as independent"),
    *optional(
        _CEILING,
        number("enrichment", "times chance", "The activation ratio over the structure ratio"),
        number("valid_enrichment", "times chance", "The same within the valid area"),
    ),
    UNBEATEN,
    text("verdict", "Such as `follows-anatomy`"),
    *optional(TRAINED_FOR, MASK_SOURCE),
    empty_header="model dataset structure method kind n n_patients n_empty activation_ratio "
    "structure_ratio p_paired_t valid_area_ratio p_valid_area other_patients_ratio "
    "p_other_patients unbeaten_controls verdict",
)
ALIGNMENT_IMAGES = Table(
    "alignment_images",
    "map and structure",
    *(*TESTED_IMAGE, text("eye", "`left`, `right` or unknown")),
    text("stratum", "Test 3 compares a map only with the masks of its stratum"),
    *(METHOD, STRUCTURE, _ACTIVATION, _STRUCTURE, *_VALID, _OTHERS),
    *(share("own_fit", "Test 3's product of focus and mask, each less its stratum's mean"), EMPTY),
    *optional(_CEILING, MASK_SOURCE, text("eye_source", "`given` or `automatic`")),
)
ALIGNMENT_GROUPS = Table(
    "alignment_groups",
    "structure, method and group of images",
    *(*_KEYS, KIND, *GROUP_COLUMNS, N_IMAGES, N_PATIENTS, *with_interval(_ACTIVATION), _STRUCTURE),
    p_value("p_paired_t", "Test 1, within the group"),
    *optional(MASK_SOURCE),
)
CONTROL_TESTS = Table(
    "controls",
    "structure, method and control",
    *(*_KEYS, text("control", "The control"), N_PATIENTS),
    *with_interval(share("difference", "The method's activation ratio less the control's")),
    *p_values("p", "Test 4: a paired t-test"),
    flag("beaten", "The gain is positive and significant"),
    *optional(MASK_SOURCE),
)
_TESTS = ("p_paired_t", "p_valid_area", "p_other_patients")


def structure_tables(
    rows: pd.DataFrame, compared: ComparedMethods
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return, for one structure, the tests of each method and its contrasts with the controls."""
    by_method = compared.split(rows)
    overlaps = [summarize(r, draws=compared.draws, seed=compared.seed) for r in by_method.values()]
    table = pd.DataFrame(
        compared.named(key) | asdict(overlap)
        for key, overlap in zip(by_method, overlaps, strict=True)
    )
    for test in _TESTS:
        adjusted = compared.corrected(table.method, table[test])
        table.insert(table.columns.get_loc(test) + 1, f"{test}_holm", adjusted)
    decisive = np.column_stack([table[f"{test}_holm"].fillna(table[test]) for test in _TESTS])
    contrasts = _contrasts(by_method, compared)
    unbeaten = contrasts[~contrasts.beaten].groupby("method").control.agg(";".join)
    table["unbeaten_controls"] = [unbeaten.get(key, "") for key in by_method]
    table["verdict"] = [o.judge(*p) for o, p in zip(overlaps, decisive, strict=True)]
    return table, contrasts


def _contrasts(by_method: dict[str, pd.DataFrame], compared: ComparedMethods) -> pd.DataFrame:
    real = [key for key in by_method if key not in compared.controls]
    entries = []
    for control in (key for key in by_method if key in compared.controls):
        found = [
            contrast(by_method[key], by_method[control], draws=compared.draws, seed=compared.seed)
            for key in real
        ]
        corrected = compared.corrected(real, (one.p for one in found))
        for key, one, p in zip(real, found, corrected, strict=True):
            names = {"method": key, "control": control}
            entries.append(names | asdict(one) | {"p_holm": p, "beaten": one.is_won(p)})
    if not entries:
        return pd.DataFrame(columns=["method", "control", "beaten"]).astype({"beaten": bool})
    return pd.DataFrame(entries)
