"""Do raters agree with each other and with themselves, and does the layout sway them?"""

from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from foveal.rating.analysis.form import Form, attempt
from foveal.rating.analysis.settings import Settings
from foveal.rating.columns import CHI_SQUARE, FORM, N_AND_MEAN, NOTE
from foveal.rating.rows import Cells
from foveal.stats.agreement import Agreement, gwet_ac2, icc, ordinal_alpha
from foveal.stats.arrays import Array
from foveal.stats.ranks import friedman, spearman
from foveal.stats.reader_case import LEAST
from foveal.stats.undefined import Undefined
from foveal.store.columns import integer, number, p_value, share, text, with_interval
from foveal.store.common_columns import METHOD
from foveal.store.tables import Table

MOST_CORRELATED = 60
_CORRELATIONS = ("kendall_tau", "p_kendall", "spearman_rho", "p_spearman")
_THIRDS = ("early", "middle", "late")
AGREEMENT = Table(
    "agreement",
    "form, method and statistic",
    *(FORM, METHOD),
    text("statistic", "Krippendorff's ordinal `alpha`, Gwet's quadratic `ac2`, or `icc` (2,1)"),
    *(*with_interval(number("value", "", "The raters' agreement, where 1 is perfect")), NOTE),
)
RATER_CORRELATION = Table(
    "rater_correlation",
    "form and pair of raters",
    *(FORM, text("rater_a", "One rater"), text("rater_b", "The other rater")),
    number("kendall_tau", "−1 to 1", "Kendall's tau-b between their means of the methods"),
    p_value("p_kendall", "Of tau. Exact without ties"),
    number("spearman_rho", "−1 to 1", "Spearman's rho between the same means"),
    *(p_value("p_spearman", "Of rho. Exact up to 8 methods"), NOTE),
    empty_header=" ".join(["form rater_a rater_b", *_CORRELATIONS]),
)
REPEATS = Table(
    "repeats",
    "form and rater",
    *(FORM, text("rater", "The rater. Empty for all together")),
    integer("n", "maps", "How many maps were scored twice"),
    share("same", "Those with the same score both times"),
    share("within_one", "Those whose scores are at most one point apart"),
    number("ac2", "", "Gwet's AC2 between the first and the second scores"),
)
LAYOUT = Table(
    "layout",
    "form, and panel or third of the pages",
    *(FORM, text("by", "`position` or `order`")),
    text("level", "The panel's number, or `early`, `middle` or `late`"),
    *N_AND_MEAN,
    number("shift", "points", "How far they lie above all scores of the same case and method"),
    *(CHI_SQUARE, p_value("p", "Of Friedman's test, on each rater's mean shifts"), NOTE),
)


def agreement(form: Form, settings: Settings) -> Iterator[Cells]:
    statistics: dict[str, Callable[[Array], Agreement]] = {
        "alpha": partial(ordinal_alpha, points=settings.points),
        "ac2": partial(gwet_ac2, points=settings.points),
        "icc": icc,
    }
    for method, scores in zip(form.methods, form.scores - settings.scale[0], strict=True):
        for name, statistic in statistics.items():
            row = _with_interval({"method": method, "statistic": name}, statistic, scores)
            if form.patients is not None and not row["note"]:
                note = "Cases share patients, so an interval would be too narrow."
                row |= {"low": np.nan, "high": np.nan, "note": note}
            yield row


def _with_interval(row: Cells, statistic: Callable[[Array], Agreement], scores: Array) -> Cells:
    row = attempt(row, ("value", "low", "high"), lambda: astuple(statistic(scores)))
    if row["note"]:
        return row
    value, low, high = row["value"], row["low"], row["high"]
    if ((~np.isnan(scores)).sum(axis=0) > 1).sum() < LEAST:
        note = f"An interval needs {LEAST} cases with scores from two raters."
    elif not (high - low > 1e-9 and -1 <= value <= high + 1e-9 and low <= value):
        note = "The scores vary too little between cases for an interval."
    else:
        return row | {"low": max(low, -1)}
    return row | {"low": np.nan, "high": np.nan, "note": note}


def rater_correlation(form: Form) -> Iterator[Cells]:
    """Do two raters rank the methods alike?"""
    if not 1 < len(form.raters) <= MOST_CORRELATED:
        yield {"note": f"Pairs of raters are compared in forms with 2 to {MOST_CORRELATED} raters."}
        return
    means = dict(zip(form.raters, form.rater_means, strict=True))
    for a, b in combinations(sorted(means), 2):
        correlate = partial(_correlations, means[a], means[b])
        yield attempt({"rater_a": a, "rater_b": b}, _CORRELATIONS, correlate)


def _correlations(first: Array, second: Array) -> tuple[float, ...]:
    """Return both rank correlations with their p-values. Kendall's p is exact only without ties."""
    both = ~np.isnan(first + second)
    first, second = first[both], second[both]
    if len(first) < 3:
        raise Undefined("A correlation needs three methods.")
    if not (np.ptp(first) and np.ptp(second)):
        raise Undefined("A rater gave all methods the same mean.")
    return *scipy.stats.kendalltau(first, second), *spearman(first, second)


def repeats(first: pd.DataFrame, again: pd.DataFrame, settings: Settings) -> Iterator[Cells]:
    """Compare each rater with their own earlier score. The first row is for all raters together."""
    keys = ["rater", "case", "method"]
    pairs = first[[*keys, "rating"]].merge(again[[*keys, "rating"]], on=keys).dropna()
    for rater, own in [("", pairs), *pairs.groupby("rater")] if len(pairs) else []:
        scores = own[["rating_x", "rating_y"]].to_numpy().T - settings.scale[0]
        gaps = np.abs(scores[0] - scores[1])
        row = {"rater": rater, "n": len(own), "same": (gaps == 0).mean()}
        ac2 = gwet_ac2(scores, settings.points).value
        yield row | {"within_one": (gaps <= 1).mean(), "ac2": ac2}


def layout_effects(rows: pd.DataFrame) -> Iterator[Cells]:
    """Do scores depend on a map's panel, or on how late it comes?"""
    rows = rows.dropna(subset="rating")
    cells = rows.groupby(["case", "method"]).rating
    rows = rows.assign(shift=rows.rating - cells.transform("mean"))[cells.transform("size") > 1]
    third = rows.groupby("rater").order.rank(pct=True).mul(3).sub(1e-9).floordiv(1)
    for by, levels in (("position", rows.position), ("order", third)):
        if levels.nunique() < 2:
            continue
        shifts = rows.groupby(["rater", levels.rename("level")])["shift"].mean().round(9).unstack()
        test = attempt({}, ("statistic", "p"), partial(_friedman, shifts.to_numpy()))
        if fixed := levels.groupby([rows.case, rows.method]).nunique().max() < 2:
            note = f"All raters had the same {by}, so its effect cannot be told from the maps'."
            test = {"statistic": np.nan, "p": np.nan, "note": note}
        for level, own in rows.groupby(levels):
            name = _THIRDS[int(level)] if by == "order" else f"{level:g}"
            row = {"by": by, "level": name, "n": len(own), "mean": own.rating.mean()}
            yield row | {"shift": np.nan if fixed else round(own["shift"].mean(), 12)} | test


def _friedman(shifts: Array) -> tuple[float, ...]:
    try:
        return astuple(friedman(shifts))[:2]
    except Undefined:
        raise Undefined("It needs two raters with varying scores at every level.") from None
