"""The tables that describe the data, the splits, the training and the predictions."""

import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from foveal.data.cohort import Note
from foveal.data.folds import PARTS
from foveal.evidence.inputs import ModelResults, StudyResults
from foveal.evidence.stored import DATASETS, EVALUATIONS
from foveal.private import from_parts, parts_of, with_names
from foveal.store.columns import integer, number, optional, text
from foveal.store.common_columns import (
    DATASET,
    FOLD,
    IMAGE,
    LABEL,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    PATIENT,
    TESTED_IMAGE,
)
from foveal.store.tables import Table, Tables, with_key_columns
from foveal.training.history import EPOCHS

_PART = text("part", "`train`, `validation`, `refit` or `test`")
ROUND = text("round", "One cross-validation's pooled folds, or else one trained model")
NOTE_COLUMNS = text("about", "The data set or the model"), text("note", "The message")
SPLITS = Table(
    "splits", "model, fold and image", MODEL, FOLD, _PART, DATASET, IMAGE, PATIENT, LABEL
)
SPLIT_COUNTS = Table(
    "split_counts",
    "part of a fold, data set, set of masks and class",
    *(MODEL, FOLD, _PART, DATASET, text("masks", "The structures with a mask, joined by `+`")),
    *(LABEL, N_IMAGES, N_PATIENTS),
)
HISTORY = Table("history", "model, fold and epoch", MODEL, FOLD, *EPOCHS.columns.values())
DATA = Table(
    "data",
    "data set and class",
    *(DATASET, LABEL, N_IMAGES, N_PATIENTS),
    integer("n_<structure>_masks", "images", "How many have this mask, not counting empty ones"),
    integer("n_<structure>_absent", "images", "How many were annotated, and have nothing of it"),
    integer("n_<structure>_automatic", "images", "How many of those masks Foveal made"),
)
IMAGE_GROUPS = Table(
    "image_groups",
    "image and column that forms subgroups",
    *(DATASET, IMAGE, text("column", "The manifest's column")),
    text("group", "The image's value in that column, or its band of values"),
)
_PARTS = optional(text("parts", "The same as a JSON list, in which every second part is a name"))
NOTES = Table("notes", "warning", *NOTE_COLUMNS, *_PARTS)
ASSUMPTIONS = Table(
    "assumptions",
    "assumption that can change a number",
    NOTE_COLUMNS[0],
    text("topic", "Such as `patients`, `normalization`, `positive class` or `threshold`"),
    text("sentence", "What was given, guessed or used"),
    *_PARTS,
)
PROBABILITIES = number(
    "p_<class>", "probability", "The model's output for this class, cut or finding"
)
PREDICTIONS = Table(
    "predictions",
    "model, fold and tested image",
    *(*TESTED_IMAGE, ROUND, PROBABILITIES),
    *optional(
        number("threshold", "probability", "From here on, the positive class is predicted"),
        number("threshold_refit", "probability", "Youden's, from the external set's other half"),
        text("predicted_refit", "The prediction with that threshold"),
    ),
)


def message_cells(column: str, message: str) -> dict[str, str]:
    """Return a warning or an assumption to read, and with its names apart for the report."""
    return {column: with_names(message), "parts": json.dumps(parts_of(message), ensure_ascii=False)}


def note_rows(notes: Iterable[Note]) -> list[dict[str, str]]:
    return [{"about": about} | message_cells("note", note) for about, note in notes]


def notes_in(rows: pd.DataFrame) -> list[Note]:
    """Read back the notes that `note_rows` stored."""
    return [(row.about, from_parts(json.loads(row.parts))) for row in rows.itertuples()]


def add_model(results: ModelResults, tables: Tables) -> None:
    model = results.model
    images = model.images[["dataset", "image", "patient", "label", "masks", "label_group"]]
    splits = pd.concat(
        with_key_columns(images.loc[getattr(fold, part)], fold=fold.name, part=part)
        for fold in model.folds
        for part in PARTS
    )
    tables.add(SPLITS, splits.drop(columns=["masks", "label_group"]), model=model.name)
    counts = _counts(splits, ["fold", "part", "dataset", "masks"], sort=False)
    tables.add(SPLIT_COUNTS, counts, model=model.name)
    for fold, history in results.histories.items():
        tables.add(HISTORY, history, model=model.name, fold=fold)
    for evaluation in model.evaluations:
        tested = evaluation.of(splits[splits.part == "test"])
        row = {"role": evaluation.role, "n": len(evaluation.of(model.tested))}
        row |= {"n_patients": tested.patient.nunique(), "n_folds": tested.fold.nunique()}
        tables.add(EVALUATIONS, [row | {"positive": model.task.positive}], **evaluation.keys)
    if results.folds:
        tables.add(PREDICTIONS, results.predictions)


def add_datasets(study: StudyResults, tables: Tables) -> None:
    images = study.images.assign(valid_area=study.valid_areas)
    totals = images.groupby("dataset").agg(
        role=("external", lambda external: "external" if external.any() else "internal"),
        n=("image", "size"),
        n_patients=("patient", "nunique"),
        valid_area=("valid_area", lambda kinds: ";".join(sorted(set(kinds)))),
        n_without_patient=("has_patient", lambda known: (~known).sum()),
    )
    tables.add(DATASETS, totals.reset_index())


def add_data(study: StudyResults, tables: Tables) -> None:
    prepared, images = study.models[0].prepared, study.images
    counts = _counts(images, ["dataset"], sort=True).set_index(["dataset", "label"])
    masks = prepared.masks.index.join(images[["dataset", "label_group"]], on="row")
    for structure, own in masks.groupby("structure"):
        present = own[~own["empty"]].groupby(["dataset", "label_group"]).size()
        counts[f"n_{structure}_masks"] = present.reindex(counts.index, fill_value=0)
        if len(absent := own[own["empty"]].groupby(["dataset", "label_group"]).size()):
            counts[f"n_{structure}_absent"] = absent.reindex(counts.index, fill_value=0)
        found = own[np.array([structure in prepared.masks.automatic.get(r, {}) for r in own.row])]
        if len(found := found[~found["empty"]].groupby(["dataset", "label_group"]).size()):
            counts[f"n_{structure}_automatic"] = found.reindex(counts.index, fill_value=0)
    tables.add(DATA, counts.reset_index())
    for column, groups in study.models[0].model.subgroups.items():
        named = images[["dataset", "image"]].assign(column=column, group=groups.astype(str))
        tables.add(IMAGE_GROUPS, named)
    notes = list(study.notes)
    if prepared.mask_threshold:  # the data check has counted those that came empty
        for (dataset, structure), own in masks[masks["empty"]].groupby(["dataset", "structure"]):
            notes.append(
                (dataset, f"After mask_threshold, {len(own)} {structure} masks are empty.")
            )
    tables.add(NOTES, note_rows(notes))


def _counts(images: pd.DataFrame, by: list[str], *, sort: bool) -> pd.DataFrame:
    groups = images.assign(label=images.label_group).groupby([*by, "label"], sort=sort)
    return groups.agg(n=("image", "size"), n_patients=("patient", "nunique")).reset_index()
