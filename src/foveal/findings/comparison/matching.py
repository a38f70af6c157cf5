"""Find the images that two models were both tested on, and put their labels in the same words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foveal.data.cohort.linking import linked_groups
from foveal.errors import FovealError
from foveal.findings.comparison.entrant import Entrant
from foveal.spelling import spelled_like
from foveal.tasks import Multilabel, Ordinal, Regression


class OtherImagesError(FovealError):
    """The two models share no labeled test image."""


class OtherClassesError(FovealError):
    """The two models answer different questions."""


@dataclass(frozen=True)
class Matched:
    #: One row for each shared image. Columns that differ between the two end in `_a` and `_b`.
    images: pd.DataFrame
    #: Each model's predictions for them, in the first one's words. `shared` is a row of `images`.
    a: pd.DataFrame
    b: pd.DataFrame
    #: Whether two folders' images had to be matched by their names.
    by_name: bool


def matched(a: Entrant, b: Entrant) -> Matched:
    """Pair the images. Two are of one patient if either folder says so."""
    of_a, of_b = a.images, b.images
    spelled_a, spelled_b = _spelling(a, a), _spelling(a, b)
    of_a, of_b = (
        of_a.assign(label=of_a.label.map(spelled_a)),
        of_b.assign(label=of_b.label.map(spelled_b)),
    )
    is_one_study = a.study is b.study
    by_name = not (is_one_study or ("file_sha256" in of_a and "file_sha256" in of_b))
    keys = ["dataset", "image"] if is_one_study or by_name else ["file_sha256", "frame"]
    if by_name and not set(of_a.dataset) & set(of_b.dataset):
        keys = ["image"]
    images = _keyed(of_a, keys).merge(_keyed(of_b, keys), on="key", suffixes=("_a", "_b"))
    if images.empty:
        how = ", by their names" if by_name else "" if is_one_study else ", by the files' content"
        raise OtherImagesError(
            f"{a.name} and {b.name} were tested on no labeled image in common{how}. "
            "Test both on the same files, for example by giving both the same external set."
        )
    images = images.sort_values("key", ignore_index=True)
    _check_labels(images, a, b)
    links = [images[name] for name in ("patient_a", "patient_b", "file_sha256_a") if name in images]
    images["patient"] = linked_groups(*(link.to_numpy(str) for link in links)).astype(str)
    if is_one_study:  # its own ids give the same resamples as in the table of a remedy
        images["patient"] = images.groupby("patient").patient_a.transform("min")
    rows_b = _predictions(b, images, "b", spelled_b)
    if a.task.has_probabilities:
        own = b.task.columns
        if not isinstance(a.task, Ordinal):
            own = [f"p_{name}" for name in spelled_like(a.task.outputs, b.task.outputs)]
        rows_b = rows_b.assign(**dict(zip(a.task.columns, (rows_b[c] for c in own), strict=True)))
    return Matched(images, _predictions(a, images, "a", spelled_a), rows_b, by_name)


def _keyed(images: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Give each image a key. Copies are numbered, so that each is paired once."""
    images = images.sort_values(["label", "external", "dataset", "image"])
    copy = images.groupby(keys).cumcount()
    return images.assign(key=list(map(repr, zip(*(images[k] for k in keys), copy, strict=True))))


def _predictions(
    entrant: Entrant, images: pd.DataFrame, side: str, spelled: Callable[[str], str]
) -> pd.DataFrame:
    own = {name: images[f"{name}_{side}"] for name in ("dataset", "image", "label")}
    shared = pd.DataFrame(own).assign(patient=images.patient, shared=images.index)
    rows = shared.merge(entrant.rows.drop(columns=["label", "patient"]), on=["dataset", "image"])
    return rows.assign(predicted=rows.predicted.map(spelled))


def _spelling(a: Entrant, b: Entrant) -> Callable[[str], str]:
    """Return a function that writes a label of `b` as `a` would. Their tasks must agree."""
    if a.task.kind != b.task.kind:
        raise OtherClassesError(
            f"The labels are of different kinds: '{a.task.kind}' for {a.name}, and "
            f"'{b.task.kind}' for {b.name}. Run both with the same --task."
        )
    if isinstance(a.task, Regression):
        return str
    known, own = (t.grades if isinstance(t, Ordinal) else t.outputs for t in (a.task, b.task))
    alike = spelled_like(own, known)
    if alike != list(known) if isinstance(a.task, Ordinal) else sorted(alike) != sorted(known):
        raise OtherClassesError(
            f"The models tell different labels apart: {', '.join(known)} for {a.name}, and "
            f"{', '.join(own)} for {b.name}. If these mean the same, name them alike in the "
            "labels and in --classes, and run again."
        )
    names = dict(zip(own, alike, strict=True))
    if not isinstance(a.task, Multilabel):
        return lambda label: names.get(label, label)
    names |= {f"{name}?": f"{spelled}?" for name, spelled in names.items()}
    return lambda label: "; ".join(sorted(names.get(part, part) for part in label.split("; ")))


def _check_labels(images: pd.DataFrame, a: Entrant, b: Entrant) -> None:
    agree = images.label_a == images.label_b
    if isinstance(a.task, Regression):  # one may have gone through single precision
        agree = np.isclose(images.label_a.astype(float), images.label_b.astype(float), 1e-6, 0)
    if len(others := images[~agree]):
        one = others.iloc[0]
        raise FovealError(
            f"The labels disagree for {len(others)} of the {len(images)} shared images. Case "
            f"{a.study.cases[one.dataset_a, one.image_a]} in the report of {a.name} is "
            f"'{one.label_a}' there, and '{one.label_b}' for {b.name}. Run both with the same "
            "labels."
        )
