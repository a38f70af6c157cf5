"""The manifest: a table with a row for each image."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from foveal.data.manifest.label_columns import ROLES, LabelColumns
from foveal.data.manifest.paths import Locator
from foveal.data.patient_ids import is_unknown, patient_id
from foveal.data.records import EYE_NAMES, SPLIT_NAMES, Record
from foveal.data.tables import Row, column_name, header_has, read_table, unguarded, unify_spelling
from foveal.errors import FovealError, collecting, counted
from foveal.private import private
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

#: In a mask's cell: the image was annotated, and has nothing of that kind.
NO_LESION = "none"


@dataclass
class Manifest:
    """What a manifest says. A problem stops a run, and a note does not."""

    header: list[str]
    labels: LabelColumns
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_manifest(path: Path, *, dataset: str, label: str = "", also_used: str = "") -> Manifest:
    """Read the columns that have a role, and keep the others with each record.

    Rows without a `dataset` cell belong to `dataset`. `label` names another column of labels.
    `also_used` is a pattern for further columns in which a formula must have its value.
    """
    used = "|".join(
        [*ROLES, "label", "(label|mask|map)_.+", re.escape(column_name(label)), also_used]
    )
    # With a label, the header is the row that has it, and not a title that says "image".
    required = ["image", "label"] if header_has(path, ["image", "label"]) else ["image"]
    rows = read_table(path, required=required, used=used)
    if not rows:
        raise FovealError(f"{path} has a header but no rows. Add a row for each image.")
    labels, locate = LabelColumns.of(path, rows, label), Locator(path.parent)
    manifest = Manifest(list(rows[0].cells), labels)
    with collecting(manifest.problems):
        manifest.notes = _saved_again(path, rows)
    for column in (labels.single, "patient", "dataset"):
        unify_spelling(rows, column)
    first_row: dict[tuple[Path, int], int] = {}
    for row in rows:
        with collecting(manifest.problems, f"{path}, row {row.number}: "):
            record = _record(path, row, dataset, locate, labels)
            first = first_row.setdefault((record.path, record.frame or 1), row.number)
            if first != row.number:
                raise FovealError(f"{record.image} is also in row {first}. Remove one.")
            manifest.records.append(record)
    if labels.single:
        empty = [record.image for record in manifest.records if not record.label]
        manifest.notes += counted(empty, f"images have no {labels.single}, and are left out")
    return manifest


def _saved_again(path: Path, rows: list[Row]) -> list[str]:
    """Stop or warn where a workbook of the same name lies beside the manifest.

    Someone who opens a CSV file in a spreadsheet program often saves the changes as xlsx.
    """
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


def _record(path: Path, row: Row, dataset: str, locate: Locator, labels: LabelColumns) -> Record:
    cells = {column: unguarded(text) for column, text in row.cells.items()}
    label, findings = labels.read(cells)
    for column in ("image", "label") if labels.single == "label" else ("image",):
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
