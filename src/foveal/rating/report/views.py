"""The tables of a rating analysis, for its page and for a paper."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from foveal.rating.analysis import descriptive, differences, ranking, raters
from foveal.rating.report.means import shown_means
from foveal.report.view import (
    Column,
    View,
    counts,
    decimals,
    methods,
    percents,
    pivoted,
    significance,
    words,
)
from foveal.store.results import Results

_TESTS = {"friedman": "Friedman", "reader_case": "Reader and case"}
_AGREEMENT = {"alpha": "Krippendorff's alpha", "ac2": "AC2", "icc": "ICC(2,1)"}
#: With more raters, each one's means are folded.
_FEW_RATERS = 4
_points = partial(decimals, digits=2)
_detail = partial(View, folded=True, in_paper=False)


def score_views(results: Results, form: str) -> Iterator[View]:
    means, every = shown_means(results, form), results.table(descriptive.SUMMARY, form=form)
    if means.shared:
        remark = f"Compare the methods here. {means.caption}"
        columns = _scores(means.summary)
        yield View(
            "Scores on the shared cases", columns, remark=remark, row_notes=means.summary.note
        )
    warning = "The methods were scored on different cases, so do not compare these means."
    yield View(
        "All scores",
        _scores(every),
        remark=warning if means.uneven else "",
        row_notes=every.note,
        in_paper=not means.shared,
    )
    rows = results.table(differences.OMNIBUS, form=form)
    yield View(
        "Tests of any difference among the methods",
        _overall_tests(rows),
        row_notes=rows.note,
        in_paper=rows.p.notna().any(),
    )


def comparison_views(results: Results, form: str) -> Iterator[View]:
    rows = results.table(differences.PAIRWISE, form=form)
    remark = "Only where a rater scored both for a case. p with Holm's correction."
    yield View("Pairs of methods", _pairs(rows), remark=remark, row_notes=rows.note)
    rows = results.table(differences.CONTROLS, form=form)
    remark = "p with Holm's correction for each control."
    yield View(
        "Methods against the hidden controls", _pairs(rows), remark=remark, row_notes=rows.note
    )
    rows = results.table(ranking.RANKING, form=form)
    yield View(
        "How firm the ranking is",
        [
            words("Method", rows.method),
            percents("First", rows.chance_first),
            percents("Among the best", rows.chance_top),
        ],
        remark=f"Shares of {results.settings['draws']:,} resamples of raters and cases. "
        f"The best are the top {results.settings['top']}.",
        row_notes=rows.note,
        in_paper=False,
    )
    for part in (_of_raters, _of_agreement, _of_doubts, _of_cases, _of_diagnoses, _of_groups):
        yield from part(results, form)


def pooled_views(results: Results) -> Iterator[View]:
    rows = results.table(descriptive.SUMMARY, form="pooled")
    remark = "A description only, because some raters gave more ratings than others."
    yield View("All forms together", _scores(rows, adjusted=False), remark=remark, in_paper=False)
    if len(rows):
        means = _means(results.table(descriptive.DIAGNOSIS_SUMMARY, form="pooled"), "diagnosis")
        yield View("Mean scores by diagnosis, over all forms", means, in_paper=False)


def _of_raters(results: Results, form: str) -> Iterator[View]:
    many = results.table(descriptive.COUNTS, form=form).n_raters.item() > _FEW_RATERS
    means = _means(results.table(descriptive.RATER_MEANS, form=form), "rater", "group")
    yield _detail("Each rater's means", means, folded=many)
    rows = results.table(raters.RATER_CORRELATION, form=form)
    columns = [
        words("Rater", rows.rater_a),
        words("Rater", rows.rater_b),
        decimals("Kendall's tau-b", rows.kendall_tau),
        significance("p", rows.p_kendall),
        decimals("Spearman's rho", rows.spearman_rho),
        significance("p", rows.p_spearman),
    ]
    yield _detail(
        "Whether raters rank the methods alike", columns, row_notes=rows.note, folded=many
    )


def _of_agreement(results: Results, form: str) -> Iterator[View]:
    rows = results.table(raters.AGREEMENT, form=form)
    firsts, parts = pivoted(rows, ["method"], "statistic")
    columns = [_points(_AGREEMENT[name], r.value, r.low, r.high) for name, r in parts.items()]
    yield _detail(
        "Agreement among raters",
        [words("Method", firsts.method), *columns],
        remark="Alpha is ordinal. The 95% intervals of alpha and AC2 hold for these raters only. "
        "Alpha and ICC are low where cases differ little, even if raters give like scores.",
        row_notes=[" ".join(rows.note[rows.method == m].unique()).strip() for m in firsts.method],
        in_paper=rows.value.notna().any(),
    )
    rows = results.table(raters.REPEATS, form=form)
    columns = [
        words("Rater", (rater or "All raters" for rater in rows.rater)),
        counts("Repeats", rows.n),
        percents("Same score", rows.same),
        percents("Within one", rows.within_one),
        _points("AC2", rows.ac2),
    ]
    yield _detail("Agreement of raters with themselves, on hidden repeats", columns)


def _of_doubts(results: Results, form: str) -> Iterator[View]:
    """Yield the checks of whether the layout or a single rater made the result."""
    rows = results.table(raters.LAYOUT, form=form)
    columns = [
        words("By", rows.by),
        words("Level", rows.level),
        counts("Ratings", rows.n),
        _points("Mean", rows["mean"]),
        _points("Shift", rows["shift"]),
        significance("p, Friedman", rows.p),
    ]
    yield _detail("Position and order", columns, row_notes=rows.note)
    if len(rows := results.table(ranking.LEAVE_ONE_OUT, form=form)):
        columns = [
            words("Left out", rows.rater),
            words("Leading method", rows.best),
            _points("A − B", rows.difference, rows.low, rows.high),
            significance("p, uncorrected", rows.p_reader_case),
        ]
        remark = f"A is {rows.method_a.iloc[0]}, and B is {rows.method_b.iloc[0]}."
        yield _detail("Without each rater", columns, remark=remark, row_notes=rows.note)


def _of_cases(results: Results, form: str) -> Iterator[View]:
    columns = _means(results.table(descriptive.CASE_MEANS, form=form), "case", "diagnosis")
    view = _detail("Case by case", columns, remark="Mean scores.")
    if len(tests := results.table(differences.CASE_TESTS, form=form)):
        tests = tests.set_index("case").reindex([cell.text for cell in columns[0].cells])
        p = significance("p, Friedman", tests.p).with_hint("uncorrected")
        view = replace(view, columns=[*columns, p], row_notes=tests.note.fillna(""))
    yield view


def _of_diagnoses(results: Results, form: str) -> Iterator[View]:
    if len(rows := results.table(differences.DIAGNOSIS_OMNIBUS, form=form)):
        means = results.table(descriptive.DIAGNOSIS_SUMMARY, form=form)
        yield _detail("By diagnosis: mean scores", _means(means, "diagnosis"))
        columns = [words("Diagnosis", rows.diagnosis), *_overall_tests(rows)]
        yield _detail("By diagnosis: tests of any difference", columns, row_notes=rows.note)
        rows = results.table(differences.DIAGNOSIS_PAIRWISE, form=form)
        yield _detail(
            "By diagnosis: pairs of methods",
            [words("Diagnosis", rows.diagnosis), *_pairs(rows)],
            remark="p with Holm's correction within each diagnosis.",
            row_notes=rows.note,
        )


def _of_groups(results: Results, form: str) -> Iterator[View]:
    if len(rows := results.table(differences.GROUP_TESTS, form=form)):
        means = results.table(descriptive.GROUP_MEANS, form=form)
        yield _detail("By professional group: means of the raters' means", _means(means, "group"))
        columns = [
            words("Method", rows.method),
            _points("Kruskal-Wallis H", rows.statistic),
            significance("p", rows.p),
            significance("p, corrected", rows.p_holm),
        ]
        yield _detail("By professional group: whether they differ", columns, row_notes=rows.note)


def _scores(rows: pd.DataFrame, *, adjusted: bool = True) -> list[Column]:
    columns = [methods(rows, "Method"), counts("Ratings", rows.n), _points("Mean", rows["mean"])]
    if adjusted:
        columns.append(_points("Adjusted for gaps", rows.adjusted_mean, rows.low, rows.high))
    columns += [counts(name.capitalize(), rows[name]) for name in ("median", "q1", "q3")]
    columns += [percents(name.capitalize(), rows[name]) for name in ("favorable", "unfavorable")]
    if "n_cannot_assess" in rows:
        columns.append(counts("Cannot assess", rows.n_cannot_assess))
    return columns


def _overall_tests(rows: pd.DataFrame) -> list[Column]:
    return [
        words("Test", rows.test.map(_TESTS)),
        counts("Raters", rows.n_raters),
        _points("χ² or F", rows.statistic),
        counts("df", rows.df),
        _points("df of error", rows.df_error),
        _points("Kendall's W", rows.kendall_w),
        significance("p", rows.p),
    ]


def _pairs(rows: pd.DataFrame) -> list[Column]:
    return [
        words("A", rows.method_a),
        words("B", rows.method_b),
        _points("Mean of A", rows.mean_a),
        _points("Mean of B", rows.mean_b),
        _points("A − B", rows.difference, rows.low, rows.high),
        percents("A wins", rows.superiority),
        significance("p, reader and case", rows.p_reader_case_holm),
        _points("Rank-biserial", rows.rank_biserial),
        significance("p, Wilcoxon", rows.p_wilcoxon_holm),
    ]


def _means(rows: pd.DataFrame, by: str, small: str = "") -> list[Column]:
    """Give each value of `by` a row, and each method a column, with the best method first."""
    down = [by, small] if small else [by]
    firsts, parts = pivoted(rows.sort_values(down), down, "method")
    names = words(by.capitalize(), firsts[by])
    order = rows.groupby("method", sort=False)["mean"].mean().sort_values(ascending=False).index
    means = [_points(method, parts[method]["mean"]) for method in order]
    return [names.with_small(firsts[small]) if small else names, *means]
