"""A finished study as its report reads it, and the tables that say what was tested."""

from collections.abc import Iterable
from typing import Any

from foveal.evidence.label_words import Words, words_for
from foveal.models.card import IN_MEMORY
from foveal.report.wording import listed
from foveal.store.columns import integer, optional, text
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, N_PATIENTS
from foveal.store.results import Results
from foveal.store.tables import Table
from foveal.tasks import Task, stored_task

EVALUATIONS = Table(
    "evaluations",
    "model and data set on which it was tested",
    *(MODEL, DATASET, text("role", "`internal`, `external`, or a `part` of `all-internal`")),
    *(N_IMAGES, N_PATIENTS, integer("n_folds", "folds", "How many trained models were tested")),
    text("positive", "Of two classes, the disease"),
)
DATASETS = Table(
    "datasets",
    "data set",
    *(DATASET, text("role", "`internal` or `external`"), N_IMAGES, N_PATIENTS),
    text("valid_area", "How its valid areas were found, joined by semicolons"),
    *optional(integer("n_without_patient", "images", "How many have no patient id")),
)
_VALID_AREAS = {
    "field-of-view": "the field of view",
    "retinal-band": "the estimated retinal band",
    "frame": "the image's frame",
}


def model_task(model: dict[str, Any]) -> Task:
    """Return the task in a model's stored settings."""
    return stored_task(model.get("task", {}))


def is_trained_elsewhere(model: dict[str, Any]) -> bool:
    """Return whether it came as a checkpoint, or was given to `foveal.audit`."""
    return bool(model["checkpoint"]) or model["backbone"].startswith(IN_MEMORY)


class StoredStudy(Results):
    def task(self, model: str) -> Task:
        return model_task(self.model(model))

    @property
    def words(self) -> Words:
        """Return the words for the kind of label, which all models share."""
        return words_for(model_task(self.settings["models"][0]))

    @property
    def joins(self) -> dict[str, list[str]]:
        """Return the parts of each joined structure."""
        return self.settings["anatomy"].get("join", {})

    def unjoined(self, structures: Iterable[str]) -> list[str]:
        """Return these structures, with each joined one replaced by its parts."""
        return sorted({part for name in structures for part in self.joins.get(name, [name])})

    def model(self, name: str) -> dict[str, Any]:
        """Return a model's settings."""
        return next(model for model in self.settings["models"] if model["name"] == name)

    def stored_names(self, model: str, dataset: str = "") -> tuple[str, str]:
        """Return what the files in `gallery/` call them, where a report calls them otherwise."""
        return model, dataset

    def trained_for(self, model: str) -> str:
        """Return the warning that goes with any score of a guided model's maps, or empty text."""
        if not (guided := self.model(model).get("guided")):
            return ""
        return (
            f"Trained for: guidance rewarded this model's map for lying on the {listed(guided)}. "
            "So where its maps lie is no proof of where it looks."
        )

    def members(self, model: str, dataset: str) -> list[str]:
        """Return the data sets behind a value of the tables' `dataset` column."""
        parts = list(self.table(EVALUATIONS, model=model, role="part").dataset)
        pooled = len(self.table(EVALUATIONS, model=model, dataset=dataset, role="internal"))
        return parts if parts and pooled else [dataset]

    def tested(self, table: Table) -> list[tuple[str, str]]:
        """Return each model and data set with rows in this table. Internal sets count as one."""
        rows, every = self.table(table), self.table(EVALUATIONS)
        keys = [key for key in ("model", "dataset") if key in rows]
        found = set(zip(*(rows[key].tolist() for key in keys), strict=True))
        return [
            (one["model"], one["dataset"])
            for one in every.to_dict("records")
            if one["role"] != "part" and tuple(one[key] for key in keys) in found
        ]

    def valid_area_name(self, dataset: str) -> str:
        own = self.table(DATASETS, dataset=dataset)
        kinds = (own if len(own) else self.table(DATASETS, role="internal")).valid_area
        return _VALID_AREAS.get(";".join(kinds.unique()), "the valid area")
