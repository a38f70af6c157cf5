"""A run checks bfloat16 once, uses it for evidence alone, and says so."""

import shutil

import pandas as pd
import pytest
import torch
from builders import TINY, TINY_MODEL, run, tiny_study, write_dataset

from foveal.models.hardware import has_bfloat16
from foveal.models.rounding import Rounding

pytestmark = pytest.mark.skipif(not has_bfloat16(torch.device("cpu")), reason="needs bfloat16")


def test_the_stored_verdict_settles_the_precision_of_the_margins(
    tmp_path, monkeypatch, brief_twins
):
    monkeypatch.setattr("foveal.models.torch_model._WORTH_ROUNDING", 1)
    model = TINY_MODEL | {"backbone_options": TINY | {"channels": [16] * 4}}
    changes = {"models": [model], "report": False, "heatmaps": {"methods": ["grad-cam"]}}
    manifest = write_dataset(tmp_path / "data", patients=16, per_patient=1)
    study = tiny_study(manifest, **changes, trust={"sample": 4})
    out, found = tmp_path / "out", {}
    for error, word in ((0.01, "bfloat16 mixed precision"), (0.2, "float32")):
        check = lambda *_, error=error: Rounding(error, 0.01)  # noqa: E731
        monkeypatch.setattr("foveal.pipeline.stages.precision.rounding_of", check)
        for folder in out.glob("probes/tiny/*/precision"):
            shutil.rmtree(folder)
        run(study, out)
        said = pd.read_csv(out / "tables/assumptions.csv").set_index("topic").sentence
        assert f"scored in {word}. " in said["test precision"]
        assert said["heatmap precision"] == "Heatmaps were computed in float32."
        found[word] = pd.read_csv(out / "tables/margin_images.csv").margin
    rounded, exact = found.values()
    assert 1e-6 < (rounded - exact).abs().max() < 0.05
