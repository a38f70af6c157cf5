"""The tables of the data sets and their splits."""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.design.patients import Patients
from foveal.evidence.design.tables import DATA, SPLIT_COUNTS
from foveal.evidence.stored import DATASETS, StoredStudy
from foveal.render.overlay import Color, outline_color
from foveal.report.view import Cell, Column, View, counts, pivoted, words

_PATIENTS = (
    "A patient whose images have different labels is counted in each of those rows, so the rows "
    "can add up to more than the data set's patients. Some tests use a sample of them."
)


def data_views(study: StoredStudy) -> Iterator[View]:
    rows = study.table(DATA)
    used = rows.dataset.isin(Patients(study).used)
    yield View("The data", _data(study, rows[used]), note=_PATIENTS)
    yield View("Data that no model used", _data(study, rows[~used]), in_paper=False)


def splits_view(study: StoredStudy, model: str) -> View:
    rows = study.table(SPLIT_COUNTS, model=model)
    remark = "Images were split by patient id."
    if Patients(study).unnamed(rows.dataset.unique()):
        remark = "Where ids are missing, one patient's images may be in two parts of a fold."
    if study.model(model)["splits"]["scheme"] == "permutations":
        remark += (
            " Fold 123 trains on the first third, validates on the second and tests on the third."
        )
    firsts, by_label = pivoted(rows, ["fold", "part", "dataset", "masks"], "label")
    columns = [
        words("Fold", firsts.fold),
        words("Part", firsts.part),
        words("Data set", firsts.dataset),
        words("Masks", (masks.replace("+", ", ") or "none" for masks in firsts.masks)),
        *(counts(label, by_label[label].n.fillna(0)) for label in sorted(by_label)),
    ]
    return View("Images in each part", columns, remark=remark, in_paper=False)


def masked_structures(data: pd.DataFrame) -> list[str]:
    """Name the structures whose masks the table `DATA` counts."""
    names = (name for name in data if name.endswith("_masks"))
    return [name.removeprefix("n_").removesuffix("_masks") for name in names]


def outline_colors(study: StoredStudy) -> dict[str, Color]:
    """Give a color to each structure that is drawn, which a join of others is not."""
    drawn = [name for name in masked_structures(study.table(DATA)) if name not in study.joins]
    return {name: outline_color(place) for place, name in enumerate(drawn)}


def _with_mask(rows: pd.DataFrame, structure: str) -> Column:
    column = counts(f"With {structure} mask", rows[f"n_{structure}_masks"])
    found = rows.get(f"n_{structure}_automatic", [0] * len(rows))
    return column.with_small(f"{count} automatic" if count else "" for count in found)


def _data(study: StoredStudy, rows: pd.DataFrame) -> list[Column]:
    roles = study.table(DATASETS).set_index("dataset").role
    return [
        words("Data set", rows.dataset).with_small(rows.dataset.map(roles)),
        words(study.words.group, rows.label),
        counts("Images", rows.n),
        Column("Patients", [Cell(count) for count in Patients(study).cells(rows)]),
        *(_with_mask(rows, structure) for structure in masked_structures(rows)),
        words("Valid area", map(study.valid_area_name, rows.dataset)),
    ]
