"""The folder `masks`. Each image has one place there for each structure."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from foveal.data.formats import open_file
from foveal.data.images import read_image
from foveal.data.records import Record
from foveal.segmentation.mask_files import Mark, mark_of, save_automatic
from foveal.stats.arrays import Array
from foveal.store.file_names import file_name
from foveal.store.folder import ResultsFolder

MASKS = "masks"


@dataclass(frozen=True)
class ImageMasks:
    """One image's files. They are named after its content, so no other image can take them."""

    folder: ResultsFolder
    record: Record
    file_sha256: str

    def path(self, structure: str, home: str = MASKS) -> Path:
        frame = f"-frame{self.record.frame}" if self.record.frame else ""
        name = f"{self.record.path.stem[:60]}{frame}-{self.file_sha256[:8]}.png"
        return self.folder.root / home / file_name(structure) / file_name(name)

    @cached_property
    def given(self) -> list[str]:
        """Name the structures that the source annotates, other than with a file in this folder."""
        masks = self.record.masks
        elsewhere = [name for name in masks if masks[name].resolve() != self.path(name).resolve()]
        return [*elsewhere, *self.record.absent]

    def is_corrected(self, structure: str) -> bool:
        """Return whether a person has changed or drawn the file."""
        return (path := self.path(structure)).exists() and not mark_of(path)

    def put(self, structure: str, mask: Array | None, mark: Mark) -> None:
        """Save an automatic mask, or remove an earlier one that is now declined.

        A person's file stays, and a learned mask gives way only to another learned one.
        """
        earlier = mark_of(path := self.path(structure))
        if path.exists() and (not earlier or (earlier.is_learned and not mark.is_learned)):
            return
        if mask is None:
            path.unlink(missing_ok=True)
            return
        mask = self._at_full_size(mask)
        if earlier == mark and np.array_equal(np.asarray(read_image(path))[..., 0] > 0, mask):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.folder.replacing(str(path.relative_to(self.folder.root))) as draft:
            save_automatic(mask, mark, draft)

    def _at_full_size(self, mask: Array) -> Array:
        if mask.shape[::-1] == self._size:
            return mask
        return cv2.resize(mask.astype(np.uint8) * 255, self._size) > 127

    @cached_property
    def _size(self) -> tuple[int, int]:
        record = self.record
        size = open_file(record.path).jpeg_size
        return size if all(size) else read_image(record.path, record.frame, record.pixel_range).size
