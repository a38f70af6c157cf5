"""Choose the layers whose maps, added up, are those of the whole model."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from torch import Tensor, nn
from torch.jit import ScriptModule

from foveal.errors import FovealError, suggest
from foveal.models.families import backbone_layers
from foveal.models.families.base import Family
from foveal.models.needs import CannotGive
from foveal.models.whole.grids import Grid, grid_of
from foveal.models.whole.places import MOVES, RESHAPES, Lost, is_spread
from foveal.models.whole.trace import CONVOLUTIONS, Node, Trace, names_operation

#: Joins the names of layers that are read together.
AND = "+"
#: The name of a finer layer becomes part of a folder's name.
_LONGEST_NAME = 120
UNSEEN = Lost("takes the images through code outside of torch, which Foveal cannot follow")


def cannot_place(lost: Lost) -> CannotGive:
    return CannotGive(f"The model {lost.reason}, so a layer's map would not lie on the image.")


def find_layer(family: Family, layer: str | None, images: Tensor) -> str:
    """Resolve what a user gave as a layer. The default one covers the whole model."""
    if layer is None and not _has_one_branch(family, images):
        return Survey(family, images).default_layer()
    if layer == "finer" and (finer := finer_layer(family, images)):
        return finer
    if layer is None or not isinstance(layer, str):
        return family.find_layer(layer, images)
    names = parts_of(layer, family.model)
    if operations := list(filter(names_operation, names)):
        _require_readable(operations, family, images)
    return AND.join(n if n in operations else family.find_layer(n, images) for n in names)


def _require_readable(operations: list[str], family: Family, images: Tensor) -> None:
    """Stop unless each of these operations runs, and its result stays as it came."""
    with Trace(image := images[:1]) as trace:
        family.logits(image)
    nodes = {node.name: node for node in trace.nodes}
    for name in operations:
        if not (node := nodes.get(name)):
            maps = [one.name for one in trace.nodes if one.learned and _is_computed_map(one)]
            hint = suggest(name, maps, f"Its last maps are {', '.join(maps[-5:]) or 'none'}.")
            raise FovealError(f"The model performs no operation '{name}'. {hint}")
        while node in trace.overwritten:
            node = trace.overwritten[node]
        if node.name != name:
            raise FovealError(
                f"The model overwrites the result of '{name}' in place. Name '{node.name}', "
                "which it becomes."
            )


def finer_layer(family: Family, images: Tensor) -> str | None:
    """Return a layer before the default one, whose maps show more detail, or None."""
    if _has_one_branch(family, images):
        finer = family.finer_layer(images)
        if finer or family.is_stock or family.has_own("default_layer"):
            return finer
    try:
        survey = Survey(family, images)
    except CannotGive:
        return None
    is_usual = len(survey.layers) == 1 and not names_operation(survey.default_layer())
    return (is_usual and family.finer_layer(images)) or survey.finer_layer()


def require_one_transformer(family: Family, images: Tensor) -> None:
    """Stop if the family's blocks are only one branch of the model."""
    if _has_one_branch(family, images):
        return
    survey = Survey(family, images)
    tokens = survey.outputs[family.blocks()[0].tokens]
    if not all(any(map(last.follows, tokens)) for last in survey.lasts):
        raise CannotGive("The transformer's blocks are only one branch of the model.")


def parts_of(layer: str, model: nn.Module) -> list[str]:
    """Split the name of several layers, unless it is the name of one module."""
    is_one = AND not in layer or layer in dict(model.named_modules())
    return [layer] if is_one else layer.split(AND)


def _has_one_branch(family: Family, images: Tensor) -> bool:
    """Say whether the family's own default layer is known to cover the model, without a pass."""
    if family.has_own("default_layer") or (family.is_stock and type(family) is not Family):
        return True
    if len(prefixes := [prefix for prefix, _ in backbone_layers(family.model, images)]) != 1:
        return False
    backbone = family.model.get_submodule(prefixes[0].removesuffix("."))
    # All other weights must be one chain of linear layers on the backbone's last features.
    widths = {len(one) for one in list(backbone.parameters())[-4:] if one.ndim}
    for name, weight in family.model.named_parameters():
        if weight.ndim > 1 and not name.startswith(prefixes[0]):
            if weight.ndim > 2 or weight.shape[1] not in widths:
                return False
            widths = {len(weight)}
    return Family(backbone).is_stock


class Survey:
    """One traced pass of one image, which shows the branches that the head reads."""

    def __init__(self, family: Family, images: Tensor) -> None:
        self._trace = Trace(image := images[:1])
        #: What each module returned in each of its calls. One that holds others comes after them.
        self.outputs: dict[str, list[Node]] = defaultdict(list)
        with ExitStack() as hooks:
            for name, module in family.model.named_modules():
                if name and not isinstance(module, ScriptModule):
                    hooks.enter_context(module.register_forward_hook(partial(self._note, name)))
            with self._trace:
                logits = family.logits(image)
        if (head := self._trace.node(logits)) is None:
            raise cannot_place(UNSEEN)
        self.lasts = sorted(last_maps(self._trace, head), key=lambda node: node.bit)
        if not self.lasts:
            raise CannotGive("The model's head reads no layer that has a spatial grid.")
        self._modules = {node: name for name in self.outputs for node in self._last_calls(name)}
        usual = (name for _, name in backbone_layers(family.model, images))
        self._usual = {node: name for name in usual for node in self.outputs[name]}
        #: The layers to read, each with one of its outputs.
        self.layers = {name: node for last in self.lasts for node, name in self._layers_for(last)}

    def default_layer(self) -> str:
        return AND.join(self.layers)

    def finer_layer(self) -> str | None:
        """Name, for each branch, the last map with more cells that all its ways lead through."""
        names = []
        for name, last in self.layers.items():
            finer = [
                node
                for node in self._trace.among(last.history)
                if node.learned and _cells(node) > _cells(last) and self._covers([node], last)
            ]
            named = (self._modules[node] for node in finer if node in self._modules)
            unnamed = (node.name for node in finer if _is_computed_map(node))
            names.append(next(chain(named, unnamed), name))
        layer = AND.join(dict.fromkeys(names))
        return layer if names != list(self.layers) and len(layer) <= _LONGEST_NAME else None

    def _note(self, name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        if (first := first_tensor(output)) is not None and (node := self._trace.node(first)):
            self.outputs[name] = [*self.outputs.pop(name, []), node]

    def _last_calls(self, name: str) -> list[Node]:
        """Return the calls that the module's name stands for."""
        return last_of_views([node for node in self.outputs[name] if is_spread(node)])

    def _covers(self, cut: list[Node], last: Node) -> bool:
        """Say whether all weights that lead to the last map lie before or behind the cut."""
        ways = self._trace.among(last.learned)
        return all(any(one.follows(way) or way.follows(one) for one in cut) for way in ways)

    def _layers_for(self, last: Node) -> list[tuple[Node, str]]:
        """Choose the backbones' usual layers, or else a module, or else the operation itself."""
        history = list(self._trace.among(last.history))
        latest = [node for node in history if node.learned == last.learned]
        gate = next((node for node in latest if _is_gate(node)), None)
        usual = [node for node in self._usual if last.follows(node)]
        if usual and self._covers(usual, last) and not (gate and gate.bit > usual[-1].bit):
            return [(node, self._usual[node]) for node in usual]
        for node in latest:
            if node in self._modules and _cells(node):
                return [(node, self._modules[node])]
            if node is gate:
                break
        computed = next(filter(_is_computed_map, history), last)
        return [(computed, computed.name)]


def last_of_views(calls: list[Node]) -> list[Node]:
    """Return the calls that no other follows: one for each view, even of a shared ReLU."""
    return [one for one in calls if not any(b.follows(one) for b in calls if b is not one)]


def last_maps(trace: Trace, head: Node) -> list[Node]:
    """Walk back from the logits, and return the first feature map on each way."""
    found: dict[Node, Grid] = {}
    waiting, seen = [head], {head}
    while waiting:
        reader = waiting.pop()
        for node in (node for node in reader.inputs if node.learned):
            grid = grid_of(node)
            if isinstance(grid, Lost) and node.operation in (*CONVOLUTIONS, "grid_sampler_2d"):
                raise cannot_place(grid)
            if not isinstance(grid, Grid):
                waiting += [] if node in seen else [node]
                seen.add(node)
            elif reader.operation in ("select", "slice", "index") and len(node.shape) == 3:
                found[_before_attention(trace, node)] = grid
            else:
                found[node] = grid
    # One channel that is computed beside richer features only weighs them, as attention does.
    rich = [node for node, grid in found.items() if grid.channels > 1]
    return [n for n in found if n in rich or not any(n.learned & other.learned for other in rich)]


def first_tensor(output: Any) -> Tensor | None:
    """Return the tensor that stands for a module's output."""
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list) and output:
        output = output[0]
    return output if isinstance(output, Tensor) else None


def _before_attention(trace: Trace, tokens: Node) -> Node:
    """Return what the last attention reads. Later, no class token's gradient reaches a patch."""
    for node in trace.among(tokens.history):
        if "attention" in node.operation or node.operation.endswith("_softmax"):
            projection = next(trace.among(node.learned), tokens)
            earlier = trace.among(projection.history & ~projection.bit)
            return next((one for one in earlier if _is_computed_map(one)), tokens)
    return tokens


def _cells(node: Node) -> int:
    return math.prod(grid.size) if isinstance(grid := grid_of(node), Grid) else 0


def _is_gate(node: Node) -> bool:
    """Say whether it weighs a map, cell by cell, by another that has weights of its own."""
    factors = [one for one in node.inputs if is_spread(one) and one.learned]
    return node.operation == "mul" and len({one.learned for one in factors}) == 2


def _is_computed_map(node: Node) -> bool:
    """Say whether it is a new feature map. Passes differ in how often they rearrange an old one."""
    is_old = node.operation in (*RESHAPES, *MOVES, "clone", "_to_copy", "detach", "alias", "write")
    return (node.operation in ("cat", "stack") or not is_old) and _cells(node) > 0
