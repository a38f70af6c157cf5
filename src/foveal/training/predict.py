"""Score stored pictures with a trained model, in evaluation mode and float32."""

import torch
from torch import Tensor

from foveal.heatmaps.engine import BATCH_SIZE
from foveal.models.memory import ShrinkingBatch
from foveal.models.model import Model
from foveal.stats.arrays import Array
from foveal.stats.classification import youden_threshold
from foveal.store.arrays import ArrayFile
from foveal.tasks import Classes, Task


def predict(model: Model, pictures: ArrayFile, rows: Array) -> Array:
    """Return probabilities as (rows, outputs). float64 keeps confident images from tying at 1."""
    logits = logits_of(model, pictures, rows)  # first, since a pass tells what the outputs are
    return model.task.probabilities(logits).numpy()


def logits_of(model: Model, pictures: ArrayFile, rows: Array) -> Tensor:
    # Plain floats: a small tensor kept from each batch would pin the freed memory round it.
    def score(part: slice) -> list[list[float]]:
        return model.logits(model.images(pictures[rows[part]])).tolist()

    with model.running():
        parts = ShrinkingBatch(BATCH_SIZE).run(score, len(rows))
    return torch.tensor([row for part in parts for row in part], dtype=torch.float64)


def youden_thresholds(task: Task, truth: Array, probabilities: Array) -> dict[str, float]:
    """Return Youden's threshold for each class, if there are two and both occur in `truth`."""
    if not isinstance(task, Classes) or len(task.outputs) != 2 or len(set(truth)) != 2:
        return {}
    return {
        name: youden_threshold(truth == number, probabilities[:, number])
        for number, name in enumerate(task.outputs)
    }
