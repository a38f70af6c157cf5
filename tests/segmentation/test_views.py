import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.segmentation.train.example import Camera, Example
from foveal.segmentation.views import Window, dice, moments


def circle(shape, center, radius):
    rows, columns = np.indices(shape) + 0.5
    return np.abs(columns + 1j * rows - center) < radius


@given(st.integers(0, 200), st.integers(0, 150), st.integers(100, 500), st.sampled_from([32, 64]))
def test_a_mask_comes_back_from_a_window_to_its_place(x, y, side, cells):
    mask = circle((150, 200), complex(100, 75), 40)
    window = Window.square(complex(x, y), side + 200)
    back = window.paste(window.cut(mask.astype(np.float32), (cells, cells)) - 0.5, mask.shape)
    assert abs(moments(back)[0] - complex(100, 75)) < 0.12 * window.side / cells
    assert dice(back, mask) > 0.85


def test_a_window_beside_the_picture_is_empty():
    window = Window(-50, 10, 40, 40)
    assert not window.cut(np.ones((60, 60, 3), np.uint8), (8, 8)).any()
    assert not window.paste(np.ones((8, 8), np.float32), (60, 60)).any()


@pytest.mark.parametrize("seed", range(6))
def test_a_training_view_moves_points_and_masks_alike(seed):
    rng, center = np.random.default_rng(seed), complex(150, 110)
    outline = circle((256, 300), center, 25)
    example = Example(picture=np.dstack([outline * np.uint8(200)] * 3), outline=outline)
    camera = Camera.aimed(rng, complex(140, 130), rng.uniform(150, 400), 96, rng.uniform(0, 7), 0.1)
    scene = camera.shoot(example)
    for plane in (scene.outline, scene.pixels[0] * 255 / 200):
        found, diameter = moments(plane)
        assert abs(found - camera.point(center)) < 0.15
        assert diameter == pytest.approx(50 / camera.step, rel=0.02)
