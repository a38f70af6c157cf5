"""From each image's curves to means and tests over patients."""

from collections.abc import Container

import pandas as pd

from foveal.evidence.cost import PASSES
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_sample import BASELINES
from foveal.evidence.sanity.tables import SIMILARITY_COLUMNS
from foveal.store.columns import (
    flag,
    number,
    optional,
    p_values,
    share,
    text,
    with_interval,
)
from foveal.store.common_columns import (
    DATASET,
    KIND,
    METHOD,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    ROW,
    TESTED_IMAGE,
)
from foveal.store.tables import Table

_AREAS = (
    number("deletion", "probability", "The area under the curve as pixels go. Lower is better"),
    number("insertion", "probability", "The area as pixels come back. Higher is better"),
    *optional(number("road", "probability", "The ROAD score. Higher is better")),
)
_POINT = (
    *(METHOD, share("share", "How many of the pixels are deleted or inserted")),
    number("deletion", "probability", "The target's probability after deletion"),
    number("insertion", "probability", "The same after insertion"),
)
_MEASURE = text("measure", "`deletion`, `insertion`, `gap` or `road`"), N_IMAGES, N_PATIENTS
(_BFLOAT16,) = optional(flag("bfloat16", "The curves' passes ran in bfloat16"))
AREAS = Table("areas", "probed image and method", ROW, METHOD, *_AREAS, PASSES, _BFLOAT16)
POINTS = Table("curves", "point of a probed image's curves", ROW, *_POINT)
FAITHFULNESS = Table(
    "faithfulness",
    "model, data set, method and measure",
    *(MODEL, DATASET, METHOD, KIND, *_MEASURE),
    *(*with_interval(number("value", "probability", "The measure's mean")), PASSES),
)
FAITHFULNESS_CONTROLS = Table(
    "faithfulness_controls",
    "method, control and measure",
    *(MODEL, DATASET, METHOD, KIND, text("control", "`random` or `center`"), *_MEASURE),
    *with_interval(number("difference", "probability", "The method's measure less the control's")),
    *p_values("p", "A paired t-test"),
)
FAITHFULNESS_IMAGES = Table(
    "faithfulness_images",
    "probed map",
    *(*TESTED_IMAGE, METHOD, *_AREAS, *optional(*SIMILARITY_COLUMNS), PASSES),
    number("gap", "probability", "The insertion area less the deletion area"),
    _BFLOAT16,
)
FAITHFULNESS_CURVES = Table(
    "faithfulness_curves", "point of the mean curves", MODEL, DATASET, *_POINT
)


def deciding(measures: Container[str]) -> str:
    """Choose ROAD where it ran, since a model may answer to the mere edge of a filled region."""
    return "road" if "road" in measures else "gap"


def baseline_table(rows: pd.DataFrame, compared: ComparedMethods) -> pd.DataFrame:
    """Return each map less each baseline, on the same images."""
    by_method, parts = compared.split(rows), []
    for baseline in BASELINES:
        for measure in (m for m in ("gap", "deletion", "insertion", "road") if m in rows):
            entries = []
            for key in (key for key in by_method if key not in BASELINES):
                both = by_method[key].merge(by_method[baseline], on=["patient", "row", "fold"])
                both["gain"] = both[f"{measure}_x"] - both[f"{measure}_y"]
                names = compared.named(key) | {"control": baseline, "measure": measure}
                entries.append(names | compared.test(both, "gain"))
            table = pd.DataFrame(entries)
            parts.append(table.assign(p_holm=compared.corrected(table.method, table.p)))
    return pd.concat(parts)


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Average the curves over an image's models, then a patient's images, then the patients."""
    for unit in (["patient", "row"], ["patient"], []):
        groups = points.groupby(["method", "share", *unit], sort=False)
        points = groups[["deletion", "insertion"]].mean().reset_index()
    return points
