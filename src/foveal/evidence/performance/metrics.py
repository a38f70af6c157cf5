"""The metrics of one model on one data set, with intervals over patients."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from foveal.evidence.performance.by_task import PER_QUESTION, Measure, measure_of, metric_names
from foveal.evidence.performance.doubt import patients_behind, with_intervals
from foveal.evidence.performance.probabilities import calibration_rows, prevalence_rows
from foveal.evidence.performance.questions import averaged_questions, rare_questions
from foveal.evidence.performance.settings import AccuracySettings
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.distributions import t_quantile
from foveal.store.columns import integer, number, optional, share, text, with_interval
from foveal.store.common_columns import DATASET, FOLD, MODEL
from foveal.store.tables import Table
from foveal.tasks import Multilabel, Task
from foveal.tasks.labels import ALL_CLASSES

METRIC_NAMES = {
    **{name: name.upper() for name in ("auroc", "auprc", "ppv", "npv", "rmse")},
    **{name: name.capitalize() for name in ("accuracy", "sensitivity", "specificity")},
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity_at_95_specificity": "Sensitivity at 95% specificity",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "ppv_at_prevalence": "PPV at the prevalence",
    "npv_at_prevalence": "NPV at the prevalence",
    "brier": "Brier score",
    "kappa_quadratic": "Quadratic kappa",
    "correlation": "Correlation",
    "mae": "Mean absolute error",
    "mae_guessing": "Error of guessing the mean",
    "mae_gain": "Gain over guessing",
    "r2": "R squared",
    "bias": "Bias",
    "agreement_low": "Lower limit of agreement",
    "agreement_high": "Upper limit of agreement",
}
#: The metrics that always lie from 0 to 1.
_SHARES = (*PER_QUESTION, "accuracy", "balanced_accuracy", "brier")
CLASS = text("class", "The class against all others, the cut or the finding. `all` is over all")
_METRIC = (
    *(CLASS, text("metric", "Such as `auroc`")),
    *with_interval(number("value", "the metric's", "The metric")),
    number("se", "the metric's", "Its standard error, over patients"),
    *optional(integer("n_patients", "patients", "Those it rests on, such as those with the class")),
)
_POOLED = (
    *(MODEL, DATASET, *_METRIC, share("fold_mean", "The mean over folds, as the papers report it")),
    share("fold_low", "Lower end of a 95% t interval across folds"),
    *(share("fold_high", "Its upper end"), share("fold_se", "The folds' mean standard error")),
)
CLASSIFICATION = Table(
    "classification",
    "model, data set, class and metric",
    *_POOLED,
    empty_header="model dataset class metric value low high se",
)
CLASSIFICATION_REFIT = Table(
    "classification_refit", "metric, with the threshold refitted on the other half", *_POOLED
)
CLASSIFICATION_FOLDS = Table(
    "classification_folds", "fold's metric", MODEL, DATASET, FOLD, *_METRIC
)


def over_rounds(
    predictions: pd.DataFrame, task: Task, averaged: Collection[str] | None = None
) -> Measure:
    """Prepare each metric's mean over the rounds in which it is defined.

    For a part of a data set, pass the whole set's `averaged_questions` as `averaged`.
    """
    averaged = averaged_questions(task, predictions) if averaged is None else averaged
    rounds = [
        (rows, measure_of(task, predictions.iloc[rows], predictions.label, averaged))
        for rows in predictions.groupby("round").indices.values()
    ]

    def mean(weights: Array) -> Array:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.nanmean([measure(weights[:, rows]) for rows, measure in rounds], axis=0)

    return mean


def metrics_table(
    predictions: pd.DataFrame,
    task: Task,
    *,
    draws: int,
    seed: int,
    averaged: Collection[str] | None = None,
) -> pd.DataFrame:
    """Return each metric with its interval.

    Every round sees the same resampled patients, so testing an image with six models does not
    narrow the interval.
    """
    averaged = averaged_questions(task, predictions) if averaged is None else averaged
    measure = over_rounds(predictions, task, averaged)
    estimate = bootstrap(measure, predictions.patient.to_numpy(str), draws=draws, seed=seed)
    table = pd.DataFrame(metric_names(task), columns=["class", "metric"]).assign(**vars(estimate))
    table = with_intervals(table.assign(n_patients=patients_behind(task, predictions, averaged)))
    rare = rare_questions(task, predictions)
    if isinstance(task, Multilabel) and len(rare) == len(task.questions):
        rare.append(ALL_CLASSES)
    table.loc[table["class"].isin(rare), ["low", "high", "se"]] = np.nan
    return table


def all_metrics(
    predictions: pd.DataFrame, task: Task, settings: AccuracySettings, *, draws: int, seed: int
) -> pd.DataFrame:
    """Return the `metrics_table`, the calibration, and the predictive values at a prevalence."""
    table = metrics_table(predictions, task, draws=draws, seed=seed)
    more = *calibration_rows(predictions, task), *prevalence_rows(table, settings.prevalences(task))
    return pd.concat([table, pd.DataFrame(more)], ignore_index=True) if more else table


def across_folds(by_fold: pd.DataFrame) -> pd.DataFrame:
    """Summarize the folds as the papers do: their mean, its t interval and their mean error.

    Folds share training images, so this interval is too narrow.
    """
    folds = by_fold.groupby(["class", "metric"], sort=False)
    mean, count = folds.value.mean(), folds.value.count()
    margin = t_quantile(0.975, count - 1) * folds.value.sem()
    is_share = mean.index.get_level_values("metric").isin(_SHARES)
    ends = {"fold_low": mean - margin, "fold_high": mean + margin}
    ends = {name: end.mask(is_share, end.clip(0, 1)) for name, end in ends.items()}
    return pd.DataFrame({"fold_mean": mean, **ends, "fold_se": folds.se.mean()}).reset_index()
