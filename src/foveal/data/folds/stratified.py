"""Stratified splits that never divide a patient."""

import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from foveal.errors import raise_all
from foveal.stats.arrays import Array

#: How far a held-out share may miss the asked one, as a part of it, before a nearer one is sought.
_TOLERANCE = 0.25


@dataclass(frozen=True)
class Population:
    """What a split needs to know of each image. `rows` are the images to divide."""

    labels: Array
    groups: Array
    strata: Array

    def divide(self, rows: Array, parts: int, seed: int) -> list[Array]:
        """Return parts of about equal size and mix of strata, with every class in each."""
        from sklearn.model_selection import StratifiedGroupKFold

        self._require_patients(rows, parts)
        splitter = StratifiedGroupKFold(parts, shuffle=True, random_state=seed)
        for strata in (self.strata, self.labels):
            if np.unique(strata[rows], return_counts=True)[1].max() < parts:
                continue
            with warnings.catch_warnings(action="ignore"):  # about strata smaller than `parts`
                splits = splitter.split(rows, strata[rows], self.groups[rows])
                divided = [rows[held] for _, held in splits]
            if all(set(self.labels[part]) == set(self.labels[rows]) for part in divided):
                return divided
        return self._deal(rows, parts, seed)

    def hold_out(self, rows: Array, share: float, seed: int) -> tuple[Array, Array]:
        """Return the rest and the held-out rows.

        More is held out if a class would otherwise be absent.
        """
        labels, groups = self.labels[rows], self.groups[rows]
        patients = {label: len(np.unique(groups[labels == label])) for label in np.unique(labels)}
        raise_all(
            [
                f"The class '{label}' has 1 patient among a fold's training images, so none can be "
                "held out for validation. Add patients, or name the class in leave_out."
                for label, count in patients.items()
                if count < 2
            ]
        )
        most = min(*patients.values(), 50)
        nearest = max(Fraction(share).limit_denominator(most), Fraction(1, most))
        # Equal parts balance the masks too, but a rare class allows only a few, large ones.
        picked = self._pick(rows, share, seed)
        miss = abs(len(picked) / len(np.unique(groups)) - share)
        if abs(nearest - share) - miss > _TOLERANCE * share:
            held = rows[np.isin(groups, picked)]
        else:
            parts = self.divide(rows, nearest.denominator, seed)
            held = np.sort(np.concatenate(parts[: nearest.numerator]))
        return np.setdiff1d(rows, held), held

    def _pick(self, rows: Array, share: float, seed: int) -> list[int]:
        """Pick this share of each class's patients, and at least one.

        Each class keeps one to learn.
        """
        rng = np.random.default_rng(seed)
        labels, groups = self.labels[rows], self.groups[rows]
        classes = sorted((set(groups[labels == c]) for c in np.unique(labels)), key=len)
        spared = {rng.choice(sorted(members)) for members in classes}
        picked: set[int] = set()
        for members in classes:
            lacking = max(1, round(share * len(members))) - len(members & picked)
            picked.update(rng.permutation(sorted(members - picked - spared))[: max(0, lacking)])
        return sorted(picked)

    def _deal(self, rows: Array, parts: int, seed: int) -> list[Array]:
        """Deal patients like cards, rarest class first, where balancing starved a part."""
        rng = np.random.default_rng(seed)
        labels, groups = self.labels[rows], self.groups[rows]
        part_of: dict[int, int] = {}
        for members in sorted((np.unique(groups[labels == c]) for c in np.unique(labels)), key=len):
            held = np.bincount([part_of[g] for g in members if g in part_of], minlength=parts)
            for group in rng.permutation([g for g in members if g not in part_of]):
                part_of[group] = int(held.argmin())
                held[part_of[group]] += 1
        assigned = np.array([part_of[group] for group in groups])
        return [rows[assigned == part] for part in range(parts)]

    def _require_patients(self, rows: Array, parts: int) -> None:
        labels, groups = self.labels[rows], self.groups[rows]
        raise_all(
            [
                f"The class '{label}' has {patients} patient(s), too few to divide into {parts} "
                "parts. Add patients, name the class in leave_out, or use fewer folds."
                for label in np.unique(labels)
                if (patients := len(np.unique(groups[labels == label]))) < parts
            ]
        )
