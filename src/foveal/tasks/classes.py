"""Each image has exactly one of several classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from foveal.errors import FovealError, suggest
from foveal.spelling import spelled_like, spelling_key, usual_spellings
from foveal.stats.arrays import Array
from foveal.tasks.base import UNLABELED, Task
from foveal.tasks.labels import (
    check_class_names,
    check_distinct,
    is_missing,
    label_named,
)

if TYPE_CHECKING:
    from torch import Tensor

_HEALTHY = {"normal", "healthy", "control", "negative", "non-glaucoma", "no", "false", "0"}


def is_healthy(name: str) -> bool:
    """Return whether a class's name says that it is not the disease."""
    return spelling_key(name) in _HEALTHY


@dataclass(frozen=True)
class Classes(Task):
    """The outputs are the classes. One logit z stands for two, explained as -z and +z."""

    kind, target_noun = "classes", "class"
    needs_every_group = True

    def read_labels(self, cells: Sequence[str]) -> list[str]:
        spelling = usual_spellings(cells)
        check_class_names(names := sorted(set(spelling.values())))
        check_distinct(names)
        return [spelling[cell] for cell in cells]

    @property
    def diagnoses(self) -> tuple[str, ...]:
        return self.outputs

    def to_learn(self, labels: pd.Series) -> Self:
        return replace(self, outputs=tuple(sorted(labels.unique())) or (UNLABELED,))

    def for_model(self, outputs: Sequence[str], labels: pd.Series, positive: str) -> Self:
        check_class_names(classes := tuple(spelled_like(outputs, labels.unique())))
        found = [name for name in classes if not is_healthy(name)]
        if positive:
            found = [label_named(positive, classes, "positive_class", "the model")]
        disease = found[0] if len(classes) == 2 and len(found) == 1 else ""
        return replace(self, outputs=classes, positive=disease)

    def encode(self, labels: pd.Series) -> Array:
        return self.target_numbers(labels)

    def scores(self, logits: "Tensor") -> "Tensor":
        return logits * logits.new_tensor([-1, 1]) if logits.shape[1] == 1 else logits

    def probabilities(self, logits: "Tensor") -> "Tensor":
        return self.scores(logits).sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)

    def log_odds(self, logits: "Tensor") -> "Tensor":
        """Compute them from the logits themselves, since a sure model's probability rounds to 1."""
        if logits.shape[1] == 1:
            return self.scores(logits)
        own = logits.new_ones(logits.shape[1]).diag().bool()
        return logits - logits[:, None].masked_fill(own, -np.inf).logsumexp(dim=2)

    def _targets_of(self, predictions: pd.DataFrame, labels: pd.Series) -> pd.Series:
        return labels.where(labels != "", self.outputs[0])

    def target_named(self, name: str, setting: str = "heatmaps.target") -> str:
        if name == "positive" and self.positive:
            return self.positive
        return label_named(name, self.outputs, setting, "the model")

    def predict(self, probabilities: Array, thresholds: pd.Series | None = None) -> Array:
        if thresholds is None:
            return np.array(self.outputs)[probabilities.argmax(axis=1)]
        number = self.outputs.index(self.positive)
        above = probabilities[:, number] >= thresholds
        calls = np.where(above, self.positive, self.outputs[1 - number])
        return np.where(thresholds.isna(), "", calls)

    def read_predictions(self, cells: Sequence[str]) -> list[str]:
        calls = spelled_like(cells, self.outputs)
        return ["" if call not in self.outputs and is_missing(call) else call for call in calls]

    def prediction_warnings(self, cells: Sequence[str]) -> list[str]:
        """Warn of predictions that are not labels.

        A model may know more classes than the images have. But where a label is never predicted and
        another word is, that word is likely the label's other name.
        """
        counts = Counter(filter(None, self.read_predictions(cells)))
        others = sorted(set(counts) - set(self.outputs), key=lambda name: (-counts[name], name))
        if others and (unused := [name for name in self.outputs if name not in counts]):
            cause = f"it is never '{unused[0]}'"
            cause = "none of its values is a label" if len(others) == len(counts) else cause
            raise FovealError(
                f"predicted is '{others[0]}', which is not a label, and {cause}. Spell it like the "
                f"labels: {', '.join(self.outputs)}. If it is another class, empty those cells."
            )
        return [
            f"predicted is '{name}' for {counts[name]} of the images. That is not a label, so it "
            f"counts as a wrong prediction. {suggest(name, self.outputs)}"
            for name in others[:10]
        ]
