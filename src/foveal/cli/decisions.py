"""What `foveal analyze` and `foveal rate power` do with a decision study."""

from collections.abc import Mapping
from pathlib import Path

import typer


def analyze(source: Path, out: Path, options: Mapping[str, object], show_names: bool) -> None:
    from foveal.options import validated
    from foveal.rating.decisions.report.page import cards
    from foveal.rating.decisions.report.write import write_analysis
    from foveal.rating.decisions.settings import DecisionSettings
    from foveal.rating.decisions.tables import DECISION_STUDY, REMARKS

    settings = validated(DecisionSettings, options)
    results = write_analysis(source, out, settings, show_names=show_names)
    synthetic = " (synthetic data)" if results.settings["synthetic"] else ""
    for card in cards(results):
        said = filter(None, [card.headline, card.certainty, card.next_step])
        typer.echo(f"{card.title} {card.word}{synthetic}. {' '.join(said)}")
    if left_out := results.table(DECISION_STUDY).left_out.item():
        typer.echo(left_out)
    for row in results.table(REMARKS).itertuples():
        if row.kind == "warning" or row.topic in ("positive class", "arms"):
            typer.echo(f"{row.kind.capitalize()}: {row.sentence}")


def power(
    pilot: Path,
    out: Path,
    options: Mapping[str, object],
    arms: tuple[str, str] | None,
    stated: Mapping[str, object],
) -> None:
    """Print the design that a pilot calls for. `stated` overrules what the pilot gives."""
    from foveal.options import validated
    from foveal.rating.decisions import power as plan
    from foveal.rating.decisions import wording
    from foveal.rating.decisions.gaps import dropouts_sentence, without_dropouts
    from foveal.rating.decisions.measures import NAMES
    from foveal.rating.decisions.scores import with_checked_scores
    from foveal.rating.decisions.settings import DecisionSettings
    from foveal.rating.decisions.study import DecisionStudy
    from foveal.rating.power import RATERS, Assumptions
    from foveal.rating.report.write import write_power

    study = DecisionStudy.read(pilot, validated(DecisionSettings, options))
    study, dropouts = without_dropouts(study)
    if dropouts:
        typer.echo(dropouts_sentence(dropouts))
    study, _ = with_checked_scores(study)
    pair = plan.planned_pair(study, arms)
    assumed = validated(Assumptions, {**plan.from_pilot(study, pair), **stated})
    best = write_power(assumed, plan.power_table(assumed), out, synthetic=study.is_synthetic)
    size = wording.amount(study.measure, assumed.difference) + wording.unit(study.measure)
    synthetic = " (synthetic data)" if study.is_synthetic else ""
    typer.echo(
        f"For a difference of {size} in {NAMES[study.measure]} between '{pair[0]}' and '{pair[1]}'"
        f"{synthetic}, with p under {0.05 / assumed.comparisons:.3g}:"
    )
    if best is None:
        design = f"{RATERS[-1]} readers and {plan.CASES[-1]} cases in each arm"
        typer.echo(f"not even {design} reach a power of {assumed.goal:.0%}.")
    else:
        design = f"{best.raters:.0f} readers and {best.cases:.0f} cases in each arm"
        typer.echo(f"{design} have a power of {best.power:.1%}.")
    if study.measure != "accuracy":
        typer.echo(f"The positive class is '{study.positive}', {study.why_positive}.")
    typer.echo("The plan keeps the pilot's design, and its mix of cases.")
    typer.echo(
        "It assumes that the effect (0.05 is 5 points) has variances of "
        f"{assumed.reader_variance:.3g} between readers, {assumed.case_variance:.3g} between "
        f"cases, and {assumed.residual_variance:.3g} for the rest."
    )
