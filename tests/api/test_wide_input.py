"""A whole run at a wide size, with a model that looks only at one planted red spot."""

import base64
import io

import numpy as np
import pytest
import torch
from builders import disc
from PIL import Image
from torch import nn

import foveal

#: The originals are 4 x 3, so they are letterboxed to 64 x 48 pixels, from column 16 of 96.
SIZE, ORIGINAL = (48, 96), (120, 160)
SPOT, SPOT_IN_INPUT = (30, 125), (11.7, 65.7)
#: Where the spot would be if the axes were mixed up.
ELSEWHERE = 94, 40


def red_detector():
    """Its logit for the second class rises with the area that is much more red than green."""
    redness, head = nn.Conv2d(3, 2, 4, stride=4), nn.Linear(2, 2)
    with torch.no_grad():
        redness.weight[:] = torch.tensor([1, -1, 0]).view(3, 1, 1) / 16
        redness.bias[:] = -0.2
        head.weight[:], head.bias[:] = torch.tensor([[0, 0], [1000, 1000]]), torch.tensor([0, -6])
    return nn.Sequential(redness, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


def spot(radius, center=SPOT):
    return disc(ORIGINAL[1], *center, radius)[: ORIGINAL[0]]


def center_of(weights):
    return [np.average(axis, weights=weights) for axis in np.indices(weights.shape)]


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    rng, labels = np.random.default_rng(0), [0, 1] * 6
    spots = [spot(7 + 5 * label) for label in labels]
    images = rng.integers(70, 110, (len(labels), *ORIGINAL, 3), np.uint8)
    images[np.array(spots)] = 255, 40, 40
    settings = {
        "preprocessing": {"resize": "letterbox"},
        "heatmaps": {"target": "large", "controls": ["center", "random"]},
        "trust": {"sample": 4, "steps": 2, "known_answer": False},
        "bootstrap_draws": 100,
        "synthetic": True,
        "anatomy": {"find": False},
    }
    return foveal.audit(
        red_detector(),
        images,
        labels,
        classes=["small", "large"],
        masks={"spot": spots, "elsewhere": [spot(12, ELSEWHERE)] * len(labels)},
        patients=range(len(labels)),
        methods="grad-cam",
        size=SIZE,
        mean=0,
        std=1,
        settings=settings,
        out=tmp_path_factory.mktemp("wide"),
        progress=False,
    )


def test_the_maps_have_the_inputs_shape_and_lie_on_the_spot(audit):
    maps = audit.maps()
    assert maps.pictures.shape[1:3] == maps["random"].shape[1:] == SIZE
    for picture, heatmap in zip(maps.pictures, maps["grad-cam"], strict=True):
        assert center_of(picture[..., 0] > 200) == pytest.approx(SPOT_IN_INPUT, abs=0.5)
        assert center_of(heatmap) == pytest.approx(SPOT_IN_INPUT, abs=1)
    assert "48 x 96 pixels (height x width) was given" in audit.report.read_text("utf-8")


def test_the_alignment_finds_the_map_on_the_spots_mask_and_on_no_other(audit):
    rows = audit.tables["localization"].query("method == 'grad-cam' and measure == 'hit_rate'")
    assert rows.set_index("structure").value.to_dict() == {"spot": 1, "elsewhere": 0}
    rows = audit.tables["alignment_images"].query("method == 'grad-cam'")
    shares = rows.groupby("structure")[["structure_ratio", "activation_ratio"]].mean()
    area = (spot(7).sum() + spot(12).sum()) / 2 * (48 / 120) ** 2 / np.prod(SIZE)
    # The whole spot lies in the focus, which is the top 5% of the input.
    assert shares.loc["spot"].tolist() == pytest.approx([area, area / 0.05], rel=0.05)
    assert shares.activation_ratio["elsewhere"] < 0.01


def test_the_explorer_draws_the_map_and_the_outline_on_the_originals_spot(audit, visit):
    page = visit(audit.report.as_uri())
    page.locator("#case-list canvas").first.click()
    page.wait_for_selector("#case[data-shown]")
    overlay, outlines = (
        Image.open(io.BytesIO(base64.b64decode(one.evaluate("c => c.toDataURL()").split(",")[1])))
        for one in page.locator("#case figure").first.locator("canvas").all()
    )
    assert overlay.size == ORIGINAL[::-1]
    colored = np.ptp(np.asarray(overlay.convert("RGB")), axis=2) > 20  # all else turns gray
    assert center_of(colored) == pytest.approx(SPOT, abs=3)
    lines = np.asarray(outlines.resize(overlay.size, Image.Resampling.BOX))[..., 3] > 0
    assert center_of(lines & spot(30)) == pytest.approx(SPOT, abs=1.5)
    assert center_of(lines & ~spot(30)) == pytest.approx(ELSEWHERE, abs=1.5)
