"""Short digests of files and settings, which tell whether stored work is still current."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def fingerprint(*inputs: object) -> str:
    """Return a digest of everything that a stage's output depends on."""
    text = json.dumps(to_jsonable_python(inputs), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derived_seed(seed: int, *purpose: object) -> int:
    """Return a seed of its own for each purpose, so that one draw does not shift another."""
    return int(fingerprint(seed, *purpose)[:7], 16)
