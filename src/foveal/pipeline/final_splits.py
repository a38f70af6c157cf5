"""Settle each model's folds, once the check of the images has found the near duplicates.

A model takes the first of these that divides no patient and no duplicates: the folds of the
folder's earlier run, the folds that were planned, and folds drawn with the duplicates joined.
Images whose headers name one patient are joined in the same way. Where no draw can keep them
together, as across the data's own splits, the test image is left out. All that is joined counts as
one patient from here on.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foveal import how_to
from foveal.data.cohort import Cohort
from foveal.data.folds import PARTS, Fold, SplitSettings
from foveal.data.folds.leaks import (
    CLOSE_COPY,
    divided,
    fixed_parts,
    read_header_patients,
    separated,
    with_close_copies,
    with_header_patients,
    with_near_copies,
    without_leaks,
)
from foveal.errors import FovealError, counted
from foveal.evidence.design.tables import SPLITS
from foveal.pipeline.plan import Plan, Planned, check_threshold
from foveal.private import private
from foveal.stats.arrays import Array
from foveal.store.folder import read_run

_LEFT_OUT = (
    "images are left out of the test, because the model learns from the same patient or from a "
    "near duplicate"
)


def with_final_splits(
    planned: Planned, cohort: Cohort, copies: pd.DataFrame, out: Path | None = None
) -> Planned:
    """Settle every plan's folds.

    `copies` is the check's table of duplicates, and `out` the results folder.
    """
    final = replace(planned, plans=[], notes=list(planned.notes))
    copies, headers = copies[copies.kind == "near"], read_header_patients(cohort)
    for plan in planned.plans:
        ends = [_rows(plan, copies[f"dataset_{end}"], copies[f"image_{end}"]) for end in "ab"]
        links, ids = plan.settings.splits.links, headers[plan.images.index]
        is_linked = (np.minimum(*ends) >= 0) & ("near-duplicates" in links)
        is_close = is_linked & (copies.correlation >= CLOSE_COPY).to_numpy()
        pairs, close = (np.column_stack(ends)[wanted] for wanted in (is_linked, is_close))
        ids = ids if "header-ids" in links else pd.Series("", ids.index)
        plan, warnings = _settled(plan, cohort, pairs, close, ids, out)
        final.plans.append(plan)
        final.notes += [(plan.name, warning) for warning in warnings]
    return final


def _redrawn(
    plan: Plan, group: pd.Series, cohort: Cohort, pairs: Array, headers: pd.Series
) -> tuple[Plan, pd.Series]:
    """Draw folds that keep together as much as they can. Return the plan and those groups."""
    images = plan.images.assign(group=group)
    fixed = fixed_parts(images, listed=plan.settings.splits.scheme == "manifest")
    linked = images.assign(group=with_header_patients(images, headers, fixed))
    for groups in (with_near_copies(own, pairs, fixed) for own in (linked, images)):
        if not divided(plan.folds, images, groups):
            return plan, groups
        regrouped = cohort.images.copy()
        regrouped.loc[images.index, "group"] = groups
        with suppress(FovealError):  # too few patients are left
            folds = plan.origin.folds(plan.images, replace(cohort, images=regrouped), plan.seed)
            check_threshold(redrawn := replace(plan, folds=folds))
            return redrawn, groups
    return plan, images.group


def _settled(
    plan: Plan, cohort: Cohort, pairs: Array, close: Array, headers: pd.Series, out: Path | None
) -> tuple[Plan, list[str]]:
    images, facts, warnings = plan.images, {}, []
    fixed = fixed_parts(images, listed=plan.settings.splits.scheme == "manifest")
    images = images.assign(group=with_close_copies(images, close, fixed))
    drawn, groups = _redrawn(plan, images.group, cohort, pairs, headers)
    plan = replace(drawn, folds=without_leaks(drawn.folds, images, pairs, headers))
    _require_tests(drawn, plan)
    earlier = _earlier_folds(plan, out) if out else []
    mended = without_leaks(earlier, images, pairs, headers)
    if earlier and not _same(mended, plan.folds):
        if leaked := divided(earlier, images, groups):
            warnings.append(
                f"The splits of this folder's earlier run are drawn anew, because they divided "
                f"{len(leaked)} patient(s) or set(s) of duplicates, such as that of "
                f"{private(images.image[leaked[0]])}. Its results may have been too optimistic, "
                "and all that depends on the splits is done again."
            )
        else:
            plan = replace(plan, folds=mended)
            facts["splits"] = (
                "The splits of this folder's earlier run were kept, because they divide no patient "
                "and no duplicates. A run into a new folder would draw other splits."
            )
    if len(left_out := drawn.tested.drop(plan.tested.index)):
        facts["left out"] = (
            f"{len(left_out)} test image(s) were left out, because their patient or a near "
            "duplicate was among the training or validation images."
        )
        warnings += counted(list(left_out.image), _LEFT_OUT)
    tested = plan.tested.index
    if len(pairs):
        apart = separated(plan.folds, images, pairs)
        facts["near duplicates"] = " ".join(_near_copy_sentences(len(pairs), len(apart)))
        if len(apart := apart[np.isin(apart, tested).any(axis=1)]):
            warnings.append(_apart_warning(images, apart))
    if len(links := _header_links(images, headers)):
        apart = separated(plan.folds, images, links)
        facts["header ids"] = (
            f"The files' headers gave {headers[links[:, 0]].nunique()} patient id(s) to images "
            f"that count as several patients. {headers[apart[:, 0]].nunique() or 'None'} of these "
            "lay in two parts of a split."
        )
        if len(apart := apart[np.isin(apart, tested).any(axis=1)]):
            warnings.append(_header_warning(images, apart))
    counted_as = _one_id_each(images, groups)
    if joined := images.patient.nunique() - counted_as.nunique():
        facts["copies"] = (
            f"{joined} patient(s) were counted as another one, with whom they share a picture or "
            "the id in its header."
        )
    images = plan.images.assign(patient=counted_as, given_patient=images.patient)
    return replace(plan, images=images, split_facts=facts), warnings


def _one_id_each(images: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """Give the images of a group their first one's patient, so that copies add no certainty."""
    return images.patient.groupby([groups, fixed_parts(images, listed=False)]).transform("first")


def _require_tests(drawn: Plan, plan: Plan) -> None:
    """Stop if leaving out the leaks has emptied a data set's or a fold's test images."""
    emptied = [f"'{name}'" for name in sorted({*drawn.tested.dataset} - {*plan.tested.dataset})]
    folds = zip(drawn.folds, plan.folds, strict=True)
    emptied += [f"fold {one.name}" for one, left in folds if len(one.test) and not len(left.test)]
    if emptied:
        raise FovealError(
            f"Model '{plan.name}': every test image of {emptied[0]} has its patient or a near "
            "duplicate among the training or validation images. Add images of other patients. If "
            "the images only look alike, or their headers' ids mean nothing, "
            + how_to.worded(
                'leave "near-duplicates" or "header-ids" out of splits.links, as in links = [].',
                in_python='give settings={"splits": {"links": []}}.',
            )
        )


def _header_links(images: pd.DataFrame, headers: pd.Series) -> Array:
    """Return the pairs of rows that only a header gives to one patient."""
    rows = images.index[headers != ""].to_series()
    first = rows.groupby(headers).transform("first")
    return np.column_stack([first, rows])[images.group[first].to_numpy() != images.group[rows]]


def _header_warning(images: pd.DataFrame, apart: Array) -> str:
    return (
        "Images with the same patient id in their headers lie in two parts of a split, such as "
        f"{' and '.join(map(private, images.image[apart[0]]))}. Foveal takes the id for an "
        "anonymizer's, because too many patients share the id. If some images are one person's, "
        "give them one patient id."
    )


def _near_copy_sentences(pairs: int, apart: int) -> Iterator[str]:
    found = "1 pair" if pairs == 1 else f"{pairs} pairs"
    yield f"The data check found {found} of near duplicates."
    if apart:
        yield f"The two images of {apart} of them lay in different parts of a split."
    else:
        yield "No split separated the two images of a pair."


def _apart_warning(images: pd.DataFrame, apart: Array) -> str:
    return (
        f"{len(apart)} pair(s) of near duplicates lie in two parts of a split, such as "
        f"{' and '.join(map(private, images.image[apart[0]]))}. Foveal takes them for "
        "different eyes, because too many images look alike. If a pair in duplicates.csv shows one "
        "eye, give both images one patient id."
    )


def _earlier_folds(plan: Plan, out: Path) -> list[Fold]:
    """Give the stored folds, if they were drawn for the same images, labels, settings and seed."""
    settings = read_run(out).get("settings", {})
    stored = [model for model in settings.get("models", []) if model["name"] == plan.name]
    if not stored or settings["seed"] != plan.seed:
        return []
    if SplitSettings(**stored[0]["splits"]) != plan.settings.splits:
        return []
    try:
        table = SPLITS.read(out / "tables")
    except (FovealError, FileNotFoundError):  # the run writes it anew
        return []
    table = table[table.model == plan.name]
    table = table.assign(row=_rows(plan, table.dataset, table.image))
    if (table.row < 0).any() or list(table.label) != list(plan.images.label[table.row]):
        return []
    rows, folds = table.groupby(["fold", "part"]).row.unique(), []
    for fold in plan.folds:
        parts: dict[str, Any] = {p: np.sort(rows.get((fold.name, p), fold.test[:0])) for p in PARTS}
        folds.append(replace(fold, **parts))
    return folds if all(_fits(plan, *pair) for pair in zip(folds, plan.folds, strict=True)) else []


def _fits(plan: Plan, earlier: Fold, planned: Fold) -> bool:
    """Tell if it has the planned parts and images, and keeps to the roles and the listed splits."""
    images = plan.images
    fixed = images.external.astype(str)
    if plan.settings.splits.scheme == "manifest":
        fixed += images.split
    used, wanted = ({r for part in PARTS for r in getattr(f, part)} for f in (earlier, planned))
    return used >= wanted and all(
        {*fixed[getattr(earlier, part)]} == {*fixed[getattr(planned, part)]} for part in PARTS
    )


def _same(first: list[Fold], second: list[Fold]) -> bool:
    return all(
        np.array_equal(getattr(one, part), getattr(other, part))
        for one, other in zip(first, second, strict=True)
        for part in PARTS
    )


def _rows(plan: Plan, datasets: pd.Series, names: pd.Series) -> Array:
    """Return the cohort's row of each named image, or -1 if the model does not use it."""
    images = plan.images
    rows = dict(zip(zip(images.dataset, images.image, strict=True), images.index, strict=True))
    return np.array([rows.get(key, -1) for key in zip(datasets, names, strict=True)], np.int64)
