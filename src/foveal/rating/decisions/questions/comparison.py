"""One comparison of two arms, and what may speak against its result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.rating.decisions import wording
from foveal.rating.decisions.comparisons import level, of_arms
from foveal.rating.decisions.gaps import difference_in_like_cases, difference_where_paired
from foveal.rating.decisions.measures import STRICT
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.tables import COMPARISONS
from foveal.stats.readings import Readings
from foveal.stats.significance import ALPHA
from foveal.store.tables import Tables


@dataclass(frozen=True)
class Analyzed:
    study: DecisionStudy
    #: By measure.
    readings: dict[str, Readings]
    tables: Tables


@dataclass(frozen=True)
class Comparison:
    analyzed: Analyzed
    #: Its row of `comparisons.csv`.
    row: pd.Series

    @property
    def has_value(self) -> bool:
        return pd.notna(self.row.difference)

    @property
    def is_significant(self) -> bool:
        return self.row.p_holm < ALPHA

    @property
    def is_clear(self) -> bool:
        return self.is_significant and not self.doubt

    @cached_property
    def doubt(self) -> str:
        """Return the first of `DOUBTS` that speaks against a significant difference, if any."""
        fitting = (name for name, fits in DOUBTS.items() if self.is_significant and fits(self))
        return next(fitting, "")

    @cached_property
    def readings(self) -> Readings:
        whole = self.analyzed.readings[self.row.measure]
        return of_arms(self.analyzed.study, whole, self.arms)

    @property
    def arms(self) -> tuple[str, str]:
        return self.row.arm_a, self.row.arm_b

    @property
    def strict(self) -> pd.DataFrame:
        """Return the same comparison with 'cannot assess' as wrong. Only accuracies have one."""
        arm_a, arm_b = self.arms
        rows = self.analyzed.tables.table(COMPARISONS, measure=STRICT, arm_a=arm_a, arm_b=arm_b)
        return rows if self.row.measure == "accuracy" else rows.head(0)

    @property
    def in_words(self) -> dict[str, object]:
        """Return the numbers that a sentence about it can name."""
        row = self.row
        tests = self.analyzed.tables.table(COMPARISONS, measure=row.measure).p.count()
        return {
            "row": row,
            "title": wording.title(row.measure),
            "value_a": wording.value(row.measure, row.value_a),
            "value_b": wording.value(row.measure, row.value_b),
            "change": wording.change(row, corrected=int(tests) > 1),
        }

    def halves_if_declined_is_wrong(self) -> bool:
        return any(map(self._is_under_half, self.strict.difference))

    def halves_where_paired(self) -> bool:
        paired = difference_where_paired(self.analyzed.study, self.row.measure, *self.arms)
        return self._is_under_half(paired)

    def halves_in_like_cases(self) -> bool:
        if self.row.measure != "accuracy" or self.row.shared_cases == "all":
            return False
        return self._is_under_half(difference_in_like_cases(self.analyzed.study, *self.arms))

    def fails_stricter_level(self) -> bool:
        return self.row.p_holm >= level(self.readings)

    def _is_under_half(self, difference: float) -> bool:
        return difference / self.row.difference < 0.5


#: Why a difference with a small p may still not count. Each is a rule of every question.
DOUBTS: dict[str, Callable[[Comparison], bool]] = {
    "declined": Comparison.halves_if_declined_is_wrong,
    "skipped": Comparison.halves_where_paired,
    "unlike": Comparison.halves_in_like_cases,
    "few": Comparison.fails_stricter_level,
}
