"""Metrics within each group, and tests of their differences. Patients are resampled whole."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from foveal.data.cohort.subgroups import UNKNOWN
from foveal.evidence.performance.by_task import MAIN_METRICS, metric_names
from foveal.evidence.performance.doubt import intervals, patients_behind
from foveal.evidence.performance.metrics import over_rounds
from foveal.evidence.performance.questions import averaged_questions, smaller_side
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.distributions import t_quantile, t_tail
from foveal.tasks import Task
from foveal.tasks.labels import ALL_CLASSES

#: A group is small under so many patients, or if no question has enough on both of its sides.
LEAST_PATIENTS, LEAST_ON_A_SIDE = 20, 10
_TESTED = "auroc", "sensitivity", "specificity"


def shown_metrics(task: Task) -> list[tuple[str, str]]:
    """Return each metric that a group gets, after its class."""
    if not task.positive:
        return [(ALL_CLASSES, metric) for metric in MAIN_METRICS[task.kind]]
    return [*((task.positive, metric) for metric in _TESTED), (ALL_CLASSES, "accuracy")]


class Group:
    """Some rows of the predictions."""

    def __init__(
        self, name: str, predictions: pd.DataFrame, inside: Array, task: Task, averaged: list[str]
    ) -> None:
        own = predictions[inside]
        self.name, self.n, self.n_patients = name, own.index.nunique(), own.patient.nunique()
        self._inside, self._measure = inside, over_rounds(own, task, averaged)
        #: The patients that each metric rests on.
        self.behind = patients_behind(task, own, averaged)
        asked = (task.positive,) if task.positive else task.questions
        counts = {question: smaller_side(task, own, question) for question in asked}
        #: The questions that it can be compared on, each with the patients on its smaller side.
        self.comparable = {question: n for question, n in counts.items() if n >= LEAST_ON_A_SIDE}
        self.is_small = self.n_patients < LEAST_PATIENTS or (bool(asked) and not self.comparable)

    def metrics(self, weights: Array) -> Array:
        return self._measure(weights[:, self._inside])


def subgroup_tables(
    predictions: pd.DataFrame, levels: pd.Series, task: Task, *, draws: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the groups' metrics and their differences. `levels` has the group of each prediction.

    All groups see the same draws, so a patient may be in several, as with two cameras.
    """
    averaged = averaged_questions(task, predictions)
    groups = [
        Group(name, predictions, inside, task, averaged)
        for name in levels.cat.categories
        if (inside := (levels == name).to_numpy()).any()
    ]
    place = {name: number for number, name in enumerate(metric_names(task))}
    shown, tests = shown_metrics(task), list(_tests(groups, task))

    def statistic(weights: Array) -> Array:
        of = {group: group.metrics(weights) for group in groups}

        def mean(group: Group, questions: list[str], metric: str) -> Array:
            return of[group][:, [place[question, metric] for question in questions]].mean(axis=1)

        own = [of[group][:, place[name]] for group in groups for name in shown]
        pairs = [(mean(a, over, m), mean(b, over, m)) for a, b, over, m in tests]
        return np.column_stack([*own, *(part for a, b in pairs for part in (a, b, a - b))])

    clusters = predictions.patient.to_numpy(str)
    found = pd.DataFrame(vars(bootstrap(statistic, clusters, draws=draws, seed=seed)))
    metrics = pd.DataFrame(
        {"group": g.name, "n": g.n, "n_patients": g.n_patients, "small": g.is_small, "metric": m}
        for g in groups
        for _, m in shown
    ).join(found)
    behind = np.array([group.behind[place[name]] for group in groups for name in shown], float)
    low, high = intervals(metrics.metric, metrics.value.to_numpy(), metrics.se.to_numpy(), behind)
    metrics = metrics.assign(low=low, high=high).drop(columns="se")
    return metrics, _differences(tests, found[len(metrics) :])


#: Two groups, the questions over which a metric is averaged, and that metric.
_Test = tuple[Group, Group, list[str], str]


def _tests(groups: list[Group], task: Task) -> Iterator[_Test]:
    """Compare two groups only on the questions for which both have enough patients."""
    for a, b in combinations([g for g in groups if not g.is_small and g.name != UNKNOWN], 2):
        if not task.questions:
            yield a, b, [ALL_CLASSES], "mae"
        elif shared := [question for question in a.comparable if question in b.comparable]:
            yield from ((a, b, shared, metric) for metric in _TESTED)


def _differences(tests: list[_Test], found: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for number, (a, b, questions, metric) in enumerate(tests):
        of_a, of_b, gap = found.iloc[3 * number : 3 * number + 3].itertuples()
        df = (
            min(g.comparable.get(question, g.n_patients) for g in (a, b) for question in questions)
            - 1
        )
        # Two groups without a mistake have no spread, but one more patient might bring one.
        error = max(gap.se, 1e-9 if metric == "mae" else 1 / (df + 2) / len(questions))
        half = t_quantile(0.975, df) * error
        rows.append(
            {"group_a": a.name, "group_b": b.name, "metric": metric, "over": ";".join(questions)}
            | {"value_a": of_a.value, "value_b": of_b.value, "difference": gap.value}
            | {"low": gap.value - half, "high": gap.value + half}
            | {"p": 2 * t_tail(abs(gap.value) / error, df)}
        )
    return pd.DataFrame(rows)
