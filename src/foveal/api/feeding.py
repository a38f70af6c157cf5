"""Settle how images reach the user's model: their size, their preprocessing and normalization."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from foveal.api.images import SavedInputs
from foveal.api.own_function import OwnFunction
from foveal.data.geometry import shape_of, size_in_words
from foveal.data.images.crop import Crop
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.errors import FovealError, counted
from foveal.models import assumptions
from foveal.models.declared import Source
from foveal.models.in_memory import ModelInMemory
from foveal.models.inputs import InputSpec, Normalization
from foveal.progress import Reporter

_TRIED = 4
#: Rounding is tried on this many images. It may move an output by this much, or by this share of
#: the output's standard deviation over them if that is more.
_ROUNDED, _TOLERANCE = 16, 0.05


@dataclass(frozen=True)
class Feeding:
    inputs: InputSpec
    records: list[Record]
    notes: list[str] = field(default_factory=list)

    def first_inputs(self, count: int = _TRIED) -> Tensor:
        """Prepare the images with the first names, so that their order changes nothing."""
        first = sorted(self.records, key=lambda record: record.image)[:count]
        steps = self.inputs.steps
        pictures = read_all(Reporter(), "", first, lambda i: steps.apply(first[i].read())[0])
        return self.inputs.images(np.stack(list(pictures)), torch.device("cpu"))


def by_foveal(model: ModelInMemory, records: list[Record], given: dict[str, Any]) -> Feeding:
    """Feed the model by Foveal's own steps. `given` may also have the keys of `[preprocessing]`."""
    inputs = model.settle_input(given)
    model.assume(
        assumptions.PREPROCESSING,
        f"{inputs.size_sentence()} Foveal resized each image itself, in the way "
        f"'{inputs.steps.resize}'. If the model was trained with other steps, give them as "
        "preprocess.",
    )
    model.assume(assumptions.NORMALIZATION, inputs.normalization_sentence())
    return Feeding(inputs, records)


def by_function(
    model: ModelInMemory,
    records: list[Record],
    given: dict[str, Any],
    function: Callable[[Image.Image], Any],
    saved: SavedInputs,
    reporter: Reporter,
) -> Feeding:
    """Feed the model by the user's function, which replaces all of Foveal's steps."""
    own = OwnFunction(function, records, reporter, bgr=given.get("channels") == "bgr")
    if shape_of(given.get("size", own.shape)) != own.shape:
        raise FovealError(f"preprocess returns {size_in_words(own.shape)}. Leave size out.")
    inputs = model.settle_input(given | {"size": own.shape})
    to_bytes, is_exact = own.normalization()
    if own.gives_bytes:
        to_bytes = Normalization((0,) * 3, (1,) * 3)
    else:
        channels = inputs.normalization.channels
        order = slice(None, None, -1 if channels == "bgr" else 1)
        found = Normalization(to_bytes.mean[order], to_bytes.std[order], channels)
        for key in given.keys() & {"mean", "std"}:
            if not np.allclose(given[key], getattr(found, key), atol=1e-3):
                raise FovealError(
                    f"preprocess returns floats, which the model gets as they are, and they do not "
                    f"fit the {key} that you gave. Leave {key} out, and normalize in preprocess."
                )
        sources = dict.fromkeys(("mean", "std"), Source.FUNCTION)
        inputs = replace(inputs, normalization=found, sources={**inputs.sources, **sources})
    model.assume(assumptions.NORMALIZATION, inputs.normalization_sentence())
    if own.untraced:
        changed, note = _without_originals(own, records, to_bytes, saved)
        feeding = Feeding(replace(inputs, steps=Preprocessing(size=own.shape)), changed, [note])
        said = "Its results stood in for the original images."
    else:
        feeding = Feeding(replace(inputs, steps=own.steps(to_bytes)), records)
        said = "Marks that were planted in each image showed how it scales, crops and pads."
    if not (is_exact or own.gives_bytes):
        said += f" {_checked_rounding(model, own, records, feeding)}"
    model.assume(assumptions.PREPROCESSING, f"The function preprocess was applied. {said}")
    return feeding


def _checked_rounding(
    model: ModelInMemory, own: OwnFunction, records: list[Record], feeding: Feeding
) -> str:
    """Say how far storing the function's results as bytes moves the outputs, or stop if far."""
    first = sorted(records, key=lambda record: record.image)[:_ROUNDED]
    inputs = torch.tensor(np.stack([own.run(one.read()) for one in first])).permute(0, 3, 1, 2)
    reordered = replace(feeding.inputs.normalization, mean=(0,) * 3, std=(1,) * 3)
    exact = model.logits(reordered.apply(inputs).contiguous())
    change = (exact - model.logits(feeding.first_inputs(_ROUNDED))).abs()
    said = (
        "The results of preprocess were rounded to 256 levels, which changed the model's "
        f"outputs for {len(first)} images by up to {change.max():.2g}."
    )
    if (change > _TOLERANCE * exact.std(dim=0, correction=0).clamp(min=1)).any():
        raise FovealError(
            f"{said} That is too much. Let preprocess end with ToTensor(), or with one mean and "
            "std for all images. Move any later step, such as standardizing each image, into the "
            "model's forward."
        )
    return said


def _without_originals(
    own: OwnFunction, records: list[Record], to_bytes: Normalization, saved: SavedInputs
) -> tuple[list[Record], str]:
    """Return records of the function's results, and the note that says why they are needed."""
    (cause,) = counted(
        own.untraced, "images are changed by preprocess in a way that no mask can follow"
    )
    cause = f"{cause} It flips, turns or warps them, or cuts their middle away."
    if any(record.masks for record in records):
        raise FovealError(
            f"{cause} Masks can follow only scaling, cropping, padding and changes of color. Apply "
            "the other steps to the images and the masks yourself, or leave the masks out."
        )
    pictures = (Image.fromarray(own.picture(record.read(), to_bytes)[0]) for record in records)
    changed = [
        replace(r, path=saved.add(one), crop=Crop())
        for r, one in zip(records, pictures, strict=True)
    ]
    saved.save()
    note = f"{cause} So the report and any raters see its results, and not the original images."
    return changed, note
