"""Counts, means and distributions."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from foveal.rating.analysis.form import Form, attempt
from foveal.rating.analysis.patients import patient_numbers
from foveal.rating.analysis.settings import Settings
from foveal.rating.columns import CASE, DIAGNOSIS, FORM, GROUP, N_AND_MEAN, N_RATERS, NOTE, RATER
from foveal.rating.rows import Cells
from foveal.stats.arrays import Array
from foveal.stats.reader_case import mean_test, testable
from foveal.store.columns import flag, integer, number, optional, share, text, with_interval
from foveal.store.common_columns import KIND, METHOD
from foveal.store.tables import Table

_N, _MEAN = N_AND_MEAN
_N_CANNOT = integer("n_cannot_assess", "answers", "How many answers are 'cannot assess'")
_SPREAD = (
    number("median", "points", "The median score"),
    *(number("q1", "points", "The lower quartile"), number("q3", "points", "The upper quartile")),
    share("favorable", "Scores above the middle of the scale"),
    share("unfavorable", "Scores below it"),
)
COUNTS = Table(
    "counts",
    "form",
    *(FORM, N_RATERS, integer("n_cases", "cases", "How many cases")),
    *(integer("n_methods", "methods", "How many methods and controls"), _N, _N_CANNOT),
    integer("n_missing", "answers", "Those missing from a grid of all raters, cases and methods"),
    *optional(
        integer("n_raters_without_scores", "raters", "Further raters, who gave no score"),
        integer("n_raters_with_gaps", "raters", "Those of `n_raters` who lack an answer"),
        integer("n_patients", "patients", "How many. A case of an unknown patient counts as one"),
    ),
)
_ADJUSTED = with_interval(number("adjusted_mean", "points", "Weights all raters and cases alike"))
SUMMARY = Table(
    "summary",
    "form and method",
    *(FORM, METHOD, KIND, _N, _MEAN, *_ADJUSTED, *_SPREAD, _N_CANNOT, NOTE),
    flag("ranked", "False if it has too few scores to be ranked with the others"),
)
DISTRIBUTION = Table(
    "distribution",
    "form, method and score",
    *(FORM, METHOD, integer("rating", "points", "The score"), _N),
    share("share", "Their share of the method's scores"),
)
_SHARED = "Only where a rater scored every method for a case, and only for forms with gaps"
SHARED_SUMMARY = Table(
    "shared_summary",
    f"form and method. {_SHARED}",
    *(FORM, METHOD, KIND, _N, _MEAN, *_ADJUSTED, *_SPREAD, NOTE),
)
SHARED_DISTRIBUTION = Table(
    "shared_distribution", f"form, method and score. {_SHARED}", *DISTRIBUTION.columns.values()
)
DIAGNOSIS_SUMMARY = Table(
    "diagnosis_summary", "form, diagnosis and method", FORM, DIAGNOSIS, METHOD, _N, _MEAN, *_SPREAD
)
CASE_MEANS = Table("case_means", "form, case and method", FORM, DIAGNOSIS, CASE, METHOD, _N, _MEAN)
RATER_MEANS = Table("rater_means", "form, rater and method", FORM, RATER, GROUP, METHOD, _N, _MEAN)
GROUP_MEANS = Table(
    "group_means",
    "form, group and method",
    *(FORM, GROUP, METHOD, N_RATERS, number("mean", "points", "The mean of the raters' means")),
)
EXTENDED = Table(
    "extended",
    "kind of rater and method, on the largest form",
    *(FORM, text("raters", "`extended` if they also did another form, or else `main only`")),
    *(METHOD, _N, _MEAN, N_RATERS),
)


def _described(scores: Array, settings: Settings) -> Cells:
    scores, middle = scores[~np.isnan(scores)], sum(settings.scale) / 2
    q1, median, q3 = np.percentile(scores, [25, 50, 75])
    row = {"n": len(scores), "mean": scores.mean(), "median": median, "q1": q1, "q3": q3}
    return row | {"favorable": (scores > middle).mean(), "unfavorable": (scores < middle).mean()}


def summary(rows: pd.DataFrame, form: Form, settings: Settings, *, pooled: bool) -> Iterator[Cells]:
    controls = set(rows.method[rows.control])
    declined = rows.groupby("method").cannot_assess.sum()
    for method, scores in zip(form.methods, form.scores, strict=True):
        row: Cells = {"method": method, "kind": "control" if method in controls else "method"}
        row |= _described(scores, settings) | {"n_cannot_assess": declined[method]}
        row["ranked"] = method not in form.sparse
        if pooled:
            yield row | {"note": "Pooled forms are descriptive only."}
        else:
            interval = partial(_interval, form.by_patient(scores), settings)
            yield attempt(row, ("adjusted_mean", "low", "high"), interval)
    for method in sorted(set(rows.method) - set(form.methods)):
        row = {"method": method, "kind": "control" if method in controls else "method", "n": 0}
        row["ranked"] = False
        yield row | {"n_cannot_assess": declined[method], "note": "It has no score."}


def shared_summary(form: Form, settings: Settings) -> Iterator[Cells]:
    for method, scores in zip(form.methods, form.scores, strict=True):
        row = {"method": method, "kind": "control" if method in form.controls else "method"}
        row |= _described(scores, settings)
        interval = partial(_interval, form.by_patient(scores), settings)
        yield attempt(row, ("adjusted_mean", "low", "high"), interval)


def _interval(scores: Array, settings: Settings) -> Array:
    """Return the mean and its interval, with all raters and cases weighted alike."""
    test = mean_test(testable(scores))
    return np.clip([test.mean, test.low, test.high], *settings.scale)


def distribution(form: Form, settings: Settings) -> Iterator[Cells]:
    for method, scores in zip(form.methods, form.scores, strict=True):
        for rating in range(settings.scale[0], settings.scale[1] + 1):
            count = (scores == rating).sum()
            share = count / (~np.isnan(scores)).sum()
            yield {"method": method, "rating": rating, "n": count, "share": share}


def counts(rows: pd.DataFrame) -> Cells:
    """Count a form's raters, cases and answers.

    A rater without any score is counted apart, and adds no missing answers.
    """
    raters, cases, methods = rows[["rater", "case", "method"]].nunique()
    is_scored = rows.rating.notna()
    given = (is_scored | rows.cannot_assess).groupby(rows.rater).sum()
    gaps = cases * methods - given[rows.rater[is_scored].unique()]
    patients = patient_numbers(rows.groupby("case").patient.first())
    return {
        "n_raters": len(gaps),
        "n_cases": cases,
        "n_methods": methods,
        "n": is_scored.sum(),
        "n_cannot_assess": rows.cannot_assess.sum(),
        "n_missing": gaps.sum(),
        "n_raters_without_scores": raters - len(gaps),
        "n_raters_with_gaps": (gaps > 0).sum(),
        "n_patients": cases if patients is None else patients.max() + 1,
    }


def means_by(rows: pd.DataFrame, columns: list[str], form: Form) -> pd.DataFrame:
    """Return the count and the mean of each method's scores, within each value of `columns`."""
    scored = rows.dropna(subset="rating")
    ranked = scored.assign(method=pd.Categorical(scored.method, form.methods))
    table = ranked.groupby([*columns, "method"], observed=True).rating.agg(n="size", mean="mean")
    return table.reset_index().astype({"method": str})


def group_means(rater_means: pd.DataFrame) -> pd.DataFrame:
    grouped = rater_means[rater_means.group != ""].groupby(["group", "method"], sort=False)["mean"]
    means = grouped.agg(n_raters="size", mean="mean").reset_index()
    return means.sort_values("group", kind="stable")


def by_diagnosis(rows: pd.DataFrame) -> Iterable[tuple[str, pd.DataFrame]]:
    return rows[(rows.diagnosis != "") & rows.rating.notna()].groupby("diagnosis")


def diagnosis_summary(rows: pd.DataFrame, form: Form, settings: Settings) -> Iterator[Cells]:
    for diagnosis, own in by_diagnosis(rows):
        scores = {method: part.rating.to_numpy() for method, part in own.groupby("method")}
        for method in (method for method in form.methods if method in scores):
            yield {"diagnosis": diagnosis, "method": method} | _described(scores[method], settings)


def extended(rows: pd.DataFrame, main: str) -> pd.DataFrame:
    """Compare, on the main form, the raters who also did another form with those who did not."""
    scored = rows.dropna(subset="rating")
    own = scored[scored.form == main]
    also = own.rater.isin(scored.rater[scored.form != main])
    own = own.assign(raters=also.map({True: "extended", False: "main only"}))
    table = means_by(own, ["raters"], Form.of(own))
    sizes = own.groupby("raters").rater.nunique()
    return table.assign(n_raters=table.raters.map(sizes), form=main)
