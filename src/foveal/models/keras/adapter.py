"""The adapters for Keras models. Neither imports Keras before it is given one of its models."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.models.assumptions import WEIGHTS
from foveal.models.declared import Source, Statement
from foveal.models.failures import naming_failures
from foveal.models.families.base import library_of
from foveal.models.function_model import FunctionModel
from foveal.models.hardware import true_float32
from foveal.models.inputs import FixedShape, InputSpec
from foveal.models.keras.declared import declared_by_keras
from foveal.models.keras.layout import Layout
from foveal.models.model import Model, PerColor
from foveal.models.needs import Needs
from foveal.models.torch_model import TorchModel
from foveal.stats.arrays import Array

if TYPE_CHECKING:
    from foveal.models.keras.network import KerasNetwork


@dataclass(frozen=True, eq=False, kw_only=True)
class KerasModel(TorchModel):
    """A model of Keras 3 on torch. It gives all that a PyTorch model gives."""

    module: "KerasNetwork"
    statements: list[Statement]

    @classmethod
    def adapt(
        cls, given: Any, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        if not (_is_keras(given) and isinstance(given, torch.nn.Module)):
            return None
        from foveal.models.keras.network import KerasNetwork

        with torch.inference_mode(False), torch.no_grad(), true_float32():
            network = KerasNetwork(given, layout := Layout.of(given))
            with naming_failures(network, layout.plain_image(0)):
                network.check()
            said = declared_by_keras(given, layout, network.in_keras_alone)
        spec = InputSpec.of_prepared([(Source.GIVEN, {"mean": mean, "std": std}), *said])
        return cls(
            module=network,
            name=str(given.name),
            spec=spec,
            output=layout.key_of(output),
            statements=said,
        )

    @property
    def fixed_shape(self) -> FixedShape:
        return self.module.layout.fixed_shape

    def declared(self) -> Iterable[Statement]:
        return [*Model.declared(self), *self.statements]

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        """Take Keras's own name for a layer, even if it lies within a nested model."""
        own = str(layer).replace("/", "_")
        found = [path for path, one in self.module.source.layers.items() if one.name == own]
        if len(found) > 1 and own not in found:
            raise FovealError(f"Several layers are named '{own}'. Choose from: {', '.join(found)}.")
        return super().find_layer(found[0] if len(found) == 1 else layer, images)

    def private_copy(self, device: str) -> Self:
        said = "The Keras model came with all its weights. Keras ran it on torch, in float32."
        return replace(super().private_copy(device), assumptions={WEIGHTS: said})

    def makeup(self) -> tuple[list[type], list[dict[str, str]]]:
        source, (kinds, constants) = self.module.source, super().makeup()
        own = map(type, (source.model, *source.layers.values()))
        return [*kinds, *(kind for kind in own if library_of(kind) != "keras")], constants


@dataclass(frozen=True, eq=False, kw_only=True)
class KerasScores(FunctionModel):
    """A model of Keras 2, or of Keras 3 on another backend, into which torch cannot see."""

    layout: Layout
    statements: list[Statement]

    @classmethod
    def adapt(
        cls, given: Any, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        if not _is_keras(given):
            return None
        layout = Layout.of(given)
        function = partial(_predict, given, layout)
        said = declared_by_keras(given, layout, lambda one: function(one.movedim(1, 3).numpy()))
        spec = InputSpec.of_prepared([(Source.GIVEN, {"mean": mean, "std": std}), *said])
        return cls(
            name=str(given.name),
            spec=spec,
            function=function,
            output=output,
            layout=layout,
            statements=said,
        )

    @property
    def fixed_shape(self) -> FixedShape:
        return self.layout.fixed_shape

    def declared(self) -> Iterable[Statement]:
        return [*Model.declared(self), *self.statements]

    def why_not(self, needs: Needs) -> str:
        if not super().why_not(needs):
            return ""
        return (
            "Keras gives only scores here, because it does not run on torch. For all evidence, "
            "save the model as a .keras file, and give that file to `foveal run --model`, or to a "
            "new Python that has not imported Keras."
        )


def _is_keras(given: object) -> bool:
    """Know the class `Model` of Keras 2 and 3, under any of its package's names."""
    kinds = type(given).__mro__
    return any(
        kind.__name__ == "Model" and library_of(kind) in ("keras", "tf_keras") for kind in kinds
    )


def _predict(model: Any, layout: Layout, pixels: Array) -> object:
    images = layout.arrange(torch.from_numpy(pixels).movedim(3, 1)).contiguous().numpy()
    if layout.takes_bytes:
        images = images.round().clip(0, 255).astype(np.uint8)
    return layout.named(model(images, training=False))
