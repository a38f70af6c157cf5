"""`foveal.explain`: heatmaps of prepared images, or of pictures that it prepares itself."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from foveal.api.images import SavedInputs, list_images
from foveal.data.geometry import shape_of, size_in_words
from foveal.data.pixels import PixelSettings
from foveal.data.reading import read_all
from foveal.errors import FovealError
from foveal.heatmaps.arguments import checked_images
from foveal.heatmaps.cams import GradCAM
from foveal.heatmaps.choice import choose
from foveal.heatmaps.engine import BATCH_SIZE, Explainer
from foveal.heatmaps.method import Method
from foveal.heatmaps.result import Heatmaps
from foveal.how_to import Door, advising
from foveal.models import assumptions
from foveal.models.adapters import as_model, for_task
from foveal.models.declared import Source
from foveal.models.input_settings import given_input
from foveal.models.inputs import InputSpec
from foveal.models.model import Model
from foveal.models.needs import Refusal
from foveal.models.threads import yielding_cores
from foveal.pipeline.input_check import check_input
from foveal.progress import Reporter

_USUAL = (GradCAM(),)


@advising(Door.PYTHON)
@yielding_cores()
def explain(
    model: object,
    images: Tensor | ArrayLike | Sequence[Any],
    *,
    methods: Sequence[str | Method] | str | Method | None = None,
    target: int | ArrayLike | None = None,
    layer: str | None = None,
    precision: str = "auto",
    size: int | tuple[int, int] | None = None,
    channels: str | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    batch_size: int = BATCH_SIZE,
    output: str | int | None = None,
    task: str | None = None,
    returns: str | None = None,
) -> Heatmaps:
    """Draw heatmaps of a classifier, on the device where it is, and leave it as it was.

    Args:
        images: (N, C, H, W), normalized as the model expects. Or paths, PIL images or uint8
            arrays, which are prepared and checked as in `foveal.audit`.
        methods: Names, or method objects that hold options. By default Grad-CAM, or else the
            methods that the model allows.
        target: The class to explain, for all images or for each. By default the predicted one.
            For the other tasks: a cut, a finding, or 0 for a higher value and 1 for a lower one.
        layer: A module's dotted name, "last-conv", or "last:NAME" for the last module so named.
            By default the architecture's own.
        precision: "auto" runs the shared pass in float32, and masked passes in bfloat16 where
            the hardware has it. "fp32" and "bf16" hold for all passes.
        size, channels, mean, std: The model's input, as in `foveal.audit`. For normalized images
            they only say what to undo for pictures. By default the model's own.
        batch_size: How many images share a pass. Fewer do if memory runs out.
        output: Where the model returns several tensors, the position or key of the logits.
        task: "classes", "ordinal", "multilabel" or "regression". By default what Foveal trained
            the model for, and else classes.
        returns: "logits", "probabilities", "cuts" or "value". Needed only where Foveal asks.
    """
    are_pictures = _are_pictures(images)
    given = given_input(size, channels, mean, std, any_scale=not are_pictures)
    network = for_task(as_model(model, output), task, returns, precision)
    network, tensor = (_prepared if are_pictures else _as_prepared)(network, images, given)
    if methods is not None:
        return Explainer(network, methods, layer).explain(tensor, target, batch_size)
    with suppress(Refusal):  # tried first, since choosing costs a pass
        return Explainer(network, _USUAL, layer).explain(tensor, target, batch_size)
    choice = choose(network, _USUAL, tensor[:1], layer)
    maps = Explainer(network, choice.of(_USUAL), layer).explain(tensor, target, batch_size)
    return replace(maps, assumptions=maps.assumptions | choice.assumptions)


def _are_pictures(images: object) -> bool:
    """Say whether these are paths, PIL images or arrays of whole numbers, as `audit` takes them."""
    if not isinstance(images, list | tuple | pd.Series | np.ndarray) or not len(images):
        return False
    first = next(iter(images))
    is_array = isinstance(first, np.ndarray) and first.dtype.kind == "u"
    return is_array or isinstance(first, str | PathLike | Image.Image)


def _prepared(model: Model, pictures: Any, given: dict[str, Any]) -> tuple[Model, Tensor]:
    """Return the model with its settled and checked input, and the pictures as that input."""
    model = replace(model, spec=model.settle_input(given))
    with tempfile.TemporaryDirectory() as folder:
        _, records = list_images(list(pictures), None, None, None, SavedInputs(Path(folder)))
        pixels = PixelSettings(pixel_range=model.card.pixel_range if model.card else None)
        records = pixels.checked(records)
        said = assumptions.of_input(model.spec) | check_input(model, records)
        steps = model.spec.steps
        made = list(read_all(Reporter(), "", records, lambda i: steps.picture(records[i].read())))
    images = model.spec.images(np.stack(made), torch.device("cpu"))
    return replace(model, assumptions=model.assumptions | said), images


def _as_prepared(model: Model, images: Any, given: dict[str, Any]) -> tuple[Model, Tensor]:
    """Return the model with the colors in which these images were prepared, and their tensor."""
    images = checked_images(images)
    if shape_of(given.get("size", shape := images.shape[2:])) != shape:
        raise FovealError(
            f"The images are prepared already, at {size_in_words(shape)}. Leave size out, or give "
            "paths, PIL images or uint8 arrays."
        )
    spec = InputSpec.of_prepared([(Source.GIVEN, given), *model.declared()])
    return replace(model, spec=spec), images
