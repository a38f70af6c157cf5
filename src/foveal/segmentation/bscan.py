"""The retina, the vitreous and the choroid of a B-scan, or the reason to leave them unmarked."""

from collections.abc import Collection

from PIL import Image

from foveal.data.valid_area.retinal_layers import RetinalLayers, trace_layers
from foveal.segmentation.anatomy import Anatomy
from foveal.stats.arrays import Array

#: Both surfaces must be plain to see in this share of the columns.
_LEAST_CERTAINTY = 0.7
#: A scan is taken to be upside down if turning it over adds this much certainty.
_CLEARLY_MORE = 0.06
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
    to_beat = upright.certainty + _CLEARLY_MORE
    if to_beat >= 1:
        return False
    flipped = trace_layers(image.transpose(Image.Transpose.FLIP_TOP_BOTTOM))
    return flipped is not None and flipped.certainty > to_beat
