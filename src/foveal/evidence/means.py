"""Means, intervals and tests over patients, who are the unit of all inference."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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


def by_patient(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Average over the models that explained an image, then over a patient's images.

    Missing values are left out. This is done thousands of times, and `groupby` would be slow.
    """
    patients, names = pd.factorize(np.asarray(rows["patient"]), sort=True)
    images = pd.factorize(np.asarray(rows["row"]))[0]
    pairs, pair_of = np.unique(patients * len(rows) + images, return_inverse=True)
    means = [
        _group_means(_group_means(rows[name].to_numpy(float), pair_of), pairs // len(rows))
        for name in columns
    ]
    return pd.DataFrame(np.column_stack(means), pd.Index(names, name="patient"), columns)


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
        patients = by_patient(rows, [column, *more]).to_numpy()
        found = Estimate(*np.full((4, 1 + len(more)), np.nan))
        if len(patients):
            found = bootstrap_means(patients, draws=self.draws, seed=self.seed)
        cells = {"n": rows["row"].nunique(), "n_patients": len(patients)}
        cells |= {name: found.value[0], "low": found.low[0], "high": found.high[0]}
        return cells | dict(zip(more, found.value[1:], strict=True))

    def test(self, rows: pd.DataFrame, column: str) -> dict[str, float]:
        """Return the mean of a paired difference, and a t-test against zero."""
        p = t_test(by_patient(rows, [column])[column].to_numpy())
        return self.mean(rows, column, "difference") | {"p": p}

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
            for by, groups in (("class", own.label_group), ("prediction", own.outcome)):
                for group, members in own.groupby(groups.replace("", None).to_numpy()):
                    p = t_test(by_patient(members, [column, chance]).to_numpy() @ [1, -1])
                    mean = self.mean(members, column, column, chance) | {"p_paired_t": p}
                    yield self.named(key) | {"by": by, "group": group} | mean
