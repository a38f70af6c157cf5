"""What training minimizes and watches, for each kind of label."""

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, huber_loss

from foveal.stats.arrays import Array
from foveal.tasks import Multilabel, Ordinal, Regression, Task
from foveal.training.recipe import Recipe


def losses(task: Task, logits: Tensor, truth: Tensor, recipe: Recipe) -> Tensor:
    """Return each image's loss. `truth` comes from `task.encode`.

    Every cross-entropy is label-smoothed, and multiplied by (1 - p_true)^gamma.
    """
    match task:
        case Regression():
            return huber_loss(task.scores(logits)[:, 0], truth, reduction="none")
        case Multilabel():
            each = _binary_losses(logits, truth.nan_to_num(), recipe)
            return (each * ~truth.isnan()).mean(dim=1)
        case Ordinal():
            cuts = task.scores(logits)
            worse = truth[:, None] > truth.new_tensor(range(cuts.shape[1]))
            return _binary_losses(cuts, worse.to(cuts.dtype), recipe).mean(dim=1)
    loss = cross_entropy(logits, truth, label_smoothing=recipe.label_smoothing, reduction="none")
    return _focal(loss, 1 - logits.softmax(dim=1).gather(1, truth[:, None])[:, 0], recipe)


def hits(task: Task, logits: Tensor, truth: Tensor) -> Tensor:
    """Return whether each image counts as right in the accuracy that training watches."""
    match task:
        case Regression():
            return (task.scores(logits)[:, 0] - truth).abs() <= 0.5
        case Multilabel():
            return (((logits >= 0) == truth) | truth.isnan()).all(dim=1)
        case Ordinal():
            return (task.scores(logits) >= 0).sum(dim=1) == truth
    return logits.argmax(dim=1) == truth


def balancing_weights(classes: Array) -> Array:
    """Return the weights under which every class is drawn equally often."""
    return 1 / np.bincount(classes)[classes]


def _binary_losses(logits: Tensor, truth: Tensor, recipe: Recipe) -> Tensor:
    smoothed = truth * (1 - recipe.label_smoothing) + recipe.label_smoothing / 2
    loss = binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
    return _focal(loss, (logits.sigmoid() - truth).abs(), recipe)


def _focal(loss: Tensor, miss: Tensor, recipe: Recipe) -> Tensor:
    return miss.clamp(min=1e-12) ** recipe.focal_gamma * loss if recipe.focal_gamma else loss
