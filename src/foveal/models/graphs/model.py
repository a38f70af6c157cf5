"""The adapter for TorchScript and `torch.export`. Both become modules, and run as any other."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.jit import ScriptModule
from torch.utils._python_dispatch import TorchDispatchMode

from foveal.errors import FovealError
from foveal.models.assumptions import WEIGHTS
from foveal.models.batch_norm import FirstBatchNorm
from foveal.models.borrow import copied
from foveal.models.graphs.exported import is_exported, read_object
from foveal.models.graphs.in_parts import InParts
from foveal.models.graphs.program import ExportedGraph
from foveal.models.graphs.scripted import TorchScript
from foveal.models.inputs import FixedShape
from foveal.models.model import PerColor
from foveal.models.needs import EVERYTHING, CannotGive, Needs
from foveal.models.recording import Features, Recording, Taps
from foveal.models.torch_model import TorchModel
from foveal.models.whole.branches import AND
from foveal.models.whole.trace import names_operation

_OF_BLOCKS = Needs.TOKENS | Needs.ATTENTION | Needs.ATTENTION_GRADIENTS
_COPIES = Needs.RANDOM_COPY | Needs.TRAINABLE_COPY


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphModel(TorchModel):
    @classmethod
    def adapt(
        cls, given: object, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        if isinstance(given, ScriptModule):
            name = getattr(given, "original_name", "") or "The TorchScript model"
            return replace(cls.of(TorchScript(given, name), output, mean, std), name=name)
        program = read_object(given) if is_exported(given) else given
        if isinstance(program, ExportedGraph):
            return replace(cls.of(program, output, mean, std), name=program.graph.name)
        return None

    @property
    def gives(self) -> Needs:  # type: ignore[override]
        if self._is_quantized:
            return Needs.NOTHING
        return EVERYTHING & ~_OF_BLOCKS & ~(_COPIES if self._is_frozen else Needs.NOTHING)

    def why_not(self, needs: Needs) -> str:
        if not (lacking := needs & ~self.gives):
            return ""
        if self._is_quantized:
            return "The model is quantized, so it gives only its scores."
        if lacking & _COPIES:
            return "The model was frozen, so its weights are constants that cannot be changed."
        return "A saved graph does not show a transformer's blocks and their attention."

    @property
    def fixed_shape(self) -> FixedShape:
        if isinstance(self.module, ExportedGraph):
            _, channels, height, width = self.module.graph.shape
            return channels, height, width
        return None, None, None

    def uses_bfloat16(self, *, fine: bool) -> bool:
        """Only if the user asks, since TorchScript follows autocast only in part."""
        return self.precision == "bf16"

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        if self._batch_size > 1:
            raise CannotGive(
                f"The model was exported for exactly {self._batch_size} images at once, and not "
                "for one or for any number."
            )
        if layer and layer != "finer" and not all(map(names_operation, str(layer).split(AND))):
            raise FovealError(
                f"A saved graph has no module '{layer}' to read. Give no layer, 'finer', or an "
                f"operation and its count, as in '{super().find_layer(None, images)}', the default."
            )
        return super().find_layer(layer, images)

    def record(self, images: Tensor, taps: Taps, targets: Tensor | None) -> Recording:
        """Record each image by itself if the graph takes only one, so that each layer runs once."""
        if self._batch_size != 1 or not taps.layers:
            return super().record(images, taps, targets)
        each = [None] * len(images) if targets is None else targets.expand(len(images)).split(1)
        record = super().record
        seen = [record(one, taps, own) for one, own in zip(images.split(1), each, strict=True)]
        layers = {name: _joined([one.layers[name] for one in seen]) for name in taps.layers}
        logits, targets = (
            torch.cat([vars(one)[key] for one in seen]) for key in ("logits", "targets")
        )
        return Recording(logits, targets, layers)

    def guided_gradient(self, images: Tensor, targets: Tensor) -> Tensor | None:
        with _GuidedBackward() as guide:
            gradient = self.gradient(images, targets)
        return gradient if guide.guided_features else None

    def private_copy(self, device: str) -> Self:
        said = "The model is a saved graph, with all its weights."
        if self._is_frozen or self._is_quantized:  # its constants cannot be moved or converted
            copy = replace(self, module=copied(self.module).eval())
            return replace(copy, assumptions={WEIGHTS: said})
        copy = super().private_copy(device)
        converted = copy.assumptions[WEIGHTS].partition(".")[2]
        return replace(copy, assumptions={WEIGHTS: said + converted})

    def to(self, device: torch.device) -> Self:
        return self if self._is_frozen or self._is_quantized else super().to(device)

    def first_batch_norm(self) -> FirstBatchNorm | None:
        def reach(images: Tensor) -> tuple[Tensor, ...]:
            with self.running(), _FirstNorm() as first:
                self.module(images.to(next(self.module.parameters(), images).dtype))
            return first.found

        if not (found := reach(torch.zeros(1, *self.spec.shape, device=self.device))):
            return None
        return FirstBatchNorm(found[1], found[2], lambda images: reach(images)[0])

    @property
    def _batch_size(self) -> int:
        return self.module.batch if isinstance(self.module, InParts) else 0

    @property
    def _is_frozen(self) -> bool:
        return next(self.module.parameters(), None) is None

    @property
    def _is_quantized(self) -> bool:
        return isinstance(self.module, TorchScript) and self.module.is_quantized


def _joined(parts: list[Features]) -> Features:
    keys = "activations", "before_norm", "gradients", "filled"
    known = (key for key in keys if getattr(parts[0], key) is not None)
    rows: dict[str, Any] = {key: torch.cat([getattr(one, key) for one in parts]) for key in known}
    return replace(parts[0], **rows)


class _GuidedBackward(TorchDispatchMode):
    """Lets each ReLU pass back only a gradient's positive part, also within TorchScript."""

    guided_features = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), func.overloadpacket.__name__
        if name in ("threshold_backward", "hardtanh_backward") and args[2] == 0:
            self.guided_features |= result.ndim > 2
            return result.relu()
        return result


class _FirstNorm(TorchDispatchMode):
    """Finds the input, the mean and the variance of a batch norm that follows the first layer."""

    def __init__(self) -> None:
        super().__init__()
        self.layers, self.found = 0, tuple[Tensor, ...]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__.removeprefix("_")
        self.layers += name in ("convolution", "addmm", "mm")
        if "batch_norm" in name and self.layers < 2 and not self.found:
            given = dict(zip((one.name for one in func._schema.arguments), args, strict=False))
            if given.get("running_mean") is not None:
                self.found = args[0].clone(), given["running_mean"], given["running_var"]
        return func(*args, **(kwargs or {}))
