"""Did the advice help, and did the map add anything?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.rating.decisions import wording
from foveal.rating.decisions.comparisons import FEW, level
from foveal.rating.decisions.measures import RIGHT_ADVICE, STRICT, WRONG_ADVICE
from foveal.rating.decisions.power import design_powers, pilot_variances
from foveal.rating.decisions.questions.base import RolesQuestion
from foveal.rating.decisions.questions.comparison import Comparison
from foveal.rating.power import smallest_design
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.stats.significance import ALPHA
from foveal.stats.undefined import Undefined

#: A gain under the first is taken as none. The second is the gain that a next study should find.
NEGLIGIBLE, WORTH_FINDING = 0.02, 0.05
#: By the rule of three, fewer cases can miss a kind of case that is as frequent as that.
_CASES_FOR_NO = 3 / NEGLIGIBLE


@dataclass(frozen=True)
class Gain(RolesQuestion):
    name: str
    #: The roles of the arm that shows more, and of the one that shows less.
    more: str
    less: str

    def rules(self) -> list[Rule]:
        return [
            *self.missing_arms(),
            Rule("no-value", NOT_TESTED, lambda: not self.shown.has_value),
            Rule("no-test", UNCLEAR, lambda: pd.isna(self.shown.row.p)),
            *self.doubts(),
            Rule("gain", YES, lambda: self.shown.is_significant and self.shown.row.difference > 0),
            Rule("loss", NO, lambda: self.shown.is_significant),
            Rule("negligible", NO, lambda: self._is_large and self._highest_gain < NEGLIGIBLE),
            Rule("not-shown", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.answer == NOT_TESTED:
            return
        for measure in ("accuracy", "auroc", STRICT, RIGHT_ADVICE, WRONG_ADVICE):
            for one in self.compare(measure, self.more, self.less):
                if measure != self.shown.row.measure and one.has_value:
                    note = "" if one.row.note == self.shown.row.note else one.row.note
                    yield f"{self.numbers_of(one)} {note}".strip()

    @property
    def roles(self) -> list[str]:
        return [self.less, self.more]

    @cached_property
    def shown(self) -> Comparison:
        return self.compare(self.analyzed.study.measure, self.more, self.less)[0]

    @property
    def negligible(self) -> str:
        return self._amount(NEGLIGIBLE)

    @property
    def worth_finding(self) -> str:
        return self._amount(WORTH_FINDING)

    @property
    def is_significant_uncorrected(self) -> bool:
        return self.shown.row.p < ALPHA

    @property
    def is_too_small_to_plan(self) -> bool:
        """A very small study's interval and variances are too rough."""
        return level(self.shown.readings) < ALPHA

    @property
    def is_gain_unlikely(self) -> bool:
        return self.shown.row.high < WORTH_FINDING

    @property
    def larger_study(self) -> str:
        study = self.analyzed.study
        try:
            parts = pilot_variances(study, self.analyzed.readings[study.measure], self.shown.arms)
        except Undefined:
            return self.say("add_more")
        designs = design_powers(parts, WORTH_FINDING, len(study.pairs))
        # A small study's variance among readers is rough, so few readers are a risk.
        designs = designs[designs.raters >= min(2 * self.shown.row.n_raters, 20)]
        return self.say("plan", design=smallest_design(designs, 0.8))

    @property
    def _is_large(self) -> bool:
        enough_cases = self.shown.readings.fewest_patients >= _CASES_FOR_NO
        return enough_cases and FEW not in self.shown.row.note

    @property
    def _highest_gain(self) -> float:
        return max([self.shown.row.high, *self.shown.strict.high])

    def _amount(self, gain: float) -> str:
        measure = self.analyzed.study.measure
        return wording.amount(measure, gain) + wording.unit(measure)
