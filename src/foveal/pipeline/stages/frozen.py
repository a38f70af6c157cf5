"""A frozen backbone: its features are computed once, and each fold fits only a head to them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import nn

from foveal.digests import derived_seed
from foveal.models import assumptions
from foveal.models.adapters import new_model
from foveal.models.files import MODEL_FILE, save_model
from foveal.models.hardware import choose_device
from foveal.models.model import Trainable
from foveal.pipeline.plan import Plan
from foveal.pipeline.stage import Speed, Stage
from foveal.pipeline.stages.images import MasksStage, identities
from foveal.pipeline.stages.models import TrainedModel, starting_weights
from foveal.pipeline.stages.predictions import ModelPredictions
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.training.head import INNER_FOLDS, PENALTIES, features, fit_head, head_of
from foveal.training.history import EPOCHS
from foveal.training.predict import youden_thresholds

_FILE = "features.npy"


class FeaturesStage(Stage):
    """What the backbone makes of each image, in the order of the plan's images."""

    on_workers = True

    def __init__(self, plan: Plan, masks: MasksStage, device: str) -> None:
        super().__init__(masks.folder, f"features/{plan.name}", masks.pictures)
        self.plan, self.prepared, self.device = plan, masks.prepared, device

    def inputs(self) -> Mapping[str, Sequence[object]]:
        """Return what the features depend on.

        No label counts, so another label keeps the features.
        """
        return {self.name: (self.backbone_inputs(), identities(self.plan.images))}

    def backbone_inputs(self) -> Sequence[object]:
        plan, settings = self.plan, self.plan.settings
        card = plan.card.model_dump(include={"architecture", "preprocessing", "mean", "std"})
        card |= plan.card.model_dump(include={"channels"}, exclude_defaults=True)
        given = settings.mean, settings.std, settings.weights_key
        # The head's width moves the random numbers that the other layers get.
        drawn = (plan.seed, plan.card.outputs, len(plan.card.classes))
        return card, given, starting_weights(settings), settings.weights == "random" and drawn

    def network(self) -> Trainable:
        """Return the network, which is the same for all folds, also with random weights."""
        settings = self.plan.settings
        torch.manual_seed(derived_seed(self.plan.seed, "backbone"))
        return new_model(self.plan.card, settings.weights, settings.weights_key)

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        rows, stored, done = self.plan.images.index.to_numpy(), ArrayFile(draft / _FILE), 0
        with reporter.task(f"Computing the features of {self.plan.name}", len(rows)) as show:
            model = self.network().to(choose_device(self.device))
            for block in features(model, self.prepared.stored.pictures, rows):
                stored.append(block, total=len(rows))
                show(done := done + len(block))

    def of(self, rows: Array) -> Array:
        return ArrayFile(self.path / _FILE)[self.plan.images.index.get_indexer(rows)]


class FrozenModel(TrainedModel):
    """Stores the whole network, so that maps pass through all of it."""

    @property
    def features(self) -> FeaturesStage:
        return next(stage for stage in self.after if isinstance(stage, FeaturesStage))

    def inputs(self) -> Mapping[str, Sequence[object]]:
        groups = self.plan.images.group[self.fold.train].factorize()[0].tolist()
        own = *super().inputs()[self.name], self.features.backbone_inputs(), groups
        return {self.name: own}

    def starting_network(self) -> Trainable:
        return self.features.network()

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        plan, task, train = self.plan, self.plan.task, self.fold.train
        with reporter.task(f"Fitting the head of {self.title}", 1):
            head = head_of(model := self.starting_network())
            truth, groups = task.encode(plan.images.label[train]), plan.images.group[train]
            values, recipe = self.features.of(train), plan.settings.training
            weights = plan.training_weights(self.fold)
            fit_head(head, values, truth, groups.factorize()[0], task, recipe, weights)
        if len(rows := self.fold.validation):
            truth, scores = task.encode(plan.images.label[rows]), self.scores(head, rows)
            model = model.with_thresholds(youden_thresholds(task, truth, scores))
        said = (
            f"The head was fitted by L-BFGS to standardized features, with an L2 penalty between "
            f"{PENALTIES[-1]:g} and {PENALTIES[0]:g}. A {INNER_FOLDS}-fold cross-validation within "
            "the training images chose it."
        )
        model.assumptions[assumptions.HEAD] = said
        save_model(model, draft / MODEL_FILE)
        EPOCHS.write(EPOCHS.empty(), draft)

    def scores(self, head: nn.Linear, rows: Array) -> Array:
        with torch.no_grad():
            logits = head(torch.from_numpy(self.features.of(rows)).to(head.weight.device))
        return self.plan.task.probabilities(logits.cpu().double()).numpy()

    def seconds(self, speed: Speed) -> float:
        """Estimate the time of this fold's share of the features."""
        images = len(self.plan.images) * len(self.features.outdated())
        return images * speed.forward / len(self.plan.folds)


class FrozenPredictions(ModelPredictions):
    model: FrozenModel

    def scored(self, rows: Array) -> tuple[Array, Array]:
        head = head_of(cast(Trainable, self.model.network()))
        return self.model.scores(head, rows), np.zeros(len(rows), bool)

    def seconds(self, speed: Speed) -> float:
        return 0
