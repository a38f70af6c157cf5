"""Check each kind's truths on the model itself, without Foveal's tests."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from .cases import dealt, eyes_of, inputs, log_odds, model_of, twins
from .eyes import POOLS, Pools
from .kind import NOT_TESTED, YES, Kind


def measured(kind: Kind, pools: Pools, patients: int = 200) -> dict:
    """Score the whole pool under five deals, and draw each thing in and out of its pictures."""
    network, eyes = model_of(kind, pools), eyes_of(kind, pools, min(patients, POOLS[kind.pool]))
    cases = [case for seed in range(3001, 3006) for case in dealt(kind, eyes, seed)]
    scores, is_sick = log_odds(network, inputs(cases)), [case.is_sick for case in cases]
    pairs = [
        [log_odds(network, one) for one in twins(kind, eyes, k)] for k in range(len(kind.things))
    ]
    masks = [mask for case in cases if (mask := case.masks.get(kind.structure)) is not None]
    found = {
        "patients": len(eyes),
        "auroc": roc_auc_score(is_sick, scores),
        "balanced_accuracy": balanced_accuracy_score(is_sick, scores > 0),
        "effects": [round(float(np.mean(a - b)), 2) for a, b in pairs],
        "wrong_overlap": np.mean([kind.spoil(mask)[mask].mean() for mask in masks]),
    }
    return found | {"false": ", ".join(_false(kind, **found))}


def _false(kind: Kind, patients, auroc, balanced_accuracy, effects, wrong_overlap):
    """Yield what contradicts the kind. A truth must lie clear of the requirement that it meets."""
    meets = auroc > 0.78 and balanced_accuracy > 0.68
    fails = auroc < 0.62 or balanced_accuracy < 0.55
    if not (meets if kind.truths["accuracy"] == YES else fails):
        yield "accuracy"
    if (kind.truths.get("anatomy") == NOT_TESTED) != (auroc < 0.54):
        yield "chance"
    for thing, effect in zip(kind.things, effects, strict=True):
        is_read = thing.weight and kind.model != "constant"
        if not (abs(effect) > 1 if is_read else abs(effect) < 0.1):
            yield "what it reads"
    if wrong_overlap > 0.25:
        yield "wrong masks"
