"""Find what OCT exports add to a scan: wedges where it was rotated, and flat padding."""

import cv2
import numpy as np

from foveal.stats.arrays import Array

_WHITE, _NEARLY_WHITE = 240, 235
# A wedge runs along an edge. A saturated layer of the retina only ends at one.
_LEAST_LENGTH = 0.1
#: Padding is flat but for this many gray levels, and JPEG disturbs it this near to its edge.
_FLAT, _RINGING = 2, 8
_LEAST_EDGE = 0.25
#: A wedge differs from the ground by this many gray levels.
_DISTINCT = 6
#: A turn by 25 degrees fills this share of a square. More is an even ground.
_MOST_WEDGED = 0.3


def white_borders(gray: Array) -> Array:
    """Return the white that reaches in from the edges, with the fringe that resampling gave it."""
    return _from_edges(gray >= _WHITE)


def unscanned(gray: Array) -> Array:
    """Return the white borders, and the wedges of any other gray that fill a turned scan's corners.

    A wedge differs from the dark ground that it meets. A vitreous without noise is as flat, but it
    meets the bright retina.
    """
    found = white_borders(gray) | _white_steps(gray)
    for level in set(gray[[0, 0, -1, -1], [0, -1, 0, -1]].tolist()):
        if level >= _WHITE:
            continue
        ripple = _FLAT + level // 16  # JPEG's, which grows with the step from the scan
        wedges = _from_edges((gray >= max(level - ripple, 0)) & (gray <= level + ripple))
        rest = ~(wedges | found)
        beside = rest & _widened(wedges, 9)
        if not beside.any() or wedges.mean() > _MOST_WEDGED:
            continue
        darkest, ground, middle = np.percentile(gray[rest][::7], [10, 30, 60])
        differs = level < darkest - _DISTINCT or level > ground + _DISTINCT
        if differs and np.median(gray[beside]) <= middle:
            found = found | wedges
    return found


def _white_steps(gray: Array) -> Array:
    """Return the white that hangs from the top or stands on the bottom, however narrow it is.

    `white_borders` leaves the steps of a slanted wedge, which a warp would smear across the scan.
    """
    white, steps = gray >= _NEARLY_WHITE, np.zeros(gray.shape, bool)
    for rows, found in ((white, steps), (white[::-1], steps[::-1])):
        if rows[0].any():
            depths = _depths(rows)
            found[: depths.max()] |= np.arange(depths.max())[:, None] < depths
    return _widened(steps, 7)


def _from_edges(is_flat: Array) -> Array:
    found = np.zeros(is_flat.shape, np.uint8)
    for turns in range(4):
        turned = np.rot90(is_flat, turns)
        along = np.ones((1, round(_LEAST_LENGTH * turned.shape[1]) | 1), np.uint8)
        if not cv2.erode(turned[:1].astype(np.uint8), along).any():
            continue
        opened = cv2.morphologyEx(_depths(turned)[None].astype(np.uint16), cv2.MORPH_OPEN, along)
        np.rot90(found, turns)[: opened.max()] |= np.arange(opened.max())[:, None] < opened
    return _widened(found, 5)


def _depths(mask: Array) -> Array:
    """Return how far down from the top each column is true."""
    return np.where(mask.all(axis=0), len(mask), mask.argmin(axis=0))


def _widened(mask: Array, side: int) -> Array:
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)).astype(bool)


def inside_padding(gray: Array) -> tuple[slice, slice]:
    """Return the rows and the columns of a scan that may be padded with any one gray."""
    width = gray.shape[1]
    columns = slice(_padding(gray.T), width - _padding(gray.T[::-1]))
    if not (scan := gray[:, columns]).size:
        return slice(0, len(gray)), slice(0, width)
    top, bottom = (_padding_above(rows) for rows in (scan, scan[::-1]))
    return slice(top, max(len(gray) - bottom, top + 1)), columns


def _padding(lines: Array) -> int:
    """Count the first lines that have one level, with those near them that JPEG has disturbed."""
    level = int(lines[0, 0])
    is_flat = (lines.max(axis=1) <= level + _FLAT) & (lines.min(axis=1) >= level - _FLAT)
    if not (count := int(is_flat.argmin())):
        return 0
    near = abs(lines[count : count + _RINGING].astype(int) - level).mean(axis=1)
    count += int((near >= 0.5 * near.max()).argmax())
    # A scan begins with a straight edge, and a thing on a flat ground begins with its tip.
    return count if (abs(lines[count].astype(int) - level) > _FLAT).mean() > _LEAST_EDGE else 0


def _padding_above(rows: Array) -> int:
    """Keep a vitreous without noise, which ends at the retina's top and not in a straight line."""
    count, level = _padding(rows), int(rows[0, 0])
    first = rows[count].astype(int)
    is_edge = (first != level).mean() > 0.5 or (first >= _WHITE).mean() > _LEAST_LENGTH / 2
    return count if is_edge and level < _WHITE else 0
