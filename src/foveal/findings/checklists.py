"""The items of CLAIM and TRIPOD+AI: what this study's files supply, and what authors must add."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

from foveal.evidence.design.patients import Patients
from foveal.evidence.design.tables import SPLITS
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import EVALUATIONS, StoredStudy, is_trained_elsewhere
from foveal.report.handout import Page
from foveal.report.sentences import Sentences

_COLUMNS = {"No.": 0.07, "Asks for": 0.29, "Foveal supplies": 0.35, "The authors add": 0.29}


@dataclass
class Checklists(Sentences):
    """Its properties are the conditions under which the text file promises something."""

    study: StoredStudy

    def pages(self) -> list[Page]:
        return [
            Page(
                title=checklist["title"],
                introduction=self.say("introduction", source=checklist["source"]),
                columns=_COLUMNS,
                rows=[self._row(number, *item) for number, item in checklist["items"].items()],
            )
            for checklist in self.texts["checklists"]
        ]

    def _row(self, number: str, asks: str, sentence: str = "", rest: str = "") -> list[str]:
        if not sentence or not (supplied := self.say(sentence)):
            return [number, asks, "", self.say("everything")]
        return [number, asks, supplied, rest or self.say("nothing")]

    @cached_property
    def ran(self) -> SimpleNamespace:
        """Tell by its name whether a kind of evidence has results for some model."""
        names = [model["name"] for model in self.study.settings["models"]]
        ran = {kind.name: any(kind.ran_for(self.study, name) for name in names) for kind in KINDS}
        return SimpleNamespace(**ran)

    @property
    def trained_all(self) -> bool:
        models = self.study.settings["models"]
        return not any(is_trained_elsewhere(model) or model["given_maps"] for model in models)

    @property
    def fed_all(self) -> bool:
        return not any(model["given_maps"] for model in self.study.settings["models"])

    @property
    def has_patient_ids(self) -> bool:
        return Patients(self.study).units == "patients"

    @property
    def has_validation(self) -> bool:
        return self.trained_all and not self.study.table(SPLITS, part="validation").empty

    @property
    def has_internal_test(self) -> bool:
        return self.ran.classification and not self.study.table(EVALUATIONS, role="internal").empty

    @property
    def has_external_test(self) -> bool:
        return self.ran.classification and not self.study.table(EVALUATIONS, role="external").empty

    @property
    def has_several_datasets(self) -> bool:
        return self.ran.classification and self.study.table(EVALUATIONS).dataset.nunique() > 1
