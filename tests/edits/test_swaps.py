"""Each swap moves a planted cue from one phantom to another, and leaves the anatomy alone."""

import cv2
import numpy as np
import pytest
from builders import disc
from PIL import Image

from foveal.data.phantoms.fundus import draw_fundus
from foveal.data.preprocessing import Preprocessing
from foveal.data.valid_area import field_of_view
from foveal.edits.swaps.appearance import Color, Lighting, Texture
from foveal.edits.swaps.framing import Outline, Position
from foveal.edits.swaps.marks import Marks
from foveal.edits.swaps.regions import AtPlace, Rest
from foveal.edits.swaps.scene import Scene, as_bytes, without_stamps
from foveal.evidence.shortcuts.remedy import _shared_oval

SIDE = 128
Y, X = np.indices((SIDE, SIDE)) / (SIDE - 1) * 2 - 1
EYES = [
    draw_fundus(np.random.default_rng(n), glaucoma=n == 1, eye=eye, size=SIDE)
    for n, eye in enumerate(["left", "left", "right"])
]
FIELD = field_of_view(EYES[0].image)


class Scenes(list):
    kept = 9
    __call__ = list.__getitem__


def scene(number, change=lambda pixels: pixels, *, masked=True):
    pixels = as_bytes(change(EYES[number].image.astype(float)))
    masks = {"disc": EYES[number].masks["disc"] > 127} if masked else {}
    return Scene(pixels, field_of_view(pixels), False, masks)


def noisy(pixels):
    return pixels + np.random.default_rng(0).normal(0, 8, (SIDE, SIDE, 1)) * FIELD[..., None]


def striped(pixels):
    return pixels + (5 * np.sin(80 * Y) * FIELD)[..., None]


def cut(pixels):
    return pixels * (abs(Y) < 0.7)[..., None]


def marked(pixels, color=255):
    pixels[80:91, 70:81] = color
    return pixels


def detail(pixels):
    return abs(cv2.Laplacian(pixels[..., 1], cv2.CV_32F))[disc(SIDE, 63.5, 63.5, 50)].mean()


def stripes(pixels):
    return np.square(np.diff(pixels[95:115, 45:85, 1] * 1.0, axis=0)).mean()


def falloff(pixels):
    near, far = (disc(SIDE, 63.5, 63.5, radius) for radius in (30, 55))
    return pixels[far & ~near, 0].mean() / pixels[near, 0].mean()


@pytest.mark.parametrize(
    ("kind", "plant", "read"),
    [
        (Color, lambda p: p * [1, 1, 1.2], lambda p: p[FIELD, 2].mean()),
        (Lighting, lambda p: p * (1 - 0.5 * (X * X + Y * Y))[..., None], falloff),
        (Texture, noisy, detail),
        (Texture, lambda p: cv2.GaussianBlur(p, (0, 0), 1.5), detail),
        (Texture, striped, stripes),
        (Outline, cut, lambda p: (p[..., 0] > 20).mean()),
        (
            lambda scenes: Marks(scenes, [], [0, 1, 2], set()),
            marked,
            lambda p: (p[..., 2] > 250).sum(),
        ),
        (
            lambda scenes: AtPlace(scenes, "place", disc(SIDE, 63.5, 63.5, 45), is_fixed=True),
            lambda pixels: marked(pixels, 200),
            lambda p: p[80:91, 70:81, 2].mean(),
        ),
        (Rest, noisy, detail),
    ],
)
def test_a_swap_carries_the_cue_both_ways_and_spares_the_disc(kind, plant, read):
    scenes = Scenes([scene(0), scene(1), scene(1, plant), scene(0, plant)])
    cue, planted = kind(scenes), read(scenes[3].picture) - read(scenes[0].picture)
    for row in 0, 3:
        without, with_it = (cue.swapped(row, donor) for donor in (1, 2))
        assert 0.4 < (read(with_it) - read(without)) / planted < 1.4
        own = scenes[row].masks["disc"]
        assert np.array_equal(with_it[own], scenes[row].picture[own])
    assert not np.array_equal(cue.features(1), cue.features(2))


@pytest.mark.parametrize("masked", [True, False])
def test_a_pale_disc_is_no_color(masked):
    def pale(pixels):
        pixels[EYES[0].masks["disc"] > 127] = 255
        return pixels

    scenes = Scenes([scene(0, masked=masked), scene(0, pale, masked=masked)])
    moved = (scenes[1].picture[FIELD] - scenes[0].picture[FIELD].astype(float)).mean()
    assert abs(Color(scenes).of(1).usual - Color(scenes).of(0).usual).max() < (
        1e-9 if masked else moved / 4
    )


@pytest.mark.parametrize(
    ("where", "homes", "name"),
    [
        (disc(SIDE, 85, 75, 5), set(), "spots"),
        (disc(SIDE, 85, 75, 5), {"macula"}, "spots"),
        (disc(SIDE, 85, 75, 5), {"disc"}, "marks"),
        ((abs(X) + abs(Y - 0.4) < 0.15) & (Y > 0.4), set(), "marks"),
    ],
)
def test_a_round_spot_is_a_mark_only_if_the_disease_is_outlined_elsewhere(where, homes, name):
    scenes = Scenes([scene(0), scene(1, lambda pixels: np.where(where[..., None], 255, pixels))])
    assert Marks(scenes, [], [0, 1], homes).name == name


def test_the_position_is_the_discs_side_or_the_bands_height():
    scenes = Scenes([scene(0), scene(2)])
    for one, column in zip(scenes, (30, 98), strict=True):
        one.masks["disc"] = disc(SIDE, column, column, 8)
    mirrored = Position(scenes).swapped(0, 1)
    assert np.array_equal(mirrored[FIELD], scenes[0].picture[:, ::-1][FIELD])
    bands = [abs(Y - 0.1 * slope * X - height) < 0.2 for height, slope in ((-0.3, 0), (0.3, 1))]
    scans = Scenes(Scene(np.dstack([band * np.uint8(200)] * 3), band, True, {}) for band in bands)
    assert ((Position(scans).swapped(0, 1)[..., 0] > 0) != bands[1]).mean() < 0.02


def test_the_offered_oval_gives_all_fields_one_outline():
    scenes = [scene(0), scene(0, cut)]
    steps = Preprocessing(size=SIDE, oval=_shared_oval(scenes))
    whole, narrow = (steps.picture(Image.fromarray(one.picture)) for one in scenes)
    assert np.array_equal(whole, narrow)
    assert whole.any(axis=2).sum() > 0.7 * scenes[1].valid.sum()


def test_the_offered_remedy_removes_vignetting():
    plain, dim = scene(0), scene(0, lambda p: p * (1 - 0.5 * (X * X + Y * Y))[..., None])
    steps = Preprocessing(size=SIDE, graham=True)
    before, after = (
        falloff(prepare(plain.picture)) - falloff(prepare(dim.picture))
        for prepare in (np.asarray, lambda pixels: steps.picture(Image.fromarray(pixels)))
    )
    assert abs(after) < 0.1 * before


def test_a_stamp_that_touches_the_field_is_background():
    def stamped(pixels):
        pixels[106:113, 100:127] = 255
        return pixels

    plain, one = scene(0), scene(0, stamped)
    assert one.valid[110, 125]
    field = without_stamps(one.picture, one.valid)
    assert not field[106:113, 116:].any() and (field != plain.valid).mean() < 0.01
    assert np.array_equal(without_stamps(plain.picture, plain.valid), plain.valid)
