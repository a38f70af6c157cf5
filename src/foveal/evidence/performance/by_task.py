"""Which metrics each kind of label has, and their values for weighted rows."""

import warnings
from collections.abc import Callable, Collection
from itertools import compress

import numpy as np
import pandas as pd

from foveal.evidence.performance.questions import probability, smaller_side, yes_or_no
from foveal.stats.arrays import Array
from foveal.stats.classification import decision_metrics, quadratic_kappa, ranking_metrics, share
from foveal.stats.regression import METRICS, regression_metrics
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task
from foveal.tasks.labels import ALL_CLASSES

_USUAL = "auroc", "auprc", "sensitivity", "specificity", "ppv", "npv"
PER_QUESTION = (*_USUAL, "sensitivity_at_95_specificity")
#: The metrics over all outputs that the report shows. The first says if a model beats chance.
MAIN_METRICS = {
    Classes.kind: ("auroc", "auprc", "accuracy", "balanced_accuracy", "brier"),
    Ordinal.kind: ("kappa_quadratic", "mae", "accuracy", "auroc"),
    Multilabel.kind: _USUAL,
    Regression.kind: ("correlation", "mae", "mae_guessing", "mae_gain", "r2", "bias"),
}
#: From the rows' weights, as (draws, rows), to the metrics, as (draws, metrics).
Measure = Callable[[Array], Array]
#: Each metric's value in every draw.
_Values = dict[str, Array]


def metric_names(task: Task) -> list[tuple[str, str]]:
    """List each metric after its question, or after "all", in the order of `measure_of`."""
    each = [(question, metric) for question in task.questions for metric in PER_QUESTION]
    return [(ALL_CLASSES, metric) for metric in _overall(task)] + each


def _overall(task: Task) -> tuple[str, ...]:
    if isinstance(task, Regression):
        return METRICS
    return tuple(dict.fromkeys([*MAIN_METRICS[task.kind], "balanced_accuracy"]))


def measure_of(
    task: Task, predictions: pd.DataFrame, everyone: pd.Series, averaged: Collection[str]
) -> Measure:
    """Prepare the metrics of one round's predictions.

    `everyone` has the labels of all rounds. The means are over the questions in `averaged`.
    """
    if isinstance(task, Regression):
        truth, called = predictions.label.to_numpy(float), predictions.predicted.to_numpy(float)
        return lambda weights: np.column_stack(
            [*regression_metrics(truth, called, weights).values()]
        )
    if isinstance(task, Classes):
        return _of_classes(task, predictions, everyone)
    each_question = _of_questions(task, predictions)
    answered = np.array([smaller_side(task, predictions, name) > 0 for name in task.questions])
    counted = answered & [name in averaged for name in task.questions]
    of_grades = _of_grades(task, predictions, everyone) if isinstance(task, Ordinal) else None

    def measure(weights: Array) -> Array:
        each = each_question(weights)
        for found in compress(each, ~answered):  # always giving that answer would be perfect
            found |= dict.fromkeys(["auprc", "ppv", "npv"], np.full(len(weights), np.nan))
        overall = _means(each, counted) | (of_grades(weights) if of_grades else {})
        return _columns(task, overall, each)

    return measure


def _of_classes(task: Classes, predictions: pd.DataFrame, everyone: pd.Series) -> Measure:
    """Measure each class against the others. "all" has the means over the classes that occur."""
    each_class = _of_questions(task, predictions)
    present = [(everyone == name).any() for name in task.outputs]
    correct = task.outcomes(predictions) == "correct"
    # On one class, a model that always gives that class would be perfect by all the others.
    names = [metric for _, metric in metric_names(task)]
    defined = np.isin(names, ["sensitivity", "specificity"]) | (sum(present) > 1)
    # Halved, so that two classes give the usual score.
    errors = (
        probability(predictions, name) - yes_or_no(task, predictions, name)[0]
        for name in task.outputs
    )
    brier = np.asarray(sum(error**2 for error in errors)) / 2

    def measure(weights: Array) -> Array:
        each = each_class(weights)
        means = {"auroc": "auroc", "auprc": "auprc", "balanced_accuracy": "sensitivity"}
        overall = {
            name: np.mean([found[metric] for found in compress(each, present)], axis=0)
            for name, metric in means.items()
        }
        overall |= {"accuracy": share(correct, weights), "brier": share(brier, weights)}
        return np.where(defined, _columns(task, overall, each), np.nan)

    return measure


def _of_grades(
    task: Ordinal, predictions: pd.DataFrame, everyone: pd.Series
) -> Callable[[Array], _Values]:
    """Measure the grades themselves. Neighboring grades are one step apart."""
    truth, called = task.encode(predictions.label), task.encode(predictions.predicted)
    defined = 1 if everyone.nunique() > 1 else np.nan
    return lambda weights: {
        "kappa_quadratic": defined * quadratic_kappa(truth, called, weights),
        "mae": share(abs(truth - called), weights),
        "accuracy": defined * share(truth == called, weights),
    }


def _of_questions(task: Task, predictions: pd.DataFrame) -> Callable[[Array], list[_Values]]:
    """Measure each question. A row whose label does not answer it has no weight in it."""
    asked = [
        (task.is_known(predictions.label, name), *yes_or_no(task, predictions, name))
        for name in task.questions
    ]
    return lambda weights: [
        ranking_metrics(truth, score, weights * known)
        | decision_metrics(truth, called, weights * known)
        for known, truth, called, score in asked
    ]


def _means(each: list[_Values], counted: Array) -> _Values:
    """Average the counted questions. A draw that has lost one of them has no means."""
    values = {m: np.array([found[m] for found in each])[counted] for m in PER_QUESTION}
    values["balanced_accuracy"] = (values["sensitivity"] + values["specificity"]) / 2
    lost = np.isnan(values["auroc"]).any(axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return {m: np.where(lost, np.nan, np.nanmean(v, axis=0)) for m, v in values.items()}


def _columns(task: Task, overall: _Values, each: list[_Values]) -> Array:
    of_questions = [found[metric] for found in each for metric in PER_QUESTION]
    return np.column_stack([*(overall[metric] for metric in _overall(task)), *of_questions])
