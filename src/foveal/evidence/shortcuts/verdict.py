"""From a cue's figures to its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foveal.evidence.performance.doubt import FOR_POWER
from foveal.evidence.rounds import FIRST_ROUND
from foveal.evidence.shortcuts.tables import (
    LARGE_MOVES,
    LEAST_AUROC,
    LEAST_OF_GAP,
    LEAST_RELIANCE,
    MUCH_OF_GAP,
    MUCH_SWAY,
    MUCH_SWAY_ON_RETINA,
    SMALL_OF_GAP,
    SWAP,
    VAGUE,
)

#: The verdicts that make a cue a shortcut.
CONVICTIONS = USED, SWAYS = "used", "sways"
#: A 95% interval times this is one of 99.7%.
TO_STOP = 1.5
_STUDY_SIZES = 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000


@dataclass(frozen=True)
class Limits:
    """What a cue's figures are compared with. That depends on the model's scale, and on the cue."""

    #: A reliance above the first matters, and one within the second is small.
    least: float
    small: float
    much_sway: float
    #: No part of the eye is changed by its swap, so whatever that does is the cue's doing.
    is_foreign: bool
    #: It may be disease, so it is at most suspect.
    may_be_disease: bool
    #: It is a part of the retina and no one thing, so a model needs some of it.
    is_vague: bool

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Limits":
        is_covered = bool(row["fixed"] and row["structure"])
        is_foreign = bool(row["foreign"]) and not is_covered
        is_vague = row["test"] == SWAP and bool(
            row["cue"] in VAGUE or (row["box"] and not row["fixed"])
        )
        may_be_disease = is_vague or row["test"] != SWAP or is_covered or row["sign"]
        shares = np.array([MUCH_OF_GAP if is_vague else LEAST_OF_GAP, SMALL_OF_GAP])
        least, small = np.fmax(LEAST_RELIANCE, row["gap"] * shares)
        much_sway = MUCH_SWAY if is_foreign else MUCH_SWAY_ON_RETINA
        return cls(least, small, much_sway, is_foreign, bool(may_be_disease), is_vague)


def verdict(row: Mapping[str, Any]) -> dict[str, object]:
    """Apply the first rule that fits. A column has no sway, so none of its rules ask for one."""
    limits = Limits.of(row)
    predicts, sways = row["predicts_low"] > 0.5, row["sway_low"] > limits.much_sway
    is_calm = not (np.fmax(row["sway"], row["sway_high"]) >= limits.much_sway)
    if limits.is_foreign:  # a rare mark has little sway, and yet decides wherever it is
        is_calm = is_calm and not row["n_large"]
        # A fixed pattern is not rare, so a few large moves there may come from the swap's seam.
        sways = sways or (row["n_large"] >= LARGE_MOVES and not row["box"])
    # A large reliance shows that the cue goes with the label, in a way that its AUROC can miss.
    least = limits.least + (0 if predicts else limits.small)
    if row["low"] > least:
        found = USED
    elif sways and (limits.is_foreign or row["low"] > 0 or (predicts and row["reliance"] > 0)):
        found = SWAYS
    elif is_calm and row["predicts_high"] < LEAST_AUROC and not row["low"] > limits.least:
        found = "no-cue"
    elif is_calm and row["low"] > -limits.small and row["high"] < limits.small:
        found = "not-used"
    else:
        is_followed = sways or row["low"] > limits.least or row["high"] < -limits.least
        return {"verdict": "undetermined", "suspect": bool(is_followed)}
    if found in CONVICTIONS and limits.may_be_disease:
        return {"verdict": "undetermined", "suspect": True}
    return {"verdict": found, "suspect": False}


def _with_intervals_times(factor: float, row: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Stretch the intervals of the reliance, the sway, or `predicts_label`."""
    ends = {"reliance": "", "sway": "sway_", "predicts_label": "predicts_"}
    return dict(row) | {
        ends[name] + end: row[name] + factor * (row[ends[name] + end] - row[name])
        for name in names
        for end in ("low", "high")
    }


def is_settled(row: Mapping[str, Any]) -> bool:
    """Tell whether the swaps can stop: far wider intervals would give the same clear verdict."""
    if row["n_patients"] < FIRST_ROUND:
        return False
    if row["foreign"] and not row["box"] and verdict(row)["verdict"] not in CONVICTIONS:
        return False  # a rare mark may be yet to come
    wider = verdict(_with_intervals_times(TO_STOP, row, "reliance", "sway"))
    is_clear = wider["verdict"] != "undetermined" or (
        wider["suspect"] and Limits.of(row).may_be_disease
    )
    return bool(is_clear and wider == verdict(row))


def patients_needed(row: Mapping[str, Any]) -> float:
    """Return how many would settle an open verdict with 80% power, if its figures are true."""
    for count in (count for count in _STUDY_SIZES if count > row["n_patients"]):
        factor = FOR_POWER * np.sqrt(row["n_patients"] / count)
        then = verdict(_with_intervals_times(factor, row, "reliance", "sway", "predicts_label"))
        if then["verdict"] != "undetermined":
            return count
    return np.nan
