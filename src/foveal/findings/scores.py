"""One model's stored metrics on one data set, and how a clinician would say them."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.by_patient.evidence import (
    PATIENT_CLASSIFICATION,
    PATIENT_CLASSIFICATION_OWN,
    PATIENT_PREDICTIONS,
)
from foveal.evidence.design.patients import Patients
from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.by_task import MAIN_METRICS
from foveal.evidence.performance.metrics import CLASSIFICATION, METRIC_NAMES
from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.report.sentences import Sentences
from foveal.report.wording import decimal, estimate, percent
from foveal.stats.intervals import Interval
from foveal.tasks import Classes, Multilabel, Task
from foveal.tasks.classes import is_healthy
from foveal.tasks.labels import ALL_CLASSES

#: With more diseases or findings than these, a sentence gives only their range.
_MOST_NAMED = 3
_SHARES = "sensitivity", "specificity", "ppv", "npv", "accuracy"


@dataclass(frozen=True)
class Score:
    """One metric of one class, cut or finding, or of "all". What was not measured is NaN."""

    metric: str
    target: str = ALL_CLASSES
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    se: float = math.nan
    n_patients: float = math.nan

    def __bool__(self) -> bool:
        return not math.isnan(self.value)

    @property
    def interval(self) -> Interval:
        return Interval(self.value, self.low, self.high)

    @property
    def name(self) -> str:
        """Return the metric's name as it stands within a sentence."""
        name = METRIC_NAMES[self.metric]
        is_proper = name.split()[0].isupper() or self.metric == "brier"
        return name if is_proper else name[0].lower() + name[1:]

    @property
    def plain(self) -> str:
        return self.worded(self.value)

    @property
    def in_full(self) -> str:
        """Return the value with its interval."""
        if math.isnan(self.low) or not self._is_share:
            return self.plain if self._is_share else estimate(*self.interval)
        return f"{self.plain} (95% interval {self.worded(self.low)} to {self.worded(self.high)})"

    def worded(self, value: float) -> str:
        """Write a number in this metric's form. Nearly all is never rounded to all."""
        if not self._is_share:
            return decimal(value, 2)
        return percent(value, 1 if 0.995 <= value < 1 or 0 < value < 0.005 else 0)

    @property
    def _is_share(self) -> bool:
        return self.metric.startswith(_SHARES)


@dataclass(frozen=True)
class Scores(Sentences):
    study: StoredStudy
    model: str
    dataset: str
    #: What gets one answer: an "image", an "eye" or a "patient".
    level: str = "image"
    #: Whether eyes and patients are called at the model's own threshold, even if one was fitted.
    as_it_stands: bool = False

    def of(self, metric: str, target: str = ALL_CLASSES) -> Score:
        return self._all.get((metric, target), Score(metric, target))

    def each(self, metric: str) -> list[Score]:
        """Return the metric of each class, cut or finding for which it was measured."""
        own = (score for (name, _), score in self._all.items() if name == metric)
        return [score for score in own if score and score.target != ALL_CLASSES]

    @property
    def is_empty(self) -> bool:
        return not self._all

    @cached_property
    def task(self) -> Task:
        return self.study.task(self.model)

    @cached_property
    def tested(self) -> pd.Series:
        return self.study.table(EVALUATIONS, model=self.model, dataset=self.dataset).iloc[0]

    @cached_property
    def patients(self) -> str:
        return Patients(self.study).word(self.model, self.dataset)

    @property
    def main(self) -> Score:
        """Return the metric that says whether a model beats chance, and which of two is better."""
        return self.of(MAIN_METRICS[self.task.kind][0])

    @property
    def main_name(self) -> str:
        return f"mean {self.main.name}" if isinstance(self.task, Multilabel) else self.main.name

    @property
    def diseases(self) -> list[str]:
        """Return the classes, cuts or findings that the model is there to find."""
        if self.task.positive:
            return [self.task.positive]
        is_class = isinstance(self.task, Classes)
        return [name for name in self.task.questions if not (is_class and is_healthy(name))]

    # Too few patients

    @property
    def are_too_few(self) -> bool:
        """Say whether there are under 10 patients, or no question with 5 on both of its sides."""
        small = [score.n_patients < MIN_IN_A_CLASS for score in self.each("auroc")]
        return bool(self.tested.n_patients < MIN_PATIENTS or (small and all(small)))

    @property
    def small_classes(self) -> list[Score]:
        """Return the sensitivity of each class that has too few patients, the smallest first."""
        own = self.each("sensitivity") if isinstance(self.task, Classes) else []
        small = [score for score in own if score.n_patients < MIN_IN_A_CLASS]
        return sorted(small, key=lambda score: score.n_patients)

    # In a clinician's words

    @property
    def in_words(self) -> str:
        """Return a clause, as in "finds 81% of 'glaucoma' images, and clears 71% of 'normal'"."""
        return self.say("clause")

    @cached_property
    def threshold(self) -> str:
        """Return the threshold of eyes or patients, where they have one of their own."""
        if self.as_it_stands:
            return ""
        keys = {"model": self.model, "dataset": self.dataset, "level": self.level}
        rows = self.study.table(PATIENT_PREDICTIONS, **keys)
        if not (self.task.positive and "threshold" in rows and (rows.n_images > 1).any()):
            return ""
        middle = rows.threshold.median()
        near = (f"{middle:.{digits}g}" for digits in range(2, 16))
        return next((one for one in near if float(one) < 1), "1")

    @cached_property
    def passes_over_a_fit(self) -> bool:
        """Say whether a fitted threshold gives other answers than those that are scored here."""
        keys = {"model": self.model, "dataset": self.dataset, "level": self.level}
        return self.as_it_stands and not self.study.table(PATIENT_CLASSIFICATION_OWN, **keys).empty

    @cached_property
    def found(self) -> list[Score]:
        """Return the sensitivities that say most. Of grades, that is the middle cut's."""
        found = [score for name in self.diseases if (score := self.of("sensitivity", name))]
        if self.task.kind == "ordinal" and found:
            both = [score for score in found if self.of("specificity", score.target)] or found
            return [both[(len(both) - 1) // 2]]
        return found

    @cached_property
    def cleared(self) -> list[Score]:
        """Return the share of healthy images that it calls so, or else the specificities."""
        if isinstance(self.task, Classes):
            return [one for one in self.each("sensitivity") if one.target not in self.diseases]
        if not self.found:  # no image has a disease
            return self.each("specificity")[: 1 if self.task.kind == "ordinal" else None]
        return [own for one in self.found if (own := self.of("specificity", one.target))]

    @property
    def found_in_words(self) -> list[str]:
        if len(self.found) <= _MOST_NAMED:
            return [self.say("share_of", score=score) for score in self.found]
        worst, *_, best = sorted(self.found, key=lambda score: score.value)
        return [self.say("range_of", worst=worst, best=best)]

    @property
    def cleared_in_words(self) -> list[str]:
        if isinstance(self.task, Classes):
            return [self.say("share_of", score=score) for score in self.cleared]
        ends = sorted(self.cleared, key=lambda score: score.value)
        shares = " to ".join(dict.fromkeys(score.plain for score in ends[:1] + ends[-1:]))
        return [self.say("the_others", shares=shares)] if ends else []

    @property
    def error(self) -> Score:
        return self.of("mae")

    @property
    def guessing_error(self) -> Score:
        return self.of("mae_guessing")

    @property
    def accuracy(self) -> Score:
        return self.of("accuracy")

    @cached_property
    def _all(self) -> dict[tuple[str, str], Score]:
        keys = {"model": self.model, "dataset": self.dataset}
        if self.level == "image":
            rows = self.study.table(CLASSIFICATION, **keys)
        else:
            table = PATIENT_CLASSIFICATION_OWN if self.passes_over_a_fit else PATIENT_CLASSIFICATION
            rows = self.study.table(table, **keys, level=self.level)
        columns = ["metric", "class", "value", "low", "high", "se", "n_patients"]
        cells = rows.reindex(columns=columns).itertuples(index=False, name=None)
        return {row[:2]: Score(*row) for row in cells}
