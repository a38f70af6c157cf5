import numpy as np
import pytest
import torch
from builders import noise, small_cnn
from hypothesis import given
from hypothesis import strategies as st
from pytorch_grad_cam.metrics.road import NoisyLinearImputer, ROADCombined
from pytorch_grad_cam.utils.model_targets import ClassifierOutputSoftmaxTarget
from scipy.ndimage import correlate, gaussian_filter
from scipy.stats import spearmanr
from torch import nn

import foveal
from foveal.edits.imputation import imputed
from foveal.evidence.removal import PixelOrder
from foveal.evidence.sanity.measure import centered_ranks, correlation

REGION = np.zeros((24, 32))
REGION[4:12, 18:28] = 1


class OneRegion(nn.Module):
    """Class 1 is the mean square of the region, less a half."""

    def forward(self, images):
        z = 8 * (images[..., 4:12, 18:28].square().mean(dim=(1, 2, 3)) - 0.5)
        return torch.stack([torch.zeros_like(z), z], dim=1)


def smooth_maps(count):
    return gaussian_filter(np.random.default_rng(0).random((count, 24, 32)), (0, 2, 2))


@pytest.mark.parametrize("fill", ["mean", "blur"])
def test_the_true_map_beats_a_random_one_which_beats_the_inverted_map(fill):
    images, truth = noise(6, 3, 24, 32), np.stack([REGION] * 6)
    true, random, inverted = (
        foveal.faithfulness(OneRegion(), images, maps, fill=fill, road=[0.2, 0.5]).mean()
        for maps in (truth, smooth_maps(6), -truth)
    )
    assert true.deletion < random.deletion < inverted.deletion
    assert true.insertion > random.insertion > inverted.insertion
    assert true.road > random.road > inverted.road


@pytest.mark.parametrize("batch_size", [None, 1, 7])
def test_the_areas_equal_a_plain_loop_for_any_batch_size(batch_size):
    model, images, maps = small_cnn(), noise(2, 3, 24, 32), smooth_maps(2)
    found = foveal.faithfulness(model, images, maps, target=[2, 0], steps=6, batch_size=batch_size)
    for image, heatmap, row in zip(images, maps, found.itertuples(), strict=True):
        order, deleted, inserted = np.argsort(-heatmap.ravel()), [], []
        for count in range(0, 769, 128):
            mask = (
                torch.zeros(768).index_fill(0, torch.tensor(order[:count].copy()), 1).view(24, 32)
            )
            for curve, kept in ((deleted, 1 - mask), (inserted, mask)):
                curve.append(model((image * kept)[None]).softmax(1)[0, row.target].item())
        areas = [(sum(curve) - (curve[0] + curve[-1]) / 2) / 6 for curve in (deleted, inserted)]
        assert [row.deletion, row.insertion] == pytest.approx(areas, abs=1e-6)


def test_ties_follow_the_seed_and_not_the_pixels_place_or_the_batch():
    images, flat = noise(40, 3, 24, 32), np.zeros((40, 24, 32))
    first, other = (foveal.faithfulness(OneRegion(), images, flat, seed=seed) for seed in (0, 1))
    alone = foveal.faithfulness(OneRegion(), images[7:8], flat[:1])
    assert alone.deletion[0] == first.deletion[7] != other.deletion[7]
    assert first.deletion.mean() == pytest.approx(first.insertion.mean(), abs=0.12)


@given(st.integers(0, 999), st.floats(0.02, 0.98))
def test_the_imputation_equals_pytorch_grad_cams(seed, share):
    image, missing = noise(3, 9, 13, seed=seed), np.random.default_rng(seed).random((9, 13)) < share
    missing[0, :2] = False, True
    missing[5, 5] = True
    expected = NoisyLinearImputer(noise=0)(image, torch.tensor(~missing).float())
    assert imputed(image.numpy(), missing) == pytest.approx(expected.numpy(), abs=1e-4)


@given(st.integers(0, 999), st.floats(0.05, 0.95), st.sampled_from([1, 3, 9]))
def test_in_holes_of_any_width_each_pixel_is_the_weighted_mean_of_its_neighbors(seed, share, blur):
    field = gaussian_filter(np.random.default_rng(seed).random((50, 70)), blur)
    image, missing = noise(2, 50, 70, seed=seed).double().numpy(), field < np.quantile(field, share)
    found, weights = imputed(image, missing), np.array([[[1, 2, 1], [2, 0, 2], [1, 2, 1]]])
    sums, totals = (correlate(x, weights, mode="constant") for x in (found, np.ones_like(found)))
    assert np.allclose(found, np.where(missing, sums / totals, image), rtol=0, atol=1e-9)


@given(st.integers(0, 999), st.sampled_from([1, 4, 10**9]))
def test_pixels_go_by_the_map_and_ties_keep_the_order_of_a_flat_map(seed, levels):
    heatmap = np.random.default_rng(seed).integers(levels, size=(24, 32)) / levels
    order = PixelOrder(noise(3, 24, 32, seed=seed), 0)
    among_ties = order.ranks(np.zeros((24, 32))).flatten().numpy()
    expected = np.lexsort((among_ties, -heatmap.ravel()))
    assert order.ranks(heatmap).flatten().argsort().tolist() == expected.tolist()


@pytest.mark.parametrize("target", [-1, 2])
def test_a_target_that_the_model_lacks_is_refused(target):
    with pytest.raises(foveal.FovealError, match="from 0 to 1"):
        foveal.faithfulness(OneRegion(), noise(1, 3, 24, 32), smooth_maps(1), target=target)


def test_a_hole_of_one_pixel_is_filled():
    image = np.arange(9.0).reshape(1, 3, 3)
    assert imputed(image * (image != 4), image[0] == 4) == pytest.approx(image)


def test_a_large_image_is_imputed_alike_by_the_sparse_solver(monkeypatch):
    image, missing = noise(3, 24, 32).numpy(), smooth_maps(1)[0] > 0.5
    banded = imputed(image, missing)
    monkeypatch.setattr("foveal.edits.imputation._LARGEST_BANDS", 0)
    assert imputed(image, missing) == pytest.approx(banded, abs=1e-5)


def test_road_agrees_with_pytorch_grad_cam_within_its_noise():
    images, maps = noise(4, 3, 24, 32), smooth_maps(4).astype(np.float32)
    found = foveal.faithfulness(OneRegion(), images, maps, target=1, road=[0.25, 0.5, 0.75])
    expected = ROADCombined([25, 50, 75])(
        images, maps, [ClassifierOutputSoftmaxTarget(1)] * 4, OneRegion()
    )
    assert (
        found.road.to_numpy() == pytest.approx(expected, abs=0.005)
        and found.road.abs().max() > 0.05
    )


def test_similarity_is_spearmans_and_says_nothing_of_an_empty_map():
    a, b = smooth_maps(2)
    found = correlation(*map(centered_ranks, np.array([[a, a, 0 * a], [b, 0 * a, a]])))
    assert found == pytest.approx(
        [spearmanr(a.ravel(), b.ravel())[0], 0, np.nan], abs=1e-3, nan_ok=True
    )
