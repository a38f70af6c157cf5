"""Do the methods differ? The paper's rank tests, beside the reader-and-case test."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from foveal.rating.analysis.form import Form, attempt
from foveal.rating.analysis.settings import Settings
from foveal.rating.columns import CASE, CHI_SQUARE, DIAGNOSIS, FORM, N_RATERS, NOTE
from foveal.rating.rows import Cells
from foveal.stats.arrays import Array
from foveal.stats.ranks import friedman, wilcoxon
from foveal.stats.reader_case import mean_squares, mean_test, quasi_f, testable
from foveal.stats.significance import holm
from foveal.stats.undefined import Undefined
from foveal.store.columns import integer, number, p_value, p_values, share, text, with_interval
from foveal.store.tables import Table

REAL_METHOD = text("method", "The heatmap method. Hidden controls are left out")
_TEST = text("test", "`friedman`, on the means of raters who rated every method, or `reader_case`")
_STATISTIC = number("statistic", "", "Friedman's chi-square, corrected for ties, or the quasi-F")
_DF = integer("df", "", "The degrees of freedom: one less than the methods")
_DF_ERROR = number("df_error", "", "The degrees of freedom of the quasi-F's denominator")
_P = p_value("p", "Of the test that the methods do not differ")
_W = number("kendall_w", "0 to 1", "Kendall's W: how alike the raters rank the methods")
_PAIR = text("method_a", "Method A"), text("method_b", "Method B, or a hidden control")
_DIFFERENCE, _LOW, _HIGH = with_interval(
    number("difference", "points", "The mean of A less B. It weights all raters and cases alike")
)
_SUPERIORITY = share("superiority", "How often A scores above B, with a tie as half")
_PAIR_DF = number("df", "", "The degrees of freedom of the reader-and-case test")
_P_PAIR, _P_PAIR_HOLM = p_values("p_reader_case", "Of the reader-and-case test")
DIFFERENCE = (*_PAIR, _DIFFERENCE, _SUPERIORITY, _LOW, _HIGH, _PAIR_DF, _P_PAIR)
_PAIR_COLUMNS = (
    *(*_PAIR, N_RATERS, integer("n_cases", "cases", "How many cases have a score of both")),
    integer("n_missing", "pairs", "Those missing from a grid of these raters and cases"),
    *(_DIFFERENCE, _LOW, _HIGH, _PAIR_DF, _P_PAIR, _P_PAIR_HOLM, _SUPERIORITY),
    number("wilcoxon_w", "", "Wilcoxon's signed-rank statistic, on the raters' mean differences"),
    number("rank_biserial", "−1 to 1", "The rank-biserial correlation, which is its effect size"),
    *p_values("p_wilcoxon", "Of Wilcoxon's test"),
    *(p_value("smallest_p_wilcoxon", "The least exact p that so many raters can give"), NOTE),
    number("mean_a", "points", "The mean of A, where a rater scored both for a case"),
    number("mean_b", "points", "The mean of B, for the same raters and cases"),
)
_PAIR_NAMES = [column.name for column in _PAIR_COLUMNS]
OMNIBUS = Table(
    "omnibus", "form and test", FORM, _TEST, N_RATERS, _STATISTIC, _DF, _DF_ERROR, _P, _W, NOTE
)
DIAGNOSIS_OMNIBUS = Table(
    "diagnosis_omnibus",
    "form, diagnosis and test",
    *(FORM, DIAGNOSIS, _TEST, N_RATERS, _DF, _STATISTIC, _P, _W, _DF_ERROR, NOTE),
)
_PAIR_HEADER = " ".join(["form", *_PAIR_NAMES])
PAIRWISE = Table("pairwise", "form and pair", FORM, *_PAIR_COLUMNS, empty_header=_PAIR_HEADER)
DIAGNOSIS_PAIRWISE = Table(
    "diagnosis_pairwise", "form, diagnosis and pair", FORM, DIAGNOSIS, *_PAIR_COLUMNS
)
CONTROLS = Table("controls", "form, hidden control and method", FORM, *_PAIR_COLUMNS)
CASE_TESTS = Table(
    "case_tests",
    "form and case",
    *(FORM, CASE, CHI_SQUARE, *p_values("p", "Of Friedman's test on this case"), _W, NOTE),
)
GROUP_TESTS = Table(
    "group_tests",
    "form and method",
    *(FORM, REAL_METHOD, integer("n_groups", "groups", "How many groups have two raters or more")),
    number("statistic", "", "Kruskal-Wallis H, on the raters' means"),
    *(*p_values("p", "Of the test that the groups do not differ"), NOTE),
)


def omnibus(form: Form) -> Iterator[Cells]:
    means, seen = form.rater_means, ~np.isnan(form.scores)
    row = {"test": "friedman", "n_raters": (~np.isnan(means).any(axis=1)).sum()}
    row |= {"df": max(0, len(form.methods) - 1)}
    if (seen != seen[:1]).any():
        row["note"] = "With gaps, it compares means that are over different cases."
    yield attempt(row, ("statistic", "p", "kendall_w"), lambda: astuple(friedman(means)))
    kept = form.without(form.sparse)
    sparse = [method for method in form.methods if method in form.sparse]
    row = {"test": "reader_case", "n_raters": seen.any(axis=(0, 2)).sum()}
    row |= {"df": max(0, len(kept.methods) - 1)}
    row |= {"note": f"Left out, with too few scores: {', '.join(sparse)}." if sparse else ""}
    yield attempt(row, ("statistic", "df_error", "p"), partial(_quasi_f, kept))


def _quasi_f(form: Form) -> tuple[float, ...]:
    form.check_comparable()
    pairs = [testable(form.by_patient(a - b)) for a, b in combinations(form.scores, 2)]
    return quasi_f(pairs, len(form.methods))


def pairwise(form: Form, pairs: Iterable[tuple[str, str]], settings: Settings) -> pd.DataFrame:
    """Test each pair of methods, with Holm's correction over these pairs."""
    rows = [_pair(form, form.methods.index(a), form.methods.index(b), settings) for a, b in pairs]
    table = pd.DataFrame(rows, columns=_PAIR_NAMES)
    for test in ("p_reader_case", "p_wilcoxon"):
        table[f"{test}_holm"] = holm(table[test].to_numpy(float))
    return table


def _pair(form: Form, a: int, b: int, settings: Settings) -> Cells:
    table, of_means = form.scores[a] - form.scores[b], form.mean_differences(a, b)
    seen = ~np.isnan(table)
    raters, cases = seen.any(axis=1).sum(), seen.any(axis=0).sum()
    row = {"method_a": form.methods[a], "method_b": form.methods[b], "n_raters": raters}
    row |= {"n_cases": cases, "n_missing": raters * cases - seen.sum()}
    row["smallest_p_wilcoxon"] = min(1, 2 * 0.5 ** len(of_means))
    row = with_difference(row, table, form)
    for name, scores in (("mean_a", form.scores[a]), ("mean_b", form.scores[b])):
        row[name] = scores[seen].mean() if seen.any() else np.nan
    ranked = partial(wilcoxon, of_means, exact=settings.wilcoxon == "exact")
    return attempt(row, ("wilcoxon_w", "p_wilcoxon", "rank_biserial"), lambda: astuple(ranked()))


def with_difference(row: Cells, table: Array, form: Form) -> Cells:
    """Add the columns `DIFFERENCE`, from a (raters, cases) table of A's scores less B's."""
    by_patient = form.by_patient(table)
    row = attempt(row, ("difference", "superiority"), partial(_effect, table, by_patient))
    return attempt(row, ("low", "high", "df", "p_reader_case"), partial(_tested, by_patient))


def _effect(table: Array, by_patient: Array) -> tuple[float, float]:
    """Return the mean difference, and how often the first method wins, with a tie as half a win."""
    if not len(seen := table[~np.isnan(table)]):
        raise Undefined("No rater scored both methods for one case.")
    try:
        difference = mean_squares(by_patient).mean
    except Undefined:
        difference = seen.mean()
    return difference, (1 + np.sign(seen).mean()) / 2


def _tested(table: Array) -> tuple[float, ...]:
    return astuple(mean_test(testable(table)))[1:]


def case_tests(form: Form) -> pd.DataFrame:
    rows = [
        attempt({"case": case}, ("statistic", "p", "kendall_w"), partial(_friedman, scores))
        for case, scores in zip(form.cases, form.scores.T, strict=True)
    ]
    return _with_holm(rows)


def _with_holm(rows: list[Cells]) -> pd.DataFrame:
    return pd.DataFrame(rows).assign(p_holm=lambda table: holm(table.p.to_numpy()))


def _friedman(scores: Array) -> tuple[float, ...]:
    return astuple(friedman(scores))


def group_tests(form: Form, groups: dict[str, str]) -> pd.DataFrame:
    """Test for each method whether the groups' raters differ, by Kruskal-Wallis on their means."""
    names, rows = np.array([groups[rater] for rater in form.raters]), []
    for method, means in zip(form.methods, form.rater_means.T, strict=True):
        known = ~np.isnan(means) & (names != "")
        samples = {name: means[known & (names == name)] for name in np.unique(names[known])}
        single = [name for name, sample in samples.items() if len(sample) == 1]
        note = f"Left out, with one rater: {', '.join(single)}." if single else ""
        tested = [sample for sample in samples.values() if len(sample) > 1]
        row = {"method": method, "n_groups": len(tested), "note": note}
        rows.append(attempt(row, ("statistic", "p"), partial(_kruskal, tested)))
    return _with_holm(rows)


def _kruskal(samples: list[Array]) -> tuple[float, ...]:
    if len(samples) < 2:
        raise Undefined("It needs two groups of at least two raters.")
    if not np.ptp(np.concatenate(samples)):
        raise Undefined("All raters have the same mean.")
    return tuple(scipy.stats.kruskal(*samples))
