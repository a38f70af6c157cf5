"""One form's ratings as a cube, in an order that no name and no row order can change."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations, compress
from typing import Any, Self

import numpy as np
import pandas as pd

from foveal.rating.analysis.limits import check_cells
from foveal.rating.analysis.patients import patient_numbers
from foveal.rating.rows import Cells
from foveal.stats.arrays import Array
from foveal.stats.reader_case import LEAST
from foveal.stats.readings import sums_by_patient
from foveal.stats.undefined import Undefined


@dataclass(frozen=True)
class Form:
    #: (methods, raters, cases), with NaN for gaps. The best method is first.
    scores: Array
    methods: list[str]
    raters: list[str]
    cases: list[str]
    controls: frozenset[str]
    #: The methods and controls with too few scores to be tested, where others have enough.
    sparse: frozenset[str]
    #: A number for each case's patient, or None if no two cases share one.
    patients: Array | None

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        rows = rows.dropna(subset="rating")
        axes = [pd.factorize(rows[column], sort=True) for column in ("method", "rater", "case")]
        methods, raters, cases = (list(names) for _, names in axes)
        check_cells(methods=len(methods), raters=len(raters), cases=len(cases))
        scores = np.full((len(methods), len(raters), len(cases)), np.nan)
        scores[tuple(codes for codes, _ in axes)] = rows.rating
        controls = frozenset(rows.method[rows.control])
        real = np.array([method not in controls for method in methods], bool)
        sparse = _too_few_scores(scores, real)
        by_method = _best_first(scores, real & ~sparse, sparse)
        # By the scores themselves, so that a seeded bootstrap draws the same under other names.
        by_rater = _order(scores[by_method, r].tobytes() for r in range(len(raters)))
        names = [methods[m] for m in by_method], [raters[r] for r in by_rater], cases
        ordered = scores[by_method][:, by_rater]
        patients = patient_numbers(rows.groupby("case").patient.first())
        return cls(ordered, *names, controls, frozenset(compress(methods, sparse)), patients)

    def by_patient(self, table: Array) -> Array:
        """Average the cases of each patient, since a test needs columns that are independent."""
        if self.patients is None:
            return table
        totals = sums_by_patient(np.nan_to_num(table), self.patients)
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / sums_by_patient(~np.isnan(table), self.patients))

    def without(self, methods: Collection[str]) -> Self:
        kept = [m for m, name in enumerate(self.methods) if name not in methods]
        return replace(self, scores=self.scores[kept], methods=[self.methods[m] for m in kept])

    def shared(self) -> Self | None:
        """Keep only the scores for which the rater scored every method on that case.

        None if that changes nothing, or if it leaves every method with under half of its scores.
        """
        form = self.without(self.sparse)
        seen = ~np.isnan(form.scores)
        common, counts = seen.all(axis=0), seen.sum(axis=(1, 2))
        if common.sum() == counts.max() or common.sum() < counts.min() / 2:
            return None
        return replace(form, scores=np.where(common, form.scores, np.nan))

    @cached_property
    def comparing_raters(self) -> Array:
        """Return, as (pairs of methods, raters), whether the rater scored both for some case."""
        pairs = [(a & b).any(axis=1) for a, b in combinations(~np.isnan(self.scores), 2)]
        return np.array(pairs, bool).reshape(len(pairs), len(self.raters))

    def check_comparable(self, without_rater: int | None = None) -> None:
        """Refuse to rank the methods unless every two of them were scored side by side."""
        kept = np.arange(len(self.raters)) != without_rater
        if not self.comparing_raters[:, kept].any(axis=1).all():
            raise Undefined("Two of the methods have no rater and case in common.")

    @property
    def rater_means(self) -> Array:
        """Return (raters, methods).

        Each is one division of whole numbers, so equal means are equal.
        """
        with np.errstate(invalid="ignore"):
            return (np.nansum(self.scores, axis=2) / (~np.isnan(self.scores)).sum(axis=2)).T

    def mean_differences(self, a: int, b: int) -> list[Fraction]:
        """Return each rater's mean difference, over the cases in which they scored both methods."""
        table = self.scores[a] - self.scores[b]
        each = zip(np.nansum(table, axis=1), (~np.isnan(table)).sum(axis=1), strict=True)
        return [Fraction(int(total), int(count)) for total, count in each if count]


def _too_few_scores(scores: Array, real: Array) -> Array:
    seen = ~np.isnan(scores)
    enough = np.minimum(seen.any(axis=1).sum(axis=1), seen.any(axis=2).sum(axis=1)) >= LEAST
    return ~enough & ((enough & real).sum() > 1)


def _best_first(scores: Array, rivals: Array, last: Array) -> list[int]:
    """Order the methods by their standing against `rivals`, then by mean, and never by name."""
    ahead = standings(scores, lambda table: table.sum(keepdims=True)[0], rivals)[0]
    return _order(
        (late, -lead, -np.nanmean(own), sorted(r.tobytes() for r in own), own.tobytes())
        for late, lead, own in zip(last, ahead, scores, strict=True)
    )


def standings(scores: Array, total: Callable[[Array], Array], rivals: Array | None = None) -> Array:
    """Return a number for each method that ranks it: the higher, the better.

    Two methods are compared where one rater scored both for one case. The method that is behind
    the fewest others ranks first, and among equals, that with the largest sum of leads. Without
    gaps this ranks as the means do. With gaps, a method gains nothing by missing the hard cases.
    `total` sums a (raters, cases) table in several ways, and each gives a row.
    """
    shape = len(total(np.zeros(scores.shape[1:]))), len(scores)
    leads, defeats = np.zeros(shape), np.zeros(shape)
    for a, b in combinations(range(len(scores)), 2):
        table = scores[a] - scores[b]
        lead = total(np.nan_to_num(table)) / np.maximum(total(1.0 * ~np.isnan(table)), 1)
        for one, other, ahead in ((a, b, lead), (b, a, -lead)):
            if rivals is None or rivals[other]:
                leads[:, one] += ahead
                defeats[:, one] += ahead < 0
    return leads.round(9) - defeats * (1 + 2 * np.abs(leads).max(initial=0))


def attempt(row: Cells, columns: Iterable[str], compute: Callable[[], Iterable[Any]]) -> Cells:
    """Compute these columns of the row, or leave them empty and add the reason to its note."""
    note = row.get("note", "")
    try:
        values = dict(zip(columns, compute(), strict=True))
    except Undefined as reason:
        values = dict.fromkeys(columns, np.nan)
        note = note if str(reason) in note else f"{note} {reason}".strip()
    return {key: value for key, value in row.items() if key != "note"} | values | {"note": note}


def _order(keys: Iterable[Any]) -> list[int]:
    return [position for position, _ in sorted(enumerate(keys), key=lambda pair: pair[1])]
