"""Public data sets, as their archives unpack. In any other folder, each finds no record."""

from pathlib import Path

from foveal.data.manifest.paths import folded
from foveal.data.patient_ids import is_unknown, patient_id
from foveal.data.records import EYE_NAMES
from foveal.data.tables import read_table
from foveal.errors import FovealError, counted
from foveal.ingest.layouts.folder import Folder
from foveal.ingest.layouts.sheet import Hints, read_sheet
from foveal.ingest.listing import Listing
from foveal.ingest.path_ids import patient_and_eye
from foveal.private import private
from foveal.spelling import spelling_key

_RETINOPATHY = "diabetic-retinopathy"


def drishti(folder: Folder) -> Listing | None:
    if not (images := folder.find(r"images/(?:[^/]+/)?(drishtigs_\d+)")):
        return None
    if not (sheet := folder.table(r".*diagnosis.*\.(xlsx|csv)")):
        return None
    discs, cups = (folder.find(rf"(drishtigs_\d+)_{part}segsoftmap") for part in ("od", "cup"))
    listing = Listing("Drishti-GS", matched=[f"Labels and patients: {private(sheet.name)}"])
    used = "drishti_gs_file|patient_id"  # Total may lack its value
    for row in read_table(sheet, required=["drishti_gs_file", "total"], used=used):
        if (key := (folded(row.cells["drishti_gs_file"]).strip("'"),)) in images:
            label = _drishti_label(row.cells, f"{sheet}, row {row.number}")
            masks = {"cup": cups.get(key), "disc": discs.get(key)}
            patient = patient_id(row.cells.get("patient_id", ""))
            listing.records.append(folder.record(images[key], label, masks, patient=patient))
    return listing


def _drishti_label(cells: dict[str, str], origin: str) -> str:
    """Return `Total`, or the markings' majority where that formula was saved without its value."""
    if label := {"glaucomatous": "glaucoma", "normal": "normal"}.get(cells["total"].lower()):
        return label
    marks = [text for column, text in cells.items() if column.startswith(("marking", "additional"))]
    if len(marks) != 5 or not set(marks) <= {"1", "-1"}:
        raise FovealError(f"{origin}: Total is neither Glaucomatous nor Normal. Fill it in.")
    return "glaucoma" if sum(map(int, marks)) > 0 else "normal"


def hrf(folder: Folder) -> Listing | None:
    name, labels = r"(\d\d)_(g|h|dr)", {"g": "glaucoma", "h": "normal", "dr": _RETINOPATHY}
    if not (images := folder.find(f"images/{name}")):
        return None
    vessels, fields = folder.find(f"manual1/{name}"), folder.find(f"mask/{name}_mask")
    records = [
        folder.record(path, labels[key[1]], {"vessels": vessels.get(key)}, fields.get(key))
        for key, path in images.items()
    ]
    return Listing("HRF", records, matched=["Labels: the endings _g, _h and _dr"])


def fives(folder: Folder) -> Listing | None:
    labels = {"a": "amd", "d": _RETINOPATHY, "g": "glaucoma", "n": "normal"}
    images, vessels = (
        folder.find(rf"(train|test)/{kind}/(\d+)_([adgn])") for kind in ("original", "ground.truth")
    )
    records = [
        folder.record(path, labels[key[2]], {"vessels": vessels.get(key)})
        for key, path in images.items()
    ]
    matched = ["Labels: the endings _A, _D, _G and _N"]
    return Listing("FIVES", records, matched=matched)


def les_av(folder: Folder) -> Listing | None:
    images, vessels = (
        folder.find(f"{kind}/([^/]+)") for kind in ("images", "vessel-segmentations")
    )
    if not (images and vessels and (path := folder.table(r"data\.(xlsx|csv)"))):
        return None
    if (
        not (sheet := read_sheet(path, folder, list(images.values()), Hints()))
        or not sheet.has_labels
    ):
        return None
    fields, listing = folder.find("masks/([^/]+)_mask"), Listing("LES-AV", problems=sheet.problems)
    for key, image in images.items():
        for row in (row for row in sheet.rows.get(image, []) if row.label):
            label = "normal" if row.label.lower() == "normal" else "glaucoma"
            masks, known = {"vessels": vessels.get(key)}, {"patient": row.patient, "eye": row.eye}
            listing.records.append(folder.record(image, label, masks, fields.get(key), **known))
    listing.matched = [*sheet.matched, "Every diagnosis but 'normal' counts as glaucoma"]
    return listing


def origa(folder: Folder) -> Listing | None:
    if not (sheet := folder.table(r"origalist\.(csv|xlsx)")):
        return None
    images, coded = folder.find(r"images/(\d+)"), folder.find(r"masks/(\d+)")
    listing = Listing("ORIGA", mask_codes={"disc": [1, 2], "cup": [2]})
    listing.matched = [
        f"Labels and eyes: {private(sheet.name)}",
        "Masks: 1 is the rim, and 2 the cup",
    ]
    for row in read_table(sheet, required=["filename", "glaucoma"]):
        if (key := (Path(row.cells["filename"]).stem.zfill(3),)) in images:
            label = _coded(row.cells["glaucoma"], f"{sheet}, row {row.number}: Glaucoma")
            masks = dict.fromkeys(listing.mask_codes, coded.get(key))
            eye = EYE_NAMES.get(row.cells.get("eye", "").lower())
            listing.records.append(folder.record(images[key], label, masks, eye=eye))
    return listing


def smdg(folder: Folder) -> Listing | None:
    if not (sheet := folder.table(r"metadata.*standardized\.(csv|xlsx)")):
        return None
    files, absent = folder.find("([^/]+)/([^/]+)"), []
    columns = {"cup": "fundus_oc_seg", "disc": "fundus_od_seg", "vessels": "bv_seg"}

    def file(cell: str) -> Path | None:
        """Find a file by its last folder and its name, since the archive nests folders twice."""
        path = Path(folded(cell).replace("\\", "/"))
        if not (found := files.get((path.parent.name, path.stem))) and path.suffix:
            absent.append(cell)
        return found

    listing = Listing("SMDG-19", matched=[f"Labels, sources and masks: {private(sheet.name)}"])
    for row in read_table(sheet, required=["names", "types", "fundus"]):
        if image := file((cells := row.cells)["fundus"]):
            label = _coded(cells["types"], f"{sheet}, row {row.number}: types")
            masks = {name: file(cells.get(column, "")) for name, column in columns.items()}
            listing.records.append(folder.record(image, label, masks, None, **_smdg_person(cells)))
    if any(record.patient for record in listing.records):
        listing.matched.append("Patients: patient_id, or an original_name such as 1029_right.jpg")
    if any(record.label == "suspect" for record in listing.records):
        listing.leave_out = ["suspect"]
    listing.notes = counted(absent, f"files that {private(sheet.name)} names are missing")
    return listing


def _smdg_person(cells: dict[str, str]) -> dict[str, str]:
    source, own_id = cells["names"].rpartition("-")[0], cells.get("patient_id", "")
    number, eye = patient_and_eye(cells.get("original_name", "")) or ("", "")
    # ODIR is three sources here, with one series of patient numbers.
    owner = "OIA-ODIR" if source.startswith("OIA-ODIR") else source
    named = number and f"{owner}-{number}"
    return {
        "dataset": source,
        "patient": named if is_unknown(own_id) else f"{source}-{own_id}",
        "eye": EYE_NAMES.get(cells.get("eye", "").lower(), eye),
    }


def _coded(text: str, origin: str) -> str:
    labels = {"1": "glaucoma", "0": "normal", "-1": "suspect"}
    if (code := spelling_key(text)) not in labels:
        raise FovealError(f"{origin} is '{text}'. Use 1, 0 or -1.")
    return labels[code]


# SMDG-19 holds copies of several others, so it goes first.
PUBLISHED = (smdg, drishti, hrf, fives, origa, les_av)
