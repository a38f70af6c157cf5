"""DICOM photographs and multi-frame OCT, as a viewer shows them."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from foveal.data.formats.base import (
    B_SCAN,
    LOCALIZER,
    PHOTOGRAPH,
    ImageFile,
    PixelRange,
    Span,
    as_bytes,
    check_size,
    reading,
    white_level,
)
from foveal.errors import FovealError, missing_extra
from foveal.stats.arrays import Array

if TYPE_CHECKING:
    from pydicom import Dataset

_ONE_AT_A_TIME = Lock()  # threads that want frames of one volume share one reading of it


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


class DicomFile(ImageFile):
    def __init__(self, path: Path) -> None:
        from pydicom import dcmread

        super().__init__(path)
        with reading(path):
            self._header = header = dcmread(path, stop_before_pixels=True)
            if "Rows" not in header:
                raise FovealError(f"{path} is DICOM without an image, such as a report. Remove it.")
            self.frames = int(header.get("NumberOfFrames") or 1)
            check_size(path, header.Columns, header.Rows, self.frames)
            self.lossy = header.get("LossyImageCompression") == "01"
            self.patient = str(header.get("PatientID") or "").strip()
            side = header.get("ImageLaterality") or header.get("Laterality")
            self.eye = {"L": "left", "R": "right"}.get(str(side), "")
            self.kind = _kind(header)
            flag = str(header.get("BurnedInAnnotation") or "").strip().upper()
            self.burned_in = flag not in ("", "NO", "N")
            self._bits = header.get("BitsStored") or header.BitsAllocated
            self._is_gray = "MONOCHROME" in header.PhotometricInterpretation
            self._is_signed = self._is_gray and bool(header.get("PixelRepresentation"))
            has_table = header.PhotometricInterpretation == "PALETTE COLOR" or self._window()
            self.lacks_scale = not has_table and (self._bits >= 16 or self._is_signed)

    def _values(self, index: int) -> Array:
        from pydicom.pixels import get_decoder

        from foveal.data.formats.agreement import checked_frame

        syntax = self._header.file_meta.TransferSyntaxUID
        if not get_decoder(syntax).is_available:
            raise missing_extra(f"{self.path}, as {syntax.name},", "dicom")
        with _ONE_AT_A_TIME:
            data = _whole(self.path, self.path.stat().st_mtime_ns, self.path.stat().st_size)
        return checked_frame(self.path, data, index, self.assumed)

    def _decode(self, index: int, as_stored: bool) -> Image.Image:
        values, colors = self._values(index), self._header.PhotometricInterpretation
        if colors == "PALETTE COLOR":
            return as_bytes(self._colors(values), 0, self._palette_white())
        if as_stored and values.ndim == 2:
            return Image.fromarray(values.astype("f4" if values.dtype.kind == "f" else "i4"))
        shown = self._as_bytes(values)
        return ImageOps.invert(shown) if colors == "MONOCHROME1" else shown

    def _as_bytes(self, values: Array) -> Image.Image:
        if self.lacks_scale or (self.pixel_range and self._bits > 8):
            return self._scaled(values)
        if not (window := self._window()):
            return as_bytes(values, 0, 2**self._bits - 1)
        self.assumed.add("are shown through the first window of the DICOM header")
        slope = float(self._header.get("RescaleSlope") or 1)
        return as_bytes(values * slope + float(self._header.get("RescaleIntercept") or 0), *window)

    def _window(self) -> PixelRange | None:
        """Return the ends of a gray file's first window (PS3.3, C.11.2.1.2), if it has one."""
        center, width = (
            np.ravel(np.array(self._header.get(key), float))[0]
            for key in ("WindowCenter", "WindowWidth")
        )
        has_one = self._is_gray and np.isfinite(center) and width > 1
        return (center - width / 2, center + width / 2 - 1) if has_one else None

    def _span(self, values: Array) -> Span:
        span, half = super()._span(values), 2 ** (self._bits - 1)
        if self._is_signed and span.lowest < 0:
            return span._replace(scale=(-half, half - 1))
        return span if self._bits >= 16 else span._replace(scale=(0, 2 * half - 1))

    def _colors(self, entries: Array) -> Array:
        from pydicom.pixels import apply_color_lut

        return apply_color_lut(entries, self._header)[..., :3]

    def _palette_white(self) -> int:
        """Find white in the whole palette, so that it does not depend on the picture's colors."""
        entries = np.arange(2**self._bits, dtype=f"u{self._header.BitsAllocated // 8}")
        return white_level(self._colors(entries).max())


@lru_cache(maxsize=2)
def _whole(path: Path, _modified: int, _size: int) -> "Dataset":
    from pydicom import dcmread

    from foveal.data.formats.agreement import check_file

    check_file(path, data := dcmread(path))
    return data


def _kind(header: "Dataset") -> str:
    """Tell what the file shows.

    Beside each volume, an OCT device saves a gray picture that shows where the scans lie.
    """
    modality, storage = header.get("Modality"), getattr(header.get("SOPClassUID"), "name", "")
    if "LOCALIZER" in (header.get("ImageType") or ()):
        return LOCALIZER
    if modality == "OP" or storage.startswith("Ophthalmic Photography"):
        return LOCALIZER if "MONOCHROME" in header.PhotometricInterpretation else PHOTOGRAPH
    return B_SCAN if modality == "OPT" or storage.startswith("Ophthalmic Tomography") else ""
