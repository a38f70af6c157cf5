"""If the model needs the disc, painting it over changes the prediction more than elsewhere."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.edits.hiding import Hide
from foveal.evidence.base import MASKS
from foveal.evidence.editing import Editing, falls_table
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.mask_source import AUTOMATIC, marked, overall
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, corrected_p, counts, decimals, words
from foveal.stats.significance import holm
from foveal.store.columns import integer, number, optional, p_values, with_interval
from foveal.store.common_columns import DATASET, MASK_SOURCE, MODEL, N_IMAGES, N_PATIENTS, STRUCTURE
from foveal.store.tables import Table

FALLS = falls_table("occlusion")
OCCLUSION = Table(
    "occlusion",
    "model, data set and structure",
    *(MODEL, DATASET, STRUCTURE),
    integer("n_without_room", "images", "Left out, because the shape fits nowhere else"),
    number("fall", "probability", "How far the target's probability falls without the structure"),
    number("fall_elsewhere", "probability", "The same for the structure's shape in other places"),
    *(N_IMAGES, N_PATIENTS),
    *with_interval(number("difference", "probability", "`fall` less `fall_elsewhere`")),
    *p_values("p", "A paired t-test"),
    *optional(MASK_SOURCE),
)
_HEADINGS = {"edit": "structure", "n_without_sham": "n_without_room", "sham_fall": "fall_elsewhere"}


class Occlusion(Editing):
    name, title, needs = "occlusion", "Hiding structures", (*Editing.needs, MASKS)
    question, purpose = "anatomy", "Does the answer change when a structure is painted over?"
    tables, probe_tables, version = (OCCLUSION,), (FALLS,), 2

    def edits(self, model: StudiedModel) -> list[Hide]:
        """Leave out a found vitreous and choroid, whose shapes fit nowhere else."""
        own = set("+".join(model.tested.masks).split("+"))
        too_large = {"vitreous", "choroid"} - own.difference(*model.automatic.added.values())
        return [Hide(name) for name in model.structures if name not in too_large]

    def effects(self, falls: pd.DataFrame, results: ModelResults) -> pd.DataFrame:
        """Correct the user's structures among themselves, so that found ones cost them no power."""
        effects = super().effects(falls, results).drop(columns="amount").rename(columns=_HEADINGS)
        each = falls.assign(source=list(map(results.prepared.masks.source, falls.row, falls.edit)))
        effects["mask_source"] = effects.structure.map(each.groupby("edit").source.agg(overall))
        own = effects.mask_source != AUTOMATIC
        effects.loc[own, "p_holm"] = holm(effects.p[own])
        return effects

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(OCCLUSION, model=model, dataset=dataset)
        columns = [
            words("Hidden", marked(rows)),
            counts("Images", rows.n),
            counts("No room elsewhere", rows.n_without_room),
            decimals("Fall", rows.fall),
            decimals("Fall, same shape elsewhere", rows.fall_elsewhere),
            decimals("Difference", rows.difference, rows.low, rows.high),
            corrected_p("p", rows),
        ]
        remark = "No heatmap enters this test. The p-values have Holm's correction."
        title = f"The fall in {study.words.answer} when a structure is painted over"
        yield View(title, columns, remark=remark)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        yield (
            "Painting over each structure, with every pixel that it partly covers, was compared "
            "with painting over that shape elsewhere."
        )
