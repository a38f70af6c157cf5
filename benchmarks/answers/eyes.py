"""Real pictures, one for each patient, with their masks. Each is read and segmented only once."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

import foveal

SIDE = 128
#: The most patients that a pool gives.
POOLS = {"odir-even": 200, "odir-odd": 200, "palm": 200, "drishti-gs": 68, "oct-kermany": 90}
BSCANS = "oct-kermany", "duke-dme"
#: No real pixel is left bluer than this, so a filter for white sees only what is planted.
MOST_BLUE = 190


@dataclass(frozen=True)
class Eye:
    patient: str
    pixels: np.ndarray
    #: The publisher's masks. Where there are none, those of the segmenter: model-labelled.
    masks: dict[str, np.ndarray]
    #: The segmenter's result for the whole picture, before anything is planted.
    found: object


@dataclass(frozen=True)
class Pools:
    data: Path
    cache: Path

    def eyes(self, pool: str, seed: int) -> Iterator[Eye]:
        """Yield one usable picture of each patient, in a seeded order."""
        patients = [rows for _, rows in self._rows(pool).groupby("patient")]
        for place in np.random.default_rng(seed).permutation(len(patients)):
            own = (self._eye(pool, row) for row in patients[place].itertuples())
            if eye := next((eye for eye in own if _is_usable(pool, eye)), None):
                yield eye

    def _folder(self, pool: str) -> Path:
        return self.data / {"palm": "anatomy/palm", "odir-even": "odir", "odir-odd": "odir"}.get(
            pool, pool
        )

    def _rows(self, pool: str) -> pd.DataFrame:
        rows = pd.read_csv(self._folder(pool) / "manifest.csv")
        if pool.startswith("odir"):
            return rows[rows.groupby("patient").ngroup() % 2 == (pool == "odir-odd")]
        if pool == "palm":  # It has no ids, and one eye of a person.
            rows = rows.dropna().rename(columns={"disc": "mask_disc"})
            return rows.assign(patient=rows.image).sample(200, random_state=0)
        if pool == "duke-dme":  # Only networks learn from it, so a patient may come again.
            return rows.assign(patient=rows.image)[::2]
        return rows

    def _eye(self, pool: str, row) -> Eye:
        path = self.cache / "eyes" / pool / f"{Path(row.image).stem}.pickle"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(_read(self._folder(pool), row, pool in BSCANS)))
        patient, pixels, masks, found = pickle.loads(path.read_bytes())
        return Eye(patient, pixels, masks, found)


def _read(folder: Path, row, is_bscan: bool) -> tuple:
    whole = np.asarray(Image.open(folder / row.image).convert("RGB"))
    (found,) = foveal.segment([whole])
    found = replace(found, masks={name: _small(mask) for name, mask in found.masks.items()})
    if found.fovea:
        found = replace(found, fovea=tuple(np.divide(found.fovea, whole.shape[1::-1]) * SIDE))
    masks = dict(found.masks)
    if hasattr(row, "mask_disc"):
        masks["disc"] = _small(np.asarray(Image.open(folder / row.mask_disc).convert("L")) > 127)
    pixels = cv2.resize(whole, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    if is_bscan:
        return str(row.patient), (pixels * (MOST_BLUE / 255)).astype(np.uint8), masks, found
    # The planted tints are greener or bluer than they are red, which a retina rarely is.
    pixels = np.minimum(np.minimum(pixels, pixels[..., :1]), np.uint8([255, 255, MOST_BLUE]))
    masks["field"] = _field(pixels)
    return str(row.patient), pixels, masks, found


def _small(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0.4


def _field(pixels: np.ndarray) -> np.ndarray:
    hull = cv2.convexHull(cv2.findNonZero((pixels[..., 0] > 20).astype(np.uint8)))
    return cv2.fillConvexPoly(np.zeros((SIDE, SIDE), np.uint8), hull, 1) > 0


def _is_usable(pool: str, eye: Eye) -> bool:
    """A sign can be planted only where its structure is known."""
    needed = ["retina"] if pool in BSCANS else ["disc", "macula"] if "odir" in pool else ["disc"]
    return all(name in eye.masks and eye.masks[name].sum() > 40 for name in needed)
