"""Images and patients that turn up on both sides of a split, or under two labels."""

from collections.abc import Iterator

import pandas as pd

from foveal.data.checks.survey import Survey
from foveal.data.cohort import Cohort, Note
from foveal.errors import counted
from foveal.private import private
from foveal.spelling import spelling_key

_ACROSS = {"label": "labels", "side": "splits", "patient": "patients"}
_SEE = ". See"
_NO_PATIENT = (
    "have no patient id, so each file counts as one patient. If some share a patient, the results "
    "are too optimistic."
)
NO_EYE = (
    "have masks but no eye side. A map that only knows on which side the disc lies can then pass "
    "the other-patients test. Add an 'eye' column."
)
_ONE_PERSON = (
    "Each counts as one person. If they are different people, set own_patient_ids = true for "
    'those data sets, or "per-site" if one table lists them.'
)
_SEVERAL_IDS = (
    "Foveal keeps them together in the folds that it draws, or else does not test them. It counts "
    "them as one patient, unless too many share an id. Give each person one id in the "
    "manifests, or set own_patient_ids = true for a data set whose ids mean other people."
)


def copies_table(cohort: Cohort, survey: Survey) -> pd.DataFrame:
    """Return a row for each image that repeats an earlier one, and what the two lie `across`."""
    images = _with_side(cohort.images)
    first = images.index.to_series().groupby([images.file_sha256, images.frame]).transform("first")
    repeated = first[first != first.index]
    exact = pd.DataFrame({"a": repeated, "b": repeated.index, "correlation": 1.0, "kind": "exact"})
    near = survey.near_copies.assign(kind="near")
    near = near[first[near.a].to_numpy() != first[near.b].to_numpy()]
    rows = []
    for pair in [*exact.itertuples(), *near.itertuples()]:
        a, b = images.loc[pair.a], images.loc[pair.b]
        across = [plural for column, plural in _ACROSS.items() if a[column] != b[column]]
        if across or pair.kind == "exact":  # one eye's images may well be alike
            names = a.dataset, a.image, b.dataset, b.image
            rows.append((pair.kind, *names, ";".join(across), pair.correlation))
    columns = ["kind", "dataset_a", "image_a", "dataset_b", "image_b", "across", "correlation"]
    return pd.DataFrame(rows, columns=columns)


def copy_notes(copies: pd.DataFrame) -> Iterator[Note]:
    remedies = {
        "exact": "Exact copies stay together in the folds that Foveal draws. They count as one "
        "patient, but as several images.",
        "near": "Foveal counts them as one patient, and keeps them together in the folds that it "
        "draws, or else does not test them. If they show one eye, remove one.",
    }
    for (kind, across), pairs in copies.groupby(["kind", "across"]):
        names = [f"{private(p.image_b)} (of {private(p.image_a)})" for p in pairs.itertuples()]
        where = f" across {across.replace(';', ' and ')}" if across else ""
        about = ", ".join(sorted({*pairs.dataset_a, *pairs.dataset_b}))
        one = "an exact duplicate" if kind == "exact" else "a near duplicate"
        what = one if len(names) == 1 else f"{kind} duplicates"
        for text in counted(names, f"images are {what}{where}"):
            yield about, f"{text} {remedies[kind]}"


def patient_notes(cohort: Cohort, *, finds_sides: bool) -> Iterator[Note]:
    for dataset, images in cohort.images.groupby("dataset"):
        unnamed, sideless = ~images.has_patient, (images.eye == "") & (images.masks != "")
        for lacking, text in ((unnamed, _NO_PATIENT), (sideless & (not finds_sides), NO_EYE)):
            if lacking.any():
                yield dataset, f"{lacking.sum()} of {len(images)} images {text}"
        torn = _torn(images, "label") if cohort.task.needs_every_group else []
        for text in counted(torn, "patients have several labels" + _SEE):
            yield dataset, f"{text} When Foveal draws folds, each patient stays in one fold."
        listed = images[images.split != ""]
        for text in counted(_torn(listed, "split"), "patients are in several splits" + _SEE):
            yield dataset, f"{text} Foveal cannot train on such splits."
    spread = cohort.images.groupby("patient").dataset.transform("nunique") > 1
    about = ", ".join(cohort.images.dataset[spread].unique())
    torn = _torn(cohort.images, "dataset")
    for text in counted(torn, "patient ids are in several data sets" + _SEE):
        yield about, f"{text} {_ONE_PERSON}"


def header_patients(cohort: Cohort, ids: pd.Series) -> pd.Series:
    """Return the headers' ids of the cohort's rows, so that equal ones mean one person."""

    def patient(row: int, own: str) -> str:
        return own and cohort.sources[row].id_prefix(cohort.records[row]) + spelling_key(own)

    return pd.Series([patient(row, own) for row, own in ids.items()], ids.index, dtype=str)


def header_notes(cohort: Cohort, images: pd.DataFrame) -> Iterator[Note]:
    """Warn where DICOM headers know of one patient, and the study of several."""
    images = images.assign(header_id=header_patients(cohort, images.header_id))
    known = images[images.header_id != ""]
    torn = _torn(known, "patient", by="header_id")
    for text in counted(torn, "patients of the DICOM headers have several ids in the study" + _SEE):
        yield ", ".join(known.dataset.unique()), f"{text} {_SEVERAL_IDS}"


def _with_side(images: pd.DataFrame) -> pd.DataFrame:
    return images.assign(side=images.split.mask(images.external, "external"))


def _torn(images: pd.DataFrame, column: str, by: str = "patient") -> list[str]:
    """Return an image of each such patient. The report can give its case's number."""
    groups = images.groupby(by)
    return list(groups.image.first()[groups[column].nunique() > 1])
