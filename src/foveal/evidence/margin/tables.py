"""From each image's margins to the test: does a method beat all four controls?"""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from foveal.evidence.cost import PASSES
from foveal.evidence.means import MIN_PATIENTS, UNBEATEN, ComparedMethods, by_patient
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.options import Options
from foveal.stats.significance import ALPHA, size_for_power, t_interval, t_test
from foveal.store.columns import flag, integer, number, optional, p_values, text, with_interval
from foveal.store.common_columns import DATASET, KIND, METHOD, MODEL, N_PATIENTS, ROW, TESTED_IMAGE
from foveal.store.tables import Table

#: The shares of a map's top pixels that are kept, and removed.
SHARES = (0.05, 0.15)
#: Beyond so many patients, no lead is in sight.
MOST_NEEDED = 5000


class MarginSettings(Options):
    #: The most patients of each data set. One image of each is tested.
    patients: PositiveInt = 200


_MARGIN = number("margin", "log-odds", "With only the top pixels, less without them")
MARGIN_COLUMNS = (
    *(MODEL, DATASET, METHOD, KIND, *with_interval(_MARGIN), N_PATIENTS),
    UNBEATEN,
)
PATIENTS_NEEDED = integer(
    "patients_needed", "patients", "How many would confirm its leads at 80% power, if any would"
)
_DIFFERENCE = with_interval(
    number("difference", "log-odds", "The method's margin less the other's")
)
MEASURED = Table("margins", "image and method", ROW, METHOD, _MARGIN, PASSES)
MARGIN = Table(
    "margin",
    "model, data set and method",
    *MARGIN_COLUMNS,
    *p_values("p", "The largest of four one-sided paired t-tests, one against each control"),
    flag("faithful", f"`p_holm` is under {ALPHA}, on {MIN_PATIENTS} patients or more"),
    PATIENTS_NEEDED,
)
MARGIN_CONTROLS = Table(
    "margin_controls",
    "method and control",
    *(MODEL, DATASET, METHOD, text("control", "The control"), *_DIFFERENCE),
    *p_values("p", "A one-sided paired t-test"),
)
MARGIN_PAIRS = Table(
    "margin_pairs",
    "pair of methods",
    *(MODEL, DATASET, METHOD, text("other", "The other method"), *_DIFFERENCE),
)
MARGIN_IMAGES = Table(
    "margin_images", "image and method", *TESTED_IMAGE, METHOD, _MARGIN, *optional(PASSES)
)


class MarginTest:
    """`rows` hold a `margin` for each `patient`, image `row` and `method`, the controls too."""

    def __init__(self, rows: pd.DataFrame, compared: ComparedMethods) -> None:
        self.compared = compared
        self.margins = pd.DataFrame(
            {key: by_patient(own, ["margin"]).margin for key, own in compared.split(rows).items()}
        )
        self.methods = [key for key in self.margins if key not in compared.controls]

    def against_controls(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"method": key, "control": control}
            | self._difference(key, control)
            | {"p": t_test(self._leads(key)[control].to_numpy(), alternative="greater")}
            for key, control in product(self.methods, IMAGE_CONTROLS)
        )
        for _, own in table.groupby("control"):
            table.loc[own.index, "p_holm"] = self.compared.corrected(own.method, own.p)
        return table

    def pairs(self) -> Iterator[dict[str, object]]:
        for key, other in permutations(self.methods, 2):
            yield {"method": key, "other": other} | self._difference(key, other)

    def summary(self) -> Iterator[dict[str, object]]:
        tests, count = self.against_controls(), len(self.margins)
        largest = tests.groupby("method").p.max().reindex(self.margins.columns)
        corrected = self.compared.corrected(largest.index, largest)
        distinct = len({self.compared.same_as.get(key, key) for key in self.methods})
        for (key, p), p_holm in zip(largest.items(), corrected, strict=True):
            own, needed = tests[tests.method == key], np.nan
            faithful = bool(p_holm < ALPHA) and count >= MIN_PATIENTS
            # The weakest lead is the one that failed, even if its own correction is milder.
            unbeaten = own.control[~(own.p_holm < ALPHA) | (own.p == p) | (count < MIN_PATIENTS)]
            if len(own) and not faithful:
                least = max(count + 1, MIN_PATIENTS)
                leads = self._leads(key).to_numpy()
                needed = size_for_power(leads, ALPHA / distinct, least, MOST_NEEDED)
            margin, low, high = t_interval(self.margins[key].to_numpy())
            yield self.compared.named(key) | {
                **{"margin": margin, "low": low, "high": high, "n_patients": count},
                "unbeaten_controls": "" if faithful else ";".join(unbeaten),
                **{"p": p, "p_holm": p_holm, "faithful": faithful, "patients_needed": needed},
            }

    def _leads(self, key: str) -> pd.DataFrame:
        return self.margins[list(IMAGE_CONTROLS)].rsub(self.margins[key], axis=0)

    def _difference(self, key: str, other: str) -> dict[str, float]:
        found = t_interval((self.margins[key] - self.margins[other]).to_numpy())
        return dict(zip(("difference", "low", "high"), found, strict=True))
