from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from foveal.data.phantoms.fundus import draw_fundus
from foveal.data.phantoms.oct import CLASSES, draw_bscan
from foveal.errors import FovealError
from foveal.segmentation import find
from foveal.segmentation.anatomy import BSCAN_STRUCTURES, PHOTOGRAPH_STRUCTURES
from foveal.segmentation.find import find_anatomy
from foveal.segmentation.network import DESIGNS, SHIPPED, load_networks, shipped_networks
from foveal.segmentation.train.sets import read_mask, read_picture
from foveal.segmentation.views import Window, dice, is_one_field, moments


def phantom(seed=11, eye="right"):
    return draw_fundus(np.random.default_rng(seed), glaucoma=seed % 2 == 0, eye=eye)


@pytest.fixture(scope="module")
def drawn():
    return phantom()


@pytest.fixture(scope="module")
def whole(drawn):
    return find_anatomy(drawn.image)


@pytest.fixture(scope="module")
def photograph(real_data):
    """One of HRF's photographs that the networks were not trained on, and its disc."""
    folder = real_data / "anatomy/hrf"
    row = pd.read_csv(folder / "manifest.csv", index_col="image").loc["images/04_h.jpg"]
    return read_picture(folder / row.name), complex(row.disc_x, row.disc_y), row.disc_diameter


def test_a_phantoms_planted_anatomy_is_found(drawn, whole):
    assert (whole.kind, whole.eye, whole.declined) == ("photograph", "right", {})
    assert dice(whole.masks["disc"], drawn.masks["disc"] > 127) > 0.93
    assert dice(whole.masks["vessels"], drawn.masks["vessels"] > 127) > 0.6
    assert set(whole.certainty) == {*PHOTOGRAPH_STRUCTURES, "eye"}
    assert all(0.5 < certainty <= 1 for certainty in whole.certainty.values())


def test_the_macula_is_the_lit_retina_within_one_disc_diameter_of_the_fovea(drawn, whole):
    rows, columns = np.indices(drawn.image.shape[:2])
    near = np.hypot(columns - whole.fovea[0], rows - whole.fovea[1])
    near = near < moments(whole.masks["disc"])[1]
    assert dice(whole.masks["macula"], near & (drawn.image.max(axis=2) > 25)) > 0.98


def test_a_mirror_image_is_the_other_eye(drawn, whole):
    mirrored = find_anatomy(drawn.image[:, ::-1], ["disc", "macula"])
    assert mirrored.eye == "left"
    assert mirrored.fovea == pytest.approx((255 - whole.fovea[0], whole.fovea[1]), abs=1)
    assert dice(mirrored.masks["disc"][:, ::-1], whole.masks["disc"]) > 0.97


@pytest.mark.parametrize("structures", [(), ("disc",), ("macula",), ("vessels", "retina")])
def test_a_mask_does_not_depend_on_what_else_is_asked_for(drawn, whole, structures):
    part = find_anatomy(drawn.image, structures)
    assert part.eye == whole.eye
    assert set(part.masks) == set(structures) - {"retina"}
    assert set(part.declined) == set(structures) & {"retina"}
    assert all(np.array_equal(mask, whole.masks[name]) for name, mask in part.masks.items())


def test_threads_and_torchs_settings_change_nothing(drawn, whole):
    def disc(_):
        with torch.autocast("cpu"), torch.inference_mode():
            return find_anatomy(drawn.image, ["disc"]).masks["disc"]

    state = torch.get_rng_state()
    load_networks(SHIPPED)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(mask, whole.masks["disc"]) for mask in pool.map(disc, range(3)))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("width", "height", "margin"), [(96, 96, 0), (1500, 1300, 0), (300, 300, 200)]
)
def test_the_disc_is_found_at_any_size_and_in_any_frame(drawn, width, height, margin):
    def framed(values):
        resized = cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)
        return cv2.copyMakeBorder(resized, 0, margin // 4, margin, 0, cv2.BORDER_CONSTANT)

    found = find_anatomy(framed(drawn.image), ["disc"])
    assert dice(found.masks["disc"], framed(drawn.masks["disc"]) > 127) > 0.88


@pytest.mark.parametrize("label", CLASSES[::2])
def test_a_bscan_has_layers_and_no_disc(label):
    scan = draw_bscan(np.random.default_rng(3), label=label, eye="left", size=192)
    found = find_anatomy(scan.image)
    assert (found.kind, found.eye, set(found.masks)) == ("b-scan", None, set(BSCAN_STRUCTURES))
    assert found.declined == dict.fromkeys(PHOTOGRAPH_STRUCTURES, find.B_SCAN)


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((100, 100, 3)),
        np.full((64, 900, 3), 255),
        np.full((1, 1, 3), 90),
        np.random.default_rng(0).integers(0, 256, (200, 150, 3)),
        cv2.circle(np.zeros((200, 200, 3), np.uint8), (100, 100), 95, (200, 90, 40), -1),
    ],
    ids=["black", "white strip", "one pixel", "noise", "orange circle"],
)
def test_nothing_is_marked_where_no_retina_shows(picture):
    found = find_anatomy(picture.astype(np.uint8))
    assert (found.masks, found.fovea, found.eye) == ({}, None, None)
    assert set(found.declined) == set(PHOTOGRAPH_STRUCTURES)


@pytest.mark.parametrize("layout", ["side by side", "one above the other", "four", "stereo crops"])
def test_several_photographs_in_one_picture_are_declined(drawn, layout):
    right, left = drawn.image, phantom(12, "left").image
    center, diameter = moments(drawn.masks["disc"] > 127)
    crop = Window.square(center, 2.2 * diameter).cut(right, (128, 128))
    picture = {
        "side by side": np.hstack([right, left]),
        "one above the other": np.vstack([right, left]),
        "four": np.tile(np.hstack([right, left]), (2, 1, 1)),
        "stereo crops": np.hstack([crop, crop]),
    }[layout]
    found = find_anatomy(picture)
    assert (found.masks, found.eye, found.declined["disc"]) == ({}, None, find.SEVERAL)


def test_one_disc_in_the_middle_of_a_long_picture_is_not_taken_for_two(drawn):
    center, diameter = moments(drawn.masks["disc"] > 127)
    window = Window.square(center, 3 * diameter)
    strip = window.cut(drawn.image, (150, 150))[30:-30]
    assert not is_one_field(strip)
    found, _ = moments(find_anatomy(strip, ["disc"]).masks["disc"])
    assert abs(found - complex(75, 45)) < 5


@pytest.mark.parametrize("name", ["finder", "outliner", "tracer"])
def test_freezing_a_network_changes_none_of_its_maps(name):
    trained = load_networks(SHIPPED)[name]
    assert not list(shipped_networks()[name].buffers())  # No normalization is left.
    shape = 2, 64, 64, DESIGNS[name].inputs
    views = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert shipped_networks()[name].maps(views) == pytest.approx(trained.maps(views), abs=1e-3)


def test_a_picture_that_is_not_rgb_bytes_is_refused(drawn):
    with pytest.raises(ValueError, match="RGB bytes"):
        find_anatomy(drawn.image / 255)


@pytest.mark.parametrize("view", ["whole", "red-free", "crop"])
def test_a_real_disc_is_where_the_experts_put_it(photograph, view):
    picture, center, diameter = photograph
    if view == "red-free":
        picture = picture[..., [1, 1, 1]]
    if view == "crop":
        left, top = int(center.real - diameter), int(center.imag - diameter)
        picture = picture[top : top + int(2 * diameter), left : left + int(2 * diameter)]
        center -= complex(left, top)
    found, across = moments(find_anatomy(picture, ["disc"]).masks["disc"])
    assert abs(found - center) < 0.1 * diameter
    assert across == pytest.approx(diameter, rel=0.15)


def test_a_real_disc_that_is_cut_away_is_declined(photograph):
    picture, center, diameter = photograph
    if center.real > picture.shape[1] / 2:
        picture, center = picture[:, ::-1], picture.shape[1] - center
    found = find_anatomy(picture[100:-100, int(center.real + diameter) : -150], ["disc", "macula"])
    assert found.declined == {"disc": "The disc is out of view."}
    assert set(found.masks) == {"macula"}


@pytest.mark.parametrize("radius", [0.2, 0.45])
def test_a_reflex_in_a_crop_without_the_disc_is_not_marked(photograph, radius):
    picture, center, diameter = photograph
    toward_macula = np.sign(picture.shape[1] / 2 - center.real)
    window = Window.square(center + toward_macula * 2.7 * diameter, 3 * diameter)
    distance = np.hypot(*np.indices((120, 120)) - 60)[..., None] / 40
    crop = window.cut(picture, (120, 120)) + np.exp(-((distance / radius) ** 4)) * (70, 65, 45)
    assert find_anatomy(crop.clip(0, 255).astype(np.uint8), ["disc"]).masks == {}


@pytest.mark.parametrize("channels", [[0, 1, 2], [1, 1, 1]], ids=["color", "gray"])
def test_a_negative_is_not_marked(drawn, channels):
    found = find_anatomy(255 - drawn.image[..., channels])
    assert (found.kind, found.masks, found.eye) == ("other", {}, None)


def test_a_real_disc_behind_a_cataract_is_not_taken_for_a_reflex(photograph):
    picture, center, diameter = photograph
    hazy = 0.3 * cv2.GaussianBlur(picture, (0, 0), 0.1 * diameter) + np.array([84, 66, 49])
    hazy *= picture.max(axis=2, keepdims=True) > 15
    found, _ = moments(find_anatomy(hazy.astype(np.uint8), ["disc"]).masks["disc"])
    assert abs(found - center) < 0.2 * diameter


def test_a_real_photograph_far_out_of_focus_is_declined(photograph):
    found = find_anatomy(cv2.blur(cv2.blur(photograph[0], (81, 81)), (81, 81)))
    assert found.masks == {}


def test_real_vessels_agree_with_the_experts(real_data, photograph):
    truth = read_mask(real_data / "anatomy/hrf/vessels/04_h.png")
    assert dice(find_anatomy(photograph[0], ["vessels"]).masks["vessels"], truth) > 0.7


def test_the_weights_are_small_and_refused_in_another_format(tmp_path):
    assert SHIPPED.stat().st_size < 5e6
    save_file(load_file(SHIPPED), tmp_path / "later", metadata={"format": "2"})
    with pytest.raises(FovealError, match="format 2"):
        load_networks(tmp_path / "later")
