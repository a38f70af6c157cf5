"""Public sets with a diagnosis of glaucoma, a disc and a cup: REFUGE and PAPILA."""

import re
from collections.abc import Iterator
from pathlib import Path

from foveal.data.manifest.paths import folded
from foveal.data.records import EYE_NAMES
from foveal.data.tables import column_name, header_has, read_table, whole_table
from foveal.data.tables.grids import read_grids
from foveal.errors import FovealError, counted
from foveal.ingest.files import visible_files
from foveal.ingest.layouts.folder import Folder
from foveal.ingest.listing import Listing
from foveal.private import private
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

_REFUGE_LABELS = {"1": "glaucoma", "0": "non-glaucoma"}
_REFUGE_HEADINGS = "glaucoma_label", "label(glaucoma=1)"
_REFUGE_SPLITS = {"g": "train", "n": "train", "v": "validation", "t": "test"}
_PAPILA_LABELS = {"0": "normal", "1": "glaucoma", "2": "suspect"}


def refuge(folder: Folder) -> Listing | None:
    """List REFUGE. The training part has class folders, and each of the other two a sheet."""
    training = folder.find(r"(?:refuge-)?training400/(glaucoma|non-glaucoma)/([gn]\d{4})")
    others = folder.find(r"(?:refuge-)?(?:validation|test)400/([vt]\d{4})")
    if not (training or others):
        return None
    coded = folder.find(r"disc_cup_masks/(?:[^/]+/)?([gnvt]\d{4})")
    listing = Listing("REFUGE", is_fundus=True)
    labeled = [(name, image, label) for (label, name), image in training.items()]
    listing.matched = ["Labels: the folders Glaucoma and Non-Glaucoma"] if training else []
    for sheet in folder.tables_named(r".*fovea.*\.(xlsx|csv)") if others else ():
        for heading in (h for h in _REFUGE_HEADINGS if header_has(sheet, ["imgname", h])):
            listing.matched.append(f"Labels: {private(sheet.name)}")
            for row in read_table(sheet, required=["imgname", heading]):
                name, origin = Path(folded(row.cells["imgname"])).stem, f"{sheet}, row {row.number}"
                label = _label(row.cells[heading], _REFUGE_LABELS, origin)
                if label and (image := others.pop((name,), None)):
                    labeled.append((name, image, label))
    if coded:
        listing.mask_codes = {"disc": [0, 128], "cup": [0]}
        listing.matched.append("Masks: 0 is the cup, 128 the rim, and 255 the background")
    for name, image, label in labeled:
        masks = dict.fromkeys(listing.mask_codes, coded.get((name,)))
        listing.records.append(folder.record(image, label, masks, split=_REFUGE_SPLITS[name[0]]))
    listing.accounted_for = _drawn_on(folder, r"disc_cup_fovea_illustration/(.*)")
    return listing


def papila(folder: Folder) -> Listing | None:
    """List PAPILA. Each eye has a workbook of its own, and two experts' outlines as text files."""
    images = folder.find(r"fundusimages/ret(\d+)(od|os)")
    sheets = {eye: folder.table(rf"patient_data_{eye}\.(xlsx|csv)") for eye in ("od", "os")}
    if not (images and any(sheets.values())):
        return None
    outlines = {
        folded(path.name): path.relative_to(folder.root)
        for path in visible_files(folder.root)
        if path.suffix.lower() == ".txt"
    }
    listing = Listing("PAPILA", is_fundus=True)
    for eye, sheet in sheets.items():
        if sheet is None:
            continue
        missing = []
        for row, number, cells in _papila_rows(sheet):
            origin = f"{sheet}, row {row}"
            if not (image := images.get((number, eye))):
                missing.append(f"row {row}")
            elif label := _label(cells["diagnosis"], _PAPILA_LABELS, origin):
                masks = {s: outlines.get(f"ret{number}{eye}_{s}_exp1.txt") for s in ("cup", "disc")}
                known = {"patient": number, "eye": EYE_NAMES[eye], "origin": origin}
                about = {name: cells[name] for name in ("age", "gender") if name in cells}
                record = folder.record(image, label, masks, None, **known, columns=about)
                listing.records.append(record)
        listing.notes += counted(missing, f"rows of {private(sheet.name)} name no image")
        listing.matched.append(f"{private(sheet.name)} describes the {EYE_NAMES[eye]} eyes")
    if any(record.masks for record in listing.records):
        listing.matched.append("Masks: the first expert's outlines")
    if any(record.label == "suspect" for record in listing.records):
        listing.leave_out = ["suspect"]
    listing.accounted_for = _drawn_on(folder, r"imageswithcontours/(.*)")
    return listing


def _papila_rows(sheet: Path) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Yield each row's number, patient and cells.

    The header takes three rows, and ids are as in #002.
    """
    grids = read_grids(sheet)
    starts = {
        grid: start
        for grid in grids
        for start, (_, cells) in enumerate(grid.head)
        if "diagnosis" in map(column_name, cells)
    }
    if not starts:
        raise FovealError(f"{sheet} has no column 'Diagnosis'. Use PAPILA's own workbook.")
    (_, header), *lines = whole_table(grids, starts, "diagnosis")
    seen = set()
    for row, line in lines:
        cells = dict(zip(map(column_name, header), line, strict=True))
        if not (found := re.fullmatch(r"#?(\d+)", spelling_key(line[0]))):
            if cells["diagnosis"]:
                raise FovealError(f"{sheet}, row {row}: write the id first, as in #002.")
            continue
        if (number := found[1].zfill(3)) in seen:
            raise FovealError(f"{sheet}, row {row}: an earlier row has that id. Keep only one.")
        seen.add(number)
        yield row, number, cells


def _label(cell: str, meanings: dict[str, str], origin: str) -> str:
    if (code := spelling_key(cell)) not in meanings and not is_missing(cell):
        raise FovealError(f"{origin}: the diagnosis is '{cell}'. Use {' or '.join(meanings)}.")
    return meanings.get(code, "")


def _drawn_on(folder: Folder, pattern: str) -> set[Path]:
    """Return the publisher's illustrations, which have the answers drawn in."""
    return {folder.root.absolute() / path for path in folder.find(pattern).values()}
