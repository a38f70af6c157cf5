"""Find images that are copies of each other, though rescaled, recompressed, shaded or mirrored."""

import cv2
import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from foveal.stats.arrays import Array

_SIDE = 32
_BLOCK = 1024
#: Copies correlate above this, and other images of the same eye below it.
NEARLY_SAME = 0.85


def signature(image: Image.Image) -> Array:
    """Return the fine structure of a thumbnail, as bytes.

    It is compressed toward its sign, or else the rim that all photographs share would outweigh it.
    """
    gray = cv2.resize(
        np.asarray(image.convert("L"), np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    detail = gray - cv2.medianBlur(gray, 3) / 2 - cv2.blur(gray, (3, 3)) / 2
    scale = max(float(np.percentile(np.abs(detail), 60)), 0.3)
    return np.rint(127 * np.tanh(detail / scale)).astype(np.int8)


def near_copies(signatures: Array) -> list[tuple[int, int, float]]:
    """Return the likest pairs that link all copies: an image, a later one and their correlation.

    Of three copies of one image, two pairs are enough. So there are fewer pairs than images.
    """
    shape = (len(signatures),) * 2
    links = coo_array(shape)
    for start in range(0, len(signatures), _BLOCK):
        block = signatures[start : start + _BLOCK]
        plain, mirrored = _unit(block), _unit(block[..., ::-1])
        for first in range(0, start + 1, _BLOCK):
            earlier = _unit(signatures[first : first + _BLOCK]).T
            alike = np.maximum(plain @ earlier, mirrored @ earlier)
            alike = np.tril(alike, -1) if first == start else alike
            if alike.max() >= NEARLY_SAME:
                b, a = np.nonzero(alike >= NEARLY_SAME)
                # The likest pairs are the shortest links, and no link may have the length 0.
                places = np.array([start + b, first + a], np.int32)  # SciPy 1.14 takes no int64
                more = coo_array((2.0 - alike[b, a], places), shape=shape)
                links = minimum_spanning_tree(links + more).tocoo()
    return [
        (int(a), int(b), float(2 - length))
        for b, a, length in sorted(zip(links.row, links.col, links.data, strict=True))
    ]


def likest(signatures: list[Array], others: list[Array]) -> tuple[Array, Array]:
    """For each image, return the place of the likest among the others, and their correlation."""
    alike = _unit(np.stack(signatures)) @ _unit(np.stack(others)).T
    return alike.argmax(axis=1), alike.max(axis=1)


def _unit(signatures: Array) -> Array:
    rows = signatures.reshape(len(signatures), -1).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-6)
