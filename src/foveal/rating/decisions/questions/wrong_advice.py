"""Did readers follow wrong advice?"""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.rating.decisions.measures import FOLLOWS
from foveal.rating.decisions.questions.base import RolesQuestion
from foveal.rating.decisions.questions.comparison import Comparison
from foveal.rating.decisions.tables import SWITCHES
from foveal.rating.records import ADVICE, MAP, UNAIDED
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule


class WrongAdvice(RolesQuestion):
    name = "wrong-advice"

    def rules(self) -> list[Rule]:
        """Readers also make the model's mistakes unaided, so only a rise shows that they follow."""
        return [
            *self.missing_arms(),
            Rule("no-advice", NOT_TESTED, lambda: len(self._compared) < len(self._aided)),
            Rule("no-wrong-advice", NOT_TESTED, lambda: not self._measured),
            Rule("followed", YES, lambda: self._risen),
            Rule("resisted", NO, lambda: not self._unclear),
            *self.doubts(),
            Rule("no-test", UNCLEAR, lambda: pd.isna(self.shown.row.p)),
            Rule("not-shown", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.answer == NOT_TESTED:
            return
        yield from (self.numbers_of(one) for one in self._measured if one is not self.shown)
        arms = self.analyzed.study.roles
        for row in self.analyzed.tables.table(SWITCHES, before=arms[UNAIDED]).itertuples():
            if row.n_disagreed and row.after in arms.values():
                yield self.say("switches", row=row, with_aid=self.seen_in(row.after).capitalize())

    @property
    def roles(self) -> list[str]:
        return [UNAIDED, *(self._aided or [ADVICE])]

    @property
    def shown(self) -> Comparison:
        return (self._risen or self._unclear or self._measured)[0]

    @property
    def with_aid(self) -> str:
        return self.seen_in(self.shown.row.arm_a)

    @property
    def _aided(self) -> list[str]:
        return [role for role in (ADVICE, MAP) if role in self.analyzed.study.roles]

    @cached_property
    def _compared(self) -> list[Comparison]:
        return [one for role in self._aided for one in self.compare(FOLLOWS, role, UNAIDED)]

    @property
    def _measured(self) -> list[Comparison]:
        return [one for one in self._compared if one.has_value]

    @property
    def _risen(self) -> list[Comparison]:
        return [one for one in self._measured if one.is_clear and one.row.difference > 0]

    @property
    def _unclear(self) -> list[Comparison]:
        return [one for one in self._measured if not one.is_clear]
