"""A GPU gives the processor's numbers. FOVEAL_TEST_DEVICE names the device; by default CUDA."""

import os

import architectures
import numpy as np
import pandas as pd
import pytest
import torch
from builders import noise, run, tiny_study, write_dataset
from method_lists import fitting

import foveal

DEVICE = os.environ.get("FOVEAL_TEST_DEVICE") or ("cuda" if torch.cuda.is_available() else "")
NAMES = ["timm/resnet", "timm/deit", "timm/swinv2", "transformers/swin"]
pytestmark = pytest.mark.skipif(not DEVICE, reason="no CUDA device")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_the_device_draws_the_processors_maps(name, precision):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    expected = foveal.explain(model, images, methods=fitting(name), precision="fp32")
    found = foveal.explain(model.to(DEVICE), images, methods=fitting(name), precision=precision)
    for method in expected:
        # Score-CAM may run in bfloat16, and rounding can make its approximation take other masks.
        is_rough = method == "score-cam-fast" or (method, precision) == ("score-cam", "auto")
        limit = 0.05 if is_rough else 1e-3
        assert np.abs(found[method] - expected[method]).mean() < limit, method


@pytest.mark.parametrize("name", NAMES)
def test_float32_on_the_device_has_more_digits_than_tf32(name):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    expected = foveal.explain(model, images, precision="fp32").outputs
    found = foveal.explain(model.to(DEVICE), images, precision="fp32").outputs
    assert np.abs(found - expected).max() < 5e-5 * np.abs(expected).max()


def test_the_device_gives_the_processors_deletion_curves():
    model, images = architectures.fresh("timm/resnet"), noise(2, 3, 64, 64)
    expected = foveal.faithfulness(model, images, images[:, 0], road=[0.5])
    found = foveal.faithfulness(model.to(DEVICE), images, images[:, 0], road=[0.5])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_model_trained_on_the_device_has_the_same_evidence_on_the_processor(tmp_path):
    manifest = write_dataset(tmp_path / "data")
    trust = {"sample": 4, "known_answer": True}
    run(tiny_study(manifest, device=DEVICE, trust=trust), tmp_path / "trained")
    models = [{"checkpoint": str(next(tmp_path.glob("trained/models/*/fold-1")))}]
    same = {"models": models, "trust": {"sample": 4, "known_answer": False}}
    expected, found = (
        run(tiny_study(manifest, device=device, **same), tmp_path / name)
        for name, device in (("expected", "cpu"), ("found", DEVICE))
    )
    for name in ("predictions", "margin_images", "occlusion", "shortcut_swaps"):
        assert len(found.table(name))
        pd.testing.assert_frame_equal(found.table(name), expected.table(name), atol=0.01)
