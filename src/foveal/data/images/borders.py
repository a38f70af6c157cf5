"""Find the white wedges that OCT exports have where a scan was rotated or shifted."""

import cv2
import numpy as np

from foveal.stats.arrays import Array

_WHITE = 240
# A wedge runs along an edge. A saturated layer of the retina only ends at one.
_LEAST_LENGTH = 0.1


def white_borders(gray: Array) -> Array:
    """Return the white that reaches in from the edges, with the fringe that resampling gave it."""
    found = np.zeros(gray.shape, np.uint8)
    for turns in range(4):
        from_edge = np.logical_and.accumulate(np.rot90(gray, turns) >= _WHITE).astype(np.uint8)
        along = np.ones((1, round(_LEAST_LENGTH * from_edge.shape[1]) | 1), np.uint8)
        opened = cv2.morphologyEx(np.ascontiguousarray(from_edge), cv2.MORPH_OPEN, along)
        found |= np.rot90(opened, -turns).astype(np.uint8)
    return cv2.dilate(found, np.ones((5, 5), np.uint8)).astype(bool)
