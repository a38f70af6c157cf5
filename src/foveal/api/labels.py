"""Read the `labels` of `foveal.audit`, and match them with the model's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from foveal.api.cells import as_array, cell, cells, one_for_each
from foveal.data.manifest.label_columns import FINDING
from foveal.errors import FovealError
from foveal.spelling import spelled_like, spelling_key
from foveal.tasks import Classes, Multilabel, Ordinal, Regression
from foveal.tasks.grade_order import looks_ordered, order_of
from foveal.tasks.labels import is_no_label
from foveal.tasks.multilabel import FLAGS, NO_FINDING, findings_label
from foveal.tasks.numbers import is_number, number_in


@dataclass
class Labels:
    """A text for each image, as a manifest would have it."""

    cells: list[str]
    #: The names of the model's outputs. Empty where numbers will do.
    classes: tuple[str, ...]
    findings: list[dict[str, bool | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Whether the user gave numbers, which were taken as positions in `classes`.
    are_positions: bool = False


def kind_of(labels: Any, task: str | None, count: int) -> str:
    """Return the named task, or else the one that the labels clearly show. Classes give ''."""
    if task or labels is None:
        return task or ""
    if (table := _as_table(labels, count)) is not None:
        if _is_one_hot(table):
            raise FovealError(
                'Each row of labels has exactly one 1. Add task="classes" if the classes exclude '
                'each other, or task="multilabel" if they are separate findings.'
            )
        return Multilabel.kind
    if fractions := [c for c in _texts(labels, count) if is_number(c) and number_in(c) % 1]:
        raise FovealError(
            f"The label {fractions[0]} is not a whole number. For a measured value, add "
            'task="regression". If such numbers name classes, add task="classes".'
        )
    return ""


def read_labels(labels: Any, kind: str, classes: Sequence[str], count: int, width: int) -> Labels:
    """Match the labels with `classes`, which name the model's `width` outputs if they are known."""
    if labels is None:
        return Labels([""] * count, tuple(classes))
    if (table := _as_table(labels, count)) is None:
        return _of_texts(_texts(labels, count), kind, tuple(classes), width)
    notes = []
    if not isinstance(table.columns, pd.RangeIndex):
        names = [str(name).removeprefix(FINDING) for name in table.columns]
        if not classes:
            notes.append(
                f"The model's outputs are taken to be in the order of the labels' columns: "
                f"{', '.join(names)}. If they are not, give classes."
            )
    elif table.shape[1] != len(names := list(classes) or [f"output-{n}" for n in range(width)]):
        raise FovealError(f"labels has {table.shape[1]} columns, for {len(names)} outputs.")
    if kind == Multilabel.kind:
        rows = [dict(zip(names, map(_flag, row), strict=True)) for row in table.to_numpy()]
        for name in (name for name in names if {row[name] for row in rows} == {True, None}):
            raise FovealError(
                f"The labels of '{name}' have missing values, but no 0. Foveal reads those as "
                "unknown. Give 0 where the finding is absent."
            )
        return Labels([findings_label(row) for row in rows], tuple(classes or names), rows, notes)
    if kind == Regression.kind or not _is_one_hot(table):
        raise FovealError(
            f"labels has {table.shape[1]} columns, and the task '{kind}' needs one label for each "
            'image. For several findings in one image, use task="multilabel".'
        )
    chosen = [names[column] for column in (table == "1").to_numpy().argmax(axis=1)]
    return Labels(chosen, tuple(classes or names), notes=notes)


def _of_texts(texts: list[str], kind: str, classes: tuple[str, ...], width: int) -> Labels:
    named = set(map(spelling_key, classes))
    distinct = sorted(t for t in set(texts) if not is_no_label(t) or spelling_key(t) in named)
    if "" in texts and distinct and not any(map(is_number, distinct)):
        for lost in sorted(named & {"none", "na"} - set(map(spelling_key, distinct))):
            raise FovealError(
                f"Some labels are missing, and none is the class '{lost}', which pandas reads as "
                "a missing value. Read the table with keep_default_na=False. If those labels are "
                "really missing, leave their images out."
            )
    if kind == Regression.kind or not distinct:
        return Labels(texts, classes)
    if not classes:
        if kind == Multilabel.kind or not all(map(is_number, distinct)):
            raise FovealError(
                f"The labels are names, such as '{distinct[0]}', and Foveal cannot know which "
                "output stands for which. Give classes, with the names in the order of the outputs."
            )
        # One output, or one for each cut, does not tell how many grades there are.
        from_labels = kind == Ordinal.kind and width in (1, len(distinct) - 1)
        return Labels(texts, tuple(sorted(distinct, key=number_in)) if from_labels else ())
    are_names = set(spelled_like(distinct, classes)) <= set(classes)
    if are_names or kind == Multilabel.kind or not all(text.isdecimal() for text in distinct):
        return Labels(texts, classes)
    if (largest := max(map(int, distinct))) >= len(classes):
        raise FovealError(
            f"A label is {largest}. Numbers must be positions in classes, from 0 to "
            f"{len(classes) - 1}. Count from 0, or give the labels as names."
        )
    names = {text: classes[int(text)] for text in distinct}
    return Labels([names.get(text, text) for text in texts], classes, are_positions=True)


def _texts(labels: Any, count: int) -> list[str]:
    labels = labels.iloc[:, 0] if isinstance(labels, pd.DataFrame) else labels
    listed = one_for_each("labels", as_array(labels), count)
    if all(_lists_names(one) for one in listed):
        listed = ["; ".join(sorted(one)) or NO_FINDING for one in listed]
    return cells("labels", listed, count)


def _lists_names(label: Any) -> bool:
    return isinstance(label, list | tuple | set) and all(isinstance(name, str) for name in label)


def _as_table(labels: Any, count: int) -> pd.DataFrame | None:
    """Return the labels as texts, if each image has several."""
    if not isinstance(labels, pd.DataFrame):
        rows = [as_array(row) for row in one_for_each("labels", as_array(labels), count)]
        if all(map(_lists_names, rows)) or not all(np.ndim(row) == 1 for row in rows):
            return None
        if len({len(row) for row in rows}) > 1:
            raise FovealError("The rows of labels differ in length. Give a 0 or 1 for each output.")
        labels = pd.DataFrame(map(list, rows))
    one_for_each("labels", labels.index, count)
    return labels.map(lambda value: cell("A label", value)) if labels.shape[1] > 1 else None


def _is_one_hot(table: pd.DataFrame) -> bool:
    return bool(table.isin(["0", "1"]).all(axis=None) and ((table == "1").sum(axis=1) == 1).all())


def _flag(text: str) -> bool | None:
    if spelling_key(text) not in FLAGS and not is_no_label(text):
        raise FovealError(f"A finding's label is '{text}'. Use 1 or 0, or NaN if it is unknown.")
    return FLAGS.get(spelling_key(text))


def task_section(
    kind: str, labels: Labels, width: int, grades: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the study file's `[task]`. `grades` are from the settings or the model's card."""
    if kind == Regression.kind and labels.classes:
        return {"kind": kind, "label": labels.classes[0]}
    if kind == Ordinal.kind and not all(map(is_number, labels.classes)):
        return {"kind": kind, "grades": list(grades or _grades(labels, width))}
    return {"kind": kind or (Classes.kind if labels.classes else "")}


def _grades(labels: Labels, width: int) -> Sequence[str]:
    """Return the classes from the mildest on. They come in the order of the outputs."""
    classes, is_scale = list(labels.classes), width != len(labels.classes)
    order = order_of(classes) or (classes if looks_ordered(classes, is_scale=is_scale) else [])
    if order == classes or (order and not is_scale and not labels.are_positions):
        return order
    example = ", ".join(f'"{name}"' for name in order or ["none", "mild", "severe"])
    numbers = " Labels that are numbers stay positions in classes." if labels.are_positions else ""
    raise FovealError(
        f"The classes {', '.join(classes)} may not be in the order of the grades. Give that order, "
        f'from the mildest on, as in settings={{"task": {{"grades": [{example}]}}}}.{numbers}'
    )
