"""Find the cues of each data set, swap them, and score the swapped images."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.edits.edit import Donors, Picture, score_edits
from foveal.edits.swaps import AtPlace, Background, Color, Cue
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import MapSet
from foveal.evidence.probe_batch import AllFolds
from foveal.evidence.shortcuts.donors import SwapPlan, swap_plans
from foveal.evidence.shortcuts.examples import save_examples
from foveal.evidence.shortcuts.places import class_means, find_places
from foveal.evidence.shortcuts.resized import size_cue
from foveal.evidence.shortcuts.tables import CUES, PLACE, SWAPPED
from foveal.evidence.shortcuts.verdict import predicts_label
from foveal.stats.arrays import Array
from foveal.tasks.scored_class import ScoredClass

_NO_PLACE = {"box": "", "fixed": False, "outside": np.nan, "focus": np.nan, "structure": ""}


def measure(folds: AllFolds, folder: Path, show: Callable[[float], None]) -> None:
    model, stored = folds.model, folds.prepared.stored
    plans, swaps, described = list(swap_plans(model)), list[dict[str, object]](), []
    named = Background(stored), size_cue(plans, stored, folds.from_originals), Color(stored)
    total, done = sum(len(plan.pairs) for plan in plans), 0
    for plan in plans:
        method, map_of = _first_method(folds)
        images, keys = plan.surveyed, {"dataset": plan.evaluation.name}
        means = list(class_means(images, folds.prepared, map_of, model.options(FocusRule)))
        places = {
            PLACE if number == 1 else f"{PLACE}-{number}": place
            for number, place in enumerate(find_places(means, images, folds.prepared), start=1)
        }
        at_places = [AtPlace(stored, n, p.mask, is_fixed=p.is_fixed) for n, p in places.items()]
        cues, own = [*named, *at_places], list[dict[str, object]]()
        for cue in cues:
            features = np.stack([cue.features(row) for row in images.index])
            predicts = predicts_label(features, images, draws=model.draws, seed=model.seed)
            where = places[cue.name].cells if cue.name in places else _NO_PLACE
            described.append(keys | {"cue": cue.name} | predicts | where)
        for rows in _scored(plan, cues, folds):
            own += [keys | row for row in rows]
            show((done := done + 1) / total)
        save_examples(folder, plan, cues, pd.DataFrame(own), means, method)
        swaps += own
    CUES.write(described, folder)
    SWAPPED.write(swaps, folder)


def _first_method(folds: AllFolds) -> tuple[str, Callable[[int], Array | None]]:
    """Return the first of the methods that explain the most images, and a way to its maps."""
    found: dict[str, dict[int, MapSet]] = {}
    for maps in (maps for maps in folds.maps if not maps.is_control):
        found.setdefault(maps.key, {}).update(dict.fromkeys(maps.rows.tolist(), maps))
    key = max(found, key=lambda name: len(found[name]), default="")
    own = found.get(key, {})
    return key, lambda row: own[row].map(row) if row in own else None


def _scored(plan: SwapPlan, cues: list[Cue], folds: AllFolds) -> Iterator[list[dict[str, object]]]:
    """Yield the rows of the table `swapped`, those of one image at a time."""
    stored = folds.prepared.stored
    for fold, pairs in plan.pairs.groupby("fold", sort=False):
        network = folds.networks[fold]()
        log_odds = network.log_odds
        with network.running():
            for pair in pairs.to_dict("records"):
                row, donors = pair["row"], Donors(pair["same"], pair["other"])
                picture = Picture(row, stored.pictures[row], stored.valid[row], donors=donors)
                side = plan.classes[plan.images.side[row]]
                yield [
                    pair
                    | {"cue": cue.name, "side": side.name, "own": scores.own}
                    | {"with_same": scores.sham, "with_other": scores.edited}
                    for cue, scores in score_edits(picture, cues, partial(_of_side, side, log_odds))
                ]


def _of_side(side: ScoredClass, log_odds: Callable[[Array], Array], pictures: Array) -> Array:
    return side.log_odds(log_odds(pictures))
