"""What an analysis of decisions assumed, and what a reader of its numbers must know."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.private import private
from foveal.rating.decisions.descriptive import share_of_wrong_advice
from foveal.rating.decisions.gaps import dropouts_sentence
from foveal.rating.decisions.long_table import all_classes
from foveal.rating.decisions.measures import NAMES
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.wording import counted
from foveal.rating.records import ADVICE, MAP, UNAIDED
from foveal.report.wording import listed, percent

Remark = tuple[str, str]
ENRICHED = "model's mistakes"
_SHOWS = {UNAIDED: "the baseline", ADVICE: "advice alone", MAP: "advice with a map"}
#: Shares that are further apart than this make arms unlike.
_UNLIKE = 0.05


def remarks(
    study: DecisionStudy, arms: pd.DataFrame, dropouts: list[str], of_scores: list[str]
) -> pd.DataFrame:
    warnings = [*(("scores", sentence) for sentence in of_scores), *_of_gaps(study, arms)]
    if dropouts:
        warnings.append(("dropouts", dropouts_sentence(dropouts)))
    warnings += [*_of_advice(study), *_of_case_mix(arms)]
    assumptions = [_of_positive(study), *_of_arms(study), *_of_cases(study), *_of_design(study)]
    rows = [("warning", *one) for one in warnings] + [("assumption", *one) for one in assumptions]
    return pd.DataFrame(rows, columns=["kind", "topic", "sentence"])


def _of_gaps(study: DecisionStudy, arms: pd.DataFrame) -> Iterator[Remark]:
    lost = arms.n_cannot_assess + arms.n_missing
    if lost.any():
        shares = lost / (lost + arms.n)
        each = listed(f"{percent(s)} in '{arm}'" for arm, s in zip(arms.arm, shares, strict=True))
        yield (
            "missing answers",
            f"Answers that are missing or say 'cannot assess' are left out: {each}. If readers "
            "skipped the hard cases, the results are too good.",
        )
    filled = (arms.n + lost) / (arms.n_raters * arms.n_cases).clip(lower=1)
    rows = study.answers
    decided, scored = rows.decision != "", rows.score.notna()
    counts = rows[decided | scored].groupby(["arm", "rater"]).size()
    few = counts[2 * counts < counts.groupby("arm").transform("median")]
    if filled.min() < 1 - _UNLIKE or len(few):
        text = "Not every reader answered every case of an arm. Each reader counts alike, however "
        text += "many cases that reader answered."
        if len(few):
            arm, rater = few.idxmin()
            text += f" In '{arm}', {private(rater)} answered only {few.min()}. To leave a reader "
            text += "out, delete that reader's rows from the table."
        yield "uneven work", text
    if decided.any() and scored.any():
        for lacking, has, lacks, measures in (
            (scored & ~decided, "score", "decision", "The accuracy leaves"),
            (decided & ~scored, "decision", "score", "The AUROC leaves"),
        ):
            if lacking.any():
                yield (
                    "half answers",
                    f"A {has} has no {lacks} in {counted(lacking.sum(), 'row')}. {measures} such "
                    "rows out.",
                )


def _of_advice(study: DecisionStudy) -> Iterator[Remark]:
    if len(differing := study.answers[(study.answers.advice != "") & ~study.has_steady_advice]):
        yield (
            "advice",
            f"On {counted(differing.case.nunique(), 'case')}, the advice differs between the arms. "
            "The results on right and wrong advice leave those out. The column 'advice' "
            "must hold the model's diagnosis, and not whether it was shown.",
        )
    decided = study.answers[study.answers.decision != ""]
    if 0 < (lacking := (decided.advice == "").sum()) < len(decided):
        yield (
            "advice",
            f"The model's advice is not known for {lacking} of {len(decided)} decisions. The "
            "results on right and wrong advice leave those out. Fill in the column 'advice' also "
            "where it was not shown.",
        )
    for column in ("method", "model"):
        if len(names := study.named(column)) > 1:
            yield column, f"The table has several {column}s, and pools them: {listed(names)}."


def _of_case_mix(arms: pd.DataFrame) -> Iterator[Remark]:
    for column, what in ("prevalence", "the disease"), ("wrong_advice", "wrong advice"):
        known = arms.dropna(subset=column)
        if known[column].max() - known[column].min() > _UNLIKE:
            pairs = zip(known.arm, known[column], strict=True)
            each = listed(f"{percent(share, 0)} in '{arm}'" for arm, share in pairs)
            yield (
                "unlike cases",
                f"The arms differ in their share of cases with {what}: {each}. This alone can "
                "make their accuracies differ.",
            )


def _of_positive(study: DecisionStudy) -> Remark:
    if not study.positive:
        text = "No class was taken for the disease, so there is no sensitivity or specificity."
        return "positive class", f"{text} To choose one, use --positive."
    text = f"The positive class is '{study.positive}', {study.why_positive}."
    if len(all_classes(study.answers)) > 2:
        text += " All other classes count as negative."
    if study.answers.score.notna().any():
        text += " A higher score is taken to point to it."
    return "positive class", text


def _of_arms(study: DecisionStudy) -> Iterator[Remark]:
    known = [f"'{arm}' as {_SHOWS[role]}" for role, arm in study.roles.items()]
    text = f"Foveal took the arm {listed(known)}." if known else ""
    if others := [f"'{arm}'" for arm in study.arms if arm not in study.roles.values()]:
        text += f" What readers saw in {listed(others)} is not known. To say it, use --baseline, "
        text += "--advice-arm and --map-arm."
    yield "arms", text.strip()
    yield (
        "main measure",
        f"The conclusions rest on the readers' {NAMES[study.measure]}. Choose the measure before "
        "you see the results (--measure, in foveal analyze). The p-values are corrected for the "
        "pairs of arms, but not for the number of measures.",
    )


def _of_cases(study: DecisionStudy) -> Iterator[Remark]:
    text = "Rows with one name in 'case' are taken as one image, and "
    if study.patients is None:
        text += "different cases as different patients. If some are not, add a column 'patient'."
    else:
        text += "the cases of one patient as one sample."
    yield "cases", text
    if len(advised := study.answers[study.is_answered & (study.answers.advice != "")]):
        yield (
            ENRICHED,
            f"The model's advice is wrong on {percent(share_of_wrong_advice(advised), 0)} of the "
            "cases. If its mistakes were added on purpose, the accuracies and the effect of the "
            "advice differ from those in a clinic.",
        )


def _of_design(study: DecisionStudy) -> Iterator[Remark]:
    if "sequential" in study.named("design"):
        yield (
            "design",
            "The design is sequential: a reader saw the arms of a case one after the other. So a "
            "gain includes that of a second look, and a later arm's time is only the added time.",
        )
    if "crossed" in study.named("design"):
        days = study.answers.washout_days.min()
        washout = "" if np.isnan(days) else f", with a planned washout of {days:g} days"
        yield (
            "design",
            f"The design is crossed: a reader saw the arms of a case in separate sittings"
            f"{washout}. Readers change some decisions between sittings even without advice.",
        )
