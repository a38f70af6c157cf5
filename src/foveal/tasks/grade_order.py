"""The order of grades that are words, where a model lists them in the order of its outputs."""

import re
from collections.abc import Sequence
from itertools import pairwise

from foveal.spelling import spelling_key

#: From the mildest on. A name takes the last of these that fits it.
_SEVERITIES = (
    r"no|none|normal|healthy|absent|negative|control|nodr",
    r"suspect|suspicious|minimal|trace|very mild",
    r"mild|early|low|slight|background",
    r"moderate|intermediate|medium|pre ?proliferative",
    r"severe|late|advanced|high",
    r"very severe",
    r"proliferat(e|ive)|pdr",
)


def order_of(names: Sequence[str]) -> list[str]:
    """Return the names from the mildest on, or nothing if neither words nor numbers tell that."""
    numbers = [re.findall(r"-?\d+(?:\.\d+)?", re.sub(r"(?<=\w)-", " ", name)) for name in names]
    by_number = [float(own[0]) if len(own) == 1 else None for own in numbers]
    for ranks in (list(map(_severity, names)), by_number):
        ranked = {rank: name for rank, name in zip(ranks, names, strict=True) if rank is not None}
        order = [ranked[rank] for rank in sorted(ranked)]
        # Folders are also numbered after they were sorted by name: 0_mild, 1_moderate, 2_no_dr.
        if len(order) == len(names) and _rises(order):
            return order
    return []


def looks_ordered(names: Sequence[str], *, is_scale: bool) -> bool:
    """Return whether someone has put these names in order, from the mildest on.

    Class folders give them in alphabetical order. With `is_scale`, the model has no output for each
    name, so they have no other order than that of the grades.
    """
    is_alphabetical = list(names) in (sorted(names), sorted(names, key=spelling_key))
    return _rises(names) and not is_alphabetical and (is_scale or _severity(names[0]) == 0)


def _rises(names: Sequence[str]) -> bool:
    known = [rank for rank in map(_severity, names) if rank is not None]
    return all(first <= second for first, second in pairwise(known))


def _severity(name: str) -> int | None:
    words = " ".join(re.findall(r"[^\W\d_]+", spelling_key(name)))
    words = re.sub(r"non ?proliferative", "", words)
    if whole := re.search(r"very mild|pre ?proliferative", words):
        words = whole[0]
    ranks = [n for n, pattern in enumerate(_SEVERITIES) if re.search(rf"\b({pattern})\b", words)]
    if ranks and ranks[0] == 0 and len(ranks) > 1:
        return None  # "no PDR", "normal or mild"
    return max(ranks, default=None)
