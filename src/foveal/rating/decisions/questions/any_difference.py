"""Do the arms differ? This claims nothing about advice or maps."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.rating.decisions.questions.base import ArmsQuestion
from foveal.rating.decisions.questions.comparison import Comparison
from foveal.rating.decisions.tables import COMPARISONS
from foveal.report.finding import NOT_TESTED, UNCLEAR, YES, Rule


class AnyDifference(ArmsQuestion):
    name = "arms"

    def rules(self) -> list[Rule]:
        return [
            Rule("no-value", NOT_TESTED, lambda: not self._measured),
            Rule("no-test", UNCLEAR, lambda: pd.isna(self.shown.row.p)),
            *self.doubts(),
            Rule("differ", YES, lambda: self.shown.is_significant),
            Rule("not-shown", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        return (self.say("pair", **one.in_words) for one in self._measured[1:])

    @property
    def shown(self) -> Comparison:
        return (self._measured or self._pairs)[0]

    @property
    def numbers(self) -> str:
        return self.say("pair", **self.shown.in_words)

    @property
    def is_first_higher(self) -> bool:
        return self.shown.row.difference > 0

    @cached_property
    def _pairs(self) -> list[Comparison]:
        """The smallest p comes first."""
        rows = self.analyzed.tables.table(COMPARISONS, measure=self.analyzed.study.measure)
        rows = rows.sort_values("p", kind="stable")
        return [Comparison(self.analyzed, row) for _, row in rows.iterrows()]

    @property
    def _measured(self) -> list[Comparison]:
        return [one for one in self._pairs if one.has_value]
