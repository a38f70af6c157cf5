"""Compare ways to feed a model by how well its answers then fit the labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from foveal.stats.arrays import Array
from foveal.stats.delong import auc_influence
from foveal.tasks import Task

#: The most AUROC that an assumption may cost.
TOLERATED = 0.02
#: A loss is lower if it is under half the other, and under this share of that of guessing.
_SKILLED = 0.8
#: Above this multiple of the loss of guessing, the answers are sure and wrong.
_FAR_OFF = 1.6
_ONE_SIDED_5 = 1.645


@dataclass(frozen=True)
class Fit:
    """How well one way of feeding does. The AUROC is a mean over the task's questions."""

    auroc: float
    #: Each image's part in the AUROC's error.
    influence: Array
    #: The standard error that the AUROC of a guessing model would have.
    chance_error: float
    #: Each image's squared error, as a share of the mean one of the best constant answer.
    losses: Array

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def beats_chance(self) -> bool:
        return self.auroc - 0.5 > _ONE_SIDED_5 * self.chance_error

    @property
    def is_far_off(self) -> bool:
        """Say whether it errs far more than a constant answer, as a saturated model does."""
        return self.loss > _FAR_OFF

    def ranks_better(self, other: "Fit", errors: float) -> bool:
        """Say whether its AUROC is higher by over `TOLERATED` and so many standard errors."""
        # One image's worth is added, since a sample that both sort perfectly shows no error.
        error = np.hypot(np.linalg.norm(self.influence - other.influence), 1 / len(self.losses))
        return bool(self.auroc - other.auroc > TOLERATED + errors * error)

    def errs_less(self, other: "Fit", errors: float) -> bool:
        """Say whether its loss is far lower. A wrong input may keep the order but move calls."""
        gains = other.losses - self.losses
        is_sure = gains.mean() > errors * gains.std() / np.sqrt(len(gains))
        is_large = self.loss < min(other.loss / 2, other.loss - (1 - _SKILLED), _SKILLED)
        return bool(is_sure and is_large and self.auroc > other.auroc - TOLERATED)

    def against(self, other: "Fit") -> str:
        return (
            f"an AUROC of {self.auroc:.2f} against {other.auroc:.2f}, and a loss of "
            f"{self.loss:.2f} against {other.loss:.2f}"
        )

    def beats(self, other: "Fit", errors: float) -> bool:
        return self.ranks_better(other, errors) or self.errs_less(other, errors)


def fit_of(task: Task, logits: Tensor, labels: pd.Series) -> Fit | None:
    """Return None if these labels ask no question that has both answers."""
    scores, said = task.log_odds(logits).numpy(), task.probabilities(logits).numpy()
    if task.has_probabilities:
        truth = np.column_stack([_answers(task, name, labels) for name in task.questions])
        is_yes = truth == 1
    else:
        truth = task.encode(labels).astype(float)[:, None]
        is_yes = truth > truth.mean()
    areas, chance, influence = [], [], np.zeros(len(labels))
    errors, of_guess = np.zeros(len(labels)), 0.0
    for column, known in enumerate(~np.isnan(truth.T)):
        yes, values = is_yes[known, column], truth[known, column]
        if 0 < yes.sum() < len(yes):
            area, own = auc_influence(yes, scores[known, column])
            areas.append(area)
            chance.append(np.sqrt((len(yes) + 1) / (12 * yes.sum() * (~yes).sum())))
            influence[known] += own
            errors[known] += (said[known, column] - values) ** 2
            of_guess += values.var() * known.mean()
    if not areas:
        return None
    # Two classes ask the same question twice. Further questions lower the error of their mean.
    chance_error = np.mean(chance) / np.sqrt(max(1, len(areas) - 1))
    return Fit(float(np.mean(areas)), influence / len(areas), chance_error, errors / of_guess)


def _answers(task: Task, question: str, labels: pd.Series) -> Array:
    is_yes = [task.is_claimed(question, label) for label in labels]
    return np.where(task.is_known(labels, question), is_yes, np.nan)
