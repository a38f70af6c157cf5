import cv2
import numpy as np
import pytest
from PIL import Image

from foveal.data import valid_area
from foveal.data.images import read_image
from foveal.data.images.borders import unscanned, white_borders
from foveal.data.phantoms.fundus import draw_fundus
from foveal.data.phantoms.oct import CLASSES, draw_bscan
from foveal.data.preprocessing import Preprocessing

PAPER = Preprocessing(
    gray=True,
    size=256,
    resize="letterbox",
    interpolation="lanczos",
    clahe_clip=2,
    percentiles=(2, 98),
)


def scan(label="normal", seed=0):
    return draw_bscan(np.random.default_rng(seed), label=label, eye="left", size=192)


def wedged(pixels):
    rows, columns = np.mgrid[:192, :192]
    wedge = rows < 14 - columns / 10
    return np.where(wedge[..., None], np.uint8(255), pixels), wedge


def estimated(pixels):
    image = Image.fromarray(pixels)
    return valid_area.estimate(image, Preprocessing(size=192).apply(image)[1], "auto")


def test_the_papers_steps_in_the_papers_order():
    image = Image.fromarray(scan().image).resize((512, 200))
    boxed = np.zeros((256, 256), np.uint8)
    boxed[78:178] = image.convert("L").resize((256, 100), Image.Resampling.LANCZOS)
    equalized = cv2.createCLAHE(2.0, (8, 8)).apply(boxed) / 255
    low, high = np.percentile(equalized, [2, 98])
    expected = ((equalized - low) / (high - low)).clip(0, 1)
    assert np.abs(PAPER.apply(image)[0] / 255 - expected[..., None]).max() <= 0.501 / 255


def test_the_narrow_tip_of_a_steep_wedge_is_unscanned():
    gray, (rows, columns) = scan().image[..., 0].copy(), np.mgrid[:192, :192]
    gray[wedge := rows < 18 - 2 * abs(columns - 90)] = 255
    assert not white_borders(gray)[wedge].any()
    assert unscanned(gray)[wedge].all() and not unscanned(gray)[25:].any()


def test_a_white_wedge_goes_and_a_saturated_layer_stays():
    pixels, wedge = wedged(scan().image)
    pixels[100:106], pixels[:, 0] = 255, 255
    found = white_borders(pixels[..., 0])
    assert found[wedge].all() and not found[20:, 4:].any()
    cleaned = Preprocessing(size=192, remove_white_borders=True).apply(Image.fromarray(pixels))[0]
    assert not cleaned[wedge].any() and (cleaned[20:, 4:] == pixels[20:, 4:]).all()


@pytest.mark.parametrize("label", CLASSES)
def test_the_band_holds_the_true_retina_and_no_wedge(label):
    for seed in range(4):
        phantom = scan(label, seed)
        pixels, wedge = wedged(phantom.image)
        (kind, band), retina = estimated(pixels), phantom.masks["retina"] > 127
        assert kind == "retinal-band" and not band[wedge].any()
        assert band[retina].mean() > 0.97 and band.sum() < 1.9 * retina.sum()


def test_a_gray_fundus_is_no_b_scan_and_a_blank_image_is_valid_everywhere():
    fundus = draw_fundus(np.random.default_rng(0), glaucoma=False, eye="left", size=192)
    assert estimated(fundus.image[..., [1, 1, 1]])[0] == "field-of-view"
    assert estimated(np.zeros((192, 192, 3), np.uint8))[1].all()


def test_real_scans_have_a_plausible_band(real_data):
    for path in sorted((real_data / "oct-kermany").glob("*/*"))[::10]:
        image = read_image(path)
        kind, band = valid_area.estimate(image, Preprocessing().apply(image)[1], "auto")
        assert kind == "retinal-band" and 0.1 < band.mean() < 0.6
