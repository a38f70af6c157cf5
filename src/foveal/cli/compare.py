"""`foveal compare`: which of two models is better."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    a: Annotated[Path, typer.Argument(help="A results folder.")],
    b: Annotated[
        Path | None, typer.Argument(help="Another. Without it, two models of the first.")
    ] = None,
    model_a: Annotated[
        str | None, typer.Option(help="The first model, where its folder holds several.")
    ] = None,
    model_b: Annotated[str | None, typer.Option(help="The second model.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the differences and disagreements, as CSV.")
    ] = None,
) -> None:
    """Say which of two models is better, on the patients that both were tested on."""
    from foveal.findings.comparison.result import compare_folders

    comparison = compare_folders(a, b, model_a, model_b, show_names=True)
    typer.echo(repr(comparison))
    if out:
        comparison.save(out)
        typer.echo(f"\nThe tables, which name the images, are in {out}.")
