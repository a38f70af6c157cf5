"""Say how long a run will take, and say it again when finished stages show that it was wrong."""

from collections import defaultdict
from collections.abc import Mapping

from foveal.pipeline.graph import Graph
from foveal.pipeline.stage import Speed, Stage
from foveal.progress import Reporter

_WORTH_SAYING = 120
#: A new estimate is given when it differs from the last by this share, and by a minute.
_WORTH_CORRECTING, _MINUTE = 0.25, 60


class Forecast:
    def __init__(self, guessed: Mapping[Stage, float], reporter: Reporter, stops_early: bool):
        """`guessed` has the seconds of the stages that are left, from a few timed passes."""
        self._left, self._reporter, self._stops_early = dict(guessed), reporter, stops_early
        # For each kind of work, of the stages that are done.
        self._took: dict[str, float] = defaultdict(float)
        self._guessed: dict[str, float] = defaultdict(float)
        self._promised = self.seconds_left()

    def seconds_left(self) -> float:
        return sum(guess * self._factor(stage.work) for stage, guess in self._left.items())

    def announce(self) -> None:
        if self._promised >= _WORTH_SAYING:
            unless = ", unless training stops early" if self._stops_early else ""
            self._reporter.say(
                f"This will take about {_span(self._promised)}{unless}. It resumes if interrupted."
            )

    def finished(self, stage: Stage, seconds: float, *, was_begun: bool = False) -> None:
        """The time of a stage that an earlier run had begun says nothing of the others."""
        self._promised -= seconds
        if (guess := self._left.pop(stage, 0)) and not was_begun:
            self._took[stage.work] += seconds
            self._guessed[stage.work] += guess
        left = self.seconds_left()
        is_off = abs(left - self._promised) > max(_MINUTE, _WORTH_CORRECTING * left)
        if guess and is_off and left >= _WORTH_SAYING:
            self._promised = left
            self._reporter.say(f"A better estimate: about {_span(left)} to go.")

    def _factor(self, work: str) -> float:
        return self._took[work] / self._guessed[work] if self._guessed[work] else 1


def forecast_of(graph: Graph, speeds: Mapping[str, Speed], reporter: Reporter) -> Forecast:
    """`speeds` are those of the unfinished folds, by the name of their model's stage."""
    folds = [fold for fold in graph.folds if fold.model.name in speeds]
    guessed = {stage: stage.seconds(speeds[fold.model.name]) for fold in folds for stage in fold}
    stops_early = any(fold.model.plan.settings.training.early_stopping_patience for fold in folds)
    return Forecast(guessed, reporter, stops_early)


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
