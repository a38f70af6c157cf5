"""Settle how images reach the user's model: their size, their preprocessing and normalization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from foveal.api.images import SavedInputs
from foveal.api.own_function import OwnFunction
from foveal.data.crop import Crop
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.errors import FovealError, counted
from foveal.models import assumptions
from foveal.models.in_memory import ModelInMemory
from foveal.models.inputs import Normalization, as_tensor
from foveal.options import validated
from foveal.progress import Reporter

_TRIED = 4
#: Rounding is tried on this many images. It may move an output by this much, or by this share of
#: the output's standard deviation over them if that is more.
_ROUNDED, _TOLERANCE = 16, 0.05


@dataclass(frozen=True)
class Feeding:
    steps: Preprocessing
    normalization: Normalization
    records: list[Record]
    notes: list[str] = field(default_factory=list)

    def first_inputs(self, count: int = _TRIED) -> Tensor:
        """Of the first names, so that the order of the images changes nothing."""
        first = sorted(self.records, key=lambda record: record.image)[:count]
        pictures = read_all(Reporter(), "", first, lambda i: self.steps.apply(first[i].read())[0])
        return self.normalization.apply(as_tensor(np.stack(list(pictures)), torch.device("cpu")))


def by_foveal(
    model: ModelInMemory, records: list[Record], given: dict[str, Any], steps: dict[str, Any]
) -> Feeding:
    """`given` has the user's `size`, `mean` and `std`, and `steps` their `[preprocessing]`."""
    declared = model.declared()
    size = _side(given.get("size", steps.get("size")))
    own = model.card.preprocessing.model_dump() if model.card else {}
    written = own | steps | {"size": size or declared.size or Preprocessing().size}
    chosen = validated(Preprocessing, written)
    model.find_channels(chosen.size)
    source = "was given" if size else "is the model's own" if declared.size else "was assumed"
    model.assume(
        assumptions.PREPROCESSING,
        f"The size of {chosen.size} pixels {source}. Foveal resized each image itself, in the way "
        f"'{chosen.resize}'. If the model was trained with other steps, give them as preprocess.",
    )
    chosen = chosen.model_copy(update={"gray": True}) if model.takes_gray else chosen
    return Feeding(chosen, _normalization(model, given), records)


def by_function(
    model: ModelInMemory,
    records: list[Record],
    given: dict[str, Any],
    function: Callable[[Image.Image], Any],
    saved: SavedInputs,
    reporter: Reporter,
) -> Feeding:
    own = OwnFunction(function, records, reporter)
    if _side(given.get("size")) not in (None, own.size):
        raise FovealError(f"preprocess returns {own.size} pixels. Leave size out.")
    model.find_channels(own.size)
    to_bytes, is_exact = own.normalization()
    if own.gives_bytes:
        to_bytes, normalization = Normalization((0,) * 3, (1,) * 3), _normalization(model, given)
    else:
        normalization = to_bytes
        for key in given.keys() & {"mean", "std"}:
            if not np.allclose(_three(key, given[key]), getattr(to_bytes, key), atol=1e-3):
                raise FovealError(
                    f"preprocess returns floats, which the model gets as they are, and they do not "
                    f"fit the {key} that you gave. Leave {key} out, and normalize in preprocess."
                )
        said = assumptions.normalization_sentence(
            to_bytes, (), "found in the results of preprocess"
        )
        model.assume(assumptions.NORMALIZATION, said)
    if own.untraced:
        feeding = _without_originals(own, records, to_bytes, saved)
        said = "Its results stood in for the original images."
    else:
        feeding = Feeding(own.steps(to_bytes), to_bytes, records)
        said = "Marks that were planted in each image showed how it scales, crops and pads."
    feeding = replace(feeding, normalization=normalization)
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
    exact = model.logits(inputs.contiguous())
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
) -> Feeding:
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
    return Feeding(Preprocessing(size=own.size), to_bytes, changed, [note])


def _normalization(model: ModelInMemory, given: dict[str, Any]) -> Normalization:
    declared = model.declared()
    values = {
        k: _three(k, given.get(k, getattr(declared.normalization, k))) for k in ("mean", "std")
    }
    if model.takes_gray:
        values = {key: (round(float(np.mean(three)), 6),) * 3 for key, three in values.items()}
    if min(values["std"]) <= 0 or max(values["mean"]) > 1:
        raise FovealError(
            "mean and std are for pixel values from 0 to 1, and std must be above 0. If yours are "
            "for 0 to 255, divide them by 255."
        )
    found = Normalization(**values)
    said = assumptions.normalization_sentence(found, given, declared.source)
    model.assume(assumptions.NORMALIZATION, said)
    return found


def _three(name: str, values: float | Sequence[float]) -> tuple[float, ...]:
    try:
        return tuple(np.broadcast_to(np.asarray(values, float).ravel(), 3).tolist())
    except ValueError:
        raise FovealError(
            f"{name} must be one number, or three: for red, green and blue."
        ) from None


def _side(size: Any) -> int | None:
    if len(sides := set(np.ravel(size).tolist())) != 1:
        raise FovealError(f"size is {size}, and Foveal's images are square. Give one number.")
    return sides.pop()
