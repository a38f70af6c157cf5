"""Each image has any number of findings.

A label lists them, as in "cataract; myopia", or is "none". "myopia?" says that nobody looked.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from foveal import how_to
from foveal.errors import FovealError
from foveal.spelling import spelled_like, spelling_key, usual_spellings
from foveal.stats.arrays import Array
from foveal.tasks.base import Task
from foveal.tasks.labels import check_class_names, check_distinct, is_no_label
from foveal.tasks.numbers import is_number
from foveal.tasks.scored_class import ScoredClass

if TYPE_CHECKING:
    from torch import Tensor

NO_FINDING = "none"
FLAGS = dict.fromkeys(["1", "yes", "y", "true"], True)
FLAGS |= dict.fromkeys(["0", "no", "n", "false"], False)
_NO_FINDING = {NO_FINDING, "no finding", "no findings", "normal", "healthy"}
#: With fewer on a side, resampling cannot show the doubt, and a fold may lack them all.
FEWEST_PATIENTS = 3


def findings_label(findings: Mapping[str, bool | None]) -> str:
    """Write the label that lists these findings.

    None stands for a finding that nobody looked for.
    """
    present = [name for name, found in findings.items() if found] or [NO_FINDING]
    return "; ".join(present + [f"{name}?" for name, found in findings.items() if found is None])


def check_finding_names(names: Sequence[str]) -> None:
    check_class_names(names)
    for name in names:
        if re.search(r"[;,|?]", name) or spelling_key(name) == NO_FINDING:
            raise FovealError(
                f"A finding is named '{name}'. Give it a name other than '{NO_FINDING}', and "
                "without any of ; , | ?"
            )


def _listed(label: str) -> list[str]:
    return label.split("; ")


@dataclass(frozen=True)
class Multilabel(Task):
    """Each output is one finding's logit."""

    #: Those that the labels speak of. Of any other output, nothing is known.
    findings: tuple[str, ...] = ()

    kind, target_noun = "multilabel", "finding"

    def for_data(self, cells: Sequence[str]) -> Self:
        if not (findings := self.findings):
            if cells and all(is_number(cell) or spelling_key(cell) in FLAGS for cell in set(cells)):
                raise FovealError(
                    f"The task is 'multilabel', but the labels, such as '{cells[0]}', name no "
                    "finding. Give the manifest a column label_NAME for each finding, and no "
                    f"column 'label'. For one finding alone, use {how_to.name_task('classes')}."
                )
            parts = (part.removesuffix("?") for cell in cells for part in _parts(cell))
            named = set(usual_spellings(parts).values())
            findings = tuple(sorted(n for n in named if spelling_key(n) not in _NO_FINDING))
            check_distinct(findings)
            if missing := list(filter(is_no_label, findings)):
                raise FovealError(
                    f"A label lists '{missing[0]}' among its findings. Remove it there. Write "
                    "'myopia?' where it is unknown whether an eye has myopia."
                )
        check_finding_names(findings)
        return replace(self, findings=findings)

    def read_labels(self, cells: Sequence[str]) -> list[str]:
        read = {cell: self._read(cell, self.findings) for cell in set(cells)}
        return [read[cell] for cell in cells]

    def _read(self, cell: str, known: Sequence[str]) -> str:
        found: dict[str, bool | None] = dict.fromkeys(known, False)
        for part in _parts(cell):
            (name,) = spelled_like([part.removesuffix("?")], known)
            if name in found:
                found[name] = None if part.endswith("?") else True
            elif spelling_key(name) not in _NO_FINDING:
                raise FovealError(
                    f"'{part}' is not one of the findings {', '.join(known)}. List them with "
                    f"semicolons, or write '{NO_FINDING}'."
                )
        return findings_label(found)

    def _groups(self, labels: pd.Series) -> pd.Series:
        counts = finding_counts(labels)

        def rarest(label: str) -> str:
            return min((counts[n], n) for n in _listed(label) if not n.endswith("?"))[1]

        return labels.map(rarest)

    def to_learn(self, labels: pd.Series) -> Self:
        return replace(self, outputs=self.findings)

    def for_model(self, outputs: Sequence[str], labels: pd.Series, positive: str) -> Self:
        plain = {_plain(name): name for name in self.findings}
        check_finding_names(names := tuple(plain.get(_plain(name), name) for name in outputs))
        if not names:
            raise FovealError("no image has a finding. Check the labels.")
        if self.findings and not set(names) & set(self.findings):
            raise FovealError(
                f"it has the findings {', '.join(names)}, and the labels have "
                f"{', '.join(self.findings)}. Spell them alike, in classes or in the manifest."
            )
        return replace(self, outputs=names)

    def encode(self, labels: pd.Series) -> Array:
        """Give each finding 1, 0, or NaN where it is unknown."""
        columns = [
            np.where(
                self.is_known(labels, name), [self.is_claimed(name, x) for x in labels], np.nan
            )
            for name in self.outputs
        ]
        return np.column_stack(columns).astype(np.float32)

    def as_classes(self, labels: pd.Series) -> list[ScoredClass]:
        """Count each image under its rarest finding among those that the model has."""
        present = self.encode(labels) == 1
        rarest = np.where(present, present.sum(axis=0), np.inf).argmin(axis=1).tolist()
        return [
            ScoredClass(self.outputs[n], n) if own.any() else ScoredClass("no finding", sign=0)
            for n, own in zip(rarest, present, strict=True)
        ]

    def scores(self, logits: "Tensor") -> "Tensor":
        return logits

    def _targets_of(self, predictions: pd.DataFrame, labels: pd.Series) -> pd.Series:
        """Return the likeliest of the listed findings, or of all if none is listed."""
        chances = predictions.reindex(columns=self.columns, fill_value=0).to_numpy(float)
        listed = np.array([[self.is_claimed(n, label) for n in self.outputs] for label in labels])
        return pd.Series(
            np.array(self.outputs)[(chances + 2 * listed).argmax(axis=1)], labels.index
        )

    def target_named(self, name: str, setting: str = "heatmaps.target") -> str:
        plain = {_plain(own): own for own in self.outputs}
        return super().target_named(plain.get(_plain(name), name), setting)

    def is_claimed(self, target: str, predicted: str) -> bool:
        return target in _listed(predicted)

    def predict(self, probabilities: Array, thresholds: pd.Series | None = None) -> Array:
        above = probabilities >= (0.5 if thresholds is None else thresholds.to_numpy()[:, None])
        return np.array(
            [findings_label(dict(zip(self.outputs, row, strict=True))) for row in above]
        )

    def read_predictions(self, cells: Sequence[str]) -> list[str]:
        return [cell and self._read(cell, self.outputs) for cell in cells]

    def _are_right(self, predictions: pd.DataFrame) -> list[bool]:
        truth, called = self.encode(predictions.label), self.encode(predictions.predicted)
        return list(((truth == called) | np.isnan(truth)).all(axis=1))

    def is_known(self, labels: pd.Series, question: str) -> Array:
        unknown = np.array(
            [not label or f"{question}?" in _listed(label) for label in labels], bool
        )
        return ~unknown & (question in self.findings)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[;,|]", cell) if part.strip()]


def finding_counts(labels: Iterable[str]) -> Counter[str]:
    """Count the labels that list each finding. "myopia?" counts those where it is unknown."""
    return Counter(name for label in labels for name in _listed(label))


def _plain(name: str) -> str:
    """Spell a finding as a column's name has it: "Macular hole" is label_macular_hole."""
    return re.sub(r"[\s_-]+", "_", spelling_key(name))
