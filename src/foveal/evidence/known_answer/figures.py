"""One marked image, and each method's map of it for both twins."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from foveal.render.overlay import overlay
from foveal.stats.arrays import Array

_ACROSS = 6
_DECIDES, _DECOY = "#3dff8b", "white"


def example_figure(path: Path, colormap: str, same_as: dict[str, str]) -> Figure:
    """Draw two panels for each method, one above the other: twin 1 and twin 2."""
    with np.load(path) as file:
        picture, masks, maps, methods = (file[k] for k in ("picture", "masks", "maps", "methods"))
    columns = {"The marked image": [picture, picture]} | {
        method: [overlay(picture, twin[i][None].astype(np.float32), colormap) for twin in maps]
        for i, method in enumerate(methods)
        if method not in same_as
    }
    bands = -(-len(columns) // _ACROSS)
    across = -(-len(columns) // bands)
    height, width = picture.shape[:2]
    gap, heading = width // 20, 2 * width // 7
    step, band = width + gap, heading + 2 * height + gap
    # One picture holds all panels, since axes for each would take a second to draw.
    sheet = np.full((bands * band, across * step, 3), 255, np.uint8)
    figure = Figure(figsize=(inches := 1.6 * across + 0.3, inches * len(sheet) / (across * step)))
    axes = figure.add_subplot()
    outlines = [_outlines(mask) for mask in masks]
    decides, decoys = list[Array](), list[Array]()
    for position, (title, pair) in enumerate(columns.items()):
        left, first = position % across * step, position // across * band + heading
        place: dict[str, Any] = {"ha": "center", "va": "bottom", "weight": "bold"}
        axes.text(left + width / 2, first - gap / 2, title.replace("@", "\n@"), **place)
        for twin, shown in enumerate(pair):
            top = first + twin * (height + gap)
            sheet[top : top + height, left : left + width] = shown
            decides += [line + np.array([left, top]) for line in outlines[twin]]
            decoys += [line + np.array([left, top]) for line in outlines[1 - twin]]
            if not left:
                place = {"ha": "right", "va": "center"}
                axes.text(-gap, top + height / 2, f"Twin {twin + 1}", rotation=90, **place)
    axes.imshow(sheet, interpolation="bilinear")
    axes.add_collection(LineCollection(decides, colors=_DECIDES, linewidths=1.2))
    axes.add_collection(LineCollection(decoys, colors=_DECOY, linewidths=0.9, linestyles=":"))
    axes.set_axis_off()
    return figure


def _outlines(mask: Array) -> list[Array]:
    found, _ = cv2.findContours((mask > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [np.concatenate([line[:, 0], line[0]]) for line in found]
