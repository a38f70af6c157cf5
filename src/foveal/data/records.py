"""One labeled image of a study, and all that one source lists."""

from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from foveal.data.crop import Crop
from foveal.data.formats.base import PixelRange
from foveal.data.images import read_image
from foveal.data.patient_ids import PATIENT_HEADING, is_unknown
from foveal.private import private

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
    "external": "external",
}
EYE_NAMES = {
    **dict.fromkeys(["left", "l", "os", "le"], "left"),
    **dict.fromkeys(["right", "r", "od", "re"], "right"),
}
#: How people head the columns of a sheet.
HEADINGS = {
    "label": r"(\w+_)?(labels?|class|diagnos[ie]s|dx|disease|category|condition|grade)|glaucoma",
    "patient": PATIENT_HEADING,
    "eye": r"eye|eye_side|side|laterality",
    "split": r"split|partition|subset",
    "dataset": r"dataset|data_set|site|source|center|centre|hospital",
    "frame": r"frame|slice|b_?scan",
}
UNNAMED = "structure"  # of a mask whose path names none
_ANONYMOUS = {"0", "anonymous", "anonymized", "anon"}


def known_patient(header_id: str) -> str:
    """A header's id, or nothing if an anonymizer has put a stock word in its place."""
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
        """The structures that have a mask, or are known to be absent."""
        return sorted([*self.masks, *self.absent])

    @property
    def unit(self) -> str:
        """The patient, where a file without one counts as a patient of its own."""
        file = self.image.rpartition("#")[0] if self.frame else self.image
        return self.patient or f"{self.dataset}/{file}"

    def read(self) -> Image.Image:
        return self.crop.of_image(read_image(self.path, self.frame, self.pixel_range))


@dataclass(frozen=True)
class Choice:
    """One of the labels that a public data set offers."""

    #: After `--label`, and among a record's `columns`.
    name: str
    #: After `--task`.
    kind: str
    meaning: str
    #: The publisher's name for it, if that is another.
    heading: str = ""


@dataclass
class Listing:
    """What was found in a manifest or a folder. A problem stops a run, and a note does not."""

    layout: str
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How it was read, for the user to confirm.
    matched: list[str] = field(default_factory=list)
    #: Settings that the layout implies. A study file's own outrank them.
    mask_codes: dict[str, list[int]] = field(default_factory=dict)
    leave_out: list[str] = field(default_factory=list)
    #: If no image has a label: that fact and its remedy. It stops only a training.
    no_labels: str = ""
    #: Whether the user has said where the patients are, or that there are none.
    patients_declared: bool = False
    #: What may name the patients, and how to answer. It stops a study, since they could leak.
    patient_question: str = ""
    #: The labels that the layout offers, and the one that the user chose.
    choices: list[Choice] = field(default_factory=list)
    chosen: Choice | None = None
    #: If the labels are one finding's flags, its name.
    finding: str = ""
    #: What `foveal init` writes into the study file, beyond that.
    usual_kind: str = ""
    has_lesions: tuple[str, ...] = ()
    is_fundus: bool = False
    #: Files that no record has, and that need no further warning.
    accounted_for: set[Path] = field(default_factory=set)

    def guesses(self, source: Path) -> str:
        return "\n  ".join([f"Read {private(source)} as {self.layout}.", *self.matched])
