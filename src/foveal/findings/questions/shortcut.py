"""Does the model take a shortcut? Only a swap can say yes."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.remedies.evidence import FALL_IS_EXPECTED, REMEDIES
from foveal.evidence.shortcuts.evidence import Shortcuts
from foveal.evidence.shortcuts.tables import BACKGROUND, LEVELS, SHORTCUTS
from foveal.evidence.shortcuts.wording import (
    cue_name,
    cue_sentence,
    is_harmless,
    is_small,
    swap_effect,
)
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.questions.base import ModelQuestion, estimate
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule


class Shortcut(ModelQuestion):
    name, title = "shortcut", "Does it take a shortcut?"
    bad_answer = YES

    def rules(self) -> list[Rule]:
        return [
            Rule("at-chance", NOT_TESTED, lambda: Accuracy(self.facts).is_at_chance),
            Rule("no-test", NOT_TESTED, lambda: self.cues.empty),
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
        for rows in (self.used, self.cues[self.cues.verdict != "used"]):
            yield from (cue_sentence(cue, self.unit) for cue in rows.itertuples())
        if BACKGROUND in set(self.used.cue):
            yield self.say("background")
        yield from self._changes(self.remedied)
        yield from (f"{change} {FALL_IS_EXPECTED}" for change in self._changes(self._main_metric))

    @cached_property
    def cues(self) -> pd.DataFrame:
        """Every tested cue, the strongest first."""
        rows = self.facts.table(SHORTCUTS).sort_values("reliance", ascending=False, kind="stable")
        return rows.assign(words=[cue_name(cue) for cue in rows.itertuples()])

    @cached_property
    def used(self) -> pd.DataFrame:
        """A named cue comes before the place that shows it."""
        rows = self.cues[self.cues.verdict == "used"]
        return rows.sort_values("box", key=lambda box: box != "", kind="stable")

    @cached_property
    def not_cleared(self) -> pd.DataFrame:
        return self.cues.loc[[not is_harmless(cue) for cue in self.cues.itertuples()]]

    @property
    def followed(self) -> pd.DataFrame:
        """The model's score follows these cues, which no swap has convicted or cleared."""
        return self.not_cleared[self.not_cleared.suspect.astype(bool)]

    @property
    def suspects(self) -> pd.DataFrame:
        """These are the followed cues, without the places that may be anatomy."""
        rows = self.followed
        return rows[(rows.test == LEVELS) | rows.fixed.astype(bool) | (rows.box == "")]

    @property
    def suspects_are_columns(self) -> bool:
        return all(self.suspects.test == LEVELS)

    @property
    def effect_of_swap(self) -> str:
        return swap_effect(next(self.used.itertuples()), self.unit)

    @property
    def strongest_doubt(self) -> str:
        rows = next(rows for rows in (self.suspects, self.followed, self.not_cleared) if len(rows))
        cue = next(rows.itertuples())
        if cue.test == LEVELS or pd.isna(cue.low):
            return cue_sentence(cue, self.unit)
        return self.say("reliance", row=cue, amount=estimate(cue.reliance, cue.low, cue.high))

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Shortcuts.name)

    @property
    def unit(self) -> str:
        return self.facts.task.words.unit

    # Remedies

    @property
    def remedied_models(self) -> pd.Series:
        return self.facts.study.table(REMEDIES, plain=self.facts.model).model

    @cached_property
    def remedied(self) -> pd.DataFrame:
        """If this model is a remedy, its comparisons for the cues that the plain model used."""
        rows = self.facts.table(REMEDIES, measure="reliance")
        plain = self.facts.study.table(SHORTCUTS, dataset=self.facts.dataset)
        by_name = {(cue.model, cue.cue): cue for cue in plain.itertuples()}
        before = [by_name[row.plain, row.about] for row in rows.itertuples()]
        rows = rows.assign(words=list(map(cue_name, before)), box=[cue.box for cue in before])
        return rows.loc[[cue.verdict == "used" for cue in before]]

    @cached_property
    def cured(self) -> pd.DataFrame:
        """The reliance on these has clearly fallen, and what is left is clearly small."""
        rows = self.remedied[self.remedied.high < 0]
        return rows.loc[list(map(self._is_gone, rows.about, rows.box))]

    @property
    def fall_in_reliance(self) -> str:
        return self._changes(self.cured)[0]

    @property
    def fall_in_accuracy(self) -> str:
        return " ".join(self._changes(self._main_metric[self._main_metric.high < 0]))

    @property
    def _main_metric(self) -> pd.DataFrame:
        rows = self.facts.table(REMEDIES)
        return rows[rows.measure.isin(METRIC_NAMES)].head(1)

    def _is_gone(self, cue: str, box: str) -> bool:
        """A place is known by its box, since its name can differ between two models."""
        same = self.cues[(self.cues.box == box) if box else (self.cues.cue == cue)]
        return all(map(is_small, same.itertuples()))

    def _changes(self, rows: pd.DataFrame) -> list[str]:
        return [
            self.say(
                "change",
                row=row,
                metric=METRIC_NAMES.get(row.measure),
                amount=estimate(row.difference, row.low, row.high),
            )
            for row in rows.itertuples()
        ]
