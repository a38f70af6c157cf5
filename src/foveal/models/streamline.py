"""A copy of a network that gives the same logits sooner."""

import copy
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from foveal.errors import FovealError
from foveal.models.borrow import copied
from foveal.models.families.base import Family
from foveal.models.families.convolutional import Convolutional
from foveal.models.families.vit import ViT
from foveal.models.hardware import takes_channels_last

#: A `_PooledConvolution` takes so many pixels at once.
_CACHED = 2 * 224 * 224


def streamlined(family: Family, probe: Tensor, *, bfloat16: bool = False) -> Family:
    """Return a quicker copy of a convolutional network or of a ViT.

    Where the copy fails or gives other logits, and for other families, the model is returned as
    it is. It must be `borrowed`.
    """
    is_vit = isinstance(family, ViT) and family.is_stock and not bfloat16
    if not (is_vit or isinstance(family, Convolutional)):
        return family
    # The first masked image may be blank, and would then prove nothing.
    noise = torch.randn(probe.shape, generator=torch.Generator().manual_seed(0)).to(probe.device)
    try:
        fast, expected = (_shortened if is_vit else _folded)(family, noise)
        error = (fast.logits(noise) - expected).abs().max()
    except (RuntimeError, TypeError, FovealError):  # a module may call `view`, or resist copying
        return family
    if not error <= 1e-4 * expected.abs().max():  # something reads what the copy leaves out
        return family
    if bfloat16:  # autocast alone would convert the weights anew for every pass
        fast.model.bfloat16()
    return fast


def _shortened(family: Family, probe: Tensor) -> tuple[Family, Tensor]:
    """Return a copy whose last block ends with the class token alone, and the model's logits."""
    shared = {id(weight): weight for weight in family.model.parameters()}
    model = copy.deepcopy(family.model, shared)
    for block in family.blocks()[-1:]:
        model.get_submodule(block.tokens).register_forward_pre_hook(lambda _, x: x[0][:, :1])
    return family.for_copy(model), family.logits(probe)


def _folded(family: Family, probe: Tensor) -> tuple[Family, Tensor]:
    """Return a channels-last copy without its batch norms, and the model's logits."""
    fast = family.for_copy(copied(family.model))
    expected, pairs = _convolutions_with_norms(fast, probe)
    _fold(fast.model, pairs)
    if probe.is_cpu and fast.is_stock:
        _pool_early(fast, probe)
    if takes_channels_last(probe.device):
        fast.model.to(memory_format=torch.channels_last)
        fast.channels_last = True
    return fast, expected


def _fold(model: nn.Module, pairs: dict[str, nn.Conv2d]) -> None:
    for name, convolution in pairs.items():
        norm: Any = model.get_submodule(name)
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            *(convolution.weight, convolution.bias, norm.running_mean, norm.running_var),
            *(norm.eps, norm.weight, norm.bias),
        )
        model.set_submodule(name, nn.Identity())


def _convolutions_with_norms(family: Family, probe: Tensor) -> tuple[Tensor, dict[str, nn.Conv2d]]:
    """Return the logits, and for each batch norm the convolution whose output it is handed."""
    names = {module: name for name, module in family.model.named_modules()}
    pairs: dict[str, nn.Conv2d] = {}
    latest: list[Any] = [None, None]

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            latest[:] = module, output
        elif inputs[0] is latest[1] and module.running_mean is not None:
            pairs[names[module]] = latest[0]

    with ExitStack() as hooks:
        for module in names:
            if type(module) in (nn.Conv2d, nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_hook(note))
        return family.logits(probe), pairs


def _pool_early(family: Family, probe: Tensor) -> None:
    """Where a network begins as a ResNet does, pool before the ReLU. The two commute."""
    names = {module: name for name, module in family.model.named_modules()}
    called: list[Any] = []
    with ExitStack() as hooks:
        for module in names:
            if not (isinstance(module, nn.Identity) or list(module.children())):
                hooks.enter_context(module.register_forward_hook(lambda m, *_: called.append(m)))
        family.logits(probe)
    if [type(module) for module in called[:3]] == [nn.Conv2d, nn.ReLU, nn.MaxPool2d]:
        convolution, _, pool = called[:3]
        if (pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode) == (3, 2, 1, False):
            family.model.set_submodule(names[convolution], _PooledConvolution(convolution))
            family.model.set_submodule(names[pool], nn.Identity())


class _PooledConvolution(nn.Module):
    """Convolves and pools a few images at once. A batch's output would take fresh memory."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, images: Tensor) -> Tensor:
        parts = images.split(max(1, _CACHED // images.shape[2:].numel()))
        return torch.cat([_halved(_halved(self.convolution(part), 2), 3) for part in parts])


def _halved(values: Tensor, axis: int) -> Tensor:
    """Return the largest of every second value and its neighbors. torch also finds their places."""
    values = values.movedim(axis, 0)
    most, between = values[::2].clone(), values[1::2]
    most[: len(between)].clamp_(min=between)
    most[1:].clamp_(min=between[: len(most) - 1])
    return most.movedim(0, axis)
