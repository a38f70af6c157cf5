"""Dose and response: how the model's answer moves with each amount of a sign, and of its shams."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foveal.evidence.signs.shown import main_rows
from foveal.report.style import BLUE, GRAY, INK, ORANGE

_ACROSS, _LONGEST = 3, 24


def dose_figure(signs: pd.DataFrame, doses: pd.DataFrame, unit: str) -> Figure:
    """Draw a panel for each sign, with the expected ones first."""
    rows = main_rows(signs)
    across, down = min(_ACROSS, len(rows)), -(-len(rows) // _ACROSS)
    figure = Figure(figsize=(0.4 + 2.9 * across, 3.6 * down))
    panels = figure.subplots(down, across, squeeze=False, sharey=True)
    for axes, row in zip(panels.flat, rows.itertuples(), strict=False):
        own = doses[doses.sign == row.sign]
        _draw_sign(axes, own[own.target == row.target], row.sign)
        if row.rival:
            rival = own[(own.target == row.rival) & (own.sham == "")]
            axes.plot(
                rival.amount, rival.change, color=ORANGE, lw=1.2, label=f"for {_short(row.rival)}"
            )
        title = f"{_short(row.sign)}: {row.verdict}\nfor {_short(row.target)}"
        title += "" if row.expected else " (not expected)"
        axes.set(title=title, xlabel="Amount (0 is the real picture)")
        axes.legend(fontsize=7.5, loc="upper center", bbox_to_anchor=(0.5, -0.27), ncols=2)
    for axes in panels[:, 0]:
        axes.set_ylabel(f"Change, in {unit}")
    for axes in panels.flat[len(rows) :]:
        axes.set_visible(False)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…"


def _draw_sign(axes: Axes, doses: pd.DataFrame, name: str) -> None:
    drawn = doses[doses.sham == ""]
    axes.axhline(0, color=INK, lw=0.6)
    axes.fill_between(drawn.amount, drawn.low, drawn.high, color=BLUE, alpha=0.18, lw=0)
    axes.plot(drawn.amount, drawn.change, "o-", color=BLUE, ms=4, label=name, zorder=3)
    for (sham, own), marker in zip(doses[doses.sham != ""].groupby("sham"), cycle("s^Dvx+")):
        line = pd.concat([own, drawn[drawn.amount == 0]]).sort_values("amount")
        axes.plot(line.amount, line.change, f"{marker}:", color=GRAY, ms=4, label=f"sham: {sham}")
        axes.vlines(own.amount, own.low, own.high, color=GRAY, lw=1)
    axes.set_xticks(drawn.amount, [f"{amount:.2g}".replace("-", "−") for amount in drawn.amount])
