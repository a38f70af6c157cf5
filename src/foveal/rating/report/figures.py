"""The figures of a reader study."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from foveal.rating.analysis import descriptive
from foveal.rating.analysis.descriptive import COUNTS, RATER_MEANS, SUMMARY
from foveal.rating.analysis.differences import CONTROLS, PAIRWISE
from foveal.rating.report.means import ShownMeans, shown_means
from foveal.report.figures import Figures
from foveal.report.style import BLUE, GRAY, INK, SERIES
from foveal.stats.significance import ALPHA
from foveal.store.results import Results

_WIDTH = 9.5
_MOST_LABELS = 60
_MARKERS = "osD^vPX*"


def rating_figures(results: Results) -> Figures:
    """Yield the analysis's figures.

    Figures by rater and by diagnosis pool the forms, and those by group take the main one.
    """
    scale, forms = results.settings["scale"], list(results.table(SUMMARY).form.unique())
    for form in results.table(COUNTS).form:
        yield ("means", form), _means(shown_means(results, form), scale)
        pairs = [results.table(table, form=form) for table in (PAIRWISE, CONTROLS)]
        if pairs := [table for table in pairs if table.difference.notna().any()]:
            yield ("forest", form), _forest(pd.concat(pairs))
    methods = list(results.table(SUMMARY, form=forms[-1]).query("n > 0").method)
    yield ("raters",), _grid(results.table(RATER_MEANS, form=forms[-1]), methods, scale)
    for name, table, column, form in (
        ("groups", descriptive.GROUP_MEANS, "group", forms[0]),
        ("extended", descriptive.EXTENDED, "raters", forms[0]),
        ("diagnoses", descriptive.DIAGNOSIS_SUMMARY, "diagnosis", forms[-1]),
    ):
        if len(rows := results.table(table, form=form)):
            yield (name,), _dots(rows, column, methods, scale)


def _rows(axes: Axes, names: list[str]) -> None:
    if len(names) <= 2 * _MOST_LABELS:
        axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), axisbelow=True)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _short(name: str) -> str:
    return name if len(name) <= 48 else name[:47] + "…"


def _height(rows: int, each: float = 0.3) -> float:
    return 1.3 + each * min(rows, 2 * _MOST_LABELS)


def _means(shown: ShownMeans, scale: list[int]) -> Figure:
    summary, distribution = shown.summary, shown.distribution
    figure = Figure(figsize=(_WIDTH, _height(len(summary))))
    means, bars = figure.subplots(1, 2, sharey=True)
    y, colors = np.arange(len(summary)), np.where(summary.kind == "control", GRAY, BLUE).tolist()
    means.hlines(y, summary.low, summary.high, colors=colors)
    centers = summary.adjusted_mean.fillna(summary["mean"])
    means.scatter(centers, y, c=colors, zorder=3, clip_on=False)
    means.set(xlim=scale, title=f"Mean score{shown.qualifier}, with its 95% interval")
    means.locator_params(axis="x", integer=True)
    shares = distribution.pivot(index="method", columns="rating", values="share")
    shares = shares.loc[summary.method]
    middle = sum(scale) / 2
    left = -(shares * (1 - np.sign(shares.columns - middle)) / 2).sum(axis=1).to_numpy()
    for rating, own in shares.items():
        place = (rating - scale[0]) / (scale[1] - scale[0])
        color = "#d5d9dd" if rating == middle else colormaps["RdBu"](0.12 + 0.76 * place)
        drawn = bars.barh(y, own, 0.72, left, color=color, label=f"{rating:g}")
        labels = [f"{share:.0%}" if share >= 0.1 else "" for share in own]
        ink = "white" if abs(place - 0.5) > 0.4 else INK
        bars.bar_label(drawn, labels, label_type="center", size=7, color=ink)
        left = left + own.to_numpy()
    bars.axvline(0, color=GRAY, lw=0.6, zorder=0)
    bars.use_sticky_edges = False
    bars.set(title=f"Share of each score{shown.qualifier}")
    bars.xaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
    for axes in (means, bars):
        _rows(axes, list(summary.method))
    figure.legend(title="Score", loc="outside right center", labelspacing=0.2)
    return figure


def _forest(pairs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(_WIDTH, _height(len(pairs), 0.3 if len(pairs) < 20 else 0.17)))
    axes, y = figure.subplots(), np.arange(len(pairs))
    faces = np.where(pairs.p_reader_case_holm < ALPHA, BLUE, "white").tolist()
    axes.hlines(y, pairs.low, pairs.high, color=BLUE)
    axes.scatter(pairs.difference, y, c=faces, edgecolors=BLUE, zorder=3)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set(xlabel="Difference in score, with its 95% interval")
    _rows(axes, list(pairs.method_a + " − " + pairs.method_b))
    return figure


def _grid(means: pd.DataFrame, methods: list[str], scale: list[int]) -> Figure:
    means = means.sort_values(["group", "rater"])
    raters = means.drop_duplicates("rater")
    table = means.pivot(index="method", columns="rater", values="mean").loc[methods, raters.rater]
    figure = Figure(figsize=(min(_WIDTH, 4 + 0.5 * len(raters)), 0.5 + _height(len(methods))))
    axes = figure.subplots()
    image = axes.imshow(table, cmap="Blues", vmin=scale[0], vmax=scale[1], aspect="auto")
    for (row, column), value in np.ndenumerate(table) if len(raters) <= 25 else []:
        ink = "white" if value > 0.6 * scale[1] + 0.4 * scale[0] else INK
        label = "" if np.isnan(value) else f"{value:.1f}"
        axes.text(column, row, label, color=ink, size=7, ha="center", va="center")
    names = [name[:18] for name in raters.rater] if len(raters) <= _MOST_LABELS else []
    axes.set_xticks(
        range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=7
    )
    _rows(axes, methods)
    starts = np.flatnonzero(~raters.group.duplicated())
    if 1 < len(starts) <= 8:
        axes.vlines(starts[1:] - 0.5, -0.5, len(methods) - 0.5, color="white", lw=4)
        middles = (starts + np.r_[starts[1:], len(raters)] - 1) / 2
        groups = axes.secondary_xaxis("top")
        groups.set_xticks(middles, [name[:24] for name in raters.group.iloc[starts]])
        groups.tick_params(length=0)
    axes.grid(False)
    figure.colorbar(image, label="Mean score", aspect=12, pad=0.02)
    return figure


def _dots(means: pd.DataFrame, column: str, methods: list[str], scale: list[int]) -> Figure:
    """Draw a row for each method, and a mark for each value of `column`."""
    figure = Figure(figsize=(_WIDTH, _height(len(methods), 0.36)))
    axes, keys = figure.subplots(), {}
    parts = list(means.groupby(column))[:_MOST_LABELS]
    looks = zip(parts, cycle(SERIES[:7]), cycle(_MARKERS))
    for number, ((name, rows), color, marker) in enumerate(looks):
        y = rows.method.map(methods.index) + 0.5 * ((number + 0.5) / len(parts) - 0.5)
        axes.plot(rows["mean"], y, marker, color=color, ms=6, clip_on=False)
        size = f" ({rows.n_raters.max()})" if "n_raters" in rows else ""
        keys[_short(name) + size] = Line2D([], [], marker=marker, color=color, ls="")
    axes.set(xlim=scale, xlabel="Mean score")
    axes.locator_params(axis="x", integer=True)
    _rows(axes, methods)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=min(6, len(keys)))
    return figure


def power_figures(table: pd.DataFrame, goal: float, best: pd.Series | None) -> Figures:
    grid = table.pivot(index="raters", columns="cases", values="power")
    figure = Figure(figsize=(7.5, 5))
    axes = figure.subplots()
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=1.25, origin="lower", aspect="auto")
    for (row, column), power in np.ndenumerate(grid):
        look = {"color": "white", "weight": "bold"} if power >= goal else {"color": INK}
        axes.text(column, row, f"{int(100 * power)}", look, size=8, ha="center", va="center")
    title = f"Power in percent. White: {goal:.0%} or more."
    if best is not None:
        place = grid.columns.get_loc(best.cases), grid.index.get_loc(best.raters)
        axes.plot(*place, "s", ms=23, mfc="none", mec=SERIES[1], mew=2.5)
        title += " Framed: the fewest ratings."
    axes.set_xticks(range(grid.shape[1]), grid.columns)
    axes.set_yticks(range(len(grid)), grid.index)
    axes.set(xlabel="Cases", ylabel="Raters", title=title)
    yield ("power",), figure
