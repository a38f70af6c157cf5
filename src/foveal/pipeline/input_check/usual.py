"""The usual normalizations, and the lines by which a user gives them."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from foveal import how_to
from foveal.models.card import IMAGENET_MEAN, IMAGENET_STD
from foveal.models.declared import Source
from foveal.models.input_settings import three_numbers
from foveal.models.inputs import InputSpec, Normalization

_BYTES = Fraction(1, 255)
#: 103.939, 116.779 and 123.68 of 255, for blue, green and red.
_CAFFE_MEAN = 0.407604, 0.457957, 0.48502
_USUAL: dict[str, tuple[Any, Any]] = {
    "ImageNet's values": (IMAGENET_MEAN, IMAGENET_STD),
    "0 to 1": (0, 1),
    "-1 to 1": (0.5, 0.5),
    "0 to 255": (0, _BYTES),
    "Caffe's means": (_CAFFE_MEAN, _BYTES),
}


@dataclass(frozen=True)
class Choice:
    name: str
    spec: InputSpec
    #: The settings that give it, indented and in the form of the user's door.
    lines: str


def choices(spec: InputSpec) -> tuple[Choice, list[Choice]]:
    """Return the assumed normalization, and the usual ones that differ from it."""
    usual = [_choice(name, spec, *values) for name, values in _USUAL.items()]
    own = spec.normalization
    same = (one for one in usual if _are_same(one.spec.normalization, own))
    lines = how_to.to_paste(mean=tuple(own.mean), std=tuple(own.std))
    assumed = next(same, Choice("the backbone's usual values", spec, lines))
    return replace(assumed, spec=spec), [one for one in usual if one is not assumed]


def _choice(name: str, spec: InputSpec, mean: Any, std: Any) -> Choice:
    channels, order = spec.normalization.channels, {}
    if channels == "gray":
        mean, std = (round(float(np.mean(v)), 6) if np.ndim(v) else v for v in (mean, std))
    elif mean == _CAFFE_MEAN and channels == "rgb":
        if spec.source("channels") is Source.ASSUMED:
            order["channels"] = channels = "bgr"
        else:
            mean = mean[::-1]
    normalization = Normalization(three_numbers(mean), three_numbers(std), channels)
    lines = how_to.to_paste(mean=mean, std=std, **order)
    return Choice(name, replace(spec, normalization=normalization), lines)


def _are_same(one: Normalization, other: Normalization) -> bool:
    values = [one.mean, one.std], [other.mean, other.std]
    return one.channels == other.channels and np.allclose(*values, atol=1e-5)
