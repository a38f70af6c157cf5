"""What every kind of label must be able to do.

In tables, a label and a prediction are one text each. Only the task knows what the text means.
An image without a label has an empty text.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from foveal.stats.arrays import Array
from foveal.tasks.labels import label_named
from foveal.tasks.scored_class import ScoredClass

if TYPE_CHECKING:
    from torch import Tensor

#: The group of the images without a label.
UNLABELED = "unlabeled"


@dataclass(frozen=True)
class Task(ABC):
    #: The names that a model's card holds: its classes, its grades, its findings or its value.
    outputs: tuple[str, ...] = ()
    #: Of two classes, the disease.
    positive: str = ""

    #: Its name after `--task`.
    kind: ClassVar[str]
    #: What a map explains, such as "class" or "cut".
    target_noun: ClassVar[str]
    #: Whether each part of a split must hold every one of the `label_groups`.
    needs_every_group: ClassVar[bool] = False
    #: False if the model gives a measured value.
    has_probabilities: ClassVar[bool] = True

    # Labels

    def for_data(self, cells: Sequence[str]) -> Self:
        """Add to the task what all labels of a study tell of it, such as the grades that occur."""
        return self

    @abstractmethod
    def read_labels(self, cells: Sequence[str]) -> list[str]:
        """Read the labels from the text that the user gave. No cell is empty."""

    @property
    def diagnoses(self) -> tuple[str, ...]:
        """Return the labels, if every image has just one of a few.

        A reader can then choose among them.
        """
        return ()

    def label_groups(self, labels: pd.Series) -> pd.Series:
        """Sort like labels into a few groups, by which splits and samples are stratified."""
        known = labels[labels != ""]
        return (self._groups(known) if len(known) else known).reindex(
            labels.index, fill_value=UNLABELED
        )

    def _groups(self, labels: pd.Series) -> pd.Series:
        return labels

    def as_classes(self, labels: pd.Series) -> list[ScoredClass]:
        """Return each label's class.

        For grades and numbers, those are the two halves of these labels.
        """
        return list(map(ScoredClass, labels, self.target_numbers(labels).tolist()))

    # The model

    def to_learn(self, labels: pd.Series) -> Self:
        """Return the task of a new model for these labels."""
        return self

    def on_scale_of(self, trained: Self) -> Self:
        """Take over what a trained model's card says of its outputs, beyond their names."""
        return self

    @abstractmethod
    def for_model(self, outputs: Sequence[str], labels: pd.Series, positive: str) -> Self:
        """Return the task of a model with these outputs.

        `positive` is the user's choice, if any.
        """

    def stored(self) -> dict[str, Any]:
        """Describe the task in the form that `stored_task` reads."""
        fields = asdict(self).items()
        return {"kind": self.kind} | {k: list(v) if isinstance(v, tuple) else v for k, v in fields}

    @abstractmethod
    def encode(self, labels: pd.Series) -> Array:
        """Return the labels as numbers, as the loss takes them."""

    # What a map explains: its target

    @property
    def target_names(self) -> tuple[str, ...]:
        """Name the targets, in the order of the `scores`."""
        return self.outputs

    @abstractmethod
    def scores(self, logits: "Tensor") -> "Tensor":
        """Return the scores that maps explain, as (images, targets)."""

    def probabilities(self, logits: "Tensor") -> "Tensor":
        """Return what the model says, as (images, targets)."""
        return self.scores(logits).sigmoid()

    def log_odds(self, logits: "Tensor") -> "Tensor":
        """Return the scores that the margin test follows, as (images, targets)."""
        return self.scores(logits)

    def values(self, logits: Array) -> Array:
        """Return the outputs as a user expects them."""
        return logits

    def usual_targets(self, scores: "Tensor") -> "Tensor":
        """Return the target of each image, where the user names none."""
        return scores.argmax(dim=1)

    def targets(self, predictions: pd.DataFrame, which: str) -> pd.Series:
        """Return what to explain for each row, given the setting `heatmaps.target`."""
        if which in ("predicted", "label"):
            return self._targets_of(predictions, predictions[which])
        return pd.Series(self.target_named(which), predictions.index)

    @abstractmethod
    def _targets_of(self, predictions: pd.DataFrame, labels: pd.Series) -> pd.Series:
        """Return the target that stands for each of these labels or predictions."""

    def target_named(self, name: str, setting: str = "heatmaps.target") -> str:
        return label_named(name, self.target_names, setting, "the model", "target")

    def target_name(self, number: int, count: int) -> str:
        """Name one of `count` targets, also for a model whose outputs have no names."""
        return self.target_names[number] if self.outputs else f"{self.target_noun} {number}"

    def target_numbers(self, targets: pd.Series) -> Array:
        return pd.Index(self.target_names).get_indexer(targets)

    def is_claimed(self, target: str, predicted: str) -> bool:
        """Return whether the prediction says what this target stands for."""
        return target == predicted

    # Predictions

    @property
    def columns(self) -> list[str]:
        """Return the columns of a table that hold the `probabilities`."""
        return [f"p_{name}" for name in self.target_names]

    @abstractmethod
    def predict(self, probabilities: Array, thresholds: pd.Series | None = None) -> Array:
        """Return each image's prediction. It is empty where its threshold is missing."""

    def read_predictions(self, cells: Sequence[str]) -> list[str]:
        """Read the predictions that the user gave, and spell them like the labels."""
        read = iter(self.read_labels(list(filter(None, cells))))
        return [cell and next(read) for cell in cells]

    def prediction_warnings(self, cells: Sequence[str]) -> list[str]:
        """Return what may be amiss with the given predictions.

        Those that cannot be right are refused.
        """
        self.read_predictions(cells)
        return []

    def outcomes(self, predictions: pd.DataFrame) -> Array:
        """Call each row "correct", "wrong", or empty if that cannot be said."""
        right = np.where(self._are_right(predictions), "correct", "wrong")
        return np.where((predictions.predicted == "") | (predictions.label == ""), "", right)

    def _are_right(self, predictions: pd.DataFrame) -> Sequence[bool]:
        return predictions.label == predictions.predicted

    @property
    def questions(self) -> tuple[str, ...]:
        """Return the targets that are yes-or-no questions, each with its curves and metrics."""
        return self.target_names if self.has_probabilities else ()

    def is_known(self, labels: pd.Series, question: str) -> Array:
        """Return whether each label answers the question."""
        return np.ones(len(labels), bool)
