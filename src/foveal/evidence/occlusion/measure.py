"""Hide each structure in more and more patients, until its share of the answer is plain."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from foveal.edits.edit import Picture, score_once
from foveal.edits.hiding import Hide
from foveal.evidence.occlusion.patients import candidates, first, rounds
from foveal.evidence.occlusion.share import UNDETERMINED, Share
from foveal.evidence.occlusion.tables import HIDDEN, described
from foveal.evidence.probe_batch import AllFolds
from foveal.evidence.probe_sample import part_of
from foveal.heatmaps.settings import HeatmapSettings
from foveal.models.model import Model

#: An early round ends the test only if this interval settles it. Four such looks add at most 0.4
#: points to the 2.5% with which the last interval misses on one side.
_EARLY = 0.998


def hidden_scores(
    folds: AllFolds, structures: Mapping[str, bool], show: Callable[[float], None]
) -> pd.DataFrame:
    """Return the rows of `HIDDEN`. `structures` says of each whether it gets further rounds."""
    model, found = folds.model, list[dict[str, object]]()
    unsettled = [
        (name, images)
        for name in structures
        for _, images in candidates(model, folds.prepared.masks, name).groupby("dataset")
    ]
    done, sizes = set[tuple[int, str]](), list(rounds(model))
    scores = HIDDEN.empty()
    for number, size in enumerate(sizes, start=1):
        wanted = {(row, name) for name, images in unsettled for row in first(images, size).index}
        if not wanted - done:
            break
        found += _round(folds, sorted(wanted - done))
        done, scores = done | wanted, pd.DataFrame(found)
        unsettled = [
            (name, images)
            for name, images in unsettled
            if structures[name] and _is_open(scores, name, images)
        ]
        show(number / len(sizes))
    return scores


def _is_open(scores: pd.DataFrame, structure: str, images: pd.DataFrame) -> bool:
    """Return whether more patients could help. They cannot, if the shape never finds room."""
    own = described(scores[scores.structure == structure], images)
    return own.sham[own.has_mask].notna().any() and Share.of(own).verdict(_EARLY) == UNDETERMINED


def _round(folds: AllFolds, wanted: Sequence[tuple[int, str]]) -> Iterator[dict[str, object]]:
    model, by_row = folds.model, defaultdict[int, list[str]](list)
    for row, structure in wanted:
        by_row[row].append(structure)
    for fold in model.folds:
        if len(rows := part_of(fold, np.array(list(by_row)), model)):
            network = folds.networks[fold.name]()
            with network.running():
                for row in rows:
                    about = {"row": row, "fold": fold.name}
                    yield from (about | one for one in _scored(folds, network, row, by_row[row]))


def _scored(
    folds: AllFolds, network: Model, row: int, structures: Sequence[str]
) -> Iterator[dict[str, object]]:
    """Score one image. Hiding a structure that it lacks changes nothing."""
    picture = _picture(folds, row)
    edits = [edit for edit in map(Hide, structures) if edit.fits(picture)]
    drawn = {edit.name: [edit.apply(picture), *edit.shams(picture)] for edit in edits}
    every = [picture.pixels, *(pixels for versions in drawn.values() for pixels in versions)]
    scores = iter(score_once(every, network.log_odds_and_probabilities))
    own = next(scores)
    for name in structures:
        hidden, *shams = [next(scores) for _ in drawn[name]] if name in drawn else [own, own]
        sham = np.mean(shams, axis=0) if shams else np.full_like(own, np.nan)
        for target in _targets(folds, len(own)):
            odds, probabilities = np.stack([own[target], hidden[target], sham[target]], axis=1)
            cells = dict(zip(("own", "hidden", "sham"), odds, strict=True))
            cells["fall"], cells["sham_fall"] = probabilities[0] - probabilities[1:]
            yield {"structure": name, "target": target, "has_mask": name in drawn} | cells


def _targets(folds: AllFolds, count: int) -> Sequence[int]:
    """Return the target that the study names, or else all."""
    task, which = folds.model.task, folds.model.options(HeatmapSettings).target
    if which in ("predicted", "label"):
        return range(count)
    return [task.target_names.index(task.target_named(which))]


def _picture(folds: AllFolds, row: int) -> Picture:
    stored, masks = folds.prepared.stored, folds.prepared.masks
    own = {name: masks.coverage[at] for name, at in masks.positions.get(row, {}).items()}
    pixels = stored.pictures[row]
    lot = folds.model.seed, zlib.crc32(pixels.tobytes())
    return Picture(row, pixels, stored.valid[row], own, None, *lot)
