"""The images as a model saw them, with their valid areas and masks. A row is an image."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from foveal.data.formats.base import PixelRange
from foveal.data.geometry import Geometry, Shape
from foveal.data.images.crop import Crop
from foveal.store.arrays import ArrayFile
from foveal.store.columns import flag, integer, number, optional, share, text
from foveal.store.common_columns import DATASET, IMAGE, ROW, STRUCTURE
from foveal.store.tables import Table

GEOMETRY = (
    integer("original_<side>", "pixels", "The original's width and height, after any crop"),
    integer("size", "pixels", "The longer side of the model's input"),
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
    "index",
    "mask in `masks.npy`",
    *(ROW, STRUCTURE, flag("empty", "The mask covers nothing")),
    *optional(share("certainty", "Only an automatic mask has one")),
)
#: The folders of masks beside that of the pictures. The second is there only if Foveal has found
#: any, and then holds the user's too.
GIVEN_MASKS, ALL_MASKS = "masks", "all-masks"


def geometry_cells(geometry: Geometry) -> dict[str, object]:
    """Return a row's values for the columns `GEOMETRY`."""
    cells = asdict(geometry) | {"size": max(geometry.shape)}
    del cells["shape"]
    return cells


class StoredPictures:
    def __init__(self, folder: Path) -> None:
        #: (images, height, width, 3) bytes, and (images, height, width) booleans.
        self.pictures = ArrayFile(folder / "pictures.npy")
        self.valid = ArrayFile(folder / "valid.npy")
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        return PICTURE_INDEX.read(self.folder)

    @cached_property
    def shape(self) -> Shape:
        height, width = self.valid[0].shape
        return height, width

    def crop(self, row: int) -> Crop:
        return Crop(**{side: self.index.at[row, f"crop_{side}"] for side in Crop.model_fields})

    def pixel_range(self, row: int) -> PixelRange | None:
        ends = self.index.loc[row].reindex(["black", "white"])
        return None if ends.isna().any() else (float(ends.black), float(ends.white))

    def geometry(self, row: int) -> Geometry:
        names = "original_width", "original_height", "left", "top", "width", "height"
        cells = {name: int(self.index.at[row, name]) for name in names}
        return Geometry(shape=self.shape, **cells)


class StoredMasks:
    def __init__(self, folder: Path) -> None:
        #: (masks, height, width): the share of each pixel that is covered.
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

    @cached_property
    def automatic(self) -> dict[int, dict[str, float]]:
        """Return the certainty of each mask that Foveal made, by the image's row and structure."""
        found: dict[int, dict[str, float]] = {}
        for mask in self.index.reindex(columns=list(MASK_INDEX.columns)).dropna().itertuples():
            found.setdefault(mask.row, {})[mask.structure] = mask.certainty
        return found

    def source(self, row: int, structure: str) -> str:
        return "automatic" if structure in self.automatic.get(row, {}) else "given"


@dataclass(frozen=True)
class PreparedImages:
    """Every image and mask of a study, at one model's input size."""

    stored: StoredPictures
    masks: StoredMasks
    shape: Shape
    mask_threshold: float | None
