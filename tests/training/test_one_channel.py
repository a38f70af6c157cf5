"""A study that trains a model for wide gray images."""

import numpy as np
import pytest
import torch
from builders import TINY_MODEL, for_paper, run, tiny_study, write_dataset
from PIL import Image

import foveal


@pytest.mark.usefixtures("without_figures")
def test_the_stored_model_takes_one_channel_and_gives_the_reported_probabilities(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=8, per_patient=1)
    model = TINY_MODEL | {"size": [24, 48], "channels": "gray", "mean": 0, "std": "1/255"}
    study = tiny_study(manifest, models=[model], training={"epochs": 1})
    rows = run(study, tmp_path / "out").table("predictions", fold="1")
    grays = (Image.open(manifest.with_name(name)).convert("L") for name in rows.image)
    pixels = np.stack([one.resize((48, 24), Image.Resampling.BILINEAR) for one in grays])
    network = foveal.load_model(tmp_path / "out/models/tiny/fold-1")
    expected = network(torch.tensor(pixels[:, None]).float()).softmax(dim=1)[:, 1]
    assert rows.p_sick.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert "in one gray channel" in for_paper(tmp_path / "out").read_text()
