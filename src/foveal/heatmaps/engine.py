"""Draw maps batch by batch. One pass feeds every method."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.arguments import checked_images, checked_targets
from foveal.heatmaps.batch import Batch, cleaned
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method
from foveal.heatmaps.registry import as_method
from foveal.heatmaps.result import Heatmaps
from foveal.heatmaps.scaling import ends, finished
from foveal.heatmaps.score_cam_fast import approximation
from foveal.models import assumptions
from foveal.models.declared import Source
from foveal.models.inputs import Normalization
from foveal.models.memory import ShrinkingBatch
from foveal.models.model import Model
from foveal.models.needs import CannotGive, Needs, Refusal
from foveal.models.probabilities import of_rounding
from foveal.models.recording import Block, Recording, Taps
from foveal.stats.arrays import Array

BATCH_SIZE = 16
_READS_LAYER = Needs.ACTIVATIONS | Needs.GRADIENTS
_READS_ATTENTION = Needs.ATTENTION | Needs.ATTENTION_GRADIENTS
_PRECISIONS = {
    "float32": "The maps were computed in float32.",
    "float16": "The maps were computed in float16.",
    "bfloat16": "The maps were computed in bfloat16.",
    "mixed": "The passes on masked images were computed in bfloat16, and all else in float32.",
}


class Explainer:
    """Explains batch after batch with one model and one set of methods."""

    def __init__(
        self, model: Model, methods: Sequence[str | Method] | str | Method, layer: str | None = None
    ) -> None:
        self.model, self.methods = model, _by_key(methods)
        for method in self.methods.values():
            if lacking := model.why_not(method.needs):
                raise Refusal(method.name, model.name, lacking)
        self.layers: dict[str, str] = {}
        self._layer = layer
        self._blocks = {key: self._blocks_of(method) for key, method in self.methods.items()}
        self._taps: Taps | None = None
        self._batch = ShrinkingBatch()
        self._randomized = cache(model.randomized)
        self._is_classifier = False
        #: For each image explained so far, whether the model rounded a probability to 0 or 1.
        self._rounded = list[bool]()

    def __call__(self, images: Tensor, targets: Tensor | None = None) -> Batch:
        def draw(part: slice) -> Batch:
            return self._draw(images[part], None if targets is None else targets[part])

        return Batch.joined(self._batch.run(draw, len(images)))

    def explain(
        self, images: Tensor, targets: ArrayLike | None = None, batch_size: int = BATCH_SIZE
    ) -> Heatmaps:
        """Return the finished maps of the images. Without `targets`, the task chooses them."""
        images = checked_images(images)
        if batch_size < 1:
            raise FovealError("batch_size must be 1 or more.")
        chosen = checked_targets(targets, len(images))
        spans = [slice(start, start + batch_size) for start in range(0, len(images), batch_size)]
        drawn = Batch.joined(
            [self(images[s], None if chosen is None else chosen[s]) for s in spans]
        )
        # On the processor, since all images' maps at full size may not fit a GPU.
        raw = {key: maps.cpu() for key, maps in drawn.raw.items()}
        size = images.shape[2], images.shape[3]
        task, count = self.model.task, drawn.probabilities.shape[1]
        normalization = self.model.spec.normalization
        return Heatmaps(
            color_layers={key: finished(maps, size).numpy() for key, maps in raw.items()},
            raw={key: maps.numpy() for key, maps in raw.items()},
            empty={key: drawn.empty(key) for key in raw},
            ambiguous=drawn.fact("ambiguous"),
            passes=drawn.fact("passes"),
            estimated_error=drawn.fact("error"),
            layer=self.layers,
            targets=drawn.targets,
            probabilities=drawn.probabilities
            if task.has_probabilities
            else np.full_like(drawn.probabilities, np.nan),
            pictures=np.concatenate([_as_bytes(images[s], normalization) for s in spans]),
            assumptions=self._assumptions(drawn),
            outputs=task.values(drawn.logits),
            explains=[task.target_name(number, count) for number in drawn.targets],
        )

    def passes(self, images: Tensor, targets: Tensor | None = None) -> dict[str, int]:
        """Return each method's further passes for one image, or stop if one does not fit."""
        with self._shared_pass(images, targets) as (_, captures):
            return {key: method.passes(captures[key]) for key, method in self.methods.items()}

    def _assumptions(self, drawn: Batch) -> dict[str, str]:
        model, spec = self.model, self.model.spec
        is_given = Source.GIVEN in (spec.source("mean"), spec.source("std"))
        own = {}
        if is_given or not model.assumptions:
            own[assumptions.NORMALIZATION] = spec.normalization_sentence()
        own[assumptions.OUTPUT] = model.output_sentence()
        self._rounded += model.meaning.rounded(torch.from_numpy(drawn.logits)).tolist()
        own |= of_rounding(sum(self._rounded), len(self._rounded))
        own[assumptions.MAP_PRECISION] = _PRECISIONS[model.used_precision]
        for key, errors in drawn.fact("error").items():
            own[f"approximation {key}"] = approximation(key, drawn.facts[key]["passes"], errors)
        return model.assumptions | own

    def _draw(self, images: Tensor, targets: Tensor | None) -> Batch:
        raw, facts = {}, {}
        with self._shared_pass(images, targets) as (seen, captures):
            for key, method in self.methods.items():
                try:
                    raw[key], facts[key] = cleaned(key, method(captures[key]), len(images))
                except CannotGive as error:
                    raise Refusal(key, self.model.name, str(error)) from None
        said = seen.targets, self.model.task.probabilities(seen.logits), seen.logits
        return Batch(raw, facts, *(values.cpu().numpy() for values in said))

    @contextmanager
    def _shared_pass(
        self, images: Tensor, targets: Tensor | None
    ) -> Iterator[tuple[Recording, dict[str, Capture]]]:
        device = self.model.device
        with self.model.running():
            # The copies are ordinary tensors even if the caller's came from inference mode.
            images = images.detach().to(device, torch.float32, copy=True)
            targets = None if targets is None else targets.to(device, copy=True)
            seen = self._record(images, targets)
            if targets is None and not self._is_classifier:
                self.model.refuse_regressor(seen.logits, torch.zeros_like(images[0]))
                self._is_classifier = True
            yield seen, {key: self._capture(key, images, seen) for key in self.methods}

    def _record(self, images: Tensor, targets: Tensor | None) -> Recording:
        try:
            self._taps = self._taps or self._plan(images)
            return self.model.record(images, self._taps, targets)
        except CannotGive as error:
            *others, last = self.methods
            for key in others:  # to name the method that is to blame
                Explainer(self.model, self.methods[key], self._layer).passes(images, targets)
            raise Refusal(last, self.model.name, str(error)) from None

    def _capture(self, key: str, images: Tensor, seen: Recording) -> Capture:
        blocks, needs = self._blocks[key], self.methods[key].needs
        return Capture(
            self.model,
            self._randomized,
            images,
            seen.targets,
            seen.layers[self.layers[key]] if key in self.layers else None,
            [seen.layers[block.tokens].even for block in blocks],
            [seen.attention[block] for block in blocks if needs & _READS_ATTENTION],
        )

    def _blocks_of(self, method: Method) -> list[Block]:
        if not method.needs & (Needs.TOKENS | _READS_ATTENTION):
            return []
        if not (blocks := self.model.blocks()):
            raise FovealError(
                f"'{method.name}' reads the blocks of a ViT or a Swin transformer, and "
                f"{self.model.name} is neither. The CAMs, such as grad-cam and "
                "score-cam, integrated-gradients and occlusion work on it."
            )
        if self.model.has_windows and not method.fits_windows:
            raise FovealError(
                f"'{method.name}' needs attention between all tokens, as in a plain ViT, and "
                f"{self.model.name} attends within windows. Use el-gwaa instead."
            )
        return blocks if method.blocks is None else [blocks[i % len(blocks)] for i in method.blocks]

    def _plan(self, images: Tensor) -> Taps:
        taps = Taps()
        if any(self._blocks.values()):
            self.model.require_whole_blocks(images)
        found: dict[str | None, str] = {}
        for key, method in self.methods.items():
            if method.needs & _READS_LAYER:
                if (wanted := method.layer or self._layer) not in found:
                    found[wanted] = self.model.find_layer(wanted, images)
                self.layers[key] = found[wanted]
                taps.add_layers([found[wanted]], gradient=Needs.GRADIENTS in method.needs)
            taps.add_layers(block.tokens for block in self._blocks[key])
            if method.needs & _READS_ATTENTION:
                gradient = Needs.ATTENTION_GRADIENTS in method.needs
                taps.add_attention(self._blocks[key], gradient=gradient)
        return taps


def drawn_alone(control: Method, model: Model, images: Tensor) -> dict[str, Array]:
    """Draw a control that sees only the images, without a pass. Name its parts as in `Heatmaps`."""
    images, targets = images.to(model.device, torch.float32), torch.zeros(len(images)).long()
    seen = Capture(model, model.randomized, images, targets)
    raw = cleaned(control.name, control(seen), len(images))[0].cpu()
    return {"raw": raw.numpy(), "color_layers": finished(raw, seen.size).numpy()}


def _by_key(given: Sequence[str | Method] | str | Method) -> dict[str, Method]:
    methods: dict[str, Method] = {}
    for method in map(as_method, [given] if isinstance(given, str | Method) else given):
        key = method.key or method.name
        if methods.setdefault(key, method) != method:
            raise FovealError(f"Two methods would both be called '{key}'. Give one of them a key=.")
    if not methods:
        raise FovealError("methods is empty. Name at least one, such as 'grad-cam'.")
    return methods


def _as_bytes(images: Tensor, normalization: Normalization) -> Array:
    pictures = normalization.undo(images.detach().float())
    low, high = (end.view(-1, 1, 1, 1) for end in ends(pictures.flatten(1)))
    # Values far outside [0, 1] mean another normalization than the declared one.
    stray = (low < -0.1) | (high > 1.1)
    low, span = torch.where(stray, low, 0), torch.where(stray, (high - low).clamp(min=1e-12), 1)
    pixels = pictures.sub_(low).mul_(255 / span).round_().clamp_(0, 255).byte()
    pixels = pixels if pixels.shape[1] == 3 else pixels[:, :1].expand(-1, 3, -1, -1)
    return pixels.permute(0, 2, 3, 1).cpu().numpy()
