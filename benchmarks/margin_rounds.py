"""Do the margin test's rounds keep its error rates, and its advice? The margins are synthetic.

python benchmarks/margin_rounds.py [TRIALS]

Each trial draws the margins of 200 patients. Patients differ twice as much as a map does within a
patient. One control is as good as a useless method and the others are far behind, which is the
hardest case for the test. A useful method leads that control by the given amount.

Targets: a useless method is called faithful in at most 5% of the trials, and 95% of the intervals
hold the truth, both within the simulation's error.
"""

import sys

import numpy as np
import pandas as pd

from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.stopping import in_rounds, looks
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.rounds import rounds

TRIALS, PATIENTS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, 200
CASES = [0], [0, 0, 0], [0.4, 0.2, 0], [1.5, 1.4, 1.3, 1.2, 0]
CONTROLS = dict(zip(IMAGE_CONTROLS, (0, -2, -2, -3), strict=True))
PLANNED = pd.DataFrame({"patient": range(PATIENTS), "round": 0})
for number, part in enumerate(rounds(PATIENTS)):
    PLANNED.iloc[part, 1] = number


def best(test):
    return max(filter(test.is_faithful, test.methods), key=test.margin, default=None)


def trial(truth, rng):
    values = rng.normal([*truth.values()], 1, (PATIENTS, len(truth)))
    wide = pd.DataFrame(values + rng.normal(0, 2, (PATIENTS, 1)), columns=[*truth])
    rows = wide.reset_index(names="row").melt("row", var_name="method", value_name="margin")
    compared = ComparedMethods([*truth], IMAGE_CONTROLS, 0, 0)

    def measure(images, keys):
        return rows[rows["row"].isin(images) & rows.method.isin(keys)]

    found = in_rounds(PLANNED, [(PLANNED, ())], compared, measure)
    test = MarginTest(found.assign(patient=found["row"]), compared, looks(PLANNED))
    full = MarginTest(rows.assign(patient=rows["row"]), compared)
    ours, theirs = best(test), best(full)
    leads = {key: test.lead(key, "center") for key in test.methods}
    ends = {key: test.margin(key)[1:] for key in truth}
    return {
        "useless passes": any(test.is_faithful(key) for key in test.methods if not truth[key]),
        "the same with all": any(full.is_faithful(key) for key in test.methods if not truth[key]),
        "same or as good": ours == theirs
        or bool(ours and theirs and full.lead(theirs, ours).low <= 0),
        "leads covered": np.mean([one.low < truth[key] < one.high for key, one in leads.items()]),
        "margins covered": np.mean([low < truth[key] < high for key, (low, high) in ends.items()]),
        "passes": len(found) / len(rows),
    }


rng = np.random.default_rng(0)
for leads in CASES:
    truth = {f"method {number}": lead for number, lead in enumerate(leads)} | CONTROLS
    shares = pd.DataFrame(trial(truth, rng) for _ in range(TRIALS)).mean()
    print(f"Leads of {leads}:", ", ".join(f"{k} {v:.1%}" for k, v in shares.items()), flush=True)
