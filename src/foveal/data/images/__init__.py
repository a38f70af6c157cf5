"""From a decoded frame to an RGB image, a mask or a heatmap."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Annotated
from zipfile import is_zipfile

import cv2
import numpy as np
from PIL import Image, ImageColor
from pydantic import Field

from foveal.data.formats import open_file
from foveal.data.formats.base import PixelRange, as_bytes, check_size, is_deep, reading, white_level
from foveal.errors import FovealError
from foveal.stats.arrays import Array

_HIGHEST_CODE = 15  # brighter values are coverage; these are numbers of structures
_JPEG_RINGING = 0.15
_BLACK = 0.1
_MOST_CODES = 20
_ROUNDING = 8  # gray levels, by which smoothing changes a color that is partly transparent
_PHOTOGRAPH = 64  # it has more colors than this
Code = int | Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
#: Hold it to read one. NumPy parses their headers with `ast`, which in Python 3.11 can fail on
#: several threads at once.
NUMPY_FILES = Lock()


def read_image(
    path: Path, frame: int | None = None, pixel_range: PixelRange | None = None
) -> Image.Image:
    """Return the image upright, as 8-bit RGB. Transparent pixels are black."""
    file = open_file(path)
    file.pixel_range = pixel_range
    return to_rgb(file.frame(frame))


def read_mask(
    path: Path, frame: int | None = None, *, codes: Sequence[Code] | None = None
) -> Array:
    """Return the share of each pixel that the structure covers, as float32 in [0, 1].

    With `codes`, the file numbers several structures, and those numbers make up this one. `frame`
    is the image's, and counts only where the mask is a stack too.
    """
    file = open_file(path)
    image, lossy = file.frame(frame if file.frames > 1 else None, as_stored=True), file.lossy
    if codes is None:
        image = _hidden_layer(path, image) or image
    raw = image.mode == "L" or is_deep(image) or (codes is not None and image.mode == "P")
    values = np.asarray(image) if raw else np.asarray(to_rgb(image)).max(axis=2)
    if not np.isfinite(values).all():
        raise FovealError(f"{path} holds NaN or infinite values. Save those pixels as 0.")
    if codes is not None:
        return _coded(path, image, values, codes)
    peak = float(values.max())
    edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    if values.min() < peak / 2 < edge.min() and np.median(values) > peak / 2:
        raise FovealError(
            f"{path} is dark on a light background, and a mask must be light on black. Invert it, "
            "or name the structure's values for the data set, as in mask_codes = {cup = [0]}."
        )
    binary = not ((values > 0) & (values < peak)).any()
    numbered = not binary and 1 < peak <= _HIGHEST_CODE
    if numbered or (not raw and _has_several_colors(image, values, lossy)):
        remedy = (
            "Save each structure as a mask of its own. Its edges are smoothed, so mask_codes "
            "would miss pixels."
            if _is_smoothed(image, values)
            else "Name the values of each for the data set, as in mask_codes = {disc = [1, 2], "
            "cup = [2]} or {cup = ['#00ff00']}."
        )
        raise FovealError(
            f"{path} seems to code several structures in one file. {remedy} If all of it is one "
            "structure, paint it in white alone."
        )
    if binary:
        return (values > 0).astype(np.float32)
    colored = not raw and np.ptp(np.asarray(to_rgb(image)), axis=2).max() > peak / 2
    coverage = values.astype(np.float32) / (
        1 if peak <= 1 else peak if colored else white_level(peak)
    )
    if lossy:
        coverage[coverage < _JPEG_RINGING] = 0
        coverage[coverage > 1 - _JPEG_RINGING] = 1
    if _BLACK < np.percentile(coverage[::4, ::4], 1) < coverage.max() / 2:
        raise FovealError(
            f"{path} has no black background, so it would cover the whole image. Save the mask "
            "itself, white on black, without a color map."
        )
    return coverage


def read_heatmap(path: Path) -> Array:
    """Return a map that was drawn elsewhere, as (H, W) float32: a `.npy` array or a gray image."""
    if path.suffix.lower() == ".npy":
        values = _array(path)
    else:
        image = open_file(path).frame(None, as_stored=True)
        if image.has_transparency_data:
            image = _alpha_if_drawn(image) or image
        values = np.asarray(image if is_deep(image) else to_rgb(image), np.float32)
        if values.ndim == 3 and np.ptp(values, axis=2).max() <= 2:
            values = values.mean(axis=2)
    if values.ndim != 2:
        raise FovealError(
            f"{path} has the shape {values.shape}, and a map needs one value for each pixel. Save "
            "the map itself and not a color overlay, and sum attributions over their channels."
        )
    check_size(path, *values.shape)
    with np.errstate(over="ignore"):
        values = np.array(values, np.float32)
    if not np.isfinite(values).all():
        raise FovealError(
            f"{path} holds NaN or infinite values. Correct the map, or empty its cell in the "
            "manifest."
        )
    return values


def to_rgb(image: Image.Image) -> Image.Image:
    if is_deep(image):
        values = np.asarray(image)
        image = as_bytes(values, 0, white_level(values.max(), floating=image.mode == "F"))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    rgb = image.convert("RGB")
    rgb.info.clear()  # or else a comment or a color profile would be saved with it
    return rgb


def _hidden_layer(path: Path, mask: Image.Image) -> Image.Image | None:
    """Give the mask as a gray image, if it lies in the alpha channel or in a palette's entries."""
    if not (alpha := _alpha_if_drawn(mask)):
        return _entries_if_black(mask)
    if (np.asarray(alpha) > 0).mean() > 0.5 and not to_rgb(mask).getbbox():
        raise FovealError(
            f"{path} is black, and its alpha channel is mostly opaque. So the structure may be the "
            "opaque part, the transparent part or absent. Save it white on black, without "
            "transparency."
        )
    return alpha


def _alpha_if_drawn(image: Image.Image) -> Image.Image | None:
    """Give the alpha channel, if it varies over one gray, or over a photograph that it cuts out."""
    if not image.has_transparency_data or is_deep(image):
        return None
    layers = np.asarray(image.convert("RGBA"))
    colors, alpha = layers[..., :3], layers[..., 3]
    if (opaque := alpha.max()) == alpha.min():
        return None
    is_one_gray = np.ptp(colors[alpha > opaque / 2]) <= _ROUNDING
    hidden = colors[alpha == 0]
    is_cut_out = len(hidden) and Image.fromarray(hidden[None]).getcolors(_PHOTOGRAPH) is None
    return Image.fromarray(alpha) if is_one_gray or is_cut_out else None


def _entries_if_black(image: Image.Image) -> Image.Image | None:
    """Return a palette's entries, if they differ and the palette shows them all as black."""
    if image.mode != "P" or image.has_transparency_data or image.convert("RGB").getbbox():
        return None
    entries = np.asarray(image)
    return Image.fromarray(entries) if np.ptp(entries) else None


def _array(path: Path) -> Array:
    """Map the array without reading it, so that one past the limit is refused quickly."""
    with reading(path, "an array of numbers"):
        try:
            with NUMPY_FILES:
                values = np.lib.format.open_memmap(path, mode="r")
        except ValueError:
            if not is_zipfile(path):
                raise
            raise FovealError(
                f"{path} is an archive, as numpy.savez and torch.save write them, and not one "
                "array. Save the map with numpy.save."
            ) from None
    if values.dtype.kind not in "biuf":
        raise FovealError(f"{path} holds {values.dtype.name} values. Save the map as real numbers.")
    return values.squeeze()


def _coded(path: Path, image: Image.Image, values: Array, codes: Sequence[Code]) -> Array:
    """Return the pixels that have one of these codes.

    Numbers stand for gray levels or a palette's entries, and #rrggbb for colors.
    """
    if _is_smoothed(image, values):
        raise FovealError(
            f"{path} has over {_MOST_CODES} values, as after JPEG or smooth resizing, so codes "
            "would miss pixels. Give the original, or a mask for each structure."
        )
    rgb, numbers = np.asarray(to_rgb(image)), [code for code in codes if isinstance(code, int)]
    if numbers and image.mode != "P" and (rgb != rgb[..., :1]).any():
        raise FovealError(f'{path} is in color. Give its mask_codes as colors, such as "#ff0000".')
    colors = [(rgb == ImageColor.getrgb(c)).all(axis=2) for c in codes if isinstance(c, str)]
    return np.any([np.isin(values, numbers), *colors], axis=0).astype(np.float32)


def _is_smoothed(image: Image.Image, values: Array) -> bool:
    if image.mode in ("RGB", "RGBA"):
        return to_rgb(image).getcolors(_MOST_CODES) is None
    return image.mode != "P" and len(np.unique(values)) > _MOST_CODES


def _has_several_colors(image: Image.Image, brightness: Array, lossy: bool) -> bool:
    """Return whether the mask has several colors.

    Smoothing darkens a single color at its edges, and keeps the ratio of red, green and blue.
    """
    peak = int(brightness.max())
    lit = brightness > (peak / 2 if lossy else min(peak / 4, 32))
    if not lit.any():
        return False
    ratios = np.asarray(to_rgb(image))[lit] / brightness[lit][:, None].astype(np.float32)
    other = np.zeros(lit.shape, np.uint8)
    other[lit] = np.abs(ratios - np.median(ratios, axis=0)).max(axis=1) > (0.4 if lossy else 0.2)
    # JPEG tints the edges, so there only a whole patch of another color counts.
    return bool((cv2.erode(other, np.ones((5, 5), np.uint8)) if lossy else other).any())
