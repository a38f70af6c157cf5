"""All stored evidence on one model and data set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from foveal.evidence.base import LEFT_OUT
from foveal.evidence.design.patients import Patients
from foveal.evidence.label_words import Words, words_for
from foveal.evidence.stored import StoredStudy
from foveal.findings.chance import Chance
from foveal.findings.scores import Scores
from foveal.store.tables import Table
from foveal.tasks import Task


@dataclass(frozen=True)
class Facts:
    study: StoredStudy
    model: str
    dataset: str

    def table(self, table: Table, **equal: str) -> pd.DataFrame:
        """A table without a column `dataset` holds for all of the model's data sets."""
        own = {"dataset": self.dataset} if "dataset" in table.columns else {}
        return self.study.table(table, model=self.model, **own, **equal)

    @property
    def has_other_models(self) -> bool:
        return len(self.study.settings["models"]) > 1

    @property
    def trained_for(self) -> str:
        return self.study.trained_for(self.model)

    @property
    def words(self) -> Words:
        return words_for(self.task)

    @property
    def settings(self) -> dict[str, Any]:
        return self.study.model(self.model)

    @property
    def has_given_maps(self) -> bool:
        return bool(self.settings["given_maps"])

    @cached_property
    def task(self) -> Task:
        return self.study.task(self.model)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.study, self.model, self.dataset)

    @cached_property
    def chance(self) -> Chance:
        """Return whether the model beats chance, which is all that the other questions need."""
        return Chance(self.scores)

    @property
    def valid_area(self) -> str:
        return self.study.valid_area_name(self.dataset)

    @cached_property
    def patients(self) -> str:
        """Return the word "patients", or "images" where there are no patient ids."""
        return Patients(self.study).word(self.model, self.dataset)

    def why_left_out(self, evidence: str) -> str:
        return " ".join(self.table(LEFT_OUT, evidence=evidence).reason)
