"""The batch norm after a model's first layer, which remembers how the training images looked."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class FirstBatchNorm:
    #: For each feature, what it stored in training.
    mean: Tensor
    variance: Tensor
    #: What it receives for a batch of the model's images, as (N, features, rows, columns).
    receives: Callable[[Tensor], Tensor]

    @property
    def has_learned(self) -> bool:
        return bool(self.mean.any() or (self.variance != 1).any())


class _Reached(Exception):
    """Ends a pass at the first batch norm, since no later layer matters."""


def first_in(
    network: nn.Module, run: Callable[[Tensor], object], images: Tensor
) -> FirstBatchNorm | None:
    """Find it in a PyTorch network, by the order in which `run` calls the layers."""
    modules = list(network.modules())
    norms = [m for m in modules if isinstance(m, nn.BatchNorm2d | nn.SyncBatchNorm)]
    layers = [m for m in modules if isinstance(m, nn.Conv2d | nn.Linear)]

    def reach(images: Tensor) -> tuple[nn.Module, Tensor]:
        """Return the batch norm or the second layer, whichever comes first, and its input."""
        called = list[nn.Module]()

        def watch(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if module in norms or called:
                raise _Reached(module, inputs[0])
            called.append(module)

        with ExitStack() as hooks:
            for module in (*norms, *layers):
                hooks.enter_context(module.register_forward_pre_hook(watch))
            try:
                run(images)
            except _Reached as reached:
                return reached.args
        return network, images

    norm = reach(images)[0] if norms else None
    mean, variance = (getattr(norm, f"running_{name}", None) for name in ("mean", "var"))
    if mean is None or variance is None:
        return None
    return FirstBatchNorm(mean, variance, lambda images: reach(images)[1])
