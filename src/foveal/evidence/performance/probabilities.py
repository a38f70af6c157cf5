"""What a model's answers are worth as probabilities: calibration, and predictive values."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_IN_A_CLASS
from foveal.evidence.performance.questions import log_odds, smaller_side, yes_or_no
from foveal.stats.calibration import calibration
from foveal.stats.intervals import Interval, margin_of, predictive_value
from foveal.tasks import Task

Row = dict[str, object]


def calibration_rows(predictions: pd.DataFrame, task: Task) -> Iterator[Row]:
    """Yield each question's slope and intercept, averaged over the rounds.

    Their errors are the sandwich estimates over patients.
    """
    for name in task.questions:
        rows = predictions[task.is_known(predictions.label, name)]
        if rows.empty:
            continue
        truth, scores = yes_or_no(task, rows, name)[0], log_odds(task, rows, name)
        each, influence = [], np.zeros((len(rows), 2))
        for own in rows.groupby("round").indices.values():
            values, influence[own] = calibration(truth[own], scores[own])
            each.append(values)
        rounds = pd.DataFrame(each, columns=["calibration_slope", "calibration_intercept"])
        sums = pd.DataFrame(influence).groupby(rows.patient.to_numpy(str)).sum()
        errors = np.sqrt((sums**2).sum().to_numpy()) / rounds.count().clip(lower=1).to_numpy()
        n = smaller_side(task, rows, name)
        margins = margin_of(errors, np.full(2, n if n >= MIN_IN_A_CLASS else np.nan))
        for (metric, value), se, margin in zip(rounds.mean().items(), errors, margins, strict=True):
            ends = {"low": value - margin, "high": value + margin, "se": se + 0 * value}
            yield {"class": name, "metric": metric, "value": value, "n_patients": n} | ends


def prevalence_rows(metrics: pd.DataFrame, prevalences: Mapping[str, float]) -> Iterator[Row]:
    """Yield the predictive values that the measured sensitivity and specificity would give."""
    for name, prevalence in prevalences.items():
        own = metrics[metrics["class"] == name].set_index("metric")[["value", "low", "high"]]
        found, cleared = (Interval(*own.loc[metric]) for metric in ("sensitivity", "specificity"))
        for metric, right in (
            ("ppv_at_prevalence", predictive_value(found, _rest(cleared), prevalence)),
            ("npv_at_prevalence", predictive_value(cleared, _rest(found), 1 - prevalence)),
        ):
            yield {"class": name, "metric": metric} | right._asdict()


def _rest(share: Interval) -> Interval:
    return Interval(1 - share.value, 1 - share.high, 1 - share.low)
