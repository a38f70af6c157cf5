"""Recognize a screening's patients and pictures, so that the comparison takes other ones.

Without patient ids, an image's patient is named after its folder and file. Both can be renamed,
so the pictures themselves are compared too.
"""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Self

import numpy as np
from PIL import Image

from foveal.rating.cases import Case
from foveal.rating.database import Database
from foveal.stats.arrays import Array

_THUMBNAIL = 16, 16
#: Scaling and compressing a picture move its thumbnail by no more than this many gray levels.
_TOLERANCE = 2


@dataclass(frozen=True)
class Screened:
    patients: set[str] = field(default_factory=set)
    file_names: set[str] = field(default_factory=set)
    thumbnails: list[Array] = field(default_factory=list)

    @classmethod
    def of(cls, database: Database) -> Self:
        found = cls()
        for patient, image, original in database.originals():
            found.patients.add(patient.casefold())
            found.file_names.add(PurePath(image).name)
            with Image.open(original) as picture:
                found.thumbnails.append(_thumbnail(picture))
        return found

    def other_patients(self, cases: list[Case]) -> list[Case]:
        """Return the cases of other patients. Only files named like a screened one are opened."""
        new = [case for case in cases if case.patient.casefold() not in self.patients]
        namesakes = (case for case in new if PurePath(case.image).name in self.file_names)
        renamed = {case.patient for case in namesakes if self.showed(case)}
        return [case for case in new if case.patient not in renamed]

    def showed(self, case: Case) -> bool:
        """Tell whether the screening showed this picture, under any name."""
        if not self.thumbnails:
            return False
        gaps = np.abs(np.array(self.thumbnails) - _thumbnail(case.original()))
        return bool((gaps.max(axis=(1, 2)) <= _TOLERANCE).any())


def _thumbnail(picture: Image.Image) -> Array:
    return np.asarray(picture.convert("F").resize(_THUMBNAIL, Image.Resampling.BILINEAR))
