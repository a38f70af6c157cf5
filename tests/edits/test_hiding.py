import zlib
from dataclasses import replace

import numpy as np
import pytest
from builders import disc
from scipy.ndimage import gaussian_filter, laplace
from scipy.stats import ttest_1samp

from foveal.edits.edit import Picture, score_edits
from foveal.edits.hiding import Hide, copies_elsewhere


def test_a_hidden_shape_is_copied_whole_into_the_valid_area():
    mask, valid = disc(64, 20, 24, 6).astype(np.float32), disc(64, 32, 32, 28)
    copies = copies_elsewhere(mask, valid, np.random.default_rng(0))
    assert [copy.sum() for copy in copies] == [mask.sum()] * 2
    assert all(
        c[valid].sum() >= 0.9 * mask.sum() and (c * mask).sum() <= 0.2 * mask.sum() for c in copies
    )
    assert copies_elsewhere(valid.astype(np.float32), valid, np.random.default_rng(0)) == []


def scores_of(picture, structure, answer):
    ((own, scores),) = score_edits([(picture, [Hide(structure), Hide("cup")])], answer)
    assert list(scores) == [structure]
    return own, *scores[structure]


def falls(plane, mask, answer):
    """`answer` stands in for a model's probabilities."""
    pixels, valid = np.dstack([plane] * 3).astype(np.uint8), np.ones(mask.shape, bool)
    picture = Picture(0, pixels, valid, {"disc": mask}, checksum=zlib.crc32(pixels.tobytes()))
    own, hidden, elsewhere = scores_of(picture, "disc", answer)
    return own - hidden, own - elsewhere


def brightest(pictures):
    return pictures.max(axis=(1, 2, 3)) / 255


def test_a_hidden_disc_keeps_none_of_its_brightness():
    mask = disc(64, 20, 24, 6)
    hidden, elsewhere = falls(255 * mask, mask, brightest)
    assert hidden == pytest.approx(1 - mask.mean(), abs=1e-4) and abs(elsewhere) < 0.03


@pytest.mark.parametrize(("right", "radius"), [(3, 10), (0, 8)])
def test_a_mask_that_is_a_little_off_still_hides_the_whole_disc(right, radius):
    plane = 50 + 200 * disc(128, 40, 48, 10)
    hidden, _ = falls(plane, disc(128, 40 + right, 48, radius), brightest)
    assert hidden == pytest.approx(200 / 255, abs=0.02)


def test_the_margin_leaves_out_the_rim_round_a_cup_and_the_retina_along_a_fine_vessel():
    rng, whole = np.random.default_rng(0), np.ones((128, 128), bool)
    vessel = np.zeros_like(whole)
    vessel[90:92] = True
    masks = {"disc": disc(128, 40, 48, 16), "cup": disc(128, 40, 48, 9), "vessels": vessel}
    picture = Picture(0, rng.integers(50, 200, (128, 128, 3), np.uint8), whole, masks)
    for name in ("cup", "vessels"):
        changed = abs(Hide(name).apply(picture) - picture.pixels).max(axis=2) > 1
        assert changed[masks[name]].mean() > 0.99 and not changed[~masks[name]].any()


def textured_eye():
    rng, mask, valid = np.random.default_rng(0), disc(64, 20, 24, 7), disc(64, 32, 32, 30)
    plane = (90 + rng.normal(0, 6, (64, 64)) + mask * rng.normal(100, 20, (64, 64))) * valid
    pixels = (plane[..., None] * (1, 0.6, 0.3)).clip(0, 255).astype(np.uint8)
    return Picture(0, pixels, valid, {"disc": mask, "macula": disc(64, 40, 40, 6)})


def test_a_model_of_mean_color_or_of_sharpness_loses_no_more_than_with_a_sham():
    def sharpness(pictures):
        return abs(laplace(pictures[..., 0], axes=(1, 2)))[:, disc(64, 32, 32, 27)].mean(axis=1)

    color = scores_of(textured_eye(), "disc", lambda x: x.mean((1, 2, 3)))
    assert color == pytest.approx([color[0]] * 3, rel=1e-4)
    own, edited, sham = scores_of(textured_eye(), "disc", sharpness)
    assert edited < 0.85 * own and sham == pytest.approx(edited, rel=0.1)


def test_the_shams_of_another_structure_spare_the_disc():
    picture = textured_eye()
    for checksum in range(20):
        for sham in Hide("macula").shams(replace(picture, checksum=checksum)):
            assert sham[picture.masks["disc"], 0].mean() > 175


def test_a_structure_that_fills_the_picture_has_no_sham():
    assert np.isnan(falls(np.ones((8, 8)), np.ones((8, 8)), brightest)[1])


def test_a_b_scans_retina_is_set_against_its_shape_off_the_tissue():
    rows = np.arange(64)[:, None].repeat(64, 1)
    retina, band = (rows >= 24) & (rows < 36), (rows >= 23) & (rows < 44)
    picture = Picture(0, np.dstack([200 * retina] * 3).astype(np.uint8), band, {"retina": retina})
    scores = scores_of(picture, "retina", lambda x: x[:, 30].mean((1, 2)))
    assert scores == pytest.approx((200, 200 * retina.mean(), 200), rel=0.15)


def test_a_steep_retina_has_a_sham_too():
    rows, columns = np.mgrid[:64, :64]
    retina = abs(rows - 32 - abs(columns - 32) + 16) < 12
    picture = Picture(0, np.dstack([200 * retina] * 3).astype(np.uint8), retina, {"retina": retina})
    assert not copies_elsewhere(retina, np.ones_like(retina), np.random.default_rng(0))
    assert len(Hide("retina").shams(picture)) == 1


def test_hiding_keeps_its_error_rate_where_a_model_favors_places_and_not_the_structure():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(50):
        favor = gaussian_filter(rng.standard_normal((32, 32)), 4)
        excess = []
        for _ in range(20):
            plane = rng.integers(0, 256, (32, 32))

            def answer(pictures, plane=plane, favor=favor):
                return ((abs(pictures[..., 0] - plane) > 30) * favor).sum((1, 2))

            excess.append(np.subtract(*falls(plane, disc(32, *rng.integers(3, 29, 2), 3), answer)))
        rejected += ttest_1samp(excess, 0).pvalue < 0.05
    assert rejected <= 6
