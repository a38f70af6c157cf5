"""Answers that the design asked for and the table lacks, and readers who are left out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from foveal.private import private
from foveal.rating.decisions.comparisons import compared_readers
from foveal.rating.decisions.measures import all_readings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.wording import counted
from foveal.report.wording import listed
from foveal.stats.arrays import Array
from foveal.stats.readings import Readings

#: A reader with fewer answers in every arm has dropped out, if most have four times as many.
FEWEST_ANSWERS = 5
#: Two sets of pages are meant to be one if this share of the smaller is in the larger.
_NESTED = 0.75
_PAGE = ["rater", "case"]


def without_dropouts(study: DecisionStudy) -> tuple[DecisionStudy, list[str]]:
    """Leave out the readers with too few answers.

    Each reader counts alike, so one lucky answer would outweigh another reader's hundred.
    """
    rows = study.answers
    given = rows[study.is_given]
    most = given.groupby(["rater", "arm"]).size().groupby("rater").max()
    gone = list(most.index[most < FEWEST_ANSWERS]) if most.median() >= 4 * FEWEST_ANSWERS else []
    if set(given.arm[~given.rater.isin(gone)]) != set(given.arm):
        gone = []
    return replace(study, answers=rows[rows.rater.isin(most.index.drop(gone))]), gone


def dropouts_sentence(names: list[str]) -> str:
    who = listed(map(private, names))
    return f"Left out, for giving under {FEWEST_ANSWERS} answers in each arm: {who}."


def missing_answers(study: DecisionStudy) -> Array:
    """Count, by arm and reader, the pages that the reader was meant to answer and did not.

    A table need not have a row for them. A reader was meant to answer the pages of every reader
    who has most of that reader's own pages, so readers with cases of their own lack nothing.
    """
    cube = study.cube(study.is_given)
    has_row = ~np.isnan(cube)
    pages = has_row.transpose(1, 0, 2).reshape(len(study.raters), -1).astype(np.float32)
    common = pages @ pages.T
    # In the designs that have a name, all readers get the same cases.
    peers = common >= (1 if study.named("design") else _NESTED * common.diagonal()[:, None])
    meant = (peers @ pages > 0).reshape(len(pages), len(study.arms), -1).transpose(1, 0, 2)
    meant = np.array([own | _in_all_other_arms(meant, arm) for arm, own in enumerate(meant)])
    return np.asarray((meant & (cube != 1)).sum(axis=2))


def _in_all_other_arms(pages: Array, arm: int) -> Array:
    """Return the pages that every other arm has, or none where this arm has pages of its own."""
    own, others = pages[arm], np.asarray(np.delete(pages, arm, axis=0).all(axis=0))
    is_nested = (own & others).sum() >= _NESTED * min(own.sum(), others.sum())
    return others if is_nested and len(pages) > 1 else np.zeros_like(own)


def exclusions(whole: DecisionStudy, kept: DecisionStudy, readings: Readings) -> Iterator[str]:
    """Say, without names, who is not in the results or only in part. `readings` are of `kept`."""
    given = whole.answers[whole.is_given]
    gone = given[~given.rater.isin(kept.raters)]
    silent, dropouts = len(whole.raters) - given.rater.nunique(), gone.rater.nunique()
    answered = kept.answers[kept.is_answered]
    reasons = {
        "gave no answer": silent,
        f"gave under {FEWEST_ANSWERS} answers in each arm ({len(gone):,} in all)": dropouts,
        "answered only 'cannot assess'": len(kept.raters) - answered.rater.nunique(),
    }
    if any(reasons.values()):
        who = listed(f"{count:,} who {reason}" for reason, count in reasons.items() if count)
        yield f"Of {counted(len(whole.raters), 'reader')} in all, the analysis left out {who}."
    if incomplete := int(missing_answers(kept).any(axis=0).sum()):
        yield f"The analysis kept {counted(incomplete, 'reader')} who did not answer every page."
    if lacking := int((readings.has_value.any(axis=0) & ~compared_readers(readings)).sum()):
        yield (
            f"The means and tests left out {counted(lacking, 'reader')} without a value in every "
            "arm."
        )
    if unread := len(whole.cases) - answered.case.nunique():
        yield f"Of {counted(len(whole.cases), 'case')} in all, {unread:,} had no usable answer."


def difference_where_paired(study: DecisionStudy, measure: str, first: str, second: str) -> float:
    """Return the difference on the pages that are decided in both arms, or NaN if few are."""
    rows = study.answers[study.answers.arm.isin([first, second])]
    rows = rows[rows.score.notna() if measure == "auroc" else rows.decision != ""]
    paired = rows[rows.duplicated(_PAGE, keep=False)]
    if len(paired) / 2 < _NESTED * rows.arm.value_counts().min():
        return np.nan
    both = replace(study, answers=paired, arms=[first, second])
    if not (readings := all_readings(both).get(measure)):
        return np.nan
    return float(pd.Series(readings.values[0] - readings.values[1]).mean())


def difference_in_like_cases(study: DecisionStudy, first: str, second: str) -> float:
    """Return the difference in accuracy with the same mix of classes and advice in both arms."""
    rows = study.answers[study.answers.arm.isin([first, second]) & (study.answers.decision != "")]
    kinds = [rows.truth, (rows.advice == rows.truth).rename("is_advice_right")]
    if (rows.advice == "").any():
        kinds = kinds[:1]
    is_right = rows.decision == rows.truth
    by_reader = is_right.groupby([*kinds, rows.arm, rows.rater]).mean().unstack("rater")
    means = by_reader.mean(axis=1).unstack("arm")
    differences = (means[first] - means[second]).dropna()
    weights = is_right.groupby(kinds).size()[differences.index]
    return float(np.average(differences, weights=weights)) if len(differences) else 0.0
