"""From per-image overlap to the anatomy tests and a verdict. Patients are the unit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.overlap import MEASURES
from foveal.evidence.means import MIN_PATIENTS, Measured, by_patient
from foveal.stats.bootstrap import bootstrap_means
from foveal.stats.significance import ALPHA, t_test


@dataclass(frozen=True)
class Overlap:
    """The tests of one method on one structure. Ratios are fractions, as means over patients."""

    n: int
    n_patients: int
    n_empty: int
    activation_ratio: float
    activation_low: float
    activation_high: float
    activation_se: float
    structure_ratio: float
    structure_se: float
    difference_se: float
    p_paired_t: float
    valid_activation_ratio: float
    valid_area_ratio: float
    p_valid_area: float
    other_patients_ratio: float
    p_other_patients: float
    pooled_activation_ratio: float
    pooled_activation_se: float
    pooled_structure_ratio: float
    pooled_structure_se: float
    pooled_difference_se: float
    p_pooled: float
    #: The activation ratio of a perfect map.
    ceiling: float = field(default=np.nan, kw_only=True)
    #: The activation ratio as a multiple of chance: in the image, and in the valid area.
    enrichment: float = field(default=np.nan, kw_only=True)
    valid_enrichment: float = field(default=np.nan, kw_only=True)

    def judge(self, p_paired_t: float, p_valid_area: float, p_other_patients: float) -> str:
        """Return the verdict, from p-values that the caller may have corrected."""
        if self.n_patients < MIN_PATIENTS or self.n_empty > self.n / 2:
            return "undetermined"
        p, difference = p_valid_area, self.valid_activation_ratio - self.valid_area_ratio
        if np.isnan(difference):
            p, difference = p_paired_t, self.activation_ratio - self.structure_ratio
        if not p < ALPHA:
            return "no-evidence"
        if difference < 0:
            return "avoids-anatomy"
        # A focus that lies on a corner marker is on no anatomy, whatever ranks next inside.
        if not (p_paired_t < ALPHA and self.activation_ratio > self.structure_ratio):
            return "no-evidence"
        if np.isnan(p_other_patients):  # no stratum has a second patient to compare with
            return "undetermined"
        return "follows-anatomy" if p_other_patients < ALPHA else "location-only"


@dataclass(frozen=True)
class Contrast:
    """A method's activation ratio less a control's, on the images that both explain."""

    n_patients: int
    difference: float
    low: float
    high: float
    p: float

    def is_won(self, p: float) -> bool:
        return bool(self.difference > 0 and p < ALPHA)


def summarize(rows: pd.DataFrame, *, draws: int, seed: int) -> Overlap:
    """Test the rows of one method and structure. Each has `row`, `patient`, `stratum`, `empty`."""
    patients = by_patient(rows, list(MEASURES))
    means = patients.mean()
    by_unit, pooled = _ratios(patients), _ratios(rows)
    spread = bootstrap_means(by_unit, draws=draws, seed=seed)
    pooled_spread = bootstrap_means(pooled, draws=draws, seed=seed)
    within_valid = (patients.valid_activation_ratio - patients.valid_area_ratio).dropna()
    return Overlap(
        n=rows["row"].nunique(),
        n_patients=len(patients),
        n_empty=int((rows.groupby("row")["empty"].mean() >= 0.5).sum()),
        activation_ratio=means.activation_ratio,
        activation_low=spread.low[0],
        activation_high=spread.high[0],
        activation_se=spread.se[0],
        structure_ratio=means.structure_ratio,
        structure_se=spread.se[1],
        difference_se=spread.se[2],
        p_paired_t=t_test(by_unit[:, 2]),
        valid_activation_ratio=means.valid_activation_ratio,
        valid_area_ratio=means.valid_area_ratio,
        p_valid_area=t_test(within_valid.to_numpy()),
        other_patients_ratio=means.other_patients_ratio,
        p_other_patients=own_fit_p(rows),
        pooled_activation_ratio=pooled_spread.value[0],
        pooled_activation_se=pooled_spread.se[0],
        pooled_structure_ratio=pooled_spread.value[1],
        pooled_structure_se=pooled_spread.se[1],
        pooled_difference_se=pooled_spread.se[2],
        p_pooled=t_test(pooled[:, 2]),
        ceiling=means.ceiling,
        enrichment=means.activation_ratio / means.structure_ratio,
        valid_enrichment=means.valid_activation_ratio / (means.valid_area_ratio or np.nan),
    )


def contrast(method: pd.DataFrame, control: pd.DataFrame, *, draws: int, seed: int) -> Contrast:
    def images(rows: pd.DataFrame) -> Iterator[tuple[object, object]]:
        return zip(rows["row"].tolist(), np.asarray(rows.stratum), strict=True)

    of_control = dict(zip(images(control), control.activation_ratio.tolist(), strict=True))
    rivals = np.array([of_control.get(image, np.nan) for image in images(method)])
    own = Measured.of(method, ["activation_ratio"])
    gains = replace(own, values=own.values - rivals[:, None])[~np.isnan(rivals)].by_patient
    spread = bootstrap_means(gains, draws=draws, seed=seed)
    return Contrast(len(gains), spread.value[0], spread.low[0], spread.high[0], t_test(gains[:, 0]))


def _ratios(rows: pd.DataFrame) -> np.ndarray:
    activation, structure = rows.activation_ratio, rows.structure_ratio
    return np.column_stack([activation, structure, activation - structure])


def own_fit_p(rows: pd.DataFrame) -> float:
    """Does a map fit its own mask better than other patients' masks?

    Subtracting a stratum's means ties its products together: two patients get the very same
    one. So each stratum beyond the first costs a degree of freedom, as a fixed effect does.
    With C pairs of patient and stratum in S strata, the variance is multiplied by
    (C - 1) / (C - S), and there are at most C - S degrees of freedom. The test takes each
    patient's mean. If all images have the same map, p is 1.
    """
    if (rows := rows.dropna(subset="own_fit")).empty:
        return np.nan
    fits = by_patient(rows, ["own_fit"]).own_fit.to_numpy()
    cells, strata = len(rows[["patient", "stratum"]].drop_duplicates()), rows.stratum.nunique()
    return t_test(
        fits,
        alternative="greater",
        variance_factor=(cells - 1) / (cells - strata),
        df=min(len(fits) - 1, cells - strata),
    )
