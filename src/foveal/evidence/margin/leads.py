"""From each image's margins to the test: does a method beat all four controls?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy import special

from foveal.evidence.means import MIN_PATIENTS, ComparedMethods
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.rounds import error_share
from foveal.stats.arrays import Array
from foveal.stats.significance import ALPHA, size_for_power, t_interval, t_test

#: Beyond so many patients, no lead is in sight.
MOST_NEEDED = 5000


@dataclass(frozen=True)
class Lead:
    """One map's margin less another's, on the patients that both were tested on."""

    difference: float
    #: The interval and the one-sided p-value hold whenever the test was stopped.
    low: float
    high: float
    p: float
    n_patients: int
    #: The share of the planned images that it rests on.
    done: float
    #: The p-value of a plain t-test, which does not allow for stopping.
    plain_p: float

    @property
    def cells(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("difference", "low", "high", "n_patients")}


class MarginTest:
    """`rows` hold a `margin` for each `patient`, image `row` and `method`, the controls too.

    `looks` are the numbers of images after each planned round. A map may end at any of them.
    """

    def __init__(
        self, rows: pd.DataFrame, compared: ComparedMethods, looks: Sequence[int] = ()
    ) -> None:
        wide = rows.pivot_table("margin", ["patient", "row"], "method")
        self._margins = {key: wide[key].to_numpy() for key in compared.keys if key in wide}
        self._patients = pd.factorize(wide.index.get_level_values("patient"))[0]
        self._leads: dict[tuple[str, str], Lead] = {}
        self.compared, self.looks = compared, list(looks) or [len(wide)]
        self.methods = [key for key in self._margins if key not in compared.controls]

    def lead(self, key: str, other: str) -> Lead:
        if (key, other) not in self._leads:
            by_image = self._margins[key] - self._margins[other]
            count, values = int(np.isfinite(by_image).sum()), self._by_patient(by_image)
            share, p = error_share(count, self.looks), t_test(values, alternative="greater")
            found = *t_interval(values, 1 - share * ALPHA), float(np.minimum(p / share, 1))
            self._leads[key, other] = Lead(*found, len(values), count / self.looks[-1], p)
        return self._leads[key, other]

    def margin(self, key: str) -> tuple[float, float, float]:
        """Return a map's margin and its interval.

        Patients differ far more than maps do, so means over different patients cannot be compared.
        A map that ended early gets the anchor's margin, plus its own lead over the anchor.
        """
        own, anchor = self._margins[key], self._margins[self._anchor]
        share = error_share(np.isfinite(own).sum(), self.looks)
        if not (later := np.isnan(own) & np.isfinite(anchor)).any():
            return t_interval(self._by_patient(own), 1 - share * ALPHA)
        leads, rest = self._by_patient(own - anchor), self._by_patient(anchor, later)
        weight = len(leads) / (len(leads) + len(rest))
        first = leads + weight * self._by_patient(anchor, ~later)
        spread = self._by_patient(anchor).var(ddof=1)
        error = np.sqrt(first.var(ddof=1) / len(first) + (1 - weight) ** 2 * spread / len(rest))
        half = special.stdtrit(len(first) - 1, 1 - share * ALPHA / 2) * error
        margin = self._by_patient(anchor).mean() + leads.mean()
        return margin, margin - half, margin + half

    def count(self, key: str) -> int:
        """Return on how many patients a map was tested."""
        return len(self._by_patient(self._margins[key]))

    @cached_property
    def p(self) -> dict[str, float]:
        """Return each method's largest p-value against a control."""
        return {key: max(self.lead(key, one).p for one in IMAGE_CONTROLS) for key in self.methods}

    @cached_property
    def p_holm(self) -> dict[str, float]:
        return dict(zip(self.p, self.compared.corrected(self.p, self.p.values()), strict=True))

    @cached_property
    def distinct(self) -> int:
        return len({self.compared.same_as.get(key, key) for key in self.methods})

    def is_faithful(self, key: str) -> bool:
        return bool(self.p_holm.get(key, 1) < ALPHA) and self.count(key) >= MIN_PATIENTS

    def against_controls(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"method": key, "control": control, "p": self.lead(key, control).p}
            | self.lead(key, control).cells
            for key, control in product(self.methods, IMAGE_CONTROLS)
        )
        for _, own in table.groupby("control"):
            table.loc[own.index, "p_holm"] = self.compared.corrected(own.method, own.p)
        return table

    def pairs(self) -> Iterator[dict[str, object]]:
        for key, other in permutations(self.methods, 2):
            lead = self.lead(key, other)
            yield {"method": key, "other": other, "stopped": lead.done < 1} | lead.cells

    def summary(self) -> Iterator[dict[str, object]]:
        tests = self.against_controls()
        for key in self._margins:
            own, p, count = tests[tests.method == key], self.p.get(key, np.nan), self.count(key)
            faithful, needed = self.is_faithful(key), np.nan
            # The weakest lead is the one that failed, even if its own correction is milder.
            unbeaten = own.control[~(own.p_holm < ALPHA) | (own.p == p) | (count < MIN_PATIENTS)]
            if len(own) and not faithful:
                leads = (self._margins[key] - self._margins[one] for one in IMAGE_CONTROLS)
                sizes = max(count + 1, MIN_PATIENTS), MOST_NEEDED
                table = pd.concat([pd.Series(self._by_patient(one)) for one in leads], axis=1)
                needed = size_for_power(table.to_numpy(), ALPHA / self.distinct, *sizes)
            margin, low, high = self.margin(key)
            yield self.compared.named(key) | {
                **{"margin": margin, "low": low, "high": high, "n_patients": count},
                "unbeaten_controls": "" if faithful else ";".join(unbeaten),
                **{"p": p, "p_holm": self.p_holm.get(key, np.nan), "faithful": faithful},
                "patients_needed": needed,
                "stopped": bool(np.isfinite(self._margins[key]).sum() < self.looks[-1]),
            }

    @cached_property
    def _anchor(self) -> str:
        """Return the best of the methods that were tested longest."""
        own = {key: self._margins[key] for key in self.methods}
        return max(own, key=lambda key: (np.isfinite(own[key]).sum(), np.nanmean(own[key])))

    def _by_patient(self, values: Array, among: Array | bool = True) -> Array:
        """Return the mean of each patient who has a value."""
        known = np.isfinite(values) & among
        sums, counts = (np.bincount(self._patients[known], w) for w in (values[known], None))
        return sums[counts > 0] / counts[counts > 0]
