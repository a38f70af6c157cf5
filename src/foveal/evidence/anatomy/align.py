"""`foveal.align`: the anatomy test on arrays."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foveal.errors import FovealError
from foveal.evidence.anatomy.alignment import Contrast, Overlap, contrast, summarize
from foveal.evidence.anatomy.overlap import Readers, measure_overlap
from foveal.evidence.focus.rule import FocusRule
from foveal.stats.arrays import Array


@dataclass(frozen=True)
class Alignment(Overlap):
    """The result of `foveal.align`. Its p-values are unadjusted, and NaN where there is no test."""

    n_empty_masks: int
    verdict: str
    controls: dict[str, Contrast]
    unbeaten_controls: tuple[str, ...]
    per_image: pd.DataFrame = field(repr=False, compare=False)


def align(
    maps: ArrayLike,
    masks: ArrayLike,
    *,
    valid: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    top: float = 0.05,
    ties: str = "share",
    controls: Mapping[str, ArrayLike] | None = None,
    draws: int = 2000,
    seed: int = 0,
) -> Alignment:
    """Test whether heatmaps focus on a structure, and on each eye's own structure.

    Args:
        maps: (N, H, W). Only the order of a map's pixels matters.
        masks: (N, H, W) as booleans, coverage in [0, 1], or integers up to 255. Images whose
            mask is empty are left out and counted.
        valid: (N, H, W) or (H, W): the field of view or the tissue.
        patients: One id per image. By default each image is a patient.
        strata: One value or row per image. Maps are compared only with masks of their stratum,
            so give all that a map and a mask could share: data set, eye side, label and model.
        top: The share of pixels that make up the focus.
        ties: `"share"` divides the remaining weight among pixels tied at the cut; `"keep"`
            takes them all in.
        controls: Maps of the same images to compare with, by name.
        draws, seed: Of the bootstrap.
    """
    if not 0 < top < 1 or ties not in ("share", "keep"):
        raise FovealError("top must be a fraction such as 0.05, and ties 'share' or 'keep'.")
    own = _stack("maps", maps)
    count = own.shape[0]
    others = {n: _stack(f"control '{n}'", c, own.shape) for n, c in (controls or {}).items()}
    coverage = _coverage(drawn := _stack("masks", masks, own.shape))
    images = pd.DataFrame(
        {
            "row": np.arange(count),
            "patient": _numbered("patients", patients, np.arange(count)),
            "stratum": _numbered("strata", strata, np.zeros(count, int)),
            "empty": own.lows == own.highs,
        }
    )[drawn.highs > 0]
    if images.empty:
        raise FovealError("Every mask is empty, so there is no structure to test.")
    read = Readers(
        maps=lambda i: np.stack([stack.images[i] for stack in (own, *others.values())]),
        masks=lambda i: coverage(i)[None],
        valid=None if valid is None else _valid_area(valid, own.shape),
    )
    numbers = [str(number) for number in range(1 + len(others))]
    rule = FocusRule.model_validate({"top": top, "ties": ties})
    rows = measure_overlap(images, read, methods=numbers, structures=[""], rule=rule)
    mine, *theirs = (rows[rows.method == number] for number in numbers)
    tests = summarize(mine, draws=draws, seed=seed)
    contrasts = {
        name: contrast(mine, control, draws=draws, seed=seed)
        for name, control in zip(others, theirs, strict=True)
    }
    return Alignment(
        **asdict(tests),
        n_empty_masks=count - len(images),
        verdict=tests.judge(tests.p_paired_t, tests.p_valid_area, tests.p_other_patients),
        controls=contrasts,
        unbeaten_controls=tuple(name for name, c in contrasts.items() if not c.is_won(c.p)),
        per_image=mine.drop(columns=["method", "structure", "patient", "stratum"]).set_index("row"),
    )


@dataclass(frozen=True)
class _Stack:
    """The caller's images, which are never copied whole, with each one's extreme values."""

    images: Array | list[Array]
    shape: tuple[int, ...]
    lows: Array
    highs: Array


def _stack(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> _Stack:
    if isinstance(values, list | tuple):
        images: Array | list[Array] = [np.asarray(image) for image in values]
        if len(sizes := {image.shape for image in images}) > 1:
            raise FovealError(f"{name} must all have one shape, and they have {sorted(sizes)}.")
        own = (len(images), *next(iter(sizes), ()))
    else:
        own = (images := np.asarray(values)).shape
    if len(own) != 3 or 0 in own or own != (shape or own):
        wanted = f"the maps' shape {shape}" if shape else "the shape (images, height, width)"
        raise FovealError(f"{name} must have {wanted}, not {own}.")
    extremes = np.array([(image.min(), image.max()) for image in images])
    if not np.isfinite(extremes).all():
        raise FovealError(f"{name} must not contain NaN or infinite values.")
    return _Stack(images, own, *extremes.T)


def _coverage(stack: _Stack) -> Callable[[int], Array]:
    """Return a function from an image's position to its mask in [0, 1]."""
    masks, lowest, peak = stack.images, stack.lows.min(), stack.highs.max()
    if lowest < 0 or peak > 255 or 1 + 1e-4 < peak < 16:
        raise FovealError(
            f"Masks must be booleans, or range from 0 to 1 or 0 to 255; these range from "
            f"{lowest} to {peak}. For numbered structures, pass one, such as masks == 2."
        )
    if peak < 16:
        return lambda i: masks[i]
    if all(((mask == 0) | (mask == 1) | (mask == peak)).all() for mask in masks):
        return lambda i: masks[i] > 0
    # Each by itself, since pooled data sets mix 0/1 with 0/255.
    return lambda i: masks[i] / np.float64(255 if stack.highs[i] > 1 else 1)


def _valid_area(valid: Any, shape: tuple[int, ...]) -> Callable[[int], Array]:
    is_for_all = np.ndim(valid[:1] if isinstance(valid, list | tuple) else valid) == 2
    stack = [np.asarray(valid)] * shape[0] if is_for_all else valid
    coverage = _coverage(_stack("valid", stack, shape))
    return lambda i: coverage(i) > 0.5


def _numbered(name: str, values: ArrayLike | None, default: Array) -> Array:
    if values is None:
        return default
    table = pd.DataFrame(np.asarray(values, dtype=object))
    if len(table) != len(default):
        raise FovealError(f"{name} has {len(table)} entries for {len(default)} images.")
    if name == "patients" and table.isna().any(axis=None):
        raise FovealError("patients has missing entries. Give each such image an id of its own.")
    return table.astype(str).groupby(list(table), dropna=False).ngroup().to_numpy()
