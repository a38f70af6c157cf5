"""A typical swapped pair for each cue, and each class's mean map: stored, and then drawn."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import pandas as pd
from scipy.special import expit

from foveal.data.geometry import scaled_to
from foveal.digests import fingerprint
from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.regions import AtPlace
from foveal.evidence.shortcuts.donors import SwapPlan
from foveal.evidence.shortcuts.places import ClassMeans
from foveal.render.overlay import overlay
from foveal.report.wording import decimal, percent
from foveal.stats.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDE, _MOST_CLASSES, _OUTLINE = 256, 8, "#3dff8b"
_MOST_CUES, _ORDER = 5, {"used": 0, "sways": 0, "undetermined": 1}


def examples_file(dataset: str) -> str:
    return f"shortcuts-{fingerprint(dataset)[:8]}.npz"


def save_examples(
    folder: Path,
    plan: SwapPlan,
    cues: list[Cue[Any]],
    swaps: pd.DataFrame,
    means: list[ClassMeans],
    method: str,
) -> None:
    """The typical pair is the one whose difference is nearest to the usual size of one."""
    typical = []
    for cue in cues:
        change = (own := swaps[swaps.cue == cue.name]).with_same - own.with_other
        usual = np.copysign(np.sqrt(np.square(change).mean()), change.mean())
        typical.append(own.loc[(change - usual).abs().idxmin()])
    means = sorted(means, key=lambda one: -one.count)[:_MOST_CLASSES]
    places = {cue.name: cue.mask for cue in cues if isinstance(cue, AtPlace)}
    np.savez_compressed(
        folder / examples_file(plan.evaluation.name),
        cues=[cue.name for cue in cues],
        pairs=[
            [_small(cue.swapped(one.row, donor)) for donor in (one.same, one.other)]
            for cue, one in zip(cues, typical, strict=True)
        ],
        scores=[[one.with_same, one.with_other] for one in typical],
        donors=[plan.images.side[[one.same, one.other]].tolist() for one in typical],
        classes=[one.name for one in means],
        counts=[one.count for one in means],
        pictures=[_small(one.picture.round().astype(np.uint8)) for one in means],
        maps=[_small(one.heatmap).astype(np.float16) for one in means],
        places=list(places),
        masks=[_small(mask.astype(np.float32)) > 0.5 for mask in places.values()],
        method=method,
    )


def _small(picture: Array) -> Array:
    shape = scaled_to(picture.shape, min(_SIDE, max(picture.shape[:2])))
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA)


def _filled_height(picture: Array) -> float:
    """Return the share of a square panel's height that the picture fills."""
    return min(1, picture.shape[0] / picture.shape[1])


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 26, max_lines=2, placeholder="…")


def pairs_figure(path: Path, verdicts: dict[str, str], *, are_probabilities: bool) -> "Figure":
    """Draw one image for each cue: with the cue of its own class, and with that of another."""
    from matplotlib.figure import Figure

    with np.load(path) as file:
        cues, pairs, scores, donors = (file[key] for key in ("cues", "pairs", "scores", "donors"))
        masks = dict(zip(file["places"], file["masks"], strict=True))
    # The shortcuts come first, then what is open, and then what moves the score most.
    order = np.lexsort((-np.abs(np.diff(scores)[:, 0]), [_ORDER.get(verdicts[c], 2) for c in cues]))
    cues, pairs, scores, donors = (own[order[:_MOST_CUES]] for own in (cues, pairs, scores, donors))
    figure = Figure(figsize=(2.1 * len(cues), 1.4 + 4.2 * _filled_height(pairs[0][0])))
    columns = figure.subfigures(1, len(cues), squeeze=False)[0]
    for cue, column, *shown in zip(cues, columns, pairs, scores, donors, strict=True):
        column.suptitle(f"{cue}: {verdicts[cue]}", weight="bold", size=10)
        for axes, picture, score, donor in zip(column.subplots(2), *shown, strict=True):
            axes.imshow(picture)
            axes.set(xticks=[], yticks=[], frame_on=False)
            if cue in masks:
                grown = cv2.dilate(masks[cue].astype(np.uint8), np.ones((5, 5), np.uint8))
                axes.contour(grown, [0.5], colors=_OUTLINE, linewidths=0.7)
            said = percent(expit(score), 0) if are_probabilities else decimal(score, 2)
            axes.set_title(_wrapped(f"From: {donor}"), size=8.5, weight="normal", loc="center")
            axes.set_xlabel(_wrapped(f"Model: {said} for {shown[2][0]}"), size=8.5)
    return figure


def means_figure(path: Path, colormap: str) -> "Figure | None":
    """Draw a column for each class: its mean picture, and its mean map with the places."""
    from matplotlib.figure import Figure
    from matplotlib.patheffects import withStroke

    with np.load(path) as file:
        stored = dict(file)
    if not (count := len(stored["classes"])):
        return None
    figure = Figure(figsize=(2.3 * count + 0.3, 0.5 + 4.5 * _filled_height(stored["pictures"][0])))
    panels, maps = figure.subplots(2, count, squeeze=False), stored["maps"].astype(np.float32)
    for number, (above, below) in enumerate(panels.T):
        picture, name = stored["pictures"][number], stored["classes"][number]
        above.imshow(picture)
        above.set_title(_wrapped(f"{name} ({stored['counts'][number]})"), size=9, loc="center")
        below.imshow(overlay(picture, maps[number][None] / (maps.max() or 1), colormap))
        for place, mask in zip(stored["places"], stored["masks"], strict=True):
            below.contour(mask, [0.5], colors=_OUTLINE, linewidths=0.9)
            rows, columns = np.nonzero(mask)
            if len(stored["places"]) > 1 and len(rows):
                spot, digit = (columns.mean(), rows.mean()), place.partition("-")[2] or "1"
                text = below.text(*spot, digit, color=_OUTLINE, ha="center", va="center")
                text.set(weight="bold", path_effects=[withStroke(linewidth=2, foreground="black")])
    for axes in panels.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    panels[0, 0].set_ylabel("Mean image")
    panels[1, 0].set_ylabel(_wrapped(f"Mean {stored['method']}"))
    return figure
