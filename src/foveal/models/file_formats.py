"""The files that hold a whole network, and so need no backbone beside them."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from foveal.errors import missing_extra


@dataclass(frozen=True)
class FileFormat:
    """To add a format, write its reader and list it in `FORMATS`."""

    #: What messages and reports call it, as in "the ONNX file".
    name: str
    #: Says whether a file has this format, without importing its runtime.
    fits: Callable[[Path], bool]
    #: "module:function". The function takes the path, and returns an object that one of the
    #: `ADAPTERS` takes. Its module is imported only when such a file is opened.
    reader: str
    #: The extra that installs the runtime, and the packages that the reader imports from it.
    extra: str = ""
    packages: tuple[str, ...] = ()

    def read(self, path: Path) -> object:
        if not all(map(find_spec, self.packages)):
            raise missing_extra(f"The {self.name} file {path}", self.extra)
        module, function = self.reader.split(":")
        return getattr(import_module(module), function)(path)


def ends_in(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() in suffixes


def archives(name: str) -> Callable[[Path], bool]:
    """Know a zip file by the name of a member, where several formats share a suffix like .pt."""

    def fits(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                return any(Path(member).name == name for member in archive.namelist())
        except zipfile.BadZipFile:
            return False

    return fits


FORMATS: list[FileFormat] = []


def format_of(path: Path) -> FileFormat | None:
    """Return the file's format, and None for weights alone, a folder or anything else."""
    return next((one for one in FORMATS if path.is_file() and one.fits(path)), None)
