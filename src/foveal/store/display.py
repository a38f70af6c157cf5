"""Each original image at a size for the screen, so that a report needs no original file."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from foveal.stats.arrays import Array

#: The name of its stage.
DISPLAY = "images/display"
#: The side of a square picture. A wide one gets as many pixels, up to the longest side.
_SIDE, _LONGEST = 640, 1024
_WEBP = {"format": "webp", "quality": 86, "method": 2}
_JPEG = {"format": "jpeg", "quality": 85, "optimize": True, "comment": b""}


def for_display(image: Image.Image) -> bytes:
    """Return the image as WebP, reduced for the screen. A small image keeps its size."""
    return _encoded(_reduced(image), _WEBP)


def for_explorer(image: Image.Image) -> bytes:
    """Return the same, but a gray image as JPEG, which packs speckle as well and far quicker."""
    red, green, blue = (small := _reduced(image)).split()
    is_gray = red.tobytes() == green.tobytes() == blue.tobytes()
    return _encoded(green, _JPEG) if is_gray else _encoded(small, _WEBP)


def _reduced(image: Image.Image) -> Image.Image:
    scale = min(1, _SIDE / (image.width * image.height) ** 0.5, _LONGEST / max(image.size))
    width, height = (max(1, round(scale * side)) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=2)


def _encoded(image: Image.Image, options: dict[str, Any]) -> bytes:
    image.save(file := io.BytesIO(), **options)
    return file.getvalue()


class StoredDisplay:
    """`pictures.bin` holds the files one after the other, and `offsets.npy` where each starts."""

    def __init__(self, folder: Path) -> None:
        self._files, self._starts = folder / "pictures.bin", folder / "offsets.npy"

    def exists(self) -> bool:
        return self._files.exists()

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that adds the next picture."""
        sizes: list[int] = []
        with self._files.open("wb") as file:
            yield lambda picture: sizes.append(file.write(picture))
        np.save(self._starts, np.cumsum([0, *sizes]))

    def __getitem__(self, row: int) -> bytes:
        with self._files.open("rb") as file:
            file.seek(self._offsets[row])
            return file.read(self._offsets[row + 1] - self._offsets[row])

    @cached_property
    def _offsets(self) -> Array:
        return np.load(self._starts)
