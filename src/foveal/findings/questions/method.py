"""Which heatmap shows what the model uses? This is about the methods, not the model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd

from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.known_answer.evidence import KnownAnswer, summary
from foveal.evidence.known_answer.tables import KNOWN_ANSWER
from foveal.evidence.margin.evidence import Margin, closest
from foveal.evidence.margin.tables import MARGIN, MARGIN_CONTROLS
from foveal.evidence.wording import control_name
from foveal.findings.left_out import is_impossible, methods_left_out
from foveal.findings.more_patients import MorePatients
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.ranking import RANKING, recommended
from foveal.report.bars import Bar, Bars
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Finding, Rule
from foveal.report.wording import digits_for, estimate

_MOST_NAMED = 3


class WhichMethod(ModelQuestion):
    name, title = "method", "Which heatmap shows what it uses?"

    def rules(self) -> list[Rule]:
        return [
            Rule("no-margin-test", NOT_TESTED, lambda: self._candidates.empty),
            Rule("at-chance", NOT_TESTED, lambda: self.facts.chance.is_unbeaten),
            Rule("recommended", YES, lambda: recommended(self.facts)),
            Rule("too-few", UNCLEAR, lambda: self._advised("too-few")),
            Rule("none-faithful", NO),
        ]

    def finding(self) -> Finding:
        """The method's name takes the place of a yes."""
        found = super().finding()
        return replace(found, answer=self.best.method) if found.answer == YES else found

    def details(self) -> Iterator[str]:
        if self.rule.name == "at-chance":
            yield self.say("hint")
        elif self.rule.answer != NOT_TESTED:
            yield from self._results()
        for keys, why in methods_left_out(self.facts.study, self.facts.model):
            yield self.say("not_drawn", names=keys, why=why)

    def _results(self) -> Iterator[str]:
        yield self.say("as_good", names=self._advised("as-good"))
        yield from (self.say("avoid", row=row, name=name) for name, row in self._avoided.items())
        if (known := self.facts.table(KNOWN_ANSWER)).empty:
            if not is_impossible(why := self.facts.why_left_out(KnownAnswer.name)):
                yield self.say("no_known_answer", why=why)
        elif not known.counts.any():
            yield summary(self.facts.study, self.facts.model)
        else:
            yield self.say("known_answer")
        yield self.say("hint")
        ranked = set(self.facts.table(RANKING).method)
        skipped = [key for key in self.facts.settings["trust"]["skip"] if key not in ranked]
        yield self.say("skipped", names=skipped)

    def bars(self) -> Bars | None:
        if self.rule.answer == NOT_TESTED:
            return None
        best, controls = self.best, self.facts.table(RANKING, kind="control")
        rows = [Bar(best.method, best.margin, best.low, best.high, is_main=True)]
        for row in controls.nlargest(2, "margin").itertuples():
            label = control_name(row.method).capitalize()
            rows.append(Bar(label, row.margin, row.low, row.high))
        return Bars(f"Its top pixels' effect, in {self.facts.words.unit}", rows)

    @cached_property
    def best(self) -> pd.Series:
        """Return the method to use, or else the one that the fewest patients would confirm."""
        rows = self._candidates
        first = rows[rows.advice == rows.advice.iloc[0]]
        if len(unsettled := first[first.rule == "sanity-unsettled"]):
            return unsettled.iloc[0]
        return first.sort_values("patients_needed", kind="stable").iloc[0]

    @property
    def p(self) -> float:
        return self.facts.table(MARGIN, method=self.best.method).p_holm.item()

    @property
    def smallest_lead(self) -> str:
        lead = closest(self.facts.table(MARGIN_CONTROLS, method=self.best.method)).iloc[0]
        amount = estimate(lead.difference, lead.low, lead.high, digits_for(lead.difference))
        control = control_name(lead.control)
        return self.say("lead", control=control, amount=amount, is_clear=lead.low > 0)

    @property
    def lacks_sanity_test(self) -> bool:
        return pd.isna(self.best.sanity)

    @property
    def untried(self) -> list[str]:
        """Name the methods that suit any model, and that this study lacks."""
        tried = set(self.facts.table(FOCUS).method)
        return [f"`{name}`" for name in ("mask-search", "occlusion") if name not in tried]

    @property
    def has_known_answer(self) -> bool:
        return pd.notna(self.best.right)

    @property
    def ignores_class(self) -> bool:
        return not self.facts.table(FOCUS, method=self.best.method).uses_class.all()

    @property
    def avoided(self) -> list[str]:
        """Name each method to avoid, with its reason in a few words."""
        return [self.say("briefly", row=row, name=name) for name, row in self._avoided.items()]

    @property
    def are_many_avoided(self) -> bool:
        return len(self._avoided) > _MOST_NAMED

    @property
    def more_patients(self) -> MorePatients:
        return MorePatients(self.facts, self.best.patients_needed)

    @cached_property
    def _avoided(self) -> dict[str, pd.Series]:
        """A method that was also tried at another layer is named with its own."""
        rows, layers = self._candidates, self.facts.table(FOCUS).set_index("method").layer
        elsewhere = {key.partition("@")[0] for key in rows.method if "@" in key}
        return {
            f"{row.method} at {layers[row.method]}" if row.method in elsewhere else row.method: row
            for _, row in rows[rows.advice == "avoid"].iterrows()
        }

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Margin.name)

    @property
    def is_turned_off(self) -> bool:
        trust = self.facts.settings["trust"]
        return not trust.get("sample") or bool(trust.get("skip"))

    @cached_property
    def _candidates(self) -> pd.DataFrame:
        return self.facts.table(RANKING, kind="method", same_as="")

    def _advised(self, advice: str) -> list[str]:
        return list(self._candidates.method[self._candidates.advice == advice])
