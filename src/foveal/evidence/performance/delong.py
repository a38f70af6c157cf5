"""Do two models' AUROCs differ? DeLong's test, and the same by patient."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from foveal.evidence.performance.metrics import CLASS
from foveal.evidence.performance.questions import yes_or_no
from foveal.stats.arrays import Array
from foveal.stats.delong import auc_influence, auc_variance
from foveal.stats.distributions import normal_quantile, normal_tail
from foveal.stats.significance import holm
from foveal.store.columns import number, p_values, share, text, with_interval
from foveal.store.common_columns import DATASET, N_IMAGES
from foveal.store.tables import Table
from foveal.tasks import Classes, Task
from foveal.tasks.labels import ALL_CLASSES

DELONG = Table(
    "delong",
    "data set, pair of models and class",
    *(DATASET, text("model_a", "The first model"), text("model_b", "The second model"), CLASS),
    *(N_IMAGES, share("auroc_a", "The first's AUROC"), share("auroc_b", "The second's AUROC")),
    *with_interval(share("difference", "The first less the second")),
    number("z", "", "DeLong's statistic"),
    *p_values("p_delong", "DeLong's test, which takes images to be independent"),
    *p_values("p_patients", "The same, allowing for several images of one patient"),
)
#: A model's task and its predictions.
Tested = tuple[Task, pd.DataFrame]
#: Under this error, both rank the images alike, or the test has nothing to go by.
_NO_ERROR = 1e-12
_IMAGE = ["dataset", "image"]


def delong_table(predictions: Mapping[str, Tested]) -> pd.DataFrame:
    """Compare each pair of models, for each class, on the images that both were tested on."""
    table = pd.DataFrame(
        {"model_a": a, "model_b": b} | row
        for a, b in combinations(predictions, 2)
        for row in _compared(predictions[a], predictions[b])
    )
    if table.empty:
        return table
    return table.assign(p_delong_holm=holm(table.p_delong), p_patients_holm=holm(table.p_patients))


def _compared(one: Tested, other: Tested) -> Iterator[dict[str, object]]:
    task, first, second = one[0], one[1].set_index(_IMAGE), other[1].set_index(_IMAGE)
    shared = first[first.index.isin(second.index) & ~first.index.duplicated()]
    for output, name in _shared_questions(task, other[0], shared.label).items():
        images = shared[task.is_known(shared.label, output)]
        if len(set(yes_or_no(task, images, output)[0])) < 2:
            continue
        (auc_a, a), (auc_b, b) = (
            _influence(task, r, images.index, output) for r in (first, second)
        )
        truth, difference = yes_or_no(task, images, output)[0], auc_a - auc_b
        plain, clustered = (
            np.sqrt(max(auc_variance(a - b, truth, units), 0))
            for units in (np.arange(len(images)), images.patient.to_numpy(str))
        )
        margin = normal_quantile(0.975) * clustered if clustered >= _NO_ERROR else np.nan
        yield {
            "class": name,
            "n": len(images),
            "auroc_a": auc_a,
            "auroc_b": auc_b,
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "z": difference / plain if plain else np.nan,
            "p_delong": _p(difference, plain),
            "p_patients": _p(difference, clustered),
        }


def _shared_questions(task: Task, other: Task, labels: pd.Series) -> dict[str, str]:
    """Map each question on which two models can be compared to its name in the table."""
    if not isinstance(task, Classes):
        return {name: name for name in task.questions if name in other.questions}
    present = sorted(labels.unique()) if labels.nunique() > 1 else []
    if len({*task.outputs, *other.outputs}) == 2:  # both classes have the same AUROC
        return dict.fromkeys(present[:1], ALL_CLASSES)
    return {name: name for name in present}


def _influence(
    task: Task, rows: pd.DataFrame, images: pd.Index, output: str
) -> tuple[float, Array]:
    """Return the mean area over rounds, as the classification table has it, and its influence."""
    areas, total = [], np.zeros(len(images))
    for _, own in rows[rows.index.isin(images)].groupby("round"):
        truth, _, score = yes_or_no(task, own, output)
        if len(set(truth)) == 2:
            auc, influence = auc_influence(truth, score)
            areas.append(auc)
            total[images.get_indexer(own.index)] += influence
    return (float(np.mean(areas)), total / len(areas)) if areas else (np.nan, total * np.nan)


def _p(difference: float, error: float) -> float:
    if error < _NO_ERROR:
        return 1.0 if abs(difference) < 1e-12 else np.nan
    return float(2 * normal_tail(abs(difference) / error))
