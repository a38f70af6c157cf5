"""Find an installed font for letters that the usual one lacks, such as Chinese."""

import warnings
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_USUAL = "DejaVu Sans"


def usual_font(weight: str = "normal") -> str:
    return str(font_manager.findfont(font_manager.FontProperties(family=_USUAL, weight=weight)))


def other_fonts(text: str) -> list[str]:
    """Return the files of the fonts that this text needs beyond the usual one."""
    found = list[str]()
    for letter in dict.fromkeys(_lacking(text, usual_font())):
        if all(_lacking(letter, file) for file in found) and (font := _font_with(letter)):
            found.append(font)
    return found


def drawable(text: str) -> str:
    """Write each letter that no installed font has as its code, and not as an empty box."""
    codes = {ord(c): f"[U+{ord(c):04X}]" for c in _lacking(text, usual_font()) if not _font_with(c)}
    if codes:
        warnings.warn(
            "No installed font has all letters of a name, so figures show them as codes such as "
            "[U+9752]. Install a font for that script, such as Noto Sans CJK, and run "
            "foveal report.",
            stacklevel=1,
        )
    return text.translate(codes)


def _lacking(text: str, file: str) -> list[str]:
    return [c for c in text if not c.isascii() and c.isprintable() and ord(c) not in _letters(file)]


@cache
def _font_with(letter: str) -> str | None:
    return next((file for file in _installed() if not _lacking(letter, file)), None)


@cache
def _installed() -> list[str]:
    """List the font files, plain sans-serif first. Matplotlib's own list misses new ones."""
    files = [f for f in font_manager.findSystemFonts() if "lastresort" not in f.lower()]
    return sorted(files, key=lambda f: ("sans" not in f.lower(), "regular" not in f.lower(), f))


@cache
def _letters(file: str) -> frozenset[int]:
    with suppress(RuntimeError, OSError):  # a font that FreeType cannot open
        if (font := FT2Font(file)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()
