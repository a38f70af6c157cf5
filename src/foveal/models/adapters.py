"""The ways to get a `Model`: from a user's object, from a file, or newly built."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.models.build import build
from foveal.models.card import IN_FILE, OF_FUNCTION, ModelCard
from foveal.models.checkpoint import load_checkpoint, load_published
from foveal.models.file_formats import copy_in, format_of
from foveal.models.files import (
    is_foveal_model,
    load_model,
    read_assumptions,
    read_card,
    stored_file,
)
from foveal.models.function_model import FunctionModel
from foveal.models.graphs.model import GraphModel
from foveal.models.keras.adapter import KerasModel, KerasScores
from foveal.models.model import Model, PerColor, Trainable
from foveal.models.runtimes.model import RuntimeModel
from foveal.models.torch_model import TorchModel
from foveal.models.wrong_files import known_formats, refuse_wrong_file
from foveal.tasks import DEFAULT_TASK, task_named
from foveal.tasks.returns import check_returns, implied_kind

#: One adapter for each runtime. The first that takes an object is used.
ADAPTERS: list[type[Model]] = [KerasModel, KerasScores, GraphModel, TorchModel, RuntimeModel]


def as_model(
    given: object, output: str | int | None = None, mean: PerColor = None, std: PerColor = None
) -> Model:
    """Return the user's object as a model. The other arguments are those of `foveal.explain`."""
    if isinstance(given, str | PathLike):
        path = Path(given).expanduser()
        if _describes_copy(path):
            return stored_model(path)
        given = read_model_file(path)
    # Functions go last, since many a runtime's model is callable too.
    adapters: list[type[Model]] = [*ADAPTERS, FunctionModel]
    for adapter in adapters:
        if model := adapter.adapt(given, output, mean, std):
            return model
    raise FovealError(
        "The model must be a PyTorch or Keras model, the path of a model file, or a function, "
        f"not {type(given).__name__}."
    )


def read_model_file(path: Path) -> object:
    """Return what the file holds, as an object that one of the adapters takes."""
    refuse_wrong_file(path)
    if file_format := format_of(path):
        return file_format.read(path)
    if not is_foveal_model(path):
        raise FovealError(
            f"{path} is not a Foveal model, nor a file with a whole network ({known_formats()}). "
            "If it holds weights, build the network with your own code, load them into it, and "
            "give that in place of the path."
        )
    return load_model(path)


def carded_file(source: object, card: ModelCard, assumed: dict[str, str]) -> Model:
    """Open a file with a whole network, or a file's function, again once its card is complete."""
    model = as_model(source, card.architecture.backbone_options.get("output")).private_copy("cpu")
    return replace(model.with_card(card), assumptions=dict(assumed))


def stored_model(path: Path) -> Model:
    """Open a model that Foveal stored, from its file or its folder."""
    if card := _describes_copy(file := stored_file(path)):
        if card.architecture.backbone == IN_FILE + OF_FUNCTION:
            raise FovealError(
                f"{path} describes a function, whose code Foveal does not store. Give that "
                "function again, as in vendor.py:predict."
            )
        return carded_file(copy_in(file.parent), card, read_assumptions(file))
    return TorchModel.of(load_model(path))


def _describes_copy(path: Path) -> ModelCard | None:
    """Return the card of a Foveal model whose network is the copy of a user's file."""
    card = read_card(stored_file(path))
    return card if card and card.architecture.is_in_file else None


def checkpoint_model(path: Path, card: ModelCard, weights_key: str = "") -> Model:
    """Open a model that was trained elsewhere. `card` is what the user said of it."""
    if _describes_copy(path):
        return stored_model(path)
    return TorchModel.of(load_checkpoint(path, card, weights_key))


def published_model(card: ModelCard) -> Model:
    return TorchModel.of(load_published(card))


def new_model(card: ModelCard, weights: str = "random", weights_key: str = "") -> Trainable:
    """Build the card's network with a new head. `weights` is "pretrained", "random" or a file."""
    return TorchModel.of(build(card, weights=weights, weights_key=weights_key))


def no_model(outputs: int) -> Model:
    """Return a stand-in that says the same of every image, for controls that read only pictures."""
    return _Indifferent(name="no model", outputs=outputs)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Indifferent(Model):
    outputs: int

    def logits(self, images: Tensor) -> Tensor:
        return torch.zeros(len(images), self.outputs)


def for_task(model: Model, kind: str | None, returns: str | None, precision: str) -> Model:
    """Return the model as the user describes it. Where its card has that task, it has names too."""
    kind = kind or implied_kind(returns) or None
    if model.card and kind in (None, model.card.own_task.kind):
        task = model.card.own_task
    else:
        task = DEFAULT_TASK if kind is None else task_named(kind)
        model = replace(model, assumes_classes=kind is None)
    check_returns(returns, task.kind)
    return replace(model, returns=returns or model.returns).using(task, precision)
