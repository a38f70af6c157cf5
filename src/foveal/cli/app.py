"""The `foveal` command. Each command imports its work late, so that help comes at once."""

import atexit
import gc
import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveal import __version__
from foveal.cli.analyze import analyze, import_survey, power
from foveal.cli.compare import compare
from foveal.cli.console import (
    External,
    LabelColumn,
    Plugins,
    Preset,
    ShowNames,
    Source,
    Subgroup,
    TaskKind,
    pairs,
    quoted,
    reporter,
)
from foveal.cli.data import check, init
from foveal.cli.explain import explain
from foveal.cli.own_model import (
    Backbone,
    Channels,
    Classes,
    LabelMean,
    LabelStd,
    Mean,
    ModelFile,
    ModelOutput,
    Returns,
    Size,
    Std,
    WeightsKey,
    code_to_import,
    given,
    input_keys,
    model_keys,
)
from foveal.cli.pixels import AllowText, CropShares, PixelRange, pixel_settings, with_pixels
from foveal.cli.rate import rate
from foveal.cli.segment import segment
from foveal.errors import KEPT, FovealError, explaining_disk_errors
from foveal.how_to import Door, advising

if TYPE_CHECKING:
    from foveal.evidence.stored import StoredStudy

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Out = Annotated[Path, typer.Option(help="The results folder: new, empty, or from an earlier run.")]
Device = Annotated[
    str | None, typer.Option(help="auto, cpu, cuda, cuda:1 or mps. It outranks the study file.")
]
_INTERRUPTED = 130


class Demo(StrEnum):
    FUNDUS = "fundus"
    OCT = "oct"


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"foveal {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Does a retinal image classifier look where a clinician would? For research, not diagnosis."""


app.command()(init)
app.command()(check)
app.command()(segment)


@app.command()
def run(
    source: Source,
    out: Out,
    preset: Preset = None,
    external: External = None,
    ratings: Annotated[Path | None, typer.Option(help="A reader study of these maps.")] = None,
    scale: Annotated[
        tuple[int, int] | None, typer.Option(help="Its lowest and highest score, if not 0 and 4.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler, whose workers share the results folder.")
    ] = None,
    cluster: Annotated[
        Path | None, typer.Option(help="A file that describes workers to start by SLURM or PBS.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Processor threads, here or on each worker.")
    ] = None,
    device: Device = None,
    wait_minutes: Annotated[
        float, typer.Option(min=0, help="How long to wait if all of a cluster's workers are gone.")
    ] = 5,
    require: Annotated[
        list[str] | None,
        typer.Option(
            help="Exit with 3 unless this clearly holds, as in sensitivity=0.85 or shortcut=no. "
            "Repeatable."
        ),
    ] = None,
    prevalence: Annotated[
        float | None, typer.Option(help="Give predictive values where this share has the disease.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The probability from which the disease is predicted.")
    ] = None,
    plugin: Plugins = None,
    task: TaskKind = None,
    label: LabelColumn = None,
    subgroup: Subgroup = None,
    expected: Annotated[
        list[str] | None,
        typer.Option(help="A structure that a clinician would look at, such as disc. Repeatable."),
    ] = None,
    decisions: Annotated[
        Path | None, typer.Option(help="A decision study with this model's advice, or its table.")
    ] = None,
    show_names: ShowNames = False,
    crop: CropShares = None,
    pixel_range: PixelRange = None,
    allow_text: AllowText = False,
    model: ModelFile = None,
    classes: Classes = None,
    size: Size = None,
    channels: Channels = None,
    mean: Mean = None,
    std: Std = None,
    returns: Returns = None,
    label_mean: LabelMean = None,
    label_std: LabelStd = None,
    model_output: ModelOutput = None,
    backbone: Backbone = None,
    weights_key: WeightsKey = None,
) -> None:
    """Train a model or take yours, draw heatmaps, test them against anatomy and write a report.

    Run the same command again to finish an interrupted run or to take in changes.
    """
    from foveal.config.study_file import load_study

    inputs = input_keys(size, channels, mean, std)
    keys = model_keys(model, backbone, classes, inputs, model_output)
    keys |= given(
        returns=returns, label_mean=label_mean, label_std=label_std, weights_key=weights_key
    )
    keys |= given(threshold=threshold)
    study = load_study(source, preset=preset, external=external or [], model=keys)
    study = study.with_task(task, label).with_subgroups(subgroup).with_expected(expected)
    study = study.with_requirements(pairs(require or [], "sensitivity=0.85"), prevalence)
    study = with_pixels(study, pixel_settings(crop, pixel_range, allow_text))
    study = study.with_attached("ratings", ratings) if ratings else study
    study = study.with_ratings_scale(scale) if scale else study
    study = study.with_attached("decisions", decisions) if decisions else study

    from foveal.findings.gate import NOT_PASSED, passed
    from foveal.pipeline.batch_cluster import read_cluster_file
    from foveal.pipeline.plugins import import_plugins
    from foveal.pipeline.run import run_study

    if cluster and scheduler:
        raise FovealError("--cluster starts a scheduler of its own. Remove --scheduler.")
    import_plugins(code_to_import(plugin, model))
    options = {"device": device or study.device, "show_names": show_names or study.show_names}
    study = study.model_copy(update=options)
    is_described_there = source.suffix.lower() == ".toml" and not model
    with advising(Door.STUDY_FILE if is_described_there else Door.COMMAND):
        results = run_study(
            study,
            out,
            reporter(),
            scheduler=scheduler,
            cluster=read_cluster_file(cluster) if cluster else None,
            threads=threads,
            wait_minutes=wait_minutes,
        )
    _conclude(results)
    if study.require and not passed(results):
        raise typer.Exit(NOT_PASSED)


@app.command()
def demo(
    kind: Annotated[Demo, typer.Argument(help="Which phantoms to draw.")] = Demo.FUNDUS,
    out: Out = Path("demo-results"),
    device: Device = None,
) -> None:
    """Run the whole job offline, on generated phantoms."""
    from foveal.pipeline.demo import run_demo

    _conclude(found := run_demo(kind.value, out, reporter(), device=device))
    model = found.settings["models"][0]["name"]
    results, raters, study = map(quoted, (out, out / "phantoms/raters.csv", out / "reader-study"))
    typer.echo(
        "\nTo rate these maps yourself, and then open the link in links.csv:\n"
        f"  foveal rate create {results} --model {model} --phase compare --raters {raters} "
        f"--out {study}\n"
        f"  foveal rate serve {study}"
    )


@app.command()
def report(
    results: Annotated[Path, typer.Argument(help="A results folder.")],
    show_names: ShowNames = False,
    allow_text: AllowText = False,
) -> None:
    """Write the files for a paper, and the report again, from the stored tables."""
    from foveal.findings.page import rebuild_report
    from foveal.store.migrate import refuse_burned_in_text

    if not allow_text:
        refuse_burned_in_text(results)
    _conclude(rebuild_report(results, show_names=show_names))


@app.command()
def explore(
    results: Annotated[Path, typer.Argument(help="A results folder.")],
    out: Annotated[Path, typer.Option(help="A folder: new, empty, or from this command.")],
    show_names: ShowNames = False,
    allow_text: AllowText = False,
) -> None:
    """Write the case explorer for all cases, also for those that the report has no room for."""
    from foveal.findings.explorer.write import write_explorer
    from foveal.store.migrate import refuse_burned_in_text

    if not allow_text:
        refuse_burned_in_text(results)
    count = write_explorer(results, out, reporter(), show_names=show_names)
    advice = (
        "It names files, so keep it." if show_names else "To pass it on, copy the whole folder."
    )
    typer.echo(f"{count:,} cases: {out / 'index.html'}\n{advice}")


app.command()(compare)
app.command()(explain)
app.command()(analyze)
rate.command("import")(import_survey)
rate.command()(power)
app.add_typer(rate, name="rate")


def _conclude(results: "StoredStudy") -> None:
    from foveal.findings.gate import gate_text
    from foveal.findings.summary import findings_text

    typer.echo(f"\n{findings_text(results)}\n\n{gate_text(results)}".rstrip())


def main() -> None:
    # All files are closed by then, and searching torch's objects for garbage takes seconds.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console lacks must stop nothing
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with explaining_disk_errors(), advising(Door.COMMAND):
            app(prog_name="foveal")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            typer.echo(f"\nInterrupted. {KEPT}", err=True)
        raise
    except (FovealError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
