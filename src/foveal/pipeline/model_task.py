"""Fit the study's task to one model, and say where the labels and the model do not match."""

import pandas as pd

from foveal import how_to
from foveal.config.settings import ModelSettings
from foveal.data.cohort import Cohort
from foveal.errors import FovealError, prefixing
from foveal.models.card import ModelCard
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task


def task_of_model(task: Task, card: ModelCard, labels: pd.Series, model: ModelSettings) -> Task:
    """Return the study's `task`, with the outputs of the model that has this card."""
    trained = card.own_task
    if task.kind == Classes.kind == trained.kind:
        return task.for_model(card.classes, labels, model.positive_class)
    with prefixing(f"Model '{model.name}': "):
        if trained.kind != task.kind:
            raise FovealError(
                f"it was trained for the task '{trained.kind}', but the study's is '{task.kind}'. "
                f"Add {how_to.name_task(trained.kind)}."
            )
        if model.positive_class:
            raise FovealError("positive_class is for two classes. Use heatmaps.target instead.")
        task = task.on_scale_of(trained).for_model(card.classes, labels, "")
        if isinstance(task, Multilabel) and model.threshold == "youden":
            raise FovealError("Youden's threshold needs two classes. Set threshold to a number.")
        if not isinstance(task, Multilabel) and model.threshold != "argmax":
            raise FovealError(f"the task '{task.kind}' has no threshold. Set it to 'argmax'.")
    return task


def require_several_labels(task: Task, images: pd.DataFrame, cohort: Cohort) -> None:
    """Stop where all training images have one label, so that there is nothing to learn."""
    is_one = images.label[~images.external & (images.label != "")].nunique() < 2
    if isinstance(task, Classes) and len(task.outputs) < 2:
        cause = (
            f"the training images have one class only ('{task.outputs[0]}'). A classifier "
            "needs two or more: add images with another label."
        )
    elif isinstance(task, Ordinal) and is_one:
        cause = "the training images have one grade only. Add images of other grades."
    elif isinstance(task, Regression) and is_one:
        cause = "all training images have the same value. Check the column of labels."
    else:
        return
    raise FovealError(f"{cohort.sources[images.index[0]].source}: {cause}")


def require_known_labels(task: Task, images: pd.DataFrame, cohort: Cohort, model: str) -> None:
    """Stop at the first image whose class or grade the model lacks."""
    unknown = images[~images.label.isin(["", *task.diagnoses])]
    if task.diagnoses and len(unknown):
        image, noun = unknown.iloc[0], "grade" if isinstance(task, Ordinal) else "class"
        raise FovealError(
            f"{cohort.records[unknown.index[0]].origin}: the {noun} '{image.label}' of "
            f"{image.dataset} is unknown to the model '{model}', which has "
            f"{', '.join(task.diagnoses)}. "
            + how_to.worded(
                "Relabel those images, or add that label to leave_out.",
                in_python="Give the labels' names as classes=[...], in the order of the model's "
                "outputs.",
            )
        )


def unmatched_findings(task: Task) -> list[str]:
    """Warn of the findings that only the labels have, or only the model."""
    warnings = []
    if isinstance(task, Multilabel) and task.findings:
        if untested := ", ".join(name for name in task.findings if name not in task.outputs):
            warnings.append(f"The model has no output for {untested}, so that is not tested.")
        if unlabeled := ", ".join(name for name in task.outputs if name not in task.findings):
            warnings.append(f"The labels do not include {unlabeled}, so that has no metrics.")
    return warnings
