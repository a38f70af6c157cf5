"""The adapter for PyTorch. It leaves the module as it found it after every pass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from foveal.data.geometry import Shape
from foveal.errors import FovealError
from foveal.models import private_copy
from foveal.models.assumptions import WEIGHTS, assumptions_of
from foveal.models.batch_norm import FirstBatchNorm, first_in
from foveal.models.borrow import borrowed, unwrap
from foveal.models.checkpoint import declared_classes
from foveal.models.copies import Copies, half_type, widened
from foveal.models.declared import Statement, declared_by
from foveal.models.early_exits import early_exits
from foveal.models.failures import ModelFailure
from foveal.models.families import adapt
from foveal.models.families.base import Family
from foveal.models.gray import first_convolution
from foveal.models.hardware import (
    has_bfloat16,
    has_onednn,
    is_quicker_with_onednn,
    takes_channels_last,
)
from foveal.models.initialize import cascade, reinitialized
from foveal.models.inputs import InputSpec
from foveal.models.kernels import Kernels, RoundingKernels
from foveal.models.meaning import Meaning
from foveal.models.memory import ShrinkingBatch, pixels_at_once
from foveal.models.model import PerColor, Trainable
from foveal.models.needs import EVERYTHING, CannotGive
from foveal.models.recorder import Recorder
from foveal.models.recording import Block, Recording, Taps
from foveal.models.rectifiers import GuidedRectifiers
from foveal.models.threads import side_by_side, workers
from foveal.models.weight_gradients import deferred_weight_gradients
from foveal.models.whole import branches
from foveal.tasks import Classes

#: Swin's first stage has large tensors. Above 32 MB, each gets fresh memory, which is slow.
_SWIN_SHARE = 0.4
#: With fewer multiplications for an image, bfloat16 saves less than its conversions cost.
_WORTH_ROUNDING = 5e8


@dataclass
class _Passes:
    """What one model's passes keep for the next."""

    is_borrowed: bool = False
    with_graph: ShrinkingBatch = field(default_factory=ShrinkingBatch)
    #: Whether exposed attention has given the module's own result.
    attention_is_checked: bool = False
    #: Whether a layer had to be laid on the image, since the module moves or repeats that.
    moves_pixels: bool = False
    kernels: Kernels = field(default_factory=Kernels)
    #: Only a `rounding` model has these.
    rounding_kernels: RoundingKernels | None = None
    #: Its `rounding` model, or None, for each shape of image that was tried.
    rounding: dict[torch.Size, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class TorchModel(Trainable):
    gives = EVERYTHING

    output: str | int | None = None
    #: Whether Foveal drew its weights, so that its failures are not the user's.
    is_random: bool = False
    _passes: _Passes = field(default_factory=_Passes, init=False)

    @classmethod
    def adapt(
        cls, given: object, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        return cls.of(given, output, mean, std) if isinstance(given, nn.Module) else None

    @classmethod
    def of(
        cls,
        module: nn.Module,
        output: str | int | None = None,
        mean: PerColor = None,
        std: PerColor = None,
    ) -> Self:
        module = unwrap(module)
        return cls(
            module=module,
            output=output,
            name=type(module).__name__,
            spec=InputSpec.of(module, mean, std),
            card=(card := getattr(module, "foveal_card", None)),
            returns=card and card.returns,
            assumptions=dict(assumptions_of(module)),
            file=vars(module).get("foveal_file"),
        )

    @cached_property
    def family(self) -> Family:
        family = adapt(self.module, self.output)
        family.output_reader.expect(self.purpose, self.returns)
        return family

    @cached_property
    def _copies(self) -> Copies:
        return Copies(self.family)

    def to(self, device: torch.device) -> Self:
        return replace(self, module=self.module.to(device))

    @property
    def device(self) -> torch.device:
        return next(chain(self.module.parameters(), self.module.buffers()), torch.empty(0)).device

    def weights(self) -> Mapping[str, object]:
        return self.module.state_dict()

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._passes.is_borrowed:
            yield
            return
        with borrowed(self.module), torch.autocast(self.device.type, enabled=False):
            self._passes.is_borrowed = True
            try:
                yield
            finally:
                self._passes.is_borrowed = False

    def logits(self, images: Tensor) -> Tensor:
        with self.running():
            return self._copies.exact(images).logits(images)

    def quick_logits(self, images: Tensor, *, fine: bool = False) -> Tensor:
        with self.running():
            fast, short = self._copies.quick(images, bfloat16=self.uses_bfloat16(fine=fine))
            rounding = torch.autocast(images.device.type, torch.bfloat16, short)
            packs = is_quicker_with_onednn(images.device) and not short
            with rounding, self._passes.kernels if packs else nullcontext():
                return self._in_parts(fast, images)

    def rounding(self, image: Tensor) -> Self | None:
        can = has_bfloat16(self.device) and has_onednn(self.device)
        if not can or self.precision != "auto":
            return None
        if image.shape not in self._passes.rounding:
            self.quick_logits(image, fine=True)  # the first pass tells what the outputs are
            short, kernels = replace(self), RoundingKernels()
            vars(short).update(family=self.family, _copies=self._copies)
            short._passes.rounding_kernels = kernels
            with suppress(ModelFailure):  # its own code may need float32
                if short._probed(image).isfinite().all() and kernels.products >= _WORTH_ROUNDING:
                    self._passes.rounding[image.shape] = short
        return self._passes.rounding.setdefault(image.shape, None)

    def chunk(self, size: Sequence[int]) -> int:
        """A `rounding` model hands each of a few workers a batch of its own."""
        return super().chunk(size) * (min(workers(), 4) if self._passes.rounding_kernels else 1)

    def cost_and_finer_layer(self, shape: tuple[int, int]) -> tuple[float, str | None]:
        """Count a multiply-add as two operations."""
        image = torch.zeros(1, self.spec.normalization.count, *shape, device=self.device)
        with self.running():
            self.logits(image)  # a size that does not fit is refused here
            family = self._copies.exact(image)
            finer = branches.finer_layer(family, image)
            # The counter does not see into a processor's fused attention.
            with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                family.logits(image)
        return counter.get_total_flops() / 1e9, finer

    def uses_bfloat16(self, *, fine: bool) -> bool:
        automatic = self.precision == "auto" and not fine and has_bfloat16(self.device)
        return (automatic or self.precision == "bf16") and not self._copies.refuses_bfloat16

    @property
    def used_precision(self) -> str:
        if self.precision == "bf16" and not self._copies.refuses_bfloat16:
            return "bfloat16"
        return self._copies.half or ("mixed" if self._copies.used_bfloat16 else "float32")

    @property
    def meaning(self) -> Meaning:
        return self.family.output_reader

    def class_names(self, count: int) -> list[str]:
        return declared_classes(self.module, count)

    def targets_for(self, logits: Tensor, given: Tensor | None) -> Tensor:
        if self.is_random and not logits.isfinite().all():
            raise CannotGive("With the random weights that Foveal drew, the model's output is NaN.")
        return super().targets_for(logits, given)

    def record(self, images: Tensor, taps: Taps, targets: Tensor | None) -> Recording:
        passes = self._passes
        with self._watching(images) as family:
            recorder = Recorder(family, taps, images, checks=not passes.attention_is_checked)
            rounding = self._rounding(images)
            with torch.enable_grad():
                with recorder.hooks(), rounding:
                    logits = family.logits(images)
                targets = self.targets_for(logits, targets)
                recorder.choose_calls(logits)
                recorder.backward(self.of_targets(logits, targets).sum())
            layers = {name: recorder.features(name) for name in taps.layers}
            attention = {block: recorder.attention(block) for block in taps.attention}
        passes.attention_is_checked |= bool(attention)
        passes.moves_pixels |= any(layer.filled is not None for layer in layers.values())
        return Recording(logits.detach(), targets, layers, attention)

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        with self._watching(images) as family:
            return branches.find_layer(family, layer, images)

    def require_whole_blocks(self, images: Tensor) -> None:
        with self._watching(images) as family:
            branches.require_one_transformer(family, images)

    def blocks(self) -> list[Block]:
        return self.family.blocks()

    @property
    def has_windows(self) -> bool:
        return self.family.has_windows

    def gradient(self, images: Tensor, targets: Tensor) -> Tensor:
        each, batch = targets.expand(len(images)), self._passes.with_graph
        with self.running():
            return torch.cat(batch.run(lambda s: self._gradient(images[s], each[s]), len(images)))

    def guided_gradient(self, images: Tensor, targets: Tensor) -> Tensor | None:
        with GuidedRectifiers() as rectifiers:
            gradient = self.gradient(images, targets)
        return gradient if rectifiers.guided_features else None

    def early_exit_gradients(self, images: Tensor, targets: Tensor, depth: int) -> list[Tensor]:
        if self._passes.moves_pixels:
            raise CannotGive("The model moves the image, or runs on several views of it.")
        with self._watching(images) as family, torch.enable_grad():
            gradients = []
            for attention, logits in early_exits(family, images, depth):
                score = self.of_targets(logits, targets).sum()
                gradients.append(torch.autograd.grad(score, attention, retain_graph=True)[0])
            return gradients

    def randomized(self, seed: int) -> Self:
        return self._with_weights_of(reinitialized(self.module, seed))

    def randomized_from_head(self, seed: int, shares: Sequence[float]) -> Iterator[Self]:
        return map(self._with_weights_of, cascade(self.module, seed, shares))

    def trainable(self) -> Self:
        return replace(self, module=widened(self.module).eval(), purpose=Classes(), returns=None)

    def training_logits(self, images: Tensor) -> Tensor:
        with deferred_weight_gradients(self.module, images.device):
            return self.family.logits(images)

    def lay_out_for(self, device: torch.device) -> None:
        if self.family.channels_last and takes_channels_last(device):
            self.module.to(memory_format=torch.channels_last)

    def private_copy(self, device: str) -> Self:
        module, said = private_copy.in_float32(self.module, device)
        name = getattr(module, "pretrained_cfg", {}).get("architecture") or self.name
        return replace(self, module=module, name=name, card=None, assumptions={WEIGHTS: said})

    def declared(self) -> Iterable[Statement]:
        return declared_by(self.module)

    def takes(self, channels: int, shape: Shape) -> bool:
        """A module may convert its input, so only a pass tells where its first layer differs."""
        if self.fixed_shape[0]:
            return super().takes(channels, shape)
        if (first := first_convolution(self.module)) and first.in_channels == channels:
            return True
        try:
            replace(self).logits(torch.zeros(1, channels, *shape, device=self.device))
        except ModelFailure:
            return False
        except FovealError:  # it ran, and what its outputs mean is a later question
            pass
        return True

    def first_batch_norm(self) -> FirstBatchNorm | None:
        blank = torch.zeros(1, *self.spec.shape, device=self.device)
        return first_in(self.module, lambda images: replace(self).logits(images), blank)

    def require_same_when_copied(self, images: Tensor) -> None:
        if half_type(self.module):
            self.logits(images[:1].to(self.device))
        if self._copies.half:
            raise FovealError(
                f"An audit computes in float32, and there {self.name} gives clearly other outputs "
                f"than in its own {self._copies.half}. foveal.explain draws its maps as it is. To "
                "audit the same weights in float32, give model.float()."
            )

    def out_of_use(self) -> AbstractContextManager[object]:
        return private_copy.refusing_to_run(self.module)

    def makeup(self) -> tuple[list[type], list[dict[str, str]]]:
        modules = list(self.module.modules())
        return [type(one) for one in modules], [private_copy.constants(one) for one in modules]

    @cached_property
    def _pixels_at_once(self) -> int:
        pixels = pixels_at_once(self.device)
        if self.has_windows and self.device.type == "cpu":
            return int(_SWIN_SHARE * pixels)
        return pixels

    def _probed(self, images: Tensor) -> Tensor:
        if not (kernels := self._passes.rounding_kernels):
            return self.quick_logits(images, fine=True)
        with self.running():
            fast, _ = self._copies.quick(images, bfloat16=False)

            def scored(part: Tensor) -> Tensor:
                with kernels:
                    return self._in_parts(fast, part)

            # Workers take turns at Python, so each needs more images the more of them there are.
            count = workers()
            is_even = len(images) % count == 0 or len(images) > 3 * count
            if self.family.is_stock and is_even and len(images) >= count**2:
                return torch.cat(side_by_side(scored, images.chunk(count)))
            return scored(images)

    def _in_parts(self, family: Family, images: Tensor) -> Tensor:
        return torch.cat(self._batch.run(lambda s: family.logits(images[s]), len(images)))

    def _with_weights_of(self, module: nn.Module) -> Self:
        """Return a copy of the module as a model whose output is read as this one's is."""
        other = replace(self, module=module, is_random=True)
        other.family.output_reader = self.family.output_reader
        return other

    @contextmanager
    def _watching(self, images: Tensor) -> Iterator[Family]:
        """Run the module under Foveal's hooks, and own up to a failure that only they cause."""
        with self.running():
            family = self._copies.exact(images)
            try:
                yield family
            except ModelFailure as failure:
                if self.is_random:
                    change = "with the random weights that Foveal drew"
                else:
                    family.logits(images)
                    change = "while Foveal looks inside it, though it runs on its own"
                raise CannotGive(f"The model fails {change} ({failure.__cause__}).") from failure

    def _rounding(self, images: Tensor) -> AbstractContextManager[Any]:
        short = self.precision == "bf16" and self._copies.rounds(images)
        return torch.autocast(images.device.type, torch.bfloat16, short)

    def _gradient(self, images: Tensor, targets: Tensor) -> Tensor:
        family, rounding = self._copies.exact(images), self._rounding(images)
        images = images.detach().requires_grad_()
        with torch.enable_grad():
            with rounding:
                score = self.of_targets(family.logits(images.clone()), targets).sum()
            if not score.requires_grad:
                raise FovealError(
                    "No gradient reaches the input, because the model's forward detaches it. "
                    "Use score-cam or occlusion, which need no gradient."
                )
            return torch.autograd.grad(score, images)[0]
