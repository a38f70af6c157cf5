"""The two questions about a cue: does it predict the label, and does the model use it?"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.shortcuts.tables import LEAST_ON_A_SIDE, PREDICTS
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.classification import auroc_within
from foveal.stats.distributions import normal_quantile
from foveal.stats.shared_members import shared_members_interval
from foveal.stats.significance import ALPHA

_FOLDS, _FEW_FEATURES = 5, 4
Interval = Callable[..., tuple[float, float, float]]


def testable_classes(images: pd.DataFrame) -> list[str]:
    """Return the classes with enough patients in and outside them. Of two, one stands for both."""
    names = sorted(images.side.unique())
    return [
        name
        for name in (names[:1] if len(names) == 2 else names)
        if min(images.group[(images.side == name) == i].nunique() for i in (0, 1))
        >= LEAST_ON_A_SIDE
    ]


def predicts_label(
    features: Array, images: pd.DataFrame, *, draws: int, seed: int
) -> dict[str, float]:
    """Return the cue's largest AUROC for a side, with an interval that allows for that choice."""
    names = [column.name for column in PREDICTS]
    if not (classes := testable_classes(images)):
        return dict.fromkeys(names, np.nan)
    truth = np.column_stack([images.side == name for name in classes])
    patients = images.sample(frac=1, random_state=seed).sort_values("side", kind="stable").group
    fold = pd.Index(patients.unique()).get_indexer(images.group) % _FOLDS
    scores = _held_out_scores(features.astype(float), truth, fold)

    def aurocs(weights: Array) -> Array:
        each = zip(truth.T, scores.T, strict=True)
        return np.column_stack([auroc_within(*own, fold, weights) for own in each])

    found = bootstrap(aurocs, images.group.to_numpy(), draws=draws, seed=seed)
    wider = normal_quantile(ALPHA / 2 / len(classes)) / normal_quantile(ALPHA / 2)
    ends = (found.value + wider * (end - found.value) for end in (found.low, found.high))
    return {n: float(v.max().clip(0, 1)) for n, v in zip(names, (found.value, *ends), strict=True)}


def _held_out_scores(features: Array, truth: Array, fold: Array) -> Array:
    """Score by ridge regression with a Gaussian kernel, cross-validated by patient.

    Compare its scores only within a fold. Across folds, they rank equal cues the wrong way round.
    """
    features, scores = features - features.mean(axis=0), np.zeros(truth.shape)
    if features.shape[1] <= _FEW_FEATURES:  # whitened, or brightness would drown a change of hue
        variances, axes = np.linalg.eigh(features.T @ features / len(features))
        features = features @ axes / np.sqrt(variances.clip(min=1))
    squares = np.square(features).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * features @ features.T).clip(min=0).round(6)
    np.fill_diagonal(distances, 0)
    if not distances.any():
        return scores
    kernel = np.exp(-distances / np.median(distances[distances > 0]))
    for held in (fold == number for number in range(_FOLDS)):
        own, wanted = kernel[np.ix_(~held, ~held)], truth[~held] - truth[~held].mean(axis=0)
        scores[held] = kernel[np.ix_(held, ~held)] @ np.linalg.solve(own + np.eye(len(own)), wanted)
    return scores.round(9)


def swap_interval(swaps: pd.DataFrame, images: pd.DataFrame) -> Interval:
    """Return what gives the mean of a value over these swaps, and its interval.

    The patients outside the largest class limit the degrees of freedom.
    """
    rows = swaps[["row", "same", "other"]].to_numpy()
    members = images.group.to_numpy()[images.index.get_indexer(rows.ravel())].reshape(rows.shape)
    patients = Counter(side for side, _ in set(zip(swaps.side, members[:, 0], strict=True)))
    fewer = patients.total() - max(patients.values())
    is_enough = fewer >= LEAST_ON_A_SIDE and len(set(members[:, 0])) >= MIN_PATIENTS
    return partial(shared_members_interval, members=members, df=fewer - 1 if is_enough else 0)


def reliance(swaps: pd.DataFrame, images: pd.DataFrame) -> dict[str, float]:
    """Return the reliance and the sway, their intervals and the counts, from one cue's swaps."""
    own, same, other, gap = swaps[["own", "with_same", "with_other", "gap"]].to_numpy(float).T
    interval = swap_interval(swaps, images)
    found = dict(zip(("reliance", "low", "high"), interval(same - other), strict=True))
    each = {"right_with_same": same > 0, "right_with_other": other > 0, "gap": gap}
    each["shift"] = (abs(same - own) + abs(other - own)) / 2
    found |= {name: interval(values, df=0)[0] for name, values in each.items()}
    found |= {"n": len(swaps), "n_patients": images.group[swaps.row].nunique()}
    return found | _sway(abs(same - other), abs(gap), interval)


def _sway(moved: Array, apart: Array, interval: Interval) -> dict[str, float]:
    """Return a ratio of two means, whose interval is that of its linear approximation."""
    by_image = max(interval(apart, df=0)[0], 1e-9)
    sway = interval(moved, df=0)[0] / by_image
    ends = sway + np.array(interval((moved - sway * apart) / by_image)[1:])
    found = {"sway": sway, "n_large": int((moved > by_image).sum())}
    return found | {"sway_low": float(ends.clip(min=0)[0]), "sway_high": float(ends[1])}
