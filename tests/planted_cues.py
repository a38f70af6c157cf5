"""Plant cues in images, and simulate swaps whose true reliance is known."""

import numpy as np
import pandas as pd

from foveal.data.cohort.sampling import spread_order
from foveal.evidence.rounds import GENTLY, rounds
from foveal.evidence.shortcuts.donors import with_donors
from foveal.evidence.shortcuts.estimates import predicts_label, reliance
from foveal.evidence.shortcuts.verdict import is_settled, verdict

#: The left, top, right and bottom of each mark, as shares.
MARKS = {"corner": (0.02, 0.02, 0.1, 0.1), "inside": (0.3, 0.68, 0.35, 0.73)}

#: The cells of a swapped cue that has no place.
SWAPPED = {
    "cue": "color",
    "test": "swap",
    "box": "",
    "fixed": False,
    "structure": "",
    "foreign": False,
    "sign": False,
}


def with_cue(pixels, cue):
    """A mark is a white square with a black middle. The cast tints all that is lit blue."""
    if cue == "cast":
        tint = np.array([0, 0, 50]) * (pixels.max(axis=2, keepdims=True) > 20)
        return (pixels * [0.8, 1, 1] + tint).clip(0, 255).astype(np.uint8)
    pixels, (height, width) = pixels.copy(), pixels.shape[:2]
    left, top, right, bottom = np.rint(np.multiply(MARKS[cue], [width, height] * 2)).astype(int)
    across, down = (right - left) // 3, (bottom - top) // 3
    pixels[top:bottom, left:right] = 255
    pixels[top + down : bottom - down, left + across : right - across] = 0
    return pixels


def carriers(is_sick, shares, rng):
    """Who gets the cue: exactly these shares of the sick and of the others."""
    has = np.zeros(len(is_sick), bool)
    for members, share in zip((is_sick, ~is_sick), shares, strict=True):
        own = rng.permutation(np.flatnonzero(members))
        has[own[: round(share * len(own))]] = True
    return has


def simulated_row(
    rng, *, patients, sick, shares, effect, quirk=1.0, folds=3, draws=200, stops=False
):
    """A cue's row, for patients with two images. The true reliance is `effect` times the gap in
    `shares`. Each donor's cue also moves the score by a `quirk` of its own, whatever its class.
    The disease adds 3. If it `stops`, the swaps go in rounds.
    """
    is_sick = np.repeat(np.arange(patients) < sick * patients, 2)
    has = np.repeat(rng.random(patients), 2) < np.where(is_sick, *shares)
    pull = effect * has + quirk * np.repeat(rng.normal(size=patients), 2)
    images = pd.DataFrame({"group": np.arange(2 * patients) // 2, "side": is_sick.astype(str)})
    pools = (images[images.group % folds == fold] for fold in range(folds))
    pairs = [pair for pool in pools for pair in with_donors(pool.index.to_numpy(), pool, rng)]
    swaps = pd.DataFrame(pairs, columns=["row", "same", "other"])
    sign = np.where(is_sick[swaps.row], 1, -1)
    for role in ("same", "other"):
        swaps[f"with_{role}"] = sign * pull[swaps[role]] + rng.normal(0, 0.3, len(swaps))
    swaps["gap"] = 3 + swaps.with_same - swaps.with_other
    swaps = swaps.assign(own=0.0, side=images.side[swaps.row].to_numpy())
    features = 20 * has[:, None] + rng.normal(0, 3, (len(has), 3))
    predicts, ends = predicts_label(features, images, draws=draws, seed=0), [len(swaps)]
    if stops:
        order = spread_order(images.assign(patient=images.group), ["side"], 0).index
        swaps = swaps.iloc[order.get_indexer(swaps.row).argsort()]
        ends = [part.stop for part in rounds(len(swaps), GENTLY)]
    for end in ends:
        if is_settled((row := predicts | reliance(swaps[:end], images)) | SWAPPED):
            break
    return row | verdict(row | SWAPPED)
