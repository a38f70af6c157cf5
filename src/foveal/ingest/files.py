"""Find a folder's images and tables."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from foveal.data.formats import IMAGE_SUFFIXES
from foveal.data.formats.dicom import is_dicom
from foveal.errors import FovealError, counted


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield the files below `folder`, but none that operating systems leave or Foveal wrote."""
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(place)
        if real in seen or (".foveal" in folders and Path(place) != folder):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if _is_visible(name))
        yield from (Path(place, name) for name in sorted(files) if _is_visible(name))


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX")) and name != "DICOMDIR"


def is_image(path: Path) -> bool:
    """Return whether it is an image.

    An archive's DICOM files often have no extension, or end in a number.
    """
    suffix = path.suffix.lower()
    return suffix in IMAGE_SUFFIXES or (not suffix[1:].isalpha() and is_dicom(path))


def image_files(folder: Path) -> list[Path]:
    return sorted(filter(is_image, visible_files(folder)))


def check_names(paths: Iterable[Path]) -> None:
    """Refuse a path that is not UTF-8.

    A name that is not UTF-8 can be opened, but it cannot be written into a table.
    """
    readable = {path: os.fsencode(path).decode(errors="backslashreplace") for path in paths}
    wrong = [name for path, name in readable.items() if name != str(path)]
    for text in counted(wrong, "paths are not UTF-8"):
        raise FovealError(
            f"{text} That happens when an archive from Windows is unpacked on another system. "
            "Rename the files or folders, or unpack the archive again with its code page."
        )
