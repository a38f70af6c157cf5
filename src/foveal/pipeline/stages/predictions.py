"""The ways in which a fold's test images get their predictions."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.evidence.design.tables import PROBABILITIES
from foveal.pipeline.plugins import plugin_versions
from foveal.pipeline.stage import Speed, Stage
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.models import ModelStage
from foveal.pipeline.stages.precision import PrecisionStage
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.columns import flag, optional
from foveal.store.common_columns import DATASET, IMAGE
from foveal.store.tables import Table
from foveal.training.predict import logits_of, youden_thresholds

_ROUNDED = flag("rounded", "The model rounded one of its probabilities to 0 or 1")
SCORED_IMAGES = Table(
    "probabilities", "image that a fold scored", DATASET, IMAGE, PROBABILITIES, *optional(_ROUNDED)
)


class PredictionsStage(Stage):
    def __init__(self, model: ModelStage) -> None:
        super().__init__(model.folder, f"predictions/{model.place}", model)
        self.model, self.plan, self.fold = model, model.plan, model.fold
        self.precision = PrecisionStage(model)
        self._plugins = plugin_versions()

    def own_versions(self) -> dict[str, int]:
        return super().own_versions() | self._plugins

    @abstractmethod
    def with_predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the test images' table with `predicted`, and whatever that was decided from."""

    @abstractmethod
    def targets(self) -> pd.Series:
        """Return what the maps of each test image explain."""

    def rounded(self) -> int:
        """Count the test images for which the model rounded a probability to 0 or 1."""
        return 0

    @cached_property
    def table(self) -> pd.DataFrame:
        """Return the predictions, indexed by the cohort's rows.

        Metrics are computed within a `round`.
        """
        fold, images = self.fold, self.plan.images.loc[self.fold.test]
        pooled = f"repeat-{fold.repeat}" if fold.repeat else fold.name
        rounds = np.where(images.external, fold.name, pooled)
        table = images.assign(model=self.plan.name, fold=fold.name, round=rounds)
        return self.with_predictions(
            table[["model", "dataset", "fold", "round", "image", "patient", "label"]]
        )


class ModelPredictions(PredictionsStage):
    """Stores the probabilities of the test images, and of those that fit a threshold."""

    on_workers = True

    @property
    def parts(self) -> list[str]:
        parts = ["test"]
        if self.plan.settings.threshold == "youden" and self._saved_threshold is None:
            parts.append("validation")
        if len(self.fold.refit) and self.plan.task.positive:
            parts.append("refit")
        return parts

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {
            f"{self.name}/{part}": (self.model.identity, identities(self._images(part)))
            for part in self.parts
        }

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        images = self._images(name.rpartition("/")[2])
        probabilities, rounded = self.scored(images.index.to_numpy())
        scores = pd.DataFrame(probabilities, images.index, self.plan.task.columns)
        if rounded.any():
            scores[_ROUNDED.name] = rounded
        SCORED_IMAGES.write(images[["dataset", "image"]].join(scores), draft)

    def scored(self, rows: Array) -> tuple[Array, Array]:
        """Return the probabilities, and for each image whether one was rounded to 0 or 1."""
        network = self.model.network()
        logits = logits_of(network, self.model.prepared.stored.pictures, rows)
        return network.task.probabilities(logits).numpy(), network.meaning.rounded(logits).numpy()

    def rounded(self) -> int:
        return int(np.sum(SCORED_IMAGES.read(self.path / "test").get(_ROUNDED.name, 0)))

    def repeats_stored_scores(self) -> bool:
        """Run the model again, and say whether it gives what is stored for the test images."""
        if self.outdated():
            return False
        probabilities, _ = self.scored(self.fold.test)
        return np.allclose(probabilities, self._scores("test"), rtol=1e-4, atol=1e-6)

    def seconds(self, speed: Speed) -> float:
        return sum(len(self._images(part)) for part in self.parts) * speed.forward

    def with_predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        test, rule = self._scores("test"), self.plan.settings.threshold
        calls = partial(self.plan.task.predict, test.to_numpy())
        if "validation" in self.parts:
            table["threshold"] = self._youden(self._scores("validation"))
        elif rule != "argmax":
            table["threshold"] = self._saved_threshold if rule == "youden" else rule
        table["predicted"] = calls(table.get("threshold"))
        if "refit" in self.parts:
            halves = self._scores("refit").groupby(self._images("refit").dataset)
            table["threshold_refit"] = table.dataset.map({n: self._youden(s) for n, s in halves})
            table["predicted_refit"] = calls(table.threshold_refit)
        return table.join(test) if self.plan.task.has_probabilities else table

    def targets(self) -> pd.Series:
        return self.plan.task.targets(self.table, self.plan.settings.heatmaps.target)

    @property
    def _saved_threshold(self) -> float | None:
        """Return the threshold that a checkpoint has stored."""
        return self.plan.card.thresholds.get(self.plan.task.positive)

    def _images(self, part: str) -> pd.DataFrame:
        return self.plan.images.loc[getattr(self.fold, part)]

    def _scores(self, part: str) -> pd.DataFrame:
        stored = SCORED_IMAGES.read(self.path / part)
        return stored.set_axis(self._images(part).index)[self.plan.task.columns]

    def _youden(self, scores: pd.DataFrame) -> float:
        task = self.plan.task
        if not all(labels := self.plan.images.label[scores.index]):
            return np.nan
        truth = task.encode(labels)
        return youden_thresholds(task, truth, scores.to_numpy()).get(task.positive, np.nan)


class GivenPredictions(PredictionsStage):
    """The manifest's column `predicted`, if it has one."""

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {}

    def with_predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        records = [self.model.masks.cohort.records[row] for row in self.fold.test]
        calls = self.plan.task.read_predictions([record.predicted for record in records])
        return table.assign(predicted=calls)

    def targets(self) -> pd.Series:
        return self.plan.task.targets(self.table, "label")
