"""Check that a higher score points to the disease, since an AUROC is wrong otherwise."""

from dataclasses import replace

import numpy as np

from foveal.errors import FovealError
from foveal.rating.decisions.measures import all_readings
from foveal.rating.decisions.study import DecisionStudy
from foveal.stats.obuchowski_rockette import arm_mean
from foveal.stats.readings import auroc_readings
from foveal.stats.undefined import Undefined

#: How well a reader's scores must separate that reader's own decisions, as an AUROC.
_SCORES_FIT = 0.8
_REVERSE = (
    "A higher score must point to the positive class. Reverse the scores, or name the other class "
    "with --positive (in Python, positive=)."
)
_RENAME = "If they say how sure a reader was, rename the column to 'confidence'."


def with_checked_scores(study: DecisionStudy) -> tuple[DecisionStudy, list[str]]:
    """Return the study without scores that are in doubt, and warnings. Refuse reversed scores."""
    if study.answers.score.isna().all():
        return study, []
    if not study.positive:
        return study, ["The scores were not used. To use them, name their class with --positive."]
    if (fit := _fit_to_decisions(study)) < 0.5:
        raise FovealError(
            f"The scores are lower where readers decided for '{study.positive}'. {_REVERSE} "
            f"{_RENAME}"
        )
    if fit < _SCORES_FIT:
        doubt = f"The scores agree poorly with the decisions, so they give no AUROC. {_RENAME}"
        if study.measure == "auroc":
            raise FovealError(f"{doubt} Choose another measure.")
        return replace(study, answers=study.answers.assign(score=np.nan)), [doubt]
    if np.isnan(fit) and _is_worse_than_chance(study):
        raise FovealError(
            f"In every arm, the scores are clearly lower on cases of '{study.positive}'. {_REVERSE}"
        )
    return study, []


def _fit_to_decisions(study: DecisionStudy) -> float:
    rows = study.answers[(study.answers.decision != "") & study.answers.score.notna()]
    fits = [
        auroc_readings(own.score.to_numpy()[None, None], called.to_numpy()).values.item()
        for _, own in rows.groupby("rater")
        if (called := own.decision == study.positive).nunique() == 2
    ]
    return float(np.mean(fits)) if fits else np.nan


def _is_worse_than_chance(study: DecisionStudy) -> bool:
    readings = all_readings(study)["auroc"]
    try:
        return all(arm_mean(readings.of([a])).interval[1] < 0.5 for a in range(len(study.arms)))
    except Undefined:
        return False
