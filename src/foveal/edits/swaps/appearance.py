"""What the camera adds to the plain retina: its color, its lighting and its texture.

Each is measured so that a few odd pixels do not count, since most lesions have no mask.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from foveal.edits.edit import in_color
from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.scene import Scene, as_bytes, shrunk, smoothed
from foveal.stats.arrays import Array

_GRID, _MOST_PIXELS = 24, 10_000
#: Red, green and blue, and the leads of green and blue over red.
_AXES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, 1, 0], [-1, 0, 1]], np.float32)
#: The limits of the coarse, the middle and the fine texture, in cycles per pixel.
_BANDS = 0.04, 0.12, 0.28
#: The variance that whole gray levels add, and the most by which any detail is strengthened.
_ROUNDING, _MOST_GAIN = 1 / 12, 20


class _Colors(NamedTuple):
    #: For each color, the mean of its middle half.
    usual: Array
    #: The width of the brightness's middle half, as a share of the usual brightness.
    contrast: float
    #: Along each of the `_AXES`, the most that more than a few pixels reach.
    most: Array


class Color(Cue[_Colors]):
    """The cue is the retina's usual red, green and blue, and its contrast."""

    name = "color"

    def measured(self, scene: Scene) -> _Colors:
        pixels = scene.picture[scene.plain]
        pixels = pixels[:: 1 + len(pixels) // _MOST_PIXELS].astype(np.float32)
        along = np.sort(_AXES @ pixels.T)
        quarter = len(pixels) // 4
        usual = along[:3, quarter : len(pixels) - quarter].mean(axis=1)
        low, high = np.quantile(pixels.sum(axis=1), [0.25, 0.75])
        return _Colors(
            usual, (high - low + 3) / (usual.sum() + 3), along[:, int(0.99 * len(pixels))]
        )

    def features(self, row: int) -> Array:
        return np.rint([*self.of(row).usual, 30 * np.log(self.of(row).contrast)])

    def swapped(self, row: int, donor: int) -> Array:
        """Each pixel changes in proportion to its brightness, as with another flash.

        None goes beyond the colors of both images, since a model may do anything with a new color.
        """
        scene, (own, contrast, _) = self.scenes(row), self.of(row)
        wanted, its_contrast, most = self.of(donor)
        gain, pixels = (
            np.clip(wanted.sum() / max(own.sum(), 1), 0.5, 2),
            scene.picture.astype(np.float32),
        )
        matrix = gain * np.eye(3) + np.outer(wanted - gain * own, own) / max(own @ own, 1)
        steeper = np.clip(its_contrast / contrast, 0.5, 2)
        matrix = np.column_stack([steeper * matrix, (1 - steeper) * wanted])
        (red, *others), before = cv2.split(cv2.transform(pixels, matrix)), cv2.split(pixels)
        red = np.minimum(red, np.maximum(before[0], most[0]))
        for n in 1, 2:
            lead = np.maximum(before[n] - before[0], most[n + 2])
            limit = np.minimum(np.maximum(before[n], most[n]), red + lead)
            others[n - 1] = np.minimum(others[n - 1], limit)
        return scene.changed(as_bytes(cv2.merge([red, *others])))


class Lighting(Cue[Array]):
    """The cue is how the light falls off: toward one side, or toward the rim as in vignetting."""

    name = "lighting"

    def measured(self, scene: Scene) -> Array:
        """Return the weights of the `_shapes` that give the logarithm of the brightness."""
        share = shrunk(scene.plain.astype(np.float32), _GRID)
        gray = cv2.cvtColor(scene.picture, cv2.COLOR_RGB2GRAY) * scene.plain
        if scene.is_bscan:  # the brightest layer, since fluid darkens the others
            gray = gray.max(axis=0) * scene.plain
        light = np.log(4 + shrunk(gray.astype(np.float32), _GRID) / share.clip(min=1e-3)).ravel()
        shapes, weights = _shapes(scene), share.ravel()
        for _ in range(3):
            weighted = shapes.T * weights
            fit = np.linalg.solve(weighted @ shapes + 0.05 * np.eye(7), weighted @ light)
            weights = share.ravel() / (1 + np.square((light - shapes @ fit) / 0.15))
        return fit

    def features(self, row: int) -> Array:
        _, x, y, xx, yy, _, rim = self.of(row)
        return np.rint(100 * np.array([x, y, (xx + yy) / 2 + rim]))

    def swapped(self, row: int, donor: int) -> Array:
        scene = self.scenes(row)
        change = (_shapes(scene) @ (self.of(donor) - self.of(row))).reshape(_GRID, _GRID)
        change -= np.average(change, weights=shrunk(scene.plain.astype(np.float32), _GRID))
        gain = cv2.resize(np.exp(change.clip(-1, 1), dtype=np.float32), scene.valid.shape[::-1])
        brightest = np.max(cv2.split(scene.picture), axis=0).clip(min=1)
        gain = np.minimum(gain, brightest[scene.plain].max() / brightest)  # or it would turn white
        return scene.changed(as_bytes(scene.picture * in_color(gain)))


def _shapes(scene: Scene) -> Array:
    """Return a few smooth shapes on the grid. Down a B-scan, the brightness is anatomy."""
    left, top, width, height = cv2.boundingRect(scene.inner.astype(np.uint8))
    down, across = (np.indices((_GRID, _GRID)).reshape(2, -1) + 0.5) / _GRID
    x = (2 * (across * scene.valid.shape[1] - left) / width - 1).clip(-1, 1)
    y = 0 * x if scene.is_bscan else (2 * (down * len(scene.valid) - top) / height - 1).clip(-1, 1)
    rim = (x * x + y * y).clip(max=1) ** 2
    return np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y, rim])


class _Detail(NamedTuple):
    #: How far each pixel counts.
    weight: Array
    #: The Fourier transform of each color's detail, and the usual size of its terms.
    waves: Array
    strength: Array


class Texture(Cue[_Detail]):
    """The cue is how strong the faint detail is at each frequency and in each direction.

    Blur, sharpening, noise, contrast, compression and stripes all change it. The image keeps its
    own detail, and what stands out is left as it is.
    """

    name = "texture"

    def measured(self, scene: Scene) -> _Detail:
        fine = scene.picture - smoothed(scene.picture, scene.inner, scene.side / 32)
        inner = scene.inner.astype(np.float32)
        energy = cv2.blur(cv2.transform(fine * fine, np.ones((1, 3))) * inner, (5, 5))
        strong = 2 * np.quantile(energy[scene.plain][::3], 0.9) + 1
        fade = (2 * cv2.blur(inner, (5, 5)) - 1).clip(min=0) * inner
        weight = in_color(fade * scene.ordinary / (1 + np.square(energy / strong)))
        waves = fft.rfft2(fine * weight, axes=(0, 1))
        power = np.pad(waves.real**2 + waves.imag**2, ((3, 3), (0, 0), (0, 0)), "wrap")
        power = cv2.GaussianBlur(power, (7, 7), 1.5)[3:-3] / (np.square(weight).sum() / 3 + 1)
        return _Detail(weight, waves, np.sqrt(power + _ROUNDING))

    def features(self, row: int) -> Array:
        height, width = self.scenes(row).valid.shape
        frequency = np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width))
        band, strength = np.digitize(frequency, _BANDS), self.of(row).strength[..., 1]
        return np.rint([100 * np.log(strength[band == number].mean()) for number in (1, 2, 3)])

    def swapped(self, row: int, donor: int) -> Array:
        scene, own = self.scenes(row), self.of(row)
        gain = (self.of(donor).strength / own.strength).clip(max=_MOST_GAIN)
        added = fft.irfft2(own.waves * (gain - 1), scene.valid.shape, axes=(0, 1))
        return as_bytes(scene.picture + added * own.weight)
