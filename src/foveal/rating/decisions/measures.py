"""The measures of a reader's performance."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from foveal.rating.decisions.study import DecisionStudy
from foveal.stats.readings import Readings, auroc_readings, mean_readings

STRICT, FOLLOWS = "accuracy_strict", "follows_wrong_advice"
RIGHT_ADVICE, WRONG_ADVICE = "accuracy_right_advice", "accuracy_wrong_advice"
#: Each measure as a sentence names it.
NAMES = {
    "accuracy": "accuracy",
    "auroc": "AUROC",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    STRICT: "accuracy with 'cannot assess' as wrong",
    RIGHT_ADVICE: "accuracy where the advice is right",
    WRONG_ADVICE: "accuracy where the advice is wrong",
    FOLLOWS: "agreement with wrong advice",
}


def all_readings(study: DecisionStudy) -> dict[str, Readings]:
    """Return the measures that the table's columns allow.

    The one behind the conclusions comes first.
    """
    found = {name: mean_readings(study.cube(rows)) for name, rows in _outcomes(study)}
    if study.positive and study.answers.score.notna().any():
        truth = study.answers.groupby("case").truth.first()[study.cases].to_numpy()
        found["auroc"] = auroc_readings(study.cube(study.answers.score), truth == study.positive)
    patients, names = study.patients, [study.measure, *NAMES]
    return {name: replace(found[name], patients=patients) for name in names if name in found}


def _outcomes(study: DecisionStudy) -> Iterator[tuple[str, pd.Series]]:
    """Yield each measure's outcomes: 1 or 0 for a row, or NaN where it plays no part."""
    rows = study.answers
    if not (decided := rows.decision != "").any():
        return

    def among(part: pd.Series, outcome: pd.Series) -> pd.Series:
        return outcome.astype(float).where(part)

    is_right = rows.decision == rows.truth
    yield "accuracy", among(decided, is_right)
    if study.positive:
        is_ill, called_ill = rows.truth == study.positive, rows.decision == study.positive
        yield "sensitivity", among(decided & is_ill, called_ill)
        yield "specificity", among(decided & ~is_ill, ~called_ill)
    if rows.cannot_assess.any():
        yield STRICT, among(decided | rows.cannot_assess, is_right)
    if (advised := decided & study.has_steady_advice).any():
        misled = advised & (rows.advice != rows.truth)
        yield RIGHT_ADVICE, among(advised & ~misled, is_right)
        yield WRONG_ADVICE, among(misled, is_right)
        yield FOLLOWS, among(misled, rows.decision == rows.advice)
