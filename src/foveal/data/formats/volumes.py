"""Heidelberg's and Topcon's own OCT volumes, through eyepy and OCT-Converter."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from foveal.data.formats.base import B_SCAN, ImageFile, Span, check_size, reading
from foveal.errors import FovealError, missing_extra
from foveal.stats.arrays import Array

_EXTRAS = {".e2e": "heidelberg", ".vol": "heidelberg", ".fda": "topcon", ".fds": "topcon"}
VOLUME_SUFFIXES = set(_EXTRAS)
_ONE_AT_A_TIME = Lock()  # threads that want frames of one volume share one reading of it
_EYES = {"OD": "right", "R": "right", "OS": "left", "L": "left"}
_E2E_B_SCAN = 35652097  # the type of an image, of which others are photographs


class _Volume(NamedTuple):
    scans: Sequence[Array]
    #: Of each scan, as the device spells it.
    eyes: Sequence[str]
    patient: str
    #: Only of raw intensities, which are still to be scaled.
    span: Span | None = None


class VolumeFile(ImageFile):
    """Its frames are the B-scans of all its series, in the file's order."""

    kind = B_SCAN

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path), _ONE_AT_A_TIME:
            try:
                self._volume = _read(path, path.stat().st_mtime_ns)
            except ImportError:
                raise missing_extra(str(path), _EXTRAS[path.suffix.lower()]) from None
        self.frames, self.patient = len(self._volume.scans), self._volume.patient.strip()
        if not self.frames:
            raise FovealError(f"{path} holds no B-scan. Remove it.")
        self.eye = self.eyes()[0] if len(set(self.eyes())) == 1 else ""
        self.span = self._volume.span

    def eyes(self) -> list[str]:
        return [_EYES.get(eye, "") for eye in self._volume.eyes]

    def _decode(self, index: int, as_stored: bool) -> Image.Image:
        scan = self._volume.scans[index]
        check_size(self.path, scan.shape[1], scan.shape[0], self.frames)
        return self._scaled(scan) if self.span else Image.fromarray(scan)

    def _span(self, values: Array) -> Span:
        assert self._volume.span
        return self._volume.span


@lru_cache(maxsize=2)
def _read(path: Path, _modified: int) -> _Volume:
    readers = {".e2e": _e2e, ".vol": _vol}
    return readers.get(path.suffix.lower(), _topcon)(path)


def _vol(path: Path) -> _Volume:
    """Read the file scan by scan, because eyepy's volume refuses circular and radial patterns."""
    from eyepy.core.utils import from_vol_intensity
    from eyepy.io.he import HeVolReader

    header = HeVolReader(path).parsed_file
    scans = [from_vol_intensity(scan.data.copy()) for scan in header.bscans]
    return _Volume(scans, [header.scan_position] * len(scans), header.patient_id)


def _e2e(path: Path) -> _Volume:
    from eyepy.io.he import HeE2eReader
    from eyepy.io.he.e2e_format import TypesEnum

    scans, eyes = list[Array](), list[str]()
    with HeE2eReader(path) as reader:
        if len(reader.patients) > 1:
            raise FovealError(f"{path} holds several patients. Export each to a file of their own.")
        for series in reader.series:
            slices = [one.folders for _, one in sorted(series.slices.items())]
            own = [_e2e_scan(s[TypesEnum.image]) for s in slices if TypesEnum.bscanmeta in s]
            stated = [
                one.data.laterality.name for one in series.folders.get(TypesEnum.laterality, [])
            ]
            scans += own
            eyes += ["".join(stated[:1])] * len(own)
        people = [one for p in reader.patients for one in p.folders.get(TypesEnum.patient, [])]
        # Only the id's bytes. The names and the sex need not even be readable.
        own_id = people[0].get_bytes()[102:127] if people else b""
        return _Volume(scans, eyes, own_id.partition(b"\0")[0].decode("latin-1"))


def _e2e_scan(images: list[Any]) -> Array:
    """Decode one scan.

    A pixel has 6 bits of exponent, and then 10 of mantissa.

    eyepy reads the mantissa's bits backwards, so they are decoded here. LibOctData's table of the
    gray levels that Heidelberg's viewer exports rises with the plain 16-bit number, which it can
    only do if the bits are in their natural order.
    """
    from eyepy.core.utils import from_e2e_intensity

    image = next(one for one in images if one.data.type == _E2E_B_SCAN)
    height, width = image.data.height, image.data.width
    codes = np.frombuffer(image.get_bytes(), "<u2", height * width, offset=20).astype(np.int32)
    intensity = np.ldexp(1 + (codes & 1023) / 1024, (codes >> 10) - 63)
    return from_e2e_intensity(intensity.astype(np.float32).reshape(height, width))


def _topcon(path: Path) -> _Volume:
    from oct_converter.readers import FDA, FDS

    volume = (FDA(path) if path.suffix.lower() == ".fda" else FDS(path)).read_oct_volume()
    scans = np.stack(volume.volume)
    about = [volume.laterality] * len(scans), volume.patient_id or ""
    if scans.dtype == np.uint8:
        return _Volume(list(scans), *about)
    # Raw intensities fill a narrow band of the 16 bits.
    black, white = map(float, np.percentile(scans[:, ::4, ::4], [0.1, 99.99]))
    return _Volume(list(scans), *about, Span(black, white, (black, max(white, black + 1))))
