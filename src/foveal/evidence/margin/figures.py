"""Each map's margin, and each method's lead over its closest control."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foveal.report.style import BLUE, GRAY, INK


def margin_figure(margins: pd.DataFrame, leads: pd.DataFrame, unit: str) -> Figure:
    """Draw the margins and the leads.

    `leads` has a row for each method, with its closest `control`.
    """
    rows = margins.sort_values(["kind", "margin"]).reset_index(drop=True)
    rows["color"] = rows.kind.map({"method": BLUE, "control": GRAY})
    figure = Figure(figsize=(8, 1 + 0.27 * len(rows)))
    left, right = figure.subplots(1, 2, sharey=True)
    _intervals(left, rows, "margin")
    lead = leads.set_index("method")[["control", "difference", "low", "high"]]
    closest = rows[["method", "color"]].join(lead, on="method")
    _intervals(right, closest := closest.dropna(subset="difference"), "difference")
    for place, control in closest.control.items():
        right.text(
            1.02,
            place,
            f"over {control}",
            va="center",
            color=GRAY,
            transform=right.get_yaxis_transform(),
        )
    right.axvline(0, color=INK, lw=0.8)
    left.set_yticks(
        rows.index, rows.method + rows.kind.map({"method": "", "control": " (control)"})
    )
    left.set(
        title="Margin: higher is better", xlabel=unit.capitalize(), ylim=(-0.6, len(rows) - 0.4)
    )
    right.set(title="Lead over the closest control", xlabel=unit.capitalize())
    return figure


def _intervals(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    axes.hlines(rows.index, rows.low, rows.high, rows.color.tolist(), lw=1.6)
    axes.scatter(rows[column], rows.index, 28, rows.color.tolist(), zorder=3)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
