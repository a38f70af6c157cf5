"""The figures of a decision study."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from foveal.rating.decisions import tables, wording
from foveal.rating.decisions.measures import RIGHT_ADVICE, WRONG_ADVICE
from foveal.rating.decisions.report.views import main_measure
from foveal.report.figures import Figures
from foveal.report.style import BLUE, GRAY, SERIES
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

READERS_CAPTION = (
    "Each gray line is one reader. Blue is the mean of those compared, with its 95% interval."
)


def decision_figures(found: Tables) -> Figures:
    known = set(found.table(tables.RATER_PERFORMANCE).measure)
    if main_measure(found) in known:
        yield ("arms",), readers_figure(found, [main_measure(found)])
    if measures := [measure for measure in (RIGHT_ADVICE, WRONG_ADVICE) if measure in known]:
        yield ("advice",), readers_figure(found, measures)
    if len(found.table(tables.CONFIDENCE)):
        yield ("confidence",), _confidence(found)


def readers_figure(found: Tables, measures: list[str]) -> "Figure":
    """Draw a panel for each measure."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 + 2.5 * len(measures), 2.9))
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        _readers(axes, found, measure)
    return figure


def _readers(axes: "Axes", found: Tables, measure: str) -> None:
    means = found.table(tables.PERFORMANCE, measure=measure)
    own = found.table(tables.RATER_PERFORMANCE, measure=measure)
    places = np.arange(len(means))
    lines = own.pivot(index="arm", columns="rater", values="value").reindex(means.arm)
    axes.plot(places, lines.to_numpy(), "o-", color=GRAY, alpha=0.5, lw=0.7, ms=3)
    axes.vlines(places + 0.08, means.low, means.high, color=BLUE, lw=2)
    axes.plot(places + 0.08, means.value, "D", color=BLUE, ms=6)
    axes.set_xticks(places, [textwrap.fill(arm, 16, max_lines=3) for arm in means.arm])
    axes.set(xlim=(-0.4, len(means) - 0.6), title=wording.title(measure), axisbelow=True)
    if measure != "auroc":
        axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
    axes.grid(axis="y")


def _confidence(found: Tables) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(6, 3.1))
    axes, rows, keys = figure.subplots(), found.table(tables.CONFIDENCE), {}
    for number, (arm, own) in enumerate(rows.groupby("arm", sort=False)):
        middles, color = (own.lowest + own.highest) / 2, SERIES[number % len(SERIES)]
        keys[arm] = axes.plot(middles, own.accuracy, "osD^v"[number % 5] + "-", c=color, ms=5)[0]
    axes.set(xlabel="Confidence", ylabel="Right decisions", ylim=(-0.03, 1.03), axisbelow=True)
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    axes.legend(keys.values(), [textwrap.fill(arm, 32, max_lines=2) for arm in keys])
    return figure
