"""The commands of `foveal rate` that run a reader study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from foveal.cli.console import in_panel, names
from foveal.cli.pixels import AllowText, CropShares, PixelRange, pixel_settings
from foveal.errors import FovealError, all_of, collecting, raise_all

if TYPE_CHECKING:
    from foveal.rating.database import Database

rate = typer.Typer(
    no_args_is_help=True, help="Have clinicians rate heatmaps or diagnose with them, blinded."
)
ReaderStudy = Annotated[Path, typer.Argument(help="The reader study's folder.")]
Csv = Annotated[Path, typer.Option(help="The CSV file to write.")]
Address = Annotated[str | None, typer.Option(help="Where raters reach the server, for the links.")]
Names = list[str] | None


@rate.command()
def create(
    source: Annotated[Path, typer.Argument(help="A results folder, or your own images and maps.")],
    phase: Annotated[str, typer.Option(help="screen (one map at a time), compare, or decide.")],
    raters: Annotated[Path, typer.Option(help="A table: rater, and optionally group, experience.")],
    out: Annotated[Path, typer.Option(help="A new folder for the study.")],
    texts: Annotated[Path | None, typer.Option(help="A texts.toml with your own words.")] = None,
    base_url: Address = None,
    crop: CropShares = None,
    pixel_range: PixelRange = None,
    allow_text: AllowText = False,
    seed: Annotated[int, typer.Option(help="Of the cases and their order.")] = 0,
    model: Annotated[str | None, in_panel("Maps", "Whose maps, if there are several.")] = None,
    methods: Annotated[Names, in_panel("Maps", "Joined by commas.")] = None,
    promote: Annotated[Path | None, in_panel("Maps", "Take the best of this screening.")] = None,
    preselect: Annotated[bool, in_panel("Maps", "Only methods that may be the best one.")] = False,
    controls: Annotated[Names, in_panel("Maps", "Hidden controls, such as brightness.")] = None,
    top: Annotated[int, in_panel("Maps", "How many methods a screening will promote.")] = 3,
    ties: Annotated[str, in_panel("Maps", "Its tie rule: fewest-low or all.")] = "fewest-low",
    cases: Annotated[
        int | None, in_panel("Cases", "Default: 100 to screen, 10 to compare, 60 to decide.")
    ] = None,
    supplementary: Annotated[int, in_panel("Cases", "Cases of an optional second form.")] = 0,
    practice: Annotated[int, in_panel("Cases", "Cases at the start that do not count.")] = 0,
    repeats: Annotated[int, in_panel("Cases", "Items that come again unannounced.")] = 0,
    datasets: Annotated[Names, in_panel("Cases", "Only of these data sets.")] = None,
    classes: Annotated[Names, in_panel("Cases", "Only of these classes.")] = None,
    correct_only: Annotated[bool, in_panel("Cases", "Only correct predictions.")] = False,
    design: Annotated[
        str | None, in_panel("Decisions", "sequential (the default) or crossed.")
    ] = None,
    washout_days: Annotated[
        float | None, in_panel("Decisions", "The pause between crossed sittings.")
    ] = None,
    mistakes: Annotated[
        float | None, in_panel("Decisions", "The share of cases with wrong advice, such as 0.25.")
    ] = None,
    positive: Annotated[str | None, in_panel("Decisions", "Of two classes, the disease.")] = None,
) -> None:
    """Sample cases, draw their pictures, freeze the design and write each rater's link."""
    from foveal.findings.cases_to_rate import pool_from_results
    from foveal.options import validated
    from foveal.rating.create import create_reader_study
    from foveal.rating.request import CreateOptions

    if promote and (top, ties) != (3, "fewest-low"):
        raise FovealError("--top and --ties were fixed when the screening was created.")
    given: dict[str, Any] = {"phase": phase, "seed": seed, "model": model, "promote": promote}
    given |= {"preselect": preselect, "top": top, "ties": ties, "cases": cases, "repeats": repeats}
    given |= {"supplementary": supplementary, "practice": practice, "correct_only": correct_only}
    given |= {"design": design, "washout_days": washout_days, "mistakes": mistakes}
    given |= {"positive": positive}
    lists = {"methods": methods, "controls": controls, "datasets": datasets, "classes": classes}
    listed = {key: names(value) for key, value in lists.items()}
    pixels = dict(pixel_settings(crop, pixel_range, allow_text))
    options = validated(CreateOptions, given | listed | pixels)
    create_reader_study(
        source, raters, out, options, pool_from_results, texts, address=base_url, say=typer.echo
    )
    typer.echo(f"Links: {out / 'links.csv'}\nWords: {out / 'texts.toml'}")
    typer.echo(f"Next: foveal rate serve {out}")


@rate.command()
def serve(
    study: ReaderStudy,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    certfile: Annotated[Path | None, typer.Option(help="A TLS certificate.")] = None,
    keyfile: Annotated[Path | None, typer.Option(help="Its key.")] = None,
    allow_http: Annotated[bool, typer.Option(help="Serve a network without TLS.")] = False,
) -> None:
    """Serve the study to raters' browsers, until Ctrl-C."""
    from foveal.rating import server
    from foveal.rating.raters import LINKS, LOCAL, base_url, write_links

    tls = (certfile, keyfile) if certfile and keyfile else None
    if not tls and (certfile or keyfile or not (server.is_loopback(host) or allow_http)):
        raise FovealError(
            "Give both --certfile and --keyfile. Without TLS, anyone on the network can read the "
            "links and the images; --allow-http accepts that."
        )
    with _open(study) as database:

        def ready(bound: int) -> None:
            name = f"[{host}]" if ":" in host else host
            address = f"{'https' if tls else 'http'}://{name}:{bound}"
            if base_url(database).startswith(LOCAL) and host == "127.0.0.1" and not tls:
                write_links(database, address)
            typer.echo(f"Serving on {address}. Ctrl-C stops it, and loses nothing.")
            typer.echo(f"The links in {study / str(LINKS)} start with {base_url(database)}")

        server.serve(database, host, port, tls=tls, ready=ready)


@rate.command()
def status(study: ReaderStudy) -> None:
    """Show each rater's progress, and no scores."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from foveal.rating.export import progress_table
    from foveal.rating.keeping import unkept_answers

    with _open(study) as database:
        progress, locked = progress_table(database), database.locked
        unkept = sum(len(unkept_answers(database, rater.id)) for rater in database.raters())
    table = Table("Rater", "Group", "Done", "Optional", "Last answer (UTC)", "", box=None)
    for row in progress.itertuples():
        optional = f"{row.optional_done} / {row.optional_total}" if row.optional_total else ""
        cells = row.rater, row.group, f"{row.done} / {row.total}", optional, row.last_answer
        waiting = row.next_sitting and f"next sitting from {row.next_sitting} UTC"
        table.add_row(*map(Text, cells), "link revoked" if row.revoked else waiting)
    Console().print(table)
    finished = (progress.done == progress.total).sum()
    typer.echo(f"{finished} of {len(progress)} raters have finished.{' Locked.' if locked else ''}")
    if unkept:
        typer.echo(f"Answers that were not kept: {unkept}. `foveal rate audit` says why.")


@rate.command()
def export(
    study: ReaderStudy,
    out: Csv,
    tool: Annotated[
        str | None, typer.Option("--format", help="For decisions: imrmc or mrmcaov.")
    ] = None,
) -> None:
    """Write the answers as a long table. This unblinds whoever reads it."""
    from foveal.rating.export import answers_table
    from foveal.rating.sketches import with_sketches

    with _open(study) as database:
        rows, table = answers_table(database), database.phase.export_table
        if tool is None:
            table.export(with_sketches(rows, database), out, database.design.id)
            typer.echo(f"{len(rows)} {table.name}: {out}")
        elif database.design.decisions:
            from foveal.rating.decisions.formats import export_for, key_file

            export_for(cast("Any", tool := tool.lower()), rows, out, database.design.id)
            typer.echo(f"For {tool}: {out}")
            if tool == "imrmc":
                typer.echo(f"What its numbers stand for: {key_file(out)}")
        else:
            raise FovealError("--format is for a study of decisions. Leave it out.")
        database.log("exported", {})


@rate.command()
def audit(study: ReaderStudy, out: Csv) -> None:
    """Write the log of every change."""
    from foveal.rating.export import AUDIT, audit_table

    with _open(study) as database:
        AUDIT.export(rows := audit_table(database), out, database.design.id)
    typer.echo(f"{len(rows)} events: {out}")


@rate.command()
def lock(
    study: ReaderStudy, undo: Annotated[bool, typer.Option(help="Open it again.")] = False
) -> None:
    """Take no more answers."""
    from foveal.rating.keeping import unlock

    with _open(study) as database:
        if undo:
            unlock(database)
        else:
            database.set_locked(True)
    typer.echo("The study is open." if undo else "The study is locked.")


@rate.command()
def links(
    study: ReaderStudy,
    base_url: Address = None,
    revoke: Annotated[Names, typer.Option(help="End this rater's link and merges.")] = None,
    renew: Annotated[Names, typer.Option(help="The same, and issue a new link.")] = None,
) -> None:
    """Write links.csv again. A rater's answers outlast the link."""
    from foveal.rating.raters import rater_named, write_links

    with _open(study) as database, database.transaction():
        for name in [*(revoke or []), *(renew or [])]:
            database.change_link(rater_named(database, name).id, renew=name in (renew or []))
        typer.echo(f"Links: {write_links(database, base_url)}")


@rate.command()
def offline(
    study: ReaderStudy,
    rater: Annotated[Names, typer.Option(help="May be repeated. Default: all.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: the study's folder offline.")] = None,
    reduced: Annotated[
        bool, typer.Option(help="Smaller files: originals of 1,200 pixels at most.")
    ] = False,
) -> None:
    """Write one self-contained page for each rater. It holds the images: share it with care."""
    from foveal.rating.offline import Washout, write_offline_page
    from foveal.rating.raters import rater_named

    waiting = []
    with _open(study) as database:
        everyone = [one for one in database.raters() if one.token]
        for one in [rater_named(database, name) for name in rater or []] or everyone:
            try:
                folder = out or study / "offline"
                page = write_offline_page(database, one, folder, reduced=reduced, say=typer.echo)
                typer.echo(page)
                database.log("offline page", {"reduced": reduced}, rater=one.id)
            except Washout as error:
                waiting.append(str(error))
    raise_all(waiting)


@rate.command()
def merge(
    study: ReaderStudy,
    files: Annotated[list[Path], typer.Argument(help="Answers files from offline pages.")],
    replace: Annotated[bool, typer.Option(help="Let a file overrule other answers.")] = False,
) -> None:
    """Take in answers files. Merging one twice changes nothing."""
    from foveal.rating.offline import merge_answers

    refused: list[str] = []
    with _open(study) as database:
        for file in files:
            with collecting(refused):
                merged = merge_answers(database, file, replace=replace)
                typer.echo(f"{file}: {merged.changed} new or changed items of {merged.rater}")
                refused += [f"{file}: {line}" for line in merged.unkept]
                for page in merged.replaced:
                    typer.echo(f"On {page}, the file's answer replaced another.")
                if merged.unkept or merged.replaced:
                    typer.echo(f"Tell {merged.rater} what was not kept. Their next page does too.")
    if refused:
        raise all_of(refused, most=len(refused))


def _open(study: Path) -> "Database":
    from foveal.rating.database import Database

    return Database(study)
