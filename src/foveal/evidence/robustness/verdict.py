"""What each change costs, and whether the model holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from foveal.edits.quality import CHANGES
from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.by_task import metric_names
from foveal.evidence.performance.doubt import FOR_POWER, patients_behind
from foveal.evidence.performance.paired import key_metrics, paired_metrics
from foveal.evidence.performance.questions import averaged_questions
from foveal.evidence.robustness.tables import FRAGILE, HOLDS, UNDETERMINED
from foveal.evidence.rounds import FIRST_ROUND
from foveal.stats.distributions import t_quantile
from foveal.stats.significance import ALPHA, holm
from foveal.tasks import Classes, Task
from foveal.tasks.labels import ALL_CLASSES

#: A clear fall of over the first is fragile. Falls that are clearly under the second hold.
LARGE_FALL, TOLERATED_FALL = 0.05, 0.1
#: With Holm's correction over nine changes, a fall must be this much clearer.
_FOR_HOLM = (2.77 + 0.84) / (1.96 + 0.84)
_LEAST_GROWTH = 1.5
#: A change ends early only by an interval of this level.
TO_END = 0.99
_UNMEASURED = dict.fromkeys(("before", "after", "change", "low", "high", "p"), np.nan)


def costs(
    before: pd.DataFrame,
    changed: Mapping[str, pd.DataFrame],
    task: Task,
    *,
    draws: int,
    seed: int,
    level: float = 0.95,
) -> pd.DataFrame:
    """Return a row for each edit and metric.

    `before` holds the predictions for the pictures as they are, and `changed` those after each
    edit, with the same index.
    """
    parts = []
    for edit, after in changed.items():
        own = before.loc[after.index]
        known = (own.label != "") & (own.predicted != "")
        about = {"n": len(own), "n_patients": own.patient.nunique()}
        about |= {"edit": edit, "flipped": _flipped(own, after, task)}
        parts.append(_falls(own[known], after[known], task, draws, seed, level).assign(**about))
    rows = pd.concat(parts, ignore_index=True)
    rows["p_holm"] = rows.groupby("metric").p.transform(holm)
    is_enough = rows.pop("is_enough")
    falls = is_enough & (rows.change < -LARGE_FALL) & (rows.high < 0) & (rows.p_holm < ALPHA)
    stays = is_enough & (rows.low > -TOLERATED_FALL) & rows.pop("can_fall")
    fitting = falls.groupby(rows.edit).transform("any"), stays.groupby(rows.edit).transform("all")
    return rows.assign(verdict=np.select(fitting, (FRAGILE, HOLDS), UNDETERMINED))


def certain_edits(
    before: pd.DataFrame, changed: Mapping[str, pd.DataFrame], task: Task, *, draws: int, seed: int
) -> list[str]:
    """Name the edits that hold, or fall by over `LARGE_FALL`, even by a wider interval.

    Such a fall must be significant whatever the other edits go on to show.
    """
    rows = costs(before, changed, task, draws=draws, seed=seed, level=TO_END)
    falls = (rows.high < -LARGE_FALL) & (rows.p < ALPHA / len(CHANGES))
    is_certain = (rows.verdict == HOLDS) | ((rows.verdict == FRAGILE) & falls)
    return rows.edit[is_certain & (rows.n_patients >= FIRST_ROUND)].unique().tolist()


def has_little_to_lose(task: Task, value: float, n_labels: int) -> bool:
    """Say whether the second of the `key_metrics` is within a tolerated fall of guessing.

    Such a model gives nearly one answer to everything, so no change could make it fall by more.
    """
    guessing = 1 / max(n_labels, 1) if isinstance(task, Classes) else 0.5 * task.has_probabilities
    return bool(value <= guessing + TOLERATED_FALL)


def patients_to_settle(rows: pd.DataFrame) -> int:
    """Return about how many patients would show that all changes hold, or that one is fragile.

    It takes the measured changes of these `costs` for the true ones, and aims at 80% power.
    """
    rows, most = rows.dropna(subset="change"), rows.n_patients.max()
    reach = FOR_POWER * (rows.change - rows.low) * np.sqrt(rows.n_patients / most)
    to_hold = (reach / (rows.change + TOLERATED_FALL).clip(lower=1e-9)).max()
    to_fail = (reach / -rows.change)[rows.change < -LARGE_FALL]
    growth = np.nanmin([to_hold, *(_FOR_HOLM * to_fail)]) ** 2
    return round(max(growth, _LEAST_GROWTH) * most)


def _flipped(before: pd.DataFrame, after: pd.DataFrame, task: Task) -> float:
    if task.has_probabilities:
        return float((before.predicted != after.predicted).mean())
    old, new = before.predicted.to_numpy(float), after.predicted.to_numpy(float)
    return float(np.mean(abs(new - old) > old.std() / 2))


def _falls(
    before: pd.DataFrame, after: pd.DataFrame, task: Task, draws: int, seed: int, level: float
) -> pd.DataFrame:
    """Return the change in both metrics, or one row without a metric if the labels give none."""
    if before.label.nunique() < 2:
        return pd.DataFrame([{"metric": "", "is_enough": False, "can_fall": False} | _UNMEASURED])
    metrics = key_metrics(task)
    rows = paired_metrics(before, after, task, metrics, draws=draws, seed=seed)
    counts = patients_behind(task, before, averaged_questions(task, before))
    behind = dict(zip(metric_names(task), counts, strict=True))
    # Resampling cannot show a flip that no sampled patient has. So each end also allows for the
    # share of patients that a sample of this size misses as often as the interval may.
    patients = before.groupby("label").patient.nunique()
    sides = len(patients) if isinstance(task, Classes) else 2  # an AUROC counts only the rarer one
    sizes = [behind[one] * (sides if one[1] == "auroc" else 1) for one in metrics]
    unseen = 1 - (1 - level) ** (1 / np.clip(sizes, 1, before.patient.nunique()))
    df = np.array([behind[one] for one in metrics]) - 1
    wider = t_quantile((1 + level) / 2, df) / t_quantile(0.975, df)
    margin, change = np.hypot(wider * (rows.high - rows.low) / 2, unseen), rows.difference
    rarest = patients.min() if isinstance(task, Classes) else behind.get((ALL_CLASSES, "auroc"))
    is_enough = before.patient.nunique() >= MIN_PATIENTS
    is_enough &= rarest is None or rarest >= MIN_IN_A_CLASS
    can_fall = not has_little_to_lose(task, rows.before.iloc[1], len(patients))
    kept = rows[["metric", "before", "after", "p"]].assign(can_fall=can_fall)
    return kept.assign(
        change=change, low=change - margin, high=change + margin, is_enough=is_enough
    )
