"""Settle the kind of label from the settings and the records, and read every label."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.spelling import spelling_key
from foveal.tasks import DEFAULT_TASK, Multilabel, Ordinal, Task
from foveal.tasks.multilabel import FLAGS, findings_label
from foveal.tasks.numbers import is_number, number_in


@dataclass(frozen=True)
class Labeling:
    task: Task
    #: For each record. Empty where it has none.
    labels: list[str]
    warnings: list[str]


def read_labels(
    records: Sequence[Record], chosen: Task | None, finding: str = "", classes: Sequence[str] = ()
) -> Labeling:
    """`chosen` is None where the user named no kind. `finding` names labels that are flags.

    `classes` are those of the models, which then know the whole scale of grades.
    """
    task, cells = chosen or DEFAULT_TASK, [record.label for record in records]
    if findings := tuple(dict.fromkeys(name for record in records for name in record.findings)):
        _require_findings(records, chosen, findings)
        task = Multilabel(findings=findings)
        # A data set without a finding's column says nothing of it.
        cells = [r.label and findings_label(dict.fromkeys(findings) | r.findings) for r in records]
    flags = [FLAGS.get(spelling_key(cell)) for cell in cells if cell]
    if finding and task.kind == DEFAULT_TASK.kind and None not in flags:
        cells = [cell and (finding if FLAGS[spelling_key(cell)] else "negative") for cell in cells]
    given = list(filter(None, cells))
    task = task.for_data(given)
    if isinstance(task, Ordinal) and task != chosen and not classes:
        task.check_steps()
    known = pd.Series(task.read_labels(given), dtype=str)
    warnings = task.label_warnings(known) if given else []
    if not (chosen or findings) and known.nunique() > 2:
        _require_kind(distinct := known.drop_duplicates())
        warnings += _numbers_warning(distinct)
    read = iter(known)
    return Labeling(task, [cell and next(read) for cell in cells], warnings)


def _require_findings(records: Sequence[Record], task: Task | None, names: Sequence[str]) -> None:
    if task and task.kind != Multilabel.kind:
        raise FovealError(
            f"The manifest has a column for each finding, but the task is '{task.kind}'. Leave out "
            f"the task, or choose one column, as in --label {names[0]}."
        )
    for record in records:
        if record.label and not record.findings:
            raise FovealError(
                f"{record.origin}: this data set has one label for each image, and another has a "
                f"column for each finding. Give it such columns too, as in label_{names[0]}."
            )


def _require_kind(distinct: pd.Series) -> None:
    """Stop where the labels are hardly classes, and the user has named no kind."""
    confirm = "If such labels name classes, add --task classes."
    for listed in distinct[distinct.str.contains("[;|]")]:
        raise FovealError(
            f"The label '{listed}' seems to list several findings. If so, add --task multilabel. "
            f"{confirm} In a study file, set kind under [task]."
        )
    fractions = [label for label in distinct if is_number(label) and number_in(label) % 1]
    if len(fractions) > 1:
        raise FovealError(
            f"The label {fractions[0]} is not a whole number. For a measured value, add --task "
            f"regression. {confirm} In a study file, set kind under [task]."
        )


def _numbers_warning(distinct: pd.Series) -> list[str]:
    if distinct.map(is_number).sum() < max(3, len(distinct) / 2):
        return []
    return [
        f"The labels are numbers, and are taken as {len(distinct)} classes with no order. For "
        "grades add --task ordinal, and for measured values --task regression. To confirm the "
        "classes, add --task classes. In a study file, set kind under [task]."
    ]
