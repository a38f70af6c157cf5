"""Do the heatmaps help clinicians? Only decisions can say so. Ratings say what is liked."""

from collections.abc import Iterator
from typing import Any

from foveal.evidence.decisions.evidence import (
    DECISION_ARMS,
    DECISION_CONCLUSIONS,
    DECISION_REMARKS,
    DECISION_STUDIES,
    decisions_of,
)
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.ratings.evidence import INCOMPARABLE, RATING_MEANS
from foveal.findings.questions.base import Question
from foveal.findings.ranking import recommended
from foveal.rating.decisions.remarks import ENRICHED
from foveal.rating.decisions.report.page import question_bars
from foveal.rating.decisions.study import MAP
from foveal.rating.decisions.wording import size_of
from foveal.report.bars import Bar, Bars
from foveal.report.wording import decimal

#: The rules of a decision study start with this.
_DECIDED = "decisions-"
_NO_MAP_ARM = "The decision study does not show what the map adds to the advice."
_NEXT_STEPS = {
    "gain": "Report the gain together with how often readers followed wrong advice.",
    "loss": "Do not show this map to clinicians.",
    "negligible": "Do not claim that the map improves diagnoses.",
    "skipped": "Ask the readers to answer any pages that they skipped.",
    "declined": "Report the accuracy both with and without the answers 'cannot assess'.",
}
_NEW_STUDY = "Run a study with all three arms: `foveal rate create RESULTS --phase decide`."


class Clinicians(Question):
    name, title = "clinicians", "Do the heatmaps help clinicians?"

    def _concluded(self, question: str) -> Any:
        """A row of the attached decision study's conclusions, or None."""
        return next(self.facts.table(DECISION_CONCLUSIONS, question=question).itertuples(), None)

    def decide(self) -> tuple[str, str]:
        """The map must add to the advice. A gain over no advice at all may be the advice's."""
        if of_map := self._concluded("map"):
            was_shown = len(self.facts.table(DECISION_ARMS, role=MAP))
            answer = "unclear" if of_map.answer == "not-tested" and was_shown else of_map.answer
            return answer, _DECIDED + of_map.rule
        if self.facts.table(RATING_MEANS).empty:
            return "not-tested", "no-ratings"
        return "unclear", "ratings-only"

    def sentence(self, rule: str) -> str:
        if rule.startswith(_DECIDED):
            return f"{self.headline(rule)} {self.certainty(rule)}"
        if rule == "no-ratings":
            return (
                "No clinician has rated these maps. Start a reader study with foveal rate create, "
                "and attach it to this study."
            )
        return "Ratings show which maps are liked, but not whether they help a diagnosis."

    def headline(self, rule: str) -> str:
        if not rule.startswith(_DECIDED):
            return super().headline(rule)
        of_map, is_synthetic = self._concluded("map"), self.facts.table(DECISION_STUDIES).synthetic
        text = _NO_MAP_ARM if of_map.answer == "not-tested" else of_map.headline
        return f"{text[:-1]} (synthetic decisions)." if is_synthetic.item() else text

    def certainty(self, rule: str) -> str:
        if rule.startswith(_DECIDED):
            of_map, of_wrong = self._concluded("map"), self._concluded("wrong-advice")
            warned = len(self.facts.table(DECISION_REMARKS, kind="warning"))
            parts = [of_map.certainty or of_map.headline]
            parts += [of_wrong.headline] * (of_wrong.answer == "yes")
            return " ".join(parts + ["Read the decision study's warnings."] * bool(warned))
        if rule == "no-ratings":
            return "Only a reader study can answer this."
        return " ".join(list(self.details(rule))[:1])

    def next_step(self, rule: str) -> str:
        if rule.startswith(_DECIDED):
            of_map = self._concluded("map")
            usual = _NEW_STUDY if of_map.answer == "not-tested" else "Add readers and cases."
            return _NEXT_STEPS.get(of_map.rule) or of_map.next_step or usual
        if rule == "no-ratings":
            has_others = len(self.facts.study.settings["models"]) > 1
            model = f" --model {self.facts.model}" if has_others else ""
            return (
                f"Start one: `foveal rate create RESULTS{model} --phase {self._phase} --raters "
                "raters.csv --out rating`"
            )
        return (
            "Say that the maps were rated as plausible, and not that they help. To test that, "
            "create a study with `--phase decide`."
        )

    @property
    def _phase(self) -> str:
        """Only decisions can answer the question, and they need diagnoses to choose from."""
        has_truth = self.facts.task.diagnoses and len(self.facts.table(CONFUSION))
        return "decide" if has_truth else "screen"

    @property
    def _can_rank(self) -> bool:
        """Whether the mean ratings are over the same cases."""
        return INCOMPARABLE not in set(self.facts.table(RATING_MEANS).get("note", ()))

    def bars(self) -> Bars | None:
        if self._concluded("map"):
            return question_bars(decisions_of(self.facts.study, self.facts.model), "map")
        if not self._can_rank:
            return None
        means = self.facts.table(RATING_MEANS).nlargest(3, "rating")
        best = recommended(self.facts)
        rows = [
            Bar(row.method, row.rating, is_main=row.method == best) for row in means.itertuples()
        ]
        most = self.facts.settings.get("ratings_scale", [0, 4])[1]
        return Bars(f"Mean rating, of at most {most}", rows, most=most) if rows else None

    def details(self, rule: str) -> Iterator[str]:
        if rule.startswith(_DECIDED):
            yield from self._of_decisions()
        if not self._can_rank:
            yield "No case was rated for every method, so the ratings do not rank the methods."
            return
        means = self.facts.table(RATING_MEANS).sort_values("rating", ascending=False)
        shown = [*means.method[:1], recommended(self.facts)]
        for row in means[means.method.isin(shown)].itertuples():
            which = "the highest" if row.method == shown[0] else "the recommended method"
            yield (
                f"The mean rating of {row.method}, {which}, is {decimal(row.rating, 1)} on "
                f"{row.n_cases} cases."
            )

    def _of_decisions(self) -> Iterator[str]:
        study = self.facts.table(DECISION_STUDIES).iloc[0]
        maps = f", with maps by {study.methods}" if study.methods else ""
        yield (
            f"The decision study had {size_of(study)}{maps}. Its answer is given "
            "for all of the model's data sets."
        )
        for row in map(self._concluded, ("advice", "wrong-advice")):
            if row.answer != "not-tested":
                yield f"{row.headline} {row.certainty}"
        remarks = self.facts.table(DECISION_REMARKS)
        is_caveat = (remarks.kind == "warning") | remarks.topic.isin([ENRICHED, "design"])
        yield from remarks.sentence[is_caveat]
