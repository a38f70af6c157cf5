"""What the commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveal.errors import FovealError

if TYPE_CHECKING:
    from foveal.progress import Reporter

Source = Annotated[Path, typer.Argument(help="A study file, a manifest or a data folder.")]
Preset = Annotated[
    str | None,
    typer.Option(help="quick (the default), frozen, oct-paper, glaucoma-paper or own-maps."),
]
External = Annotated[
    list[Path] | None, typer.Option(help="A data set for testing only. May be repeated.")
]
KINDS = "classes, ordinal (grades), multilabel (several findings) or regression (a number)."
TaskKind = Annotated[str | None, typer.Option("--task", help=f"The kind of label: {KINDS}")]
Subgroup = Annotated[
    list[str] | None,
    typer.Option(help="A column by whose groups to compare the accuracy. May be repeated."),
]
LabelColumn = Annotated[
    str | None, typer.Option("--label", help="The column that holds the labels.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        help="A Python file that registers your own methods, families or signs. May be repeated."
    ),
]
ShowNames = Annotated[
    bool,
    typer.Option(
        "--show-names", help="Name files, patients and readers. The report is then not for mailing."
    ),
]


def in_panel(panel: str, text: str, *flags: str) -> Any:
    """Return an option that the help lists under this heading."""
    return typer.Option(*flags, help=text, rich_help_panel=panel)


def reporter() -> "Reporter":
    from rich.console import Console

    from foveal.progress import Reporter

    return Reporter(Console())


def names(given: list[str] | None) -> list[str]:
    """Return the names in an option that may be repeated, or joined by commas."""
    return [name.strip() for text in given or [] for name in text.split(",") if name.strip()]


def pairs(given: list[str], example: str) -> dict[str, str]:
    if wrong := [text for text in given if "=" not in text]:
        raise FovealError(f"'{wrong[0]}' lacks an equals sign. Write it as in {example}.")
    return {
        key.strip().lower(): value.strip() for key, _, value in (t.partition("=") for t in given)
    }


def quoted(path: Path) -> str:
    """Return the path as it must stand in a command that the user may copy."""
    return f'"{path}"' if " " in str(path) else str(path)
