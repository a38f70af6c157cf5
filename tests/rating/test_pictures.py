"""A rater who fades a map in and out sees the same colors as in its finished picture."""

import numpy as np
import pytest

from foveal.render.overlay import DIMMED, overlay, transparent


@pytest.mark.parametrize("count", [1, 2])
def test_the_colors_alone_over_the_gray_picture_give_the_overlay(count):
    rng = np.random.default_rng(0)
    picture, layers = rng.integers(256, size=(20, 30, 3), dtype="u1"), rng.random((count, 20, 30))
    layers[:, :5] = 0
    colors, alpha = np.split(transparent(layers), [3], axis=2)
    gray = DIMMED * picture.mean(axis=2, keepdims=True)
    expected = gray + (colors - gray) * (alpha / 255)
    assert not alpha[:5].any()
    assert np.abs(overlay(picture, layers) - expected).max() < 1.5
