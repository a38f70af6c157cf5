"""The tables of the tests against anatomy."""

import math
from collections.abc import Iterator

import pandas as pd

from foveal.evidence.anatomy.correlation import CORRELATION
from foveal.evidence.anatomy.tables import ALIGNMENT, ALIGNMENT_GROUPS
from foveal.evidence.design.patients import Patients
from foveal.evidence.groups import by_group, grouping
from foveal.evidence.mask_source import by_structure, marked
from foveal.evidence.stored import StoredStudy
from foveal.report.view import (
    Cell,
    Column,
    View,
    corrected_p,
    counts,
    decimals,
    methods,
    percents,
    significance,
    under,
    verdicts,
    words,
)
from foveal.report.wording import counted, decimal, percent

_TONES = {"follows-anatomy": "good", "location-only": "mixed", "avoids-anatomy": "bad"}
_POINTS_ARE_SHARED = (
    "Yuan et al. (2025) count a point for each trained model and method, so every AUROC enters "
    "several times and the p-values are too small. One point for each trained model is sounder, "
    "although the models still share images."
)


def alignment_views(study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
    alignment = study.table(ALIGNMENT, model=model, dataset=dataset)
    for structure, rows in by_structure(alignment):
        remark = f"{Patients(study).counted(rows.n.max(), rows.n_patients.max(), model, dataset)}."
        if "ceiling" in rows:
            remark += (
                f" A perfect map would put {percent(rows.ceiling.iloc[0])} of its focus there."
            )
        note = f"The methods' p-values have Holm's correction. {study.trained_for(model)}"
        yield View(f"Focus on the {structure}", _tests(rows), remark=remark, note=note)
    yield View(
        "The area test as Yuan et al. (2025) report it, with every map counted as independent",
        _as_published(pd.concat(rows for _, rows in alignment.groupby("method", sort=False))),
        folded=study.settings["preset"] != "glaucoma-paper",
        in_paper=False,
    )
    groups = study.table(ALIGNMENT_GROUPS, model=model, dataset=dataset)
    for structure, rows in by_structure(groups):
        title = f"Focus on the {structure}, {grouping(study.task(model))}"
        yield by_group(title, rows, "activation_ratio", "structure_ratio")


def correlation_view(study: StoredStudy, dataset: str) -> View:
    rows = study.table(CORRELATION, dataset=dataset)
    points = (
        "model and method (Yuan et al.)" if f == "paper" else "trained model" for f in rows.form
    )
    columns = [
        words("Structure", marked(rows)),
        words("A point for each", points),
        counts("Points", rows.n),
        decimals("Pearson's r", rows.pearson_r, digits=2),
        significance("p", rows.p_pearson),
        decimals("Spearman's rho", rows.spearman_rho, digits=2),
        significance("p", rows.p_spearman),
    ]
    title = f"Whether better classifiers look more at anatomy, on {dataset}"
    return View(title, columns, note=_POINTS_ARE_SHARED, row_notes=rows.note, in_paper=False)


def _tests(rows: pd.DataFrame) -> list[Column]:
    all_beaten = "none" if (rows.kind == "control").any() else "no controls ran"
    unbeaten = rows.unbeaten_controls.str.replace(";", ", ").replace("", all_beaten)
    return [
        methods(rows).with_small(_small_print(rows)),
        *under(
            "1. Area test",
            _focus(rows, "activation_ratio", "enrichment"),
            percents("Of image", rows.structure_ratio),
            corrected_p("p", rows, "p_paired_t"),
        ),
        *under(
            "2. Valid area",
            _focus(rows, "valid_activation_ratio", "valid_enrichment"),
            percents("Of area", rows.valid_area_ratio),
            corrected_p("p", rows, "p_valid_area"),
        ),
        *under(
            "3. Other patients",
            percents("On theirs", rows.other_patients_ratio),
            corrected_p("p", rows, "p_other_patients"),
        ),
        *under("4. Controls", words("Not beaten", unbeaten.where(rows.kind == "method", ""))),
        verdicts("Verdict", rows.verdict, _TONES),
    ]


def _small_print(rows: pd.DataFrame) -> Iterator[str]:
    for row in rows.itertuples():
        remarks = {
            "control": row.kind == "control",
            counted(row.n, "image"): row.n < rows.n.max(),
            f"{row.n_empty} empty": row.n_empty > 0,
        }
        yield ", ".join(remark for remark, applies in remarks.items() if applies)


def _focus(rows: pd.DataFrame, share: str, multiple: str) -> Column:
    column = percents("Of focus", rows[share])
    if multiple not in rows:
        return column
    return column.with_small(
        "" if math.isnan(m) else f"{decimal(m, 1)} × chance" for m in rows[multiple]
    )


def _as_published(rows: pd.DataFrame) -> list[Column]:
    def with_error(name: str, values: pd.Series, errors: pd.Series) -> Column:
        pairs = zip(100 * values, 100 * errors, strict=True)
        cells = [Cell(f"{decimal(value, 2)} ({decimal(error, 2)})") for value, error in pairs]
        return Column(f"{name}, % (SE)", cells)

    focus, area = rows.pooled_activation_ratio, rows.pooled_structure_ratio
    return [
        methods(rows),
        words("Structure", marked(rows)),
        with_error("Activation ratio", focus, rows.pooled_activation_se),
        with_error("Structure ratio", area, rows.pooled_structure_se),
        with_error("Difference", focus - area, rows.pooled_difference_se),
        significance("p, uncorrected", rows.p_pooled),
    ]
