"""The files that hold a whole network, and so need no backbone beside them."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from foveal.errors import FovealError, missing_extra

#: The name, before its suffix, of a model file's copy in a results folder.
COPY = "network"
#: The file with a stored model's card, and with its weights unless it has such a copy.
MODEL_FILE = "model.safetensors"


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
    #: Likewise a function, if the format can keep weights in further files. It returns their paths.
    weight_files: str = ""

    def read(self, path: Path) -> object:
        return self.call(self.reader, path)

    def call(self, name: str, path: Path) -> Any:
        if not all(map(find_spec, self.packages)):
            raise missing_extra(f"The {self.name} file {path}", self.extra)
        module, function = name.split(":")
        return getattr(import_module(module), function)(path)


def ends_in(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() in suffixes


def archives(*names: str) -> Callable[[Path], bool]:
    """Know a zip file by the name of a member, where several formats share a suffix like .pt."""

    def fits(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                return any(Path(member).name in names for member in archive.namelist())
        except zipfile.BadZipFile:
            return False

    return fits


FORMATS: list[FileFormat] = [
    FileFormat("TorchScript", archives("constants.pkl"), "foveal.models.graphs.scripted:read_file"),
    FileFormat(
        "torch.export",
        archives("archive_format", "serialized_exported_program.json"),
        "foveal.models.graphs.exported:read_file",
    ),
    FileFormat(
        "Keras",
        ends_in(".keras", ".h5", ".hdf5"),
        "foveal.models.keras.files:read",
        "keras",
        ("keras", "h5py"),
    ),
    FileFormat(
        "ONNX",
        ends_in(".onnx"),
        "foveal.models.runtimes.onnx_network:OnnxNetwork",
        "onnx",
        ("onnx", "onnxruntime"),
        "foveal.models.runtimes.onnx_file:weight_files",
    ),
    FileFormat(
        "TFLite",
        ends_in(".tflite", ".lite"),
        "foveal.models.runtimes.tflite_network:TfliteNetwork",
        "tflite",
        ("ai_edge_litert",),
    ),
]


def format_of(path: Path) -> FileFormat | None:
    """Return the file's format, and None for weights alone, a folder or anything else."""
    return next((one for one in FORMATS if path.is_file() and one.fits(path)), None)


def files_of(path: Path) -> list[Path]:
    """Return the model's file, and then those in which it keeps weights."""
    if (own := format_of(path)) and own.weight_files:
        return [path, *own.call(own.weight_files, path)]
    return [path]


def has_copy(path: Path) -> bool:
    """Say whether this is a fold's folder, or its card, with a copy of a model file."""
    card = path / MODEL_FILE if path.is_dir() else path
    return card.name == MODEL_FILE and card.is_file() and bool(_copies(card.parent))


def _copies(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.stem == COPY and format_of(file)]


def copy_in(folder: Path) -> Path:
    """Return the model file that a run copied into this folder."""
    if copies := _copies(folder):
        return copies[0]
    raise FovealError(
        f"{folder} lacks its copy of the model's file. Copy the whole folder of the fold, or give "
        "the model's own file."
    )
