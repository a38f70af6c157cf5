"""Is the model accurate enough? It is judged against requirements, and not against chance."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd

from foveal.evidence.by_patient.evidence import combined_levels
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.stored import EVALUATIONS, is_trained_elsewhere
from foveal.evidence.subgroups.evidence import SUBGROUP_TESTS
from foveal.findings.facts import Facts
from foveal.findings.mixed_up import likely_order
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.requirements import LEAST_FOUND, Judged, accepts_misses, judge, with_defaults
from foveal.findings.scores import Score, Scores
from foveal.findings.thresholds import Thresholds
from foveal.report.bars import Bar, Bars
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.stats.intervals import difference
from foveal.stats.significance import ALPHA
from foveal.tasks import Classes, Multilabel
from foveal.tasks.multilabel import FEWEST_PATIENTS


class Accuracy(ModelQuestion):
    name, title = "accuracy", "Is it accurate?"

    def rules(self) -> list[Rule]:
        scores, chance = self.scores, self.facts.chance
        return [
            Rule("no-model", NOT_TESTED, lambda: scores.is_empty and self.facts.has_given_maps),
            Rule("no-labels", NOT_TESTED, lambda: scores.is_empty),
            Rule("same-label", NOT_TESTED, lambda: not (scores.main or self.shown)),
            Rule("too-few", UNCLEAR, lambda: scores.are_too_few),
            Rule("swapped", NO, lambda: self.likely_order),
            Rule("below-chance", NO, lambda: chance.is_worse),
            Rule("at-chance", NO, lambda: chance.is_useless),
            Rule("wrong-threshold", NO, lambda: self.fails_by_threshold),
            Rule("falls-short", NO, lambda: self.failed),
            Rule("misses-the-class", NO, lambda: self.misses_its_one_class),
            Rule("misses-most", NO, lambda: self.misses_most),
            Rule("one-class", UNCLEAR, lambda: not scores.main),
            Rule("unmeasured", UNCLEAR, lambda: self.unmeasured),
            Rule("unsettled", UNCLEAR, lambda: self.unsettled),
            # Always answering the median has a smaller error than guessing the mean.
            Rule("near-chance", UNCLEAR, lambda: chance.is_unbeaten),
            Rule("meets", YES),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.answer == NOT_TESTED:
            return
        for one in self.judged if self.scores.main else self.failed:
            yield self.say("requirement", one=one)
        yield self.say("baseline")
        yield from self.thresholds.sentences()
        for level in combined_levels(self.facts.study, self.facts.model, self.facts.dataset):
            if not (combined := replace(self.scores, level=level)).is_empty:
                yield self.say("by_level", combined=combined)
        yield from self.external_sentences
        is_far_off = self.scores.of("mae_gain").low <= 0
        if is_far_off and is_trained_elsewhere(self.facts.settings):
            yield self.say("may_be_standardized")
        each = self.scores.each("auroc") if isinstance(self.facts.task, Multilabel) else []
        yield self.say("weak_findings", names=[one.target for one in each if one.low <= 0.5])
        if each:
            usual = {one.target for one in each if not math.isnan(one.low)}
            rare = [name for name in self.facts.task.questions if name not in usual]
            yield self.say("rare_findings", names=rare, fewest=FEWEST_PATIENTS, usual=usual)
        clearest = self._subgroup_tests.sort_values("p", kind="stable").drop_duplicates("column")
        for row in clearest[clearest.p_holm < ALPHA].itertuples():
            metric = f"{'mean ' if ';' in row.over else ''}{Score(row.metric).name}"
            yield self.say("groups_differ", row=row, metric=metric)
        yield self.say("groups_alike", columns=clearest.column[clearest.p_holm >= ALPHA])

    def bars(self) -> Bars | None:
        scores = self.scores
        if self.rule.answer == NOT_TESTED or not (self.shown or scores.error):
            return None
        if not self.shown:
            guessing = Bar("Guessing the mean", scores.guessing_error.value)
            return Bars("Mean error", [_bar("The model", scores.error), guessing])
        weakest = sorted(scores.found, key=lambda score: score.value)
        rows = [_bar(f"Finds {score.target}", score) for score in weakest[:3]]
        if len(scores.cleared) == 1:
            name = scores.cleared[0].target if isinstance(scores.task, Classes) else "the others"
            rows = [*rows[:2], _bar(f"Clears {name}", scores.cleared[0])]
        return Bars("Right answers", rows, are_shares=True, most=1)

    @property
    def scores(self) -> Scores:
        return self.facts.scores

    @property
    def shown(self) -> list[Score]:
        return self.scores.found + self.scores.cleared

    @property
    def shown_in_full(self) -> list[str]:
        return [score.in_full for score in self.shown]

    # The requirements

    @cached_property
    def judged(self) -> list[Judged]:
        return _judged(self.scores)

    @property
    def failed(self) -> list[Judged]:
        return [one for one in self.judged if one.answer == NO]

    @property
    def unmeasured(self) -> list[Judged]:
        return [one for one in self.judged if one.answer == NOT_TESTED]

    @property
    def first_unmeasured(self) -> Judged:
        return self.unmeasured[0]

    @property
    def unsettled(self) -> list[Judged]:
        return [one for one in self.judged if one.answer == UNCLEAR]

    @cached_property
    def deciding(self) -> Judged:
        """Return the requirement that the answer hangs on. One "no" settles it, or every "yes"."""
        if self.failed or not self.unsettled:
            return (self.failed or self.unmeasured or self.judged)[0]
        if short := [one for one in self.unsettled if not one.leans_to_yes]:
            return min(short, key=lambda one: one.patients_needed)
        return max(self.unsettled, key=lambda one: one.patients_needed)

    @property
    def patients_needed(self) -> int:
        """Return how many patients would settle the answer, or 0 if no likely number would."""
        needed = self.deciding.patients_needed if self.unsettled else math.inf
        return int(needed) if math.isfinite(needed) else 0

    @property
    def all_wanted(self) -> list[str]:
        return [f"{one.name} of {one.wanted}" for one in self.judged]

    # Why it falls short

    @cached_property
    def likely_order(self) -> list[str]:
        task = self.facts.task
        if not isinstance(task, Classes):
            return []
        order = likely_order(self.facts.table(CONFUSION), self.scores)
        if len(task.outputs) == 2 and self.facts.chance.is_worse:
            order = list(task.outputs[::-1])
        return order if order and is_trained_elsewhere(self.facts.settings) else []

    @property
    def likely_classes(self) -> str:
        return ", ".join(self.likely_order)

    @cached_property
    def thresholds(self) -> Thresholds:
        """Eyes and patients have thresholds of their own, so only the images' needs count."""
        of_images = [one for one in self.judged if one.scores.level == "image"]
        return Thresholds(self.scores, of_images)

    @property
    def fails_by_threshold(self) -> bool:
        return any(one.answer == NO for one in self.thresholds.judged) and self.thresholds.is_off

    @property
    def follows_the_labels(self) -> bool:
        """Say whether its numbers follow the labels, and yet are no nearer than their mean."""
        return self.scores.of("correlation").low > 0 and self.scores.of("mae_gain").value <= 0

    @property
    def misses_its_one_class(self) -> bool:
        """Say whether no result on the absent classes could save its balanced accuracy."""
        if self.scores.main or not isinstance(self.facts.task, Classes):
            return False
        absent = len(self.facts.task.outputs) - 1
        bars = [one.bar for one in self.judged if one.score.metric == "balanced_accuracy"]
        return any((self.shown[0].high + absent) / (absent + 1) < bar for bar in bars)

    @property
    def misses_most(self) -> bool:
        """Say whether it clearly misses most of every disease. No specificity makes up for that."""
        if accepts_misses(self.facts.study.settings.get("require", {})):
            return False
        return bool(self.scores.found) and all(one.high < LEAST_FOUND for one in self.scores.found)

    @property
    def best_found(self) -> Score:
        return max(self.scores.found, key=lambda score: score.high)

    @property
    def finds_several(self) -> bool:
        return len(self.scores.found) > 1

    @property
    def absent(self) -> list[str]:
        own = self.facts.task.diagnoses if isinstance(self.facts.task, Classes) else ()
        return [f"'{name}'" for name in own if not self.scores.of("sensitivity", name)]

    @cached_property
    def label_shares(self) -> pd.Series:
        counts = self.facts.table(CONFUSION).groupby("label").n.sum()
        return counts / counts.sum() if self.scores.accuracy else counts.head(0)

    @property
    def commonest_label(self) -> str:
        return self.label_shares.idxmax()

    @property
    def commonest_share(self) -> float:
        return self.label_shares.max()

    @property
    def has_mistakes(self) -> bool:
        both = *self.scores.each("sensitivity"), *self.scores.each("specificity")
        return not both or any(score.value < 1 for score in both)

    # External sets

    @cached_property
    def external(self) -> list[Scores]:
        """Return the metrics of the labeled external sets, unless this set is external itself."""
        study, model = self.facts.study, self.facts.model
        names = study.table(EVALUATIONS, model=model, role="external").dataset
        others = [Scores(study, model, name) for name in names]
        is_external = self.scores.tested.role == "external"
        return [] if is_external else [other for other in others if not other.is_empty]

    @cached_property
    def worse_outside(self) -> list[Scores]:
        """Return the external sets on which the main metric, or one that is shown, is lower."""
        own = [self.scores.main, self.scores.of("mae_gain"), *self.shown]
        return [
            other
            for other in self.external
            if not (other.are_too_few or self.scores.are_too_few)
            and any(
                difference(other.of(s.metric, s.target).interval, s.interval).high < 0 for s in own
            )
        ]

    @property
    def is_worse_than_inside(self) -> bool:
        """Say whether this is an external set on which the model does clearly worse."""
        study, model = self.facts.study, self.facts.model
        names = study.table(EVALUATIONS, model=model, role="internal").dataset
        inside = (Accuracy(Facts(study, model, name)) for name in names)
        return any(self.scores in one.worse_outside for one in inside)

    @property
    def first_worse(self) -> Scores:
        return self.worse_outside[0]

    @property
    def external_sentences(self) -> list[str]:
        return [
            self.say("outside", other=other, is_worse=other in self.worse_outside)
            for other in self.external
        ]

    # Subgroups

    @property
    def differing_columns(self) -> pd.Series:
        return self._subgroup_tests.column[self._subgroup_tests.p_holm < ALPHA]

    @cached_property
    def _subgroup_tests(self) -> pd.DataFrame:
        return self.facts.table(SUBGROUP_TESTS)


def _judged(scores: Scores) -> list[Judged]:
    """Judge the requirements. A folder of an earlier release may lack a default's metric."""
    require = scores.study.settings.get("require", {})
    judged = judge(with_defaults(require, scores.task), scores)
    return [one for one in judged if one.score or require or not scores.main]


def _bar(label: str, score: Score) -> Bar:
    return Bar(label, *score.interval, is_main=True)
