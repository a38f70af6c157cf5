"""A private copy of the model that a user holds in memory, and what it says of itself."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.borrow import borrowed, copied, unwrap
from foveal.models.card import ModelCard
from foveal.models.declared import Source, declared_by
from foveal.models.families import adapt
from foveal.models.families.base import library_of
from foveal.models.files import weights_digest
from foveal.models.hardware import choose_device
from foveal.models.inputs import InputSpec, ModelFailure
from foveal.tasks import Task

_LIBRARIES = "torch", "timm", "torchvision", "transformers", "foveal", "builtins"


class ModelInMemory:
    """All work is done on `network`, so that the user's model stays as it is."""

    def __init__(
        self, model: nn.Module, *, device: str | torch.device | None, output: str | int | None
    ) -> None:
        self._original = unwrap(model)
        if (first := next(self._original.parameters(), None)) is None or first.is_meta:
            raise FovealError(f"{type(model).__name__} has no weights. Give a trained model.")
        self.device = str(device or first.device)
        self.network = copied(self._original).float().to(choose_device(self.device)).eval()
        #: Of a model that Foveal trained.
        self.card: ModelCard | None = vars(self.network).pop("foveal_card", None)
        said = "The model was given in memory, with all its weights."
        if first.dtype != torch.float32:
            said += f" They were converted from {str(first.dtype)[6:]} to float32."
        vars(self.network).update(foveal_output=output, foveal_assumptions={})
        self.assume(assumptions.WEIGHTS, said)
        self.weights = weights_digest(self.network.state_dict())
        #: Known after `examine`: the number of outputs, and a digest of the weights and behavior.
        self.width, self.identity = 0, ""

    @property
    def name(self) -> str:
        if self.card and not Path(self.card.architecture.backbone).is_absolute():
            return self.card.architecture.backbone  # a folder's name must not reach the report
        declared = getattr(self.network, "pretrained_cfg", {})
        return declared.get("architecture") or type(self.network).__name__

    def assume(self, topic: str, sentence: str) -> None:
        assumptions.add_assumptions(self.network, {topic: sentence})

    def settle_input(self, given: dict[str, Any]) -> InputSpec:
        """Settle the input from the user's settings, and from what the model says and does."""
        inputs = InputSpec.settle([(Source.GIVEN, given), *declared_by(self._original)])
        first = next((m for m in self.network.modules() if isinstance(m, nn.Conv2d)), None)
        if first is not None and first.in_channels == 1:
            try:
                self.logits(torch.zeros(1, 3, *inputs.steps.shape))
            except ModelFailure:  # it is for gray images, and gets one channel of Foveal's three
                self.network.register_forward_pre_hook(_one_channel)
                return inputs.with_one_channel()
        return inputs

    def logits(self, images: Tensor, task: Task | None = None) -> Tensor:
        family = adapt(self.network)
        if task:
            family.output_reader.expect(task)
        with borrowed(self.network):
            logits = family.logits(images.to(next(self.network.parameters()).device))
        self.assume(assumptions.OUTPUT, family.output_reader.sentence())
        return logits.cpu()

    def examine(self, images: Tensor, task: Task, more_code: Iterable[type]) -> None:
        """Run a few real images. The identity also follows the code of the classes `more_code`."""
        with borrowed(self._original), ExitStack() as hooks:
            for module in self._original.modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_pre_hook(_refuse_original))
            logits = self.logits(images, task)
        if not logits.isfinite().all():
            raise FovealError("The model's output is NaN or infinite. Check its weights and input.")
        if not self.logits(images, task).allclose(logits, rtol=1e-3, atol=1e-4):
            raise FovealError(
                f"{self.name} gives other outputs each time, even in evaluation mode. Turn off "
                "what is random in it, as in functional.dropout(x, training=self.training)."
            )
        # The outputs show an edit that the weights do not, such as another constant in `forward`.
        outputs = [f"{value:.3g}" for value in logits.flatten().tolist()]
        kinds = [*(type(module) for module in self.network.modules()), *more_code]
        code = [_code_of(kind) for kind in dict.fromkeys(kinds)]
        attributes = [_attributes_of(module) for module in self.network.modules()]
        self.width = logits.shape[1]
        self.identity = fingerprint(self.weights, outputs, code, attributes)


def _refuse_original(module: nn.Module, _inputs: object) -> None:
    raise FovealError(
        f"A copy of the model still runs the original's {type(module).__name__}, so Foveal cannot "
        "work without touching your model. This happens if forward is a lambda, or uses a global "
        "variable. Write a torch.nn.Module whose forward reaches every layer through self."
    )


def _one_channel(_model: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return inputs[0].mean(dim=1, keepdim=True), *inputs[1:]


def _attributes_of(module: nn.Module) -> dict[str, str]:
    """Return a module's switches and constants. One may change its maps and none of its outputs."""
    classes = (vars(base) for base in reversed(type(module).__mro__))
    named = {name: value for own in (*classes, vars(module)) for name, value in own.items()}
    return {
        name: repr(value)
        for name, value in named.items()
        if isinstance(value, int | float | str) and not name.startswith("__")
    }


def _code_of(kind: type) -> list[object]:
    """The compiled methods of a user's own class, which a notebook keeps in no file."""
    own = (base for base in kind.__mro__ if library_of(base) not in _LIBRARIES)
    codes = [f.__code__ for base in own for f in vars(base).values() if hasattr(f, "__code__")]
    plain = int | float | str
    return [
        kind.__name__,
        *(
            (c.co_code.hex(), c.co_names, [repr(v) for v in c.co_consts if isinstance(v, plain)])
            for c in codes
        ),
    ]
