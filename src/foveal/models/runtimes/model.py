"""The adapter for ONNX and TFLite files. It gives scores and activations, and no gradients."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foveal.digests import file_hash
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.batch_norm import FirstBatchNorm
from foveal.models.declared import Source, Statement
from foveal.models.file_formats import files_of
from foveal.models.final_numbers import FinalNumbers
from foveal.models.inputs import FixedShape, InputSpec
from foveal.models.model import PerColor
from foveal.models.needs import CannotGive, Needs
from foveal.models.recording import Features, Recording, Taps
from foveal.models.runtimes.endings import Scores, scores_behind, step_of
from foveal.models.runtimes.grids import JOIN, Grids
from foveal.models.runtimes.network import Network
from foveal.models.runtimes.pixel_range import range_in_graph
from foveal.stats.arrays import Array

#: An input of integers must tell at least so many of the 256 gray levels apart.
_FEWEST_LEVELS = 64


@dataclass
class _Found:
    """What passes have shown of the network. All models of one network share it."""

    scores: dict[str, Scores] = field(default_factory=dict)
    grids: dict[tuple[int, ...], Grids] = field(default_factory=dict)
    is_tried: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class RuntimeModel(FinalNumbers):
    gives = Needs.ACTIVATIONS

    network: Network
    _found: _Found = field(default_factory=_Found)

    @classmethod
    def adapt(
        cls, given: object, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        if not isinstance(given, Network):
            return None
        model = cls(name=f"{given.format}-model", network=given, output=output)
        said = [(Source.GIVEN, {"mean": mean, "std": std}), *model.declared()]
        return replace(model, spec=InputSpec.of_prepared(said))

    def private_copy(self, device: str) -> Self:
        said = f"The {self.network.format} file was run as it is, on the processor."
        if self.network.is_quantized:
            said += (
                " It is quantized, so a change of the image may be too small to move its scores."
            )
        return replace(self, card=None, assumptions={assumptions.WEIGHTS: said})

    def weights(self) -> Mapping[str, object]:
        """Return digests of its files, which tell it from another model as weights would."""
        digests = bytes.fromhex("".join(map(file_hash, files_of(self.network.path))))
        return {"sha256": torch.tensor(list(digests), dtype=torch.uint8)}

    # Its input.

    @property
    def fixed_shape(self) -> FixedShape:
        return self.network.length("c"), self.network.length("h"), self.network.length("w")

    def declared(self) -> Iterable[Statement]:
        yield from super().declared()
        yield Source.STORED, self.network.metadata()
        yield Source.INFERRED, range_in_graph(self.network)

    def settle_input(
        self, given: dict[str, Any], declared: Iterable[Statement] | None = None
    ) -> InputSpec:
        spec = super().settle_input(given, declared)
        grays = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 1, 256, 3)
        sent = spec.images(grays, self.device).numpy()
        received = self.network.as_received(sent)
        if (levels := max(len(np.unique(one)) for one in received[0])) < _FEWEST_LEVELS:
            low, high = self.network.as_received(np.array([-1e9, 1e9], np.float32))
            raise FovealError(
                f"{self.network.path} takes integers that stand for {low:.3g} to {high:.3g}, but "
                f"this mean and std give {sent.min():.3g} to {sent.max():.3g}. Only {levels} of "
                "256 gray levels would be left. Give the mean and std that it was trained with."
            )
        return spec

    def first_batch_norm(self) -> FirstBatchNorm | None:
        if not (found := self.network.first_batch_norm()):
            return None
        tensor, mean, variance = found
        return FirstBatchNorm(
            torch.tensor(mean).float(),
            torch.tensor(variance).float(),
            lambda images: torch.from_numpy(self._rows_of(images, tensor)[0]).float(),
        )

    # Its scores.

    def outputs(self, images: Tensor) -> object:
        return self._named(self._rows_of(images, self._scores(images).tensor)[0])

    @property
    def ending(self) -> str:
        return self._scores().ending

    @property
    def step(self) -> float:
        return step_of(self._scores().tensor, self.network)

    def output_sentence(self) -> str:
        said = super().output_sentence()
        if self.meaning.ending and (step := step_of(self._output, self.network)):
            said += f" They were read before the file rounds them to steps of {step:.2g}."
        return said

    # Its activations.

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        grids = self._grids(images)
        if layer is not None:
            return grids.named(layer)
        if found := grids.default(self._scores(images).tensor):
            return found
        raise CannotGive(
            f"The {self.network.format} file has no last layer whose grid is known to lie on the "
            "picture, as after a crop, a mirroring or a division into tokens."
        )

    def cost_and_finer_layer(self, shape: tuple[int, int]) -> tuple[float, str | None]:
        channels = self.fixed_shape[0] or self.spec.normalization.count
        grids = self._grids(blank := torch.zeros(1, channels, *shape))
        last = grids.default(self._scores(blank).tensor)
        return 0, last and grids.finer(last)

    def record(self, images: Tensor, taps: Taps, targets: Tensor | None) -> Recording:
        if not taps.layers:
            return super().record(images, taps, targets)
        grids = self._grids(images)
        parts = list(dict.fromkeys(part for name in taps.layers for part in name.split(JOIN)))
        tensors = self._scores(images).tensor, *(grids.layers[part] for part in parts)
        scores, *rows = self._rows_of(images, *tensors)
        is_plain = not self.network.changes_when_read
        logits = self.read(self._named(scores), images) if is_plain else self.logits(images)
        seen = {
            part: torch.from_numpy(grids.activations(part, own)).float()
            for part, own in zip(parts, rows, strict=True)
        }
        layers = {name: _joined(name, [seen[p] for p in name.split(JOIN)]) for name in taps.layers}
        return Recording(logits, self.targets_for(logits, targets), layers)

    @cached_property
    def _output(self) -> str:
        """Return the tensor of the output that the user chose, or of the only one."""
        return str(self._chosen(self.network.outputs))

    def _named(self, scores: Array) -> dict[str, Array]:
        return dict.fromkeys(self.network.outputs, scores)

    def _scores(self, images: Tensor | None = None) -> Scores:
        """Return what is read in place of the output. The first call needs images of its size."""
        if self.meaning.is_value:
            return Scores(self._output)
        if self._output not in self._found.scores:
            assert images is not None
            noise = self._noise(images)
            self._try_batches(noise)
            self._found.scores[self._output] = scores_behind(self._output, self.network, noise)
        return self._found.scores[self._output]

    def _grids(self, images: Tensor) -> Grids:
        if (shape := tuple(images.shape[1:])) not in self._found.grids:
            self._try_batches(noise := self._noise(images))
            self._found.grids[shape] = Grids(self.network, noise[:1])
        return self._found.grids[shape]

    def _rows_of(self, images: Tensor, *tensors: str) -> list[Array]:
        if not self._found.is_tried:
            self._try_batches(self._noise(images))
        return self.network.rows(images.detach().cpu().float().numpy(), tensors)

    def _try_batches(self, noise: Array) -> None:
        if not self._found.is_tried:
            self.network.try_batches(noise, self._output)
            self._found.is_tried = True

    def _noise(self, images: Tensor) -> Array:
        """Return two pictures of noise, a light and a dark one, or stop if the shape is wrong."""
        shape = tuple(images.shape[1:])
        if any(own not in (None, one) for own, one in zip(self.fixed_shape, shape, strict=True)):
            own = ", ".join(str(length or "any") for length in self.fixed_shape)
            raise FovealError(
                f"{self.network.path} takes images of the shape ({own}), as channels, height and "
                f"width. These have {shape}."
            )
        pixels = torch.rand(2, *shape, generator=torch.Generator().manual_seed(0))
        pixels[1] /= 2
        mean, std = (
            np.mean(v) for v in (self.spec.normalization.mean, self.spec.normalization.std)
        )
        return ((pixels - float(mean)) / float(std)).numpy()


def _joined(name: str, branches: list[Tensor]) -> Features:
    """Put the channels of an ensemble's branches side by side, on the finest of their grids."""
    size = max((one.shape[2:] for one in branches), key=lambda size: size.numel())
    values = branches[0]
    if len(branches) > 1:
        values = torch.cat([functional.interpolate(b, size, mode="bilinear") for b in branches], 1)
    return Features(name, values, values, None)
