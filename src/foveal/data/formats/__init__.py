"""Decode one frame of a file: a common image, DICOM, or a device's own OCT volume."""

from pathlib import Path

from foveal.data.formats.base import ImageFile
from foveal.data.formats.common import CommonFile
from foveal.data.formats.dicom import DicomFile, is_dicom
from foveal.data.formats.volumes import VOLUME_SUFFIXES, VolumeFile
from foveal.errors import FovealError

COMMON_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".webp"}
ONE_FRAME_SUFFIXES = COMMON_SUFFIXES - {".tif", ".tiff"}
IMAGE_SUFFIXES = {*COMMON_SUFFIXES, *VOLUME_SUFFIXES, ".dcm", ".dicom"}


def open_file(path: Path) -> ImageFile:
    """Read as little as tells the number of frames. The bytes decide the format, not the name."""
    if path.suffix.lower() in VOLUME_SUFFIXES:
        return VolumeFile(path)
    return DicomFile(path) if is_dicom(path) else CommonFile(path)


def header_of(path: Path) -> ImageFile | None:
    """Open a file for its header.

    Return None for a format that tells nothing, or for a damaged file, which the checks report.
    """
    try:
        return None if path.suffix.lower() in ONE_FRAME_SUFFIXES else open_file(path)
    except FovealError:
        return None
