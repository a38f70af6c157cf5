"""Each change on one picture, beside what it costs."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.robustness.tables import FRAGILE, HOLDS, UNDETERMINED
from foveal.evidence.robustness.verdict import TOLERATED_FALL
from foveal.evidence.robustness.wording import TITLES
from foveal.report.style import GRAY, GREEN, INK, ORANGE
from foveal.stats.arrays import Array

_COLORS = {FRAGILE: ORANGE, HOLDS: GREEN, UNDETERMINED: GRAY}
#: The width and the height of each picture's band, in pixels, and the gap between two.
_WIDTH, _HEIGHT, _GAP = 400, 160, 6


def robustness_figure(rows: pd.DataFrame, root: Path) -> Figure:
    """`rows` are one model's on one data set, and `root` is the results folder."""
    edits, metrics = rows.drop_duplicates("edit"), [name for name in rows.metric.unique() if name]
    places = pd.Series(1 + np.arange(len(edits)), edits.edit)
    figure = Figure(figsize=(8, 0.8 + 0.62 * (len(edits) + 1)))
    widths = [1.55, *(1.9 for _ in metrics), 1.2 if metrics else 5]
    pictures, *panels, flips = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
    _pictures(pictures, [root / file for file in (edits.original.iloc[0], *edits.picture)])
    names = (
        f"{TITLES[row.edit]}\n{row.verdict}" if metrics else TITLES[row.edit]
        for row in edits.itertuples()
    )
    pictures.set_yticks(range(len(edits) + 1), ["As it is", *names])
    for label, verdict in zip(pictures.get_yticklabels()[1:], edits.verdict, strict=True):
        label.set_color(ORANGE if verdict == FRAGILE else INK)
    for axes, metric in zip(panels, metrics, strict=True):
        _cost(axes, rows[rows.metric == metric], places)
    bars = flips.barh(places, edits.flipped, 0.3, color=edits.verdict.map(_COLORS).tolist())
    flips.bar_label(bars, fmt="{:.0%}", padding=3)
    flips.set(title="Answers\nchanged", xlim=(0, max(0.2, 1.4 * edits.flipped.max())))
    flips.xaxis.set(major_formatter=PercentFormatter(1, 0), major_locator=MaxNLocator(2))
    flips.set_ylim(len(edits) + 0.5, -0.5)
    for axes in figure.axes:
        axes.tick_params(axis="y", length=0)
    return figure


def _cost(axes: Axes, rows: pd.DataFrame, places: pd.Series) -> None:
    colors, heights = rows.verdict.map(_COLORS).tolist(), places[rows.edit]
    axes.axvline(0, color=INK, lw=0.8)
    axes.axvline(-TOLERATED_FALL, color=GRAY, lw=0.8, ls="--")
    axes.hlines(heights, rows.low, rows.high, colors, lw=1.6)
    axes.scatter(rows.change, heights, 28, colors, zorder=3)
    title = f"{METRIC_NAMES[rows.metric.iloc[0]]}\n{rows.before[rows.n.idxmax()]:.2f} as it is"
    axes.set(title=title, xlabel="Change: left is worse")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.spines.left.set_visible(False)


def _pictures(axes: Axes, files: list[Path]) -> None:
    """Draw the same band of each picture. A folder that was passed on may lack them."""
    axes.set(title="Synthetic\nchanges", xticks=[])
    axes.spines[:].set_visible(False)
    if not files[0].is_file():
        return
    light = _scaled(files[0]).mean(axis=(1, 2))
    top = int(np.convolve(light, np.hanning(_HEIGHT), "valid").argmax())
    sheet = np.full((len(files), _HEIGHT + _GAP, _WIDTH, 3), 255, np.uint8)
    for place, file in enumerate(files):
        if file.is_file():
            sheet[place, _GAP // 2 : -_GAP // 2] = _scaled(file)[top : top + _HEIGHT]
    axes.imshow(np.vstack(list(sheet)), extent=(0, 1, len(files) - 0.5, -0.5), aspect="auto")


def _scaled(file: Path) -> Array:
    with Image.open(file) as image:
        height = max(_HEIGHT, round(image.height * _WIDTH / image.width))
        return np.asarray(image.convert("RGB").resize((_WIDTH, height)))
