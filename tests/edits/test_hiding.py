import zlib

import numpy as np
import pytest
from builders import disc
from scipy.ndimage import gaussian_filter
from scipy.stats import ttest_1samp

from foveal.edits.edit import Picture, score_edits
from foveal.edits.hiding import Hide, copies_elsewhere


def test_a_hidden_shape_is_copied_whole_into_the_valid_area():
    mask, valid = disc(64, 20, 24, 6).astype(np.float32), disc(64, 32, 32, 28)
    copies = copies_elsewhere(mask, valid, np.random.default_rng(0))
    assert [copy.sum() for copy in copies] == [mask.sum()] * 4
    assert all(
        c[valid].sum() >= 0.9 * mask.sum() and (c * mask).sum() <= 0.2 * mask.sum() for c in copies
    )
    assert copies_elsewhere(valid.astype(np.float32), valid, np.random.default_rng(0)) == []


def falls(plane, mask, answer):
    """`answer` stands in for a model's probabilities."""
    pixels, valid = np.dstack([plane] * 3).astype(np.uint8), np.ones(mask.shape, bool)
    picture = Picture(0, pixels, valid, {"disc": mask}, checksum=zlib.crc32(pixels.tobytes()))
    ((_, (own, hidden, elsewhere)),) = score_edits(picture, [Hide("disc"), Hide("cup")], answer)
    return own - hidden, own - elsewhere


def brightest(pictures):
    return pictures.max(axis=(1, 2, 3)) / 255


def test_a_hidden_disc_keeps_none_of_its_brightness():
    mask = disc(64, 20, 24, 6)
    assert falls(255 * mask, mask, brightest) == pytest.approx((1, 0), abs=1e-6)


def test_a_structure_that_fills_the_picture_has_no_sham():
    assert np.isnan(falls(np.ones((8, 8)), np.ones((8, 8)), brightest)[1])


def test_a_b_scans_retina_is_set_against_its_shape_off_the_tissue():
    rows = np.arange(64)[:, None].repeat(64, 1)
    retina, band = (rows >= 24) & (rows < 36), (rows >= 23) & (rows < 44)
    picture = Picture(0, np.dstack([200 * retina] * 3).astype(np.uint8), band, {"retina": retina})
    ((_, scores),) = score_edits(picture, [Hide("retina")], lambda x: x[:, 30].mean((1, 2)))
    assert scores == pytest.approx((200, 0, 200), abs=1e-3)


def test_hiding_keeps_its_error_rate_where_a_model_favors_places_and_not_the_structure():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(100):
        favor = gaussian_filter(rng.standard_normal((32, 32)), 4)
        excess = []
        for _ in range(20):
            plane = rng.integers(0, 256, (32, 32))

            def answer(pictures, plane=plane, favor=favor):
                return ((pictures[..., 0] != plane) * favor).sum((1, 2))

            excess.append(np.subtract(*falls(plane, disc(32, *rng.integers(3, 29, 2), 3), answer)))
        rejected += ttest_1samp(excess, 0).pvalue < 0.05
    assert rejected <= 10
