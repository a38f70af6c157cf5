"""Deletion and insertion curves."""

from itertools import cycle, product

import pandas as pd
from matplotlib.figure import Figure

from foveal.evidence.label_words import words_for
from foveal.report.style import GRAY, INK, SERIES
from foveal.tasks import Task

_CONTROLS = {"random": (INK, ":"), "center": (GRAY, "--"), "brightness": (GRAY, "-.")}


def faithfulness_figure(curves: pd.DataFrame, task: Task) -> Figure:
    figure = Figure(figsize=(9.5, 3.6))
    panels = figure.subplots(1, 2, sharey=True)
    looks = cycle(product("os^", SERIES[:6]))
    alike: dict[bytes, list[str]] = {}
    for method, rows in curves.groupby("method", sort=False):
        alike.setdefault(rows[["deletion", "insertion"]].to_numpy().tobytes(), []).append(method)
    for method, *twins in alike.values():
        rows, label = curves[curves.method == method], "\n= ".join([method, *twins])
        if method in _CONTROLS:
            look = dict(zip(("color", "ls"), _CONTROLS[method], strict=True))
        else:
            look = dict(zip(("marker", "color"), next(looks), strict=True))
            look |= {} if look["marker"] == "o" else {"mfc": "white"}
        for axes, curve in zip(panels, ("deletion", "insertion"), strict=True):
            axes.plot(rows.share, rows[curve], label=label, lw=1.3, ms=4.5, **look)
    panels[0].set(
        title="Deletion: lower is better",
        xlabel="Share deleted",
        ylabel=words_for(task).answer.capitalize(),
    )
    panels[1].set(title="Insertion: higher is better", xlabel="Share inserted")
    if task.has_probabilities:
        panels[1].set_ylim(0, 1.02)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside right center", labelspacing=0.25
    )
    return figure
