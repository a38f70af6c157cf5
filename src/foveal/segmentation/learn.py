"""Learn a new structure from the pictures that have its mask, and mark it in others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import pandas as pd

from foveal.errors import FovealError
from foveal.segmentation import passes
from foveal.segmentation.anatomy import Anatomy
from foveal.segmentation.find import find_anatomy
from foveal.segmentation.network import SHIPPED, UNet, load_networks
from foveal.segmentation.train.learning import BROAD, FINE, IN_DISC, Learning, Scope
from foveal.segmentation.train.loop import fit
from foveal.segmentation.views import Window, dice, moments, resize
from foveal.stats.arrays import Array

FOLDS = 4
LEAST_PATIENTS = 5
_KEPT_SIDE = 768  # Larger pictures are shrunk, as no network sees more.
_MOSTLY = 0.8  # of the pictures must have the structure in the disc's window, to learn it there
_THIN = 0.015  # A structure under this share of the field in width needs the tracer's resolution.
_RATE = 2e-3

_OTHER_KIND = "The picture is of another kind than those that the structure was learned from."
_NOT_FOUND = "The structure was not found, though every picture that it was learned from has it."


@dataclass(frozen=True, eq=False)
class _Seen:
    """A shrunk picture, and the windows in it where a structure can be looked for."""

    picture: Array
    shape: tuple[int, int]  # of the original
    anatomy: Anatomy  # without masks
    field: Window
    disc: Window | None

    @classmethod
    def of(cls, original: Array) -> "_Seen":
        height, width = original.shape[:2]
        scale = min(1, _KEPT_SIDE / max(height, width))
        rows, columns = max(round(height * scale), 1), max(round(width * scale), 1)
        picture = resize(original, (rows, columns))
        found = find_anatomy(picture, ["disc"])
        return cls(
            picture,
            (height, width),
            replace(found, masks={}, fovea=None),
            Window.field(picture) if found.kind == "photograph" else Window(0, 0, columns, rows),
            passes.disc_window(*moments(found.masks["disc"])) if found.masks else None,
        )

    def window(self, scope: Scope) -> Window | None:
        return self.disc if scope is IN_DISC else self.field

    def in_original(self, window: Window) -> Window:
        return window.scaled(max(self.shape) / max(self.picture.shape[:2]))


@dataclass(frozen=True, eq=False)
class _Row:
    seen: _Seen
    bits: Array  # the mask at the original's size, packed
    patient: str

    @property
    def mask(self) -> Array:
        return np.unpackbits(self.bits, axis=1, count=self.seen.shape[1]).view(bool)

    @property
    def cover(self) -> Array:
        """The share of each pixel of the shrunk picture that the mask covers."""
        size = self.seen.picture.shape[1::-1]
        return cv2.resize(self.mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, kw_only=True, eq=False)
class Learned:
    """A structure that the networks of a cross-validation mark together.

    Attributes:
        dice: For each row, from the network that never saw its patient. A declined row has 0.
            A row that is rightly left empty has NaN, so that it does not raise the mean.
        mean_dice: The mean within patients, and then over them.
    """

    name: str
    patients: int
    dice: tuple[float, ...] = ()
    mean_dice: float = np.nan
    scope: Scope
    kinds: frozenset[str]
    always_there: bool
    networks: Sequence[UNet] = field(default=(), repr=False)

    @property
    def folds(self) -> int:
        return len(self.networks)

    @property
    def in_disc(self) -> bool:
        return self.scope is IN_DISC

    def mark(self, picture: Array) -> Anatomy:
        """Mark the structure in a picture of RGB bytes, or decline it."""
        return self._mark(_Seen.of(picture))

    def _mark(self, seen: _Seen) -> Anatomy:
        nothing = Anatomy(kind=seen.anatomy.kind, eye=seen.anatomy.eye)
        if nothing.kind not in self.kinds:
            return replace(nothing, declined={self.name: _OTHER_KIND})
        if (window := seen.window(self.scope)) is None:
            return replace(nothing, declined={self.name: seen.anatomy.declined["disc"]})
        chances = self.scope.chances(self.networks, seen.picture, window)
        if nothing.kind == "photograph":  # Noise in the dark surround can look like a small lesion.
            chances = chances * window.lit(seen.picture, chances.shape)
        mask = seen.in_original(window).paste(chances - 0.5, seen.shape)
        if mask.any():
            certainty = passes.expected_dice(chances, chances > 0.5)
        elif self.always_there:
            return replace(nothing, declined={self.name: _NOT_FOUND})
        else:
            certainty = float(1 - chances.max())
        return replace(nothing, masks={self.name: mask}, certainty={self.name: certainty})


def learn_structure(
    name: str,
    rows: Iterable[tuple[Array, Array, str]],
    *,
    progress: Callable[[float], None] = lambda share: None,
    effort: float = 1,
) -> Learned:
    """Learn a structure from rows of a picture, a boolean mask of its size, and a patient.

    The rows are read once. An empty mask says that the picture does not have the structure.
    `progress` gets the share that is done, and `effort` scales the length of the training.
    """
    kept = [_read(name, *row) for row in rows]
    having = [row for row in kept if row.bits.any()]
    if (count := len({row.patient for row in having})) < LEAST_PATIENTS:
        raise FovealError(
            f"Learning {name} needs its mask for at least {LEAST_PATIENTS} patients, and {count} "
            "have one that is not empty. Outline it for more of them: 20 are usually enough."
        )
    scope, folds = _choose_scope(having), _deal(kept)
    learned = Learned(
        name=name,
        patients=len(folds),
        scope=scope,
        kinds=frozenset(row.seen.anatomy.kind for row in kept),
        always_there=len(having) == len(kept),
    )
    examples = [
        (folds[row.patient], scope.example(row.seen.picture, row.cover, window))
        for row in kept
        if (window := row.seen.window(scope))
    ]
    steps, networks = max(1, round(scope.steps * effort)), []
    shares = iter(np.arange(1, FOLDS * steps + 1) / (FOLDS * steps))
    for fold in range(FOLDS):
        network = load_networks(SHIPPED)[scope.network]
        lesson = Learning([example for its, example in examples if its != fold], scope)
        fit(network, lesson, steps, rate=_RATE, seed=fold, after=lambda _: progress(next(shares)))
        networks.append(network.freeze())
    scores = [_score(replace(learned, networks=[networks[folds[r.patient]]]), r) for r in kept]
    mean = pd.Series(scores).groupby([row.patient for row in kept]).mean().mean()
    return replace(learned, networks=networks, dice=tuple(scores), mean_dice=float(mean))


def _read(name: str, picture: Array, mask: Array, patient: str) -> _Row:
    if mask.shape != picture.shape[:2]:
        raise ValueError(f"A mask of {name} is {mask.shape}, and its picture {picture.shape[:2]}.")
    return _Row(_Seen.of(picture), np.packbits(mask, axis=1), patient)


def _choose_scope(rows: Sequence[_Row]) -> Scope:
    """Learn in the disc's window what lies there, and in patches what is thin."""
    in_disc, widths = [], []
    for row in rows:
        cover, disc = row.cover, row.seen.disc
        inside = disc.grown(0.9).paste(np.ones((1, 1), np.float32), cover.shape) if disc else 0
        in_disc.append((cover * inside).sum() > 0.98 * cover.sum())
        perimeter = np.hypot(*np.gradient(np.pad(cover, 1))).sum()
        widths.append(2 * cover.sum() / perimeter / row.seen.field.side)
    if np.mean(in_disc) >= _MOSTLY:
        return IN_DISC
    return FINE if np.median(widths) < _THIN else BROAD


def _deal(rows: Sequence[_Row]) -> dict[str, int]:
    """Return each patient's fold. Those who have the structure are spread evenly."""
    patients = sorted({row.patient for row in rows})
    np.random.default_rng(0).shuffle(patients)
    having = {row.patient for row in rows if row.bits.any()}
    patients.sort(key=lambda patient: patient not in having)
    return {patient: number % FOLDS for number, patient in enumerate(patients)}


def _score(learned: Learned, row: _Row) -> float:
    marked = learned._mark(row.seen).masks.get(learned.name)
    if marked is None:
        return 0.0
    return dice(marked, row.mask) if marked.any() or row.bits.any() else np.nan
