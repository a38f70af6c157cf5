"""Find the column of a label sheet that names the images."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from foveal.data.tables import column_name
from foveal.data.tables.grids import Grid, Line
from foveal.errors import FovealError
from foveal.ingest.headings import HEADINGS
from foveal.ingest.layouts.names import Names
from foveal.ingest.layouts.two_eyes import ByEye, by_eye

_FILE = r"(image|img|file|photo|scan|picture|fundus)_?(name|path|id|file|no|nr|number)?|name|path"


class Key(NamedTuple):
    """A column that could name the images."""

    headed_so: bool
    by_file: bool
    named: int
    #: An age or a row's number must not pass for the name of 42.png, but it can raise a doubt.
    fits: bool
    header: list[str]
    position: int
    lines: list[Line]
    grid: Grid
    start: int

    def cells(self) -> list[str]:
        return ["".join(line[self.position : self.position + 1]) for _, line in self.lines]


def possible_keys(
    grids: Sequence[Grid], names: Names, by_user: Mapping[str, str]
) -> tuple[list[Key], ByEye | None]:
    """Find the columns that could name the images.

    A table with a column for each eye gets a row for each, unless one column names them all.

    `by_user` has the headings that the user gave, by role.
    """
    keys = [key for grid in grids for key in _keys(grid, names, by_user)]
    is_clear = "image" in by_user or any(key.headed_so for key in keys)
    if is_clear or not (divided := by_eye(grids, names)):
        return keys, None
    grid = Grid(grids[0].path, lambda: (cells for _, cells in divided.lines))
    return list(_keys(grid, names, by_user)), divided


def _keys(grid: Grid, names: Names, by_user: Mapping[str, str]) -> Iterator[Key]:
    given = {column_name(heading) for heading in by_user.values() if heading}
    known = re.compile("|".join([_FILE, "id", *HEADINGS.values(), *map(re.escape, given)]))

    def count_headings(line: list[str]) -> int:
        """Count none in a title, or in a row of the table, whose label may be "glaucoma"."""
        is_row = any(names.file(cell) for cell in line if re.search(r"\d\D|\D\d|\.", cell))
        if is_row or len(line) == 1:
            return 0
        return sum(bool(known.fullmatch(column_name(cell))) for cell in line)

    headings = [count_headings(line) for _, line in grid.head]
    if not any(headings):
        return
    start = headings.index(max(headings))
    header, rows = grid.head[start][1], grid.lines[start + 1 :]
    if grid.fault and not rows:
        raise FovealError(grid.fault)
    others = "|".join(["age", *(p for role, p in HEADINGS.items() if role != "patient")])
    hinted = column_name(by_user.get("image", ""))
    for position, name in enumerate(map(column_name, header)):
        is_id = re.fullmatch(f"{_FILE}|{HEADINGS['patient']}|(\\w+_)?id", name)
        if (name != hinted) if hinted else (not is_id and re.fullmatch(others, name)):
            continue
        cells = {line[position] for _, line in rows if position < len(line) and line[position]}
        if named := [cell for cell in cells if names(cell)]:
            fits = bool(hinted or is_id) or not any(cell.isdecimal() for cell in named)
            rank = bool(re.fullmatch(_FILE, name)), any(map(names.file, named)), len(named)
            yield Key(*rank, fits, header, position, rows, grid, start)


def chosen_key(path: Path, keys: list[Key], names: Names) -> Key | None:
    if not (best := max((k for k in keys if k.fits), key=lambda k: k[:3], default=None)):
        return None
    paired = [names(cell) for cell in best.cells()]
    for rival in (k for k in keys if k.header is best.header and k is not best):
        as_good = all(theirs >= ours for theirs, ours in zip(rival[:3], best[:3], strict=True))
        if as_good and [names(cell) for cell in rival.cells()] != paired:
            one, other = (best.header[key.position] for key in (best, rival))
            raise FovealError(
                f"{path}: it is unclear whether '{one}' or '{other}' names the images. Name that "
                f"column 'image', or run `foveal init` with --column image=\"{one}\"."
            )
    return best
