"""Each image has a measured value, such as an age."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from foveal import how_to
from foveal.errors import FovealError
from foveal.spelling import spelling_key
from foveal.stats.arrays import Array
from foveal.tasks.base import Task
from foveal.tasks.numbers import is_number, read_numbers
from foveal.tasks.scored_class import ScoredClass, most_even

if TYPE_CHECKING:
    from torch import Tensor

_RANGES = 4
_WAYS = "higher", "lower"
#: A value so many interquartile ranges beyond the quartiles may be a code for "unknown".
FAR_OUT = 3
_CODE = re.compile(r"-1|-9+|99+(\.9+)?|-?888+")


@dataclass(frozen=True)
class Regression(Task):
    """The model's output z stands for offset + scale * z. Its targets are "higher" and "lower".

    Scores are in standard deviations of the labels, and take the place of probabilities.
    """

    outputs: tuple[str, ...] = ("value",)
    offset: float = 0
    scale: float = 1
    #: The labels' mean and standard deviation.
    center: float = 0
    spread: float = 1

    kind, target_noun = "regression", "direction"
    has_probabilities = False

    def read_labels(self, cells: Sequence[str]) -> list[str]:
        distinct = sorted(set(cells))
        if words := [cell for cell in distinct if not is_number(cell)]:
            raise FovealError(
                f"'{words[0]}' is not a number, and the task is regression. Write the number "
                "alone, without a unit. If the value is missing, add that text to the data set's "
                "leave_out."
            )
        read = {cell: f"{number:z.15g}" for cell, number in read_numbers(distinct).items()}
        _check_codes(labels := [read[cell] for cell in cells])
        return labels

    def _groups(self, labels: pd.Series) -> pd.Series:
        values = labels.astype(float)
        ranges = values.groupby((values.rank(method="min") - 1) * _RANGES // len(values))
        return ranges.transform(lambda own: f"{own.min():g} to {own.max():g}")

    def to_learn(self, labels: pd.Series) -> Self:
        center, spread = _standard(labels) or (0, 1)
        return replace(self, offset=center, scale=spread)

    def on_scale_of(self, trained: Self) -> Self:
        return replace(self, offset=trained.offset, scale=trained.scale)

    def for_model(self, outputs: Sequence[str], labels: pd.Series, positive: str) -> Self:
        if len(outputs) != 1:
            raise FovealError(f"it has {len(outputs)} outputs, and regression needs one.")
        center, spread = _standard(labels) or (self.offset, self.scale)
        return replace(self, outputs=tuple(outputs), center=center, spread=spread)

    def encode(self, labels: pd.Series) -> Array:
        return ((labels.to_numpy(float) - self.center) / self.spread).astype(np.float32)

    def as_classes(self, labels: pd.Series) -> list[ScoredClass]:
        known, counts = np.unique(values := labels.to_numpy(float), return_counts=True)
        last = most_even(counts.cumsum() / len(values))
        between = float((known[last : last + 2].mean() - self.center) / self.spread)
        low = ScoredClass(f"{self.outputs[0]} up to {known[last]:g}", 0, -1, between)
        high = ScoredClass(f"{self.outputs[0]} over {known[last]:g}", 0, 1, between)
        return [high if value > known[last] else low for value in values]

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(f"{way} {name}" for way in _WAYS for name in self.outputs)

    def scores(self, logits: "Tensor") -> "Tensor":
        import torch

        standard = (self.offset - self.center + self.scale * logits) / self.spread
        return torch.cat([standard, -standard], dim=1)

    def probabilities(self, logits: "Tensor") -> "Tensor":
        return self.scores(logits)

    def values(self, logits: Array) -> Array:
        return self.offset + self.scale * logits

    def usual_targets(self, scores: "Tensor") -> "Tensor":
        if scores.shape[1] > 2:
            raise FovealError(
                f"The model gives {scores.shape[1] // 2} values. Name the one to explain, as in "
                "target=0."
            )
        return scores.new_zeros(len(scores)).long()

    def _targets_of(self, predictions: pd.DataFrame, labels: pd.Series) -> pd.Series:
        return pd.Series(self.target_names[0], labels.index)

    def target_named(self, name: str, setting: str = "heatmaps.target") -> str:
        is_short = spelling_key(name) in _WAYS
        return super().target_named(f"{name} {self.outputs[0]}" if is_short else name, setting)

    def target_name(self, number: int, count: int) -> str:
        lower, output = divmod(number, count // 2)
        return self.target_names[number] if count == 2 else f"{_WAYS[lower]} output {output}"

    def is_claimed(self, target: str, predicted: str) -> bool:
        return True

    def predict(self, probabilities: Array, thresholds: pd.Series | None = None) -> Array:
        """Write each value to a thousandth of a standard deviation, or finer."""
        digits = max(0, 3 - int(np.floor(np.log10(self.spread))))
        return np.array(
            [f"{self.center + self.spread * z:z.{digits}f}" for z in probabilities[:, 0]]
        )

    def outcomes(self, predictions: pd.DataFrame) -> Array:
        return np.full(len(predictions), "")


def _check_codes(labels: list[str]) -> None:
    """Refuse a value such as -1 or 999 that lies far from all others, and so means "unknown"."""
    codes = sorted(filter(_CODE.fullmatch, set(labels)))
    others = np.array([label for label in labels if label not in codes], float)
    if not codes or len(set(others)) < 5:
        return
    spread = np.ptp(np.quantile(others, [0.25, 0.75])) or np.ptp(others)
    for code in codes:
        # Among values that are never negative, a smaller distance is enough.
        reach = spread if float(code) < 0 <= others.min() else FAR_OUT * spread
        if not others.min() - reach <= float(code) <= others.max() + reach:
            raise FovealError(
                f"The label {code} lies far from all others, and may be a code for 'unknown'. If "
                f"so, {how_to.leave_out_label()}. If it was measured, write it as "
                f"{code}{'' if '.' in code else '.'}0001."
            )


def _standard(labels: pd.Series) -> tuple[float, float] | None:
    """Return the mean and the standard deviation, if the labels differ."""
    values = labels[labels != ""].astype(float)
    return (float(values.mean()), float(values.std())) if values.nunique() > 1 else None
