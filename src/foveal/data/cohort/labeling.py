"""Settle the kind of label from the settings and the records, and read every label."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from foveal import how_to
from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.spelling import spelling_key
from foveal.tasks import DEFAULT_TASK, Multilabel, Ordinal, Regression, Task
from foveal.tasks.multilabel import FEWEST_PATIENTS, FLAGS, finding_counts, findings_label
from foveal.tasks.numbers import is_number, number_in
from foveal.tasks.regression import FAR_OUT

_FEW_IMAGES = 10


@dataclass(frozen=True)
class Labeling:
    task: Task
    #: For each record. Empty where it has none.
    labels: list[str]
    warnings: list[str]


def read_labels(
    records: Sequence[Record], chosen: Task | None, finding: str = "", classes: Sequence[str] = ()
) -> Labeling:
    """Settle the task, and read each record's label.

    `chosen` is None where the user named no kind. `finding` names labels that are flags.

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
    warnings = []
    if given and isinstance(task, Multilabel):
        warnings = _findings_warnings(task.findings, known)
    if given and isinstance(task, Regression):
        warnings = _outlier_warnings(known)
    if not (chosen or findings) and known.nunique() > 2:
        _require_kind(distinct := known.drop_duplicates())
        warnings += _numbers_warning(distinct)
    read = iter(known)
    return Labeling(task, [cell and next(read) for cell in cells], warnings)


def describe_labels(task: Task, labels: pd.Series) -> str:
    """Say how the labels were read, for the user to confirm."""
    match task:
        case Ordinal(grades=grades):
            return f"The labels are grades, from the mildest to the worst: {', '.join(grades)}."
        case Multilabel():
            counts = finding_counts(labels)
            each = ", ".join(f"{name} in {counts[name]}" for name in task.findings)
            return (
                f"Of {len(labels)} images, each can have several findings: {each}. Tables that "
                "count by label put an image under its rarest finding."
            )
        case Regression():
            values = labels.astype(float)
            return (
                f"The labels are measured values ({task.outputs[0]}), from {values.min():g} to "
                f"{values.max():g}, with a mean of {values.mean():.4g}. Tables that count by label "
                "use ranges with about equally many images."
            )
    return f"The labels are {labels.nunique()} classes, with no order."


def _findings_warnings(findings: Sequence[str], labels: pd.Series) -> list[str]:
    counts, warnings = finding_counts(labels), []
    if few := [f"{name} ({counts[name]})" for name in findings if counts[name] < _FEW_IMAGES]:
        warnings.append(
            f"Under {_FEW_IMAGES} images have {', '.join(few)}. A fold may lack such a finding: it "
            "then cannot learn it, or has no AUROC for it. The means leave out a finding "
            f"of under {FEWEST_PATIENTS} patients."
        )
    if unknown := [f"{n} ({counts[f'{n}?']})" for n in findings if counts[f"{n}?"]]:
        warnings.append(
            f"Some images have an empty cell for {', '.join(unknown)}. That counts as "
            "unknown, and is left out of the finding's loss and metrics. If the finding is "
            "absent, write 0."
        )
    return warnings


def _outlier_warnings(labels: pd.Series) -> list[str]:
    values = labels.astype(float)
    low, high = values.quantile([0.25, 0.75])
    far = labels[~values.between(low - FAR_OUT * (high - low), high + FAR_OUT * (high - low))]
    if far.empty or low == high:
        return []
    some = "1 label lies" if len(far) == 1 else f"{len(far)} labels lie"
    return [
        f"{some} far from the others, such as "
        f"{', '.join(far.value_counts().index[:3])}. If one is a code for 'unknown', add it to "
        "the data set's leave_out."
    ]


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
    confirm = f"If such labels name classes, add {how_to.name_task('classes')}."
    confirm += how_to.worded(" In a study file, set kind under [task].", in_python="")
    for listed in distinct[distinct.str.contains("[;|]")]:
        raise FovealError(
            f"The label '{listed}' seems to list several findings. If so, add "
            f"{how_to.name_task('multilabel')}. {confirm}"
        )
    fractions = [label for label in distinct if is_number(label) and number_in(label) % 1]
    if len(fractions) > 1:
        raise FovealError(
            f"The label {fractions[0]} is not a whole number. For a measured value, add "
            f"{how_to.name_task('regression')}. {confirm}"
        )


def _numbers_warning(distinct: pd.Series) -> list[str]:
    if distinct.map(is_number).sum() < max(3, len(distinct) / 2):
        return []
    return [
        f"The labels are numbers, and are taken as {len(distinct)} classes with no order. For "
        "grades add --task ordinal, and for measured values --task regression. To confirm the "
        "classes, add --task classes. In a study file, set kind under [task]."
    ]
