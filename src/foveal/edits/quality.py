"""Mild changes in a picture's quality, after which a clinician would still grade it.

Sizes are shares of a photograph's field of view, or of the thickness of a B-scan's retina. So a
change looks the same at every resolution. What lies outside the field or the scan stays as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from foveal.data.valid_area.retinal_layers import trace_layers
from foveal.edits.edit import Edit, Picture, in_color
from foveal.stats.arrays import Array

PHOTOGRAPH, BSCAN = "photograph", "b-scan"
#: JPEG's blocks have a fixed size, so the field is first scaled to this many pixels.
_JPEG_FIELD = 768
_SPECKS = 6


@dataclass
class Change(Edit):
    name: str
    kind: str = field()  # unlike other edits, it must be given
    #: What the amount is, with a slot for it.
    meaning: str
    draw: Callable[[Picture, float], Array]
    amount: float = 1

    def apply(self, picture: Picture) -> Array:
        return self.draw(picture, self.amount)

    @property
    def description(self) -> str:
        return self.meaning.format(self.amount)


def _blurred(picture: Picture, amount: float) -> Array:
    """Blur only with what is valid, so that no border leaks in. A wide blur is made small."""
    sigma, size = amount * picture.once(_size), picture.valid.shape[::-1]
    factor = max(1, int(sigma / 2))
    valid = picture.valid.view(np.uint8)
    parts = cv2.copyTo(picture.pixels, valid), valid * np.uint8(255)
    small = (cv2.resize(x, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA) for x in parts)
    total, weight = (cv2.GaussianBlur(x.astype(np.float32), (0, 0), sigma / factor) for x in small)
    blurred = cv2.convertScaleAbs(total * in_color(255 / weight.clip(min=1e-3)))
    return _inside(picture, cv2.resize(blurred, size))


def _exposed(picture: Picture, amount: float) -> Array:
    return _recolored(picture, np.full(3, amount))


def _cast(picture: Picture, amount: float) -> Array:
    return _recolored(picture, np.array([1 - amount, 1, 1 + 2 * amount]))


def _hazy(picture: Picture, amount: float) -> Array:
    """Mix in a veil, which is paler than the retina, as the light that a cataract scatters is."""
    color = np.array(cv2.mean(picture.pixels, picture.valid.view(np.uint8))[:3])
    return _recolored(picture, np.full(3, 1 - amount), amount * (color + 1.4 * color.max()) / 2)


def _compressed(picture: Picture, amount: float) -> Array:
    scale = _JPEG_FIELD / picture.once(_size)
    there, back = (cv2.INTER_AREA, cv2.INTER_CUBIC)[:: 1 if scale < 1 else -1]
    swapped = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2BGR)
    scaled = cv2.resize(swapped, None, None, scale, scale, there)
    _, file = cv2.imencode(".jpg", scaled, [cv2.IMWRITE_JPEG_QUALITY, int(amount)])
    read = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))
    swapped = cv2.resize(read, picture.valid.shape[::-1], interpolation=back)
    return cv2.cvtColor(swapped, cv2.COLOR_BGR2RGB)


def _dusty(picture: Picture, amount: float) -> Array:
    """Dust on the lens is out of focus, so each speck is a faint, soft shadow."""
    rng, pixels = picture.random(b"dust"), picture.pixels.copy()
    step = max(1, len(pixels) // 64)
    for center in step * rng.choice(np.argwhere(picture.valid[::step, ::step]), _SPECKS):
        radius = max(amount / 2 * picture.once(_size) * rng.uniform(0.6, 1), 1)
        first = np.maximum(center - int(radius) - 1, 0)
        place = tuple(map(slice, first, center + int(radius) + 2))
        y, x = np.indices(picture.valid[place].shape) + (first - center)[:, None, None]
        shadow = 0.16 * (2.5 * (1 - np.hypot(y, x) / radius)).clip(0, 1) * picture.valid[place]
        pixels[place] = np.rint(pixels[place] * (1 - shadow[..., None]))
    return pixels


def _turned(picture: Picture, amount: float) -> Array:
    """Turn the retina behind the camera's aperture, as a tilt of the head does."""
    left, top, width, height = cv2.boundingRect(picture.valid.view(np.uint8))
    box, pixels = np.s_[top : top + height, left : left + width], picture.pixels.copy()
    angle = amount * picture.random(b"turn").choice([-1, 1])
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
    # Linear interpolation would blur a small picture, and cubic is slow for a large one.
    how = cv2.INTER_CUBIC if width < 2 * _JPEG_FIELD else cv2.INTER_LINEAR
    pixels[box] = cv2.warpAffine(
        pixels[box], turn, (width, height), flags=how, borderMode=cv2.BORDER_REFLECT
    )
    return _inside(picture, pixels)


def _mirrored(picture: Picture, amount: float) -> Array:
    return cv2.flip(picture.pixels, 1)


def _speckled(picture: Picture, amount: float) -> Array:
    """Add the noise of a scan with fewer averaged frames. Its grain is a 60th of the retina."""
    shape, grain = picture.valid.shape, picture.once(_size) / 60
    cells = np.ceil(np.divide(shape, grain)).astype(int)
    grains = picture.random(b"speckle").standard_normal(cells, np.float32)
    noise = cv2.resize(
        grains, shape[::-1], None, 0, 0, cv2.INTER_CUBIC if grain > 1 else cv2.INTER_AREA
    )
    gains = in_color((1 + amount * noise).clip(min=0))
    return _inside(picture, cv2.multiply(picture.pixels, gains, dtype=cv2.CV_8U))


def _tilted(picture: Picture, amount: float) -> Array:
    return _slid(picture, amount * np.linspace(-1, 1, picture.valid.shape[1]))


def _shifted(picture: Picture, amount: float) -> Array:
    return _slid(picture, np.full(picture.valid.shape[1], amount))


def _slid(picture: Picture, shares: Array) -> Array:
    """Move each column by whole pixels, either way, but not so that the retina leaves the scan."""
    valid, retina = picture.valid, picture.once(_retina)
    top, bottom = _ends(valid)
    moves = np.rint(shares * picture.once(_size)).astype(np.int16)
    moves *= picture.random(b"slide").choice([-1, 1])
    rows, columns = (np.arange(side, dtype=np.int16) for side in valid.shape)
    rows = rows[:, None]
    lost = [
        np.count_nonzero(retina & ((rows < top - one) | (rows > bottom - one)))
        for one in (moves, -moves)
    ]
    sources = rows - (moves if lost[0] <= lost[1] else -moves)
    # What comes into view repeats the outermost rows, back and forth.
    depth = max(1, round(0.15 * picture.once(_size)))
    beyond = sources - (nearest := sources.clip(top, bottom))
    outside = beyond != 0
    back = abs((abs(beyond[outside]) + depth) % (2 * depth) - depth)
    nearest[outside] -= np.sign(beyond[outside]) * back
    places = cv2.merge([np.broadcast_to(columns, valid.shape), nearest.clip(top, bottom)])
    return _inside(picture, cv2.remap(picture.pixels, places, None, cv2.INTER_NEAREST))


def _ends(mask: Array) -> tuple[Array, Array]:
    """Return the first and the last row of each column."""
    top, bottom = mask.argmax(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0)
    return top.astype(np.int16), bottom.astype(np.int16)


def _recolored(picture: Picture, gains: Array, added: Array | float = 0) -> Array:
    table = np.rint(np.arange(256)[:, None, None] * gains + added).clip(0, 255).astype(np.uint8)
    return _inside(picture, cv2.LUT(picture.pixels, table))


def _inside(picture: Picture, pixels: Array) -> Array:
    return cv2.copyTo(pixels, picture.valid.view(np.uint8), picture.pixels.copy())


def _retina(picture: Picture) -> Array:
    """Return a B-scan's retina. If none shows, it is taken to be a band across the middle."""
    if "retina" in picture.masks:
        return picture.masks["retina"]
    if layers := trace_layers(Image.fromarray(picture.pixels)):
        return layers.masks(picture.valid.shape)["retina"]
    return np.broadcast_to(
        abs(np.linspace(-1, 1, len(picture.valid)))[:, None] < 0.15, picture.valid.shape
    )


def _size(picture: Picture) -> float:
    """Return the field's diameter, or the retina's thickness, in pixels."""
    if picture.kind == BSCAN:
        return max(float(np.median(picture.once(_retina).sum(axis=0))), len(picture.valid) / 25)
    return max(cv2.boundingRect(picture.valid.view(np.uint8))[2:])


CHANGES = (
    Change("blur", PHOTOGRAPH, "a Gaussian sigma of {:.1%} of the field", _blurred, 0.003),
    Change("dark", PHOTOGRAPH, "{:.0%} of the brightness", _exposed, 0.7),
    Change("bright", PHOTOGRAPH, "{:.0%} of the brightness", _exposed, 1.3),
    Change("color", PHOTOGRAPH, "{:.0%} less red, and twice as much more blue", _cast, 0.1),
    Change("haze", PHOTOGRAPH, "a pale veil of {:.0%}", _hazy, 0.25),
    Change("jpeg", PHOTOGRAPH, f"quality {{:g}} at {_JPEG_FIELD} pixels across", _compressed, 30),
    Change("dust", PHOTOGRAPH, f"{_SPECKS} shadows of up to {{:.0%}} of the field", _dusty, 0.07),
    Change("turn", PHOTOGRAPH, "{:g} degrees", _turned, 8),
    Change("mirror", PHOTOGRAPH, "left to right", _mirrored),
    Change("blur", BSCAN, "a Gaussian sigma of {:.0%} of the retina's thickness", _blurred, 0.02),
    Change("dark", BSCAN, "{:.0%} of the brightness", _exposed, 0.7),
    Change("speckle", BSCAN, "noise of {:.0%} of each pixel's brightness", _speckled, 0.2),
    Change("tilt", BSCAN, "each end moved by {:.0%} of the retina's thickness", _tilted, 0.5),
    Change("shift", BSCAN, "up or down by {:.0%} of the retina's thickness", _shifted, 0.5),
    Change("mirror", BSCAN, "left to right", _mirrored),
)
