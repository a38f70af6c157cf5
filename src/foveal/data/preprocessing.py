"""From an original image to the picture that a model sees."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
)

from foveal.data import valid_area
from foveal.data.geometry import (
    WHOLE,
    Box,
    Geometry,
    Resize,
    Shape,
    shape_of,
    size_in_words,
    size_of,
)
from foveal.data.images.borders import white_borders
from foveal.data.images.crop import Crop
from foveal.options import Options, Share
from foveal.stats.arrays import Array

Percent = Annotated[float, Field(ge=0, le=100)]
Side = Annotated[int, Field(ge=16, le=2048)]
_OPTIONAL_STEPS = (
    *("crop", "crop_to_field", "blank_background", "blank_boxes", "oval"),
    *("normalize_color", "graham", "function", "reduce_jpeg", "resize_to", "round_crop"),
)
#: The mean and the standard deviation that `normalize_color` gives to each color, in gray levels.
_USUAL_MEAN, _USUAL_SPREAD = 120, 32


class Preprocessing(Options):
    """The steps run in the order of the fields."""

    #: Decode a large JPEG file at a half, a quarter or an eighth of its sides.
    reduce_jpeg: bool = False
    gray: bool = False
    remove_white_borders: bool = False
    #: Unlike a data set's crop, it holds for this model alone, and people still see the margins.
    crop: Crop = Crop()
    crop_to_field: bool = False
    #: The height and the width, or one number for both.
    size: Side | tuple[Side, Side] = 224
    resize: Resize = "stretch"
    #: Resize to this, and then cut `size` out of the center.
    resize_to: Side | tuple[Side, Side] | None = None
    #: Halve an odd margin of that crop as torchvision does, to the even number, and not downward.
    round_crop: bool = False
    interpolation: Literal["bilinear", "bicubic", "lanczos", "nearest", "box", "hamming"] = (
        "bilinear"
    )
    #: Paint all black that lies outside the field of view or the retinal band.
    blank_background: bool = False
    #: Paint these black. Each is (left, top, right, bottom), in shares of the input's sides.
    blank_boxes: tuple[tuple[Share, Share, Share, Share], ...] = ()
    #: Paint all black that lies outside the oval in this box, so that all fields have one outline.
    oval: tuple[Share, Share, Share, Share] | None = None
    normalize_color: bool = False
    graham: bool = False
    clahe_clip: float = Field(0, ge=0)  # 0: no CLAHE
    clahe_tiles: int = Field(8, ge=1, le=64)
    #: The percentiles that become black and white. [0, 0] leaves the range as it is.
    percentiles: tuple[Percent, Percent] = (0, 0)
    #: Set by `foveal.audit`, if the user's function replaces all steps: a digest of its results.
    function: str = ""

    @field_validator("size", mode="wrap")
    @classmethod
    def _one_number_or_two(cls, size: Any, check: ValidatorFunctionWrapHandler) -> int | Shape:
        try:
            return size_of(shape_of(check(size)))
        except ValidationError:
            raise ValueError(
                f"it is {size!r}. Give one number of pixels, or [height, width], from 16 to 2048."
            ) from None

    @field_validator("percentiles")
    @classmethod
    def _ascending(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if any(ends) and ends[0] >= ends[1]:
            raise ValueError("give the lower percentile first, as in [2, 98].")
        return ends

    @field_validator("blank_boxes")
    @classmethod
    def _not_empty(cls, boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        if any(left >= right or top >= bottom for left, top, right, bottom in boxes):
            raise ValueError("give each as [left, top, right, bottom], as in [[0.1, 0, 0.3, 0.2]].")
        return boxes

    @field_validator("oval")
    @classmethod
    def _has_an_area(cls, box: Box | None) -> Box | None:
        if box and (box[0] >= box[2] or box[1] >= box[3]):
            raise ValueError("give it as [left, top, right, bottom], as in [0.1, 0.1, 0.9, 0.9].")
        return box

    @model_serializer(mode="wrap")
    def _without_idle_steps(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Write these steps only where they are on, so that adding one changes no stamp."""
        idle = {step for step in _OPTIONAL_STEPS if not getattr(self, step)}
        return {key: value for key, value in dump(self).items() if key not in idle}

    @property
    def shape(self) -> Shape:
        return shape_of(self.size)

    @property
    def frame(self) -> Shape:
        """Return the height and the width to which an image is resized, before any center crop."""
        return shape_of(self.resize_to or self.size)

    @property
    def has_center_crop(self) -> bool:
        return self.resize == "cover" or self.frame != self.shape

    @property
    def fills_input(self) -> bool:
        """Say whether a share of the model's input is the same share of the original."""
        is_cut = self.crop or self.crop_to_field or self.has_center_crop
        return self.resize == "stretch" and not is_cut

    @property
    def is_local(self) -> bool:
        """Say whether a change within the retina reaches the result only by way of the resizing."""
        others = self.function, self.crop, self.remove_white_borders, self._needs_area
        return not any(others)

    @property
    def _needs_area(self) -> bool:
        return self.blank_background or self.normalize_color

    def picture(self, image: Image.Image) -> Array:
        return self.apply(image)[0]

    def apply(self, image: Image.Image) -> tuple[Array, Geometry]:
        """Return the picture as (height, width, 3) bytes, and where the original lies in it."""
        image = self.crop.blanked(image)
        needs_color = self.crop_to_field or self.graham or self._needs_area
        photograph = image.convert("RGB") if needs_color and image.mode != "RGB" else image
        box = valid_area.field_box(photograph) if self.crop_to_field else WHOLE
        box = self.crop.kept if box == WHOLE else box
        rounding = np.rint if self.round_crop else np.floor
        geometry = Geometry.centered(image.size, self.shape, self.resize, self.frame, box, rounding)
        image = image.convert("L") if self.gray else image
        if self.remove_white_borders:
            pixels = np.array(image)
            pixels[white_borders(np.asarray(image.convert("L")))] = 0
            image = Image.fromarray(pixels)
        picture = geometry.place_image(image, Image.Resampling[self.interpolation.upper()])
        return self.after_resizing(picture, photograph, geometry), geometry

    def after_resizing(self, picture: Array, photograph: Image.Image, geometry: Geometry) -> Array:
        """Take the resized picture through the remaining steps. `photograph` is its original."""
        seen = area = np.ones(picture.shape[:2], bool)
        if self._needs_area:
            _, area = valid_area.estimate(photograph, geometry, "auto")
        if is_blanked := self.blank_background or self.blank_boxes or self.oval:
            seen = self._outside_boxes() & (area if self.blank_background else True)
            picture = _only(seen, picture)  # first, so that what is hidden moves no later step
        if self.normalize_color:
            picture = _with_usual_color(picture, area & seen)
        if self.graham:
            _, field = valid_area.estimate(photograph, geometry, "field-of-view")
            picture = _less_local_color(picture, field)
        if self.clahe_clip:
            picture = self._equalized(picture)
        if any(self.percentiles):
            picture = _stretched(picture, *np.percentile(picture, self.percentiles))
        picture = _only(seen, picture) if is_blanked else picture
        return np.dstack([picture] * 3) if self.gray else picture

    def _outside_boxes(self) -> Array:
        outside = oval_mask(self.oval, self.shape) if self.oval else np.ones(self.shape, bool)
        for box in np.reshape(self.blank_boxes, (-1, 4)) * np.tile(self.shape[::-1], 2):
            (left, top), (right, bottom) = np.floor(box[:2]), np.ceil(box[2:])
            outside[int(top) : int(bottom), int(left) : int(right)] = False
        return outside

    def _equalized(self, picture: Array) -> Array:
        clahe = cv2.createCLAHE(self.clahe_clip, (self.clahe_tiles, self.clahe_tiles))
        if self.gray:
            return clahe.apply(picture)
        lab = cv2.cvtColor(picture, cv2.COLOR_RGB2LAB)  # only the lightness, to keep the hues
        lab[..., 0] = clahe.apply(lab[..., 0])
        return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)


def oval_mask(box: Sequence[float], shape: Shape) -> Array:
    """Return the pixels of the oval in a box, whose sides are shares of the picture's."""
    left, top, right, bottom = box
    down, across = ((np.arange(side) + 0.5) / side for side in shape)
    x, y = (2 * across - left - right) / (right - left), (2 * down - top - bottom) / (bottom - top)
    return np.hypot(x, y[:, None]) <= 1


def resizing_in_words(steps: dict[str, Any]) -> str:
    """Say what the stored steps do to an image's size, in words that follow "Images were"."""
    size, frame = (
        size_in_words(one) for one in (steps["size"], steps.get("resize_to") or steps["size"])
    )
    if steps["resize"] == "cover":
        return f"scaled to cover {frame}, with a center crop of {size}"
    done = f"{'letterboxed' if steps['resize'] == 'letterbox' else 'resized'} to {frame}"
    return done if frame == size else f"{done}, with a center crop of {size}"


def _only(seen: Array, picture: Array) -> Array:
    return picture * (seen[..., None] if picture.ndim == 3 else seen)


def _with_usual_color(picture: Array, area: Array) -> Array:
    """Within the area, each color gets one mean and one spread. The rest is left as it is."""
    if not area.any():
        return picture
    inside, result = picture[area].astype(float), picture.copy()
    standard = (inside - inside.mean(axis=0)) / inside.std(axis=0).clip(min=1)
    result[area] = np.rint(_USUAL_MEAN + _USUAL_SPREAD * standard).clip(0, 255)
    return result


def _less_local_color(picture: Array, field: Array) -> Array:
    """Return 128 + 4 (picture - blur), after Graham (2015). Outside the field, all is gray.

    The blur's sigma is a thirtieth of the field's radius. It takes only pixels of the field, or
    else the rim would glow.
    """
    sigma = max(field.any(axis=0).sum(), field.any(axis=1).sum(), 2) / 60
    # The rim's pixels are half lit, also where it touches the frame.
    inside = cv2.erode(field.astype(np.float32), np.ones((5, 5)), borderValue=(0,))
    inside = np.dstack([inside] * 3) if picture.ndim == 3 else inside
    total, weight = (cv2.GaussianBlur(x, (0, 0), sigma) for x in (picture * inside, inside))
    detail = inside * (picture - total / weight.clip(min=1e-6))
    return np.rint(128 + 4 * detail).clip(0, 255).astype(np.uint8)


def _stretched(picture: Array, low: float, high: float) -> Array:
    if high <= low:
        return picture
    return np.rint(255 * ((picture - low) / (high - low)).clip(0, 1)).astype(np.uint8)
