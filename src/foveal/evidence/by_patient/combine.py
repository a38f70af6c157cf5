"""Make one label, one score and one prediction of the images of an eye or a patient."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from foveal.evidence.performance.questions import can_be_fitted, probability, yes_or_no
from foveal.stats.arrays import Array
from foveal.stats.thresholds import cross_fitted, fitted_threshold
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task
from foveal.tasks.classes import is_healthy
from foveal.tasks.multilabel import findings_label

#: What tells one row of the result from the others.
_UNIT = ["round", "given_patient", "eye"]


def combined(
    images: pd.DataFrame, task: Task, how: str, seed: int, inside: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return a row for each round, `given_patient` and `eye` of these predictions.

    The largest of many scores runs high, so the thresholds are fitted anew at this level, each on
    other patients than the one that it calls. Where the patients are too few for that, and where
    each row has one image, the model's own threshold stays.

    An external set gets the thresholds of the internal rows, `inside`, since its own would hide a
    shift in the scores. If `inside` is empty, nothing is fitted.
    """
    units = images.groupby(_UNIT, sort=False)
    rows = units.agg(patient=("patient", "first"), n_images=("image", "size"))
    if len(rows) == len(images):
        kept = images.filter(["label", "predicted", "threshold", *task.columns])
        return rows.reset_index().join(kept.reset_index(drop=True))
    labels = [tuple(own) for _, own in units.label]
    worst = {own: worst_label(task, own) for own in set(labels)}
    rows["label"] = [worst[own] for own in labels]
    if isinstance(task, Regression):
        means = images.predicted.astype(float).groupby(units.ngroup().to_numpy()).mean()
        return rows.reset_index().assign(predicted=means.map("{:.6g}".format))
    healthy = healthy_class(task)
    for name, column in zip(task.questions, task.columns, strict=True):
        is_mean = how == "mean" or (isinstance(task, Classes) and not healthy)
        rows[column] = units[column].agg("mean" if is_mean else "min" if name == healthy else "max")
    own = units.threshold.first().to_numpy() if "threshold" in images else np.full(len(rows), 0.5)
    rows = rows.reset_index().assign(predicted="")
    if inside is not None and inside.empty:
        if how == "max" and (healthy or not isinstance(task, Classes)):
            calls = [worst_label(task, tuple(each)) for _, each in units.predicted]
        else:
            at = pd.Series(own) if task.positive else None
            calls = list(task.predict(rows[task.columns].to_numpy(), at))
        return rows.assign(predicted=calls, **({"threshold": own} if task.positive else {}))

    def thresholds(question: str) -> Array:
        fitted = _thresholds(rows, task, question, own, seed, inside)
        if how == "mean":
            return fitted
        # A laxer one would find a disease that the model itself reports in no image.
        return np.minimum(fitted, own) if question == healthy else np.maximum(fitted, own)

    return _with_predictions(rows, task, thresholds)


def as_it_stands(images: pd.DataFrame, task: Task, how: str) -> pd.DataFrame:
    """Return the rows of `combined` at the model's own threshold."""
    return combined(images, task, how, 0, inside=pd.DataFrame())


def healthy_class(task: Task) -> str:
    """Return the one class that is no disease, if there is such a class."""
    if not isinstance(task, Classes):
        return ""
    if task.positive:
        return next(name for name in task.outputs if name != task.positive)
    names = list(filter(is_healthy, task.outputs))
    return names[0] if len(names) == 1 else ""


def worst_label(task: Task, labels: tuple[str, ...]) -> str:
    """Return the worst grade, every finding, the commonest disease, or the mean of numbers."""
    if not (known := sorted(filter(None, labels))):
        return ""
    if isinstance(task, Regression):
        return f"{np.array(known, float).mean():.6g}"
    if isinstance(task, Ordinal):
        return max(known, key=task.grades.index)
    if isinstance(task, Multilabel):
        return findings_label({name: _has(task, known, name) for name in task.findings})
    diseases = [label for label in known if label != healthy_class(task)]
    return Counter(diseases or known).most_common(1)[0][0]


def _has(task: Task, labels: list[str], finding: str) -> bool | None:
    """Return None if no image has the finding, but one was not looked at for it."""
    if any(task.is_claimed(finding, label) for label in labels):
        return True
    return False if task.is_known(pd.Series(labels), finding).all() else None


def _with_predictions(
    rows: pd.DataFrame, task: Task, thresholds: Callable[[str], Array]
) -> pd.DataFrame:
    scores, healthy = rows[task.columns].to_numpy(), healthy_class(task)
    if not isinstance(task, Classes):
        each = [thresholds(name) for name in task.questions]
        return rows.assign(predicted=task.predict(1.0 * (scores >= np.column_stack(each))))
    if task.positive:
        rows["threshold"] = thresholds(task.positive)
        return rows.assign(predicted=task.predict(scores, rows.threshold))
    if not healthy:
        return rows.assign(predicted=task.predict(scores))
    is_cleared = probability(rows, healthy) >= thresholds(healthy)
    disease = task.predict(np.where(np.array(task.outputs) == healthy, -1, scores))
    return rows.assign(predicted=np.where(is_cleared, healthy, disease))


def _thresholds(
    rows: pd.DataFrame,
    task: Task,
    question: str,
    own: Array,
    seed: int,
    inside: pd.DataFrame | None,
) -> Array:
    """Return each row's threshold. One whose label does not answer gets that of all the others."""
    source = rows if inside is None else inside
    if source.n_images.max() == 1:
        return own
    is_known = (source.label != "").to_numpy() & task.is_known(source.label, question)
    if not can_be_fitted(task, known := source[is_known], question):
        return own
    truth, score = yes_or_no(task, known, question)[0], probability(known, question)
    thresholds = np.full(len(rows), fitted_threshold(truth, score))
    if inside is None:
        patients = pd.factorize(known.patient, sort=True)[0]
        thresholds[is_known] = cross_fitted(fitted_threshold, truth, score, patients, seed)
    return thresholds
