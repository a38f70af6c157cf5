"""The file from which an interrupted training resumes."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch.utils.serialization import config as serialization

from foveal.errors import FovealError

FORMAT_VERSION = 1


def write_checkpoint(state: dict[str, Any], path: Path) -> None:
    """Replace the file whole. It gets no checksums, which torch writes but never reads."""
    settings: Any = serialization
    draft = path.with_suffix(".draft")
    with settings.patch({"save.compute_crc32": False}), draft.open("wb") as file:
        try:
            torch.save(state | {"format_version": FORMAT_VERSION}, file)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # torch hides a full disk behind it
                raise error.__context__ from None
            raise
    draft.replace(path)


def read_checkpoint(path: Path) -> dict[str, Any]:
    remedy = "Delete it, and this fold trains from the start."
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise FovealError(
            f"{path} is damaged or holds pickled code, which Foveal never runs. {remedy}"
        ) from None
    if state.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise FovealError(f"{path} was written by a newer Foveal. {remedy}")
    return state
