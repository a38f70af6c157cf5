"""Words that several kinds of evidence use."""

import tomllib
from collections.abc import Iterable
from typing import Any

from foveal.evidence.label_words import words_for
from foveal.evidence.stored import model_task
from foveal.report.html import package_text
from foveal.report.wording import listed

SOURCES = tomllib.loads(package_text("foveal.evidence", "sources.toml"))
_CONTROLS = {
    "center": "a fixed blob in the center",
    "brightness": "image brightness",
    "edges": "image edges",
    "random": "random noise",
    "untrained": "an untrained network",
}


def control_name(key: str) -> str:
    return _CONTROLS.get(key, key)


def named_controls(keys: Iterable[str], last: str = "or") -> str:
    return listed(map(control_name, keys), last)


def explained_class(model: dict[str, Any]) -> str:
    task, which = model_task(model), model["heatmaps"]["target"]
    if which in ("predicted", "label"):
        usual = words_for(task).label if which == "label" else words_for(task).predicted
        return usual if task.has_probabilities else task.target_names[0]
    return task.target_named(which) if task.outputs else str(model["positive_class"])
