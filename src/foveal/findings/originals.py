"""The original images of a results folder, at the best size that is still at hand."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from foveal.data.images import read_image
from foveal.digests import file_hash
from foveal.errors import FovealError
from foveal.store.display import DISPLAY, StoredDisplay, for_display
from foveal.store.pictures import StoredPictures

_LONGER_SIDE = 1024


class Originals:
    """`run` is the folder's `run.json`. A row is that of `pictures`."""

    def __init__(self, root: Path, run: Mapping[str, Any], pictures: StoredPictures) -> None:
        self._pictures, self._display = pictures, StoredDisplay(root / DISPLAY)
        self._has_display = DISPLAY in run["stages"] and self._display.exists()
        self._files = {digest: Path(path) for path, digest in run.get("input_hashes", {}).items()}

    @property
    def have_moved(self) -> bool:
        return not all(map(self._is_there, range(len(self._pictures.index))))

    def full(self, row: int) -> Image.Image:
        """Read the picture from the user's own file."""
        index = self._pictures.index
        if file_hash(path := self._files[index.file_sha256[row]]) != index.file_sha256[row]:
            raise FovealError(f"{path} has changed since its maps were drawn. Run the study again.")
        whole = read_image(path, int(index.frame[row]) or None, self._pictures.pixel_range(row))
        return self._pictures.crop(row).of_image(whole)

    def stored(self, row: int) -> Image.Image:
        """Return the image from the folder alone: its copy for the screen, or the model's."""
        if self._has_display:
            return Image.open(io.BytesIO(self._display[row])).convert("RGB")
        geometry = self._pictures.geometry(row)
        shape = np.array([geometry.original_width, geometry.original_height])
        width, height = np.ceil(shape * _LONGER_SIDE / shape.max()).astype(int)
        content = Image.fromarray(geometry.unplace(self._pictures.pictures[row]))
        return content.resize((width, height), Image.Resampling.BICUBIC)

    def for_display(self, row: int) -> bytes:
        if self._has_display:
            return self._display[row]
        return for_display(self.full(row) if self._is_there(row) else self.stored(row))

    def _is_there(self, row: int) -> bool:
        return self._files.get(self._pictures.index.file_sha256[row], Path()).is_file()
