"""The lines of a study file that remove a model's shortcuts."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.data.preprocessing import Preprocessing
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.shortcuts.tables import BACKGROUND, COLOR, LEVELS, SIZE, box_in

#: A place within this share of an edge is cropped, and one this far outside is background.
_NEAR_AN_EDGE, _OUTSIDE = 0.15, 0.9
_ROOM = 0.02


def needs_remedy(rows: pd.DataFrame) -> pd.Series:
    return (rows.verdict == "used") | (rows.suspect & (rows.test == LEVELS))


def remedy(rows: pd.DataFrame, model: StudiedModel) -> str:
    """Return the lines for those rows of `shortcuts.csv` that need a remedy."""
    lines = [f"{key} = {_toml(value)}" for key, value in dict(_settings(rows, model)).items()]
    if not any(len(fold.train) for fold in model.folds):
        head = ["# Foveal did not train this model. To train one like it here:", "[[models]]"]
        return "\n".join([*head, 'backbone = "resnet18.a1_in1k"  # or your own', *lines])
    names = f"name = {_toml(model.name + '-remedied')}", f"remedy_for = {_toml(model.name)}"
    return "\n".join(["[[models]]", *names, *lines])


def _settings(rows: pd.DataFrame, model: StudiedModel) -> Iterator[tuple[str, Any]]:
    steps = model.options(Preprocessing)
    boxes: list[Any] = list(steps.blank_boxes)
    # Otherwise a share of the model's input is another share of the original.
    can_crop = steps.fills_input
    can_crop = can_crop and not boxes and (rows.box != "").sum() == 1
    for row in rows.sort_values("reliance").itertuples():  # of two columns, the stronger stays
        if row.test == LEVELS:
            yield "training.balance_within", row.cue
        elif row.cue == BACKGROUND or (row.outside >= _OUTSIDE and not steps.blank_background):
            yield "preprocessing.blank_background", True
        elif row.cue == COLOR:
            yield "preprocessing.normalize_color", True
        elif row.cue == SIZE:
            yield "preprocessing.resize", "stretch"
            yield "training.augmentation.blur_chance", 0.5
        else:
            left, top, right, bottom = box = _with_room(box_in(row.box))
            cuts = {"left": right, "top": bottom, "right": 1 - left, "bottom": 1 - top}
            if can_crop and cuts[side := min(cuts, key=cuts.__getitem__)] <= _NEAR_AN_EDGE:
                yield f"preprocessing.crop.{side}", round(cuts[side], 2)
            else:
                yield "preprocessing.blank_boxes", (boxes := [*boxes, box])


def _with_room(box: tuple[float, ...]) -> list[float]:
    sides = zip(box, (-_ROOM, -_ROOM, _ROOM, _ROOM), strict=True)
    return [round(min(1, max(0, side + room)), 2) for side, room in sides]


def _toml(value: object) -> str:
    """These values are written alike in JSON and in TOML."""
    return json.dumps(value, ensure_ascii=False)
