"""Speak of patients only where their ids are known. A file without an id counts as a patient."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from foveal.evidence.design.tables import SPLITS
from foveal.evidence.stored import DATASETS, StoredStudy
from foveal.report.wording import counted


def images_of_patients(n: int, n_patients: int, *, unnamed: float) -> str:
    """Word the counts. `unnamed` is the share of the data sets' images that have no patient id."""
    if unnamed == 1:
        return f"{counted(n, 'image')} without patient ids"
    return (
        f"{counted(n, 'image')} of {'at most ' if unnamed else ''}{counted(n_patients, 'patient')}"
    )


def _count(n_patients: int, unnamed: float) -> str:
    return f"at most {n_patients}" if unnamed else str(n_patients)


class Patients:
    """What a finished study knows of its patients."""

    def __init__(self, study: StoredStudy) -> None:
        self._study, self._sets = study, study.table(DATASETS).set_index("dataset")

    @cached_property
    def used(self) -> set[str]:
        """Return the data sets that a model trained or was tested on."""
        return set(self._study.table(SPLITS).dataset)

    def unnamed(self, datasets: Iterable[str]) -> float:
        """Return the share of these data sets' images that have no patient id."""
        sets = self._sets.loc[list(datasets)]
        return float(sets.n_without_patient.sum() / sets.n.sum())

    def counted(self, n: int, n_patients: int, model: str, dataset: str) -> str:
        """Word a sample of a tested data set, as in "36 images of 20 patients"."""
        unnamed = self.unnamed(self._study.members(model, dataset))
        return images_of_patients(n, n_patients, unnamed=unnamed)

    def word(self, model: str, dataset: str) -> str:
        """Return what `n_patients` counts for a tested data set."""
        return "images" if self.unnamed(self._study.members(model, dataset)) == 1 else "patients"

    def cells(self, rows: pd.DataFrame) -> list[str]:
        """Word a table's column of patients. Each row has a `dataset` and `n_patients`."""
        shares = {dataset: self.unnamed([dataset]) for dataset in rows.dataset.unique()}
        return [
            "not known" if unnamed == 1 else _count(count, unnamed)
            for unnamed, count in zip(rows.dataset.map(shares), rows.n_patients, strict=True)
        ]

    @cached_property
    def units(self) -> str:
        """Return what the means, tests and intervals of the whole study run over."""
        sets = self._sets[self._sets.index.isin(self.used)]
        if not sets.n_without_patient.any():
            return "patients"
        files = "images" if (sets.n == sets.n_patients).all() else "files"
        return files if self.unnamed(sets.index) == 1 else "patients, or files without a patient id"
