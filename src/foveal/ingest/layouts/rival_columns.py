"""Columns of a label sheet that are not used, but could be the label."""

import re
from pathlib import Path

from foveal.data.tables import column_name
from foveal.errors import FovealError
from foveal.private import private

_FINDING = re.compile(
    r"glaucoma|cataract|retinopath|myopia|macular|o?edema|drusen|occlusion"
    r"|(^|_)(normal|healthy|dr|dme|ar?md|cnv|rvo|erm|rop)($|_)"
)


def label_doubts(path: Path, header: list[str], own: str) -> list[str]:
    """Where the guessed column is one finding among others. Among several, the user must choose."""
    findings = [heading for heading in header if _FINDING.search(column_name(heading))]
    # Glaucoma, Glaucoma type and Glaucoma stage are about one finding.
    others = [heading for heading in findings if _finding(heading) != _finding(own)]
    if own not in findings or not others:
        return []
    if len(set(map(_finding, others))) > 1:
        raise FovealError(
            f"{path} has columns for several findings, such as {', '.join(map(repr, findings))}, "
            "and Foveal needs one label for each image. Choose its column: run `foveal init` "
            f'with --column label="{own}", or with another heading.'
        )
    other = others[0]
    return [
        f"The labels are the column '{own}' of {private(path.name)}, and '{other}' is not used. "
        f'To use that instead, run `foveal init` with --column label="{other}".'
    ]


def _finding(heading: str) -> str:
    found = _FINDING.search(column_name(heading))
    return found[0].strip("_") if found else ""
