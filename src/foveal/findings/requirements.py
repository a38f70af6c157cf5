"""What a model must reach, and whether a metric clearly does."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.doubt import FEWEST_FOR_95, growth_to_settle
from foveal.evidence.performance.metrics import CLASSIFICATION
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.stored import StoredStudy
from foveal.findings.scores import Score, Scores
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES
from foveal.report.wording import listed
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task
from foveal.tasks.labels import ALL_CLASSES

_OF_CLASSES = {"auroc": 0.7, "balanced_accuracy": 0.6}
DEFAULTS = {
    Classes.kind: _OF_CLASSES,
    Multilabel.kind: _OF_CLASSES,
    Ordinal.kind: {"kappa_quadratic": 0.4},
    Regression.kind: {"mae_gain": 0.1},
}
#: A model that clearly finds under this share of every disease is not accurate.
LEAST_FOUND = 0.5
#: For these, a requirement is the most that is allowed.
ERRORS = "mae", "rmse", "brier"
#: Unless a requirement names one, these must hold for each disease, cut or finding.
OF_EACH = "sensitivity", "specificity", "ppv", "npv", "sensitivity_at_95_specificity"
#: The metrics that no threshold changes.
OF_RANKING = "auroc", "auprc", "sensitivity_at_95_specificity", "brier"
_PREDICTIVE = "ppv", "npv"


@dataclass(frozen=True)
class Requirement:
    metric: str
    bar: float
    #: The class, cut or finding, if the user named one.
    target: str = ""
    #: What gets one answer: an "image", an "eye" or a "patient".
    level: str = "image"

    @property
    def by_level(self) -> str:
        return "" if self.level == "image" else f" by {self.level}"

    @property
    def direction(self) -> str:
        return "at most" if self.metric in ERRORS else "at least"

    def targets(self, scores: Scores) -> list[str]:
        if self.target:
            return [scores.task.target_named(self.target, "require")]
        return scores.diseases if self.metric in OF_EACH else [ALL_CLASSES]


def level_and_metric(name: str) -> tuple[str, str]:
    """Split a name such as "patient_sensitivity". One without a level is about images."""
    level, _, metric = name.partition("_")
    return (level, metric) if level in ("eye", "patient") else ("image", name)


def metric_requirements(require: Mapping[str, float | str]) -> list[Requirement]:
    """Read the user's requirements of metrics, such as "auroc" or "sensitivity:myopia"."""
    read = []
    for key, bar in require.items():
        if not isinstance(bar, str):
            name, _, target = key.partition(":")
            level, metric = level_and_metric(name)
            read.append(Requirement(metric, bar, target, level))
    return read


def with_defaults(require: Mapping[str, float | str], task: Task) -> list[Requirement]:
    """Return what the answer on accuracy is judged against: the user's, laid over the defaults."""
    usual = {name: bar for name, bar in DEFAULTS[task.kind].items() if name not in require}
    return metric_requirements({**require, **usual})


@dataclass(frozen=True)
class Judged:
    """One requirement, held against one score."""

    requirement: Requirement
    score: Score
    scores: Scores

    @property
    def answer(self) -> str:
        if not self.score:
            return NOT_TESTED
        if self._growth_to_count > 1:
            return UNCLEAR
        is_above, is_below = self.score.low > self.bar, self.score.high < self.bar
        if not (is_above or is_below):
            return UNCLEAR
        return YES if is_above != (self.score.metric in ERRORS) else NO

    @property
    def lacks_sides(self) -> bool:
        """Say whether it is about eyes, and the labeled images do not say which eye they show."""
        is_empty = self.scores.level == "eye" and self.scores.is_empty
        return is_empty and not replace(self.scores, level="image").is_empty

    @property
    def bar(self) -> float:
        return self.requirement.bar

    @property
    def leans_to_yes(self) -> bool:
        return (self.score.value >= self.bar) != (self.score.metric in ERRORS)

    @property
    def patients_needed(self) -> float:
        """Return how many patients like these would settle it. It is infinite if none would."""
        score, tested = self.score, self.scores.tested.n_patients
        n = tested if math.isnan(score.n_patients) else score.n_patients
        se = 0.5 / math.sqrt(n) if math.isnan(score.se) else score.se
        growth = growth_to_settle(score.metric, score.value, se, n, self.bar)
        return _rounded_up(max(tested * max(growth, self._growth_to_count), tested + 1))

    @property
    def name(self) -> str:
        """Name it as in "sensitivity for 'DME'". The one disease of two classes needs no name."""
        name = self.score.name + self.requirement.by_level
        if self.score.target == ALL_CLASSES:
            return f"mean {name}" if isinstance(self.scores.task, Multilabel) else name
        if self.score.target == self.scores.task.positive:
            return name
        return f"{name} for '{self.score.target}'"

    @property
    def wanted(self) -> str:
        is_percent = self.score.worded(self.bar).endswith("%")
        bar = f"{100 * self.bar:.4g}%" if is_percent else f"{self.bar:g}"
        return f"{self.requirement.direction} {bar}"

    @property
    def _growth_to_count(self) -> float:
        """Return how many times the patients it needs before it may get a verdict at all."""
        scores, score = self.scores, self.score
        pairs: list[tuple[float, float]] = [(MIN_PATIENTS, scores.tested.n_patients)]
        if score.target != ALL_CLASSES:
            pairs.append((MIN_IN_A_CLASS, score.n_patients))
        elif isinstance(scores.task, Classes):
            pairs += [(MIN_IN_A_CLASS, small.n_patients) for small in scores.small_classes]
        elif sides := [one.n_patients for one in scores.each("auroc")]:
            pairs.append((MIN_IN_A_CLASS, max(sides)))
        if score.metric == "sensitivity_at_95_specificity":
            pairs.append((FEWEST_FOR_95, scores.of("specificity", score.target).n_patients))
        return max([1, *(least / n for least, n in pairs if n > 0)])


def rule_sentences(study: StoredStudy) -> Iterator[str]:
    """Yield the rule on accuracy for the methods text, unless an earlier release ran another."""
    if "require" not in study.settings or study.table(CLASSIFICATION).empty:
        return
    task = study.task(study.settings["models"][0]["name"])
    wanted = []
    for one in with_defaults(study.settings["require"], task):
        of = f" for {task.target_named(one.target)}" if one.target else ""
        wanted.append(f"{Score(one.metric).name}{one.by_level}{of} {one.direction} {one.bar:g}")
    yield (
        f"The requirements of accuracy were: {listed(wanted)}. Each was met, or failed, only if "
        f"its whole 95% interval lay on that side, with at least {MIN_PATIENTS} units of inference "
        f"and {MIN_IN_A_CLASS} in each class."
    )
    if task.has_probabilities and not accepts_misses(study.settings["require"]):
        yield f"A sensitivity clearly under {LEAST_FOUND:g} for every disease also failed."
    asked = {one.metric for one in metric_requirements(study.settings["require"])}
    if asked & {*_PREDICTIVE} and prevalences(study, task):
        yield "Where a prevalence was named, a required predictive value was judged at it."


def judge(requirements: list[Requirement], scores: Scores) -> Iterator[Judged]:
    """Judge the model as it stands, unless the user asked for a fitted threshold."""
    as_it_stands = not _settings(scores.study).fit_threshold
    for one in requirements:
        own = scores
        if one.level != "image":
            own = replace(scores, level=one.level, as_it_stands=as_it_stands)
        for target in one.targets(own):
            yield Judged(one, _score(own, one.metric, target), own)


def _score(scores: Scores, metric: str, target: str) -> Score:
    """A predictive value counts at the user's prevalence, which a test set seldom has."""
    if metric not in _PREDICTIVE or target not in prevalences(scores.study, scores.task):
        return scores.of(metric, target)
    score = scores.of(f"{metric}_at_prevalence", target)
    n = min(scores.of(name, target).n_patients for name in ("sensitivity", "specificity"))
    return replace(score, se=(score.high - score.low) / 3.92, n_patients=n)


def prevalences(study: StoredStudy, task: Task) -> dict[str, float]:
    return _settings(study).prevalences(task)


def _settings(study: StoredStudy) -> AccuracySettings:
    return AccuracySettings(**study.settings.get("accuracy", {}))


def accepts_misses(require: Mapping[str, float | str]) -> bool:
    """Say whether the user has set a limit of their own to the disease that may be missed."""
    return any(
        one.metric == "sensitivity"
        or (one.metric == "balanced_accuracy" and one.bar < _OF_CLASSES[one.metric])
        for one in metric_requirements(require)
    )


def _rounded_up(count: float) -> float:
    """Keep two digits, since the count is only an estimate."""
    if not math.isfinite(count):
        return math.inf
    step = 10 ** max(0, len(str(int(count))) - 2)
    return math.ceil(round(count / step, 6)) * step
