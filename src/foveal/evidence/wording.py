"""Words that several kinds of evidence use."""

import tomllib
from typing import Any

import pandas as pd

from foveal.evidence.label_words import words_for
from foveal.evidence.stored import model_task
from foveal.report.html import package_text
from foveal.report.wording import listed

SOURCES = tomllib.loads(package_text("foveal.evidence", "sources.toml"))
CONTROLS = {
    "center": "a fixed blob in the center",
    "brightness": "image brightness",
    "edges": "image edges",
    "random": "random noise",
    "untrained": "an untrained network",
}


def named_controls(keys: list[str], last: str = "or") -> str:
    return listed([CONTROLS.get(key, key) for key in keys], last)


def map_names(rows: pd.DataFrame) -> pd.Series:
    return rows.method + rows.kind.map({"method": "", "control": " (control)"})


def explained_class(model: dict[str, Any]) -> str:
    task, which = model_task(model), model["heatmaps"]["target"]
    if which in ("predicted", "label"):
        usual = {"predicted": words_for(task).predicted, "label": words_for(task).label}[which]
        return usual if task.has_probabilities else task.target_names[0]
    return task.target_named(which) if task.outputs else str(model["positive_class"])
