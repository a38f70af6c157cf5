"""Write to a file that the user named, without losing what it holds."""

import json
from collections import Counter
from pathlib import Path

from foveal.digests import file_hash, fingerprint
from foveal.errors import FovealError

_RECEIPT_VERSION = 1


def write_exports(contents: dict[Path, bytes], source: str = "") -> None:
    """Write each file whole, or none of them.

    A file is replaced only if all its lines are written again, or if it is an untouched export
    of the same `source`. A hidden receipt beside it tells that.
    """
    for path, content in contents.items():
        if path.exists() and not _may_replace(path, content, source):
            raise FovealError(
                f"{path} holds another table, or was edited. Choose another name, or remove it."
            )
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft := path.with_name(f".{path.name}.draft")).write_bytes(content)
        draft.replace(path)
        if source:
            _receipt_file(path).write_bytes(_receipt(path, source))


def _may_replace(path: Path, content: bytes, source: str) -> bool:
    if not path.is_file():
        return False
    receipt = _receipt_file(path)
    if receipt.is_file() and receipt.read_bytes() == _receipt(path, source):
        return True
    return Counter(path.read_bytes().splitlines()) <= Counter(content.splitlines())


def _receipt_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.foveal")


def _receipt(path: Path, source: str) -> bytes:
    digest = fingerprint(source, file_hash(path))
    return json.dumps({"format_version": _RECEIPT_VERSION, "digest": digest}).encode()
