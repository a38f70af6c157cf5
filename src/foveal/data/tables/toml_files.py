"""Read a TOML file that a user has edited."""

import tomllib
from pathlib import Path
from typing import Any

from foveal.errors import FovealError


def read_toml(path: Path, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        cause = "it is not UTF-8. Save it with that encoding."
    except RecursionError:
        cause = "its brackets are nested too deeply."
    except (OSError, ValueError) as error:
        cause = str(error)
    raise FovealError(f"{path} cannot be read as {what}: {cause}")
