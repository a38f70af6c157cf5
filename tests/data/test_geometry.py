import numpy as np
import pytest
from builders import disc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveal import FovealError
from foveal.data import valid_area
from foveal.data.geometry import Geometry
from foveal.data.images import read_image, read_mask
from foveal.data.phantoms.fundus import draw_fundus, with_marker
from foveal.data.preprocessing import Preprocessing

SIDES = st.integers(20, 300)
SIZES = [96, (96, 192), (160, 96)]


@given(SIDES, SIDES, st.sampled_from(SIZES))
def test_a_letterbox_is_centered_keeps_the_proportions_and_fills_one_side(width, height, size):
    geometry = Geometry.fit((width, height), size, letterbox=True)
    room, extent = np.array(geometry.shape), np.array([geometry.height, geometry.width])
    assert extent == pytest.approx(
        min(room / (height, width)) * np.array([height, width]), abs=0.51
    )
    assert [geometry.top, geometry.left] == ((room - extent) // 2).tolist()


def test_a_blank_box_is_in_shares_of_each_side():
    steps = Preprocessing(size=(20, 80), blank_boxes=[(0.5, 0, 0.75, 0.25)])
    expected = np.zeros((20, 80), bool)
    expected[:5, 40:60] = True
    assert np.array_equal(steps.picture(Image.new("RGB", (50, 50), "white"))[..., 0] == 0, expected)


@given(SIDES, SIDES, st.booleans())
def test_a_mask_keeps_its_share_of_the_image(width, height, letterbox):
    mask = (np.random.default_rng(0).random((height, width)) < 0.1).astype(np.float32)
    geometry = Geometry.fit((width, height), 64, letterbox=letterbox)
    placed = geometry.place_mask(mask)
    assert geometry.unplace(placed).mean() == pytest.approx(mask.mean(), abs=2e-3)
    assert placed.sum() == pytest.approx(geometry.unplace(placed).sum())


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_image_and_mask_land_together_and_come_back(resize, size):
    spot = disc(300, 40, 220, 18)[:120]
    image = Image.fromarray(spot * np.uint8(255)).convert("RGB")
    picture, geometry = Preprocessing(size=size, resize=resize).apply(image)
    placed = geometry.place_mask(spot.astype(np.float32))
    assert np.abs(picture[..., 0] / 255 - placed).max() < 0.3
    back = geometry.restore(placed) > 0.5
    assert (back & spot).sum() / (back | spot).sum() > 0.93


def test_a_smaller_mask_is_fine_but_another_shape_is_not():
    geometry = Geometry.fit((400, 300), 32, letterbox=False)
    assert geometry.place_mask(np.ones((75, 100), np.float32)) == pytest.approx(1)
    with pytest.raises(FovealError, match="another aspect ratio"):
        geometry.place_mask(np.ones((100, 100), np.float32))


def test_a_corner_marker_is_outside_the_field_of_view():
    phantom = with_marker(
        draw_fundus(np.random.default_rng(0), glaucoma=True, eye="left", size=128)
    )
    found = valid_area.field_of_view(phantom.image)
    assert not found[:15, :15].any()
    assert found.mean() == pytest.approx(np.pi * 0.47**2, abs=0.03)


def test_the_field_of_view_matches_the_publishers_masks(real_data):
    for path in sorted((real_data / "hrf/images").iterdir()):
        picture, geometry = Preprocessing().apply(read_image(path))
        (given,) = (real_data / "hrf/mask").glob(f"{path.stem}_*")
        true, found = geometry.place_mask(read_mask(given)) > 0.5, valid_area.field_of_view(picture)
        assert (true & found).sum() / (true | found).sum() > 0.98
