"""A mask file that says that Foveal made it, for as long as nobody changes a pixel.

The PNG file holds a note with the digest of its pixels. So the mark goes wherever the file is
copied, and ends with a correction, whether the editor keeps the note or drops it. A program
that only stores the same pixels in another way, such as in one bit each, corrects nothing.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from foveal.stats.arrays import Array

_NOTE, _FORMAT_VERSION = "foveal-automatic", 1


@dataclass(frozen=True)
class Mark:
    """What the note says of an automatic mask."""

    certainty: float
    #: Whether the structure was learned from the user's masks.
    is_learned: bool = False


def save_automatic(mask: Array, mark: Mark, path: Path) -> None:
    """Save a boolean mask as a gray PNG file, white on black."""
    image, notes = Image.fromarray(mask * np.uint8(255)), PngImagePlugin.PngInfo()
    note = {"format_version": _FORMAT_VERSION, "pixels": _digest(image)} | asdict(mark)
    notes.add_text(_NOTE, json.dumps(note))
    image.save(path, "png", pnginfo=notes, compress_level=3)


def mark_of(path: Path) -> Mark | None:
    """Return the mark of an untouched automatic mask. Any other file is the user's."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            note = json.loads(image.info[_NOTE])
            if _shows_through(image) or note["pixels"] != _digest(image.convert("L")):
                return None
            return Mark(note["certainty"], note["is_learned"])
    except (OSError, KeyError, ValueError, SyntaxError):  # Pillow's error for a broken PNG file
        return None


def _shows_through(image: Image.Image) -> bool:
    return (
        image.has_transparency_data and image.convert("LA").getchannel("A").getextrema()[0] != 255
    )


def _digest(image: Image.Image) -> str:
    return hashlib.sha256(f"{image.mode}{image.size}".encode() + image.tobytes()).hexdigest()
