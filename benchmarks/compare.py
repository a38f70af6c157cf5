"""How often does one of several equal models get called better? The target is at most 6%.

    python benchmarks/compare.py [RUNS]

All scores are synthetic. Each patient has two eyes, whose errors correlate at 0.8. The models'
errors correlate at 0.5.
"""

import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from foveal.findings.comparison.pair import SharedSet
from foveal.tasks import Classes, Ordinal, Regression

TWO = Classes(("normal", "sick"), "sick")
GRADES = Ordinal(tuple("0123"), grades=tuple("0123"))
NUMBER = Regression(("age",))


def errors(rng, patients, models=2):
    """Return the errors of each model, with two eyes a patient."""
    parts = 0.8**0.5 * rng.normal(size=(models + 1, patients, 1))
    parts = (parts + 0.2**0.5 * rng.normal(size=(models + 1, patients, 2))).reshape(models + 1, -1)
    return (parts[1:] + parts[0]) / 2**0.5


def two_classes(rng, patients, sick, gap, models=2):
    truth = np.repeat(np.arange(patients) < sick, 2).astype(int)
    for error in errors(rng, patients, models):
        z = gap * (truth - 0.5) + error
        yield TWO, np.array(TWO.outputs)[truth], expit(np.c_[-z, z])


def grades(rng, patients):
    truth = np.repeat(np.arange(patients) % 4, 2)
    for error in errors(rng, patients):
        yield GRADES, truth.astype(str), expit((truth + 0.8 * error)[:, None] - [0.5, 1.5, 2.5])


def number(rng, patients):
    truth = np.repeat(rng.normal(size=patients), 2)
    for error in errors(rng, patients):
        yield NUMBER, truth.astype(str), (truth + 0.8 * error)[:, None]


def has_winner(models):
    """Say whether the best beats all the others, and whether any model beats another."""
    frames = []
    for task, labels, outputs in models:
        rows = pd.DataFrame(outputs, columns=task.columns[: outputs.shape[1]])
        patients = (rows.index // 2).astype(str)
        frames.append(rows.assign(label=labels, predicted=task.predict(outputs), patient=patients))
    pairs = list(combinations(range(len(frames)), 2))
    winners = [
        {"a": a, "b": b}.get(SharedSet(frames[a], frames[b], task, len(pairs)).better)
        for a, b in pairs
    ]
    wins = Counter(winner for winner in winners if winner is not None)
    return len(frames) - 1 in wins.values(), bool(wins)


CASES = {
    "Two classes, 20 patients, 10 sick, AUROC 0.76": (two_classes, 20, 10, 1.0),
    "Two classes, 60 patients, 6 sick, AUROC 0.92": (two_classes, 60, 6, 2.0),
    "Two classes, 100 patients, 50 sick, AUROC 0.86": (two_classes, 100, 50, 1.5),
    "Four grades, 40 patients": (grades, 40),
    "A number, 40 patients": (number, 40),
    "Three models, 60 patients, 30 sick, AUROC 0.76": (two_classes, 60, 30, 1.0, 3),
    "Five models, the same": (two_classes, 60, 30, 1.0, 5),
}

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    for name, (models, *settings) in CASES.items():
        rng = np.random.default_rng(0)
        best, some = np.mean([has_winner(models(rng, *settings)) for _ in range(runs)], axis=0)
        print(f"{name}: {best:.1%} of {runs}, and in some pair {some:.1%}", flush=True)
