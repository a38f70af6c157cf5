"""The options that say how files become pictures."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from foveal.cli.console import in_panel, names, pairs

if TYPE_CHECKING:
    from foveal.config.settings import Study
    from foveal.data.pixels import PixelSettings

_option = partial(in_panel, "Pictures")
CropShares = Annotated[list[str] | None, _option("Shares to cut off, as top=0.08,left=0.05.")]
PixelRange = Annotated[
    tuple[float, float] | None,
    _option("The values of black and white in files with more than 8 bits, as 0 4095."),
]
AllowText = Annotated[
    bool,
    _option(
        "You have looked at the pictures that DICOM flags, and their text names nobody.",
        "--allow-burned-in-text",
    ),
]


def pixel_settings(crop: CropShares, pixel_range: PixelRange, allow_text: bool) -> "PixelSettings":
    """Return the options as settings. Only those that were given count as set."""
    from foveal.data.pixels import PixelSettings
    from foveal.options import validated

    shares = pairs(names(crop), "--crop top=0.08")
    given = {"crop": shares, "pixel_range": pixel_range, "allow_burned_in_text": allow_text}
    return validated(PixelSettings, {key: value for key, value in given.items() if value})


def with_pixels(study: "Study", pixels: "PixelSettings") -> "Study":
    """Apply the command's options to every data set. They outrank the study file."""
    given = {key: getattr(pixels, key) for key in pixels.model_fields_set}
    datasets = tuple(dataset.model_copy(update=given) for dataset in study.datasets)
    return study.model_copy(update={"datasets": datasets})
