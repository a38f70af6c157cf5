"""What the tasks share that ask several yes-or-no questions of an image."""

import warnings
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from foveal.stats.arrays import Array
from foveal.stats.classification import decision_metrics, ranking_metrics
from foveal.tasks.base import Task

PER_QUESTION = ("auroc", "auprc", "sensitivity", "specificity", "ppv", "npv")
#: With fewer patients on a side, resampling cannot show the doubt, and a fold may lack them all.
FEWEST = 3
#: For each question, each metric's value in every draw.
Answers = list[dict[str, Array]]


def question_metrics(task: Task, predictions: pd.DataFrame) -> Callable[[Array], Answers]:
    """A row whose label does not answer a question has no weight in it."""
    asked = [
        (task.is_known(predictions.label, name), *task.yes_or_no(predictions, name))
        for name in task.questions
    ]

    def measure(weights: Array) -> Answers:
        return [
            ranking_metrics(truth, score, weights * known)
            | decision_metrics(truth, called, weights * known)
            for known, truth, called, score in asked
        ]

    return measure


def smaller_side(task: Task, predictions: pd.DataFrame, question: str) -> int:
    """How many patients have the rarer of its two answers."""
    known = task.is_known(predictions.label, question)
    truth = task.yes_or_no(predictions, question)[0]
    return int(min(predictions.patient[known & side].nunique() for side in (truth, ~truth)))


def rare_questions(task: Task, predictions: pd.DataFrame) -> list[str]:
    return [name for name in task.questions if smaller_side(task, predictions, name) < FEWEST]


def metrics_and_means(
    task: Task, predictions: pd.DataFrame
) -> Callable[[Array], tuple[Answers, dict[str, Array]]]:
    """Every draw's means are over the same questions: those that are defined, and not rare."""
    sides = np.array([smaller_side(task, predictions, name) for name in task.questions])
    counted = (sides > 0) & ~np.isin(task.questions, task.rare)
    each = question_metrics(task, predictions)

    def measure(weights: Array) -> tuple[Answers, dict[str, Array]]:
        answers = each(weights)
        for found in compress(answers, sides == 0):  # always giving that answer would be perfect
            found |= dict.fromkeys(["auprc", "ppv", "npv"], np.full(len(weights), np.nan))
        values = {m: np.array([found[m] for found in answers])[counted] for m in PER_QUESTION}
        lost = np.isnan(values["auroc"]).any(axis=0)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            means = {m: np.where(lost, np.nan, np.nanmean(v, axis=0)) for m, v in values.items()}
        return answers, means

    return measure


def counted_pairs(predictions: pd.DataFrame, weights: pd.Series, names: Sequence[str]) -> pd.Series:
    counts = predictions.assign(n=weights).groupby(["label", "predicted"]).n.sum()
    cells = pd.MultiIndex.from_product([names] * 2, names=["label", "predicted"])
    return counts.reindex(cells, fill_value=0)
