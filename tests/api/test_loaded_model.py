"""An audit keeps what Foveal knows of a model that it trained. The images are synthetic."""

import pandas as pd
import pytest
from builders import run, tiny_study, write_dataset

import foveal

QUICK = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": ["center"]}}


@pytest.mark.usefixtures("without_figures")
def test_it_stays_marked_as_guided_and_is_not_tested_on_what_it_learned(tmp_path):
    rows = pd.read_csv(manifest := write_dataset(tmp_path / "data", per_patient=1))
    guided = {"guidance": {"structures": ["spot"]}}
    trained = run(tiny_study(manifest, training=guided), tmp_path / "trained")
    images, masks = ([manifest.parent / name for name in rows[c]] for c in ("image", "mask_spot"))
    model = foveal.load_model(tmp_path / "trained/models/tiny/fold-1")
    given = {"masks": {"spot": masks}, "methods": "grad-cam", "settings": QUICK}
    audit = foveal.audit(model, images, rows.label, out=tmp_path / "audit", **given)
    assert audit.tables["alignment"].set_index("method").trained_for["grad-cam"]
    held_out = trained.table("predictions", fold="1").image
    assert sorted(audit.tables["predictions"].image) == sorted(held_out)
