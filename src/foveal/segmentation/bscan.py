"""The retina, the vitreous and the choroid of a B-scan, or the reason to leave them unmarked."""

from collections.abc import Collection

from PIL import Image

from foveal.data.valid_area.retinal_layers import RetinalLayers, trace_layers
from foveal.segmentation.anatomy import Anatomy
from foveal.stats.arrays import Array

#: Both surfaces must be plain to see in this share of the columns.
_LEAST_CERTAINTY = 0.7
#: A scan is taken to be upside down if turning it over adds this much to its `_fit`.
_CLEARLY_MORE = 0.06
_FULL_GLOW = 0.4
#: A retina has a dark layer between bright ones, which a plain bright bar lacks.
_LEAST_LAYERING = 0.08
#: The thinnest and the thickest retina, as shares of the scan's height.
_THICKNESSES = 0.04, 0.75
#: Large cysts crowd under half of the columns, and a second scan in the picture crowds most.
_MOST_CROWDED = 0.6


def mark_bscan(picture: Array, structures: Collection[str]) -> Anatomy:
    """Mark those of the retina, the vitreous and the choroid that are named."""

    def declined(reason: str) -> Anatomy:
        return Anatomy(kind="b-scan", declined=dict.fromkeys(structures, reason))

    image = Image.fromarray(picture)
    layers = trace_layers(image)
    if not layers or not _THICKNESSES[0] < layers.thickness < _THICKNESSES[1]:
        return declined("No retina shows as a bright band across the scan.")
    if layers.layering < _LEAST_LAYERING:
        return declined("The bright band shows no layers, as a retina would.")
    if layers.certainty < _LEAST_CERTAINTY or _fits_better_upside_down(image, layers):
        return declined("The retina's surfaces are not plain to see, or the scan is upside down.")
    if layers.crowded > _MOST_CROWDED:
        return declined("More than one bright band shows, as in a picture of several scans.")
    masks = layers.masks(picture.shape[:2])
    found = {name: masks[name] for name in structures if masks[name].any()}
    return Anatomy(
        kind="b-scan",
        masks=found,
        declined={name: "It is out of view." for name in structures if name not in found},
        certainty=dict.fromkeys(found, layers.certainty),
    )


def _fits_better_upside_down(image: Image.Image, upright: RetinalLayers) -> bool:
    to_beat = _fit(upright) + _CLEARLY_MORE
    if to_beat >= 1 + _FULL_GLOW / 2:
        return False
    flipped = trace_layers(image.transpose(Image.Transpose.FLIP_TOP_BOTTOM))
    return flipped is not None and _fit(flipped) > to_beat


def _fit(layers: RetinalLayers) -> float:
    """Return how well the scan fits an upright retina, which has the choroid's glow under it."""
    return layers.certainty + min(layers.choroid_glow, _FULL_GLOW) / 2
