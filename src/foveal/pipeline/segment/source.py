"""The images to segment, and the manifest that repeats their source with the new masks."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from foveal.config.study_file import load_study
from foveal.data.cohort import DatasetSettings
from foveal.data.manifest.label_columns import has_role
from foveal.data.pixels import PixelSettings
from foveal.data.records import ADDED_MASKS, AUTOMATIC_EYE, Record
from foveal.data.tables import FORMULA, column_name, header_has, read_table, unguarded
from foveal.data.tables.grids import read_grids
from foveal.errors import FovealError, raise_all
from foveal.ingest.files import is_image
from foveal.ingest.gather import with_coded
from foveal.ingest.manifests import manifest_text
from foveal.ingest.sources import default_name, list_source, manifest_in
from foveal.progress import Reporter


@dataclass(frozen=True)
class Source:
    """`records[i]` and `rows[i]` describe one image."""

    records: list[Record]
    #: The source's cells by column name, with paths that hold in the new folder.
    rows: list[dict[str, str]]
    #: Each column's heading, where the source spells it otherwise.
    headings: dict[str, str]
    settings: DatasetSettings
    manifest: Path | None

    def with_cells(self, added: Sequence[Mapping[str, str]]) -> bytes:
        """Return the manifest as CSV, with these further cells in each row."""
        rows = [row | dict(more) for row, more in zip(self.rows, added, strict=True)]
        columns = list(dict.fromkeys(column for row in rows for column in row))
        columns.sort(key=lambda name: name in (AUTOMATIC_EYE, ADDED_MASKS))
        writer = csv.writer(text := io.StringIO())
        writer.writerow(FORMULA.sub("'", self.headings.get(name, name)) for name in columns)
        writer.writerows([FORMULA.sub("'", row.get(name, "")) for name in columns] for row in rows)
        return text.getvalue().encode()


def read_source(path: Path, pixels: PixelSettings, out: Path, reporter: Reporter) -> Source:
    """Read a manifest, a folder or a study file's one data set. It needs no labels."""
    given = {key: getattr(pixels, key) for key in pixels.model_fields_set}
    settings = _settings(path).model_copy(update=given)
    listing = list_source(settings.source, dataset=settings.name)
    if settings.mask_codes is None:
        settings = settings.model_copy(update={"mask_codes": listing.mask_codes})
    records = with_coded(listing.records, list(settings.mask_codes or ()), listing.problems)
    raise_all(listing.problems)
    records = settings.checked(records)
    if manifest := manifest_in(settings.source):
        return Source(
            records, _rows(manifest, records, out), _headings(manifest), settings, manifest
        )
    reporter.say(listing.guesses(settings.source))
    for note in filter(None, [*listing.notes, listing.patient_question]):
        reporter.say(f"Warning: {note}")
    for name in listing.leave_out:
        reporter.say(
            f"Warning: a run of the folder leaves out the class '{name}'. The manifest has it."
        )
    table = csv.DictReader(io.StringIO(manifest_text(records, out, settings.name, "label")))
    rows = [{name: unguarded(cell) for name, cell in row.items()} for row in table]
    # An empty column would say that there are no patients, or that these are the labels.
    unused = [name for name in ("patient", "label") if not any(row.get(name) for row in rows)]
    rows = [{name: row[name] for name in row if name not in unused} for row in rows]
    return Source(records, rows, {}, settings, None)


def relative(path: Path, folder: Path) -> str:
    """Return the path as a manifest in this folder gives it."""
    real, home = path.parent.resolve() / path.name, folder.resolve()
    return (Path(os.path.relpath(real, home)) if real.anchor == home.anchor else real).as_posix()


def _settings(path: Path) -> DatasetSettings:
    if path.is_file() and is_image(path):
        raise FovealError(f"{path} is one image. Give its folder, or a manifest that lists it.")
    if path.suffix.lower() != ".toml":
        return DatasetSettings(source=path, name=default_name(path))
    first, *others = load_study(path).datasets
    if others:
        raise FovealError(
            f"{path} has several data sets. Give each one's manifest or folder, with an --out of "
            "its own."
        )
    return first


def _rows(manifest: Path, records: Sequence[Record], out: Path) -> list[dict[str, str]]:
    required = ["image", "label"] if header_has(manifest, ["image", "label"]) else ["image"]
    rows = []
    for record, row in zip(records, read_table(manifest, required=required), strict=True):
        files = {"image": record.path, "valid_area": record.valid_area}
        files |= {f"mask_{name}": path for name, path in record.masks.items()}
        files |= {f"map_{name.replace('-', '_')}": path for name, path in record.maps.items()}
        moved = {name: relative(path, out) for name, path in files.items() if path}
        rows.append({name: unguarded(cell) for name, cell in row.cells.items()} | moved)
    return rows


def _headings(manifest: Path) -> dict[str, str]:
    lines = (cells for grid in read_grids(manifest) for _, cells in grid.head)
    header = next(cells for cells in lines if "image" in map(column_name, cells))
    return {column_name(cell): cell for cell in header if not has_role(column_name(cell))}
