"""Does the model respond to the signs of disease? Only the expected signs can say yes."""

import json
import math
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from foveal.edits.signs.built_in import BUILT_IN
from foveal.evidence.cup_ratio.evidence import CUP_RATIO
from foveal.evidence.mask_check.evidence import MASK_CHECKS
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.signs.evidence import Signs
from foveal.evidence.signs.expected import ASSUMED, NAMED
from foveal.evidence.signs.shown import answer_name, answer_text, main_rows
from foveal.evidence.signs.tables import SIGNS
from foveal.evidence.signs.verdict import (
    LEAST_EFFECT,
    OPPOSITE,
    RESPONDS,
    UNDETERMINED,
    UNSPECIFIC,
)
from foveal.findings.doubted_masks import DoubtedMasks
from foveal.findings.questions.base import ModelQuestion
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.report.wording import estimate, listed
from foveal.segmentation.names import standard_name
from foveal.tasks import Regression

#: The shares of a sign's effect under which a sham does little, and over which it does most.
_LITTLE, _MOST = 0.1, 0.5


class RespondsToSigns(ModelQuestion):
    """A target passes if one of its signs does, since a model may use any of a disease's signs."""

    name, title = "signs", "Does it respond to the signs of disease?"

    def rules(self) -> list[Rule]:
        return [
            Rule("at-chance", NOT_TESTED, lambda: self.facts.chance.is_unbeaten),
            Rule("no-test", NOT_TESTED, lambda: self.rows.empty),
            Rule("none-expected", NOT_TESTED, lambda: self.expected.empty),
            Rule("doubted-masks", UNCLEAR, lambda: self.doubted.structures),
            Rule("not-drawn", NOT_TESTED, lambda: self.judged.empty),
            Rule("opposite", NO, lambda: self.lowered),
            Rule("wrong-class", NO, lambda: self.confused),
            Rule("unspecific", NO, lambda: self.like_shams),
            Rule("no-response", NO, lambda: self.failed),
            Rule("few-eyes", UNCLEAR, lambda: self.open[self.open.n_patients < MIN_PATIENTS]),
            Rule("too-wide", UNCLEAR, lambda: self.open),
            Rule("responds", YES),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name not in ("at-chance", "no-test"):
            yield from self._details_of_signs()
        if not DoubtedMasks(self.facts, self._masks_of(["cup", "disc"])).structures:
            yield from map(self._beside_the_ratio, self.facts.table(CUP_RATIO).itertuples())

    def _details_of_signs(self) -> Iterator[str]:
        shown = self.judged if len(self.judged) else main_rows(self.rows)
        for _, row in pd.concat([shown, self.wrong_signs]).iterrows():
            yield f"{self._response(row)} {self._numbers(row)}"
        for _, row in self.rows[self.rows.n_left_out > 0].drop_duplicates("sign").iterrows():
            yield self.say("left_out", row=row)
        yield self.say("why_expected")
        yield self.say("limits")

    # Which rows decide

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the table, with each row's `passes`, and whether it `is_open`."""
        rows = self.facts.table(SIGNS)
        responds, leads = rows.verdict == RESPONDS, (rows.rival == "") | (rows.lead_low > 0)
        # Whichever verdict more patients would give such a sign, it is not `responds`.
        is_small = (rows.high < LEAST_EFFECT) | (rows.excess_high < LEAST_EFFECT)
        is_open = (rows.verdict == UNDETERMINED) & (~is_small | (rows.n_patients < MIN_PATIENTS))
        is_open |= responds & ~leads & (rows.lead_high >= 0)
        return rows.assign(passes=responds & leads, is_open=is_open)

    @cached_property
    def expected(self) -> pd.DataFrame:
        return self.rows[self.rows.expected != ""]

    @cached_property
    def judged(self) -> pd.DataFrame:
        """Return the expected signs. One with too few eyes counts only if it stands alone."""
        rows = self.expected[self.expected.n_patients > 0]
        is_enough = rows.n_patients >= MIN_PATIENTS
        return rows[is_enough | ~rows.target.isin(rows.target[is_enough])]

    @cached_property
    def doubted(self) -> DoubtedMasks:
        """A sign that was drawn by a wrong mask lies in the wrong place."""
        needed = {name for needs in self.expected.structures for name in needs.split(";")}
        return DoubtedMasks(self.facts, self._masks_of(needed))

    def _masks_of(self, structures: Collection[str]) -> list[str]:
        checked = self.facts.table(MASK_CHECKS).structure
        return [name for name in checked if standard_name(name) in structures]

    @property
    def lowered(self) -> pd.DataFrame:
        return self.judged[self.judged.verdict == OPPOSITE]

    @cached_property
    def open(self) -> pd.DataFrame:
        """Return the signs that may yet pass, of the targets for which none does."""
        return self._not_passed[self._not_passed.is_open]

    @cached_property
    def failed(self) -> pd.DataFrame:
        """Return the signs of the targets for which every sign clearly fails."""
        return self._not_passed[~self._not_passed.target.isin(self.open.target)]

    @property
    def confused(self) -> pd.DataFrame:
        return self.failed[self.failed.verdict == RESPONDS]

    @property
    def like_shams(self) -> pd.DataFrame:
        rows = self.failed
        return rows[(rows.verdict == UNSPECIFIC) | ((rows.low > 0) & (rows.high >= LEAST_EFFECT))]

    @cached_property
    def wrong_signs(self) -> pd.DataFrame:
        """Return the signs that raise a disease of which they are no expected sign."""
        rows, expected = self.rows, self.expected
        raised = rows[(rows.verdict == RESPONDS) & (rows.expected == "")]
        is_pooled = ~raised.target.isin(self.facts.task.target_names)
        is_some_disease = is_pooled & raised.sign.isin(expected.sign)
        return raised[raised.target.isin(self.judged.target) & ~is_some_disease]

    @cached_property
    def deciding(self) -> pd.Series:
        """Return the sign and the target that the headline is about."""
        if self.rule.name in ("few-eyes", "too-wide"):
            rows = self.open.sort_values("patients_needed", kind="stable")
            is_few = rows.n_patients < MIN_PATIENTS
            return rows[is_few if is_few.any() else ~is_few].iloc[0]
        by_rule = {
            "opposite": self.lowered,
            "wrong-class": self.confused,
            "unspecific": self.like_shams,
            "no-response": self.failed,
            "responds": self.judged[self.judged.passes],
        }
        rows = by_rule.get(self.rule.name, self.expected)
        return rows.loc[(rows.most - rows.least).abs().fillna(0).idxmax()]

    @property
    def _not_passed(self) -> pd.DataFrame:
        return self.judged[~self.judged.target.isin(self.judged.target[self.judged.passes])]

    # Words

    @property
    def response(self) -> str:
        return self._response(self.deciding)

    @property
    def sham(self) -> str:
        row = self.deciding
        share = row.sham / row.effect if row.effect else 0
        sizes = {"is_little": share < _LITTLE, "is_most": row.passes and share > _MOST}
        return self.say("of_sham", row=row, share=share, **sizes)

    @property
    def numbers(self) -> str:
        return self._numbers(self.deciding)

    @property
    def others_passed(self) -> list[str]:
        rows = self.judged[self.judged.passes].drop(self.deciding.name, errors="ignore")
        return self._pairs(rows)

    @property
    def others_ignored(self) -> list[str]:
        return self._pairs(self._other_failures[self._other_failures.verdict != UNSPECIFIC])

    @property
    def others_like_shams(self) -> pd.DataFrame:
        return self._other_failures[self._other_failures.verdict == UNSPECIFIC]

    @property
    def _other_failures(self) -> pd.DataFrame:
        rows = self.judged[~self.judged.passes & ~self.judged.is_open]
        return rows.drop(self.deciding.name, errors="ignore")

    @property
    def wrongly_raised(self) -> list[str]:
        best = self.judged.groupby("target").effect.max()
        return [
            self.say("raises", rows=own, target=target, is_less=own.effect.max() < best[target])
            for target, own in self.wrong_signs.groupby("target", sort=False)
        ]

    @property
    def may_be_rightly_raised(self) -> bool:
        """Foveal cannot call a sign wrong if the user drew it, or chose which signs to expect."""
        is_known = self.wrong_signs.sign.isin([sign.name for sign in BUILT_IN])
        return len(is_known) > 0 and (self.is_named or not is_known.all())

    @property
    def expectation(self) -> str:
        signs = self.expected.groupby("target", sort=False).sign.agg(listed)
        return "; ".join(f"{own} for {target}" for target, own in signs.items())

    @property
    def is_named(self) -> bool:
        return (self.expected.expected == NAMED).any()

    @property
    def is_assumed(self) -> bool:
        return (self.expected.expected == ASSUMED).any()

    @property
    def example(self) -> str:
        """Return a line of the study file that names a sign that was drawn, for the disease."""
        row = self.rows.loc[self.rows.effect.fillna(0).idxmax()]
        target = json.dumps(self.facts.task.positive or row.target, ensure_ascii=False)
        return f'signs.expected = {{{target} = ["{row.sign}"]}}'

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Signs.name)

    @property
    def settling_step(self) -> str:
        """Name the one step that would settle an open answer."""
        row = self.deciding
        sampled = row.n_patients + row.n_left_out
        wanted = row.patients_needed * sampled / row.n_patients
        facts = {"row": row, "are_many_left_out": row.n_left_out > row.n_patients}
        facts |= {"has_more": sampled < row.n_available and not wanted > row.n_available}
        if math.isnan(wanted):
            return self.say("step", **facts, is_hopeless=True, size=row.n_available)
        # With twice the estimate, a second run is seldom unclear again.
        size = max(math.ceil(wanted), min(2 * math.ceil(wanted), row.n_available))
        lacking = size - row.n_available
        return self.say("step", **facts, is_hopeless=False, size=size, lacking=lacking)

    def _pairs(self, rows: pd.DataFrame) -> list[str]:
        if self.judged.target.nunique() == 1:
            return list(rows.sign)
        return [f"{row.sign} (for {row.target})" for row in rows.itertuples()]

    def _response(self, row: pd.Series) -> str:
        task = self.facts.task
        least, most = (answer_text(task, row.target, end) for end in (row.least, row.most))
        is_lower = isinstance(task, Regression) and row.target != task.target_names[0]
        words = {"answer": answer_name(task, row.target), "least": least, "most": most}
        words["moves"] = "rises" if (row.effect > 0) != is_lower else "falls"
        count = int(row.n_rising if row.effect > 0 else row.n_falling)
        return self.say("response_to", row=row, count=count, **words)

    def _beside_the_ratio(self, row: Any) -> str:
        correlation = estimate(row.correlation, row.correlation_low, row.correlation_high)
        numbers = {
            "correlation": correlation,
            "difference": estimate(row.difference, row.low, row.high),
        }
        return self.say("cup_ratio", row=row, has_auroc=pd.notna(row.difference), **numbers)

    def _numbers(self, row: pd.Series) -> str:
        effect = estimate(row.effect, row.low, row.high)
        lead = estimate(row.lead, row.lead_low, row.lead_high)
        return self.say(
            "effect_of",
            row=row,
            effect=effect,
            lead=lead if row.rival and row.verdict == RESPONDS else "",
        )
