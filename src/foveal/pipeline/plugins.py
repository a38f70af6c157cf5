"""Python files in which users register their own methods and families."""

import inspect
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module, util
from pathlib import Path

from foveal.digests import file_hash
from foveal.errors import FovealError, suggest

#: The files that this process has imported, each with its hash.
PLUGINS: dict[Path, str] = {}


def import_plugins(paths: Sequence[Path]) -> None:
    """Import the user's plugins.

    Only the command line names them, so that opening a study file never runs code.
    """
    PLUGINS.clear()
    for path in dict.fromkeys(map(Path.resolve, paths)):
        spec = util.spec_from_file_location(path.stem, path)
        if not (path.is_file() and spec and spec.loader and "." not in path.stem):
            raise FovealError(f"{path} must be an existing file with a name like mine.py.")
        if (other := util.find_spec(path.stem)) and Path(other.origin or "").resolve() != path:
            raise FovealError(f"Python has another module called '{path.stem}'. Rename {path}.")
        if str(path.parent) not in sys.path:  # it may import the files beside it
            sys.path.append(str(path.parent))
        sys.modules[path.stem] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        PLUGINS[path] = file_hash(path)


def require_plugin(path: Path) -> None:
    if path.resolve() not in PLUGINS:
        raise FovealError(
            f"The model is a function in {path}, and a study file alone never runs code. If you "
            f"trust that file, add this to the command:\n    --plugin {shlex.quote(str(path))}"
        )


def function_in(path: Path, name: str) -> object:
    """Return a plugin's function. A cluster's workers have each plugin under its name too."""
    names = vars(import_module(path.stem))
    if not callable(function := names.get(name)):
        hint = suggest(name, [key for key, one in names.items() if inspect.isfunction(one)])
        raise FovealError(f"{path} has no function '{name}'. {hint}")
    return function


def plugin_versions() -> dict[str, int]:
    """Return the plugins' digests, for `Stage.own_versions`.

    Once a plugin is edited, what it may have drawn is made again.
    """
    return {f"plugin {path.name}": int(digest, 16) for path, digest in PLUGINS.items()}
