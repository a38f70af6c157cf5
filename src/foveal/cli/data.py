"""The commands that come before a run: `foveal init` and `foveal check`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveal.cli.console import (
    External,
    LabelColumn,
    Preset,
    Source,
    Subgroup,
    TaskKind,
    pairs,
    quoted,
    reporter,
)
from foveal.cli.pixels import AllowText, CropShares, PixelRange, pixel_settings, with_pixels
from foveal.errors import FovealError, all_of, suggest
from foveal.private import with_names

if TYPE_CHECKING:
    from foveal.data.records import Record

_MOST_LISTED = 30
_ROLES = ("image", "label", "patient", "eye", "split", "dataset", "frame")
_INCOMPLETE = (
    "Because of this, some images are missing from the new manifest, or have no label in it. Add "
    "them by hand, or fix the cause and run `foveal init` again with another --out."
)


def init(
    folder: Annotated[Path, typer.Argument(help="Images, with any masks and label sheet.")],
    out: Annotated[Path, typer.Option(help="Where to write manifest.csv and study.toml.")],
    sheet: Annotated[Path | None, typer.Option(help="The label sheet, if it is elsewhere.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            help="Which column has which role, such as label=Diagnosis. Repeat it for "
            f"{', '.join(_ROLES)}. With an empty value, such as eye=, no column has that role."
        ),
    ] = None,
    task: TaskKind = None,
    label: LabelColumn = None,
) -> None:
    """Recognize a folder's layout, and write an editable manifest and study file."""
    from foveal.ingest.init import initialize
    from foveal.ingest.layouts.sheet import Hints
    from foveal.options import validated
    from foveal.tasks.settings import TaskSettings

    columns = pairs(column or [], "--column label=Diagnosis")
    if unknown := [role for role in columns if role not in _ROLES]:
        raise FovealError(f"--column has no role '{unknown[0]}'. {suggest(unknown[0], _ROLES)}")
    settings = validated(TaskSettings, {"kind": task or "", "label": label or ""})
    listing = initialize(folder, out, Hints(sheet, columns), settings)
    records, say = listing.records, reporter().say
    patients = {record.patient for record in records} - {""}
    say(listing.guesses(folder))
    of_patients = f" of {len(patients)} patients" if patients else ""
    say(f"{len(records)} images{of_patients}")
    for line in _label_counts(records):
        say(f"  {line}")
    for structure in sorted({name for record in records for name in record.masks}):
        having = [record for record in records if structure in record.masks]
        example = f"{having[0].masks[structure].name} for {having[0].path.name}"
        say(f"  {len(having)} with a {structure} mask, such as {example}")
    if given := sum(bool(record.valid_area) for record in records):
        say(f"  {given} with a mask of the valid area")
    for name in listing.leave_out:
        say(f"Warning: study.toml leaves out the class '{name}'.")
    for note in listing.notes:
        say(f"Warning: {note}")
    say(f"Wrote {out / 'manifest.csv'} and {out / 'study.toml'}.")
    kind = listing.chosen.kind if listing.chosen else listing.usual_kind
    if kind and not task:
        say(f"It sets the task '{kind}'.")
    if listing.is_fundus:
        say("It crops each photograph to its field of view.")
    _refuse([*listing.problems, *filter(None, [listing.no_labels])], _INCOMPLETE)
    say(f"Next: foveal check {quoted(out / 'study.toml')}")


def check(
    source: Source,
    out: Annotated[
        Path, typer.Option(help="The folder for the contact sheet and the tables.")
    ] = Path("foveal-check"),
    preset: Preset = None,
    external: External = None,
    task: TaskKind = None,
    label: LabelColumn = None,
    subgroup: Subgroup = None,
    crop: CropShares = None,
    pixel_range: PixelRange = None,
    allow_text: AllowText = False,
) -> None:
    """Count the images and list all problems in the data, without training."""
    from foveal.config.study_file import load_study
    from foveal.evidence.design.patients import images_of_patients
    from foveal.pipeline import check as command

    study = load_study(source, preset=preset, external=external or []).with_task(task, label)
    study = study.with_subgroups(subgroup)
    study = with_pixels(study, pixel_settings(crop, pixel_range, allow_text))
    checked = command.check(study, reporter())
    images = checked.cohort.images
    unnamed = (~images.has_patient).mean()
    counts = checked.counts.drop(columns=["patients"] if unnamed else [])
    total = images_of_patients(len(images), images.patient.nunique(), unnamed=unnamed)
    typer.echo(f"\n{counts.to_string(index=False)}\nIn all, {total}.")
    typer.echo(f"{checked.cohort.labels_sentence}\n")
    for about, note in checked.notes:
        typer.echo(f"Warning, {about}: {with_names(note)}")
    try:
        command.write_check(checked, out, reporter())
        typer.echo(f"\nLook at the images and their masks: {out / command.SHEET}")
    finally:
        _refuse(checked.problems, "`foveal run` will not start until you fix this.")
    typer.echo("No problem blocks `foveal run`.")


def _label_counts(records: list["Record"]) -> list[str]:
    if names := dict.fromkeys(name for record in records for name in record.findings):
        return [f"{sum(bool(r.findings.get(name)) for r in records)} with {name}" for name in names]
    labels = Counter(record.label for record in records)
    if len(labels) > _MOST_LISTED:
        return [f"with {len(labels)} different labels"]
    return [
        f"{count} with the label '{label}'" if label else f"{count} without a label"
        for label, count in sorted(labels.items())
    ]


def _refuse(problems: list[str], remedy: str) -> None:
    if problems:
        raise FovealError(f"{all_of(problems, most=100)}\n{remedy}")
