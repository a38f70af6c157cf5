"""Python files in which users register their own methods and families."""

import sys
from collections.abc import Sequence
from importlib import util
from pathlib import Path

from foveal.digests import file_hash
from foveal.errors import FovealError

#: The files that this process has imported, each with its hash.
PLUGINS: dict[Path, str] = {}


def import_plugins(paths: Sequence[Path]) -> None:
    """Import the user's plugins.

    Only the command line names them, so that opening a study file never runs code.
    """
    PLUGINS.clear()
    for path in map(Path.resolve, paths):
        spec = util.spec_from_file_location(path.stem, path)
        if not (path.is_file() and spec and spec.loader and "." not in path.stem):
            raise FovealError(f"--plugin {path} must be an existing file with a name like mine.py.")
        if (other := util.find_spec(path.stem)) and Path(other.origin or "").resolve() != path:
            raise FovealError(f"Python has another module called '{path.stem}'. Rename {path}.")
        sys.modules[path.stem] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        PLUGINS[path] = file_hash(path)


def plugin_versions() -> dict[str, int]:
    """Return the plugins' digests, for `Stage.own_versions`.

    Once a plugin is edited, what it may have drawn is made again.
    """
    return {f"plugin {path.name}": int(digest, 16) for path, digest in PLUGINS.items()}
