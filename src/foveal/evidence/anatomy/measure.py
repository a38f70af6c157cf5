"""Measure a fold's stored maps against its masks, image by image."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.overlap import Readers, measure_overlap
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import FoldResults, MapSet, ModelResults
from foveal.evidence.mask_source import AUTOMATIC, GIVEN
from foveal.stats.arrays import Array

#: Columns whose groups frame their images differently, which moves maps and masks alike.
_ORIGINS = ["site", "camera", "device"]


def measure_anatomy(results: ModelResults, fold: FoldResults) -> Iterator[pd.DataFrame]:
    """Yield rows of overlap, for each image, method and structure."""
    prepared, images = results.prepared, results.grouped(fold)
    found = pd.Series(results.model.automatic.eyes, dtype=str).reindex(images.index)
    images["eye"] = found.fillna(results.model.images.eye)
    images["eye_source"] = np.select([found.notna(), images.eye != ""], [AUTOMATIC, GIVEN], "")
    origins = results.model.subgroups.filter(_ORIGINS).astype(str)
    shared = images[["dataset", "eye", "label_group"]].join(origins)
    strata = shared.groupby(list(shared)).ngroup().astype(str)
    images["stratum"] = fold.fold + "/" + strata
    for sets in fold.by_coverage():
        positions = {row: prepared.masks.positions.get(row, {}) for row in sets[0].rows}
        for rows, structures in _by_availability(positions).items():

            def masks(row: int, names: list[str] = structures) -> Array:
                return prepared.masks.coverage[
                    np.array([prepared.masks.positions[row][n] for n in names])
                ]

            measured = measure_overlap(
                images.loc[list(rows)],
                Readers(partial(_maps, sets), masks, prepared.stored.valid.__getitem__),
                methods=[maps.key for maps in sets],
                structures=structures,
                rule=results.model.options(FocusRule),
            )
            measured["mask_source"] = list(
                map(prepared.masks.source, measured.row, measured.structure)
            )
            yield measured.merge(pd.concat(maps.flags for maps in sets)[["row", "method", "empty"]])


def _maps(sets: list[MapSet], row: int) -> Array:
    return np.stack([maps.map(row) for maps in sets])


def _by_availability(positions: dict[int, dict[str, int]]) -> dict[tuple[int, ...], list[str]]:
    """Group the structures that the same images have, so that they share one pass over the maps."""
    groups: dict[tuple[int, ...], list[str]] = {}
    for structure in sorted({name for masks in positions.values() for name in masks}):
        rows = tuple(row for row, masks in positions.items() if structure in masks)
        groups.setdefault(rows, []).append(structure)
    return groups
