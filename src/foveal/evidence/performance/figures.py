"""Curves, confusion matrices and learning curves."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from foveal.report.style import BLUE, GRAY, INK, ORANGE, SERIES


def classification_figure(
    curves: pd.DataFrame, calibration: pd.DataFrame, confusion: pd.DataFrame
) -> Figure:
    colors = dict(zip(calibration["class"].unique(), cycle(SERIES)))
    figure = Figure(figsize=(5.8, 5.8))  # two by two stays legible on a phone
    roc, pr, reliability, matrix = figure.subplots(2, 2).flat
    faint = 1 if curves["round"].nunique() < 2 else 0.55
    for (_, label, curve), rows in curves.groupby(["round", "class", "curve"]):
        axes, style = (roc, "default") if curve == "roc" else (pr, "steps-pre")
        axes.plot(rows.x, rows.y, color=colors[label], lw=1.2, alpha=faint, drawstyle=style)
    for label, rows in calibration.groupby("class"):
        sizes = 6 + 90 * (rows.n / rows.n.sum()) ** 0.8
        reliability.scatter(rows.probability, rows.observed, sizes, colors[label], alpha=0.75, lw=0)
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], color=GRAY, lw=0.8, ls=":")
    roc.set(title="ROC", xlabel="1 − specificity", ylabel="Sensitivity")
    pr.set(title="Precision and recall", xlabel="Sensitivity", ylabel="PPV")
    reliability.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")
    for axes in (roc, pr, reliability):
        axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal")
    if len(confusion):
        _confusion(matrix, confusion)
    else:
        matrix.remove()
    keys = [Line2D([], [], color=color) for color in colors.values()]
    figure.legend(keys, list(colors), loc="outside lower center", ncols=min(4, len(keys)))
    return figure


def _confusion(axes: Axes, cells: pd.DataFrame) -> None:
    names = list(cells.label.unique())
    counts = cells.n.to_numpy().reshape(len(names), len(names))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-9)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for cell, (count, share) in enumerate(zip(counts.flat, shares.flat, strict=True)):
        row, column = divmod(cell, len(names))
        look = {"color": "white" if share > 0.55 else INK, "size": min(9, 48 / len(names))}
        axes.text(column, row, f"{round(count, 1):g}", look, ha="center", va="center")
    short = [name if len(name) <= 14 else name[:13] + "…" for name in names]
    angle, align = (40, "right") if len(names) > 2 else (0, "center")
    axes.set_xticks(range(len(names)), short, rotation=angle, ha=align, rotation_mode="anchor")
    axes.set_yticks(range(len(names)), short)
    axes.set(title="Confusion", xlabel="Predicted", ylabel="Label")
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)


def agreement_figure(predictions: pd.DataFrame, metrics: pd.Series, name: str) -> Figure:
    """Draw predicted against measured values, and Bland and Altman's plot."""
    truth, called = predictions.label.astype(float), predictions.predicted.astype(float)
    figure = Figure(figsize=(8.6, 3.6))
    both, errors = figure.subplots(1, 2, width_ratios=(1, 1.4))
    dots = {"s": 14, "color": BLUE, "alpha": max(0.1, min(0.8, 12 / len(truth) ** 0.5)), "lw": 0}
    both.scatter(truth, called, **dots)
    ends = [min(truth.min(), called.min()), max(truth.max(), called.max())]
    both.plot(ends, ends, color=GRAY, lw=0.8, ls=":")
    both.set(title="Predicted and measured", xlabel=f"Measured {name}", ylabel="Predicted")
    errors.scatter((truth + called) / 2, called - truth, **dots)
    lines = {"agreement_high": "upper limit", "bias": "bias", "agreement_low": "lower limit"}
    for metric, title in lines.items():
        if pd.notna(value := metrics[metric]):
            errors.axhline(value, color=INK, lw=0.8, ls="-" if metric == "bias" else "--")
            place = {"va": "center", "transform": errors.get_yaxis_transform()}
            errors.text(1.02, value, f"{title} {value:.3g}".replace("-", "−"), **place)
    errors.set(title="Bland-Altman", xlabel="Mean of the two", ylabel="Predicted less measured")
    return figure


def learning_figure(history: pd.DataFrame, hits: str) -> Figure:
    figure = Figure(figsize=(9.5, 2.8))
    parts = {"train": BLUE, "validation": ORANGE}
    parts = {p: c for p, c in parts.items() if history.filter(like=p).notna().any(axis=None)}
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for _, rows in history.groupby("fold"):
            for part, color in parts.items():
                values, kept = rows[f"{part}_{measure}"], rows.kept.astype(bool)
                axes.plot(rows.epoch, values, color=color, lw=1, alpha=0.6)
                axes.plot(rows.epoch[kept], values[kept], "o", color=color, ms=3.5)
        axes.set(xlabel="Epoch", title="Loss" if measure == "loss" else hits)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
    keys = [Line2D([], [], color=color, label=part) for part, color in parts.items()]
    keys.append(Line2D([], [], color=GRAY, marker="o", ms=3.5, ls="", label="the epoch kept"))
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure
