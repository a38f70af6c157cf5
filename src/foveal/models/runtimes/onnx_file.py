"""Read an ONNX file, and find the further files in which it keeps weights."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from foveal.errors import FovealError
from foveal.models.wrong_files import COPY_AGAIN


def parsed(path: Path) -> Any:
    """Return the file's own content, without the weights in other files."""
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = None
    if not (model and model.graph.node and model.graph.output and model.opset_import):
        raise FovealError(f"{path} is cut short, or is no ONNX file. {COPY_AGAIN}")
    return model


def weight_files(path: Path) -> list[Path]:
    """Return the further files that hold its weights."""
    return sorted({file for _, file in _stored_apart(parsed(path), path)})


def locate_weights(model: Any, path: Path) -> Path:
    """Point the model's tensors to their files, and return the folder in which those paths start.

    ONNX Runtime follows no link out of that folder, and a model hub's cache has only links.
    """
    found = [(entry, file.resolve()) for entry, file in _stored_apart(model, path)]
    for folder in (path.parent.resolve(), path.resolve().parent):
        if all(file.is_relative_to(folder) for _, file in found):
            for entry, file in found:
                entry.value = file.relative_to(folder).as_posix()
            return folder
    raise FovealError(
        f"The weights of {path} are a link to another folder, and Foveal reads none from there. "
        "If that file is the right one, put a copy of it in place of the link."
    )


def _stored_apart(model: Any, path: Path) -> Iterator[tuple[Any, Path]]:
    """Yield each entry that names a file of weights, and the file. Stop if one is not whole."""
    for tensor in _tensors(model.graph):
        said = {entry.key: entry for entry in tensor.external_data}
        if tensor.data_location == onnx.TensorProto.EXTERNAL and "location" in said:
            file = _found(Path(said["location"].value), path)
            end = sum(int(said[key].value) for key in ("offset", "length") if key in said)
            if file.stat().st_size < end:
                raise FovealError(f"{file}, with the weights of {path}, is cut short. {COPY_AGAIN}")
            yield said["location"], file


def _found(wanted: Path, path: Path) -> Path:
    """Return the file at its place below the model's folder, or else beside the model."""
    is_below = not wanted.anchor and ".." not in wanted.parts
    if is_below and (path.parent / wanted).is_file():
        return path.parent / wanted
    if (path.parent / wanted.name).is_file():
        return path.parent / wanted.name
    raise FovealError(
        f"{path} keeps its weights in a second file, {wanted.name}, which is missing. Put that "
        f"file into {path.absolute().parent}, under that name."
    )


def _tensors(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for attribute in (one for node in graph.node for one in node.attribute):
        yield attribute.t
        if attribute.HasField("g"):
            yield from _tensors(attribute.g)
