"""Speak of patients only where their ids are known. A file without an id counts as a patient."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from foveal.evidence.design.tables import SPLITS
from foveal.evidence.stored import DATASETS, StoredStudy


def images_of_patients(n: int, n_patients: int, *, unnamed: float) -> str:
    """`unnamed` is the share of the data sets' images that have no patient id."""
    if unnamed == 1:
        return f"{n} images without patient ids"
    return f"{n} images of {'at most ' * bool(unnamed)}{n_patients} patients"


class Patients:
    """What a finished study knows of its patients."""

    def __init__(self, study: StoredStudy) -> None:
        self._study, self._sets = study, study.table(DATASETS).set_index("dataset")

    @cached_property
    def used(self) -> set[str]:
        """The data sets that a model trained or was tested on."""
        return set(self._study.table(SPLITS).dataset)

    def unnamed(self, datasets: Iterable[str]) -> float:
        """The share of these data sets' images that have no patient id."""
        sets = self._sets.loc[list(datasets)]
        return float(sets.n_without_patient.sum() / sets.n.sum())

    def counted(self, n: int, n_patients: int, model: str, dataset: str) -> str:
        """Such as "36 images of 20 patients", for a sample of a tested data set."""
        unnamed = self.unnamed(self._study.members(model, dataset))
        return images_of_patients(n, n_patients, unnamed=unnamed)

    def word(self, model: str, dataset: str) -> str:
        """What `n_patients` counts for a tested data set."""
        return "images" if self.unnamed(self._study.members(model, dataset)) == 1 else "patients"

    def cells(self, rows: pd.DataFrame) -> list[str]:
        """For a table's column of patients. Each row has a `dataset` and `n_patients`."""
        shares = {dataset: self.unnamed([dataset]) for dataset in rows.dataset.unique()}
        return [
            "not known" if unnamed == 1 else f"{'at most ' * bool(unnamed)}{count}"
            for unnamed, count in zip(rows.dataset.map(shares), rows.n_patients, strict=True)
        ]

    @cached_property
    def units(self) -> str:
        """What the means, tests and intervals of the whole study run over."""
        sets = self._sets[self._sets.index.isin(self.used)]
        if not sets.n_without_patient.any():
            return "patients"
        files = "images" if (sets.n == sets.n_patients).all() else "files"
        return files if self.unnamed(sets.index) == 1 else "patients, or files without a patient id"
