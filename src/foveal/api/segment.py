"""`foveal.segment`: the anatomy in some images."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from foveal.api.cells import one_for_each
from foveal.api.images import as_picture
from foveal.errors import collecting, raise_all
from foveal.segmentation import find
from foveal.segmentation.anatomy import Anatomy


def segment(images: Iterable[Any]) -> list[Anatomy]:
    """Find the disc, macula and vessels in photographs, and the retina's layers in B-scans.

    Args:
        images: Paths, PIL images or uint8 arrays, of any size.

    Returns:
        One result for each image. Its `masks` are boolean, at the image's size. It also has the
        `fovea` as (x, y), the `eye`, and in `declined` the reason for each structure that is not
        marked.

    Example:
        >>> anatomy = foveal.segment(["left.jpg", "right.jpg"])
        >>> anatomy[0].masks["disc"].sum(), anatomy[0].eye
    """
    found, problems = [], list[str]()
    for place, image in enumerate(one_for_each("images", images)):
        with collecting(problems, f"images[{place}]: "):
            found.append(find.find_anatomy(np.asarray(as_picture(image))))
    raise_all(problems)
    return found
