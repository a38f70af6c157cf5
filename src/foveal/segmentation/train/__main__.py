"""The command that remakes the shipped weights: python -m foveal.segmentation.train DATA OUT"""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from foveal.errors import FovealError
from foveal.progress import Reporter
from foveal.segmentation.network import SHIPPED, save_networks
from foveal.segmentation.train.recipe import Recipe
from foveal.segmentation.train.sets import read_sets


def main(
    data: Annotated[Path, typer.Argument(help="The public sets, laid out as CARD.md says.")],
    out: Annotated[Path, typer.Argument(help="A folder for the weights, and for work to resume.")],
    bfloat16: Annotated[bool, typer.Option(help="Quicker, on a processor that has it.")] = False,
) -> None:
    """Train the segmenter's three networks from nothing."""
    reporter = Reporter(Console())
    try:
        examples = read_sets(data)
    except FovealError as error:
        raise typer.BadParameter(str(error)) from None
    out.mkdir(parents=True, exist_ok=True)
    save_networks(Recipe(examples, out, reporter, bfloat16=bfloat16).networks(), out / SHIPPED.name)
    reporter.say(f"Wrote {out / SHIPPED.name}. To use it, copy it to {SHIPPED}.")


if __name__ == "__main__":
    typer.run(main)
