"""An audit keeps what Foveal knows of a model that it trained. The images are synthetic."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import foveal

QUICK = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": ["center"]}}


@pytest.mark.usefixtures("without_figures")
def test_it_stays_marked_as_guided_and_is_not_tested_on_what_it_learned(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/trained/guided.zip", tmp_path)
    rows = pd.read_csv(manifest := tmp_path / "data/manifest.csv")
    images, masks = ([manifest.parent / name for name in rows[c]] for c in ("image", "mask_spot"))
    model = foveal.load_model(tmp_path / "results/models/guided/fold-1")
    given = {"masks": {"spot": masks}, "methods": "grad-cam", "settings": QUICK}
    audit = foveal.audit(model, images, rows.label, out=tmp_path / "audit", **given)
    assert audit.tables["alignment"].set_index("method").trained_for["grad-cam"]
    stored = pd.read_csv(tmp_path / "results/tables/predictions.csv")
    held_out = stored.query("model == 'guided' and fold == 1").image
    assert sorted(audit.tables["predictions"].image) == sorted(held_out)
