"""Read what a `transformers` image processor does, by running it.

Its classes give the same keys different meanings, so the keys only suggest what to try.
"""

import json
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from foveal.data.geometry import shape_of
from foveal.data.preprocessing import Preprocessing
from foveal.stats.arrays import Array

#: Under this key a statement names the steps that Foveal cannot repeat.
UNFOLLOWED = "unfollowed"
#: The heights and widths of the test pictures. Their margins are odd in different ways.
_TRIED = (150, 203), (181, 140), (97, 160), (121, 167)
#: In gray levels. Resampling by another library differs by less, and a shift of a pixel by more.
_TOLERANCE = 1.5


def of_processor(name: str, channels: int, *, download: bool) -> dict[str, Any]:
    """Return the settings that repeat a model's processor, which is a file that may be missing."""
    from transformers import ImageProcessingMixin

    if not name:
        return {}
    try:
        said, _ = ImageProcessingMixin.get_image_processor_dict(name, local_files_only=not download)
    except OSError:
        return {}
    try:
        return _watched(json.dumps(said, sort_keys=True), "L" if channels == 1 else "RGB")
    except Exception as error:  # it may be for another kind of input, or need a missing library
        return {UNFOLLOWED: f"the model's image processor ({type(error).__name__}: {error})"}


@cache
def _watched(text: str, mode: str) -> dict[str, Any]:
    import transformers

    said = json.loads(text)
    named = said.get("image_processor_type") or said.get("feature_extractor_type")
    named = (named or "ViTImageProcessor").replace("FeatureExtractor", "ImageProcessor")
    processor = getattr(transformers, named.removesuffix("Fast")).from_dict(said)

    def run(pixels: Array) -> Array:
        result = processor(Image.fromarray(pixels).convert(mode), return_tensors="pt")
        return result["pixel_values"][0].permute(1, 2, 0).double().numpy()

    colors = _colors(run)
    pictures = [_pattern(shape) for shape in _TRIED]
    results = [255 * (run(one) * colors["std"] + colors["mean"])[..., 0] for one in pictures]

    def miss(steps: dict[str, Any]) -> float:
        made = (Preprocessing(**steps).picture(Image.fromarray(one)) for one in pictures)
        return max(np.abs(a[..., 0] - b).mean() for a, b in zip(made, results, strict=True))

    if all(a.shape[:2] == b.shape for a, b in zip(pictures, results, strict=True)):
        return colors  # it leaves the size to whoever calls it
    if len(shapes := {result.shape for result in results}) == 1:
        best = min(_guesses(processor.to_dict(), shapes.pop()), key=miss)
        if miss(best) < _TOLERANCE:
            return colors | best
    return colors | {UNFOLLOWED: f"the way in which {named} resizes"}


def _colors(run: Callable[[Array], Array]) -> dict[str, Any]:
    """Return the mean, the deviation and the order of the colors, from three flat pictures."""
    flat = (np.full((64, 64, 3), color, np.uint8) for color in (0, 255, (255, 0, 0)))
    black, white, red = (out[len(out) // 2, out.shape[1] // 2] for out in map(run, flat))
    std = 1 / (white - black)
    found = {"mean": -black * std + 0, "std": std}
    channels = "gray" if len(red) == 1 else "bgr" if red[0] == black[0] else "rgb"
    rounded = {key: tuple(float(f"{v:.6g}") for v in values) for key, values in found.items()}
    return rounded | {"channels": channels}


def _pattern(shape: tuple[int, int]) -> Array:
    coarse = np.random.default_rng(0).integers(0, 256, (24, 24), np.uint8)
    gray = Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BILINEAR)
    return np.asarray(gray.convert("RGB"))


def _guesses(said: dict[str, Any], shape: tuple[int, int]) -> Iterator[dict[str, Any]]:
    """Yield ways to reach the processor's height and width, with the simplest first."""
    resample = Image.Resampling(said.get("resample", Image.Resampling.BILINEAR))
    plain = {"size": shape, "interpolation": resample.name.lower()}
    size = said.get("size") or {}
    sides = shape_of(size.get("shortest_edge") or [size.get(k, 0) for k in ("height", "width")])
    yield plain
    for share in dict.fromkeys([1, said.get("crop_pct") or 1, 224 / 256]):
        frame = int(sides[0] / share + 1e-9), int(sides[1] / share + 1e-9)
        for resize, rounded in product(("stretch", "cover"), (False, True)):
            if min(frame) >= 16:
                yield plain | {"resize": resize, "resize_to": frame, "round_crop": rounded}
