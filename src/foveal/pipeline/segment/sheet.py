"""The contact sheets, with the least certain images first."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import pandas as pd
from PIL import Image

from foveal.data.decoded import Decoded
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.progress import Reporter
from foveal.render.overlay import Color, outline_color, outlined
from foveal.render.sheet import TILE, contact_sheet
from foveal.store.folder import ResultsFolder

SHEET = "contact-sheet.png"
_ACROSS, _PER_SHEET, _MOST_SHOWN = 6, 48, 576


def write_sheets(
    folder: ResultsFolder, records: Sequence[Record], outcomes: pd.DataFrame, reporter: Reporter
) -> None:
    """`outcomes` are in the sheets' order, each with the `row` of its record."""
    images = [own for _, own in islice(outcomes.groupby("row", sort=False), _MOST_SHOWN)]
    drawn = sorted(set(outcomes.structure[outcomes.outcome != "declined"]))
    colors = {name: outline_color(place) for place, name in enumerate(drawn)}
    shown = [records[own.row.iloc[0]] for own in images]
    tiles = read_all(reporter, "Drawing the sheets", shown, lambda at: _tile(shown[at], colors))
    named = list(zip(map(_caption, shown, images), tiles, strict=True))
    for stale in folder.root.glob("contact-sheet-[0-9][0-9].png"):
        stale.unlink()
    for number, first in enumerate(range(0, len(named), _PER_SHEET), start=1):
        rows = {}
        for start in range(first, min(first + _PER_SHEET, len(named)), _ACROSS):
            row = named[start : start + _ACROSS]
            place = f"{start + 1} to {start + len(row)} of {len(records)}"
            rows[f"Automatic masks, the least certain first: {place}"] = row
        with folder.replacing(SHEET if number == 1 else f"contact-sheet-{number:02}.png") as draft:
            contact_sheet(rows, colors).save(draft, "png", compress_level=3)


def _tile(record: Record, colors: dict[str, Color]) -> Image.Image:
    files, masks = Decoded(record), {}
    picture, geometry = files.prepared(
        Preprocessing(size=TILE, resize="letterbox", reduce_jpeg=True)
    )
    for structure in colors.keys() & record.masks:
        with suppress(FovealError):  # a run names what is wrong with the user's own masks
            if (coverage := files.placed(structure, geometry)).any():
                masks[colors[structure]] = coverage
    return outlined(picture, dict(sorted(masks.items())), TILE)


def _caption(record: Record, outcomes: pd.DataFrame) -> str:
    """Name the image, its least certain mask, and all that is not an automatic mask."""
    # A B-scan's layers have one certainty, which is the retina's.
    automatic = outcomes.query(
        "outcome == 'automatic' and structure not in ('choroid', 'vitreous')"
    )
    automatic = automatic.nsmallest(1, "certainty")
    said = [f"{one.structure} {one.certainty:.2f}" for one in automatic.itertuples()]
    said += [f"{record.eye} eye"] if record.eye else []
    others = outcomes[outcomes.outcome != "automatic"].groupby("outcome").structure
    lines = [f"{outcome}: {', '.join(names)}" for outcome, names in others]
    lines = ["all declined"] if (outcomes.outcome == "declined").all() else lines
    return "\n".join(filter(None, [record.image, ", ".join(said), *lines]))
