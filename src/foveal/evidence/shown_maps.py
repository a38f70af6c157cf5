"""Check that the readers of an attached study saw this model's maps."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foveal.errors import FovealError
from foveal.evidence.inputs import ModelResults
from foveal.evidence.ratings.attached import rows_by_name
from foveal.rating.sketches import shows, sketches_in
from foveal.spelling import spelled_like
from foveal.stats.arrays import Array


def check_shown_maps(source: Path, setting: str, results: ModelResults) -> None:
    """Stop if readers saw other maps. `setting` is the one that attached the `source`."""
    if (shown := sketches_in(source)).empty:
        return
    rows = rows_by_name(results.model.images)
    cases = spelled_like(shown.case, list(rows))
    methods = spelled_like(shown.method, list(results.maps))
    alike = [
        any(shows(sketch, layers) for layers in drawn)
        for case, method, sketch in zip(cases, methods, shown.map_sketch, strict=True)
        if case in rows and (drawn := list(_drawn(results, rows[case], method)))
    ]
    name = results.model.name
    if not alike:
        cause = (
            f"'{name}' draws none of the maps that were shown, so they may be another model's. If "
            "heatmaps.sample or heatmaps.methods leaves them out, set it back."
        )
    elif not all(alike):
        cause = (
            f"of {len(alike)} maps that were shown, '{name}' now draws {alike.count(False)} "
            "differently. It was trained again, or its images or settings have changed."
        )
    else:
        return
    raise FovealError(
        f"The {setting} in {source} are about other maps: {cause} Attach the {setting} to the "
        f"results from which the reader study was made, and run this one without {setting}."
    )


def _drawn(results: ModelResults, row: int, method: str) -> Iterator[Array]:
    """Yield this image's map from each fold that has one, as a reader would see it."""
    for maps in (maps for fold in results.folds for maps in fold.maps):
        if maps.key == method and row in maps.rows:
            geometry = results.prepared.stored.geometry(row)
            yield np.stack([geometry.unplace(layer) for layer in maps.layers(row)])
