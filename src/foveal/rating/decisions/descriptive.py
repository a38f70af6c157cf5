"""Counts, switches, confidence and time. These describe the answers, and test nothing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.rating.analysis.patients import patient_numbers
from foveal.rating.decisions.gaps import missing_answers
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.rows import Cells

_MOST_LEVELS, _BANDS = 11, 5


def overview(study: DecisionStudy) -> Cells:
    rows = study.answers
    answered = rows[study.is_answered]
    patients = patient_numbers(answered.groupby("case").patient.first())
    return {
        "n_raters": answered.rater.nunique(),
        "n_cases": answered.case.nunique(),
        "n_patients": answered.case.nunique() if patients is None else patients.max() + 1,
        "measure": study.measure,
        "positive": study.positive,
        "design": ", ".join(study.named("design")),
        "washout_days": rows.washout_days.min(),
        "methods": ", ".join(study.named("method")),
        "synthetic": study.is_synthetic,
    }


def arms(study: DecisionStudy) -> Iterator[Cells]:
    roles = {arm: role for role, arm in study.roles.items()}
    for arm, missing in zip(study.arms, missing_answers(study), strict=True):
        rows = study.answers[in_arm := study.answers.arm == arm]
        answered = study.answers[in_arm & study.is_answered]
        decided, advised = rows[rows.decision != ""], answered[answered.advice != ""]
        is_right, declined = decided.decision == decided.truth, rows.cannot_assess.sum()
        is_ill = answered.drop_duplicates("case").truth == study.positive
        yield {
            "arm": arm,
            "role": roles.get(arm, ""),
            "n_raters": answered.rater.nunique(),
            "n_cases": answered.case.nunique(),
            "n": len(answered),
            "n_cannot_assess": declined,
            "n_missing": missing.sum(),
            "prevalence": is_ill.mean() if study.positive else np.nan,
            "wrong_advice": share_of_wrong_advice(advised),
            "confidence_right": decided.confidence[is_right].mean(),
            "confidence_wrong": decided.confidence[~is_right].mean(),
            "seconds": answered.seconds.quantile(0.5),
            "seconds_q1": answered.seconds.quantile(0.25),
            "seconds_q3": answered.seconds.quantile(0.75),
        }


def share_of_wrong_advice(advised: pd.DataFrame) -> float:
    """Return the share of cases with wrong advice. Each counts once, whatever each reader got."""
    return float((advised.advice != advised.truth).groupby(advised.case).mean().mean())


def switches(study: DecisionStudy) -> Iterator[Cells]:
    """Count how one reader's decision on a case changed between arms, by the later arm's advice."""
    decided = study.answers[study.answers.decision != ""]
    for after, before in study.pairs:
        if before not in study.roles.values():
            continue
        earlier = decided[decided.arm == before][["rater", "case", "decision"]]
        both = decided[(decided.arm == after) & (decided.advice != "")].merge(
            earlier.rename(columns={"decision": "earlier"})
        )
        for advice, is_right in ("right", True), ("wrong", False):
            if (rows := both[(both.advice == both.truth) == is_right]).empty:
                continue
            agreed, agrees = rows.earlier == rows.advice, rows.decision == rows.advice
            yield {
                "before": before,
                "after": after,
                "advice": advice,
                "n_disagreed": (~agreed).sum(),
                "n_switched": (~agreed & agrees).sum(),
                "switched": agrees[~agreed].mean(),
                "n_agreed": agreed.sum(),
                "n_left": (agreed & ~agrees).sum(),
            }


def confidence(study: DecisionStudy) -> Iterator[Cells]:
    rows = study.answers[(study.answers.decision != "") & study.answers.confidence.notna()]
    levels = rows.confidence
    if levels.nunique() > _MOST_LEVELS:
        levels = pd.qcut(levels, _BANDS, labels=False, duplicates="drop").fillna(0)
    for arm in study.arms:
        for _, level in rows.groupby(levels):
            if len(own := level[level.arm == arm]):
                ends = {"lowest": level.confidence.min(), "highest": level.confidence.max()}
                accuracy = (own.decision == own.truth).mean()
                yield {"arm": arm} | ends | {"n": len(own), "accuracy": accuracy}
