"""A page for each model: what it is, what it was tested on, and what Foveal found."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from foveal.evidence.design.patients import Patients
from foveal.evidence.design.sentences import (
    input_sentences,
    origin_sentences,
    output_sentences,
)
from foveal.evidence.design.tables import NOTES
from foveal.evidence.stored import EVALUATIONS, StoredStudy, is_trained_elsewhere
from foveal.evidence.subgroups.evidence import SUBGROUP_TESTS
from foveal.findings.decide import FINDINGS
from foveal.findings.first_screen import worded
from foveal.report.finding import NOT_TESTED
from foveal.report.handout import Page
from foveal.report.sentences import Sentences
from foveal.stats.significance import ALPHA

#: More would not fit the page.
_MOST_DATASETS, _MOST_NAMES = 4, 8


def model_cards(study: StoredStudy) -> list[Page]:
    return [ModelCard(study, model["name"]).page() for model in study.settings["models"]]


@dataclass
class ModelCard(Sentences):
    study: StoredStudy
    name: str

    def page(self) -> Page:
        about = self.study, self.settings
        rows = [
            ("Intended use", self.say("intended_use")),
            ("Model", " ".join(origin_sentences(*about))),
            ("Input", " ".join(input_sentences(*about))),
            (
                "Output",
                " ".join([self.say("output"), *output_sentences(*about)]),
            ),
            ("Tested on", self.say("tested_on")),
            *self._answers(),
            ("Subgroups", self.say("subgroups")),
            ("Not tested", " ".join(self._untested())),
            ("Limits", self.say("limits")),
            ("Contact and license", self.say("contact")),
        ]
        columns = {"Topic": 0.2, "What is known": 0.8}
        filled = [(topic, text) for topic, text in rows if text]
        return Page(self.say("title"), self.say("introduction"), columns, filled)

    def _answers(self) -> Iterator[tuple[str, str]]:
        """Give accuracy in full on each data set, and a later set's other answers in a word."""
        for title, rows in self._findings.groupby("title", sort=False):
            said: list[str] = []
            for row in rows[rows.answer != NOT_TESTED].itertuples():
                is_brief = bool(said) and row.question != "accuracy"
                said.append(self.say("brief_answer" if is_brief else "answer", row=row))
            yield str(title), " ".join(said)

    def _untested(self) -> list[str]:
        is_untested = (self._findings.answer == NOT_TESTED).groupby(self._findings.title).all()
        return [title for title in self._findings.title.unique() if is_untested[title]]

    @cached_property
    def _findings(self) -> pd.DataFrame:
        rows = worded(self.study.table(FINDINGS, model=self.name))
        return rows[rows.dataset.isin(self._evaluations.dataset[:_MOST_DATASETS])]

    @cached_property
    def _evaluations(self) -> pd.DataFrame:
        return self.study.table(EVALUATIONS, model=self.name).query("role != 'part'")

    @property
    def settings(self) -> dict[str, Any]:
        return self.study.model(self.name)

    @property
    def version(self) -> str:
        return self.study.versions["foveal"]

    @property
    def is_synthetic(self) -> bool:
        return bool(self.study.settings["synthetic"])

    @property
    def is_trained_elsewhere(self) -> bool:
        return is_trained_elsewhere(self.settings) or bool(self.settings["given_maps"])

    @property
    def outputs(self) -> list[str]:
        names = list(self.study.task(self.name).outputs)
        if len(names) <= _MOST_NAMES:
            return names
        return [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES} more"]

    @property
    def datasets(self) -> list[str]:
        count = Patients(self.study).counted
        return [
            f"{row.dataset} ({row.role}; {count(row.n, row.n_patients, self.name, row.dataset)})"
            for row in self._evaluations[:_MOST_DATASETS].itertuples()
        ]

    @property
    def has_several_datasets(self) -> bool:
        return len(self._evaluations) > 1

    @property
    def n_other_datasets(self) -> int:
        return len(self._evaluations[_MOST_DATASETS:])

    @property
    def has_external(self) -> bool:
        return bool((self._evaluations.role == "external").any())

    @property
    def has_several_folds(self) -> bool:
        return bool((self._evaluations.n_folds > 1).any())

    @property
    def compared_columns(self) -> list[str]:
        return list(self.study.table(SUBGROUP_TESTS, model=self.name).column)

    @property
    def differing_columns(self) -> list[str]:
        tests = self.study.table(SUBGROUP_TESTS, model=self.name)
        return list(tests.column[tests.p_holm < ALPHA])

    @property
    def n_warnings(self) -> int:
        return len(self.study.table(NOTES))
