"""`foveal segment`: find the anatomy, and save it as masks that a person can correct."""

from pathlib import Path
from typing import Annotated

import typer

from foveal.cli.console import Source, names, quoted, reporter
from foveal.cli.pixels import AllowText, CropShares, PixelRange, pixel_settings


def segment(
    source: Source,
    out: Annotated[
        Path, typer.Option(help="The folder for the masks: new, empty, or from this command.")
    ],
    learn: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STRUCTURE",
            help="A structure, such as cup, to learn from the images that have its mask.",
        ),
    ] = None,
    crop: CropShares = None,
    pixel_range: PixelRange = None,
    allow_text: AllowText = False,
) -> None:
    """Find the disc, macula, vessels or retinal layers, and save masks that you can correct."""
    from foveal.pipeline.segment.command import MANIFEST, OUTCOMES, segment_source
    from foveal.pipeline.segment.sheet import SHEET

    pixels, say = pixel_settings(crop, pixel_range, allow_text), reporter().say
    outcomes = segment_source(source, out, pixels, names(learn), reporter())
    for structure, own in outcomes.groupby("structure"):
        counts = own.outcome.value_counts().items()
        say(f"{structure}: {', '.join(f'{count} {outcome}' for outcome, count in counts)}")
        for reason, count in own.reason[own.reason != ""].value_counts().items():
            say(f"  {count} declined: {reason}")
    say(f"Look at the least certain masks: {out / SHEET}")
    say(f"To correct one, paint it white on black in the file that {out / str(OUTCOMES)} names.")
    again = "".join(f" --crop {share}" for share in crop or ())
    again += " --pixel-range {:g} {:g}".format(*pixel_range) if pixel_range else ""
    again += " --allow-burned-in-text" if allow_text else ""
    say(f"Next: foveal run {quoted(out / MANIFEST)} --out results{again}")
