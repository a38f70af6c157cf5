"""Find the cues of each data set, swap them, and score the swapped images."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foveal.data.preprocessing import Preprocessing
from foveal.edits.edit import Donors, Picture, score_edits
from foveal.edits.swaps.appearance import Color, Lighting, Texture
from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.framing import Outline, Position
from foveal.edits.swaps.marks import Marks
from foveal.edits.swaps.regions import AtPlace, Background, Rest
from foveal.edits.swaps.scene import Scenes
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import MapSet, StudiedModel
from foveal.evidence.probe_batch import AllFolds
from foveal.evidence.shortcuts.donors import SwapPlan, swap_plans
from foveal.evidence.shortcuts.estimates import predicts_label, reliance
from foveal.evidence.shortcuts.examples import save_examples
from foveal.evidence.shortcuts.places import Place, class_means, find_places
from foveal.evidence.shortcuts.resized import size_cue
from foveal.evidence.shortcuts.tables import CUES, PLACE, SWAP, SWAPPED
from foveal.evidence.shortcuts.verdict import is_settled
from foveal.stats.arrays import Array
from foveal.tasks.diseases import denies_disease, disease_named

_NO_PLACE = {"box": "", "fixed": False, "outside": np.nan, "focus": np.nan, "structure": ""}
_AT_ONCE = 64
#: A cue's own AUROC is taken from so many images at most. Each takes as long as several passes.
_MOST_MEASURED = 400
_SWAPS = "with_other", "with_same"
Row = dict[str, Any]


def measure(folds: AllFolds, folder: Path, show: Callable[[float], None]) -> None:
    model, scenes = folds.model, Scenes(folds.prepared, folds.model.options(Preprocessing))
    plans, swaps, described = list(swap_plans(model)), list[Row](), list[Row]()
    size, (method, map_of) = size_cue(plans, scenes, folds.from_originals), _first_method(folds)
    for done, plan in enumerate(plans):
        means = list(class_means(plan.surveyed, folds.prepared, map_of, model.options(FocusRule)))
        found = find_places(means, plan.surveyed, folds.prepared)
        places = {PLACE if n == 1 else f"{PLACE}-{n}": one for n, one in enumerate(found, start=1)}
        cues: list[Cue[Any]] = [Background(scenes), size, *_cues(scenes, places, plan, model)]
        pairs = plan.pairs.to_dict("records")
        cues = [cue for cue in cues if any(cue.fits(_picture(scenes, pair)) for pair in pairs)]
        about = {
            name: {"cue": name} | predicts | (places[name].cells if name in places else _NO_PLACE)
            for name, predicts in _predicting(cues, plan, folds)
        }
        own = list[Row]()
        for count, rows in enumerate(_swapped_until_settled(plan, cues, about, folds), start=1):
            own += rows
            show((done + count / len(plan.pairs)) / len(plans))
        save_examples(folder, plan, cues, pd.DataFrame(own), means, method)
        swaps += [{"dataset": plan.evaluation.name} | row for row in own]
        described += [{"dataset": plan.evaluation.name} | row for row in about.values()]
    CUES.write(described, folder)
    SWAPPED.write(swaps, folder)


def _cues(
    scenes: Scenes, places: dict[str, Place], plan: SwapPlan, model: StudiedModel
) -> Iterator[Cue[Any]]:
    """Leave out what the preprocessing removes. Any trace of that is the anatomy's doing."""
    steps = model.options(Preprocessing)
    if not (steps.normalize_color or steps.graham):
        yield Color(scenes)
    if not steps.graham:
        yield Lighting(scenes)
    yield from (Texture(scenes), Outline(scenes), Position(scenes))
    patterns = [place.mask for place in places.values() if place.is_fixed]
    yield Marks(scenes, patterns, plan.images.index.tolist(), _homes(model))
    for name, place in places.items():
        yield AtPlace(
            scenes, name, place.mask, is_fixed=place.is_fixed, is_covered=bool(place.structure)
        )
    yield Rest(scenes)


def _homes(model: StudiedModel) -> set[str]:
    """Return the disc, the macula or both, if the labels' diseases show nowhere else."""
    names = [name for name in model.task.outputs if not denies_disease(name)]
    homes = [one.structures if (one := disease_named(name)) else set() for name in names]
    return set().union(*homes) & {"disc", "macula"} if all(homes) else set()


def _predicting(cues: list[Cue[Any]], plan: SwapPlan, folds: AllFolds) -> Iterator[tuple[str, Row]]:
    images = plan.images.head(max(_MOST_MEASURED, len(plan.pairs)))
    how = {"draws": folds.model.draws, "seed": folds.model.seed}
    diseases = filter(None, map(disease_named, folds.model.task.outputs))
    is_hazy = any(disease.name == "cataract" for disease in diseases)
    features = [[cue.features(row) for cue in cues] for row in images.index]
    for cue, own in zip(cues, zip(*features, strict=True), strict=True):
        flags = {"foreign": all(map(cue.is_foreign, plan.pairs.row))}
        flags["sign"] = is_hazy and isinstance(cue, Color | Lighting | Texture)
        yield cue.name, predicts_label(np.stack(own), images, **how) | flags


def _first_method(folds: AllFolds) -> tuple[str, Callable[[int], Array | None]]:
    """Return the first of the methods that explain the most images, and a way to its maps."""
    found: dict[str, dict[int, MapSet]] = {}
    for maps in (maps for maps in folds.maps if not maps.is_control):
        found.setdefault(maps.key, {}).update(dict.fromkeys(maps.rows.tolist(), maps))
    key = max(found, key=lambda name: len(found[name]), default="")
    own = found.get(key, {})
    return key, lambda row: own[row].map(row) if row in own else None


def _picture(scenes: Scenes, pair: Row) -> Picture:
    scene, donors = scenes(pair["row"]), Donors(pair["same"], pair["other"])
    return Picture(pair["row"], scene.picture, scene.valid, donors=donors)


def _swapped_until_settled(
    plan: SwapPlan, cues: list[Cue[Any]], about: dict[str, Row], folds: AllFolds
) -> Iterator[list[Row]]:
    """Yield the rows of the table `swapped`, those of one image at a time."""
    swaps = list[Row]()
    for pairs in plan.rounds():
        for rows in _scored(pairs, plan, cues, folds) if cues else ():
            swaps += rows
            yield rows
        so_far = pd.DataFrame(swaps, columns=list(SWAPPED.columns))
        for name, own in so_far[so_far.cue.isin([cue.name for cue in cues])].groupby("cue"):
            row = about[str(name)] | reliance(own, plan.images) | {"test": SWAP}
            if is_settled(row) or (row["structure"] and not row["fixed"]):
                cues = [cue for cue in cues if cue.name != name]


def _scored(
    pairs: pd.DataFrame, plan: SwapPlan, cues: list[Cue[Any]], folds: AllFolds
) -> Iterator[list[Row]]:
    scenes = cues[0].scenes
    for fold, own in pairs.groupby("fold", sort=False):
        network, donors = folds.networks[fold](), np.union1d(own.same, own.other)
        with network.running():
            parts = (donors[at : at + _AT_ONCE] for at in range(0, len(donors), _AT_ONCE))
            whole = np.concatenate([network.log_odds(scenes.stored.pictures[p]) for p in parts])
            listed = own.to_dict("records")
            work = ((_picture(scenes, pair), cues) for pair in listed)
            for pair, (alone, swapped) in zip(
                listed, score_edits(work, network.log_odds), strict=True
            ):
                side = plan.classes[plan.images.side[pair["row"]]]
                given = whole[donors.searchsorted([pair["same"], pair["other"]])]
                untouched, same, other = side.log_odds(np.stack([alone, *given]))
                about = pair | {"side": side.name, "own": untouched, "gap": same - other}
                yield [
                    about
                    | {"cue": cue}
                    | dict(zip(_SWAPS, side.log_odds(np.stack(scores)), strict=True))
                    for cue, scores in swapped.items()
                ]
