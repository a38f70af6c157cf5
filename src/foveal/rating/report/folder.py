"""The folder of an analysis, which holds the analysis of one source only."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foveal.digests import file_hash
from foveal.errors import FovealError
from foveal.rating.database import Database
from foveal.store import migrate
from foveal.store.described import describe_columns
from foveal.store.folder import ResultsFolder, claim, read_run
from foveal.store.results import Results


@contextmanager
def analysis_folder(results: Results, source: Path) -> Iterator[ResultsFolder]:
    """Hold the folder for writing. It may already hold an earlier analysis of this source."""
    hashes = {str(source.resolve()): file_hash(source) if source.is_file() else None}
    run: dict[str, Any] = {
        "settings": results.settings,
        "versions": results.versions,
        "input_hashes": hashes,
    }
    if source.is_dir():
        with Database(source) as database:
            run["study"] = database.design.id
    if (earlier := read_run(results.root, "analysis")).get("input_hashes"):
        (path, digest), *_ = earlier["input_hashes"].items()
        if "study" in earlier:
            is_same = earlier["study"] == run.get("study")
        else:
            is_same = path in hashes or (digest is not None and digest in hashes.values())
            is_same |= migrate.is_analysis_of_moved_study(earlier, source)
        if not is_same or earlier["settings"].get("kind") != results.settings.get("kind"):
            raise FovealError(
                f"{results.root} holds the analysis of other answers, from {path}. Choose another "
                "folder, or remove it."
            )
    with claim(results.root, "analysis") as folder:
        yield folder
        describe_columns(folder.root)
        folder.write_run({"complete": True} | run)
