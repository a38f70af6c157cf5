"""Does a map point at small lesions? No focus can lie mostly on a few microaneurysms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.base import MASKS, Evidence
from foveal.evidence.design.patients import Patients
from foveal.evidence.inputs import FoldResults, ModelResults
from foveal.evidence.localization.measure import MEASURES, Lesions, RankedMap
from foveal.evidence.mask_source import by_structure, overall
from foveal.evidence.means import UNBEATEN, ComparedMethods, by_patient
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, decimals, methods, pivoted
from foveal.stats.significance import ALPHA, t_test
from foveal.store.columns import optional, share, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    KIND,
    MASK_SOURCE,
    METHOD,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    STRUCTURE,
    TESTED_IMAGE,
    TRAINED_FOR,
)
from foveal.store.tables import Table, Tables

LOCALIZATION = Table(
    "localization",
    "model, data set, structure, method and measure",
    *(MODEL, DATASET, STRUCTURE, METHOD, KIND),
    *(text("measure", "`hit_rate`, `auroc` or `lesion_recall`"), N_IMAGES, N_PATIENTS),
    *with_interval(share("value", "Its mean over the patients who have the structure")),
    UNBEATEN,
    *optional(TRAINED_FOR, MASK_SOURCE),
)
LOCALIZATION_IMAGES = Table(
    "localization_images",
    "map and structure",
    *(*TESTED_IMAGE, METHOD, STRUCTURE),
    share("hit_rate", "1 if the map's peak is near a lesion. Pixels that tie for it count in part"),
    share("auroc", "How often a lesion's pixel ranks above another pixel of the valid area"),
    share("lesion_recall", "The share of the separate lesions that the focus touches"),
    *optional(MASK_SOURCE),
)


class Localization(Evidence):
    name, title, needs = "localization", "Localization", (MASKS,)
    question, purpose = "anatomy", "Do the maps point at small structures and lesions?"
    tables = LOCALIZATION, LOCALIZATION_IMAGES

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        if not (parts := [p for fold in results.folds if len(p := _measured(results, fold))]):
            return
        measured, source = pd.concat(parts), results.prepared.masks.source
        measured["mask_source"] = list(map(source, measured.row, measured.structure))
        tables.add(LOCALIZATION_IMAGES, measured.drop(columns="row"))
        for evaluation in results.model.evaluations:
            for structure, rows in evaluation.of(measured).groupby("structure"):
                means = results.compared.means(rows, list(MEASURES))
                unbeaten = {m: _unbeaten(rows, m, results.compared) for m in MEASURES}
                means["unbeaten_controls"] = [
                    ";".join(unbeaten[row.measure].get(row.method, ()))
                    for row in means.itertuples()
                ]
                means["trained_for"] = bool(results.model.guided) & (means.kind == "method")
                means["mask_source"] = overall(rows.mask_source)
                tables.add(LOCALIZATION, means, **evaluation.keys, structure=structure)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        structures = list(by_structure(study.table(LOCALIZATION, model=model, dataset=dataset)))
        for name, rows in structures:
            has_controls = (rows.kind == "control").any()
            firsts, by_measure = pivoted(rows, ["method"], "measure")
            columns = [methods(firsts)]
            for measure, own in by_measure.items():
                beats_all = has_controls & (own.kind == "method") & (own.unbeaten_controls == "")
                column = decimals(MEASURES[measure], own.value, own.low, own.high)
                columns.append(column.with_style("strong", beats_all))
            sample = Patients(study).counted(rows.n.max(), rows.n_patients.max(), model, dataset)
            yield View(
                f"Localization of the {name}",
                columns,
                remark=f"In the valid area of {sample}, with 95% intervals.",
                note=study.trained_for(model),
                folded=len(structures) > 2 and rows.structure.iloc[0] not in study.joins,
            )

    def study_sentences(self, study: StoredStudy) -> Iterator[str]:
        if len(study.table(LOCALIZATION)):
            distance = 100 * study.settings["anatomy"]["hit_distance"]
            yield (
                f"Within the valid area, we measured how often a map's peak was within "
                f"{distance:g}% of the longer side from the structure (after Saporta et al., "
                "2022), the AUROC of its pixels, and the share of the structure's separate parts "
                "that the focus touched."
            )


def _measured(results: ModelResults, fold: FoldResults) -> pd.DataFrame:
    """Return a row for each map and each structure that lies in the valid area of its image."""
    prepared, settings, found = results.prepared, results.model.options(AnatomySettings), []
    for row in fold.predictions.index:
        if not (positions := prepared.masks.positions.get(row)):
            continue
        valid = prepared.stored.valid[row]
        masks = {
            structure: Lesions(prepared.masks.coverage[position], valid, settings.hit_distance)
            for structure, position in positions.items()
        }
        masks = {structure: lesions for structure, lesions in masks.items() if len(lesions.pixels)}
        for maps in (maps for maps in fold.maps if masks and row in maps.rows):
            ranked = RankedMap(maps.map(row), valid, settings.top)
            found += [
                {"row": row, "method": maps.key, "structure": structure} | lesions.found_by(ranked)
                for structure, lesions in masks.items()
            ]
    return fold.images.merge(pd.DataFrame(found), on="row") if found else pd.DataFrame()


def _unbeaten(rows: pd.DataFrame, measure: str, compared: ComparedMethods) -> dict[str, list[str]]:
    """Map each method to the controls over which a paired t-test shows no gain."""
    wide = rows.pivot(index=["patient", "row", "fold"], columns="method", values=measure)
    keys = [key for key in compared.keys if key in wide]
    unbeaten = {key: list[str]() for key in keys if key not in compared.controls}
    places = [str(place) for place in range(len(unbeaten))]  # a method may be called "row"
    for control in (key for key in keys if places and key in compared.controls):
        leads = wide[list(unbeaten)].to_numpy() - wide[[control]].to_numpy()
        each = wide.index.to_frame(index=False).assign(**dict(zip(places, leads.T, strict=True)))
        gains = [own[~np.isnan(own)] for own in by_patient(each, places).to_numpy().T]
        corrected = compared.corrected(unbeaten, map(t_test, gains))
        for rivals, own, p in zip(unbeaten.values(), gains, corrected, strict=True):
            if not (p < ALPHA and own.mean() > 0):
                rivals.append(control)
    return unbeaten
