"""Score stored pictures with a trained model, in evaluation mode and float32."""

import numpy as np

from foveal.heatmaps.engine import BATCH_SIZE
from foveal.models.memory import ShrinkingBatch
from foveal.models.model import Model
from foveal.stats.arrays import Array
from foveal.stats.classification import youden_threshold
from foveal.store.arrays import ArrayFile
from foveal.tasks import Classes, Task


def predict(model: Model, pictures: ArrayFile, rows: Array) -> Array:
    """Return probabilities as (rows, outputs). float64 keeps confident images from tying at 1."""

    # Plain floats: a small tensor kept from each batch would pin the freed memory round it.
    def score(part: slice) -> list[list[float]]:
        logits = model.logits(model.images(pictures[rows[part]])).cpu().double()
        return model.task.probabilities(logits).tolist()

    with model.running():
        parts = ShrinkingBatch(BATCH_SIZE).run(score, len(rows))
    return np.array([row for part in parts for row in part])


def youden_thresholds(task: Task, truth: Array, probabilities: Array) -> dict[str, float]:
    """Return Youden's threshold for each class, if there are two and both occur in `truth`."""
    if not isinstance(task, Classes) or len(task.outputs) != 2 or len(set(truth)) != 2:
        return {}
    return {
        name: youden_threshold(truth == number, probabilities[:, number])
        for number, name in enumerate(task.outputs)
    }
