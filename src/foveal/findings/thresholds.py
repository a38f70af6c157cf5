"""Would another threshold serve better, and do the probabilities mean what they say?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.performance.operating_points import OPERATING_POINTS
from foveal.findings.requirements import OF_RANKING, Judged, prevalences
from foveal.findings.scores import Score, Scores
from foveal.report.sentences import Sentences
from foveal.stats.thresholds import BALANCED

#: From this AUROC on, the model's ranking is called good.
_GOOD_RANKING = 0.7
#: A threshold is off where another gives a balanced accuracy that is so much higher.
_GAIN = 0.1
#: Probabilities are off where the slope, or the intercept, is clearly outside these.
_SLOPES, _INTERCEPT = (0.8, 1.25), 0.4


@dataclass(frozen=True)
class Thresholds(Sentences):
    scores: Scores
    judged: list[Judged]

    @property
    def is_off(self) -> bool:
        """Say whether it ranks well, and another threshold would clearly serve better."""
        if not self.scores.of("auroc").low > _GOOD_RANKING:
            return False
        if any(one.score.metric in OF_RANKING for one in self._short):
            return False
        if self.scores.task.positive and self._short:
            return bool(len(self._sufficient))
        points = self._points[self._points.aim == BALANCED]
        now = [
            (self.scores.of("sensitivity", name).value + self.scores.of("specificity", name).value)
            / 2
            for name in points["class"]
        ]
        return bool((points.balanced_accuracy - now).mean() > _GAIN)

    @property
    def better(self) -> pd.Series:
        """Return the operating point to offer for two classes."""
        points = self._sufficient if len(self._sufficient) else self._points
        return points.loc[points.spare.idxmax()]

    @property
    def next_step(self) -> str:
        return self.say("what_to_do")

    def sentences(self) -> Iterator[str]:
        """Yield what there is to say of the threshold, the probabilities and the prevalence."""
        if self.is_off:
            yield self.say("off")
        yield self.say("calibration")
        for name, prevalence in self._prevalences.items():
            ppv, npv = (self.scores.of(f"{m}_at_prevalence", name) for m in ("ppv", "npv"))
            if ppv and npv:
                yield self.say("predictive", name=name, percent=100 * prevalence, ppv=ppv, npv=npv)

    @property
    def _prevalences(self) -> dict[str, float]:
        return prevalences(self.scores.study, self.scores.task)

    # The probabilities

    @property
    def are_probabilities_off(self) -> bool:
        return bool(self.too_sure or self.too_timid or self.too_high or self.too_low)

    @property
    def too_sure(self) -> list[str]:
        return [one.target for one in self._of("calibration_slope") if one.high < _SLOPES[0]]

    @property
    def too_timid(self) -> list[str]:
        return [one.target for one in self._of("calibration_slope") if one.low > _SLOPES[1]]

    @property
    def too_high(self) -> list[str]:
        return [one.target for one in self._of("calibration_intercept") if one.high < -_INTERCEPT]

    @property
    def too_low(self) -> list[str]:
        return [one.target for one in self._of("calibration_intercept") if one.low > _INTERCEPT]

    @property
    def faults(self) -> list[str]:
        faults = {"is_too_sure": self.too_sure, "is_too_timid": self.too_timid}
        faults |= {"is_too_high": self.too_high, "is_too_low": self.too_low}
        return [self.say(name) for name, targets in faults.items() if targets]

    def _of(self, metric: str) -> list[Score]:
        return [self.scores.of(metric, name) for name in self.scores.diseases]

    # The operating points

    @cached_property
    def _short(self) -> list[Judged]:
        """Return the requirements that the measured values do not reach."""
        return [one for one in self.judged if one.score and not one.leans_to_yes]

    @cached_property
    def _points(self) -> pd.DataFrame:
        """Return the operating points, each with what it has to `spare` over the requirements."""
        scores = self.scores
        keys = {"model": scores.model, "dataset": scores.dataset, "level": "image"}
        points = scores.study.table(OPERATING_POINTS, **keys).query("0 < threshold < 1")
        points = points.assign(balanced_accuracy=(points.sensitivity + points.specificity) / 2)
        if share := self._prevalences.get(scores.task.positive):
            found, cleared = share * points.sensitivity, (1 - share) * points.specificity
            points["ppv_at_prevalence"] = found / (found + 1 - share - cleared)
            points["npv_at_prevalence"] = cleared / (cleared + share - found)
        spares = [
            points[one.score.metric] - one.bar
            for one in self.judged
            if one.score.metric in points and one.score.target in ("all", scores.task.positive)
        ]
        return points.assign(
            spare=pd.concat(spares or [points.balanced_accuracy], axis=1).min(axis=1)
        )

    @property
    def _sufficient(self) -> pd.DataFrame:
        """Return the points that reach every requirement which the model's own threshold misses."""
        can_tell = all(one.score.metric in self._points for one in self._short)
        return self._points[(self._points.spare >= 0) & can_tell]
