"""The lines of a study file that remove a model's shortcuts."""

import json
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import pandas as pd

from foveal.data.preprocessing import Preprocessing, oval_mask
from foveal.edits.swaps.scene import RIM, Scene, Scenes, grown
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.shortcuts.donors import SwapPlan
from foveal.evidence.shortcuts.tables import (
    BACKGROUND,
    COLOR,
    LEVELS,
    LIGHTING,
    OUTLINE,
    POSITION,
    SIZE,
    box_in,
)
from foveal.evidence.shortcuts.verdict import CONVICTIONS, Limits

#: A place within this share of an edge is cropped, and one this far outside is background.
_NEAR_AN_EDGE, _OUTSIDE = 0.15, 0.9
_ROOM, _FAR_MORE = 0.02, 5
#: An oval must lie within the fields of this share of the first so many images.
_MOST_FIELDS, _FIELDS_SEEN = 0.95, 200
Settings = Iterator[tuple[str, str, Any]]


def remedies(rows: pd.DataFrame, results: ModelResults, plan: SwapPlan) -> list[str]:
    """Return each row's cell `remedy`: the lines for all cues, if they remove this row's."""
    model, steps = results.model, results.model.options(Preprocessing)
    scenes = Scenes(results.prepared, steps)
    mended = rows[list(map(_needs_remedy, rows.to_dict("records")))].sort_values("reliance")
    seen = [scenes(row) for row in plan.images.index[: _FIELDS_SEEN if len(mended) else 0]]
    found = list(_settings(mended, steps, seen))
    settings = {key: value for _, key, value in found}  # of two columns, the stronger stays
    lines = _model([f"{key} = {_toml(value)}" for key, value in settings.items()], model)
    return [lines if any(cue == own for own, *_ in found) else "" for cue in rows.cue]


def _needs_remedy(row: dict[str, Any]) -> bool:
    """An open cue is best removed too, if settling it would take far more patients."""
    if row["test"] == LEVELS:
        return bool(row["suspect"])
    is_stuck = (
        row["verdict"] == "undetermined"
        and not row["patients_needed"] <= _FAR_MORE * row["n_patients"]
    )
    is_stuck = is_stuck and np.isfinite(row["low"]) and not Limits.of(row).may_be_disease
    return bool(row["verdict"] in CONVICTIONS or is_stuck)


def _model(lines: list[str], model: StudiedModel) -> str:
    if not any(len(fold.train) for fold in model.folds):
        head = ["# Foveal did not train this model. To train one like it here:", "[[models]]"]
        return "\n".join([*head, 'backbone = "resnet18.a1_in1k"  # or your own', *lines])
    names = f"name = {_toml(model.name + '-remedied')}", f"remedy_for = {_toml(model.name)}"
    return "\n".join(["[[models]]", *names, *lines])


def _settings(rows: pd.DataFrame, steps: Preprocessing, seen: list[Scene]) -> Settings:
    """Yield a cue, a key and its value. No setting removes the cues that are not named here."""
    boxes: list[Any] = list(steps.blank_boxes)
    # Otherwise a share of the model's input is another share of the original.
    can_crop = steps.fills_input and not boxes and (rows.box != "").sum() == 1
    can_crop = can_crop and OUTLINE not in set(rows.cue)
    are_photographs = not any(scene.is_bscan for scene in seen)
    for row in rows.itertuples():
        if row.test == LEVELS:
            yield row.cue, "training.balance_within", row.cue
        elif row.cue == BACKGROUND or (row.outside >= _OUTSIDE and not steps.blank_background):
            yield row.cue, "preprocessing.blank_background", True
            if np.mean([one.has_stamp for one in seen]) > 1 - _MOST_FIELDS and (
                oval := _shared_oval(seen)
            ):
                yield row.cue, "preprocessing.oval", oval
        elif row.cue == COLOR:
            yield row.cue, "preprocessing.normalize_color", True
        elif row.cue == SIZE:
            yield row.cue, "preprocessing.resize", "stretch"
            yield row.cue, "training.augmentation.blur_chance", 0.5
        elif row.cue == LIGHTING and are_photographs:
            yield row.cue, "preprocessing.graham", True
        elif row.cue == POSITION and are_photographs:
            yield row.cue, "training.augmentation.flip", 0.5
        elif row.cue == OUTLINE and (oval := _shared_oval(seen)):
            yield row.cue, "preprocessing.oval", oval
        elif row.box:
            left, top, right, bottom = box = _with_room(box_in(row.box))
            cuts = {"left": right, "top": bottom, "right": 1 - left, "bottom": 1 - top}
            if can_crop and cuts[side := min(cuts, key=cuts.__getitem__)] <= _NEAR_AN_EDGE:
                yield row.cue, f"preprocessing.crop.{side}", round(cuts[side], 2)
            else:
                yield row.cue, "preprocessing.blank_boxes", (boxes := [*boxes, box])


def _shared_oval(seen: list[Scene]) -> list[float]:
    """Return the box of a large oval that lies within the fields of view, if there is one."""
    shared = ~grown(np.mean([scene.lit for scene in seen], axis=0) < _MOST_FIELDS, RIM)
    left, top, width, height = cv2.boundingRect(shared.astype(np.uint8))
    size = np.array(shared.shape[::-1])
    middle, half = ([left, top] + np.array([width, height]) / 2) / size, [width, height] / size / 2
    for scale in np.arange(1, 0.5, -0.02) if shared.any() else ():
        box = np.round([*middle - scale * half, *middle + scale * half], 2).tolist()
        if shared[oval_mask(box, shared.shape)].all():
            return list(box)
    return []


def _with_room(box: tuple[float, ...]) -> list[float]:
    sides = zip(box, (-_ROOM, -_ROOM, _ROOM, _ROOM), strict=True)
    return [round(min(1, max(0, side + room)), 2) for side, room in sides]


def _toml(value: object) -> str:
    """These values are written alike in JSON and in TOML."""
    return json.dumps(value, ensure_ascii=False)
