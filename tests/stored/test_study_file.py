"""A study file with every key of the first release still opens, and each key keeps its value."""

import tomllib
from pathlib import Path

from foveal.config.study_file import load_study

STUDY = Path(__file__).parents[1] / "released_study.toml"


def flattened(value, key=""):
    """Return each value by its dotted key, such as `models.0.training.epochs`."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if not (isinstance(value, dict) and value):
        return {key[1:]: value}
    return {k: v for name in value for k, v in flattened(value[name], f"{key}.{name}").items()}


def test_every_key_loads_with_its_value():
    written = tomllib.loads(STUDY.read_text(encoding="utf-8"))
    trained = written["models"][0]
    trained |= written.pop("model") | written.pop("protocols")[trained["protocol"]]
    for section in ("preprocessing", "splits", "training", "heatmaps", "trust"):
        trained[section] = written.pop(section)
    expected, found = flattened(written), flattened(load_study(STUDY).model_dump(mode="json"))
    for key in ("datasets.0.source", "models.0.ratings", "models.1.checkpoint"):
        expected[key] = (STUDY.parent / expected[key]).resolve()
        found[key] = Path(found[key]).resolve()
    assert {key: found.get(key) for key in expected} == expected
