"""A classifier's head: the layers that give one output for each class."""

from torch import nn

from foveal.errors import FovealError

_LAYERS = (nn.Linear, nn.Conv2d)


class HiddenLayerHead(nn.Sequential):
    pass


def head_names(model: nn.Module) -> list[str]:
    """Return the modules that were made for the classes. A distilled model averages two."""
    names = {module: name for name, module in model.named_modules()}
    if deep := [name for module, name in names.items() if isinstance(module, HiddenLayerHead)]:
        return deep
    given = model.get_classifier() if hasattr(model, "get_classifier") else model  # type: ignore[operator]
    found = []
    for holder in given if isinstance(given, tuple) else [given]:
        layers = [layer for layer in holder.modules() if isinstance(layer, _LAYERS)]
        own = [names[m] for m in [m for m in layers if isinstance(m, nn.Linear)] or layers]
        found += own[-2:] if own and "dist" in own[-1] else own[-1:]
    if not found:  # a saved graph has its layers' weights, but not their classes
        matrices = [name for name, weight in model.named_parameters() if weight.ndim > 1]
        found = [name.rpartition(".")[0] for name in matrices[-1:]]
    if not found:
        raise FovealError(f"{type(model).__name__} has no head. Choose another backbone.")
    return found


def last_layer(model: nn.Module) -> str:
    """Return the name of the layer whose weight has one row for each output."""
    head = head_names(model)[-1]
    modules = model.get_submodule(head).named_modules(prefix=head)
    return [name for name, module in modules if isinstance(module, _LAYERS)][-1]


def replace_heads(model: nn.Module, outputs: int) -> None:
    for name in head_names(model):
        old = model.get_submodule(name)
        model.set_submodule(
            name, _like(old, model.get_parameter(f"{name}.weight").shape[1], outputs)
        )


def deepen_head(model: nn.Module, name: str, hidden: int, dropout: float) -> None:
    old = model.get_submodule(name)
    outputs, features = model.get_parameter(f"{name}.weight").shape[:2]
    first, last = _like(old, features, hidden), _like(old, hidden, outputs)
    model.set_submodule(name, HiddenLayerHead(first, nn.ReLU(), nn.Dropout(dropout), last))


def _like(old: nn.Module, inputs: int, outputs: int) -> nn.Module:
    return (
        nn.Conv2d(inputs, outputs, 1) if isinstance(old, nn.Conv2d) else nn.Linear(inputs, outputs)
    )
