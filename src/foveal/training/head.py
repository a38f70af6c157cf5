"""Fit only a network's last layer, to features that were computed once."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.heatmaps.engine import BATCH_SIZE
from foveal.models.heads import last_layer
from foveal.models.memory import ShrinkingBatch
from foveal.models.model import Trainable
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.tasks import Task
from foveal.training.losses import balancing_weights, losses
from foveal.training.recipe import Recipe

#: Each multiplies half the sum of the squared weights, beside the mean loss. Strongest first.
PENALTIES = 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4
INNER_FOLDS = 3
_NO_LINEAR_END = (
    "training.head_only needs a network that ends in one linear layer. Choose another backbone, "
    "or set head_only = false and frozen_share = 1."
)


def head_of(model: Trainable) -> nn.Linear:
    if not isinstance(head := model.module.get_submodule(last_layer(model.module)), nn.Linear):
        raise FovealError(_NO_LINEAR_END)
    return head


def features(model: Trainable, pictures: ArrayFile, rows: Array) -> Iterator[Array]:
    """Yield what the last layer gets, in float32, one batch after the other."""
    head = head_of(model)
    seen, batch = list[tuple[Tensor, Tensor]](), ShrinkingBatch(BATCH_SIZE)

    def passed(chosen: Array) -> Array:
        seen.clear()
        logits = model.logits(model.images(pictures[chosen]))
        if len(seen) != 1 or not torch.equal(seen[0][1], logits):
            raise FovealError(_NO_LINEAR_END)
        return seen[0][0].cpu().numpy()

    hook = head.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output)))
    with model.running(), hook:
        for start in range(0, len(rows), BATCH_SIZE):
            own = rows[start : start + BATCH_SIZE]
            yield from batch.run(lambda part, own=own: passed(own[part]), len(own))  # type: ignore[misc]


def fit_head(
    head: nn.Linear,
    values: Array,
    truth: Array,
    groups: Array,
    task: Task,
    recipe: Recipe,
    weights: Array | None = None,
) -> float:
    """Set the head's weights. Returns the penalty that did best on held-out `groups`."""
    from sklearn.model_selection import GroupKFold

    spread = values.std(axis=0, dtype=float)
    center, scale = values.mean(axis=0, dtype=float), np.where(spread > 1e-6, spread, np.inf)
    weights = np.ones(len(truth)) if weights is None else weights
    weights = weights * (balancing_weights(truth) if recipe.balanced_sampling else 1)
    inputs = torch.tensor(np.column_stack([(values - center) / scale, np.ones(len(values))]))
    labels, shares = torch.as_tensor(truth), torch.tensor(weights)
    labels = labels.double() if labels.is_floating_point() else labels

    def loss(fitted: Tensor, part: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        own, wanted, share = part
        each = losses(task, own @ fitted, wanted, recipe)
        return each @ share / share.sum()

    def path(rows: Array) -> Iterator[Tensor]:
        """Yield the solution for each penalty. Each starts from the one before."""
        fitted = torch.zeros(inputs.shape[1], head.out_features, dtype=torch.float64)
        part = inputs[rows], labels[rows], shares[rows]
        for penalty in PENALTIES:
            fitted = _minimum(lambda w: loss(w, part), fitted, penalty)
            yield fitted

    held_out = np.zeros(len(PENALTIES))
    if (count := min(INNER_FOLDS, len(set(groups)))) > 1:
        for train, test in GroupKFold(count).split(values, groups=groups):
            part = inputs[test], labels[test], shares[test]
            held_out += [loss(fitted, part).item() * len(test) for fitted in path(train)]
    best = int(held_out.argmin())
    fitted = next(w for place, w in enumerate(path(np.arange(len(values)))) if place == best)
    slopes = fitted[:-1].T / torch.tensor(scale)
    head.weight.data = slopes.to(head.weight).contiguous()
    head.bias = nn.Parameter((fitted[-1] - slopes @ torch.tensor(center)).to(head.weight))
    return PENALTIES[best]


def _minimum(loss: Callable[[Tensor], Tensor], start: Tensor, penalty: float) -> Tensor:
    """Minimize the penalized loss. The last row is the bias, which has no penalty."""
    fitted = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [fitted], max_iter=100, history_size=10, tolerance_grad=1e-4, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        (value := loss(fitted) + penalty / 2 * fitted[:-1].square().sum()).backward()
        return value

    optimizer.step(objective)
    return fitted.detach()
