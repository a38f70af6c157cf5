"""Every target of a classifier is a yes-or-no question, such as "grade 2 or worse?"."""

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.stats.arrays import Array
from foveal.tasks import Classes, Task
from foveal.tasks.multilabel import FEWEST_PATIENTS

#: Closer to 1 than this, a probability has too few digits left to rank the images.
_SURE = 1e-9
#: A probability that was rounded to 0 counts as this.
_LEAST = 1e-12


def yes_or_no(task: Task, predictions: pd.DataFrame, question: str) -> tuple[Array, Array, Array]:
    """Return the truth, the model's answer and a score to rank by, for each row."""
    truth, called = (
        np.array([task.is_claimed(question, text) for text in predictions[column]], bool)
        for column in ("label", "predicted")
    )
    score = probability(predictions, question)
    if isinstance(task, Classes) and (is_sure := score > 1 - _SURE).any():
        # What is left for the other classes keeps its digits, and so the order of such images.
        rest = sum(probability(predictions, name) for name in task.outputs if name != question)
        order = -np.log(np.maximum(rest, np.finfo(float).tiny))
        score = np.where(is_sure & np.less(rest, _SURE), order, score)
    return truth, called, score


def probability(predictions: pd.DataFrame, question: str) -> Array:
    return predictions[f"p_{question}"].to_numpy()


def log_odds(task: Task, predictions: pd.DataFrame, question: str) -> Array:
    own = probability(predictions, question)
    rest = 1 - own
    if isinstance(task, Classes):  # the others' probabilities keep their digits
        rest = predictions[task.columns].drop(columns=f"p_{question}").to_numpy().sum(axis=1)
    return np.log(own.clip(_LEAST)) - np.log(rest.clip(_LEAST))


def can_be_fitted(task: Task, predictions: pd.DataFrame, question: str) -> bool:
    """Say whether there are enough patients to fit a threshold."""
    if predictions.patient.nunique() < MIN_PATIENTS:
        return False
    return smaller_side(task, predictions, question) >= MIN_IN_A_CLASS


def smaller_side(task: Task, predictions: pd.DataFrame, question: str) -> int:
    """Count the patients who have the rarer of the question's two answers."""
    known = task.is_known(predictions.label, question)
    truth = yes_or_no(task, predictions, question)[0]
    return int(min(predictions.patient[known & side].nunique() for side in (truth, ~truth)))


def rare_questions(task: Task, predictions: pd.DataFrame) -> list[str]:
    """Name the cuts or findings whose answers are too rare for an interval."""
    if isinstance(task, Classes):
        return []
    return [
        name for name in task.questions if smaller_side(task, predictions, name) < FEWEST_PATIENTS
    ]


def averaged_questions(task: Task, predictions: pd.DataFrame) -> list[str]:
    """Name the questions that enter a data set's means: all but the rare ones, unless all are.

    Its folds and its subgroups take the same list, so that their means can be compared.
    """
    rare = rare_questions(task, predictions)
    return [name for name in task.questions if name not in rare] or list(task.questions)
