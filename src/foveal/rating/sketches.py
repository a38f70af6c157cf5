"""Recognize the maps that readers were shown, so that their answers go with no other maps.

A map is laid over a gray picture, so the differences between the colors depend on the map alone.
Its sketch is those differences, averaged over a few cells. Unlike a hash, a sketch survives JPEG
and another computer's rounding, and it can be read from the pictures of any reader study.
"""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from foveal.data.tables import read_table, unguarded
from foveal.errors import FovealError
from foveal.rating.columns import SKETCH
from foveal.rating.database import Database
from foveal.rating.pictures import MAP_SIDE, OPENING_SIDE
from foveal.render.overlay import overlay
from foveal.stats.arrays import Array

_CELLS = 6
#: In levels of color. JPEG and the sketch's own rounding take less than half of it.
_TOLERANCE = 6
#: It keeps a spreadsheet from reading a sketch as a number.
_PREFIX = "s"
_SKETCH = f"{_PREFIX}[0-9a-f]{{{4 * _CELLS**2}}}"


def sketches_in(source: Path) -> pd.DataFrame:
    """Return each shown map's `case`, `method` and sketch, from a reader study or its export.

    There are no rows for a table from elsewhere, or for a study that no results folder gave.
    """
    if source.is_dir():
        with Database(source) as database:
            return _of_study(database)
    columns = ["case", "method", SKETCH.name]
    rows = read_table(source, required=["case"], used="|".join(columns))
    found = pd.DataFrame([row.cells for row in rows]).reindex(columns=columns, fill_value="")
    found = found[found[SKETCH.name] != ""].drop_duplicates().map(unguarded)
    if not found[SKETCH.name].str.fullmatch(_SKETCH).all():
        raise FovealError(f"{source}: the column {SKETCH.name} was changed. Export it again.")
    return found


def with_sketches(answers: pd.DataFrame, database: Database) -> pd.DataFrame:
    """Add the column of sketches to the study's answers, if its phase exports one."""
    if answers.empty or SKETCH.name not in database.phase.export_table.columns:
        return answers
    return answers.merge(_of_study(database), "left", on=["case", "method"])


def _of_study(database: Database) -> pd.DataFrame:
    """A lost picture gets no row, so that it blocks no export."""
    pictures = {}
    for rater in database.raters() if database.design.model else ():
        for item in database.items_of(rater.id):
            for panel, method in enumerate(item.methods, start=1):
                if item.kind != "practice" and (item.case, method) not in pictures:
                    pictures[item.case, method] = database.picture(item, panel)
    rows = [(*key, _of_picture(path)) for key, path in pictures.items() if path.is_file()]
    return pd.DataFrame(rows, columns=["case", "method", SKETCH.name])


def shows(sketch: str, layers: Array) -> bool:
    """Tell whether the sketch is of this map, whose color layers cover the whole original."""
    zoom = np.clip(max(layers.shape), MAP_SIDE, OPENING_SIDE) / max(layers.shape)
    shown = np.stack([cv2.resize(layer, None, fx=zoom, fy=zoom) for layer in layers])
    sampled = shown[:, 1::3, 1::3].clip(0, 1)  # every third pixel gives the same means
    cells = _cells(overlay(np.zeros((*sampled.shape[1:], 3)), sampled))
    stored = np.frombuffer(bytes.fromhex(sketch.removeprefix(_PREFIX)), np.int8)
    return bool(np.abs(cells - 2.0 * stored).max() <= _TOLERANCE)


def _of_picture(path: Path) -> str:
    with Image.open(path) as picture:
        picture.draft("RGB", (picture.width // 4, picture.height // 4))
        cells = _cells(np.asarray(picture))
    return _PREFIX + (cells / 2).round().astype(np.int8).tobytes().hex()


def _cells(pixels: Array) -> Array:
    means = cv2.resize(pixels.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return np.diff(means, axis=2).ravel()
