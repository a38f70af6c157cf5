"""`foveal check`: counts, every problem and warning, and a contact sheet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from foveal import __version__
from foveal.config.settings import Study
from foveal.data.checks.examine import examine
from foveal.data.checks.survey import Survey, take_survey
from foveal.data.cohort import Cohort, Note
from foveal.data.cohort.sampling import spread_order
from foveal.data.decoded import Decoded
from foveal.data.preprocessing import Preprocessing
from foveal.data.records import Record
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.evidence.design.tables import NOTE_COLUMNS
from foveal.evidence.mask_source import AUTOMATIC, GIVEN, marked_name, overall
from foveal.ingest.manifests import manifest_as_used
from foveal.pipeline.final_splits import with_final_splits
from foveal.pipeline.plan import gather_and_plan
from foveal.private import with_names
from foveal.progress import Reporter
from foveal.render.overlay import outline_color, outlined
from foveal.segmentation.mask_files import mark_of
from foveal.store.columns import integer, number, text
from foveal.store.common_columns import DATASET, LABEL
from foveal.store.described import describe_columns
from foveal.store.file_names import file_name
from foveal.store.folder import ResultsFolder, claim
from foveal.store.tables import Table

COUNTS = Table(
    "counts",
    "data set and class",
    *(
        DATASET,
        LABEL,
        integer("images", "images", "How many"),
        integer("patients", "patients", "How many"),
    ),
    integer("<structure> masks", "images", "How many have this mask, not counting empty ones"),
)
PROBLEMS = Table(
    "problems", "message", text("kind", "`problem`, which stops a run, or `warning`"), *NOTE_COLUMNS
)
DUPLICATES = Table(
    "duplicates",
    "pair of an image and its copy",
    text("kind", "`exact` or `near`"),
    *(text("dataset_a", "The earlier image's data set"), text("image_a", "The earlier image")),
    *(text("dataset_b", "The copy's data set"), text("image_b", "The copy")),
    text("across", "In what the two differ: `labels`, `splits` or `patients`"),
    number("correlation", "correlation", "Of their fine structure"),
)
SHEET = "contact-sheet.png"
_GUESSED = "guessed"
_PER_CLASS, _MOST_ROWS = 6, 40


@dataclass(frozen=True)
class DataCheck:
    """All that `foveal check` found."""

    cohort: Cohort
    survey: Survey
    copies: pd.DataFrame
    problems: list[str]
    notes: list[Note]
    seed: int
    synthetic: bool

    @property
    def counts(self) -> pd.DataFrame:
        """Count the images, patients and masks, by data set and class."""
        images, masks = self.cohort.images, self.survey.masks
        drawn = masks[~masks["empty"].astype(bool)]
        having = {f"{s} masks": images.index.isin(own.row) for s, own in drawn.groupby("structure")}
        groups = images.assign(**having, label=images.label_group).groupby(["dataset", "label"])
        counts = groups.agg(images=("image", "size"), patients=("patient", "nunique"))
        return counts.join(groups[list(having)].sum()).reset_index()


def check(study: Study, reporter: Reporter) -> DataCheck:
    cohort, planned = gather_and_plan(study, reporter)
    survey = take_survey(cohort, reporter, [plan.card.preprocessing for plan in planned.plans])
    filled = study.anatomy.filled(cohort.structures)
    copies, warnings = examine(
        cohort, survey, keeps_borders=study.keeps_white_borders, filled=filled
    )
    planned = with_final_splits(planned, cohort, copies)
    problems = [*cohort.problems, *survey.problems, *planned.problems]
    notes = [*cohort.notes, *warnings, *planned.notes]
    return DataCheck(cohort, survey, copies, problems, notes, study.seed, study.synthetic)


def write_guesses(cohort: Cohort, folder: ResultsFolder, reporter: Reporter) -> None:
    """Write a manifest for each source of which Foveal guessed anything, and say where it lies."""
    home, used = folder.path(_GUESSED), set(cohort.images.source)
    texts = {
        file_name(f"{source}.csv"): manifest_as_used(cohort, source, home)
        for source, _ in cohort.guesses
        if source in used
    }
    if not texts and folder.files_of(_GUESSED):
        folder.discard(_GUESSED)
    if texts and not folder.is_current(_GUESSED, stamp := fingerprint(texts)):
        with folder.stage(_GUESSED, stamp) as draft:
            for name in texts:
                (draft / name).write_bytes(texts[name].encode())
    for name in texts:
        reporter.say(f"Check what Foveal guessed, in the manifest {home / name}")


def write_check(checked: DataCheck, out: Path, reporter: Reporter) -> None:
    listed = [("problem", "", with_names(text)) for text in checked.problems]
    listed += [("warning", about, with_names(note)) for about, note in checked.notes]
    with claim(out, "check") as folder:
        with folder.stage("tables", "") as draft:
            COUNTS.write(checked.counts, draft)
            PROBLEMS.write(pd.DataFrame(listed, columns=list(PROBLEMS.columns)), draft)
            DUPLICATES.write(checked.copies, draft)
        write_guesses(checked.cohort, folder, reporter)
        with folder.replacing(SHEET) as draft:
            _sheet(checked).save(draft, "png")
        describe_columns(folder.root)
        folder.write_run({"complete": True, "versions": {"foveal": __version__}})


def _sheet(checked: DataCheck) -> Image.Image:
    """Draw a few patients of each class, as cropped, with their masks."""
    from foveal.render.sheet import contact_sheet

    cohort, rows, shown = checked.cohort, {}, list[Record]()
    for (dataset, label), images in checked.survey.images.groupby(["dataset", "label_group"]):
        chosen = spread_order(images, ["label_group"], checked.seed).head(_PER_CLASS)
        title = f"{dataset}: {label}, {len(images)} images"
        if checked.synthetic:
            title += " (synthetic)"
        if images.withheld.any():
            title += ". Those with burned-in text are black"
        rows[title] = [(name, _tile(cohort, row)) for row, name in chosen.image.items()]
        shown += [cohort.records[row] for row in chosen.index]
        if len(rows) == _MOST_ROWS:
            break
    legend = {_marked(s, shown): outline_color(i) for i, s in enumerate(cohort.structures)}
    return contact_sheet(rows, legend)


def _marked(structure: str, records: list[Record]) -> str:
    files = (record.masks[structure] for record in records if structure in record.masks)
    return marked_name(structure, overall(AUTOMATIC if mark_of(file) else GIVEN for file in files))


def _tile(cohort: Cohort, row: int) -> Image.Image:
    from foveal.render.sheet import TILE

    files, masks = Decoded(cohort.records[row], cohort.sources[row].mask_codes), {}
    if cohort.sources[row].withholds(files.file):
        return Image.new("RGB", (TILE, TILE))
    picture, geometry = files.prepared(
        Preprocessing(size=TILE, resize="letterbox", reduce_jpeg=True)
    )
    for structure in files.record.masks:
        try:
            coverage = files.placed(structure, geometry)
        except FovealError:
            continue  # it is among the problems
        if np.any(coverage):
            masks[outline_color(cohort.structures.index(structure))] = coverage
    return outlined(picture, masks, TILE)
