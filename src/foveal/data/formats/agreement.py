"""The one place that settles whether a picture agrees with its header.

Other formats describe their pixels once, so their decoders notice a mismatch. In DICOM, a converter
or an anonymizer can change the header and leave the pixels, and the decoder believes the header.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments
from pydicom.pixels import pixel_array
from pydicom.pixels.utils import _get_jpg_parameters, get_expected_length

from foveal.errors import FovealError
from foveal.stats.arrays import Array

_JPEG, _JPEG_2000, _JP2 = b"\xff\xd8", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "
_MOST_PADDING = 0.1  # of a frame
#: Another reading of the same bytes is the right one if it is only this rough, or less. Real
#: photographs and B-scans are at least 1.4 times as rough when they are misread.
_SMOOTHER = 0.7


def check_file(path: Path, data: Dataset) -> None:
    """Stop unless the pixels have the number of frames and the size that the header states."""
    frames, syntax = int(data.get("NumberOfFrames") or 1), data.file_meta.TransferSyntaxUID
    if "PixelData" not in data:  # floating-point pixels have an element of their own
        return
    if not syntax.is_encapsulated:
        found, stated = len(data.PixelData), get_expected_length(data)
        padded = found - stated <= max(1, _MOST_PADDING * stated / frames)
        if found < stated or not padded or _is_wider(data, found - stated, stated):
            raise _disagrees(
                path, f"the header describes {stated:,} bytes, and there are {found:,}"
            )
        return
    _, *parts = generate_fragments(data.PixelData)
    if syntax != uid.RLELossless:
        parts = [part for part in parts if part.startswith((_JPEG, _JPEG_2000, _JP2))]
    if not parts:
        raise FovealError(
            f"{path} says that its pixels are stored as '{syntax.name}', but they are not. Zeiss "
            "Cirrus scrambles its pixels so, and Foveal cannot read them. Export the scans from "
            "the device's viewer as PNG or TIFF."
        )
    if len(parts) != frames:
        raise _disagrees(path, f"the header counts {frames} frames, and there are {len(parts)}")
    shape = data.Columns, data.Rows, data.SamplesPerPixel
    for own in filter(None, map(_compressed_shape, parts)):
        if own != shape:
            said, seen = ("{} x {} with {} channels".format(*one) for one in (shape, own))
            raise _disagrees(path, f"the header says {said}, and the pixels are {seen}")


def checked_frame(path: Path, data: Dataset, index: int, assumed: set[str]) -> Array:
    """Return a frame's values, with YBR as RGB, if no other header would suit them far better."""
    values, syntax = pixel_array(data, index=index), data.file_meta.TransferSyntaxUID
    if "PixelData" not in data:
        return values
    bits = data.BitsStored
    if syntax.is_encapsulated and syntax != uid.RLELossless:
        if "WindowCenter" not in data and (values > 2**bits - 1).mean() > 0.01:
            raise _disagrees(path, f"the header says {bits} bits, and the pixels use more")
        return values
    believed = pixel_array(data, index=index, raw=True)
    whole = pixel_array(data, index=index, raw=True, correct_unused_bits=False)
    if (whole != believed).any():
        assumed.add("have more bits than the DICOM header states, and are read without those")
    for cause, other in _other_readings(data, believed, whole):
        if _roughness(other) < _SMOOTHER * _roughness(believed):
            raise _disagrees(path, cause)
    return values


def _other_readings(data: Dataset, believed: Array, whole: Array) -> Iterator[tuple[str, Array]]:
    """Return what the frame would be if one value of the header were wrong."""
    height, width, *channels = believed.shape
    # The upper bits may hold an overlay, such as a line of text.
    if (whole != believed).mean() > 0.1 and not data.group_dataset(0x6000) and whole.std():
        alike = whole * (believed.std() / whole.std())
        yield f"the header says {data.BitsStored} bits, and the pixels use more", alike
    if data.PixelRepresentation:
        unsigned = whole.view(whole.dtype.str.replace("i", "u"))
        yield "the header says that the values have a sign, and they have none", unsigned
    if min(height, width) < 16:
        return
    yield "Rows and Columns are swapped", believed.reshape(width, height, *channels)
    if channels == [3] and np.ptp(believed[::4, ::4], axis=2).any():
        by_plane = believed.reshape(3, height, width).transpose(1, 2, 0)
        by_pixel = believed.transpose(2, 0, 1).reshape(height, width, 3)
        other = by_pixel if data.PlanarConfiguration else by_plane
        yield "PlanarConfiguration gives the colors in the wrong order", other


def _roughness(values: Array) -> float:
    """Return the mean step between neighboring pixels."""
    if min(values.shape[:2]) < 2:
        return 0
    step = max(1, len(values) // 64)
    upper, lower = (rows[::step].astype(float) for rows in (values[:-1], values[1:]))
    return float(np.abs(upper - lower).mean() + np.abs(np.diff(upper, axis=1)).mean())


def _is_wider(data: Dataset, excess: int, stated: int) -> bool:
    """Return whether the bytes to spare are further columns, and not padding at the end."""
    more, rest = divmod(excess * data.Columns, stated)
    if rest or not more or data.BitsAllocated not in (8, 16):
        return False
    values = np.frombuffer(data.PixelData, f"<u{data.BitsAllocated // 8}")
    believed, wider = (
        values[: data.Rows * width * data.SamplesPerPixel].reshape(data.Rows, width, -1)
        for width in (data.Columns, data.Columns + more)
    )
    return _roughness(wider) < _roughness(believed)


def _compressed_shape(frame: bytes) -> tuple[int, int, int] | None:
    """Return the width, height and channels that a compressed frame states of itself."""
    if frame.startswith(_JPEG):
        said = _get_jpg_parameters(frame)
        return (said["width"], said["height"], said["components"]) if said.get("height") else None
    if (start := frame.find(_JPEG_2000)) < 0:
        return None
    right, bottom, left, top, channels = struct.unpack_from(">4I16xH", frame, start + 8)
    return right - left, bottom - top, channels


def _disagrees(path: Path, cause: str) -> FovealError:
    return FovealError(
        f"{path} disagrees with its DICOM header: {cause}. Export it from the device again, or "
        "remove it."
    )
