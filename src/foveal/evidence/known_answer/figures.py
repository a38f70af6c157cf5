"""One marked image, and each method's map of it for both twins."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from foveal.render.overlay import overlay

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
    tall = min(1, picture.shape[0] / picture.shape[1])
    figure = Figure(figsize=(1.6 * across + 0.3, (3.2 * tall + 0.25) * bands))
    panels = figure.subplots(2 * bands, across, squeeze=False)
    for axes in panels.flat:
        axes.set_axis_off()
    for position, (title, pair) in enumerate(columns.items()):
        band, column = divmod(position, across)
        panels[2 * band, column].set_title(title, size=9, loc="center")
        for twin, shown in enumerate(pair):
            (axes := panels[2 * band + twin, column]).imshow(shown)
            axes.contour(masks[twin], [0.5], colors=_DECIDES, linewidths=1.2)
            axes.contour(masks[1 - twin], [0.5], colors=_DECOY, linewidths=0.9, linestyles=":")
            if not column:
                place = {"ha": "right", "va": "center", "transform": axes.transAxes}
                axes.text(-0.04, 0.5, f"Twin {twin + 1}", rotation=90, **place)
    return figure
