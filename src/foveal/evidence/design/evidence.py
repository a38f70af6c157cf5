"""What was studied. All other evidence is read against this."""

from collections.abc import Iterator
from typing import Any

from foveal.evidence.base import Evidence
from foveal.evidence.design import tables as design
from foveal.evidence.design.sentences import model_sentences
from foveal.evidence.design.views import data_views, splits_view
from foveal.evidence.inputs import ModelResults, StudiedModel, StudyResults
from foveal.evidence.stored import DATASETS, EVALUATIONS, StoredStudy
from foveal.report.view import View
from foveal.store.tables import Tables


class Design(Evidence):
    name, title = "data", "Images and splits"
    purpose = "How many images and patients there are, and how they were divided."
    tables = (
        *(EVALUATIONS, DATASETS, design.DATA, design.NOTES, design.SPLITS, design.SPLIT_COUNTS),
        *(design.HISTORY, design.PREDICTIONS, design.ASSUMPTIONS, design.IMAGE_GROUPS),
    )

    def why_left_out(self, model: StudiedModel) -> str:
        return ""

    def ran_for(self, study: StoredStudy, model: str) -> bool:
        return True

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        design.add_model(results, tables)

    def tabulate_study(self, study: StudyResults, tables: Tables) -> None:
        design.add_data(study, tables)

    def subjects(self, study: StoredStudy) -> list[tuple[str, str]]:
        return [(model, "") for model in study.table(design.SPLIT_COUNTS).model.unique()]

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        yield splits_view(study, model)

    def study_views(self, study: StoredStudy) -> Iterator[View]:
        return data_views(study)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        return model_sentences(study, model)
