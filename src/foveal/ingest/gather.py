"""List the data sets of a study, and join them into its cohort."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foveal.data.cohort import Cohort, DatasetSettings, Note, cohort_of
from foveal.data.manifest.label_columns import UnknownLabel
from foveal.data.records import UNNAMED, Record
from foveal.errors import FovealError, collecting, raise_all
from foveal.ingest.left_out import kept_records
from foveal.ingest.listing import Listing
from foveal.ingest.path_ids import in_one_series
from foveal.ingest.sources import list_source, manifest_in
from foveal.tasks import Ordinal, Task
from foveal.tasks.settings import TaskSettings


def gather(
    datasets: Sequence[DatasetSettings],
    task: Task | None,
    label: str = "",
    given: Listing | None = None,
    classes: Sequence[str] = (),
) -> Cohort:
    """List every data set's images. No image is decoded. Without a `task`, the labels decide.

    `given` has the images of a single data set that no file lists, with its settings applied.
    `classes` are the names that the models give to their outputs.
    """
    found, problems, notes, guesses = [], list[str](), list[Note](), []
    finding, lacking = "", list[str]()
    unlabeled, kind = dict[str, str](), task.kind if task else ""
    grades = task.grades if isinstance(task, Ordinal) else ()
    for source in datasets:
        with collecting(problems):
            listing = given or _listed(source, label, kind, lacking)
            finding = finding or listing.finding
            if chosen := listing.chosen:
                task = TaskSettings(kind=kind or chosen.kind, label=chosen.name, grades=grades).task
            codes = listing.mask_codes if source.mask_codes is None else source.mask_codes
            used = source.model_copy(update={"mask_codes": codes})
            kept = kept_records(listing, source.leave_out, source.name, [*classes, *grades])
            kept = with_coded(kept, list(codes), listing.problems)
            found += [(r if given else source.applied_to(r), used) for r in kept]
            if listing.matched or not (given or manifest_in(source.source)):
                guesses.append((source.name, listing.guesses(source.source)))
            problems += [*listing.problems, *filter(None, [listing.patient_question])]
            unlabeled |= {source.name: listing.no_labels} if listing.no_labels else {}
            notes += [(source.name, note) for note in listing.notes]
    if len(lacking) == len(datasets):
        raise_all(lacking)
    if not found:
        raise_all(problems or ["No image is left. Remove at least one class from leave_out."])
    # Sorted, so that the order of a manifest's rows changes no split and no result.
    found.sort(key=lambda pair: (pair[0].dataset, pair[0].image))
    records = in_one_series([record for record, _ in found])
    found = [(record, source) for record, (_, source) in zip(records, found, strict=True)]
    cohort = cohort_of(found, task, finding, classes)
    return replace(
        cohort,
        problems=[*problems, *cohort.problems],
        notes=[*notes, *cohort.notes],
        guesses=guesses,
        unlabeled=unlabeled,
    )


def _listed(source: DatasetSettings, label: str, kind: str, lacking: list[str]) -> Listing:
    """List one data set.

    A data set without any labels may lack the column `label`. It then joins `lacking`.
    """
    try:
        return list_source(source.source, dataset=source.name, label=label, kind=kind)
    except UnknownLabel as error:
        with suppress(FovealError):
            if (bare := list_source(source.source, dataset=source.name)).no_labels:
                lacking.append(str(error))
                return replace(bare, no_labels=str(error))
        raise


def with_coded(records: list[Record], coded: list[str], problems: list[str]) -> list[Record]:
    """Name the masks after `mask_codes`.

    A mask that names no structure holds those of `mask_codes` that have no file.
    """
    named = {name for record in records for name in record.masks}
    if not named or not (new := [n for n in coded if n not in (*named, "valid_area")]):
        return records
    if UNNAMED not in named:
        problems.append(
            f"mask_codes names '{new[0]}', but no mask is of that structure. Name its files in a "
            f"manifest's column mask_{new[0]}. The masks are of: {', '.join(sorted(named))}."
        )
        return records

    def renamed(masks: dict[str, Path]) -> dict[str, Path]:
        return {name: masks[own] for own in masks for name in (new if own == UNNAMED else [own])}

    return [replace(record, masks=renamed(record.masks)) for record in records]
