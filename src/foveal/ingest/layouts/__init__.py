"""Make sense of a folder that has no manifest."""

from collections import defaultdict
from pathlib import Path

from foveal.data.formats import header_of
from foveal.data.formats.base import B_SCAN, LOCALIZER
from foveal.data.formats.dicom import is_dicom
from foveal.data.manifest.label_columns import UnknownLabel
from foveal.data.tables import header_has
from foveal.errors import FovealError, counted
from foveal.ingest.headers import with_headers
from foveal.ingest.layouts.choices import with_choice
from foveal.ingest.layouts.folder import Folder, split_of
from foveal.ingest.layouts.glaucoma_sets import papila, refuge
from foveal.ingest.layouts.idrid import idrid
from foveal.ingest.layouts.paired import paired
from foveal.ingest.layouts.published import PUBLISHED
from foveal.ingest.layouts.screening_sets import aptos, odir, rfmid
from foveal.ingest.layouts.sheet import Hints
from foveal.ingest.listing import Listing

_FEWEST_PATIENTS = 3  # one for each fold of the default split
_MESSIDOR_GRADE = "adjudicated_dr_grade"
_UNREAD = "files have an extension that Foveal does not take as an image"
_CONVERT = "Convert such files to PNG, TIFF or DICOM."


def read_folder(
    root: Path, *, dataset: str, hints: Hints | None = None, label: str = "", kind: str = ""
) -> Listing:
    """List a folder that has no manifest.

    `label` and `kind` are what the user gave with `--label` and `--task`.
    """
    folder = Folder(root, dataset)
    unread = [f"{text} {_CONVERT}" for text in counted(folder.unread, _UNREAD)]
    if not folder.images:
        remedy = "".join(unread) or "Give a folder of images, or a manifest."
        raise FovealError(f"{root} holds no images. {remedy}")
    listing = _listed(folder, hints or Hints(), label, kind)
    listing.notes += unread
    if splits := {r.split for r in listing.records if r.split == split_of(Path(r.image))} - {""}:
        listing.matched.append(f"Splits: the folders' names give {', '.join(sorted(splits))}")
    return listing


def _listed(folder: Folder, hints: Hints, label: str, kind: str) -> Listing:
    for layout in () if hints else (*PUBLISHED, refuge, papila, idrid, odir, rfmid, aptos):
        if not ((listing := layout(folder)) and listing.records):
            continue
        listing.notes += _unused(folder, listing)
        if not (listing.choices or label):
            listing.leave_out += [] if listing.usual_kind else _too_small(listing)
            return listing
        if chosen := with_choice(listing, folder.root, label, kind):
            return chosen
    if label and not (folder.tables or hints):
        raise UnknownLabel(f"{folder.root} has no table with a column '{label}'. Add one.")
    columns = hints.columns | ({"label": label} if label else {})
    messidor = None if "label" in columns else folder.table(r"messidor_data\..*")
    if messidor and header_has(hints.sheet or messidor, [_MESSIDOR_GRADE]):
        columns["label"] = _MESSIDOR_GRADE
    listing = with_headers(_without_localizers(paired(folder, Hints(hints.sheet, columns))))
    if messidor:
        listing.usual_kind, listing.is_fundus = "ordinal", True
        listing.matched.append("For Messidor-2's macular edema, add --label adjudicated_dme")
    return listing


def _without_localizers(listing: Listing) -> Listing:
    """Leave out localizers. Beside OCT volumes, they would be taken for further B-scans."""
    paths = {record.path for record in listing.records if is_dicom(record.path)}
    kinds = {path: header.kind for path in paths if (header := header_of(path))}
    if B_SCAN in kinds.values():
        localizers = [r.image for r in listing.records if kinds.get(r.path) == LOCALIZER]
        listing.records = [r for r in listing.records if kinds.get(r.path) != LOCALIZER]
        text = "files are not OCT but the gray overview picture (localizer), and are left out"
        listing.notes += counted(localizers, text)
    return listing


def _unused(folder: Folder, listing: Listing) -> list[str]:
    used = {path for r in listing.records for path in (r.path, r.valid_area, *r.masks.values())}
    used |= listing.accounted_for
    rest = [image for image in folder.images if folder.root.absolute() / image not in used]
    return counted(rest, f"files have no label or do not fit {listing.layout}, and are left out")


def _too_small(listing: Listing) -> list[str]:
    """Return the classes of a public set of which the folder has a few stray images."""
    patients = defaultdict(set)
    for record in listing.records:
        if record.label not in listing.leave_out:
            patients[record.label].add(record.unit)
    small = sorted(label for label, own in patients.items() if len(own) < _FEWEST_PATIENTS)
    return small if len(patients) - len(small) >= 2 else []
