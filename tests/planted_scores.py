"""Studies of synthetic predictions, for the answer on accuracy. No model runs."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from foveal.evidence.performance.curves import CONFUSION, confusion_table
from foveal.evidence.performance.metrics import CLASSIFICATION, all_metrics
from foveal.evidence.performance.operating_points import OPERATING_POINTS, operating_points
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.stored import DATASETS, EVALUATIONS, StoredStudy
from foveal.findings.facts import Facts
from foveal.findings.questions.accuracy import Accuracy
from foveal.tasks import Classes

TWO = Classes(("normal", "sick"), "sick")
USUAL = AccuracySettings(sensitivity=0.9, specificity=())
FOUR = Classes(("CNV", "DME", "DRUSEN", "NORMAL"))


def predicted(task, labels, probabilities, each=1):
    table = pd.DataFrame(probabilities, columns=task.columns)
    return table.assign(
        label=labels,
        predicted=task.predict(probabilities),
        patient=(table.index // each).astype(str),
        image=table.index.astype(str),
        dataset="d",
        round="",
    )


def two_classes(patients, gap, shift=0.0, *, each=1, seed=0):
    """The classes lie `gap` standard deviations apart. Unshifted, the log-odds are calibrated."""
    sick = np.repeat(np.arange(patients) % 2, each)
    z = gap * (gap * (sick - 0.5) + np.random.default_rng(seed).normal(size=len(sick))) + shift
    return predicted(TWO, np.array(TWO.outputs)[sick], expit(np.c_[-z, z]), each)


def four_classes(patients, order=(0, 1, 2, 3)):
    truth = np.arange(patients) % 4
    logits = 3 * np.eye(4)[truth] + np.random.default_rng(0).normal(size=(patients, 4))
    return predicted(FOUR, np.array(FOUR.outputs)[truth], softmax(logits[:, order], axis=1))


def study(task, rows, *, require=None, **external):
    """The internal set is called "d"."""
    model = {"name": "m", "task": task.stored(), "checkpoint": "m.onnx", "given_maps": None}
    stored = StoredStudy(Path("nowhere"), {"models": [model], "require": require or {}}, {})
    for name, own in ({"d": rows} | external).items():
        keys, role = {"model": "m", "dataset": name}, "internal" if name == "d" else "external"
        counts = {"role": role, "n": len(own), "n_patients": own.patient.nunique()}
        stored.add(EVALUATIONS, [counts | {"n_folds": 1, "positive": task.positive}], **keys)
        stored.add(DATASETS, [counts | {"valid_area": "", "n_without_patient": 0}], dataset=name)
        folds = dict.fromkeys(["fold_mean", "fold_low", "fold_high", "fold_se"], np.nan)
        stored.add(
            CLASSIFICATION, all_metrics(own, task, USUAL, draws=200, seed=0).assign(**folds), **keys
        )
        points = operating_points(own, task, USUAL, draws=200, seed=0)
        stored.add(OPERATING_POINTS, points, **keys, level="image")
        stored.add(CONFUSION, confusion_table(own, task), **keys)
    return stored


def accuracy(task, rows, on="d", **more):
    return asdict(Accuracy(Facts(study(task, rows, **more), "m", on)).finding())
