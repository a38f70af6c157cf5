"""A sheet with a row for each patient, and a column for each eye's image, as ODIR has it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from foveal.data.records import EYE_NAMES
from foveal.data.tables import column_name, whole_table
from foveal.data.tables.grids import Grid, Line
from foveal.ingest.headings import names_patient
from foveal.ingest.layouts.names import Names

_SIDE = re.compile(r"(?<![^\W_])(left|right|os|od|le|re|l|r)(?![^\W_])", re.IGNORECASE)
_PICTURE = re.compile(r"image|img|file|photo|picture|fundus|scan")


@dataclass(frozen=True)
class ByEye:
    """The same table with a row for each eye."""

    lines: list[Line]
    #: The two headings that name the images.
    headings: tuple[str, str]
    #: The columns whose cell holds for both eyes.
    shared: list[str]
    #: Whether no column names the patient, so that each row is taken for one.
    numbers_rows: bool


def by_eye(grids: Sequence[Grid], names: Names) -> ByEye | None:
    """Give each eye a row, if a left and a right column both name images."""
    for grid in grids:
        for start, (_, header) in enumerate(grid.head):
            pairs = _pairs(header)
            below = grid.lines[start + 1 :] if pairs else []
            if naming := [name for name in pairs if _name_images(name, pairs[name], below, names)]:
                return _divided(whole_table(grids, {grid: start}), pairs, naming, grid.path.stem)
    return None


def _pairs(header: list[str]) -> dict[str, dict[str, int]]:
    """Find the columns that differ only in the eye, by the rest of their heading."""
    found = defaultdict[str, dict[str, int]](dict)
    for position, heading in enumerate(header):
        if len(eyes := _SIDE.findall(heading)) == 1:
            rest = " ".join(re.findall(r"[^\W_]+", _SIDE.sub("", heading)))
            rest = next((known for known in found if known.lower() == rest.lower()), rest)
            found[rest][EYE_NAMES[eyes[0].lower()]] = position
    return {name: pair for name, pair in found.items() if len(pair) == 2}


def _name_images(heading: str, pair: dict[str, int], rows: list[Line], names: Names) -> bool:
    """Return whether both columns name images.

    A pressure of 12 must not pass for the name of 12.png.
    """
    headed_so = _PICTURE.search(heading.lower())
    columns = (
        [line[position] for _, line in rows if position < len(line)] for position in pair.values()
    )
    return all(
        any(names.file(cell) for cell in cells if headed_so or re.search(r"[^\d.,]", cell))
        for cells in columns
    )


def _divided(
    table: list[Line],
    pairs: dict[str, dict[str, int]],
    naming: list[str],
    sheet_name: str,
) -> ByEye:
    (first, header), *rows = table
    sided = {position for pair in pairs.values() for position in pair.values()}
    shared = [position for position in range(len(header)) if position not in sided]
    own = ["image" if [name] == naming else name for name in pairs]
    headings = [column_name(heading) for heading in header]
    has_patient = any(map(names_patient, headings))
    added = ["eye"] if has_patient else ["eye", "patient"]
    lines = [(first, [*(header[position] for position in shared), *own, *added])]
    for number, line in rows:
        patient = line[headings.index("id")] if "id" in headings else ""
        for eye in ("left", "right"):
            cells = [line[position] for position in (*shared, *(p[eye] for p in pairs.values()))]
            known = [eye, patient or f"{sheet_name}-row-{number}"]
            lines.append((number, [*cells, *known[: len(added)]]))
    left, right = (header[pairs[naming[0]][eye]] for eye in ("left", "right"))
    return ByEye(lines, (left, right), [header[position] for position in shared], not has_patient)
