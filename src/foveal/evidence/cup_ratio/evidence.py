"""Does the model know more than a ruler? The cup-to-disc ratio alone tells glaucoma fairly well."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.base import Evidence, Need
from foveal.evidence.cup_ratio.measure import compared, vertical_ratio
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.mask_source import marked_name, overall
from foveal.evidence.signs.sample import expectation_of
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, counts, decimals, words
from foveal.segmentation.names import lacking, standard_name
from foveal.store.columns import Column, number, share, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    IMAGE,
    LABEL,
    MASK_SOURCE,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    PATIENT,
)
from foveal.store.tables import Table, Tables


def _with_ends(value: Column) -> tuple[Column, Column, Column]:
    low = number(f"{value.name}_low", value.unit, "Lower end of its 95% interval")
    return value, low, number(f"{value.name}_high", value.unit, "Its upper end")


CUP_RATIO = Table(
    "cup_ratio",
    "model and data set with masks of the cup and the disc",
    *(MODEL, DATASET, text("target", "The output that a larger cup should raise")),
    *(N_IMAGES, N_PATIENTS, MASK_SOURCE),
    *_with_ends(number("correlation", "", "Spearman's, of the ratio and the model's score")),
    *_with_ends(share("auroc_ratio", "The AUROC of the vertical cup-to-disc ratio")),
    *_with_ends(share("auroc_model", "The model's AUROC on the same images")),
    *with_interval(share("difference", "`auroc_model` less `auroc_ratio`")),
)
CUP_RATIO_IMAGES = Table(
    "cup_ratio_images",
    "model and tested image with masks of the cup and the disc",
    *(MODEL, DATASET, IMAGE, PATIENT, LABEL, MASK_SOURCE),
    share("ratio", "The cup's height as a share of the disc's"),
)
_MASKS = Need(
    lambda model: not lacking(("cup", "disc"), model.structures),
    "It needs masks of the cup. Add a column mask_cup, or run foveal segment --learn cup.",
)


class CupRatio(Evidence):
    name, title, needs = "cup-ratio", "Cup-to-disc ratio", (_MASKS,)
    question, purpose = "signs", "Does the score follow the ratio, and which of the two is better?"
    tables = CUP_RATIO_IMAGES, CUP_RATIO

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, ratios = results.model, pd.DataFrame(_ratios(results))
        if ratios.empty:
            return
        rows = results.predictions.join(ratios.set_index("row")).dropna(subset="ratio")
        tables.add(CUP_RATIO_IMAGES, rows[~rows.index.duplicated()][list(CUP_RATIO_IMAGES.columns)])
        if not (model.has_network and (target := _target(model))):
            return
        for evaluation in model.evaluations:
            if len(own := evaluation.of(rows)):
                row = {"target": target, "n": own.index.nunique()}
                row |= {
                    "n_patients": own.patient.nunique(),
                    "mask_source": overall(own.mask_source),
                }
                row |= compared(own, model.task, target, draws=model.draws, seed=model.seed)
                tables.add(CUP_RATIO, [row], **evaluation.keys)

    def subjects(self, study: StoredStudy) -> list[tuple[str, str]]:
        return study.tested(CUP_RATIO)

    def ran_for(self, study: StoredStudy, model: str) -> bool:
        return not study.table(CUP_RATIO, model=model).empty

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(CUP_RATIO, model=model, dataset=dataset)
        headings = {"correlation": "Correlation with the ratio"}
        headings |= {"auroc_model": "The model's AUROC", "auroc_ratio": "The ratio's AUROC"}
        columns = [
            words("Target", rows.target),
            words("Structure", (marked_name("cup and disc", one) for one in rows.mask_source)),
            counts("Images", rows.n),
            *(
                decimals(heading, rows[name], rows[f"{name}_low"], rows[f"{name}_high"], digits=2)
                for name, heading in headings.items()
            ),
            decimals("Difference", rows.difference, rows.low, rows.high, digits=2),
        ]
        yield View("The model beside the vertical cup-to-disc ratio", columns)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        yield (
            "The vertical cup-to-disc ratio was the height of the cup's mask as a share of the "
            "disc's. It was correlated with the model's score (Spearman), and the AUROCs of both "
            "were compared on the same images."
        )


def _target(model: StudiedModel) -> str:
    """Return the output that expects the sign `cup`, or else the disease of two classes."""
    expectation = expectation_of(model)
    named = (name for sign, name in expectation.pairs if sign == "cup")
    return next((name for name in named if name in model.task.target_names), model.task.positive)


def _ratios(results: ModelResults) -> Iterator[dict[str, object]]:
    """Yield the ratio of each tested image with both masks. An empty cup gives 0."""
    masks = results.prepared.masks
    index = masks.index.assign(name=masks.index.structure.map(standard_name))
    index = index[index.name.isin(["cup", "disc"]) & index["row"].isin(results.model.tested.index)]
    for row, own in index.drop_duplicates(["row", "name"]).sort_values("name").groupby("row"):
        if len(own) == 2:
            cup, disc = (masks.coverage[position] for position in own.index)
            source = overall(masks.source(row, name) for name in own.structure)
            yield {"row": row, "ratio": vertical_ratio(cup, disc), "mask_source": source}
