"""Means, intervals and tests over patients, who are the unit of all inference."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.stats.arrays import Array
from foveal.stats.bootstrap import Estimate, bootstrap_means
from foveal.stats.significance import holm, t_test
from foveal.store.columns import text

#: With fewer patients, or fewer in a class, nothing is "yes" or "no".
MIN_PATIENTS, MIN_IN_A_CLASS = 10, 5
UNBEATEN = text("unbeaten_controls", "The controls that it does not beat, joined by semicolons")
GROUP_COLUMNS = (
    text("by", "`class` or `prediction`"),
    text("group", "The class, or `correct` or `wrong`"),
)


@dataclass(frozen=True)
class Measured:
    """Columns of values, with numbers for each row's patient and image.

    Tables are cut up thousands of times, for which data frames would be slow.
    """

    patients: Array
    images: Array
    values: Array

    @classmethod
    def of(cls, rows: pd.DataFrame, columns: Sequence[str]) -> "Measured":
        patients = pd.factorize(np.asarray(rows["patient"]), sort=True)[0]
        values = np.column_stack([rows[name].to_numpy(float) for name in columns])
        return cls(patients, pd.factorize(np.asarray(rows["row"]))[0], values)

    def __getitem__(self, kept: Array) -> "Measured":
        return Measured(self.patients[kept], self.images[kept], self.values[kept])

    @cached_property
    def by_patient(self) -> Array:
        """Average over the models that explained an image, then over a patient's images.

        Missing values are left out. The patients are in the order of their ids.
        """
        step = self.images.max(initial=0) + 1
        pairs, pair_of = np.unique(self.patients * step + self.images, return_inverse=True)
        patient_of = np.unique(pairs // step, return_inverse=True)[1]
        means = [_group_means(_group_means(own, pair_of), patient_of) for own in self.values.T]
        return np.column_stack(means)


def by_patient(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return `Measured.by_patient`, with the patients' ids."""
    names = pd.factorize(np.asarray(rows["patient"]), sort=True)[1]
    means = Measured.of(rows, columns).by_patient
    return pd.DataFrame(means, pd.Index(names, name="patient"), columns)


def _group_means(values: Array, groups: Array) -> Array:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known)


def _known(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.dropna(subset=column) if rows[column].hasnans else rows


@dataclass(frozen=True)
class ComparedMethods:
    """The methods that are tested together."""

    keys: list[str]
    controls: Collection[str]
    draws: int
    seed: int
    #: For each method that drew the same maps as an earlier one, the first such method.
    same_as: Mapping[str, str] = field(default_factory=dict)

    def corrected(self, methods: Iterable[str], p: Iterable[float]) -> Array:
        """Apply Holm's correction to one test, given each method's p-value.

        The family is the distinct real methods. Those with the same maps count once, with the
        largest of their p-values. Controls do not count, and get NaN.
        """
        maps = [None if key in self.controls else self.same_as.get(key, key) for key in methods]
        largest: dict[str, float] = {}
        for key, value in zip(maps, p, strict=True):
            if key is not None:
                largest[key] = np.fmax(largest.get(key, np.nan), value)
        adjusted = dict(zip(largest, holm(np.array([*largest.values()])), strict=True))
        return np.array([np.nan if key is None else adjusted[key] for key in maps])

    def split(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        found = dict(list(rows.groupby("method")))
        return {key: found[key] for key in self.keys if key in found}

    def named(self, key: str) -> dict[str, object]:
        return {"method": key, "kind": "control" if key in self.controls else "method"}

    def mean(self, rows: pd.DataFrame, column: str, name: str, *more: str) -> dict[str, float]:
        """Return the counts, the column's mean as `name`, its interval, and `more` means."""
        return self._mean(Measured.of(rows, [column, *more]), name, *more)

    def _mean(self, measured: Measured, name: str, *more: str) -> dict[str, float]:
        patients = measured.by_patient
        found = Estimate(*np.full((4, 1 + len(more)), np.nan))
        if len(patients):
            found = bootstrap_means(patients, draws=self.draws, seed=self.seed)
        cells = {"n": len(np.unique(measured.images)), "n_patients": len(patients)}
        cells |= {name: found.value[0], "low": found.low[0], "high": found.high[0]}
        return cells | dict(zip(more, found.value[1:], strict=True))

    def test(self, rows: pd.DataFrame, column: str) -> dict[str, float]:
        """Return the mean of a paired difference, and a t-test against zero."""
        measured = Measured.of(rows, [column])
        return self._mean(measured, "difference") | {"p": t_test(measured.by_patient[:, 0])}

    def means(self, rows: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
        """Return a row for each method and measure. Missing values are left out."""
        return pd.DataFrame(
            self.named(key) | {"measure": name} | self.mean(_known(own, name), name, "value")
            for key, own in self.split(rows).items()
            for name in measures
            if name in own
        )

    def groups(self, rows: pd.DataFrame, column: str, chance: str) -> Iterator[dict[str, object]]:
        """Yield each method's mean and chance level, in each `label_group` and `outcome`."""
        for key, own in self.split(rows).items():
            measured = Measured.of(own, [column, chance])
            for by, groups in (("class", own.label_group), ("prediction", own.outcome)):
                numbers, names = pd.factorize(np.asarray(groups), sort=True)
                for number, group in enumerate(names):
                    if group != "":
                        members = measured[numbers == number]
                        p = t_test(members.by_patient @ [1, -1])
                        mean = self._mean(members, column, chance) | {"p_paired_t": p}
                        yield self.named(key) | {"by": by, "group": group} | mean
