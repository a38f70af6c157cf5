"""The paired differences of the metrics between two sets of predictions for the same patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.by_task import MAIN_METRICS, metric_names
from foveal.evidence.performance.doubt import patients_behind
from foveal.evidence.performance.metrics import over_rounds
from foveal.evidence.performance.questions import averaged_questions, smaller_side
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.distributions import t_quantile, t_tail
from foveal.stats.intervals import margin_of
from foveal.stats.significance import ALPHA
from foveal.tasks import Classes, Regression, Task
from foveal.tasks.labels import ALL_CLASSES

#: These are fixed, so that a verdict on two models does not depend on a study's settings.
DRAWS, _SEED = 1000, 0


def key_metrics(task: Task) -> list[tuple[str, str]]:
    """Return the main metric, and the one that also shows a shifted threshold or scale."""
    second = "balanced_accuracy" if task.has_probabilities else "mae_gain"
    return [(ALL_CLASSES, MAIN_METRICS[task.kind][0]), (ALL_CLASSES, second)]


def between_models(
    before: pd.DataFrame,
    after: pd.DataFrame,
    task: Task,
    metrics: Sequence[tuple[str, str]],
    *,
    pairs: int,
) -> pd.DataFrame:
    """Return the `paired_metrics` of two models. Every comparison of models takes its test here."""
    least = _least_margins(before, task, metrics)
    rows = paired_metrics(
        before, after, task, metrics, draws=DRAWS, seed=_SEED, pairs=pairs, least_margin=least
    )
    if too_few_to_compare(before, task):
        rows[["low", "high", "p"]] = np.nan
    return rows


def _least_margins(rows: pd.DataFrame, task: Task, metrics: Sequence[tuple[str, str]]) -> Array:
    """Return what each difference could owe to a kind of patient that the sample lacks.

    Resampling cannot draw a patient on whom two models differ if they agree on all. The share of
    such patients is Clopper and Pearson's upper end for none seen. Each moves an AUROC by a half,
    and an error by one grade, or by the labels' mean distance from their mean.
    """
    counts = patients_behind(task, rows, averaged_questions(task, rows))
    n = counts[[metric_names(task).index(name) for name in metrics]].clip(1)
    moves = {"auroc": 0.5}
    if isinstance(task, Regression):
        labels = rows.label.astype(float)
        moves["mae"] = (labels - labels.mean()).abs().mean()
    return (1 - (ALPHA / 2) ** (1 / n)) * [moves.get(metric, 1) for _, metric in metrics]


def too_few_to_compare(rows: pd.DataFrame, task: Task) -> bool:
    """Say whether they lack 10 patients, 5 in each class, or a question with 5 on each side."""
    if isinstance(task, Classes):
        sizes = rows.groupby("label").patient.nunique()
        fewest = sizes.min() if len(sizes) > 1 else 0
    else:
        sides = (smaller_side(task, rows, name) for name in task.questions)
        fewest = max(sides, default=MIN_IN_A_CLASS)
    return bool(rows.patient.nunique() < MIN_PATIENTS or fewest < MIN_IN_A_CLASS)


def paired_metrics(
    before: pd.DataFrame,
    after: pd.DataFrame,
    task: Task,
    metrics: Sequence[tuple[str, str]],
    *,
    draws: int,
    seed: int,
    pairs: int = 1,
    least_margin: Array | float = 0,
) -> pd.DataFrame:
    """Return each of these `metric_names` before and after, and `after` less `before`.

    Both frames hold labeled predictions of the same images, in any order. The difference has a t
    interval and a two-sided p, from its error when both see the same resampled patients. Both
    allow for so many `pairs` of models, by Bonferroni's rule, so the two always agree. Before that,
    half the interval's width is raised to `least_margin`.
    """
    before, after = (rows.assign(round=rows.get("round", "")) for rows in (before, after))
    places = [metric_names(task).index(name) for name in metrics]
    averaged = averaged_questions(task, before)
    of_before, of_after = (over_rounds(rows, task, averaged) for rows in (before, after))

    def statistic(weights: Array) -> Array:
        first = of_before(weights[:, : len(before)])[:, places]
        second = of_after(weights[:, len(before) :])[:, places]
        return np.column_stack([first, second, second - first])

    patients = pd.concat([before.patient, after.patient]).to_numpy(str)
    found = bootstrap(statistic, patients, draws=draws, seed=seed)
    (first, second, gap), se = found.value.reshape(3, -1), found.se.reshape(3, -1)[2]
    n = patients_behind(task, before, averaged)[places].astype(float)
    error = np.maximum(margin_of(se, n), least_margin) / t_quantile(0.975, n - 1)
    margin = -error * t_quantile(ALPHA / 2 / pairs, n - 1)
    t = abs(gap) / np.maximum(error, 1e-9)
    return pd.DataFrame(list(metrics), columns=["class", "metric"]).assign(
        before=first,
        after=second,
        difference=gap,
        low=gap - margin,
        high=gap + margin,
        p=np.minimum(1, 2 * pairs * t_tail(t, n - 1)),
    )
