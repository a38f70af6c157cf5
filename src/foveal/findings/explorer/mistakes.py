"""How sure each prediction was, and how bad each mistake is, so that cases can be sorted."""

import numpy as np
import pandas as pd

from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task


def with_mistakes(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `confidence`, `mistake` and `severity` to rows of predictions.

    Only mistakes have a severity. For a measured value, every error has one, and those of over half
    a standard deviation are mistakes.
    """
    rows = rows.assign(confidence=_confidence(task, rows))
    if isinstance(task, Regression):
        both = rows.query("label != '' and predicted != ''")
        errors = abs(both.predicted.astype(float) - both.label.astype(float)).reindex(rows.index)
        return rows.assign(mistake=errors > task.spread / 2, severity=errors)
    rows = rows.assign(mistake=task.outcomes(rows) == "wrong")
    return rows.assign(severity=_severity(task, rows[rows.mistake]).astype(float))


def _confidence(task: Task, rows: pd.DataFrame) -> list[float]:
    """Return each prediction's probability, or that of its least sure yes-or-no answer."""
    if isinstance(task, Classes):
        return [row.get(f"p_{row['predicted']}", np.nan) for row in rows.to_dict("records")]
    if not task.questions or not set(task.columns) <= set(rows):
        return [np.nan] * len(rows)
    chances = rows[task.columns].to_numpy()
    yes = [[task.is_claimed(name, call) for name in task.questions] for call in rows.predicted]
    return list(np.where(np.reshape(yes, chances.shape), chances, 1 - chances).min(axis=1))


def _severity(task: Task, wrong: pd.DataFrame) -> pd.Series:
    if isinstance(task, Ordinal):
        return pd.Series(abs(task.encode(wrong.label) - task.encode(wrong.predicted)), wrong.index)
    if isinstance(task, Multilabel):
        return abs(wrong.reindex(columns=task.columns) - task.encode(wrong.label)).max(axis=1)
    return wrong.confidence
