"""The images as a model saw them, with their valid areas and masks. A row is an image."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import pandas as pd

from foveal.data.crop import Crop
from foveal.data.formats.base import PixelRange
from foveal.data.geometry import Geometry
from foveal.store.arrays import ArrayFile
from foveal.store.columns import flag, integer, number, optional, share, text
from foveal.store.common_columns import DATASET, IMAGE, ROW, STRUCTURE
from foveal.store.tables import Table

GEOMETRY = (
    integer("original_<side>", "pixels", "The original's width and height, after any crop"),
    integer("size", "pixels", "The side of the model's input"),
    *(
        integer(side, "pixels", "Where the image starts in the input. Negative if it was cropped")
        for side in ("left", "top")
    ),
    *(integer(side, "pixels", "The image's extent in the input") for side in ("width", "height")),
)
PICTURE_INDEX = Table(
    "index",
    "picture in `pictures.npy`",
    *(DATASET, IMAGE, text("file_sha256", "The digest of the original file")),
    integer("frame", "", "The volume's frame, from 1; else 0"),
    text("valid_area", "How the valid area was found"),
    *(*GEOMETRY, share("crop_<side>", "What was cut off at each side")),
    *optional(
        integer("reduction", "", "By what the sides of a JPEG file were divided in decoding"),
        *(
            number(end, "", f"The stored value that is {end}, if `pixel_range` gave it")
            for end in ("black", "white")
        ),
    ),
)
MASK_INDEX = Table(
    "index", "mask in `masks.npy`", ROW, STRUCTURE, flag("empty", "The mask covers nothing")
)


class StoredPictures:
    def __init__(self, folder: Path) -> None:
        #: (images, size, size, 3) bytes, and (images, size, size) booleans.
        self.pictures = ArrayFile(folder / "pictures.npy")
        self.valid = ArrayFile(folder / "valid.npy")
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        return PICTURE_INDEX.read(self.folder)

    def crop(self, row: int) -> Crop:
        return Crop(**{side: self.index.at[row, f"crop_{side}"] for side in Crop.model_fields})

    def pixel_range(self, row: int) -> PixelRange | None:
        ends = self.index.loc[row].reindex(["black", "white"])
        return None if ends.isna().any() else (float(ends.black), float(ends.white))

    def geometry(self, row: int) -> Geometry:
        return Geometry(*(int(self.index.at[row, field.name]) for field in fields(Geometry)))


class StoredMasks:
    def __init__(self, folder: Path) -> None:
        #: (masks, size, size): the share of each pixel that is covered.
        self.coverage = ArrayFile(folder / "masks.npy")
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        return MASK_INDEX.read(self.folder)

    @cached_property
    def positions(self) -> dict[int, dict[str, int]]:
        """Return the place of each mask that is not empty, by the image's row and structure."""
        found: dict[int, dict[str, int]] = {}
        for position, mask in enumerate(self.index.itertuples()):
            if not mask.empty:
                found.setdefault(mask.row, {})[mask.structure] = position
        return found


@dataclass(frozen=True)
class PreparedImages:
    """Every image and mask of a study, at one model's input size."""

    stored: StoredPictures
    masks: StoredMasks
    size: int
    mask_threshold: float | None
