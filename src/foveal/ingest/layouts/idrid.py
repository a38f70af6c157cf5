"""IDRiD: one part has grades, and the other has masks of lesions. They name images differently."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from foveal.data.checks.likeness import likest, signature
from foveal.data.records import Record
from foveal.data.tables import column_name, read_table
from foveal.errors import FovealError, counted
from foveal.ingest.layouts.folder import Folder, mentioned_split, split_of
from foveal.ingest.listing import Choice, Listing
from foveal.stats.arrays import Array

_LESIONS = {
    "ma": "microaneurysms",
    "he": "hemorrhages",
    "ex": "hard_exudates",
    "se": "soft_exudates",
}
_CHOICES = [
    Choice("retinopathy", "ordinal", "the grade of retinopathy, 0 to 4", "Retinopathy grade"),
    Choice("edema", "ordinal", "the risk of macular edema, 0 to 2", "Risk of macular edema"),
]
#: Only the same photograph can share masks. Such pairs reach 0.99, and all others 0.88 at most.
_SAME_PHOTOGRAPH = 0.95


def idrid(folder: Folder) -> Listing | None:
    graded, drawn = _graded(folder), _drawn(folder)
    listing = Listing("IDRiD", graded or drawn, is_fundus=True)
    if graded:
        listing.choices = _CHOICES
    else:
        listing.no_labels = f"{folder.root} has IDRiD's masks, but not its part with the grades."
    if drawn:
        listing.has_lesions = tuple(
            name for name in _LESIONS.values() if any(name in record.annotated for record in drawn)
        )
        listing.matched.append("Masks: an image without a lesion's file has no such lesion")
    if graded and drawn:
        _add_masks(listing, drawn)
    return listing


def _graded(folder: Folder) -> list[Record]:
    """List the graded images.

    The training and testing folders use the same names, so each sheet takes its own.
    """
    records, required = [], ["image_name", *(column_name(c.heading) for c in _CHOICES)]
    found = folder.find(r"(?!.*localization)(.*)(idrid_\d{3})")
    for sheet in folder.tables_named(r".*idrid.*grading.*labels\.(csv|xlsx)"):
        split = mentioned_split(sheet.stem)
        images = _by_name({key: p for key, p in found.items() if split_of(p) == split}, folder)
        for row in read_table(sheet, required=required):
            if image := images.get(row.cells["image_name"].lower()):
                grades = {c.name: row.cells[column_name(c.heading)] for c in _CHOICES}
                origin = f"{sheet}, row {row.number}"
                records.append(folder.record(image, "", {}, origin=origin, columns=grades))
    return records


def _by_name(found: dict[tuple[str, ...], Path], folder: Folder) -> dict[str, Path]:
    images: dict[str, Path] = {}
    for (_, name), path in found.items():
        if images.setdefault(name, path) != path:
            raise FovealError(f"{folder.root} has both {images[name]} and {path}. Keep one.")
    return images


def _drawn(folder: Folder) -> list[Record]:
    masks = folder.find(r"(idrid_\d\d)_(ma|he|ex|se|od)")
    # A whole folder that is missing says nothing about its kind of lesion.
    looked_for = {(split_of(path), code) for (_, code), path in masks.items()}
    records = []
    for (name,), image in folder.find(r"(idrid_\d\d)").items():
        own = {s: masks.get((name, code)) for code, s in (_LESIONS | {"od": "disc"}).items()}
        absent = tuple(
            lesion
            for code, lesion in _LESIONS.items()
            if not own[lesion] and (split_of(image), code) in looked_for
        )
        if any(own.values()):
            records.append(folder.record(image, "", own, absent=absent))
    return records


def _add_masks(listing: Listing, drawn: list[Record]) -> None:
    places, alike = likest(*([_signature(r.path) for r in own] for own in (drawn, listing.records)))
    ungraded = []
    for record, place, correlation in zip(drawn, places, alike, strict=True):
        if correlation < _SAME_PHOTOGRAPH or (graded := listing.records[place]).masks:
            ungraded.append(record)
        else:
            listing.records[place] = replace(graded, masks=record.masks, absent=record.absent)
    listing.accounted_for = {path for r in drawn for path in (r.path, *r.masks.values())}
    listing.notes.append(
        f"The publisher does not say which graded images have masks. Foveal paired "
        f"{len(drawn) - len(ungraded)} of {len(drawn)} by their thumbnails."
    )
    names = [record.image for record in ungraded]
    listing.notes += counted(names, "images have masks but no grade, and are left out")


def _signature(path: Path) -> Array:
    with Image.open(path) as image:
        image.draft("L", (256, 256))
        return signature(image)
