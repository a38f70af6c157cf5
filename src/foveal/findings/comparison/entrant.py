"""One of the two models of a comparison, with its stored predictions."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.errors import FovealError
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.decide import FINDINGS
from foveal.findings.mailing.study import MailedStudy
from foveal.store.pictures import PICTURE_INDEX
from foveal.store.tables import Table
from foveal.tasks import Task


@dataclass(frozen=True)
class Entrant:
    """Its rows have the stored names. Sentences take theirs from the mailed study."""

    study: MailedStudy
    model: str
    #: What the sentences call it.
    name: str

    def table(self, table: Table, **equal: str) -> pd.DataFrame:
        return self.study.stored.table(table, model=self.model, **equal)

    def answers(self, question: str) -> set[str]:
        """Return its answers to one of the report's questions, on all of its data sets."""
        return set(self.table(FINDINGS, question=question).answer)

    @cached_property
    def task(self) -> Task:
        return self.study.stored.task(self.model)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the labeled predictions. `tested_on` is their data set as the report pools it."""
        rows = self.table(PREDICTIONS)
        if (rows := rows[rows.label != ""]).empty:
            raise FovealError(
                f"{self.name} has no predictions for labeled images, so its accuracy is unknown. "
                "Run the model on images with labels."
            )
        if self.task.has_probabilities:
            scores = rows.reindex(columns=self.task.columns)
            has_scores = bool(self.task.columns) and scores.notna().all(axis=None)
        else:
            has_scores = (rows.predicted != "").all()
        if not has_scores:
            raise FovealError(
                f"{self.name} lacks the model's scores for some images. Run the model itself, in "
                "place of giving its predictions."
            )
        tested = self.table(EVALUATIONS).query("role != 'part'")
        pooled = {
            member: dataset
            for dataset in tested.dataset
            for member in self.study.stored.members(self.model, dataset)
        }
        external = tested.dataset[tested.role == "external"]
        return rows.assign(
            tested_on=rows.dataset.replace(pooled), external=rows.dataset.isin(external)
        )

    @cached_property
    def images(self) -> pd.DataFrame:
        """Return one row for each image, with `file_sha256` and `frame` if the folder has them."""
        columns = ["dataset", "image", "patient", "label", "tested_on", "external"]
        images = self.rows.drop_duplicates(["dataset", "image"])[columns]
        place = self.study.run.get("pictures", {}).get(self.model)
        if not (place and (self.study.root / place / str(PICTURE_INDEX)).exists()):
            return images
        index = PICTURE_INDEX.read(self.study.root / place).drop_duplicates(["dataset", "image"])
        return images.merge(index[["dataset", "image", "file_sha256", "frame"]])
