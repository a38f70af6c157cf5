"""Do the maps lie on a structure, such as the optic disc, and on each eye's own?"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from foveal.evidence.anatomy.correlation import ALIGNMENT_FOLDS, CORRELATION, correlation_table
from foveal.evidence.anatomy.measure import measure_anatomy
from foveal.evidence.anatomy.sentences import verdict_sentences
from foveal.evidence.anatomy.tables import (
    ALIGNMENT,
    ALIGNMENT_GROUPS,
    ALIGNMENT_IMAGES,
    CONTROL_TESTS,
    structure_tables,
)
from foveal.evidence.anatomy.views import alignment_views, correlation_view
from foveal.evidence.base import MASKS, Evidence
from foveal.evidence.design.patients import Patients
from foveal.evidence.inputs import ModelResults, StudyResults
from foveal.evidence.mask_source import by_structure, marked, overall
from foveal.evidence.performance.metrics import CLASSIFICATION_FOLDS
from foveal.evidence.stored import StoredStudy
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.report.wording import listed
from foveal.store.tables import Rows, Table, Tables


class Anatomy(Evidence):
    name, title, needs = "anatomy", "Anatomy", (MASKS,)
    question, purpose = "anatomy", "Do the maps lie on the outlined structures?"
    version = 3  # strata keep sites and cameras apart
    tables = (
        ALIGNMENT,
        CONTROL_TESTS,
        ALIGNMENT_IMAGES,
        ALIGNMENT_GROUPS,
        ALIGNMENT_FOLDS,
        CORRELATION,
    )

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        if not (parts := [r for fold in results.folds for r in measure_anatomy(results, fold)]):
            return
        overlap, compared = pd.concat(parts), results.compared
        is_guided = bool(results.model.guided)
        tables.add(ALIGNMENT_IMAGES, overlap[list(ALIGNMENT_IMAGES.columns)])
        for evaluation in results.model.evaluations:
            overall = {"class": "all", "metric": "auroc"} | evaluation.keys
            aurocs = tables.table(CLASSIFICATION_FOLDS, **overall).set_index("fold").value
            for structure, rows in evaluation.of(overlap).groupby("structure"):
                add = partial(_add, tables, evaluation.keys | {"structure": structure}, rows)
                tests, contrasts = structure_tables(rows, compared)
                add(ALIGNMENT, tests.assign(trained_for=is_guided & (tests.kind == "method")))
                add(CONTROL_TESTS, contrasts)
                add(ALIGNMENT_GROUPS, compared.groups(rows, "activation_ratio", "structure_ratio"))
                real = rows[~rows.method.isin(compared.controls)]
                folds = real.groupby(["fold", "method"], sort=False).activation_ratio.mean()
                folds = folds.reset_index()
                if len(aurocs):
                    folds = folds.join(aurocs.rename("auroc"), on="fold")
                add(ALIGNMENT_FOLDS, folds)

    def tabulate_study(self, study: StudyResults, tables: Tables) -> None:
        guided = [results.model.name for results in study.models if results.model.guided]
        folds = tables.table(ALIGNMENT_FOLDS)
        tables.add(CORRELATION, correlation_table(folds[~folds.model.isin(guided)]))

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        worded = {"verdict_sentences": verdict_sentences, "by_structure": by_structure}
        return worded | {"patients": Patients(study)}

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.anatomy.figures import anatomy_figure, correlation_figure

        for model, dataset in (tested := study.tested(ALIGNMENT)):
            rows = study.table(ALIGNMENT, model=model, dataset=dataset)
            yield ("anatomy", model, dataset), anatomy_figure(rows.assign(structure=marked(rows)))
        for dataset in dict.fromkeys(dataset for _, dataset in tested):
            if len(study.table(CORRELATION, dataset=dataset)):
                points = study.table(ALIGNMENT_FOLDS, dataset=dataset)
                named = pd.concat(own.assign(structure=name) for name, own in by_structure(points))
                yield ("correlation", dataset), correlation_figure(named)

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if study.table(ALIGNMENT, model=model, dataset=dataset).empty:
            return None
        return self.name, (
            "How much of each map's focus lies on each mask. The short upright lines show chance. "
            "A method follows a structure if its dot lies clearly right of its diamond. "
            + study.trained_for(model)
        )

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        return alignment_views(study, model, dataset)

    def study_views(self, study: StoredStudy) -> Iterator[View]:
        for dataset in dict.fromkeys(dataset for _, dataset in self.subjects(study)):
            yield correlation_view(study, dataset)

    def study_sentences(self, study: StoredStudy) -> Iterator[str]:
        settings = study.settings["anatomy"]
        tied = ", with all that tied with them" if settings["ties"] == "keep" else ""
        yield f"A map's focus was its top {100 * settings['top']:g}% of pixels{tied}."
        if (alignment := study.table(ALIGNMENT)).empty:
            return
        if (cut := settings["mask_threshold"]) is not None:
            yield f"A pixel belonged to a structure if the mask covered over {100 * cut:g}% of it."
        for name, parts in study.joins.items():
            yield (
                f"The structure '{name}' joined {listed(parts)}, in the images that were "
                "annotated for all of them."
            )
        structures = listed(name for name, _ in by_structure(alignment))
        others = "patients'" if "patients" in Patients(study).units else "images'"
        areas = listed(dict.fromkeys(map(study.valid_area_name, alignment.dataset.unique())), "or")
        rivals = [
            "the structure's share of the image (as in Yuan et al., 2025)",
            f"the structure's share of {areas}",
        ]
        if (alignment.kind == "control").any():
            rivals.append("the controls")
        yield (
            f"Paired t-tests compared the focus's share on the {structures} with {listed(rivals)}. "
            "A one-sided test asked whether maps fit their own masks better than other "
            f"{others} masks."
        )


def _add(
    tables: Tables, keys: dict[str, str], measured: pd.DataFrame, table: Table, rows: Rows
) -> None:
    """Add rows that sum up what was `measured` on one structure, with the source of its masks."""
    tables.add(table, pd.DataFrame(rows).assign(mask_source=overall(measured.mask_source)), **keys)
