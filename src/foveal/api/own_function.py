"""Let the user's preprocessing function stand in for Foveal's own steps.

Foveal keeps an image as bytes, with a mean and a standard deviation, and with its place in the
original. All three are found by watching what the function returns.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image
from pydantic import PrivateAttr

from foveal.api.cells import as_array
from foveal.data.geometry import Geometry, Shape, size_in_words
from foveal.data.patches import as_bytes
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.data.tracing import traced
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.models.card import IMAGENET_MEAN, IMAGENET_STD
from foveal.models.input_settings import three_numbers
from foveal.models.inputs import Normalization
from foveal.progress import Reporter
from foveal.stats.arrays import Array

_USUAL = [
    Normalization(IMAGENET_MEAN, IMAGENET_STD),
    Normalization((0.5,) * 3, (0.5,) * 3),
    Normalization((0,) * 3, (1,) * 3),
]
#: A flip with a chance of one half goes unseen in so many calls once in 30,000 times.
_REPEATS = 15
_RANDOM = (
    "preprocess gives another result each time. Give the transform that you use for testing, "
    "without random flips, crops or colors."
)


class OwnFunction:
    """Runs the function on all images once, to learn what it does."""

    def __init__(
        self,
        function: Callable[[Image.Image], Any],
        records: Sequence[Record],
        reporter: Reporter,
        *,
        bgr: bool = False,
    ) -> None:
        """`bgr` says that the model takes blue first, and so that any floats begin with blue."""
        if not callable(function):
            raise FovealError("preprocess must be a function that takes a PIL image.")
        self._function, self._first, self._bgr = function, records[0].read(), bgr
        self.sample = self.run(self._first)
        self.shape: Shape = self.sample.shape[0], self.sample.shape[1]
        if any(not np.array_equal(self.run(self._first), self.sample) for _ in range(_REPEATS)):
            raise FovealError(_RANDOM)
        #: Whether it returns pictures, which are still to be normalized.
        self.gives_bytes = _colors_last(function(self._first.copy())).dtype == np.uint8
        #: The images whose masks could not follow it.
        self.untraced: list[str] = []
        self._geometries, ends = dict[str, Geometry | None](), []
        watched = read_all(
            reporter, "Following preprocess", records, lambda i: self._watch(records[i])
        )
        for number, (key, geometry, own) in enumerate(watched):
            self._geometries[key] = geometry
            if not geometry:
                self.untraced.append(records[number].origin)
            ends.append(own)
        self._low, self._high = np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))

    def run(self, image: Image.Image) -> Array:
        """Return (height, width, 3) floats, red first. Bytes are scaled to run from 0 to 1."""
        try:
            result = self._function(image.copy())
        except Exception as error:  # the user's code can raise anything
            raise FovealError(
                f"preprocess failed on a PIL image in RGB ({type(error).__name__}: {error}). It "
                "must take one such image, as in lambda image: transform(image=np.asarray(image))."
            ) from error
        values = _colors_last(result)
        if values.dtype == np.uint8:
            return (values / 255).astype(np.float32)
        return (values[..., ::-1] if self._bgr else values).astype(np.float32)

    def normalization(self) -> tuple[Normalization, bool]:
        """Return the values that turn its results into bytes, and whether that loses nothing."""
        probed = list(self._probed())
        fitting = [n for n in (*probed, *_USUAL) if self._is_within_bytes(n)]
        for one in fitting:
            if np.abs((levels := _levels(self.sample, one)) - levels.round()).max() < 0.02:
                return one, True
        if fitting and fitting[0] in probed:
            return fitting[0], False
        span = np.maximum(self._high - self._low, 1e-6)
        return Normalization(three_numbers(-self._low / span), three_numbers(1 / span)), False

    def picture(self, image: Image.Image, normalization: Normalization) -> tuple[Array, str]:
        """Return the result as bytes, and the key of its geometry."""
        values = self.run(image)
        return as_bytes(_levels(values, normalization)), _key(image, values)

    def steps(self, normalization: Normalization) -> Preprocessing:
        steps = _Steps(size=self.shape, function=fingerprint(sorted(self._geometries))[:16])
        steps._apply = lambda image: self._apply(image, normalization)
        steps._picture = lambda image: self.picture(image, normalization)[0]
        return steps

    def _apply(self, image: Image.Image, normalization: Normalization) -> tuple[Array, Geometry]:
        picture, key = self.picture(image, normalization)
        if not (geometry := self._geometries.get(key)):
            raise FovealError(_RANDOM)
        return picture, geometry

    def _watch(self, record: Record) -> tuple[str, Geometry | None, list[Array]]:
        values = self.run(image := record.read())
        if values.shape[:2] != self.shape:
            raise FovealError(
                f"preprocess returns {size_in_words(values.shape[:2])} for it, and "
                f"{size_in_words(self.shape)} for the first image. It must return one size for all."
            )
        ends = [values.min(axis=(0, 1)), values.max(axis=(0, 1))]
        return _key(image, values), traced(image, values, self.run), ends

    def _probed(self) -> Iterator[Normalization]:
        """Yield the normalization that two flat grays reveal, if the function takes those."""
        with suppress(FovealError):
            flat = (Image.new("RGB", self._first.size, (level,) * 3) for level in (51, 204))
            center = self.shape[0] // 2, self.shape[1] // 2
            dark, light = (self.run(one)[center] for one in flat)
            if (light > dark).all():
                std = 0.6 / (light.astype(float) - dark)
                mean = (0.2 - dark * std).round(6)
                mean, std = (tuple(float(f"{v:.6g}") for v in each) for each in (mean, std))
                yield Normalization(mean, std)

    def _is_within_bytes(self, normalization: Normalization) -> bool:
        low, high = _levels(np.array([self._low, self._high]), normalization)
        return bool(low.min() > -0.5 and high.max() < 255.5)


class _Steps(Preprocessing):
    _apply: Callable[[Image.Image], tuple[Array, Geometry]] = PrivateAttr()
    _picture: Callable[[Image.Image], Array] = PrivateAttr()

    def picture(self, image: Image.Image) -> Array:
        """Return the picture, even of an image whose geometry was never traced."""
        return self._picture(image)

    def apply(self, image: Image.Image) -> tuple[Array, Geometry]:
        return self._apply(image)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> "_Steps":
        return self  # a model's card holds it, and the user's function may resist copying


def _levels(values: Array, normalization: Normalization) -> Array:
    return 255 * (values * np.array(normalization.std) + np.array(normalization.mean))


def _key(image: Image.Image, values: Array) -> str:
    return f"{image.size}{hashlib.sha256(values.tobytes()).hexdigest()}"


def _colors_last(result: Any) -> Array:
    """Make (height, width, 3) of what torchvision, timm, transformers or albumentations return."""
    if isinstance(result, Mapping):
        result = result.get("pixel_values", result.get("image"))
    if isinstance(result, list) and len(result) == 1:
        result = result[0]
    values = np.squeeze(np.asarray(as_array(result)))
    values = np.dstack([values] * 3) if values.ndim == 2 else values
    values = values.transpose(1, 2, 0) if values.ndim == 3 and len(values) == 3 else values
    if values.shape[2:] != (3,):
        raise FovealError(
            f"preprocess returns the shape {values.shape}. It must return one image with "
            "one or three colors, such as a tensor of the shape (3, 224, 224)."
        )
    if not np.isfinite(values).all():
        raise FovealError("preprocess returns NaN or infinite values.")
    return values
