"""Hide each structure in more and more patients, until its share of the answer is plain."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from foveal.edits.edit import Picture, score_edits
from foveal.edits.hiding import Hide
from foveal.evidence.margin.tables import MarginSettings
from foveal.evidence.occlusion.patients import candidates, first
from foveal.evidence.occlusion.share import UNDETERMINED, Share
from foveal.evidence.occlusion.tables import HIDDEN, described
from foveal.evidence.occlusion.together import members
from foveal.evidence.probe_batch import AllFolds
from foveal.evidence.rounds import EARLY, GENTLY, by_fold, rounds
from foveal.heatmaps.settings import HeatmapSettings
from foveal.stats.arrays import Array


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
    done, scores = set[tuple[int, str]](), HIDDEN.empty()
    sizes = [part.stop for part in rounds(model.options(MarginSettings).patients, GENTLY)]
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
    return own.sham[own.has_mask].notna().any() and Share.of(own).verdict(EARLY) == UNDETERMINED


def _round(folds: AllFolds, wanted: Sequence[tuple[int, str]]) -> Iterator[dict[str, object]]:
    """Score these structures in these images. Hiding one that an image lacks changes nothing."""
    by_row = defaultdict[int, list[str]](list)
    for row, structure in wanted:
        by_row[row].append(structure)
    for fold, network, rows in by_fold(folds, np.array(list(by_row))):
        work = ((_picture(folds, row, by_row[row]), map(Hide, by_row[row])) for row in rows)
        scored = score_edits(work, network.log_odds_and_probabilities)
        for row, (own, hidden) in zip(rows, scored, strict=True):
            for name in by_row[row]:
                scores = np.stack([own, *hidden.get(name, (own, own))])
                about = {"row": row, "fold": fold, "structure": name, "has_mask": name in hidden}
                for target in _targets(folds, len(own)):
                    yield about | {"target": target} | _cells(*scores[:, target].T)


def _cells(log_odds: Array, probabilities: Array) -> dict[str, float]:
    cells = dict(zip(("own", "hidden", "sham"), log_odds, strict=True))
    cells["fall"], cells["sham_fall"] = probabilities[0] - probabilities[1:]
    return cells


def _targets(folds: AllFolds, count: int) -> Sequence[int]:
    """Return the target that the study names, or else all."""
    task, which = folds.model.task, folds.model.options(HeatmapSettings).target
    if which in ("predicted", "label"):
        return range(count)
    return [task.target_names.index(task.target_named(which))]


def _picture(folds: AllFolds, row: int, hidden: Sequence[str]) -> Picture:
    stored, masks = folds.prepared.stored, folds.prepared.masks
    own = {name: masks.coverage[at] for name, at in masks.positions.get(row, {}).items()}
    for name in hidden:
        if covered := [own[member] for member in members(name) if member in own]:
            own[name] = reduce(np.maximum, covered)
    pixels = stored.pictures[row]
    lot = folds.model.seed, zlib.crc32(pixels.tobytes())
    return Picture(row, pixels, stored.valid[row], own, None, *lot)
