"""Each reader's performance in each arm of a study, and how it moves when a case is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from foveal.stats.arrays import Array


@dataclass(frozen=True)
class Readings:
    """Made from answers of the shape (arms, readers, cases), with NaN where there is none."""

    #: (arms, readers). NaN where the answers give no value.
    values: Array
    #: (arms, readers, cases). The value, less the value without that case: the jackknife.
    moves: Array
    #: (arms, readers, cases). Whether there is an answer.
    answered: Array
    #: (kinds, cases). The kinds of case that a value needs: one, or for an AUROC two.
    kinds: Array
    #: (cases). Each case's patient, numbered from 0. None if each case is a patient of its own.
    patients: Array | None = None

    def of(self, arms: Sequence[int], readers: ArrayLike | None = None) -> "Readings":
        """Return only these arms, and only the readers whose flag is set."""
        kept = np.ones(self.values.shape[1], bool) if readers is None else np.asarray(readers)
        own = np.ix_(np.asarray(arms), kept)
        return replace(
            self, values=self.values[own], moves=self.moves[own], answered=self.answered[own]
        )

    @property
    def has_value(self) -> Array:
        return ~np.isnan(self.values)

    @property
    def cases_read(self) -> Array:
        """Tell for (arms, cases) whether a reader with a value in that arm answered the case."""
        return np.asarray((self.answered & self.has_value[..., None]).any(axis=1))

    @property
    def fewest_patients(self) -> int:
        """Return the fewest patients that were read in one arm."""
        return int(np.count_nonzero(self._by_patient(self.cases_read), axis=1).min())

    @property
    def fewest_of_a_kind(self) -> int:
        """Return the fewest patients with a case of one kind in one arm."""
        of_a_kind = self._by_patient(self.cases_read[:, None] & self.kinds)
        return int(np.count_nonzero(of_a_kind, axis=2).min())

    @property
    def deviations(self) -> Array:
        """Return the jackknife over patients. The product of two, summed, is their covariance.

        It is exact, but for the AUROC of a patient with both classes, where it is of first order.
        """
        moves = self.moves if self.patients is None else sum(map(self._patients_moves, self.kinds))
        read = np.count_nonzero(self._by_patient(self.cases_read.sum(axis=0)))
        return np.asarray(moves * np.sqrt(1 - 1 / read))

    def _patients_moves(self, kind: Array) -> Array:
        """Return how a value moves without all of a patient's cases of this kind."""
        counts = (own := self.answered & kind).sum(axis=2, keepdims=True)
        total = self._by_patient(self.moves * kind) * np.maximum(counts - 1, 1)
        return np.asarray(total / np.maximum(counts - self._by_patient(own), 1))

    def _by_patient(self, values: Array) -> Array:
        return values if self.patients is None else sums_by_patient(values, self.patients)


def sums_by_patient(values: Array, patients: Array) -> Array:
    """Sum the last axis, which has the cases, within each patient. Patients count from 0."""
    order = np.argsort(patients, kind="stable")
    starts = np.searchsorted(patients[order], np.arange(patients.max() + 1))
    return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float)


def mean_readings(outcomes: Array) -> Readings:
    """Return the mean over cases. For an accuracy, an outcome is 1 if right and 0 if wrong."""
    answered = ~np.isnan(outcomes)
    counts = answered.sum(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"):
        means = np.nansum(outcomes, axis=2, keepdims=True) / counts
    moves = np.where(answered, (outcomes - means) / np.maximum(counts - 1, 1), 0)
    return Readings(means[..., 0], moves, answered, np.ones((1, outcomes.shape[2]), bool))


def auroc_readings(scores: Array, is_positive: Array) -> Readings:
    """Return how often a positive case scores above a negative one. Ties count half.

    It is the mean of either class's placements, so the jackknife needs no second pass.
    """
    answered = ~np.isnan(scores)
    values, moves = np.full(scores.shape[:2], np.nan), np.zeros(scores.shape)
    for cell in np.ndindex(values.shape):
        positive, negative = answered[cell] & is_positive, answered[cell] & ~is_positive
        if positive.any() and negative.any():
            own = scores[cell]
            wins = _share_below(own[positive], own[negative])
            losses = 1 - _share_below(own[negative], own[positive])
            values[cell] = wins.mean()
            moves[cell][positive] = (wins - wins.mean()) / max(len(wins) - 1, 1)
            moves[cell][negative] = (losses - wins.mean()) / max(len(losses) - 1, 1)
    return Readings(values, moves, answered, np.array([is_positive, ~is_positive]))


def _share_below(scores: Array, others: Array) -> Array:
    ordered = np.sort(others)
    places = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return places / (2 * len(others))
