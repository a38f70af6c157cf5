"""Thresholds for a wanted sensitivity or specificity, and what each gives on other patients."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foveal.evidence.performance.doubt import intervals
from foveal.evidence.performance.metrics import CLASS
from foveal.evidence.performance.questions import can_be_fitted, probability, yes_or_no
from foveal.evidence.performance.settings import AccuracySettings
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.classification import ratio
from foveal.stats.thresholds import BALANCED, cross_fitted, fitted_threshold
from foveal.store.columns import number, share, text
from foveal.store.common_columns import DATASET, MODEL
from foveal.store.tables import Table
from foveal.tasks import Task

SHARES = "sensitivity", "specificity"
OPERATING_POINTS = Table(
    "operating_points",
    "model, data set, level, class and aim",
    *(MODEL, DATASET, text("level", "`image`, `eye` or `patient`"), CLASS),
    text("aim", "`sensitivity`, `specificity`, or `balanced` for their largest sum"),
    share("wanted", "The sensitivity or specificity that is aimed at"),
    number("threshold", "probability", "For new images: fitted on all patients of this data set"),
    *(
        column
        for name in SHARES
        for column in (
            share(name, "With each patient called by a threshold that was fitted on the others"),
            share(f"{name}_low", "Lower end of its 95% interval"),
            share(f"{name}_high", "Its upper end"),
        )
    ),
)


def operating_points(
    predictions: pd.DataFrame, task: Task, settings: AccuracySettings, *, draws: int, seed: int
) -> Iterator[dict[str, object]]:
    """Yield a row for each aim and each question that has enough patients."""
    aims = [(BALANCED, np.nan), *((aim, x) for aim in SHARES for x in getattr(settings, aim))]
    fits = [partial(fitted_threshold, aim=aim, wanted=wanted) for aim, wanted in aims]
    for name in [task.positive] if task.positive else task.questions:
        if not can_be_fitted(task, predictions, name):
            continue
        rows = predictions[task.is_known(predictions.label, name)]
        truth, score = yes_or_no(task, rows, name)[0], probability(rows, name)
        patients = pd.factorize(rows.patient, sort=True)[0]
        calls = [score >= cross_fitted(fit, truth, score, patients, seed) for fit in fits]
        right = np.column_stack(calls) == truth[:, None]
        table = pd.DataFrame(aims, columns=["aim", "wanted"])
        table["threshold"] = [fit(truth, score) for fit in fits]
        for metric, side in zip(SHARES, (truth, ~truth), strict=True):
            found = bootstrap(partial(_shares, right[side]), patients[side], draws=draws, seed=seed)
            n = np.full(len(aims), len(set(patients[side])))
            low, high = intervals([metric] * len(aims), found.value, found.se, n)
            table = table.assign(
                **{metric: found.value, f"{metric}_low": low, f"{metric}_high": high}
            )
        yield from ({"class": name} | row for row in table.to_dict("records"))


def _shares(right: Array, weights: Array) -> Array:
    return ratio(weights @ right, weights.sum(axis=1, keepdims=True))
