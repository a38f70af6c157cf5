"""The points of ROC, precision-recall and calibration curves, and the confusion matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foveal.evidence.design.tables import ROUND
from foveal.evidence.performance.metrics import CLASS
from foveal.evidence.performance.questions import probability, yes_or_no
from foveal.stats.arrays import Array
from foveal.store.columns import integer, number, share, text
from foveal.store.common_columns import DATASET, LABEL, MODEL, PREDICTED
from foveal.store.tables import Table
from foveal.tasks import Task

_COUNTED = number("n", "images", "An image that several models scored is shared among them")
CURVES = Table(
    "curves",
    "point of a curve",
    *(MODEL, DATASET, ROUND, CLASS, text("curve", "`roc`, or `pr` for precision and recall")),
    share("x", "1 − specificity for `roc`, and sensitivity for `pr`"),
    share("y", "Sensitivity for `roc`, and PPV for `pr`"),
)
CALIBRATION = Table(
    "calibration",
    "class and tenth of probability",
    *(MODEL, DATASET, CLASS, integer("bin", "", "The tenth, from 0 to 9"), _COUNTED),
    number("probability", "probability", "The mean output for the class"),
    share("observed", "How many of these images have the class"),
)
CONFUSION = Table("confusion", "label and prediction", MODEL, DATASET, LABEL, PREDICTED, _COUNTED)
_MOST_POINTS = 400
_BINS = 10


def curve_table(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    parts = []
    for name, everyone in predictions.groupby("round"):
        for label in _drawn(task):
            truth, _, score = yes_or_no(task, everyone[task.is_known(everyone.label, label)], label)
            if len(set(truth)) < 2:
                continue
            for curve, (x, y) in _curves(np.asarray(truth, bool), np.asarray(score)).items():
                kept = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int)
                names = {"round": name, "class": label, "curve": curve}
                parts.append(pd.DataFrame(names | {"x": x[kept], "y": y[kept]}))
    return pd.concat(parts or [pd.DataFrame()])


def _curves(truth: Array, score: Array) -> dict[str, tuple[Array, Array]]:
    """Return the points of both curves, from the highest threshold down."""
    level = np.unique(-score, return_inverse=True)[1]
    hits, alarms = (np.bincount(level, side).cumsum() for side in (truth, ~truth))
    bends = np.ones(len(hits), bool)
    bends[1:-1] = np.diff([hits, alarms], 2).any(axis=0)
    return {
        "roc": (np.r_[0, alarms[bends] / alarms[-1]], np.r_[0, hits[bends] / hits[-1]]),
        "pr": (np.r_[0, hits / hits[-1]], np.r_[1, hits / (hits + alarms)]),
    }


def calibration_table(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    parts = []
    for label in _drawn(task):
        rows = predictions[task.is_known(predictions.label, label)]
        hits, score = yes_or_no(task, rows, label)[0], probability(rows, label)
        weight = _once_each(rows)
        sums = pd.DataFrame({"n": weight, "probability": weight * score, "observed": weight * hits})
        bins = sums.groupby((score * _BINS).astype(int).clip(max=_BINS - 1)).sum()
        bins[["probability", "observed"]] = bins[["probability", "observed"]].div(bins.n, axis=0)
        bins = bins.reset_index(names="bin").assign(**{"class": label})
        parts.append(bins[["class", "bin", "n", "probability", "observed"]])
    return pd.concat(parts or [pd.DataFrame()])


def confusion_table(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Count the images by label and prediction. Findings and measured values have no such table."""
    if not task.diagnoses:
        return pd.DataFrame()
    counts = predictions.assign(n=_once_each(predictions)).groupby(["label", "predicted"]).n.sum()
    cells = pd.MultiIndex.from_product([task.diagnoses] * 2, names=["label", "predicted"])
    return counts.reindex(cells, fill_value=0).reset_index()


def _drawn(task: Task) -> Sequence[str]:
    return [task.positive] if task.positive else task.questions


def _once_each(predictions: pd.DataFrame) -> pd.Series:
    """Weight the rows so that an image counts once, shared among the models that scored it."""
    return 1 / predictions.groupby(["dataset", "image"]).label.transform("size")
