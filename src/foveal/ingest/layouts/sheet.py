"""A label sheet with columns of any name, whose rows name images or their folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from foveal.data.cohort.subgroups import USUAL_COLUMNS
from foveal.data.formats import ONE_FRAME_SUFFIXES
from foveal.data.manifest import choice, frame_number
from foveal.data.patient_ids import patient_id
from foveal.data.records import EYE_NAMES, SPLIT_NAMES
from foveal.data.tables import column_name, whole_table
from foveal.data.tables.grids import read_grids
from foveal.errors import FovealError, collecting, counted, suggest
from foveal.ingest.headings import HEADINGS, holds_splits, may_name_patient, patient_column
from foveal.ingest.layouts.folder import Folder
from foveal.ingest.layouts.image_column import Key, chosen_key, possible_keys
from foveal.ingest.layouts.names import Names
from foveal.ingest.layouts.two_eyes import ByEye
from foveal.ingest.patients import by_option
from foveal.private import private

#: As in "Quality grade", "Age category" and "Predicted label".
_NO_DIAGNOSIS = re.compile(r"(^|_)(quality|age|sex|gender|camera|device|pred|predicted|model)_")
_FINDING = re.compile(
    r"glaucoma|cataract|retinopath|myopia|macular|o?edema|drusen|occlusion"
    r"|(?<![^_])(normal|healthy|dr|dme|ar?md|cnv|rvo|erm|rop)(?![^_])"
)


@dataclass(frozen=True)
class Hints:
    """What the user says, where the folder leaves it open."""

    sheet: Path | None = None
    #: The headings of the columns `image`, `label`, `patient` and so on. Empty: there is none.
    columns: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.sheet or self.columns)


@dataclass(frozen=True)
class Entry:
    label: str
    patient: str
    eye: str
    split: str
    dataset: str
    frame: int | None
    origin: str = field(compare=False)
    #: The cells that can form subgroups, such as the age.
    columns: dict[str, str] = field(default_factory=dict, compare=False)


@dataclass
class Sheet:
    path: Path
    header: list[str]
    has_labels: bool
    #: An image has several rows only for several of its frames.
    rows: dict[Path, list[Entry]] = field(default_factory=dict)
    disputed: set[Path] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)
    patient_question: str = ""


def read_sheet(path: Path, folder: Folder, images: Sequence[Path], hints: Hints) -> Sheet | None:
    """Read a label sheet. Return None if no column names these images."""
    names = Names(images)
    grids = read_grids(path)
    keys, two_eyes = possible_keys(grids, names, hints.columns)
    if not (key := chosen_key(path, [k for k in keys if not k.grid.hidden] or keys, names)):
        return None
    columns, header = _columns(path, key.header, hints), key.header
    if all(image.suffix.lower() in ONE_FRAME_SUFFIXES for image in images):
        columns.pop("frame", None)  # it tells from where a B-scan was exported
    sheet, doubts = Sheet(path, header, "label" in columns), defaultdict(list)
    if "split" not in {*columns, *hints.columns}:
        taken = {place for role, place in columns.items() if role != "dataset"}
        for place in (place for place in range(len(header)) if place not in taken):
            if holds_splits(set(key._replace(position=place).cells())):
                columns = {role: own for role, own in columns.items() if own != place}
                columns["split"] = place
                break
    if "patient" not in hints.columns:
        _find_patient(sheet, key, columns, two_eyes)
    elif two_eyes and two_eyes.numbers_rows:
        columns.setdefault("patient", header.index("patient"))
    sheet.matched = [f"{private(path.name)}: '{header[key.position]}' names the images"] + [
        f"{private(path.name)}: '{header[position]}' is the {role}"
        for role, position in columns.items()
    ]
    if two_eyes:
        _tell_of_both_eyes(sheet, two_eyes, header[columns["label"]] if sheet.has_labels else "")
    lines, labeled = [], [k for k in keys if k.fits and _has_labels(k.header)]
    with collecting(sheet.problems):
        starts = {k.grid: k.start for k in (key, *labeled)}
        used = "|".join(
            re.escape(column_name(header[p])) for p in (key.position, *columns.values())
        )
        lines = (two_eyes.lines if two_eyes else whole_table(grids, starts, used))[1:]
    plain = (column_name(heading).removeprefix("patient_") for heading in header)
    described = {
        name: position
        for position, name in enumerate(plain)
        if name in USUAL_COLUMNS and position != columns.get("label")
    }
    for number, line in lines:
        origin, cell = f"{path}, row {number}", line[key.position]
        cells = defaultdict(str, {role: line[position] for role, position in columns.items()})
        with collecting(sheet.problems, f"{origin}: "):
            entry = _entry(cells, origin, {name: line[p] for name, p in described.items()})
            own, doubt = _images_of(cell, entry, names, folder, path)
            doubts[doubt].append(f"row {number}")  # not the cell, which may name a patient
            _add(sheet, [(image, e) for image in own for e in _of_eye(entry, image, folder)])
    for doubt in filter(None, doubts):
        sheet.notes += counted(doubts[doubt], f"rows of {private(path.name)} {doubt}")
    return sheet


def _find_patient(sheet: Sheet, key: Key, columns: dict[str, int], two_eyes: ByEye | None) -> None:
    """Add the patient's column to `columns`, or give the sheet a question about one."""
    places = {
        column_name(heading): place
        for place, heading in enumerate(sheet.header)
        if place not in columns.values()
    }
    cells = {name: key._replace(position=place).cells() for name, place in places.items()}
    images = column_name(sheet.header[key.position])
    own, doubtful = patient_column(cells)
    if two_eyes and two_eyes.numbers_rows:  # one patient may still have several rows
        asked = (name for name in cells if may_name_patient(name, cells[name][::2]))
        doubtful = next((name for name in asked if name != "patient"), "")
    elif doubtful == images and not own:  # it repeats for each frame or eye
        doubtful = patient_column({n: c for n, c in cells.items() if n != images})[1]
    if own:
        columns["patient"] = places[own]
    if doubtful:
        heading = sheet.header[places[doubtful]]
        remedy = by_option(heading)
        if own and not two_eyes:
            remedy = (
                f'Choose: run `foveal init` with --column patient="{heading}", or with '
                f'--column patient="{sheet.header[places[own]]}".'
            )
        sheet.patient_question = (
            f"In {sheet.path}, rows that would count as several patients share a value in "
            f"'{heading}'. Does that column name the patient? {remedy}"
        )


def _tell_of_both_eyes(sheet: Sheet, two_eyes: ByEye, label: str) -> None:
    name, (left, right) = private(sheet.path.name), two_eyes.headings
    sheet.matched = [
        f"{name}: a row is one patient, whose images are in '{left}' and '{right}'",
        *(line for line in sheet.matched[1:] if not line.endswith(("the eye", "the patient"))),
    ]
    if label in two_eyes.shared:
        sheet.notes.append(
            f"Both eyes of a patient take the label in '{label}' of {name}, though only one eye "
            "may show it."
        )


def _has_labels(header: list[str]) -> bool:
    return any(re.fullmatch(HEADINGS["label"], column_name(cell)) for cell in header)


def _columns(path: Path, header: list[str], hints: Hints) -> dict[str, int]:
    names, columns = [column_name(cell) for cell in header], {}
    for role, pattern in HEADINGS.items():
        if (given := hints.columns.get(role)) == "" or (role == "patient" and not given):
            continue
        if given and column_name(given) not in names:
            raise FovealError(f"{path} has no column '{given}'. {suggest(given, header)}")
        wanted = re.escape(column_name(given)) if given else role if role in names else pattern
        found = [place for place, name in enumerate(names) if re.fullmatch(wanted, name)]
        if role == "label" and not given:
            found = [place for place in found if not _NO_DIAGNOSIS.search(names[place])]
            if len(found) == 1:
                found += _other_findings(names, found[0])
        if len(found) > 1:
            raise FovealError(
                f"{path}: it is unclear whether {' or '.join(repr(header[p]) for p in found)} is "
                f"the {role}. Name that column '{role}', or run `foveal init` with "
                f'--column {role}="{header[found[0]]}".'
            )
        if found:
            columns[role] = found[0]
    return columns


def _other_findings(names: list[str], label: int) -> list[int]:
    """Return the columns about other diseases, if the guessed label is about one disease.

    "Glaucoma" and "Glaucoma stage" are about the same.
    """
    about = {
        place: found[0] for place, name in enumerate(names) if (found := _FINDING.search(name))
    }
    return [place for place in about if about[place] != about.get(label, about[place])]


def _entry(cells: dict[str, str], origin: str, described: dict[str, str]) -> Entry:
    return Entry(
        cells["label"],
        patient_id(cells["patient"]),
        choice(cells["eye"], "eye", EYE_NAMES),
        choice(cells["split"], "split", SPLIT_NAMES),
        cells["dataset"],
        frame_number(cells["frame"]),
        origin,
        described,
    )


def _images_of(
    cell: str, entry: Entry, names: Names, folder: Folder, sheet: Path
) -> tuple[list[Path], str]:
    """Return a row's images, and any doubt about them.

    A row about one eye leaves out the other's.
    """
    images, eye = names(cell), entry.eye
    if names.is_ambiguous(cell):
        if len(own := folder.nearest(names.file(cell), sheet, entry.split)) == 1:
            return own, "are matched by their split or folder, since several files have that name"
        raise FovealError(f"'{cell}' could be {images[0]} or {images[1]}. Write its path.")
    if eye and not names.file(cell):
        eyes = {image: folder.eye(image) for image in images}
        images = [image for image in images if eyes[image] in ("", eye)]
        if len(eyes) > 1 and "" in eyes.values():
            return images, "name one eye, but are also used for images whose eye is unknown"
    if names.is_elsewhere(cell):
        return images, "are matched by the file's name alone, since the folder differs"
    return images, "name no image" if cell and not images else ""


def _of_eye(entry: Entry, image: Path, folder: Folder) -> list[Entry]:
    """Return the row's entries for this image.

    In a file with both eyes, a row about one eye is about that eye's frames.
    """
    frames = folder.frames_of(image, entry.eye) if entry.eye and not entry.frame else []
    return [replace(entry, frame=frame) for frame in frames] or [entry]


def _add(sheet: Sheet, described: list[tuple[Path, Entry]]) -> None:
    rivals = {}
    for image, entry in described:
        earlier = sheet.rows.setdefault(image, [])
        rival = next(
            (e for e in earlier if None in (e.frame, entry.frame) or e.frame == entry.frame), None
        )
        if rival is None:
            earlier.append(entry)
        elif rival != entry:
            rivals[image] = rival
    sheet.disputed.update(rivals)
    if rivals:
        image, rival = next(iter(rivals.items()))
        raise FovealError(f"{image} has different values in {rival.origin}. Keep only one row.")
