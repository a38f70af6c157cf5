"""The map from scores alone, on models whose true map is planted."""

import numpy as np
import pytest
import torch
from builders import noise, small_cnn
from hypothesis import given, settings
from hypothesis import strategies as st

import foveal

NAME = "mask-search"


def marked(shape, y, x):
    image = 0.1 * noise(1, 3, *shape)
    image[..., y - 3 : y + 3, x - 3 : x + 3] = 3
    return image


def reading(y, x, weight=1.0):
    """Return a model that reads only the 6 x 6 pixels round a place."""

    def model(pixels):
        logit = weight * pixels[:, y - 3 : y + 3, x - 3 : x + 3].mean(axis=(1, 2, 3))
        return np.stack([np.full_like(logit, -2), logit], axis=1)

    return model


def peak(heatmap):
    return np.array(np.unravel_index(heatmap.argmax(), heatmap.shape))


@settings(max_examples=15)
@given(st.sampled_from([(56, 56), (32, 84), (84, 40)]), st.floats(0, 1), st.floats(0, 1))
def test_it_finds_the_mark_that_the_model_reads_and_not_its_decoy(shape, down, across):
    y, x = (
        3 + round(share * (side - 6)) for share, side in zip((down, across), shape, strict=True)
    )
    decoy = [3 + (at + side // 2) % (side - 6) for at, side in zip((y, x), shape, strict=True)]
    image = marked(shape, y, x).maximum(marked(shape, *decoy))
    found = foveal.explain(reading(y, x), image, methods=NAME, target=1)[NAME][0]
    assert np.abs(peak(found) - (y, x)).max() <= 1.5 * max(shape) / 14
    assert found[tuple(decoy)] < 0.2


def test_a_mark_against_the_target_gives_no_map_for_it_and_a_map_for_the_other():
    images = marked((56, 56), 14, 40).repeat(2, 1, 1, 1)
    maps = foveal.explain(reading(14, 40, -1), images, methods=NAME, target=[1, 0])
    assert maps.empty[NAME].tolist() == [True, False]
    assert np.abs(peak(maps[NAME][1]) - (14, 40)).max() <= 6


@pytest.mark.parametrize("logits", [(0, 0), (-3, 7), (500, 500)])
@pytest.mark.parametrize("rounding", [0, 1e-6])
def test_a_constant_model_gets_an_empty_map(logits, rounding):
    def model(pixels):
        return np.array(logits) * (1 + rounding * np.sin(pixels[:, 8, 8, :2]))

    maps = foveal.explain(model, noise(2, 3, 16, 16), methods=NAME)
    assert maps.empty[NAME].all() and not maps[NAME].any()


@pytest.mark.parametrize(
    ("budget", "cells", "shape"),
    [(8, 14, (20, 20)), (9, 2, (20, 20)), (56, 14, (3, 64)), (201, 20, (9, 9))],
)
def test_it_spends_its_budget_and_no_more(budget, cells, shape):
    counts = []

    def model(pixels):
        counts.append(len(pixels))
        return 5 + pixels[:, 1, 1]

    images = noise(3, 3, *shape)
    foveal.explain(model, images, methods="center", target=0)
    shared = sum(counts)
    foveal.explain(model, images, methods=foveal.MaskSearch(budget=budget, cells=cells), target=0)
    assert sum(counts) - 2 * shared == 3 * (budget - budget % 2)


def test_too_small_a_budget_is_refused():
    with pytest.raises(foveal.FovealError, match=r"budget: .* greater than or equal to 8"):
        foveal.explain(small_cnn(), noise(1, 3, 8, 8), methods=foveal.MaskSearch(budget=2))


def test_one_network_gives_one_map_however_it_is_wrapped_or_batched():
    module = small_cnn()
    images = torch.cat([marked((32, 48), 8 + 8 * i, 30) for i in range(3)])

    def probabilities_of_bytes(pixels):
        inputs = (torch.from_numpy(pixels).permute(0, 3, 1, 2) - 120) / 60
        return module(inputs).softmax(dim=1).numpy()

    expected = foveal.explain(module, images, methods=NAME)[NAME]
    found = foveal.explain(probabilities_of_bytes, 60 * images + 120, methods=NAME, batch_size=1)
    assert expected.any() and found[NAME] == pytest.approx(expected, abs=1e-3)


def test_a_model_that_takes_blur_for_the_target_gets_its_map_within_the_budget():
    counts = []

    def model(pixels):
        """It looks for a patch that is bright and smooth."""
        counts.append(len(pixels))
        patch = pixels[:, 10:18, 36:44]
        logit = patch.mean(axis=(1, 2, 3)) - 4 * patch.std(axis=(1, 2, 3))
        return np.stack([np.full_like(logit, -30), logit], axis=1)

    images = 0.5 * noise(1, 3, 56, 56).sign().repeat(2, 1, 1, 1)
    images[..., 0, 0] = -10
    maps = foveal.explain(model, images, methods=NAME, target=[1, 0])
    assert all(np.abs(peak(one) - (14, 40)).max() <= 6 for one in maps[NAME])
    spent = sum(counts)
    foveal.explain(model, images, methods="center", target=[1, 0])
    assert spent - (sum(counts) - spent) == 2 * 56
