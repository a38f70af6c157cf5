"""The methods text of the drawn signs."""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.signs.expected import ASSUMED
from foveal.evidence.signs.sample import HEALTHY, WITH_LESIONS
from foveal.evidence.signs.verdict import LEAST_EFFECT
from foveal.report.wording import listed


def methods_sentences(rows: pd.DataFrame, unit: str) -> Iterator[str]:
    """`rows` are one model's in `signs.csv`."""
    rows = rows[rows.n_patients > 0]
    removed, drawn = (rows[(rows.eyes == WITH_LESIONS) == side] for side in (True, False))
    if len(drawn):
        yield (
            f"Synthetic signs of disease ({listed(drawn.sign.unique())}) were drawn into one "
            "test image of each sampled patient, before the model's preprocessing."
        )
    if len(lesions := drawn.sign[drawn.eyes == HEALTHY].unique()):
        yield f"Only healthy eyes got the {listed(lesions)}."
    if len(removed):
        yield f"Real lesions were removed where they had masks ({listed(removed.sign.unique())})."
    if rows.empty:
        return
    yield (
        f"A sign's effect was the change in each target's score, in {unit}, from the least of the "
        "sign to the most. Each sign was compared with shams: the same change in mean color, at "
        "least as much more or less edge, and its own, such as the same edit in another place or "
        "color. The model was said to respond if the 95% t intervals of the effect, and of its "
        f"excess over each sham, lay above {LEAST_EFFECT}. These intervals were widened on the "
        "side of a long tail, by the Cornish-Fisher term for skewness."
    )
    if len(expected := rows[rows.expected != ""].drop_duplicates(["sign", "target"])):
        pairs = expected.groupby("target", sort=False).sign.agg(listed)
        yield f"We expected {listed(f'{signs} to raise {name}' for name, signs in pairs.items())}."
    if (rows.expected == ASSUMED).any():
        yield "The grades were taken to be those of diabetic retinopathy."
