import numpy as np
import pandas as pd
import pytest
from PIL import Image

from foveal.data.images import read_image
from foveal.data.phantoms.oct import CLASSES, draw_bscan
from foveal.segmentation.anatomy import BSCAN_STRUCTURES
from foveal.segmentation.bscan import mark_bscan
from foveal.segmentation.find import find_anatomy


def mark(picture):
    return mark_bscan(np.ascontiguousarray(picture), BSCAN_STRUCTURES)


def is_bscan(picture):
    return find_anatomy(picture, []).kind == "b-scan"


def phantom(label="normal", seed=1):
    return draw_bscan(np.random.default_rng(seed), label=label, eye="left", size=192)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def read_mask(path):
    return np.asarray(Image.open(path).convert("L")) > 127


@pytest.mark.parametrize("label", CLASSES)
def test_the_retina_lies_between_vitreous_and_choroid_at_any_shape(label):
    rng = np.random.default_rng(0)
    for seed in range(3):
        drawn, size = phantom(label, seed), tuple(rng.integers(128, 600, 2))
        masks = mark(Image.fromarray(drawn.image).resize(size)).masks
        truth = np.asarray(Image.fromarray(drawn.masks["retina"]).resize(size)) > 127
        assert dice(masks["retina"], truth) > 0.95
        assert sum(mask.astype(int) for mask in masks.values()).max() == 1
        tops = [masks[name][:, size[0] // 2].argmax() for name in ("vitreous", "retina", "choroid")]
        assert tops == sorted(tops)


@pytest.mark.parametrize(("degrees", "corner"), [(-12, "white"), (12, "gray"), (12, "black")])
def test_a_tilted_scan_keeps_its_retina_and_leaves_out_its_corners(degrees, corner):
    drawn = phantom()
    scan = Image.fromarray(drawn.image // 4 * 3 + 30)
    tilted = np.asarray(scan.rotate(degrees, fillcolor=corner))
    assert is_bscan(tilted)
    truth = np.asarray(Image.fromarray(drawn.masks["retina"]).rotate(degrees)) > 127
    corners = np.asarray(Image.new("1", truth.shape).rotate(degrees, fillcolor=1))
    masks = mark(tilted).masks
    assert dice(masks["retina"], truth) > 0.93
    assert np.logical_or.reduce(list(masks.values()))[corners].mean() < 0.05


@pytest.mark.parametrize("level", [0, 114, 255])
@pytest.mark.parametrize("margins", [((70, 50), (0, 0)), ((0, 0), (90, 20)), ((30, 60), (50, 40))])
def test_padding_changes_no_mask(margins, level):
    scan = phantom().image // 4 * 3 + 30
    padded = np.pad(scan, (*margins, (0, 0)), constant_values=level)
    assert is_bscan(padded)
    for name, mask in mark(scan).masks.items():
        assert dice(mark(padded).masks[name], np.pad(mask, margins)) > 0.93


def test_a_vitreous_without_noise_is_no_padding():
    drawn = phantom()
    vitreous = ~np.logical_or.accumulate(drawn.masks["retina"] > 0)
    masks = mark(drawn.image * ~vitreous[..., None]).masks
    assert dice(masks["vitreous"], vitreous) > 0.95


def test_a_thing_on_a_flat_ground_is_no_padded_scan():
    y, x = np.ogrid[-128:128, -128:128]
    blob = ((x / 40) ** 2 + (y / 12) ** 2 < 1).astype(np.uint8) * 200
    assert not is_bscan(np.dstack([blob] * 3))


@pytest.mark.parametrize(("gain", "lift"), [(1 / 6, 0), (0.55, 110), ((1, 0.9, 0.65), 0)])
def test_a_dim_hazy_or_tinted_scan_keeps_its_retina(gain, lift):
    drawn = phantom()
    found = find_anatomy((drawn.image * np.array(gain) + lift).astype(np.uint8))
    assert dice(found.masks["retina"], drawn.masks["retina"] > 127) > 0.95


def test_a_white_stamp_under_the_retina_is_not_followed():
    drawn = phantom()
    scan = drawn.image // 2
    scan[174:186, 8:44] = 255
    assert dice(mark(scan).masks["retina"], drawn.masks["retina"] > 127) > 0.95


def test_a_bright_bar_is_no_retina():
    bar = np.random.default_rng(0).normal(30, 6, (200, 260, 1)).repeat(3, axis=2)
    bar[80:120] += 150
    assert "no layers" in mark(bar.clip(0, 255).astype(np.uint8)).declined["retina"]


def test_a_gray_photograph_that_darkens_downward_is_no_scan(real_data):
    for name in ("1402_right", "4568_left", "522_left"):
        photograph = read_image(real_data / "odir" / "preprocessed_images" / f"{name}.jpg")
        assert not is_bscan(np.asarray(photograph.convert("L").convert("RGB")))


def test_real_scans_are_marked_only_when_upright(real_data):
    for row in pd.read_csv(real_data / "oct-kermany" / "manifest.csv")[:170:10].itertuples():
        scan = np.asarray(read_image(real_data / "oct-kermany" / row.image))
        assert mark(scan).masks and not mark(scan[::-1]).masks


def test_what_shows_no_upright_retina_is_declined():
    scan = phantom().image
    noise = np.random.default_rng(0).integers(0, 256, scan.shape, np.uint8)
    twice = np.vstack([scan, scan])
    blanks = [np.full_like(scan, level) for level in (0, 128, 255)]
    for picture in (scan[::-1], np.rot90(scan), 255 - scan, noise, scan[:1, :1], twice, *blanks):
        found = mark(picture)
        assert not found.masks and set(found.declined) == set(BSCAN_STRUCTURES)


def test_the_retina_agrees_with_nr206s_annotators(real_data):
    folder = real_data / "anatomy" / "nr206"
    for row in pd.read_csv(folder / "manifest.csv").itertuples():
        retina = mark(read_image(folder / row.image)).masks["retina"]
        assert dice(retina, read_mask(folder / row.retina)) > 0.97


def test_dark_fluid_lies_inside_the_retina(real_data):
    folder, inside = real_data / "duke-dme", []
    for row in pd.read_csv(folder / "manifest.csv")[::8].itertuples():
        retina = mark(read_image(folder / row.image)).masks["retina"]
        inside.extend(retina[read_mask(folder / row.mask_fluid)])
    assert np.mean(inside) > 0.98
