"""If the model needs the disc, painting it over changes the prediction more than elsewhere."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.edits.hiding import Hide
from foveal.evidence.base import MASKS
from foveal.evidence.editing import Editing, falls_table
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, corrected_p, counts, decimals, words
from foveal.store.columns import integer, number, p_values, with_interval
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, N_PATIENTS, STRUCTURE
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
)
_HEADINGS = {"edit": "structure", "n_without_sham": "n_without_room", "sham_fall": "fall_elsewhere"}


class Occlusion(Editing):
    name, title, needs = "occlusion", "Hiding structures", (*Editing.needs, MASKS)
    question, purpose = "anatomy", "Does the answer change when a structure is painted over?"
    tables, probe_tables, version = (OCCLUSION,), (FALLS,), 2

    def edits(self, model: StudiedModel) -> list[Hide]:
        return [Hide(name) for name in sorted(set("+".join(model.tested.masks).split("+")) - {""})]

    def renamed(self, effects: pd.DataFrame) -> pd.DataFrame:
        return effects.drop(columns="amount").rename(columns=_HEADINGS)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(OCCLUSION, model=model, dataset=dataset)
        columns = [
            words("Hidden", rows.structure),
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
