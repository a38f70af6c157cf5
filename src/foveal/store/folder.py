"""The results folder, whose stages appear whole or not at all."""

import filecmp
import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from foveal.digests import file_hash
from foveal.errors import FovealError, explaining_disk_errors
from foveal.store.file_names import stage_path

FORMAT_VERSION = 1
STAMP_VERSION = 2
_WORK = ".foveal"
#: Checkpoints and shards, which a finished run removes.
UNFINISHED = f"{_WORK}/unfinished"
STAMP = "stage.json"
#: It has a numbered folder for each time that a run replaced work which cannot simply be redone.
EARLIER = "earlier"
#: A stamp has the hashes of these files, so that a user's edits are noticed.
_EDITABLE = (".txt", ".docx", ".tex", ".bib", ".csv", ".toml")
_EDITED_BY_PEOPLE = "tables", "submission"


def read_run(root: Path, kind: str = "results") -> dict[str, Any]:
    """Return the folder's `run.json`, or nothing if this kind of folder is not there."""
    try:
        run = json.loads((root / "run.json").read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(run, dict) or run.get("format") != f"foveal-{kind}":
        return {}
    if run["format_version"] > FORMAT_VERSION:
        raise FovealError(f"{root} was written by a newer Foveal. Upgrade Foveal to open it.")
    return run


@contextmanager
def claim(root: Path, kind: str = "results") -> Iterator["ResultsFolder"]:
    """Hold for writing a folder that is new, empty, or from the same command."""
    with explaining_disk_errors(), _locked(root, kind):
        folder = ResultsFolder(root.absolute(), kind)
        shutil.rmtree(folder.scratch.parent, ignore_errors=True)
        folder.scratch.mkdir(parents=True)
        if not read_run(root, kind):
            folder.write_run({"complete": False})
        try:
            yield folder
        finally:
            shutil.rmtree(folder.scratch.parent, ignore_errors=True)


def _locked(root: Path, kind: str) -> AbstractContextManager[object]:
    if root.exists() and not read_run(root, kind) and not _is_unused(root):
        raise FovealError(
            f"{root} exists and is not a Foveal {kind} folder. Choose a new or empty folder."
        )
    (root / _WORK).mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(root / _WORK / "lock").acquire(blocking=False)
    except Timeout:
        raise FovealError(
            f"Another Foveal run is writing to {root}. Wait for it, or choose another folder."
        ) from None


def _is_unused(root: Path) -> bool:
    return root.is_dir() and all(entry.name in (_WORK, ".DS_Store") for entry in root.iterdir())


def set_aside(file: Path) -> Path:
    """Move a file that the user wrote or edited out of the way of Foveal's own."""
    names = (file.with_name(f"{file.stem}.yours-{number}{file.suffix}") for number in count(1))
    return file.rename(next(name for name in names if not name.exists()))


class ResultsFolder:
    """Writes stages. A stage is a folder, stamped with the fingerprint of its inputs."""

    def __init__(self, root: Path, kind: str) -> None:
        self.root, self.kind = root, kind
        #: It exists only while this claim holds, which tells a cluster's workers when to stop.
        self.scratch = root / _WORK / "scratch" / uuid.uuid4().hex

    def path(self, name: str) -> Path:
        return stage_path(self.root, name)

    def is_current(self, name: str, inputs: str) -> bool:
        """Tell whether the stage was made from these inputs and still has all its files."""
        stamp = self._stamp(name)
        return stamp.get("inputs") == inputs and all(
            (self.path(name) / file).exists() for file in stamp["files"]
        )

    @contextmanager
    def stage(self, name: str, inputs: str) -> Iterator[Path]:
        """Yield an empty folder, which replaces the stage if the block ends without an error."""
        draft = self._temporary()
        draft.mkdir()
        yield draft
        files = sorted(entry.name for entry in draft.iterdir())
        hashes = {file: file_hash(draft / file) for file in files if file.endswith(_EDITABLE)}
        stamp = {"format_version": STAMP_VERSION, "inputs": inputs, "files": files}
        (draft / STAMP).write_text(json.dumps(stamp | {"hashes": hashes}))
        self._clear(name)
        target = self.path(name)
        if target.exists():  # it may hold files that the user put there
            for file in (file for file in files if (target / file).is_file()):
                if not filecmp.cmp(target / file, draft / file, shallow=False):
                    set_aside(target / file)
            for file in [*files, STAMP]:
                (draft / file).replace(target / file)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)

    def adopt(self, name: str, inputs: str) -> None:
        """Declare that the stage's files, as they are, follow from these inputs."""
        stamp = self._stamp(name) | {"format_version": STAMP_VERSION, "inputs": inputs}
        (draft := self._temporary()).write_text(json.dumps(stamp | {"adopted": True}))
        shutil.copystat(self.path(name) / STAMP, draft)  # its time says when the stage was made
        draft.replace(self.path(name) / STAMP)

    def discard(self, name: str) -> None:
        """Remove the files that a stage wrote, and nothing else."""
        self._clear(name)
        target = self.path(name)
        while target.is_dir() and not any(target.iterdir()):
            target.rmdir()
            target = target.parent

    def _clear(self, name: str) -> None:
        if (run := read_run(self.root, self.kind))["complete"]:
            self.write_run(run | {"complete": False})
        if stamp := self._stamp(name):
            if name in _EDITED_BY_PEOPLE and "hashes" not in stamp:  # nothing tells what was edited
                self.keep(self.files_of(name), run)
            for file in [*stamp["files"], STAMP]:
                path, written = self.path(name) / Path(file).name, stamp.get("hashes", {}).get(file)
                if written and path.is_file() and file_hash(path) != written:
                    set_aside(path)
                path.unlink(missing_ok=True)

    def stages_below(self, name: str) -> list[str]:
        stamps = self.path(name).rglob(STAMP)
        return [unquote(stamp.parent.relative_to(self.root).as_posix()) for stamp in stamps]

    def files_of(self, name: str) -> list[Path]:
        """Return the files that a stage wrote, as far as they are still there."""
        files = (self.path(name) / Path(file).name for file in self._stamp(name).get("files", ()))
        return [file for file in files if file.is_file()]

    def keep(self, files: Sequence[Path], run: dict[str, Any]) -> Path | None:
        """Copy a run's files to a new folder in `earlier`, unless one there has them all."""
        names, home = [file.relative_to(self.root) for file in files], self.root / EARLIER
        if not names:
            return None
        for kept in home.glob("*"):
            if filecmp.cmpfiles(self.root, kept, map(str, names))[1:] == ([], []):
                return kept
        draft = self._temporary()
        for name in names:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, draft / name)
        (draft / "run.json").write_text(json.dumps(run, indent=1), encoding="utf-8")
        home.mkdir(exist_ok=True)
        return draft.rename(next(home / str(n) for n in count(1) if not (home / str(n)).exists()))

    def write_run(self, run: dict[str, Any]) -> None:
        whole = {"format": f"foveal-{self.kind}", "format_version": FORMAT_VERSION} | run
        self.write_text("run.json", json.dumps(to_jsonable_python(whole), indent=1))

    def write_text(self, name: str, text: str) -> None:
        with self.replacing(name) as draft:
            draft.write_text(text, encoding="utf-8")

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """Yield a path whose file takes this name if the block ends without an error."""
        yield (draft := self._temporary())
        draft.replace(self.root / name)

    def _temporary(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def _stamp(self, name: str) -> dict[str, Any]:
        path = self.path(name) / STAMP
        return json.loads(path.read_bytes()) if path.exists() else {}
