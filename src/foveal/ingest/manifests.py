"""List a user's manifest, and write the manifest of a listing."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from foveal.data.cohort import Cohort
from foveal.data.cohort.subgroups import USUAL_COLUMNS
from foveal.data.manifest import NO_LESION, choice, read_manifest
from foveal.data.manifest.label_columns import FINDING
from foveal.data.records import EYE_NAMES, SPLIT_NAMES, Record
from foveal.data.tables import FORMULA
from foveal.ingest.headings import HEADINGS, PATIENT_HEADING, holds_only, holds_splits
from foveal.ingest.listing import Listing
from foveal.private import private


def list_manifest(path: Path, dataset: str, label: str) -> Listing:
    """Read a manifest, and take a missing eye or split from a column of another name."""
    read = read_manifest(path, dataset=dataset, label=label, also_used=PATIENT_HEADING)
    listing = Listing(f"the manifest {private(path.name)}", read.records, read.problems, read.notes)
    listing.patients_declared = "patient" in read.header
    others = list(read.labels.others(dict.fromkeys(read.header, "")))
    filled = [*read.header, *take_eyes_and_splits(listing, others)]
    listing.notes += _near_misses(path, filled)
    if read.labels.single.startswith(FINDING):
        listing.finding = read.labels.single.removeprefix(FINDING)
    if not (read.labels.single or read.labels.findings):
        remedy = "They belong in a column 'label'."
        if named := ", ".join(column for column in others if column != "label"):
            remedy = f"If one of its columns holds them, name it with --label: {named}."
        listing.no_labels = f"{path} has no labels. {remedy}"
    return listing


def take_eyes_and_splits(listing: Listing, others: list[str]) -> list[str]:
    """Fill empty eyes and splits from columns such as `laterality` and `set`. Return which."""
    columns = {name: [record.columns[name] for record in listing.records] for name in others}
    columns["dataset"] = [record.dataset for record in listing.records]
    eyes = [name for name in _headed(others, "eye") if holds_only(set(columns[name]), EYE_NAMES)]
    splits = [name for name in others if holds_splits(set(columns[name]))]
    if len(datasets := set(columns["dataset"])) > 1 and holds_only(datasets, SPLIT_NAMES):
        splits.append("dataset")
    filled = []
    for role, meanings, headings in ("eye", EYE_NAMES, eyes), ("split", SPLIT_NAMES, splits):
        if not headings or any(getattr(record, role) for record in listing.records):
            continue
        for place, cell in enumerate(columns[headings[0]]):
            said: dict[str, Any] = {role: choice(cell, headings[0], meanings)}
            listing.records[place] = replace(listing.records[place], **said)
        listing.matched.append(f"'{headings[0]}' is the {role}")
        filled.append(role)
    return filled


def _near_misses(path: Path, columns: list[str]) -> list[str]:
    meant = {c: f"mask_{c.removesuffix('_mask')}" for c in columns if c.endswith("_mask")}
    meant |= {c: "mask_<structure>" for c in columns if c == "mask"}
    meant |= {column: role for role in ("eye", "split") for column in _headed(columns, role)}
    return [
        f"The column '{column}' of {private(path.name)} is not used. To use it, name it '{name}'."
        for column, name in meant.items()
        if name not in columns and not column.startswith(("mask_", "map_"))
    ]


def _headed(columns: list[str], role: str) -> list[str]:
    return [column for column in columns if re.fullmatch(HEADINGS[role], column)]


def manifest_as_used(cohort: Cohort, source: str, folder: Path) -> str:
    """Return the manifest of one source's images in a study, for a file in `folder`.

    Of the columns without a role, it has only those that usually form subgroups, since others may
    hold a patient's name.
    """
    records = []
    for row, label in cohort.images.label[cohort.images.source == source].items():
        cells = cohort.records[row].columns
        usual = {name: cells[name] for name in USUAL_COLUMNS if name in cells}
        records.append(replace(cohort.records[row], label=label, columns=usual))
    return manifest_text(records, folder, source, "label")


def manifest_text(records: Sequence[Record], folder: Path, dataset: str, label: str) -> str:
    """Return the CSV of a manifest that lies in `folder`, with its labels in the column `label`.

    It has only the columns that are used, and always `patient`.
    """
    home = folder.resolve()

    @cache
    def from_home(parent: Path) -> Path:
        real = parent.resolve()
        return Path(os.path.relpath(real, home)) if real.anchor == home.anchor else real

    def relative(path: Path | None) -> str:
        return (from_home(path.parent) / path.name).as_posix() if path else ""

    def labels(record: Record) -> dict[str, str]:
        flags = {FINDING + n: "" if f is None else str(int(f)) for n, f in record.findings.items()}
        return flags or {label: record.label}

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
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows([FORMULA.sub("'", row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()
