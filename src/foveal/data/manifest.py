"""The manifest: a table with a row for each image."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from foveal.data.files import Locator
from foveal.data.label_columns import FINDING, ROLES, LabelColumns, has_role
from foveal.data.patient_ids import PATIENT_HEADING, is_unknown, patient_id
from foveal.data.records import EYE_NAMES, HEADINGS, SPLIT_NAMES, Listing, Record
from foveal.data.tables import Row, column_name, header_has, read_table, unguarded, unify_spelling
from foveal.errors import FovealError, collecting, counted
from foveal.private import private
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

_USED = "|".join([*ROLES, "label", "(label|mask|map)_.+", PATIENT_HEADING])
#: In a mask's cell: the image was annotated, and has nothing of that kind.
NO_LESION = "none"


def read_manifest(path: Path, *, dataset: str, label: str = "") -> Listing:
    """Rows without a `dataset` cell belong to `dataset`. `label` names another column of labels."""
    used = f"{_USED}|{re.escape(column_name(label))}"
    # With a label, the header is the row that has it, and not a title that says "image".
    required = ["image", "label"] if header_has(path, ["image", "label"]) else ["image"]
    rows = read_table(path, required=required, used=used)
    if not rows:
        raise FovealError(f"{path} has a header but no rows. Add a row for each image.")
    listing, locate = Listing(f"the manifest {private(path.name)}"), Locator(path.parent)
    listing.patients_declared = "patient" in rows[0].cells
    with collecting(listing.problems):
        listing.notes = _saved_again(path, rows)
    labels = LabelColumns.of(path, rows, label)
    listing.matched = _take_other_headings(rows, labels.single)
    listing.notes += _near_misses(path, list(rows[0].cells))
    for column in (labels.single, "patient", "dataset"):
        unify_spelling(rows, column)
    first_row: dict[tuple[Path, int], int] = {}
    for row in rows:
        with collecting(listing.problems, f"{path}, row {row.number}: "):
            record = _record(path, row, dataset, locate, labels)
            first = first_row.setdefault((record.path, record.frame or 1), row.number)
            if first != row.number:
                raise FovealError(f"{record.image} is also in row {first}. Remove one.")
            listing.records.append(record)
    if labels.single.startswith(FINDING):
        listing.finding = labels.single.removeprefix(FINDING)
    if labels.single:
        empty = [record.image for record in listing.records if not record.label]
        listing.notes += counted(empty, f"images have no {labels.single}, and are left out")
    elif not labels.findings:
        others = ", ".join(c for c in labels.others(rows[0].cells) if c != "label")
        listing.no_labels = f"{path} has no labels. " + (
            f"If one of its columns holds them, name it with --label: {others}."
            if others
            else "They belong in a column 'label'."
        )
    return listing


def _take_other_headings(rows: list[Row], label: str) -> list[str]:
    """Use a column such as `laterality` or `partition` for a role that no other column fills."""
    matched = []
    header = [column for column in rows[0].cells if column != label]
    for role, meanings, headings in (
        ("eye", EYE_NAMES, _headed(header, "eye")),
        ("split", SPLIT_NAMES, [column for column in header if not has_role(column)]),
    ):
        if any(row.cells.get(role) for row in rows):
            continue
        for heading in headings:
            if holds_only({row.cells[heading] for row in rows}, meanings):
                for row in rows:
                    row.cells[role] = row.cells[heading]
                matched.append(f"'{heading}' is the {role}")
                break
    return matched


def holds_only(cells: set[str], meanings: dict[str, str]) -> bool:
    """Whether a column has values, and all are among these. "external" alone may be a source."""
    known = (cell for cell in cells if not is_missing(cell))
    said = {meanings.get(spelling_key(cell)) for cell in known}
    return None not in said and bool(said - {"external"})


def _near_misses(path: Path, columns: list[str]) -> list[str]:
    meant = {c: f"mask_{c.removesuffix('_mask')}" for c in columns if c.endswith("_mask")}
    meant |= {c: "mask_<structure>" for c in columns if c == "mask"}
    meant |= {column: role for role in ("eye", "split") for column in _headed(columns, role)}
    return [
        f"The column '{column}' of {private(path.name)} is not used. To use it, name it '{name}'."
        for column, name in meant.items()
        if name not in columns and not column.startswith(("mask_", "map_"))
    ]


def _saved_again(path: Path, rows: list[Row]) -> list[str]:
    """Someone who opens a CSV file in a spreadsheet program often saves the changes as xlsx."""
    other = path.with_suffix(".xlsx")
    if path.suffix.lower() != ".csv" or not other.is_file():
        return []
    if other.stat().st_mtime > path.stat().st_mtime and header_has(other, ["image"]):
        theirs = read_table(other, required=["image"], used="image")
        if [row.cells for row in theirs] != [row.cells for row in rows]:
            raise FovealError(
                f"{other} is newer than {path.name}, and differs from it. To use it, give it as "
                f"the source. To use {path.name}, move the other file away."
            )
    read, unread = private(path.name), private(other.name)
    return [f"{read} is read, and {unread} is not. To use that, give it as the source."]


def _headed(columns: list[str], role: str) -> list[str]:
    return [column for column in columns if re.fullmatch(HEADINGS[role], column)]


def _record(path: Path, row: Row, dataset: str, locate: Locator, labels: LabelColumns) -> Record:
    cells = {column: unguarded(text) for column, text in row.cells.items()}
    label, findings = labels.read(cells)
    for column in ("image", *["label"] * (labels.single == "label")):
        if not cells[column]:
            raise FovealError(f"the {column} is empty. Fill it in, or remove the row.")

    def spelled(column: str) -> Path:
        if found := locate(cells[column]):
            return found
        raise FovealError(
            f"{column} '{cells[column]}' does not exist. Paths are relative to the manifest's "
            "folder."
        )

    def file(column: str) -> Path:
        return (path.parent / spelled(column)).absolute()

    for column in (c for c in cells if c == "valid_area" or c.startswith(("mask_", "map_"))):
        cells[column] = "" if is_missing(cells[column]) else cells[column]
    absent = [c for c in cells if c.startswith("mask_") and spelling_key(cells[c]) == NO_LESION]

    def files(prefix: str) -> dict[str, Path]:
        named = (c for c in cells if c.startswith(prefix) and cells[c] and c not in absent)
        return {column.removeprefix(prefix): file(column) for column in named}

    frame = frame_number(cells.get("frame", ""))
    return Record(
        dataset=cells.get("dataset") or dataset,
        image=spelled("image").as_posix() + (f"#{frame}" if frame else ""),
        path=file("image"),
        label=label,
        origin=f"{path}, row {row.number}",
        patient=patient_id(cells.get("patient", "")),
        eye=choice(cells.get("eye", ""), "eye", EYE_NAMES),
        split=choice(cells.get("split", ""), "split", SPLIT_NAMES),
        masks=files("mask_"),
        maps={method.replace("_", "-"): path for method, path in files("map_").items()},
        predicted=cells.get("predicted", ""),
        valid_area=file("valid_area") if cells.get("valid_area") else None,
        frame=frame,
        absent=tuple(column.removeprefix("mask_") for column in absent),
        findings=findings,
        columns=labels.others(cells),
    )


def frame_number(text: str) -> int | None:
    whole = re.fullmatch(r"0*([1-9][0-9]{0,8})", spelling_key(text))
    if not whole and not is_missing(text):
        raise FovealError(f"frame is '{text}'. Give a whole number. The first frame is 1.")
    return int(whole[1]) if whole else None


def choice(text: str, column: str, meanings: dict[str, str]) -> str:
    if (key := spelling_key(text).removesuffix(".")) not in meanings and not is_unknown(text):
        raise FovealError(f"{column} is '{text}'. Use {', '.join(meanings)}, or leave it empty.")
    return meanings.get(key, "")


def manifest_rows(
    records: Sequence[Record], folder: Path, dataset: str, label: str = "label"
) -> list[dict[str, str]]:
    """The cells of a manifest in `folder`. Beside the first three, only columns that are used."""

    def labels(record: Record) -> dict[str, str]:
        flags = {FINDING + n: "" if f is None else str(int(f)) for n, f in record.findings.items()}
        return flags or {label: record.label}

    def relative(path: Path | None) -> str:
        if path is None:
            return ""
        path = path.parent.resolve() / path.name
        same_drive = path.anchor == folder.resolve().anchor
        return Path(os.path.relpath(path, folder.resolve()) if same_drive else path).as_posix()

    rows = [
        {"image": relative(r.path), "frame": str(r.frame or "")}
        | labels(r)
        | {"patient": r.patient, "eye": r.eye, "split": r.split, "predicted": r.predicted}
        | {"dataset": "" if r.dataset == dataset else r.dataset}
        | {"valid_area": relative(r.valid_area)}
        | {f"mask_{name}": relative(path) for name, path in sorted(r.masks.items())}
        | {f"mask_{name}": NO_LESION for name in r.absent}
        | {f"map_{name}": relative(path) for name, path in r.maps.items()}
        | {name: cell for name, cell in r.columns.items() if name != label}
        for r in records
    ]
    used = {"image", label, "patient"} | {column for row in rows for column in row if row[column]}
    columns = [c for c in dict.fromkeys(c for row in rows for c in row) if c in used]
    return [{column: row.get(column, "") for column in columns} for row in rows]
