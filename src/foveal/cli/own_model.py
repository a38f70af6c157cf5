"""The options by which `run` and `explain` describe a model that Foveal did not train."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from foveal.cli.console import in_panel
from foveal.errors import FovealError
from foveal.models.function_files import named_function

own = partial(in_panel, "For a model that Foveal did not train")

ModelFile = Annotated[
    Path | None,
    own(
        "Test this model and train none: a file such as model.onnx, a checkpoint, or a function "
        "as in vendor.py:predict."
    ),
]
Backbone = Annotated[
    str | None,
    own("For weights alone: a timm, torchvision:NAME or transformers name."),
]
Classes = Annotated[
    str | None, own("Class names in the order of the model's outputs, joined by commas.")
]
Size = Annotated[
    str | None,
    own("One number of pixels, or HEIGHT,WIDTH as in 128,256. Default: the model's own, or 224."),
]
Channels = Annotated[str | None, own("rgb, bgr or gray. Default: the model's own.")]
Mean = Annotated[
    str | None,
    own("Of pixels from 0 to 1: one number, or three joined by commas. Default: the model's own."),
]
Std = Annotated[str | None, own("Likewise. For pixels from 0 to 255, give --mean 0 --std 1/255.")]
Returns = Annotated[
    str | None, own("Only where Foveal asks: logits, probabilities, cuts or value.")
]
LabelMean = Annotated[
    float | None, own("If one output z stands for the grade or value LABEL_MEAN + LABEL_STD * z.")
]
LabelStd = Annotated[float | None, own("Likewise.")]
WeightsKey = Annotated[
    str | None, own("Which network to use if the file holds several, such as state_dict_ema.")
]
ModelOutput = Annotated[
    str | None, own("Where a model file returns several tensors, the scores' position or name.")
]


def model_keys(
    model: Path | None,
    backbone: str | None,
    classes: str | None,
    inputs: dict[str, Any],
    output: str | None,
) -> dict[str, Any]:
    """Return the options as the keys of a study file's `[model]`."""
    return given(
        checkpoint=model and str(model.expanduser().absolute()),
        backbone=backbone,
        classes=split(classes),
        **inputs,
        output=output_of(output),
    )


def code_to_import(plugins: list[Path] | None, model: Path | str | None) -> list[Path]:
    """Return the plugins, and the file of a function that the command names as its model."""
    function = named_function(model)
    return [*(plugins or []), *(function[:1] if function else [])]


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def split(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def input_keys(
    size: str | None, channels: str | None, mean: str | None, std: str | None
) -> dict[str, Any]:
    """Return the options that describe the model's input, as a card's or a study file's keys."""
    from foveal.models.input_settings import given_input

    if size is not None and not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*)?", size):
        raise FovealError(f"--size is '{size}'. Give one number, or HEIGHT,WIDTH as in 128,256.")
    return given_input(split(size), channels, mean, std)


def output_of(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text
