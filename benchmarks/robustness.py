"""Simulate how often each verdict on robustness is given, for models whose truth is known.

python benchmarks/robustness.py [STUDIES [PATIENTS]]

Targets: a model that loses nothing is `fragile` under any of nine changes in at most 5% of the
studies, and one that loses 0.1 of balanced accuracy `holds` in at most 5%. Nine changes in
several rounds are slow, and get a third of the studies.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from foveal.evidence.robustness.verdict import certain_edits, costs
from foveal.evidence.rounds import FIRST_ROUND, GENTLY, rounds
from foveal.tasks import Classes

TASK = Classes(("normal", "sick"), "sick")
STUDIES = int(sys.argv[1]) if len(sys.argv) > 1 else 400
#: The patients, and the images of each.
SAMPLES = [(int(count), 1) for count in sys.argv[2:]] or [(24, 1), (24, 2), (96, 1)]
#: The balanced accuracy before and after, how far the scores agree, and the number of changes.
TRUTHS = {
    "loses nothing": (0.85, 0.85, 0.95, 9),
    "falls from 85% to 75%": (0.85, 0.75, 0.95, 1),
    "falls from 100% to 90%": (0.9999, 0.8999, 0.95, 1),
    "falls from 85% to 65%": (0.85, 0.65, 0.8, 1),
}


def predictions(sick, patient, accuracy, noise):
    scores = np.where(sick, 1, -1) * ndtri(accuracy) + noise
    label, predicted = (np.where(one, "sick", "normal") for one in (sick, scores > 0))
    columns = {"p_normal": expit(-scores), "p_sick": expit(scores)}
    return pd.DataFrame({"patient": patient, "label": label, "predicted": predicted, **columns})


def verdicts(rng, patients, eyes, before, after, agreement, changes):
    patient = np.repeat(np.arange(patients), eyes)
    sick = patient % 2 == 1

    def noise():
        """A patient's eyes share half of it."""
        return (rng.normal(size=patients)[patient] + rng.normal(size=len(patient))) / np.sqrt(2)

    own = noise()
    mixed = (agreement * own + np.sqrt(1 - agreement**2) * noise() for _ in range(changes))
    changed = {str(i): predictions(sick, patient, after, one) for i, one in enumerate(mixed)}
    untouched, how, ended = predictions(sick, patient, before, own), {"draws": 200, "seed": 0}, {}
    for part in rounds(patients, GENTLY)[:-1]:
        so_far = {e: one[one.patient < part.stop] for e, one in changed.items() if e not in ended}
        if so_far:
            ended |= {edit: so_far[edit] for edit in certain_edits(untouched, so_far, TASK, **how)}
    rows = costs(untouched, changed | ended, TASK, **how)
    return (rows.verdict == "fragile").any(), (rows.verdict == "holds").mean(), rows.n.mean()


for name, truth in TRUTHS.items():
    for patients, eyes in SAMPLES:
        rng = np.random.default_rng(0)
        studies = STUDIES // 3 if truth[-1] > 1 and patients > FIRST_ROUND else STUDIES
        found = [verdicts(rng, patients, eyes, *truth) for _ in range(studies)]
        fragile, holds, used = np.mean(found, axis=0)
        print(
            f"{name:24}{patients:3} patients x {eyes}: fragile {fragile:.1%}, holds {holds:.1%}, "
            f"{used:.0f} images used",
            flush=True,
        )
