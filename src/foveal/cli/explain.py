"""The command `foveal explain`."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveal.cli.console import KINDS, Plugins, names, pairs, reporter
from foveal.cli.own_model import (
    Backbone,
    Channels,
    Classes,
    LabelMean,
    LabelStd,
    Mean,
    ModelOutput,
    Returns,
    Size,
    Std,
    WeightsKey,
    code_to_import,
    given,
    input_keys,
    output_of,
    own,
    split,
)
from foveal.cli.pixels import AllowText, CropShares, PixelRange, pixel_settings
from foveal.errors import FovealError

if TYPE_CHECKING:
    from foveal.models.model import Model


def explain(
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    model: Annotated[
        str,
        typer.Option(
            help="A model file such as model.onnx, a function as in vendor.py:predict, a Foveal "
            "model, a checkpoint, a `transformers` folder, or 'pretrained' for the backbone's "
            "published weights."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A folder: new, empty, or from this command.")],
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "--methods",
            help="Names, repeated or joined by commas. Options follow a colon, as in "
            "score-cam:channels=64. Default: grad-cam, grad-cam++ and layer-cam, or else those "
            "that the model allows.",
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            help="A class, grade or finding, or higher or lower. Default: the prediction."
        ),
    ] = None,
    layer: Annotated[
        str | None, typer.Option(help="The layer to explain, as a module's dotted name.")
    ] = None,
    precision: Annotated[str, typer.Option(help="auto, fp32 or bf16.")] = "auto",
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    crop: CropShares = None,
    pixel_range: PixelRange = None,
    allow_text: AllowText = False,
    plugin: Plugins = None,
    backbone: Backbone = None,
    classes: Classes = None,
    returns: Returns = None,
    label_mean: LabelMean = None,
    label_std: LabelStd = None,
    model_output: ModelOutput = None,
    head_hidden: Annotated[int | None, own("The width of a hidden layer in the head.")] = None,
    preset: Annotated[str | None, own("Preprocess as this preset does.")] = None,
    size: Size = None,
    resize: Annotated[
        str | None, own("stretch, letterbox, or cover, which crops the center.")
    ] = None,
    channels: Channels = None,
    mean: Mean = None,
    std: Std = None,
    backbone_option: Annotated[
        list[str] | None,
        own("An option for the backbone's library, such as global_pool=avg. May be repeated."),
    ] = None,
    weights_key: WeightsKey = None,
    task: Annotated[str | None, own(f"{KINDS} Default: classes.")] = None,
    grades: Annotated[
        str | None, own("For grades that are words: their order, from mildest to worst.")
    ] = None,
) -> None:
    """Draw heatmaps for a few images: overlays, side-by-side sheets and arrays."""
    from foveal.heatmaps.registry import method_from_text
    from foveal.models.files import is_foveal_model
    from foveal.models.hardware import choose_device
    from foveal.models.memory import LESS_MEMORY, needing_memory
    from foveal.pipeline.explain_files import Request, explain_files, find_images
    from foveal.pipeline.input_check import check_input
    from foveal.pipeline.plugins import import_plugins
    from foveal.tasks.returns import implied_kind

    import_plugins(code_to_import(plugin, model))
    task = task or implied_kind(returns, split(classes)) or None
    request = Request([method_from_text(name) for name in names(method)], target, layer, precision)
    order = {"grades": split(grades)} if grades else {}
    if grades and (task != "ordinal" or set(split(grades) or ()) != set(split(classes) or ())):
        raise FovealError("--grades needs --task ordinal, and --classes with the same names.")
    if (scale := given(offset=label_mean, scale=label_std)) and task not in (
        "ordinal",
        "regression",
    ):
        raise FovealError("--label-mean and --label-std need --task ordinal or --task regression.")
    inputs = input_keys(size, channels, mean, std)
    described = {
        "architecture": given(
            backbone=backbone, backbone_options=_options(backbone_option), head_hidden=head_hidden
        ),
        "preprocessing": given(size=inputs.pop("size", None), resize=resize),
        **given(classes=split(classes), returns=returns, **inputs),
        **given(task=None if task in (None, "classes") else {"kind": task} | order | scale),
    }
    network = _open_model(model, described, preset, weights_key or "", output_of(model_output))
    network = replace(
        network, assumes_classes=not (task or classes or is_foveal_model(Path(model)))
    )
    pixels = pixel_settings(crop, pixel_range or network.stored_card.pixel_range, allow_text)
    files = find_images(images, pixels)
    with needing_memory("for the model itself", LESS_MEMORY):
        network = network.to(choose_device(device))
    checked = check_input(network.using(network.stored_card.own_task), files)
    network = replace(network, assumptions=network.assumptions | checked)
    index = explain_files(network, files, request, out, reporter())
    typer.echo(f"{len(index)} images. Start with {out / 'sheets'}")


def _open_model(
    name: str,
    described: dict[str, Any],
    preset: str | None,
    weights_key: str,
    output: int | str | None,
) -> "Model":
    from foveal.config.study_file import read_preset
    from foveal.models.adapters import checkpoint_model, published_model, stored_model
    from foveal.models.card import ModelCard
    from foveal.models.file_formats import format_of
    from foveal.models.files import is_foveal_model
    from foveal.models.function_files import named_function
    from foveal.models.model_file import file_model, function_model
    from foveal.models.wrong_files import known_formats, refuse_wrong_file
    from foveal.options import validated
    from foveal.pipeline.plugins import function_in
    from foveal.tasks.numbers import is_number

    path = Path(name)
    if is_foveal_model(path):
        if preset or weights_key or any(described.values()):
            raise FovealError(
                f"{path} is a Foveal model, and stores its own settings. Remove the options that "
                "are only for other models, such as --backbone and --size."
            )
        return stored_model(path)
    function = named_function(name)
    if name != "pretrained" and not function:
        refuse_wrong_file(path)
    if is_whole := function or format_of(path):
        if weights_key or described["architecture"]:
            typer.echo(f"{path} holds its whole network, so options like --backbone are not used.")
    elif output is not None:
        raise FovealError(f"--model-output is for a file with a whole network ({known_formats()}).")
    elif not path.is_dir() and "backbone" not in described["architecture"]:
        raise FovealError(
            f"{name} is not a Foveal model, so name its architecture, as in --backbone resnet18. "
            f"Only a file with a whole network ({known_formats()}) needs none."
        )
    under = read_preset(preset or "quick").get("preprocessing", {})
    whole = {"classes": ()} | described | {"preprocessing": under | described["preprocessing"]}
    card = validated(ModelCard, whole)
    is_ordinal, worded = card.task.get("kind") == "ordinal", not all(map(is_number, card.classes))
    if is_ordinal and worded and not card.task.get("grades"):
        raise FovealError(
            "--classes gives the order of the outputs. Also list the grades from mildest to worst, "
            "as in --grades none,mild,severe."
        )
    if function:
        return function_model(function_in(*function), card, output)[0]
    if name == "pretrained":
        return published_model(card)
    return file_model(path, card, output) if is_whole else checkpoint_model(path, card, weights_key)


def _options(texts: list[str] | None) -> dict[str, object] | None:
    """Parse values that are written as in a study file, except that text needs no quotes."""
    options: dict[str, object] = {}
    for key, text in pairs(texts or [], "--backbone-option global_pool=avg").items():
        try:
            value = text.lower() if text in ("True", "False") else text
            options[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            options[key] = text
    return options or None
