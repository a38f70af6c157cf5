"""One labeled image of a study."""

from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from foveal.data.formats.base import PixelRange
from foveal.data.images import read_image
from foveal.data.images.crop import Crop
from foveal.data.patient_ids import is_unknown

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
    "holdout": "test",
    "training set": "train",
    "validation set": "validation",
    "test set": "test",
    "external": "external",
}
EYE_NAMES = {
    **dict.fromkeys(["left", "l", "os", "le"], "left"),
    **dict.fromkeys(["right", "r", "od", "re"], "right"),
}
UNNAMED = "structure"  # of a mask whose path names none
#: The columns that `foveal segment` adds: the side that it found, and the structures that the
#: image lacked, joined by "+".
AUTOMATIC_EYE, ADDED_MASKS = "automatic_eye", "added_masks"
_ANONYMOUS = {"0", "anonymous", "anonymized", "anon"}


def known_patient(header_id: str) -> str:
    """Return a header's id, or nothing if an anonymizer has put a stock word in its place."""
    return "" if header_id.lower() in _ANONYMOUS or is_unknown(header_id) else header_id


@dataclass(frozen=True)
class Record:
    """`dataset` and `image` identify it in every table. Unknown text fields are empty."""

    dataset: str
    image: str
    path: Path
    label: str
    origin: str  # where to mend it, for messages: a manifest's row, or a folder
    patient: str = ""
    eye: str = ""
    split: str = ""
    masks: dict[str, Path] = field(default_factory=dict)
    valid_area: Path | None = None
    #: Heatmaps that were drawn elsewhere, by method, and the class that their model chose.
    maps: dict[str, Path] = field(default_factory=dict)
    predicted: str = ""
    #: Of a volume, from 1. `image` then ends in it, as in scan.dcm#12.
    frame: int | None = None
    crop: Crop = field(default_factory=Crop)
    pixel_range: PixelRange | None = None
    #: The structures that an annotator looked for, and did not find.
    absent: tuple[str, ...] = ()
    #: From the columns `label_<finding>`, where they are the label. None is an empty cell.
    findings: dict[str, bool | None] = field(default_factory=dict)
    #: The manifest's cells that have no role of their own, such as an age.
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def annotated(self) -> list[str]:
        """Return the structures that have a mask, or are known to be absent."""
        return sorted([*self.masks, *self.absent])

    @property
    def annotated_at_source(self) -> list[str]:
        """Return those of them that were annotated before `foveal segment` added any."""
        added = self.columns.get(ADDED_MASKS, "").split("+")
        return [name for name in self.annotated if name not in added]

    @property
    def unit(self) -> str:
        """Return the patient, where a file without one counts as a patient of its own."""
        file = self.image.rpartition("#")[0] if self.frame else self.image
        return self.patient or f"{self.dataset}/{file}"

    def read(self) -> Image.Image:
        return self.crop.of_image(read_image(self.path, self.frame, self.pixel_range))
