"""Do the heatmaps help clinicians? Only decisions can say so. Ratings say what is liked."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd

from foveal.evidence.decisions.evidence import (
    DECISION_ARMS,
    DECISION_CONCLUSIONS,
    DECISION_REMARKS,
    DECISION_STUDIES,
    decisions_of,
)
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.ratings.evidence import INCOMPARABLE, RATING_MEANS
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.ranking import recommended
from foveal.rating.decisions.remarks import ENRICHED
from foveal.rating.decisions.report.page import question_bars
from foveal.rating.decisions.wording import size_of
from foveal.rating.records import MAP
from foveal.report.bars import Bar, Bars
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Finding, Rule


class Clinicians(ModelQuestion):
    name, title = "clinicians", "Do the heatmaps help clinicians?"

    def rules(self) -> list[Rule]:
        """The map must add to the advice. A gain over no advice at all may be the advice's."""
        return [
            Rule("no-ratings", NOT_TESTED, lambda: self._decided.empty and self._ratings.empty),
            Rule("ratings-only", UNCLEAR, lambda: self._decided.empty),
            Rule("decisions", YES, lambda: self.of_map.answer == YES),
            Rule("decisions", NO, lambda: self.of_map.answer == NO),
            Rule("decisions", UNCLEAR, lambda: self.of_map.answer == UNCLEAR or self._map_arm),
            Rule("decisions", NOT_TESTED),
        ]

    def finding(self) -> Finding:
        """The decision study's own rule is added to the name, as in `decisions-gain`."""
        found = super().finding()
        if found.rule == "decisions":
            return replace(found, rule=f"decisions-{self.of_map.rule}")
        return found

    def details(self) -> Iterator[str]:
        if len(self._decided):
            yield self.say("size", readers=size_of(self.study))
            for row in (self._decided.loc["advice"], self.of_wrong_advice):
                if row.answer != NOT_TESTED:
                    yield f"{row.headline} {row.certainty}"
            remarks = self.facts.table(DECISION_REMARKS)
            is_caveat = (remarks.kind == "warning") | remarks.topic.isin([ENRICHED, "design"])
            yield from remarks.sentence[is_caveat]
        yield from self._of_ratings()

    def bars(self) -> Bars | None:
        if len(self._decided):
            return question_bars(decisions_of(self.facts.study, self.facts.model), "map")
        if self._ratings.empty or not self._can_rank:
            return None
        best = recommended(self.facts)
        rows = [
            Bar(row.method, row.rating, is_main=row.method == best)
            for row in self._ratings.head(3).itertuples()
        ]
        most = self.facts.settings["ratings_scale"][1]
        return Bars(f"Mean rating, of at most {most}", rows, most=most)

    # A decision study

    @property
    def study(self) -> pd.Series:
        return self.facts.table(DECISION_STUDIES).iloc[0]

    @property
    def of_map(self) -> pd.Series:
        return self._decided.loc["map"]

    @property
    def of_wrong_advice(self) -> pd.Series:
        return self._decided.loc["wrong-advice"]

    @property
    def effect_of_map(self) -> str:
        return self.of_map.headline.removesuffix(".")

    @property
    def warnings(self) -> pd.DataFrame:
        return self.facts.table(DECISION_REMARKS, kind="warning")

    @cached_property
    def _decided(self) -> pd.DataFrame:
        return self.facts.table(DECISION_CONCLUSIONS).set_index("question")

    @property
    def _map_arm(self) -> pd.DataFrame:
        return self.facts.table(DECISION_ARMS, role=MAP)

    # Ratings

    @property
    def highest_rating(self) -> str:
        return next(self._of_ratings())

    @cached_property
    def _ratings(self) -> pd.DataFrame:
        return self.facts.table(RATING_MEANS).sort_values("rating", ascending=False, kind="stable")

    @property
    def _can_rank(self) -> bool:
        """Return whether the mean ratings are over the same cases."""
        return INCOMPARABLE not in set(self._ratings.get("note", ()))

    def _of_ratings(self) -> Iterator[str]:
        if not self._can_rank:
            yield self.say("no_shared_case")
            return
        for place, row in enumerate(self._ratings.itertuples()):
            if place == 0 or row.method == recommended(self.facts):
                yield self.say("rating", row=row, is_highest=place == 0)

    # Neither

    @property
    def phase(self) -> str:
        """Only decisions can answer the question, and they need diagnoses to choose from."""
        has_truth = self.facts.task.diagnoses and len(self.facts.table(CONFUSION))
        return "decide" if has_truth else "screen"
