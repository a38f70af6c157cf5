"""The methods text of a decision study."""

from collections.abc import Iterator

import pandas as pd

from foveal.rating.decisions import tables
from foveal.rating.decisions.comparisons import FEW, STRICT_ALPHA
from foveal.rating.decisions.measures import FOLLOWS, NAMES, STRICT
from foveal.rating.decisions.report.views import main_measure
from foveal.rating.decisions.wording import counted, size_of
from foveal.report.wording import listed, percent_range
from foveal.store.tables import Tables

_SHOWS = {"unaided": "without advice", "advice": "with the model's advice"}
_SHOWS["advice-and-map"] = "with the advice and its heatmap"
_SHARED = {"all": "The arms shared their cases.", "none": "Each arm had its own cases."}


def design_sentences(found: Tables) -> Iterator[str]:
    arms, study = found.table(tables.ARMS), found.table(tables.DECISION_STUDY).iloc[0]
    each = [
        f"'{row.arm}' ({_SHOWS[row.role] + '; ' if row.role else ''}{size_of(row)})"
        for row in arms.itertuples()
    ]
    if left_out := study.get("left_out"):
        yield f"The analysis of the decision study had {size_of(study)}."
        yield left_out
    else:
        yield f"The decision study had {size_of(study)}."
    if _has_shared_patients(found):
        yield f"The cases were of {counted(int(study.n_patients), 'patient')}."
    yield f"The {'arms were' if len(each) > 1 else 'only arm was'} {listed(each)}."
    pairs = found.table(tables.COMPARISONS, measure=main_measure(found))
    if shared := set(pairs.shared_cases) - {""}:
        yield _SHARED.get("".join(shared), "The arms shared some of their cases.")
    if study.design == "sequential":
        yield "Each reader saw the arms of a case one after the other (a sequential design)."
    elif study.design == "crossed":
        days = study.washout_days
        washout = "" if pd.isna(days) else f", with a planned washout of {days:g} days"
        yield f"Each reader saw the arms of a case in separate sittings{washout}."
    if study.methods:
        yield f"The heatmaps were drawn by {study.methods}."
    if study.positive:
        yield f"The positive class was '{study.positive}'."
    if len(wrong := arms.wrong_advice.dropna()):
        yield f"The model's advice was wrong on {percent_range(wrong)} of the cases of an arm."
    yield f"The analysis used {counted(arms.n.sum(), 'answer')}."
    if (declined := arms.n_cannot_assess.sum()) + (missing := arms.n_missing.sum()):
        yield f"Others were left out: {declined} said 'cannot assess', and {missing} were missing."
    if study.synthetic:
        yield "The decisions were synthetic."


def _has_shared_patients(found: Tables) -> bool:
    study = found.table(tables.DECISION_STUDY).iloc[0]
    return bool(study.get("n_patients", study.n_cases) < study.n_cases)


def statistics_sentences(found: Tables) -> Iterator[str]:
    pairs, measures = found.table(tables.COMPARISONS), set(found.table(tables.PERFORMANCE).measure)
    yield (
        f"The main measure was the {NAMES[main_measure(found)]}. Each measure was computed for "
        "each reader and arm, and then averaged over the readers."
    )
    if "auroc" in measures:
        yield "The AUROC was the empirical one, in which ties count half."
    if STRICT in measures:
        yield "As a check, the accuracy was also computed with 'cannot assess' counted as wrong."
    if FOLLOWS in measures:
        yield (
            "Cases with right and with wrong advice were also analyzed apart. Readers were said "
            "to follow wrong advice if they agreed with it more often aided than unaided."
        )
    if pairs.p.isna().all():
        yield "The data allowed no test between arms."
        return
    yield (
        "Each pair of arms was compared on its own data by the Obuchowski-Rockette test "
        "(Obuchowski and Rockette, 1995), with readers and cases as random effects, jackknife "
        "covariances, and Hillis's degrees of freedom (Hillis, 2007)."
    )
    if _has_shared_patients(found):
        yield "The jackknife left out all cases of one patient at a time."
    else:
        yield "The jackknife left out one case at a time, and cases were taken as independent."
    if (pairs.shared_cases == "none").any() and not _has_shared_patients(found):
        yield "Arms with their own cases had no covariance with each other (Hillis, 2014)."
    if (pairs.shared_raters == "none").any():
        yield (
            "Arms with their own readers were compared by the test for readers nested in arms "
            "(Hillis, 2014), with a separate variance among readers for each arm."
        )
    if (pairs.shared_raters == "some").any():
        yield (
            "Means and tests used the readers who had a value in every arm or, where most had "
            "not, in both arms of a pair."
        )
    if pairs.note.str.contains(FEW, regex=False).any():
        yield (
            "With two readers, or at most ten patients in an arm, a difference counted as shown "
            f"only if p was under {STRICT_ALPHA}."
        )
    if pairs.dropna(subset="p").measure.duplicated().any():
        yield (
            "Within each measure, p-values were corrected over the pairs of arms (Holm, 1979). "
            "The 95% intervals were not corrected."
        )
    if len(measures) > 1:
        yield "No correction was made for the number of measures."
