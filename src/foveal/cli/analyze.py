"""The commands that work on answers: `foveal analyze`, `foveal rate import` and `rate power`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from foveal.cli import decisions
from foveal.cli.console import ShowNames, in_panel, names
from foveal.errors import FovealError
from foveal.private import with_names

Folder = Annotated[Path, typer.Option(help="A folder: new, empty, or from this command.")]
Scale = Annotated[tuple[int, int], typer.Option(help="The lowest and the highest score.")]
Seed = Annotated[int, typer.Option(help="Of the random draws.")]
Number = float | None
_of_decisions = partial(in_panel, "Decisions")
Positive = Annotated[str | None, _of_decisions("The class that is the disease.")]
Measure = Annotated[
    str | None,
    _of_decisions("accuracy (the default, with decisions), auroc, sensitivity or specificity."),
]
Classes = Annotated[list[str] | None, _of_decisions("Classes that no case has, joined by commas.")]


def _refuse_options_for(kind: str, **is_given: object) -> None:
    if given := [name.replace("_", "-") for name, value in is_given.items() if value]:
        raise FovealError(f"--{given[0]} does not apply to {kind}. Remove it.")


def analyze(
    ratings: Annotated[Path, typer.Argument(help="A long table, or a reader study's folder.")],
    out: Folder,
    scale: Annotated[
        tuple[int, int] | None, typer.Option(help="The lowest and the highest score. Default: 0 4.")
    ] = None,
    wilcoxon: Annotated[str, typer.Option(help="exact (up to 25 raters) or normal.")] = "exact",
    top: Annotated[int, typer.Option(help="For the chance of ranking among this many.")] = 3,
    draws: Annotated[int, typer.Option(help="Of the bootstraps.")] = 2000,
    seed: Seed = 0,
    positive: Positive = None,
    baseline: Annotated[str | None, _of_decisions("The arm without advice.")] = None,
    advice_arm: Annotated[str | None, _of_decisions("The arm with advice alone.")] = None,
    map_arm: Annotated[str | None, _of_decisions("The arm with advice and map.")] = None,
    measure: Measure = None,
    classes: Classes = None,
    show_names: ShowNames = False,
) -> None:
    """Write statistics, figures and a report from readers' ratings, or from their decisions."""
    from foveal.options import validated
    from foveal.rating.analysis.settings import Settings
    from foveal.rating.decisions.long_table import holds_decisions
    from foveal.rating.report.conclusions import conclusions
    from foveal.rating.report.write import write_analysis

    given: dict[str, object] = {"wilcoxon": wilcoxon, "top": top, "draws": draws, "seed": seed}
    if scale:
        given["scale"] = scale
    options = {"positive": positive, "baseline": baseline, "advice_arm": advice_arm}
    options |= {"map_arm": map_arm, "measure": measure}
    if holds_decisions(ratings):
        _refuse_options_for(
            "decisions", **{k: v != getattr(Settings(), k) for k, v in given.items()}
        )
        decisions.analyze(ratings, out, {**options, "classes": names(classes) or ()}, show_names)
    else:
        _refuse_options_for("ratings", **options, classes=classes)
        results = write_analysis(ratings, out, validated(Settings, given), show_names=show_names)
        synthetic = " (synthetic data)" if results.settings["synthetic"] else ""
        for one in conclusions(results):
            said = " ".join([one.headline, *one.disagreements, *one.gaps])
            typer.echo(f"{one.form}{synthetic}: {said}")
    typer.echo(f"Report: {out / 'report.html'}")


def import_survey(
    export: Annotated[Path, typer.Argument(help="The form's export, as CSV or xlsx.")],
    out: Annotated[Path, typer.Option(help="The long table to write.")] = Path("ratings.csv"),
    mapping: Annotated[
        Path | None, typer.Option(help="Default: OUT's name, ending in .toml.")
    ] = None,
) -> None:
    """Turn an export of Google Forms, Microsoft Forms, REDCap or Qualtrics into ratings.

    The first call proposes a mapping file. Review it, and call again.
    """
    from foveal.rating.analysis.limits import check_names
    from foveal.rating.surveys.imported import IMPORTED_RATINGS, long_table
    from foveal.rating.surveys.mapping import read_mapping
    from foveal.rating.surveys.proposal import propose
    from foveal.rating.surveys.survey import read_survey

    given, mapping = read_survey(export), mapping or out.with_suffix(".toml")
    if not mapping.exists():
        mapping.parent.mkdir(parents=True, exist_ok=True)
        mapping.write_text(propose(given), encoding="utf-8")
        typer.echo(
            f"Read {len(given.submissions)} submissions of {given.source}, and proposed {mapping}"
        )
        typer.echo("Check every line of it, set reviewed = true, and run this command again.")
        return
    table, notes = long_table(given, read_mapping(mapping, given), export)
    check_names(table[["rater", "method"]], str(export))
    IMPORTED_RATINGS.export(table, out, str(export.resolve()))
    raters, cases, methods = table[["rater", "case", "method"]].nunique()
    for note in notes:
        typer.echo(with_names(note))
    typer.echo(f"{raters} raters, {cases} cases and {methods} methods: {out}")


def power(
    pilot: Annotated[Path | None, typer.Argument(help="A pilot's table, or its study.")] = None,
    out: Folder = Path("power"),
    difference: Annotated[
        Number,
        typer.Option(
            help="The difference worth finding: points of a rating, or for decisions a share such "
            "as 0.05. Default: the pilot's."
        ),
    ] = None,
    reader_variance: Annotated[Number, typer.Option(help="Of two methods' difference.")] = None,
    case_variance: Annotated[Number, typer.Option(help="Likewise.")] = None,
    residual_variance: Annotated[Number, typer.Option(help="Likewise.")] = None,
    comparisons: Annotated[
        int | None, typer.Option(help="Default: the pilot's pairs, or 1.")
    ] = None,
    goal: Annotated[float, typer.Option(help="The power wanted.")] = 0.8,
    scale: Scale = (0, 4),
    seed: Seed = 0,
    arms: Annotated[tuple[str, str] | None, _of_decisions("The two arms to compare.")] = None,
    positive: Positive = None,
    measure: Measure = None,
    classes: Classes = None,
) -> None:
    """Say how many raters and cases a comparison needs, from a pilot or stated variances."""
    from foveal.options import validated
    from foveal.rating.analysis.long_table import read_ratings
    from foveal.rating.decisions.long_table import holds_decisions
    from foveal.rating.power import CASES, RATERS, Assumptions, from_pilot, power_table
    from foveal.rating.report.write import write_power

    stated = {"difference": difference, "reader_variance": reader_variance}
    stated |= {"case_variance": case_variance, "residual_variance": residual_variance}
    if not pilot and None in stated.values():
        raise FovealError("Give a pilot's ratings, or --difference and all three variances.")
    stated |= {"comparisons": comparisons, "goal": goal, "seed": seed}
    stated = {name: value for name, value in stated.items() if value is not None}
    options = {"positive": positive, "measure": measure, "classes": names(classes) or ()}
    if pilot and holds_decisions(pilot):
        _refuse_options_for("decisions", scale=scale != (0, 4), seed=seed)
        decisions.power(pilot, out, options, arms, stated)
    else:
        _refuse_options_for("ratings", **options, arms=arms)
        found = from_pilot(read_ratings(pilot, scale)) if pilot else {}
        assumed = validated(Assumptions, found | stated)
        best = write_power(assumed, power_table(assumed), out)
        typer.echo(
            f"For a difference of {assumed.difference:.2f} points, at the level 0.05 / "
            f"{assumed.comparisons}, with variances of {assumed.reader_variance:.2f} (raters), "
            f"{assumed.case_variance:.2f} (cases) and {assumed.residual_variance:.2f} (residual):"
        )
        if best is None:
            design = f"{RATERS[-1]} raters and {CASES[-1]} cases"
            typer.echo(f"not even {design} reach a power of {goal:.0%}.")
        else:
            design = f"{best.raters:.0f} raters and {best.cases:.0f} cases"
            typer.echo(f"{design} have a power of {best.power:.1%}.")
    if pilot:
        typer.echo("A small pilot's variances are rough, and one of 0 is hardly true. Vary them.")
    if pilot and difference is None:
        typer.echo("A pilot's own difference is often too hopeful. Try a smaller --difference.")
    typer.echo(f"Every design: {out / 'figures' / 'power.png'}")
