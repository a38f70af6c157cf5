"""Read a name such as vendor.py:predict, which stands for a function in a Python file."""

from pathlib import Path

from foveal.errors import FovealError


def named_function(model: Path | str | None) -> tuple[Path, str] | None:
    """Return the file and the function's name, or None if the model is no Python file."""
    file, colon, name = str(model).rpartition(":")
    if colon and file.endswith(".py"):
        return Path(file).expanduser(), name
    if str(model).endswith(".py"):
        raise FovealError(f"Name the function in that file, as in {model}:predict.")
    return None
