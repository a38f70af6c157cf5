"""Run the model that is being explained: the shared pass, and passes on changed images."""

from contextlib import nullcontext
from functools import cached_property

import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.recorder import Recording, Taps, record
from foveal.models.families.base import Family
from foveal.models.hardware import has_bfloat16
from foveal.models.initialize import reinitialized
from foveal.models.inputs import Normalization
from foveal.models.linear_layers import quick_linear_layers
from foveal.models.memory import ShrinkingBatch, pixels_at_once
from foveal.models.streamline import streamlined
from foveal.tasks import Task

PRECISIONS = ("auto", "fp32", "bf16")
#: Swin's first stage has large tensors. Above 32 MB, each gets fresh memory, which is slow.
_SWIN_SHARE = 0.4


class ModelRunner:
    """Runs one model at one precision. Its methods expect the model to be `borrowed`."""

    def __init__(
        self, family: Family, normalization: Normalization, precision: str, task: Task
    ) -> None:
        if precision not in PRECISIONS:
            raise FovealError(f"precision is '{precision}'. Use {', '.join(PRECISIONS)}.")
        self.family, self.normalization, self.precision = family, normalization, precision
        self._task, self._is_classifier = task, False
        family.output_reader.expect(task)
        self._masked, self._with_graph = ShrinkingBatch(), ShrinkingBatch()
        self._untrained: dict[int, ModelRunner] = {}
        self._scorers: dict[bool, Family] = {}

    @property
    def task(self) -> Task:
        """After the first pass, its probabilities are those that the model ends in."""
        return self.family.output_reader.task(self._task)

    def precision_sentence(self) -> str:
        """What the passes so far have used."""
        if self.precision == "auto" and True in self._scorers:
            return "The passes on masked images were computed in bfloat16, and all else in float32."
        return f"The maps were computed in {'bfloat16' if self.precision == 'bf16' else 'float32'}."

    @cached_property
    def device(self) -> torch.device:
        return next(self.family.model.parameters(), torch.empty(0)).device

    @property
    def used_precision(self) -> str:
        """Of the passes so far. "mixed" is float32, with masked passes in bfloat16."""
        if self.precision == "bf16":
            return "bfloat16"
        return "mixed" if True in self._scorers else "float32"

    def record(self, images: Tensor, taps: Taps, targets: Tensor | None) -> Recording:
        short = self.precision == "bf16"
        seen = record(self.family, images, taps, task=self.task, targets=targets, bfloat16=short)
        if targets is None and not self._is_classifier:
            blank = torch.zeros_like(images[:1])
            self.family.output_reader.refuse_regressor(
                seen.logits, lambda: self.family.logits(blank)
            )
            self._is_classifier = True
        return seen

    def chunk(self, size: tuple[int, int]) -> int:
        """How many changed images of this size share a pass."""
        most = 256 if self.device.type == "cuda" else 64
        return min(most, max(1, self._pixels_at_once // (size[0] * size[1])))

    @cached_property
    def _pixels_at_once(self) -> int:
        pixels = pixels_at_once(self.device)
        if self.family.has_windows and self.device.type == "cpu":
            return int(_SWIN_SHARE * pixels)
        return pixels

    def uses_bfloat16(self, *, fine: bool) -> bool:
        """For masked passes. `fine` ones are subtracted, so "auto" keeps them in float32."""
        automatic = self.precision == "auto" and not fine and has_bfloat16(self.device)
        return automatic or self.precision == "bf16"

    def logits(self, images: Tensor, *, fine: bool = False) -> Tensor:
        """A masked pass, without gradients."""
        if (short := self.uses_bfloat16(fine=fine)) not in self._scorers:
            self._scorers[short] = streamlined(self.family, images[:1], bfloat16=short)
        rounding = torch.autocast(images.device.type, torch.bfloat16, short)
        with rounding, nullcontext() if short else quick_linear_layers(images.device):
            scorer = self._scorers[short]
            return torch.cat(
                self._masked.run(lambda part: scorer.logits(images[part]), len(images))
            )

    def score(self, images: Tensor, targets: Tensor, *, fine: bool = False) -> Tensor:
        return self._of_target(self.logits(images, fine=fine), targets)

    def chunks(self, count: int, size: tuple[int, int]) -> list[slice]:
        step = self.chunk(size)
        return [slice(start, start + step) for start in range(0, count, step)]

    def gradient(self, images: Tensor, targets: Tensor) -> Tensor:
        """Of the target's logit with respect to the images."""
        each = targets.expand(len(images))
        parts = self._with_graph.run(lambda s: self._gradient(images[s], each[s]), len(images))
        return torch.cat(parts)

    def _gradient(self, images: Tensor, targets: Tensor) -> Tensor:
        images = images.detach().requires_grad_()
        with torch.enable_grad():
            with torch.autocast(images.device.type, torch.bfloat16, self.precision == "bf16"):
                score = self._of_target(self.family.logits(images.clone()), targets).sum()
            if not score.requires_grad:
                raise FovealError(
                    "No gradient reaches the input, because the model's forward detaches it. "
                    "Use score-cam or occlusion, which need no gradient."
                )
            return torch.autograd.grad(score, images)[0]

    def untrained(self, seed: int) -> "ModelRunner":
        """The same network with random weights."""
        if seed not in self._untrained:
            family = self.family.for_copy(reinitialized(self.family.model, seed))
            self._untrained[seed] = ModelRunner(
                family, self.normalization, self.precision, self.task
            )
        return self._untrained[seed]

    def _of_target(self, logits: Tensor, targets: Tensor) -> Tensor:
        """`targets` is one target for all images, or one for each."""
        return self.task.scores(logits).gather(1, targets.expand(len(logits))[:, None])[:, 0]
