"""The one error for mistakes that a user can mend, and helpers to word it."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from foveal.private import private, with_names

KEPT = "Finished work is kept, and the same command goes on from it."
_SINGULAR = {"are": "is", "have": "has", "name no": "names no", "say": "says", "take": "takes"}


class FovealError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(with_names(message))


class _Several(FovealError):
    problems: Sequence[str] = ()


def suggest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """Name the nearest known word, or else all of them. `otherwise` stands in for a long list."""
    choices = list(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices)}." if otherwise is None else otherwise


def raise_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that the user mends them in one round."""
    if problems:
        raise all_of(problems)


def all_of(problems: Sequence[str], most: int = 20) -> FovealError:
    if len(problems) == 1:
        return FovealError(problems[0])
    lines = [f"{len(problems)} problems:", *(f"- {p}" for p in problems[:most])]
    if len(problems) > most:
        lines.append(f"... and {len(problems) - most} more.")
    several = _Several("\n".join(lines))
    several.problems = problems
    return several


@contextmanager
def collecting(problems: list[str], prefix: str = "") -> Iterator[None]:
    """Add the block's problems to the list, and go on."""
    try:
        yield
    except FovealError as error:
        found = error.problems if isinstance(error, _Several) else [str(error)]
        problems += [prefix + problem for problem in found]


@contextmanager
def prefixing(prefix: str) -> Iterator[None]:
    """Pass the block's error on, after the words that say what it is about."""
    try:
        yield
    except FovealError as error:
        raise FovealError(f"{prefix}{error}") from None


@contextmanager
def explaining_disk_errors() -> Iterator[None]:
    """Turn a full disk or a missing permission into an error that names the remedy."""
    try:
        yield
    except OSError as error:
        where = f" at {error.filename}" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise FovealError(
                f"The disk is full, or a quota is reached{where}. Make room. {KEPT}"
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise FovealError(
                f"No permission{where}: it is read-only, or another program holds it open. Change "
                f"that, or write to another folder. {KEPT}"
            ) from error
        raise


def missing_extra(what: str, extra: str) -> FovealError:
    return FovealError(
        f"{what} needs the extra '{extra}'. In Foveal's folder, run: pip install \".[{extra}]\""
    )


def counted(things: Sequence[object], text: str) -> list[str]:
    """Return a sentence that counts the things and names three, or none if there are none."""
    if len(things) == 1:
        text = re.sub(r"^((?:patient )?\w+)s\b", r"\1", text)
        text = re.sub(
            rf"(?<!not )\b({'|'.join(_SINGULAR)})\b", lambda verb: _SINGULAR[verb[0]], text
        )
    first = ", ".join(map(private, things[:3])) + (", ..." if len(things) > 3 else ".")
    return [f"{len(things)} {text}: {first}"] if things else []
