"""The one pass: forward through the model, and backward only as far as the earliest tap."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.attention import exposed_attention
from foveal.models.families.base import Family, Grid, no_grid
from foveal.models.flow import Flow
from foveal.models.recording import Attention, Block, Features, Taps


class Recorder:
    """Watches one pass through a borrowed module, and then hands out what the taps saw."""

    def __init__(self, family: Family, taps: Taps, images: Tensor) -> None:
        self.family, self.taps, self.count = family, taps, len(images)
        self.flow = Flow(images)
        #: How often each layer with weights has run, and the one that ran last.
        self.runs, self.latest = Counter[nn.Module](), family.model
        #: How many images the first convolution saw.
        self.entering = 0
        #: The taps whose output is not that of the given images, each with the reason.
        self.strays: dict[str | Block, str] = {}
        self.convolved: list[Grid] = []
        self.outputs: dict[str | Block, Tensor] = {}
        self.norm_inputs: dict[str, Tensor] = {}
        self.gradients: dict[str | Block, Tensor] = {}

    def hooks(self) -> ExitStack:
        model = self.family.model
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, nn.Conv2d | nn.Linear):
                    hooks.enter_context(module.register_forward_hook(self._on_weights))
            hooks.enter_context(self.flow)
            for name in self.taps.layers:
                hook = partial(self._on_layer, name)
                hooks.enter_context(model.get_submodule(name).register_forward_hook(hook))
            for block in self.taps.attention:
                tap = partial(self._on_attention, block)
                hooks.enter_context(exposed_attention(model.get_submodule(block.attention), tap))
            return hooks.pop_all()

    def check_calls(self) -> None:
        """Stop unless each tap has seen the given images, as they were given."""
        taps: list[str | Block] = [*self.taps.layers, *self.taps.attention]
        for tap in taps:
            if tap not in self.outputs:
                raise FovealError(
                    f"The layer '{_name(tap)}' did not run in the model's forward pass. "
                    "Name a module that the model calls, not a list of modules."
                )
            if tap in self.strays:
                raise FovealError(
                    f"The layer '{_name(tap)}' {self.strays[tap]}, so its map would not fit the "
                    "given image. Explain the inner network, on the images as it receives them. Or "
                    "use integrated-gradients or occlusion, which read no layer."
                )

    def backward(self, score: Tensor) -> None:
        taps: dict[str | Block, bool] = {**self.taps.layers, **self.taps.attention}  # type: ignore[dict-item]
        wanted = [tap for tap, gradient in taps.items() if gradient]
        tensors = [self.outputs[tap] for tap in wanted]
        found: Iterable[Tensor | None] = [None] * len(wanted)
        if wanted and score.requires_grad:
            found = torch.autograd.grad(score, tensors, allow_unused=True)
        for tap, gradient in zip(wanted, found, strict=True):
            if gradient is None:
                raise FovealError(
                    f"No gradient reaches the layer '{_name(tap)}': the output does not use it, "
                    "or the model's forward detaches it. Name a layer that feeds the head."
                )
            self.gradients[tap] = gradient.float()

    def features(self, name: str) -> Features:
        def on_grid(tensor: Tensor) -> Tensor:
            return self.family.to_grid(name, tensor.detach().float(), self.convolved)

        if len(self.outputs[name]) != self.count:  # its rows are windows
            raise no_grid(name, self.outputs[name])
        activations = on_grid(self.outputs[name])
        gradients = on_grid(self.gradients[name]) if name in self.gradients else None
        if gradients is not None and not gradients.any() and self.gradients[name].any():
            raise FovealError(
                f"The patches' gradients are zero at '{name}', because after the last attention "
                "the head reads only the class token. Give no layer to use the default, or name "
                "the last block's first norm."
            )
        before = on_grid(self.norm_inputs[name]) if name in self.norm_inputs else activations
        return Features(name, activations, before, gradients)

    def attention(self, block: Block) -> Attention:
        probabilities = self.outputs[block].detach().float()
        weights = relevance = probabilities.mean(dim=1)
        if block in self.gradients:
            relevance = (probabilities * self.gradients[block]).relu_().mean(dim=1)
        tokens = self.family.to_grid(block.tokens, self.outputs[block.tokens], self.convolved)
        grid = tokens.shape[2], tokens.shape[3]
        to_grid = partial(self.family.attention_to_grid, block, grid=grid)
        return Attention(weights, relevance, to_grid)

    def _on_weights(self, module: nn.Module, _inputs: Any, output: Tensor) -> None:
        self.runs[module] += 1
        self.latest = module
        if isinstance(module, nn.Conv2d):
            self.convolved.append((output.shape[-2], output.shape[-1]))
            self.entering = self.entering or len(output)

    def _note_call(self, tap: str | Block, output: Tensor) -> None:
        """Note a tap that misses the given images. A ReLU may run twice, but a network may not."""
        if tap in self.outputs and self.runs[self.latest] > 1:
            self.strays[tap] = "runs more than once, as with test-time flips or a pair of images"
        elif self.entering not in (0, self.count):
            self.strays[tap] = (
                f"sees {self.entering} flips, crops or tiles of {self.count} image(s)"
            )
        elif self.flow.of(output).moved:
            self.strays[tap] = "sees the images only mirrored, turned, cropped or padded"

    def _on_layer(self, name: str, module: nn.Module, inputs: Any, output: Any) -> Any:
        """Keep the output, and hand on a copy, which an in-place operation may overwrite."""
        first = output if isinstance(output, Tensor) else output[0]
        if name in self.outputs and first.shape[2:].numel() == 1:  # used again, in the head
            return output
        self._note_call(name, first)
        if isinstance(module, nn.LayerNorm):
            self.norm_inputs[name] = inputs[0].detach()
        copy = self._keep(name, first, gradient=self.taps.layers[name]).clone()
        if isinstance(output, Tensor):
            return copy
        if isinstance(output, dict):  # a `transformers` output record
            output[next(iter(output))] = copy
            return output
        return (copy, *output[1:])

    def _on_attention(self, block: Block, probabilities: Tensor) -> Tensor:
        self._note_call(block, probabilities)
        if self.taps.attention[block]:
            return self._keep(block, probabilities, gradient=True)
        self.outputs[block] = probabilities.detach().mean(dim=1, keepdim=True)
        return probabilities

    def _keep(self, tap: str | Block, tensor: Tensor, *, gradient: bool) -> Tensor:
        if gradient and not tensor.requires_grad:
            torch.set_grad_enabled(True)  # a linear probe runs its backbone under no_grad
            tensor = tensor.detach().requires_grad_()
        self.outputs[tap] = tensor
        return tensor


def _name(tap: str | Block) -> str:
    return tap if isinstance(tap, str) else tap.attention
