"""Each sign is drawn into a planted eye, whose geometry is known."""

import cv2
import numpy as np
import pytest

from foveal.data.patches import whole
from foveal.edits.edit import Unfit, Version
from foveal.edits.original import original_picture
from foveal.edits.signs.built_in import BUILT_IN
from foveal.edits.signs.common_shams import CommonShams
from foveal.edits.signs.sign import Sign
from foveal.errors import FovealError

SIGNS = {sign.name: sign for sign in BUILT_IN}
ORANGE = np.array([190, 95, 35])


def photograph(scale=1, *, disc_at=(130, 150), lesion=None, seed=0):
    """An even orange field with vessels. The oval disc has a cup of 0.6 of its radius."""
    y, x = (np.indices((300 * scale, 400 * scale)) + 0.5) / scale
    radius = np.hypot((x - disc_at[0]) / 26, (y - disc_at[1]) / 30)
    pixels = ORANGE * np.where(abs(y % 50 - 25) < 1.5, 0.7, 1)[..., None]
    pixels[radius < 1], pixels[radius < 0.6] = (230, 150, 70), (250, 220, 150)
    masks = {"disc": radius < 1}
    if lesion:
        masks[lesion] = np.hypot(x - 250, y - 150) < 9
        pixels[masks[lesion]] = 120, 40, 20
    pixels *= (np.hypot(x - 200, y - 150) < 170)[..., None]
    return original_picture(0, pixels.astype(np.uint8), masks, seed), radius


def bscan(top=90, tilt=0.1, seed=0):
    """A tilted retina, 60 pixels thick, whose last 8 are bright, under a white wedge."""
    y, x = np.indices((260, 400))
    depth = y - top - np.rint(tilt * x)
    gray = np.select([depth < 0, depth < 52, depth < 60, depth < 100], [15, 90, 220, 70], 25)
    gray = gray + np.random.default_rng(seed).integers(-4, 5, gray.shape)
    gray[y < tilt * x] = 255
    pixels = np.dstack([gray.astype(np.uint8)] * 3)
    return original_picture(0, pixels, {"retina": (depth >= 0) & (depth < 60)}, seed), depth


def drawn(name, picture):
    versions = SIGNS[name].versions(picture)
    return {version[1:]: whole(picture.pixels, changed) for version, changed in versions}


def changed(picture, pixels):
    return (pixels != picture.pixels).any(axis=2)


@pytest.mark.parametrize("scale", [1, 3])
def test_the_cup_moves_as_stated_and_the_disc_stays(scale):
    picture, radius = photograph(scale)
    for (amount, sham), pixels in drawn("cup", picture).items():
        cup = np.sqrt((pixels[..., 2] > 110).sum() / (radius < 1).sum())
        assert cup == pytest.approx(0.6 if sham else 0.6 + amount, abs=0.01)
        where = radius[changed(picture, pixels)]
        assert where.min() > 1.2 if sham == "elsewhere" else where.max(initial=0) < 1.01


def test_the_twist_moves_pixels_as_far_as_the_cup_does():
    picture, radius = photograph(2)
    ramps = np.dstack([*np.indices(radius.shape), radius > 9]) - (200, 160, 0)
    picture.pixels[radius < 1.2] = ramps[radius < 1.2]
    versions, own = drawn("cup", picture), picture.pixels.astype(float)
    warp, twist = (
        np.linalg.norm(versions[0.15, sham] - own, axis=2)[radius < 1].mean()
        for sham in ("", "twist")
    )
    assert warp > 4
    assert twist == pytest.approx(warp, rel=0.03)


@pytest.mark.parametrize("name", ["hemorrhages", "exudates"])
@pytest.mark.parametrize("seed", range(3))
def test_spots_add_up_off_the_disc_and_within_the_field(name, seed):
    picture, radius = photograph(seed=seed)
    versions, before = drawn(name, picture), np.zeros(radius.shape, bool)
    for amount in SIGNS[name].amounts[1:]:
        spots = changed(picture, versions[amount, ""])
        assert (spots >= before).all()
        assert spots.sum() > before.sum()
        before = spots
    assert radius[spots].min() > 1.1
    assert picture.pixels[spots].all()
    lesions, blue = (versions[1, sham].astype(int) - picture.pixels for sham in ("", "blue"))
    assert (lesions[..., 1] * (1 if name == "exudates" else -1) >= 0).all()
    assert (blue[spots][:, 2] > 0).mean() > 0.9
    assert np.linalg.norm(blue) == pytest.approx(np.linalg.norm(lesions), rel=0.05)
    assert not blue[..., 1].any()


def test_spots_grow_with_the_eye():
    small, large = (
        np.mean([changed(p, drawn("hemorrhages", p)[1, ""]).mean() for p in pictures])
        for pictures in ([photograph(k, seed=seed)[0] for seed in range(2)] for k in (1, 3))
    )
    assert large == pytest.approx(small, rel=0.3)


def test_drusen_lift_the_epithelium_by_the_stated_share():
    picture, depth = bscan()
    versions = drawn("drusen", picture)
    for amount in SIGNS["drusen"].amounts[1:]:
        pixels = versions[amount, ""]
        bright = (pixels[..., 0] > 160) & (depth > 0)
        lift = 52 - depth[bright.argmax(axis=0), np.arange(400)]
        assert lift.max() == pytest.approx(amount * 0.3 * 60, abs=1)
        assert (
            0 < depth[changed(picture, pixels)].min() < depth[changed(picture, pixels)].max() < 62
        )
    assert 90 < versions[1, ""][(depth == 52) & (lift > 14)].mean() < 150
    assert depth[changed(picture, versions[1, "below"])].min() > 60


def test_fluid_thickens_the_retina_round_three_cysts():
    picture, depth = bscan()
    versions = drawn("fluid", picture)
    for amount in SIGNS["fluid"].amounts[1:]:
        pixels = versions[amount, ""]
        tissue = (pixels[..., 0] > 55) & picture.valid
        assert -depth[tissue].min() == pytest.approx(amount * 0.6 * 60, abs=1)
        assert depth[changed(picture, pixels)].max() < 52
        assert not changed(picture, pixels)[~picture.valid].any()
        cysts = ~tissue & (tissue.cumsum(axis=0) > 0) & (depth < 52)
        assert cv2.connectedComponents(cysts.view(np.uint8))[0] == 1 + 3
    assert depth[changed(picture, versions[1, "above"])].max() < 0
    assert depth[changed(picture, versions[1, "below"])].min() > 60


@pytest.mark.parametrize("scale", [1, 3])
def test_a_real_lesion_is_removed_and_the_sham_leaves_it(scale):
    picture, radius = photograph(scale, lesion="hemorrhages")
    versions, lesion = drawn("real-hemorrhages", picture), picture.masks["hemorrhages"]
    assert abs(versions[-1, ""][lesion] - ORANGE).max() < 6
    near = cv2.dilate(lesion.view(np.uint8), np.ones((12 * scale,) * 2)) > 0
    assert not changed(picture, versions[-1, ""])[~near].any()
    assert not changed(picture, versions[-1, "elsewhere"])[lesion | (radius < 1)].any()


def test_an_eye_without_a_place_for_the_sign_is_left_out():
    picture, _ = photograph()
    gray = original_picture(0, picture.pixels[..., [0, 0, 0]], picture.masks)
    for name, unfit, reason in [
        ("cup", original_picture(0, picture.pixels, {}), "no mask of the disc"),
        ("cup", photograph(disc_at=(35, 150))[0], "not wholly in view"),
        ("exudates", gray, "not in color"),
        ("fluid", bscan(top=12, tilt=0)[0], "too near the top"),
    ]:
        with pytest.raises(Unfit, match=reason):
            drawn(name, unfit)


@pytest.mark.parametrize(
    ("draw", "said"),
    [
        (lambda pixels: None, "a NoneType"),
        (lambda pixels: pixels[:100, :100], r"shape \(100, 100, 3\)"),
        (lambda pixels: pixels * np.nan, "not finite"),
        (lambda pixels: pixels / 255, "from 0 to 1"),
    ],
)
def test_a_users_drawing_that_is_no_picture_is_refused(draw, said):
    own = type("Own", (Sign,), {"name": "own", "draw": lambda _, one, amount: draw(one.pixels)})
    with pytest.raises(FovealError, match=f"'own'.*{said}"):
        dict(own().versions(photograph()[0]))


def slopes(pixels):
    return np.hypot(*np.gradient(pixels.astype(float) @ (0.299, 0.587, 0.114))).sum()


@pytest.mark.parametrize("name", ["cup", "hemorrhages", "exudates", "drusen", "real-exudates"])
def test_a_reader_of_mean_color_or_of_edges_moves_as_far_with_a_sham(name):
    sign = SIGNS[name]
    picture, _ = bscan() if sign.kind == "b-scan" else photograph(lesion="exudates")
    versions = {Version(name, *key): pixels for key, pixels in drawn(name, picture).items()}
    versions |= dict(CommonShams(picture.pixels, picture.valid).of(sign, versions))

    def effect(read, sham=""):
        ends = (Version(name, amount, sham) for amount in (sign.amounts[0], sign.amounts[-1]))
        least, most = (read(versions.get(end, picture.pixels)) for end in ends)
        return most - least

    def color(pixels):
        return pixels.mean(axis=(0, 1), dtype=float)

    assert effect(color, "mean-color") == pytest.approx(effect(color), rel=0.01, abs=1e-3)
    assert effect(slopes, "softer") <= effect(slopes) <= effect(slopes, "sharper")
    assert effect(slopes) != 0
    distinct = {pixels.astype(np.float32).tobytes() for pixels in versions.values()}
    assert len(distinct - {picture.pixels.astype(np.float32).tobytes()}) <= 12


@pytest.mark.parametrize("name", ["hemorrhages", "exudates"])
def test_a_reader_of_coarse_edges_moves_as_far_with_a_sham(name):
    sign, (picture, _) = SIGNS[name], photograph()
    versions = {Version(name, *key): pixels for key, pixels in drawn(name, picture).items()}
    versions |= dict(CommonShams(picture.pixels, picture.valid).of(sign, versions))
    untouched, lesions, sham = (
        slopes(cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 6))
        for pixels in (picture.pixels, *(versions[name, 1, sham] for sham in ("", "sharper")))
    )
    assert sham - untouched > 0.75 * (lesions - untouched) > 0
