"""Any other folder: images paired by name with their masks, and labeled by a sheet or by folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from foveal.data.records import Record
from foveal.errors import FovealError, counted
from foveal.ingest.layouts.class_folders import class_folders, why_not_classes
from foveal.ingest.layouts.folder import Folder
from foveal.ingest.layouts.masks import VALID_AREA, pair_masks
from foveal.ingest.layouts.sheet import Entry, Hints, Sheet, read_sheet
from foveal.ingest.listing import Listing
from foveal.private import private
from foveal.spelling import spelling_key, usual_spellings

_MOST_CLASSES = 8


def paired(folder: Folder, hints: Hints) -> Listing:
    pairs = pair_masks(folder)
    images = list(pairs.masks)
    listing = Listing("images with a label sheet", [], pairs.problems, pairs.notes)
    sheet = _sheet(folder, images, hints, listing.notes)
    if sheet:
        listing.problems += sheet.problems
        listing.notes += sheet.notes
        listing.matched += sheet.matched
        listing.patient_question = sheet.patient_question
    by_sheet = sheet is not None and sheet.has_labels
    classes = {} if by_sheet else _classes(folder, images, sheet, listing, hints)
    unlisted, disputed = [], set(sheet.disputed if sheet else ())
    if sheet and by_sheet:
        disputed |= _against_folders(images, sheet, listing)
    for image in images:
        rows = sheet.rows.get(image, []) if sheet else []
        if image in disputed:
            rows, classes[image] = [], ""
        elif by_sheet and not (rows := [row for row in rows if row.label]):
            unlisted.append(image)
            continue
        masks = dict(pairs.masks[image])
        valid_area = masks.pop(VALID_AREA, None)
        record = folder.record(image, classes.get(image, ""), masks, valid_area)
        listing.records += [_described(record, row) for row in rows] or [record]
    if sheet:
        listing.notes += counted(
            unlisted, f"images have no label in {private(sheet.path.name)}, and are left out"
        )
    listing.matched += pairs.examples()
    for field in ("label", "patient", "dataset"):
        listing.records = _one_spelling(listing.records, field)
    return listing


def _described(record: Record, row: Entry) -> Record:
    name = record.image + (f"#{row.frame}" if row.frame else "")
    return replace(record, image=name, **{k: v for k, v in vars(row).items() if v})


def _one_spelling(records: list[Record], field: str) -> list[Record]:
    usual: dict[str, Any] = usual_spellings(getattr(record, field) for record in records)
    return [replace(r, **{field: usual[getattr(r, field)]}) for r in records]


def _sheet(folder: Folder, images: list[Path], hints: Hints, notes: list[str]) -> Sheet | None:
    """Return the one table that names these images. A table with labels outranks one without."""
    sheets, unreadable = list[Sheet](), dict[Path, FovealError]()
    for path in [hints.sheet] if hints.sheet else folder.tables:
        try:
            sheets += filter(None, [read_sheet(path, folder, images, hints)])
        except FovealError as error:
            unreadable[path] = error
    sheets = [sheet for sheet in sheets if sheet.has_labels] or sheets
    if unreadable and not any(sheet.has_labels for sheet in sheets):
        cause = next(iter(unreadable.values()))
        raise FovealError(f"{cause} If it is not a label sheet, move it out of the folder.")
    if not sheets and (hints.sheet or any(hints.columns.values())):
        raise FovealError(
            f"No column of {hints.sheet or f'a table in {folder.root}'} names the images. "
            'Name it, as in --column image="File name".'
        )
    if not sheets:
        notes += counted([t.name for t in folder.tables], "tables name no image, and are not used")
        return None
    first, *others = sheets
    for other in others:  # such as train.csv and test.csv
        if both := sorted(first.rows.keys() & other.rows.keys()):
            raise FovealError(
                f"Both {first.path} and {other.path} describe {both[0]}. Choose one with "
                "`foveal init --sheet`."
            )
        first.rows |= other.rows
        first.disputed |= other.disputed
        first.patient_question = first.patient_question or other.patient_question
        for part in ("problems", "notes", "matched"):
            getattr(first, part).extend(getattr(other, part))
    for path in () if hints.sheet or "patient" in hints.columns else folder.tables:
        if path not in [sheet.path for sheet in sheets]:
            with suppress(FovealError):  # it is among the unreadable ones
                other_sheet = read_sheet(path, folder, images, Hints(None, {"label": ""}))
                if other_sheet and _add_patients(first, other_sheet):
                    unreadable.pop(path, None)
    notes += [f"A table is not used: {private(cause)}" for cause in unreadable.values()]
    return first


def _add_patients(sheet: Sheet, other: Sheet) -> int:
    """Take the patients from a table such as Messidor-2's pairs. Return how many images got one."""
    added = 0
    for image, (known, *_) in other.rows.items():
        rows = sheet.rows.get(image, [])
        if known.patient and rows and not any(row.patient for row in rows):
            rows[:] = [replace(r, patient=known.patient, eye=r.eye or known.eye) for r in rows]
            added += 1
    if added:
        sheet.matched.append(f"{private(other.path.name)} gives the patients of {added} images")
    has_patients = any(row.patient for rows in sheet.rows.values() for row in rows)
    if other.patient_question and not (has_patients or sheet.patient_question):
        sheet.patient_question = (
            f"Rows of {other.path} share ids that may be the patients'. If so, name that column "
            "'patient'. If not, run `foveal init` with --column patient= (and nothing after it)."
        )
    return added


def _against_folders(images: list[Path], sheet: Sheet, listing: Listing) -> set[Path]:
    """Return the images that lie in the folder of one class while the sheet gives them another."""
    folders = {image: spelling_key(name) for image, name in class_folders(images).items()}
    rows = [(image, row) for image in folders for row in sheet.rows.get(image, []) if row.label]
    labels = {spelling_key(row.label) for _, row in rows}
    names = set(folders.values())
    are_classes = 2 * len(names & labels) >= len(names)  # numbered patients can look like grades
    wrong = [
        (image, row)
        for image, row in rows
        if are_classes
        and not row.frame
        and folders[image] in labels - {spelling_key(row.label), spelling_key(row.patient)}
    ]
    listing.problems += [
        f"{row.origin}: the label is '{row.label}', but the image is {image}. Correct the label, "
        "or move the image."
        for image, row in wrong
    ]
    explained = labels | {
        spelling_key(text) for _, row in rows for text in (row.patient, row.dataset)
    }
    if 1 < len(names) <= min(_MOST_CLASSES, len(folders) - 1) and not names & explained:
        listing.notes.append(
            f"The labels come from {private(sheet.path.name)}, not from the folders. If the "
            "folders are the classes, run `foveal init` with --column label= (and nothing after "
            "it)."
        )
    return {image for image, _ in wrong}


def _classes(
    folder: Folder, images: list[Path], sheet: Sheet | None, listing: Listing, hints: Hints
) -> dict[Path, str]:
    classes = class_folders(images)
    unread = sheet and len(sheet.header) > len(sheet.matched)  # such a column may hold the labels
    doubt = why_not_classes(folder, classes) if classes and "label" not in hints.columns else ""
    if classes and not doubt and (not unread or "label" in hints.columns):
        listing.layout = "class folders"
        listing.matched.append("Labels: the folders' names")
        listing.problems += [
            f"{folder.root / image} is not directly inside a class folder. Arrange the images as "
            "CLASS/image or SPLIT/CLASS/image, or add a label sheet."
            for image in images
            if image not in classes
        ]
        return classes
    listing.layout = "images without labels"
    remedy = "Add a table with the columns image and label, or give each class a folder of its name"
    if sheet:
        remedy = f"Run `foveal init` with --column label=NAME, one of {', '.join(sheet.header)}"
        if classes:
            remedy += ". If the folders are the classes, leave NAME empty"
    said = [f"{folder.root}: no labels were found.", doubt, f"{remedy}."]
    listing.no_labels = " ".join(filter(None, said))
    return {}
