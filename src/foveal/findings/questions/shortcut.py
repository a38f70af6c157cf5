"""Does the model take a shortcut? Only a swap can say yes."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.remedies.evidence import FALL_IS_EXPECTED, REMEDIES
from foveal.evidence.shortcuts.evidence import Shortcuts
from foveal.evidence.shortcuts.tables import BACKGROUND, SHORTCUTS
from foveal.evidence.shortcuts.wording import CueResult, cue_results
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.questions.base import ModelQuestion
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.report.wording import estimate


class Shortcut(ModelQuestion):
    name, title = "shortcut", "Does it take a shortcut?"
    bad_answer = YES

    def rules(self) -> list[Rule]:
        return [
            Rule("at-chance", NOT_TESTED, lambda: Accuracy(self.facts).is_at_chance),
            Rule("no-test", NOT_TESTED, lambda: not self.cues),
            Rule("used", YES, lambda: self.used),
            Rule("suspect", UNCLEAR, lambda: self.suspects),
            Rule("look-at-place", UNCLEAR, lambda: self.followed),
            Rule("too-wide", UNCLEAR, lambda: self.not_cleared),
            Rule("cured", NO, lambda: self.cured),
            Rule("none-used", NO),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name == "at-chance":
            return
        others = [cue for cue in self.cues if cue.verdict != "used"]
        yield from (cue.sentence(self.unit) for cue in self.used + others)
        if any(cue.cue == BACKGROUND for cue in self.used):
            yield self.say("background")
        yield from map(self._change_of_reliance, self.remedied)
        for _, row in self._main_metric.iterrows():
            yield f"{self._change(row, METRIC_NAMES[row.measure])} {FALL_IS_EXPECTED}"

    @cached_property
    def cues(self) -> list[CueResult]:
        """Return every tested cue, the strongest first."""
        rows = self.facts.table(SHORTCUTS)
        return cue_results(rows.sort_values("reliance", ascending=False, kind="stable"))

    @property
    def used(self) -> list[CueResult]:
        """A named cue comes before the place that shows it."""
        return sorted((c for c in self.cues if c.verdict == "used"), key=lambda cue: len(cue.box))

    @property
    def not_cleared(self) -> list[CueResult]:
        return [cue for cue in self.cues if not cue.is_harmless]

    @property
    def followed(self) -> list[CueResult]:
        """The model's score follows these cues, which no swap has convicted or cleared."""
        return [cue for cue in self.not_cleared if cue.suspect]

    @property
    def suspects(self) -> list[CueResult]:
        return [cue for cue in self.followed if not cue.may_be_anatomy]

    @property
    def suspects_are_columns(self) -> bool:
        return all(cue.is_column for cue in self.suspects)

    @property
    def effect_of_swap(self) -> str:
        return self.used[0].effect_of_swap(self.unit)

    @property
    def strongest_doubt(self) -> str:
        cue = (self.suspects or self.followed or self.not_cleared)[0]
        if cue.is_column or cue.lacks_interval:
            return cue.sentence(self.unit)
        return self.say("reliance", cue=cue)

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Shortcuts.name)

    @property
    def unit(self) -> str:
        return self.facts.words.unit

    # Remedies

    @property
    def remedied_models(self) -> pd.Series:
        return self.facts.study.table(REMEDIES, plain=self.facts.model).model

    @cached_property
    def remedied(self) -> list[CueResult]:
        """If this model is a remedy, return the cues that the plain model used."""
        before = []
        for cue, plain in self._reliances.plain.items():
            keys = {"model": plain, "dataset": self.facts.dataset, "cue": cue}
            before += cue_results(self.facts.study.table(SHORTCUTS, **keys, verdict="used"))
        return before

    @cached_property
    def cured(self) -> list[CueResult]:
        """The reliance on these has clearly fallen, and what is left is clearly small."""
        fallen = (cue for cue in self.remedied if self._reliances.high[cue.cue] < 0)
        return list(filter(self._is_gone, fallen))

    @property
    def fall_in_reliance(self) -> str:
        return self._change_of_reliance(self.cured[0])

    @property
    def fall_in_accuracy(self) -> str:
        rows = self._main_metric[self._main_metric.high < 0]
        return " ".join(self._change(row, METRIC_NAMES[row.measure]) for _, row in rows.iterrows())

    @cached_property
    def _reliances(self) -> pd.DataFrame:
        return self.facts.table(REMEDIES, measure="reliance").set_index("about")

    @cached_property
    def _main_metric(self) -> pd.DataFrame:
        rows = self.facts.table(REMEDIES)
        return rows[rows.measure.isin(METRIC_NAMES)].head(1)

    def _is_gone(self, was: CueResult) -> bool:
        """A place is known by its box, since its name can differ between two models."""
        same = (cue for cue in self.cues if cue.box == was.box and (was.box or cue.cue == was.cue))
        return all(cue.is_small for cue in same)

    def _change_of_reliance(self, cue: CueResult) -> str:
        return self._change(self._reliances.loc[cue.cue], self.say("reliance_on", cue=cue))

    def _change(self, row: pd.Series, measured: str) -> str:
        amount = estimate(row.difference, row.low, row.high)
        return self.say("change", row=row, measured=measured, amount=amount)
