"""The one shape of all evidence: what it needs, measures, stores, shows and says."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, ClassVar

from foveal.evidence.inputs import ModelResults, StudiedModel, StudyResults
from foveal.evidence.stored import StoredStudy
from foveal.models.needs import Needs, why_not
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.store.columns import text
from foveal.store.common_columns import MODEL
from foveal.store.tables import Table, Tables


@dataclass(frozen=True)
class Need:
    """Something that evidence cannot do without, and what the user is told if it is missing."""

    is_met: Callable[[StudiedModel], bool]
    reason: str


def from_network(needs: Needs) -> Need:
    """Return the need for something that not every kind of model can give."""
    return Need(lambda model: needs in model.gives, why_not(needs))


TEST_IMAGES = Need(lambda model: not model.tested.empty, "No image is left to test it on.")
NETWORK = Need(lambda model: model.has_network, "The maps came without a model.")
LABELS = Need(lambda model: any(model.tested.label), "No tested image has a label.")
MASKS = Need(
    lambda model: bool(model.structures),
    "No tested image has a mask. Add a column such as mask_disc to the manifest, or give masks to "
    "foveal.audit.",
)
LEFT_OUT = Table(
    "left_out",
    "model and kind of evidence or method that it lacks",
    *(MODEL, text("evidence", "The kind of evidence, or the method or control")),
    text("reason", "What is missing"),
)


class Evidence:
    """A kind of evidence. Override what it has, and list it in `kinds.py`."""

    name: ClassVar[str]
    title: ClassVar[str]
    #: Raise it when a corrected formula changes the results, so that a rerun makes them again.
    version: ClassVar[int] = 1
    needs: ClassVar[tuple[Need, ...]] = ()
    #: What it writes to `tables/`. The first says for which models and data sets it has results.
    tables: ClassVar[tuple[Table, ...]]
    #: The question under which the report shows it: "accuracy", "method", "anatomy", "signs",
    #: "shortcut" or "clinicians". Without one, it stands beside the data.
    question: ClassVar[str] = ""
    #: One plain line beside its title.
    purpose: ClassVar[str] = ""

    def why_left_out(self, model: StudiedModel) -> str:
        """Say what the model lacks for this evidence, or return empty text if it lacks nothing."""
        return next((n.reason for n in (TEST_IMAGES, *self.needs) if not n.is_met(model)), "")

    def ran_for(self, study: StoredStudy, model: str) -> bool:
        return not study.table(self.tables[0], model=model).empty

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        """Add one model's rows. `tables` already holds those of the kinds listed earlier."""

    def tabulate_study(self, study: StudyResults, tables: Tables) -> None:
        """Add the rows that concern several models."""

    def study_tables(self) -> list[Table]:
        """Return the tables to which `tabulate_study` may add, and `tabulate` may not."""
        is_only_way = type(self).tabulate is Evidence.tabulate
        return [table for table in self.tables if is_only_way or "model" not in table.columns]

    def subjects(self, study: StoredStudy) -> list[tuple[str, str]]:
        """Return each model and data set with results. For a whole model, the data set is empty."""
        if "dataset" in self.tables[0].columns:
            return study.tested(self.tables[0])
        return [(model, "") for model in study.table(self.tables[0]).model.unique()]

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        """Yield the tables of one of its `subjects`, for the report and for a paper."""
        yield from ()

    def study_views(self, study: StoredStudy) -> Iterator[View]:
        """Yield the tables that concern several models."""
        yield from ()

    def template(self) -> str:
        """Return the report's section: the folder's `section.html`, or else only the views."""
        section = files(type(self).__module__.rpartition(".")[0] or "foveal") / "section.html"
        return section.read_text("utf-8") if section.is_file() else '{% extends "evidence.html" %}'

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        """Return what the template needs beyond the usual names and its own tables."""
        return {}

    def figures(self, study: StoredStudy) -> Figures:
        yield from ()

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        """Name a figure that can open its question, by its first word, and give its caption."""
        return None

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterable[str]:
        """Return its sentences for the methods text, in the paragraph of a model that has it."""
        return ()

    def study_sentences(self, study: StoredStudy) -> Iterable[str]:
        """Return its sentences for the last paragraph of the methods text."""
        return ()
