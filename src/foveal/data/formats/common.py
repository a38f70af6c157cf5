"""The formats that Pillow reads."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from foveal.data.formats.base import (
    ImageFile,
    as_bytes,
    check_size,
    is_deep,
    reading,
    white_level,
)
from foveal.errors import FovealError
from foveal.stats.arrays import Array

_TAGS = ExifTags.Base
#: A note in a PNG file that holds pixels which were decoded from JPEG.
WAS_JPEG = "foveal:was-jpeg"
_CODESTREAM = b"\xff\x4f\xff\x51"


class CommonFile(ImageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path), Image.open(path) as image:
            self.lossy = image.format in ("JPEG", "MPO") or WAS_JPEG in image.info
            if image.format == "JPEG":
                is_turned = image.getexif().get(_TAGS.Orientation, 1) in range(5, 9)
                self.jpeg_size = (image.height, image.width) if is_turned else image.size
            self._deep_color = _is_deep_color(image, path)
            # Pillow rounds the brightest values of such a file up to 256, which becomes 0.
            self._overflows = self._deep_color and image.format == "JPEG2000"
            self._negative = _is_deep_negative(image)
            if self._deep_color and _is_by_plane(image):
                self._deep_color = False  # OpenCV garbles it, and so does Pillow without libtiff
                if image.info["compression"] == "raw":
                    raise FovealError(
                        f"{path} holds 16-bit color plane by plane, which Foveal cannot read. "
                        "Save it as PNG, or as a TIFF with interleaved colors."
                    )
            self.lacks_scale = self._deep_color or is_deep(image)
            # In other formats, a second frame is a preview or an animation.
            self.frames = _pages(image) if image.format == "TIFF" else 1
            check_size(path, *image.size, self.frames)

    @property
    def needs_its_file(self) -> bool:
        """Return whether Pillow's own picture of it lacks bits, or is a negative."""
        return self._deep_color or self._negative

    @property
    def misleads_pillow(self) -> bool:
        """Tell if Pillow's own picture of it is plainly wrong: too dark, a negative or speckled."""
        return self._overflows or self._negative or self._has_shallow_color()

    def _has_shallow_color(self) -> bool:
        """Return whether it is in color, with 16 bits of which 12 or fewer are used."""
        return bool(self._deep_color and self.span and self.span.peak <= 4095)

    def _decode(self, index: int, as_stored: bool) -> Image.Image:
        with Image.open(self.path) as image:
            image.seek(index)
            check_size(self.path, *image.size)
            if self.reduction > 1:
                image.draft(None, (image.width // self.reduction, image.height // self.reduction))
            if image.getexif().get(_TAGS.Orientation, 1) in range(2, 9):
                self.assumed.add("are turned or mirrored, following the EXIF orientation")
            upright = ImageOps.exif_transpose(self._in_color(image, index))
        if as_stored or not is_deep(upright):
            return upright
        shown = self._scaled(np.asarray(upright))
        return ImageOps.invert(shown) if self._negative else shown

    def _in_color(self, image: Image.Image, index: int) -> Image.Image:
        """Return the picture in color.

        Of 16-bit color, Pillow keeps the upper 8 bits. That is right only if all 16 are used.
        """
        if not self._deep_color:
            return image
        if not (self.pixel_range or self._overflows or self._has_shallow_color()):
            self.assumed.add("have more than 8 bits, and are scaled so that 65535 is white")
            return image
        layers = self._layers(index)
        color = self._scaled(layers[..., 2::-1])
        if image.mode == "RGBA":
            color.putalpha(as_bytes(layers[..., 3], 0, white_level(layers[..., 3].max())))
        if image.format != "TIFF":  # OpenCV turns only a TIFF upright
            color.info["exif"] = image.getexif().tobytes()
        return color

    def _values(self, index: int) -> Array:
        return self._layers(index)[..., :3] if self._deep_color else super()._values(index)

    def _layers(self, index: int) -> Array:
        """Return blue, green, red and any alpha, with all their bits."""
        content = np.fromfile(self.path, np.uint8)
        _, (layers,) = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, range=(index, index + 1))
        return layers


def _is_deep_color(image: Image.Image, path: Path) -> bool:
    if image.mode in ("RGB", "RGBA") and image.format == "JPEG2000":
        content = path.read_bytes()
        return (content[content.index(_CODESTREAM) + 42] & 127) + 1 > 8  # the first channel's bits
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF", "PPM"):
        return False
    if image.format == "TIFF":
        return np.max(image.getexif().get(_TAGS.BitsPerSample, 8)) == 16
    layout = getattr(image, "tile")[0].args  # noqa: B009, only an opened file has tiles
    return ";16" in layout if image.format == "PNG" else layout[-1] == 65535


def _is_deep_negative(image: Image.Image) -> bool:
    """Return whether it is a negative that Pillow does not invert.

    A TIFF may say that 0 is white. Pillow heeds that only up to 8 bits.
    """
    is_deep_tiff = image.format == "TIFF" and is_deep(image)
    return is_deep_tiff and image.getexif().get(_TAGS.PhotometricInterpretation) == 0


def _is_by_plane(image: Image.Image) -> bool:
    return image.format == "TIFF" and image.getexif().get(_TAGS.PlanarConfiguration) == 2


def _pages(tiff: Image.Image) -> int:
    """Count the pages. There is one if the second page is marked as a smaller copy of the first."""
    if (pages := getattr(tiff, "n_frames", 1)) == 1:
        return 1
    tiff.seek(1)
    is_preview = tiff.getexif().get(_TAGS.NewSubfileType, 0) & 1
    tiff.seek(0)
    return 1 if is_preview else pages
