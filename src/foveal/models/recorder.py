"""The one pass: forward through the model, and backward only as far as the earliest tap."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.attention import exposed_attention
from foveal.models.families.base import Family, Grid, no_grid
from foveal.models.needs import CannotGive
from foveal.models.recording import Attention, Block, Features, Taps
from foveal.models.whole.branches import UNSEEN, cannot_place, first_tensor, last_of_views, parts_of
from foveal.models.whole.frames import Frames
from foveal.models.whole.grids import grid_of
from foveal.models.whole.joining import Part, added, joined
from foveal.models.whole.places import Lost, is_spread
from foveal.models.whole.trace import Node, Trace, names_operation


@dataclass(eq=False)
class _Call:
    """What a tap saw in one call. A model may call a layer once for each view of the images."""

    output: Tensor
    node: Node | None
    before_norm: Tensor | None = None
    gradient: Tensor | None = None


class Recorder:
    """Watches one pass through a borrowed module, and then hands out what the taps saw."""

    def __init__(self, family: Family, taps: Taps, images: Tensor, *, checks: bool = True) -> None:
        """With `checks`, exposed attention is compared with the model's own."""
        self.family, self.taps, self.shape, self._checks = family, taps, images.shape, checks
        self._parts = {layer: parts_of(layer, family.model) for layer in taps.layers}
        #: Each module, operation and block to watch, with whether it needs its gradient.
        self._wanted: dict[str | Block, bool] = {}
        for layer, names in self._parts.items():
            self._wanted |= {n: taps.layers[layer] or self._wanted.get(n, False) for n in names}
        self._wanted |= taps.attention.items()
        operations = [tap for tap in self._wanted if isinstance(tap, str) and names_operation(tap)]
        is_traced = operations or (self._wanted and not family.is_stock)
        self._trace = Trace(images, operations) if is_traced else None
        self._convolved: list[Grid] = []
        self._calls: dict[str | Block, list[_Call]] = defaultdict(list)
        self._head: Node | None = None

    def hooks(self) -> ExitStack:
        model = self.family.model
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, nn.Conv2d):
                    hooks.enter_context(module.register_forward_hook(self._on_convolution))
            for tap in self._wanted:
                if isinstance(tap, Block):
                    module, keep = model.get_submodule(tap.attention), self._on_attention
                    hooks.enter_context(
                        exposed_attention(module, partial(keep, tap), checks=self._checks)
                    )
                elif not names_operation(tap):
                    hook = partial(self._on_layer, tap)
                    hooks.enter_context(model.get_submodule(tap).register_forward_hook(hook))
            if self._trace:
                hooks.enter_context(self._trace)
            return hooks.pop_all()

    def choose_calls(self, logits: Tensor) -> None:
        """Keep the calls that show the given images, and stop if a tap has none."""
        if self._trace:
            self._head = self._trace.node(logits)
            for name, (node, tensor) in self._trace.kept.items():
                self._calls[name] = [_Call(tensor, node)]
        for tap in self._wanted:
            if not (calls := self._calls[tap]):
                raise FovealError(
                    f"The layer '{_name(tap)}' did not run in the model's forward pass. "
                    "Name a module that the model calls, not a list of modules."
                )
            self._calls[tap] = self._of_views(calls) if self._trace else calls[-1:]

    def backward(self, score: Tensor) -> None:
        wanted = [
            (t, call) for t, needs in self._wanted.items() if needs for call in self._calls[t]
        ]
        nested = any(map(self._nested, self._parts))
        found: Iterable[Tensor | None] = [None] * len(wanted)
        if wanted and score.requires_grad:
            outputs = [call.output for _, call in wanted]
            found = torch.autograd.grad(score, outputs, None, nested, allow_unused=True)
        for (tap, call), gradient in zip(wanted, found, strict=True):
            if gradient is None:
                raise CannotGive(
                    f"No gradient reaches the layer '{_name(tap)}': the output does not use it, "
                    "or the model's forward detaches it."
                )
            call.gradient = gradient

    def features(self, layer: str) -> Features:
        direct = self._direct_gradients(layer)
        parts = [
            self._part(name, call, direct.get(call, call.gradient))
            for name in self._parts[layer]
            for call in self._calls[name]
        ]
        return joined(layer, parts, self.shape)

    def attention(self, block: Block) -> Attention:
        calls, tokens = self._calls[block], self._calls[block.tokens]
        parts = [self._part(block.tokens, call, None) for call in tokens]
        if len({part.size for part in parts}) > 1:
            raise CannotGive("The model's attention runs on views of different sizes.")
        weights = relevance = torch.cat(
            [call.output.detach().float().mean(dim=1) for call in calls]
        )
        if self.taps.attention[block]:
            products = (call.output.detach().float() * call.gradient for call in calls)  # type: ignore[operator]
            relevance = torch.cat([product.relu_().mean(dim=1) for product in products])

        def to_grid(links: Tensor) -> Tensor:
            maps = self.family.attention_to_grid(block, links, parts[0].size)
            return added(maps, parts, self.shape)

        return Attention(weights, relevance, to_grid)

    def _of_views(self, calls: list[_Call]) -> list[_Call]:
        """Return the last call for each view. A ReLU may run at several depths, and in the head."""
        if not (nodes := {call: call.node for call in calls if call.node}):
            raise cannot_place(UNSEEN)
        used = {call: n for call, n in nodes.items() if not self._head or self._head.follows(n)}
        maps = {call: node for call, node in used.items() if is_spread(node)} or used or nodes
        lasts = last_of_views(list(maps.values()))
        return [call for call, node in maps.items() if node in lasts]

    def _nested(self, layer: str) -> list[tuple[_Call, _Call]]:
        """Return the pairs of a layer's calls of which the second feeds the first, latest first."""
        calls = [call for name in self._parts[layer] for call in self._calls[name]]
        nodes = {call: call.node for call in calls if call.node and self.taps.layers[layer]}
        order = sorted(nodes, key=lambda call: nodes[call].bit, reverse=True)
        return [(a, b) for a in order for b in order if a is not b and nodes[a].follows(nodes[b])]

    def _direct_gradients(self, layer: str) -> dict[_Call, Tensor]:
        """Where the head reads several depths, count at each only what goes to the head from it."""
        direct: dict[_Call, Tensor] = {}
        for later, earlier in self._nested(layer):
            passed = direct.get(later, later.gradient)
            (through,) = torch.autograd.grad(
                later.output, earlier.output, passed, retain_graph=True, materialize_grads=True
            )
            direct[earlier] = direct.get(earlier, earlier.gradient) - through  # type: ignore[operator]
        return direct

    def _part(self, name: str, call: _Call, gradient: Tensor | None) -> Part:
        grid = grid_of(call.node) if call.node else None
        if isinstance(grid, Lost):
            raise cannot_place(grid)
        is_traced = self._trace and not self.family.has_own("to_grid")
        if not grid and (is_traced or len(call.output) != self.shape[0]):  # as with windows
            raise no_grid(name, call.output)

        def on_grid(tensor: Tensor) -> Tensor:
            if grid and is_traced:
                return grid.maps(tensor.detach().float())
            return self.family.to_grid(name, tensor.detach().float(), self._convolved)

        activations = on_grid(call.output)
        gradients = None if gradient is None else on_grid(gradient)
        if gradients is not None and not gradients.any() and gradient.any():  # type: ignore[union-attr]
            raise FovealError(
                f"The patches' gradients are zero at '{name}', because after the last attention "
                "the head reads only the class token. Give no layer to use the default, or name "
                "the last block's first norm."
            )
        before = activations if call.before_norm is None else on_grid(call.before_norm)
        frames = grid.frames if grid else Frames.of_images(self.shape[0])
        return Part(frames, activations, before, gradients)

    def _on_convolution(self, _module: nn.Module, _inputs: Any, output: Tensor) -> None:
        self._convolved.append((output.shape[-2], output.shape[-1]))

    def _on_layer(self, name: str, module: nn.Module, inputs: Any, output: Any) -> Any:
        """Keep the output, and hand on a copy, which an in-place operation may overwrite."""
        first = first_tensor(output)
        if first is None or (self._calls[name] and first.shape[2:].numel() == 1):  # in the head
            return output
        call = self._keep(name, first)
        if isinstance(module, nn.LayerNorm):
            call.before_norm = inputs[0].detach()
        copy = call.output.clone()
        if isinstance(output, Tensor):
            return copy
        if isinstance(output, dict):  # a `transformers` output record
            output[next(iter(output))] = copy
            return output
        return (copy, *output[1:])

    def _on_attention(self, block: Block, probabilities: Tensor) -> Tensor:
        call = self._keep(block, probabilities)
        if self._wanted[block]:
            return call.output
        call.output = probabilities.detach().mean(dim=1, keepdim=True)
        return probabilities

    def _keep(self, tap: str | Block, tensor: Tensor) -> _Call:
        call = _Call(tensor, self._trace.node(tensor) if self._trace else None)
        if self._wanted[tap] and not tensor.requires_grad:
            torch.set_grad_enabled(True)  # a linear probe runs its backbone under no_grad
            call.output = tensor.detach().requires_grad_()
        self._calls[tap].append(call)
        return call


def _name(tap: str | Block) -> str:
    return tap if isinstance(tap, str) else tap.attention
