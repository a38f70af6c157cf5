"""How sure a metric is: the patients that it rests on, its interval, and how many more it needs."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from statistics import harmonic_mean

import numpy as np
import pandas as pd

from foveal.evidence.performance.by_task import metric_names
from foveal.evidence.performance.questions import yes_or_no
from foveal.stats.arrays import Array
from foveal.stats.intervals import margin_of, share_interval
from foveal.tasks import Classes, Ordinal, Task
from foveal.tasks.labels import ALL_CLASSES

#: For each bounded metric: its least value, and how many unseen patients its interval allows for.
#: A missed patient takes all from a sensitivity. From an AUROC, one who looks healthy takes half.
_BOUNDED = {
    **dict.fromkeys(("sensitivity", "specificity", "ppv", "npv", "accuracy"), (0, 1)),
    **dict.fromkeys(("balanced_accuracy", "sensitivity_at_95_specificity"), (0, 1)),
    **dict.fromkeys(("auroc", "auprc", "brier"), (0, 0.5)),
    "kappa_quadratic": (-1, 1),
    **dict.fromkeys(("correlation", "mae_gain", "r2"), (-1, 0.5)),
}
_ERRORS = "mae", "mae_guessing", "rmse"
#: With fewer patients without the disease, even no false alarm leaves 95% specificity in doubt.
FEWEST_FOR_95 = 59
#: How much farther from a requirement than its interval reaches a value must lie, for 80% power.
FOR_POWER = (1.96 + 0.84) / 1.96
#: An estimate of more patients than so many times the tested ones would mean nothing.
_MOST_GROWTH = 100


def intervals(metrics: Iterable[str], value: Array, se: Array, n: Array) -> tuple[Array, Array]:
    """Return the ends of each metric's 95% interval, from its bootstrap error over `n` patients."""
    names = list(metrics)
    least, unseen = np.array([_BOUNDED.get(name, (np.nan, 1)) for name in names]).T
    span, margin = 1 - least, margin_of(se, n)
    low, high = (
        least + span * end for end in share_interval((value - least) / span, se / span, n, unseen)
    )
    is_bounded = value >= least
    low = np.where(is_bounded, low, value - margin)
    high = np.where(is_bounded, high, value + margin)
    is_error = np.isin(names, _ERRORS) & (value > 0)
    factor = np.exp(np.divide(margin, value, out=np.zeros(len(names)), where=is_error))
    return np.where(is_error, value / factor, low), np.where(is_error, value * factor, high)


def patients_behind(task: Task, predictions: pd.DataFrame, averaged: Collection[str]) -> Array:
    """Count the patients that each of `metric_names` rests on, such as those with the disease."""
    patients = pd.factorize(predictions.patient)[0]

    def count(rows: Array) -> int:
        return len(np.unique(patients[rows]))

    counts: dict[tuple[str, str], float] = {}
    for name in task.questions:
        known, (truth, called, _) = (
            task.is_known(predictions.label, name),
            yes_or_no(task, predictions, name),
        )
        sick, healthy = count(known & truth), count(known & ~truth)
        of_sick = "sensitivity", "auprc", "sensitivity_at_95_specificity"
        own = dict.fromkeys(of_sick, sick) | {"specificity": healthy, "auroc": min(sick, healthy)}
        own |= {"ppv": count(known & called), "npv": count(known & ~called)}
        own["balanced_accuracy"] = 2 * own["auroc"]
        counts |= {(name, metric): n for metric, n in own.items()}
    for metric in {metric for _, metric in counts}:
        each = [n for name in averaged if (n := counts[name, metric])]
        counts[ALL_CLASSES, metric] = harmonic_mean(map(float, each)) if each else 0
    sides = [(counts[q, "auroc"], counts[q, "specificity"]) for q in averaged]
    sides.sort(key=lambda pair: (pair[0], -pair[1]))
    if (sides := [pair for pair in sides if pair[0]]) and not isinstance(task, Ordinal):
        # One more patient has one of the diseases, and is among those without all the others.
        n = len(sides) / (1 / sides[0][0] + sum(1 / healthy for _, healthy in sides[1:]))
        counts[ALL_CLASSES, "auroc"], counts[ALL_CLASSES, "balanced_accuracy"] = n, 2 * n
    everyone, labels = patients.max() + 1, predictions.groupby("label").patient.nunique()
    if isinstance(task, Classes):
        counts[ALL_CLASSES, "balanced_accuracy"] = len(labels) * labels.min()
    if isinstance(task, Ordinal):
        others = count((predictions.label != labels.idxmax()).to_numpy())
        counts[ALL_CLASSES, "kappa_quadratic"] = 2 * others
    return np.array([min(round(counts.get(key, everyone)), everyone) for key in metric_names(task)])


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Set `low` and `high` of a table with `class`, `metric`, `value`, `se` and `n_patients`."""
    numbers = (table[name].to_numpy(float) for name in ("value", "se", "n_patients"))
    low, high = intervals(table.metric, *numbers)
    table = table.assign(low=low, high=high)
    healthy = table[table.metric == "specificity"].set_index("class").n_patients
    is_unsure = table["class"].map(healthy) < FEWEST_FOR_95
    table.loc[is_unsure & (table.metric == "sensitivity_at_95_specificity"), ["low", "high"]] = (
        np.nan
    )
    # A wrong grade is at least one step off, so no error is no surer than no wrong grade.
    if len(right := table.low[table.metric == "accuracy"]):
        table.loc[table.metric == "mae", "high"] = table.high.clip(lower=1 - right.item())
    return table


def growth_to_settle(metric: str, value: float, se: float, n: float, bar: float) -> float:
    """Return how many times the patients would clear the bar, to one side, with 80% power.

    It takes the measured value for the true one. It is infinite if that lies too near the bar.
    """
    factors = np.geomspace(1, _MOST_GROWTH, 200)

    def clears(factor: float) -> bool:
        numbers = value, FOR_POWER * se / np.sqrt(factor), n * factor / FOR_POWER**2
        low, high = intervals([metric], *np.array(numbers)[:, None])
        return bool(low[0] > bar or high[0] < bar)

    return float(np.r_[factors, np.inf][bisect_left(list(factors), True, key=clears)])
