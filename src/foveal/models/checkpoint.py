"""Open a model that was trained elsewhere."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from torch import nn

from foveal import how_to
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.build import RESCALING, attach_card, build, card_of
from foveal.models.card import ModelCard
from foveal.models.declared import Source, given_in
from foveal.models.files import is_foveal_model, load_model
from foveal.models.heads import last_layer
from foveal.models.inputs import InputSpec
from foveal.models.outputs import Output
from foveal.models.saved_input import saved_with
from foveal.models.weights import WeightsFile
from foveal.tasks import Classes, Ordinal, stored_task
from foveal.tasks.ordinal import cuts_or_grades
from foveal.tasks.returns import check_returns


def load_checkpoint(path: Path, card: ModelCard, weights_key: str = "") -> nn.Module:
    """Load weights for the card's architecture, a `transformers` folder, or a Foveal model.

    If the card names no classes, they take the folder's names, or else numbers. A Foveal model
    keeps its own card.
    """
    if is_foveal_model(path):
        return load_model(path)
    if path.is_dir():
        if not (path / "config.json").is_file():
            raise FovealError(
                f"{path} holds no model. Give a checkpoint file, the folder of one fold in a "
                "results folder's models/, or a folder from save_pretrained."
            )
        architecture = card.architecture.model_copy(update={"backbone": str(path.absolute())})
        return load_published(card.model_copy(update={"architecture": architecture}))
    _require_rescaling(card, path)
    file = WeightsFile(path, weights_key)
    said = [given_in(card), *saved_with(path, file.arguments, card.architecture.backbone)]
    # The weights show their number of outputs, their channels and perhaps their size.
    tried = _shaped(card, InputSpec.settle(said), len(card.classes) or 2)
    model = build(tried)
    usual = card_of(model).model_dump(include={"mean", "std"}) | {"size": _fixed_size(model)}
    shown = {"size": file.size(model)}
    inputs = InputSpec.settle([*said, (Source.BACKBONE, shown), (Source.ASSUMED, usual)])
    if (is_gray := file.is_gray(model)) or inputs.normalization.channels == "gray":
        inputs = inputs.in_gray(1 if is_gray else 3)
    outputs = file.outputs(model, last_layer(model)) or tried.outputs
    if (shaped := _shaped(card, inputs, outputs)) != tried:
        model = build(shaped)
    attach_card(model, inputs.on(card_of(model)))
    loaded = {assumptions.WEIGHTS: file.load(model)}
    assumptions.add_assumptions(model, loaded | assumptions.of_input(inputs))
    return _with_classes(model, path)


def _shaped(card: ModelCard, inputs: InputSpec, outputs: int | None) -> ModelCard:
    """Return the card with all that decides the shapes of the weights."""
    channels = inputs.normalization.channels
    update = {"outputs": outputs, "preprocessing": inputs.steps, "channels": channels}
    return card.model_copy(update=update)


def _fixed_size(model: nn.Module) -> object:
    """Return the size in the name of a backbone from timm that is built for only one."""
    usual = getattr(model, "pretrained_cfg", {})
    return usual["input_size"][1:] if usual.get("fixed_input_size") else None


def _require_rescaling(card: ModelCard, path: Path) -> None:
    architecture = card.architecture
    if (
        architecture.backbone in RESCALING
        and "transform_input" not in architecture.backbone_options
    ):
        line = how_to.backbone_option("transform_input", "true")
        raise FovealError(
            f"{architecture.backbone} may rescale its input itself, and {path} does not say if it "
            f"did. If training began from torchvision's pretrained weights, add {line} and if not, "
            "the same with false."
        )


def load_published(card: ModelCard) -> nn.Module:
    """Load the card's backbone with its published weights, head included."""
    model = build(card, weights="pretrained", own_head=True)
    return _with_classes(model, card.architecture.backbone)


def _with_classes(model: nn.Module, origin: object) -> nn.Module:
    outputs = len(model.get_parameter(f"{last_layer(model)}.weight"))
    names = partial(declared_classes, model)
    attach_card(model, with_named_outputs(card_of(model), origin, outputs, names))
    (reader := Output(model)).expect(card_of(model).own_task, card_of(model).returns)
    assumptions.add_assumptions(model, {assumptions.OUTPUT: reader.sentence(outputs)})
    return model.eval()


def declared_classes(model: nn.Module, count: int) -> list[str]:
    """Return the names that a `transformers` model gives its classes, if they are real ones."""
    declared = getattr(getattr(model, "config", None), "id2label", None) or {}
    names = [declared.get(number, "") for number in range(count)]
    return names if all(names) and len(set(names)) == count and "LABEL_" not in names[0] else []


def with_named_outputs(
    card: ModelCard, origin: object, outputs: int, declared: Callable[[int], list[str]]
) -> ModelCard:
    """Return the card with a name for each output, or refuse names that do not fit.

    `declared` gives the model's own names for a number of classes.
    """
    task = card.own_task
    check_returns(card.returns, task.kind)
    count = max(2, outputs) if isinstance(task, Classes) else outputs
    if isinstance(task, Ordinal):  # its outputs may also be the grade itself, or the cuts
        if outputs > 1 and not (card.classes or card.returns or declared(outputs)):
            raise cuts_or_grades(outputs)
        count = max(3, outputs + (card.returns == "cuts"))
        if card.returns != "cuts" and card.classes and outputs in (1, len(card.classes) - 1):
            count = len(card.classes)
    names = declared(count) or [str(number) for number in range(count)]
    if not task.has_probabilities and not card.classes:
        names = list(stored_task(card.task).outputs) * count
    classes = card.classes or tuple(names)
    if not task.has_probabilities and outputs > 1:
        raise FovealError(f"{origin} has {outputs} outputs, and regression needs one.")
    if (
        len(set(classes)) != count
        or len(classes) != count
        or (outputs == 1 < count - 1 and not card.classes)
    ):
        told = f"has {outputs} output(s)" if card.task else f"tells {count} classes apart"
        if card.returns == "cuts":
            told = f"has {outputs} cuts, which part {count} grades"
        raise FovealError(
            f"{origin} {told}, but the classes given are "
            f"{', '.join(card.classes) or 'none'}. Name each class once, in the order of the "
            "model's outputs." + ("" if card.task else _other_readings(outputs, len(classes)))
        )
    card = card.model_copy(update={"classes": classes, "outputs": outputs})
    if card.task:
        card = card.with_task(card.own_task.for_model(classes, pd.Series(dtype=str), ""))
    return card


def _other_readings(outputs: int, classes: int) -> str:
    """Say how so many outputs could still fit so many classes."""
    if outputs > 1:
        cuts = f" If they are the cuts between those grades, add {how_to.say_returns('cuts')}."
        return cuts if outputs == classes - 1 else ""
    remedy = f"a measured value, add {how_to.name_task('regression')}"
    if classes > 2:
        remedy = f"the grade itself, add {how_to.say_returns('value')}"
    return f" Its one output stands for the second of two classes. If it is {remedy}."
