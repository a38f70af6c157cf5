"""Read the public sets that the shipped weights are trained on. CARD.md gives their layout."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from foveal.errors import FovealError
from foveal.segmentation.train.example import Example
from foveal.segmentation.views import resize
from foveal.stats.arrays import Array

SETS = ("idrid", "hrf", "chase-db1", "fives", "grape")
_NO_LICENSE = ("11_h", "12_h", "13_h")  # HRF photographs whose vessels here are another group's
_HELD_OUT = 8  # One patient in so many is never trained on, and serves to choose settings.
_SAME = 0.5  # Copies of a photograph correlate at 0.98 or more, and other eyes at under 0.4.


def read_sets(folder: Path) -> list[Example]:
    """Return every example that may be trained or tuned on."""
    listed = {name: list(_read_set(folder / "anatomy" / name)) for name in SETS}
    tests = [example for example, test in listed["idrid"] if test]
    centers = _without([example for example, test in listed["idrid"] if not test], tests)
    outlined = _with_foveas(_without(list(_idrid_outlines(folder / "idrid")), tests), centers)
    others = [example for name in SETS[1:] for example, _ in listed[name]]
    return [*outlined, *_without(centers, outlined), *others]


def read_picture(path: Path) -> Array:
    return np.asarray(Image.open(path).convert("RGB"))


def read_mask(path: Path) -> Array:
    return read_picture(path).max(axis=2) > 127


def _read_set(folder: Path) -> Iterator[tuple[Example, bool]]:
    """Yield each example, and whether its publisher keeps it for testing."""
    manifest = folder / "manifest.csv"
    if not manifest.is_file():
        raise FovealError(f"{manifest} is missing. The segmenter's card lists what is needed.")
    for row in pd.read_csv(manifest).to_dict("records"):
        name, disc, fovea = Path(row["image"]).stem, _point(row, "disc"), _point(row, "fovea")
        right = row["eye"] == "right" if "eye" in row else None
        traced = "vessels" in row and name not in _NO_LICENSE
        example = Example(
            picture=read_picture(folder / row["image"]),
            source=folder.name,
            name=name,
            held_out=_is_held_out(row.get("patient", name)),
            vessels=read_mask(folder / row["vessels"]) if traced else None,
            disc=disc,
            diameter=row.get("disc_diameter"),
            fovea=fovea,
            right_eye=disc.real > fovea.real if disc and fovea else right,
        )
        yield example, row.get("split") == "test"


def _idrid_outlines(folder: Path) -> Iterator[Example]:
    part = folder / "A. Segmentation"
    masks = {path.stem: path for path in part.glob("2. */*/5. Optic Disc/*_OD.tif")}
    if not masks:
        raise FovealError(f"{part} has no masks of the disc. It is IDRiD's own folder.")
    for path in sorted(part.glob("1. */*/*.jpg")):
        yield Example(
            picture=read_picture(path),
            source="idrid-outlines",
            name=path.stem,
            held_out=_is_held_out(path.stem),
            outline=read_mask(masks[f"{path.stem}_OD"]),
        )


def _point(row: dict[Any, Any], name: str) -> complex | None:
    return complex(row[f"{name}_x"] + 0.5, row[f"{name}_y"] + 0.5) if f"{name}_x" in row else None


def _is_held_out(patient: str) -> bool:
    return zlib.crc32(patient.encode()) % _HELD_OUT == 0


def _without(examples: list[Example], others: list[Example]) -> list[Example]:
    """Leave out the copies of `others`, found by their content: IDRiD's parts share no names."""
    likeness = _likeness(examples, others).max(axis=1, initial=0)
    return [example for example, alike in zip(examples, likeness, strict=True) if alike < _SAME]


def _with_foveas(examples: list[Example], marked: list[Example]) -> list[Example]:
    """Give each example the fovea of its copy among the marked ones, if it has one."""
    joined = []
    for example, likeness in zip(examples, _likeness(examples, marked), strict=True):
        twin = marked[likeness.argmax()]
        if likeness.max() > 0.9 and twin.fovea is not None:
            fovea = twin.fovea * len(example.picture) / len(twin.picture)
            example = replace(example, fovea=fovea, right_eye=twin.right_eye)
        joined.append(example)
    return joined


def _likeness(first: list[Example], second: list[Example]) -> Array:
    """Return the correlation of the fine detail, mostly vessels, in each pair of photographs."""

    def detail(example: Example) -> Array:
        green = resize(example.picture, (89, 134))[..., 1].astype(np.float32)
        inside = cv2.erode((green > 8).astype(np.uint8), np.ones((9, 9), np.uint8))
        values = ((green - cv2.blur(green, (7, 7))) * inside).ravel()
        return values / np.linalg.norm(values)

    return np.array([detail(e) for e in first]) @ np.array([detail(e) for e in second]).T
