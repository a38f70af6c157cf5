"""Give a card to a file that holds a whole network, and copy both into a results folder."""

import shutil
from pathlib import Path

import numpy as np

from foveal.digests import file_hash
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.card import IN_FILE, OF_FUNCTION, Architecture, ModelCard
from foveal.models.declared import given_in
from foveal.models.file_formats import COPY, files_of, format_of
from foveal.models.files import MODEL_FILE
from foveal.models.in_memory import ModelInMemory
from foveal.models.model import Model

#: How many pictures of noise show what the model returns.
_TRIED = 4


def file_model(path: Path, said: ModelCard, output: str | int | None = None) -> Model:
    """Open the file, and complete what the user `said` of it by what it says and does."""
    file_format = format_of(path)
    assert file_format
    own = ModelInMemory(path, device="cpu", output=output, returns=said.returns)
    return _completed(own, said, file_format.name, output, path)


def function_model(
    function: object, said: ModelCard, output: str | int | None = None
) -> tuple[Model, str]:
    """Do the same for a function from a Python file. Also return what identifies it."""
    own = ModelInMemory(function, device="cpu", output=output, returns=said.returns)
    return _completed(own, said, OF_FUNCTION, output, own.name), own.identity


def _completed(
    own: ModelInMemory, said: ModelCard, kind: str, output: str | int | None, origin: object
) -> Model:
    spec = own.settle_input(given_in(said)[1])
    own.network.assumptions.update(assumptions.of_input(spec))
    own.feed(spec)
    noise = np.random.default_rng(0).integers(0, 256, (_TRIED, *spec.steps.shape, 3), np.uint8)
    own.examine(spec.images(noise, own.network.device), said.own_task, [])
    architecture = Architecture(
        backbone=IN_FILE + kind,
        backbone_options={} if output is None else {"output": output},
    )
    card = spec.on(said).model_copy(update={"architecture": architecture})
    return own.with_card(card, origin)


def contents(path: Path) -> list[str]:
    """Return a digest of the file, and of each further file that holds its weights."""
    return [file_hash(file) for file in files_of(path)]


def copy_files(path: Path, folder: Path, expected: list[str]) -> None:
    """Copy the model's files into one folder. `expected` are their contents when it was opened."""
    files = files_of(path)
    names = [COPY + path.suffix, *(file.name for file in files[1:])]
    if len({*names, MODEL_FILE}) <= len(names):
        raise FovealError(
            f"The files with the weights of {path} cannot share a folder under their names. "
            "Export the model again, with its weights in one file beside it."
        )
    copies = [shutil.copyfile(file, folder / name) for file, name in zip(files, names, strict=True)]
    if list(map(file_hash, copies)) != expected:
        raise FovealError(f"{path} changed while Foveal read it. Run the same command again.")
