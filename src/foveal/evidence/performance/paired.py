"""The paired differences of the metrics between two sets of predictions for the same patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from foveal.evidence.performance.by_task import MAIN_METRICS, metric_names
from foveal.evidence.performance.doubt import patients_behind
from foveal.evidence.performance.metrics import over_rounds
from foveal.evidence.performance.questions import averaged_questions
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.intervals import margin_of
from foveal.tasks import Task
from foveal.tasks.labels import ALL_CLASSES


def key_metrics(task: Task) -> list[tuple[str, str]]:
    """Return the main metric, and the one that also shows a shifted threshold or scale."""
    second = "balanced_accuracy" if task.has_probabilities else "mae_gain"
    return [(ALL_CLASSES, MAIN_METRICS[task.kind][0]), (ALL_CLASSES, second)]


def paired_metrics(
    before: pd.DataFrame,
    after: pd.DataFrame,
    task: Task,
    metrics: Sequence[tuple[str, str]],
    *,
    draws: int,
    seed: int,
) -> pd.DataFrame:
    """Return each of these `metric_names` before and after, and `after` less `before`.

    Both frames hold labeled predictions of the same images, in any order. The difference has a t
    interval and a two-sided p, from its error when both see the same resampled patients.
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
    margin = margin_of(se, n)
    t = stats.t.ppf(0.975, n - 1) * abs(gap) / np.maximum(margin, 1e-9)
    return pd.DataFrame(list(metrics), columns=["class", "metric"]).assign(
        before=first,
        after=second,
        difference=gap,
        low=gap - margin,
        high=gap + margin,
        p=2 * stats.t.sf(t, n - 1),
    )
