"""What all formats share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from foveal.errors import FovealError
from foveal.stats.arrays import Array

MAX_PIXELS, MAX_SIDE, MAX_FRAMES = 64_000_000, 30_000, 10_000
B_SCAN, PHOTOGRAPH, LOCALIZER = "B-scan", "photograph", "localizer"
#: The stored values that are black and white.
PixelRange = tuple[float, float]


class Span(NamedTuple):
    """The values of a file that does not say which is white, and the scale that they suggest."""

    lowest: float
    peak: float
    scale: PixelRange


class ImageFile(ABC):
    """`patient`, `eye`, `kind` and `burned_in` are all that is ever taken from a header."""

    frames = 1
    lossy = False
    patient = ""
    #: Empty too where the frames are of both eyes.
    eye = ""
    #: B_SCAN, PHOTOGRAPH or LOCALIZER, where the header tells.
    kind = ""
    burned_in = False
    #: Of a plain JPEG file, the width and the height when it is upright. Such a file is decoded
    #: with its sides divided by `reduction`, which is much faster.
    jpeg_size, reduction = (0, 0), 1
    #: The user's scale for pictures with more than 8 bits. It outranks all that the file says.
    pixel_range: PixelRange | None = None
    #: Whether it has more than 8 bits, and does not say which value is white.
    lacks_scale = False

    def __init__(self, path: Path) -> None:
        self.path = path
        #: What decoding a picture had to assume, in words that follow "3 of 8 images".
        self.assumed: set[str] = set()

    def frame(self, number: int | None, *, as_stored: bool = False) -> Image.Image:
        """Return a frame, counted from 1. `as_stored` keeps a mask's numbers unscaled."""
        if number is None and self.frames > 1:
            raise FovealError(
                f"{self.path} has {self.frames} frames. Name one in the manifest's 'frame' column. "
                "`foveal init` writes a row for each."
            )
        if number is not None and number > self.frames:
            raise FovealError(f"{self.path} has no frame {number}. Its last is {self.frames}.")
        with reading(self.path):
            return self._decode((number or 1) - 1, as_stored)

    def eyes(self) -> list[str]:
        """Return the eye of each frame."""
        return [self.eye] * self.frames

    @cached_property
    def span(self) -> Span | None:
        """Return the span of all frames, to scale them alike, unless the file has a scale."""
        with reading(self.path):
            return self._span(self._values(0)) if self.lacks_scale else None

    @abstractmethod
    def _decode(self, index: int, as_stored: bool) -> Image.Image: ...

    def _values(self, index: int) -> Array:
        """Return a frame's numbers, before any scaling."""
        return np.asarray(self._decode(index, as_stored=True))

    def _span(self, values: Array) -> Span:
        """Return the span of the file's values. `values` are those of any one frame."""
        if self.frames == 1:
            lowest, peak = float(values.min()), float(values.max())
        else:
            lowest, peak = _extremes(type(self), self.path, self.path.stat().st_mtime_ns)
        return Span(lowest, peak, (0, white_level(peak, floating=values.dtype.kind == "f")))

    def _scaled(self, values: Array) -> Image.Image:
        """Scale the values to bytes, by the user's range or else by the one that they suggest."""
        if not np.isfinite(values).all():
            raise FovealError(f"{self.path} holds NaN or infinite values. Save those pixels as 0.")
        if self.pixel_range:
            return as_bytes(values, *self.pixel_range)
        self.span = self._span(values)  # kept, so that the checks need not decode the file again
        black, white = self.span.scale
        self.assumed.add(f"have more than 8 bits, and are scaled so that {white:g} is white")
        return as_bytes(values, black, white)


@contextmanager
def reading(path: Path, what: str = "an image") -> Iterator[None]:
    """Turn a decoder's errors into Foveal's, and silence its warnings.

    Decoders raise errors of every kind for a damaged file, and warn with header values.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FovealError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except Exception as error:
        raise FovealError(
            f"{path} cannot be read as {what} ({error}). Replace or remove it."
        ) from None


def check_size(path: Path, width: int, height: int, frames: int = 1) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _too_large(path)
    if frames > MAX_FRAMES:
        raise FovealError(f"{path} has over {MAX_FRAMES:,} frames, which is the limit. Divide it.")
    if min(width, height, frames) < 1:
        raise FovealError(f"{path} has no pixels. Replace or remove it.")


def _too_large(path: Path) -> FovealError:
    return FovealError(
        f"{path} has over {MAX_PIXELS // 10**6} megapixels, or a side of over {MAX_SIDE:,} pixels, "
        "which are the limits. Scale it down."
    )


@lru_cache(maxsize=4096)
def _extremes(kind: type[ImageFile], path: Path, _modified: int) -> tuple[float, float]:
    file = kind(path)
    frames = map(file._values, range(file.frames))
    ends = np.array([(values.min(), values.max()) for values in frames], float)
    return float(ends.min()), float(ends.max())


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def white_level(peak: float, *, floating: bool = False) -> int:
    """Return the value that stands for white.

    Cameras store 8, 12 or 16 bits in a 16-bit file, and the file does not say which.
    """
    if floating and peak <= 1:
        return 1
    return 255 if peak <= 255 else 4095 if peak <= 4095 else max(65535, int(peak))


def as_bytes(values: Array, black: float, white: float) -> Image.Image:
    shares = (values.astype(np.float32) - black) / (white - black)
    return Image.fromarray(np.rint(255 * shares.clip(0, 1)).astype(np.uint8))
