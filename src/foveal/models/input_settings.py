"""What a user can say of a model's input. Every door reads it in the same way."""

from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from foveal.data.preprocessing import Preprocessing
from foveal.errors import FovealError
from foveal.options import Options, validated

Channels = Literal["rgb", "bgr", "gray"]
#: No pixels from 0 to 1 are divided by more, so a larger `std` is meant for 0 to 255.
_LARGEST_STD = 4
FOR_BYTES = (
    "mean and std are for pixel values from 0 to 1, and std must be above 0. If yours are for 0 to "
    "255, divide them by 255. A model that takes 0 to 255 has the mean 0 and the std 1/255."
)


def three_numbers(given: Any) -> tuple[float, ...]:
    """Return a number for each color. One stands for all, and text may be a fraction like 1/255."""
    try:
        parts = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
        numbers = [float(Fraction(part) if isinstance(part, str) else part) for part in parts]
        return tuple(np.broadcast_to(numbers, 3).tolist())
    except (ValueError, TypeError, ZeroDivisionError):
        raise ValueError(
            f"it is {given!r}, and must be one number, or three: one for each color."
        ) from None


Mean = Annotated[tuple[float, float, float], BeforeValidator(three_numbers)]
Std = Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], BeforeValidator(three_numbers)]


def is_for_bytes(mean: Mean | None, std: Std | None) -> bool:
    """Say whether these values seem meant for pixels from 0 to 255."""
    return max(mean or [0]) > 1 or not all(0 < value <= _LARGEST_STD for value in std or ())


class _Colors(Options):
    channels: Channels | None = None
    mean: Mean | None = None
    std: Mean | None = None  # so that `is_for_bytes` words the refusal of a zero


def given_input(
    size: Any = None,
    channels: Any = None,
    mean: Any = None,
    std: Any = None,
    *,
    any_scale: bool = False,
) -> dict[str, Any]:
    """Return those of the user's arguments that were given, as settings.

    `any_scale` is for images that are normalized already, where wrong values spoil only pictures.
    """
    order = channels.lower() if isinstance(channels, str) else channels
    colors = validated(_Colors, {"channels": order, "mean": mean, "std": std})
    if not any_scale and is_for_bytes(colors.mean, colors.std):
        raise FovealError(FOR_BYTES)
    given = colors.model_dump(exclude_none=True)
    if size is not None:  # it may be a NumPy number or a torch.Size
        given["size"] = validated(Preprocessing, {"size": np.squeeze(size).tolist()}).size
    return given
