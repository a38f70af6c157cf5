"""One record's files. Each is decoded once, however many stages ask for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from foveal.data.formats import open_file
from foveal.data.formats.base import ImageFile
from foveal.data.geometry import Geometry
from foveal.data.images import Code, read_mask, to_rgb
from foveal.data.images.contours import is_contour, read_contour
from foveal.data.preprocessing import Preprocessing
from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.stats.arrays import Array

#: A JPEG file is never decoded to a shorter side or to fewer pixels. The report needs as many.
_LEAST_SIDE, _LEAST_PIXELS = 512, 640 * 640


class Decoded:
    def __init__(
        self,
        record: Record,
        codes: dict[str, list[Code]] | None = None,
        steps: Sequence[Preprocessing] = (),
    ) -> None:
        """`steps` are those of all models, so that the checks can share their pixels."""
        self.record, self._codes, self._steps = record, codes or {}, steps
        #: What the checks found wrong with the files.
        self.problems: list[str] = []
        self._images: dict[int, Image.Image] = {}
        self._masks: dict[str | None, Array] = {}
        self._prepared: dict[Preprocessing, tuple[Array, Geometry]] = {}

    @cached_property
    def file(self) -> ImageFile:
        file = open_file(self.record.path)
        file.pixel_range = self.record.pixel_range
        return file

    @cached_property
    def size(self) -> tuple[int, int]:
        """Return the original's width and height, after the data set's crop."""
        return self.file.jpeg_size if self._can_reduce else self.image().size

    def reduction(self, steps: Preprocessing | None = None) -> int:
        """Return by what the sides are divided in decoding.

        Without `steps`, the least of all models'.
        """
        if not self._can_reduce:
            return 1
        wanted = [steps] if steps else self._steps
        return min(
            (reduction_of(self.size, one) for one in wanted), default=reduction_of(self.size)
        )

    def image(self, steps: Preprocessing | None = None) -> Image.Image:
        """Return the image as 8-bit RGB, upright and cropped.

        A large JPEG file may be smaller than `size`.
        """
        if (factor := self.reduction(steps)) not in self._images:
            self.file.reduction = factor
            whole = to_rgb(self.file.frame(self.record.frame))
            self._images[factor] = self.record.crop.of_image(whole)
        return self._images[factor]

    def prepared(self, steps: Preprocessing) -> tuple[Array, Geometry]:
        """Return the picture that a model sees, and where the original lies in it."""
        if steps not in self._prepared:
            picture, geometry = steps.apply(self.image(steps))
            if self.reduction(steps) > 1:
                width, height = self.size
                geometry = replace(geometry, original_width=width, original_height=height)
            self._prepared[steps] = picture, geometry
        return self._prepared[steps]

    def geometry(self, steps: Preprocessing) -> Geometry | None:
        """Return the geometry of the picture that `prepared` has made, if it was asked."""
        return self._prepared[steps][1] if steps in self._prepared else None

    def mask(self, structure: str | None) -> Array:
        """Return a structure's mask, or for None the given valid area, as its file has it."""
        if structure not in self._masks:
            mask = self._read_mask(structure)
            is_binary = np.array_equal(compact := mask.astype(np.uint8), mask)
            self._masks[structure] = compact if is_binary else mask
        return self._masks[structure].astype(np.float32, copy=False)

    def add_mask(self, structure: str, mask: Array) -> None:
        """Treat a mask that has no file as one that has."""
        self._masks[structure] = mask

    def placed(self, structure: str | None, geometry: Geometry) -> Array:
        """Return the share of each pixel of the model's input that a mask covers."""
        return self._placed(self.mask(structure), structure, geometry)

    def joint_coverage(self, parts: Sequence[str], geometry: Geometry) -> Array:
        """Return the share of each input pixel that any of these structures covers."""
        if not (drawn := [part for part in parts if part not in self.record.absent]):
            return np.zeros(geometry.shape, np.float32)
        first, *others = map(self.mask, drawn)
        for mask in others:  # joined before they shrink, so that an overlap counts once
            small, large = sorted((first, mask), key=np.size)
            grown = cv2.resize(small, large.shape[::-1], interpolation=cv2.INTER_AREA)
            first = np.maximum(large, grown)
        return self._placed(first, drawn[0], geometry)

    @property
    def _can_reduce(self) -> bool:
        """Return whether the file may be decoded at a reduced size.

        A crop would fall between the pixels of a reduced image.
        """
        return all(self.file.jpeg_size) and not self.record.crop

    def _read_mask(self, structure: str | None) -> Array:
        record = self.record
        path = record.masks[structure] if structure else record.valid_area
        assert path is not None
        if is_contour(path):
            return read_contour(
                path, self.file.frame(record.frame).size if record.crop else self.size
            )
        if record.frame and (stack := open_file(path).frames) not in (1, self.file.frames):
            raise FovealError(
                f"the mask {path} has {stack} frames, and its image has {self.file.frames}."
            )
        return read_mask(path, record.frame, codes=self._codes.get(structure or "valid_area"))

    def _placed(self, mask: Array, structure: str | None, geometry: Geometry) -> Array:
        try:
            return geometry.place_mask(self.record.crop.of_array(mask))
        except FovealError as error:
            path = self.record.masks[structure] if structure else self.record.valid_area
            raise FovealError(f"the mask {path} has the wrong shape: {error}") from None


def reduction_of(size: tuple[int, int], steps: Preprocessing | None = None) -> int:
    """Return the most by which a JPEG file of this size is reduced: 8, 4, 2 or 1.

    It divides both sides, so that nothing shifts, and leaves twice the pixels of the model's input.
    """
    least = float(_LEAST_SIDE)
    if steps:
        if not steps.reduce_jpeg or steps.function or steps.remove_white_borders:
            return 1
        least = max(least, 2 * max(steps.shape) / min(steps.crop.kept[2:]))
    width, height = size
    for factor in (8, 4, 2):
        is_enough = min(size) >= factor * least and width * height >= factor**2 * _LEAST_PIXELS
        if is_enough and width % factor == height % factor == 0:
            return factor
    return 1
