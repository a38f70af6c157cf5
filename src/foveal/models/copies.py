"""The altered forms in which Foveal runs a module. Each must give the same logits."""

from itertools import chain

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.borrow import copied
from foveal.models.families.base import Family
from foveal.models.memory import is_out_of_memory
from foveal.models.streamline import streamlined

_HALVES = torch.float16, torch.bfloat16
#: Rounding to 16 bits may move a logit by this share of the largest one, but at most by this much.
_SHARE, _MOST = 0.05, 0.1
#: Beyond that, it may move it by this share of the difference that another image makes.
_OF_DIFFERENCE = 0.1


class Copies:
    """Makes each form at its first use, from the first image. The module must be `borrowed`."""

    def __init__(self, own: Family) -> None:
        self._own = own
        self._exact: Family | None = None
        self._expected: Tensor | None = None
        self._quick: dict[bool, tuple[Family, bool]] = {}
        self._rounds: bool | None = None

    @property
    def refuses_bfloat16(self) -> bool:
        return self._rounds is False and not self.used_bfloat16

    @property
    def used_bfloat16(self) -> bool:
        return any(is_short for _, is_short in self._quick.values())

    @property
    def half(self) -> str | None:
        """Name the module's own 16-bit type, if no copy in float32 could take its place."""
        kind = half_type(self._own.model) if self._exact is self._own else None
        return str(kind).removeprefix("torch.") if kind else None

    def exact(self, images: Tensor) -> Family:
        """Return the module, or its copy in float32 if it has only 16 bits."""
        if self._exact is None:
            self._exact = self._widened(images) if half_type(self._own.model) else self._own
        return self._exact

    def rounds(self, images: Tensor) -> bool:
        """Say whether the module may compute in bfloat16."""
        if self._rounds is None:
            self._rounds = self._keeps_logits(self.exact(images), images)
        return self._rounds

    def quick(self, images: Tensor, *, bfloat16: bool) -> tuple[Family, bool]:
        """Return the quickest form for passes without gradients, and whether it takes bfloat16."""
        if bfloat16 not in self._quick:
            exact = self.exact(images)
            fast = streamlined(exact, images[:1], bfloat16=bfloat16)
            if not bfloat16 or (fast is not exact and self._keeps_logits(fast, images)):
                self._quick[bfloat16] = fast, bfloat16
            elif self.rounds(images):
                self._quick[bfloat16] = exact, True
            else:
                self._quick[bfloat16] = self.quick(images, bfloat16=False)
        return self._quick[bfloat16]

    def _keeps_logits(self, family: Family, images: Tensor) -> bool:
        if self._expected is None:
            self._expected = _probed(self.exact(images), images)
        with torch.autocast(images.device.type, torch.bfloat16):
            found = _tried(family, images)
        return found is not None and _agree(found, self._expected)

    def _widened(self, images: Tensor) -> Family:
        wide = self._own.for_copy(widened(self._own.model))
        found, own = _tried(wide, images), _tried(self._own, images)
        # A processor lacks some operations in 16 bits, so that only the copy runs there.
        return wide if found is not None and (own is None or _agree(own, found)) else self._own


def half_type(model: nn.Module) -> torch.dtype | None:
    kinds = (tensor.dtype for tensor in chain(model.parameters(), model.buffers()))
    return next((kind for kind in kinds if kind in _HALVES), None)


def widened(model: nn.Module) -> nn.Module:
    """Return a copy in float32. It also runs if its `forward` says `images.half()`."""
    copy = copied(model).float()
    if half_type(model) and not Family(model).is_stock:
        for module in copy.modules():
            has_weights = next(module.parameters(recurse=False), None) is not None
            if has_weights and not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_pre_hook(_in_float32)
    return copy


def _in_float32(module: nn.Module, inputs: tuple[object, ...]) -> tuple[object, ...]:
    kind = next(module.parameters()).dtype
    return tuple(x.to(kind) if isinstance(x, Tensor) and x.dtype in _HALVES else x for x in inputs)


def _probed(family: Family, images: Tensor) -> Tensor:
    """Return the logits of the first image and of noise. That image alone may be blank."""
    noise = torch.randn(images[:1].shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        return torch.cat([family.logits(one) for one in (images[:1], noise.to(images))])


def _tried(family: Family, images: Tensor) -> Tensor | None:
    try:
        logits = _probed(family, images)
    except (RuntimeError, FovealError) as error:
        if is_out_of_memory(error):
            raise
        return None
    return logits if logits.isfinite().all() else None


def _agree(rounded: Tensor, exact: Tensor) -> bool:
    allowed = (_SHARE * exact.abs().max()).clamp(max=_MOST)
    allowed += _OF_DIFFERENCE * (exact[0] - exact[1]).abs().max()
    return bool((rounded - exact).abs().max() <= allowed)
