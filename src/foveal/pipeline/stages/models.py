"""The ways in which a fold gets its model."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd
import torch

from foveal.config.settings import ModelSettings
from foveal.data.folds import Fold
from foveal.digests import derived_seed, file_hash, fingerprint
from foveal.errors import FovealError, prefixing
from foveal.heatmaps.selection import ChosenMethod, chosen_methods
from foveal.models.adapters import new_model, no_model, stored_model
from foveal.models.card import ModelCard
from foveal.models.files import (
    MODEL_FILE,
    read_assumptions,
    read_card,
    save_card,
    save_model,
)
from foveal.models.hardware import choose_device
from foveal.models.model import Model, Trainable
from foveal.models.model_file import copy_files
from foveal.pipeline.origins import Checkpoint, Function, InMemory, ModelFile, TrainedElsewhere
from foveal.pipeline.plan import Plan
from foveal.pipeline.stage import Speed, Stage
from foveal.pipeline.stages.images import MasksStage
from foveal.progress import Reporter
from foveal.store import migrate
from foveal.store.folder import UNFINISHED
from foveal.training.batches import Examples
from foveal.training.history import EPOCHS
from foveal.training.predict import predict, youden_thresholds


@lru_cache(maxsize=1)
def loaded(path: Path, _weights: str, device: str) -> Model:
    """Load a model. The stages of one fold follow each other, and so share one loading."""
    return stored_model(path).to(choose_device(device))


def plan_methods(plan: Plan) -> list[ChosenMethod]:
    return chosen_methods(plan.settings.heatmaps, plan.seed, with_network=plan.has_network)


def training_seed(seed: int, fold: str) -> int:
    return derived_seed(seed, "training", fold)


def starting_weights(settings: ModelSettings) -> object:
    """Return what identifies these files or weights in a stamp."""
    if settings.has_weights_file:
        if not Path(settings.weights).is_file():
            raise FovealError(
                f"The weights {settings.weights} do not exist. Give a file, or 'pretrained'."
            )
        return file_hash(Path(settings.weights))
    if Path(settings.backbone).is_absolute():
        return settings.weights, _contents(Path(settings.backbone))
    return settings.weights


class ModelStage(Stage):
    """The later stages of a fold take their plan, their pictures and their network from here."""

    on_workers = True

    def __init__(
        self, plan: Plan, fold: Fold, masks: MasksStage, device: str, *shared: Stage
    ) -> None:
        """`shared` are the stages that all folds of the model build on."""
        self.plan, self.fold, self.masks, self.device = plan, fold, masks, device
        self.place, self.title = f"{plan.name}/fold-{fold.name}", f"{plan.name}, fold {fold.name}"
        self.prepared, self.origin = masks.prepared, plan.origin
        super().__init__(masks.folder, f"models/{self.place}", masks.pictures, *shared)

    @abstractmethod
    def starting_network(self) -> Model:
        """Return the network before any training."""

    def network(self) -> Model:
        """Return the finished network, set to the study's task and precision."""
        return self._finished().using(self.plan.task, self.plan.settings.heatmaps.precision)

    def _finished(self) -> Model:
        return loaded(self.path, self.identity, self.device)

    @cached_property
    def identity(self) -> str:
        """Digest the weights themselves, since retraining can differ on another machine."""
        return file_hash(self.path / MODEL_FILE)

    def saved_card(self) -> ModelCard | None:
        return read_card(self.path / MODEL_FILE)

    def history(self) -> pd.DataFrame:
        return EPOCHS.empty()

    def assumptions(self) -> dict[str, str]:
        """Return what was assumed in building or loading the network: a sentence for each topic."""
        return {}


class TrainedModel(ModelStage):
    def inputs(self) -> Mapping[str, Sequence[object]]:
        """Return what the model depends on. Only the images that the fold learns from count."""
        plan, fold, settings = self.plan, self.fold, self.plan.settings
        # Without their defaults, so that an option added in a later release retrains nothing.
        card, recipe = (p.model_dump(exclude_defaults=True) for p in (plan.card, settings.training))
        start = starting_weights(settings)
        seen = [
            plan.images.loc[rows, ["sha256", "label"]].to_numpy().tolist()
            for rows in (fold.train, fold.validation)
        ]
        normalization = settings.mean, settings.std  # without them, the backbone's own hold
        seed = training_seed(plan.seed, fold.name)
        weights = plan.training_weights(fold)
        later = filter(None, [settings.weights_key, weights is not None and weights.tolist()])
        return {self.name: (card, normalization, start, recipe, seed, seen, *later)}

    def do(self, jobs: list[str], reporter: Reporter) -> None:
        """Train, unless that would replace a model whose maps or advice readers have judged."""
        for setting in ("ratings", "decisions"):
            if getattr(self.plan.settings, setting) and (self.path / MODEL_FILE).exists():
                raise FovealError(
                    f"Model '{self.plan.name}' would be trained again, because its data or its "
                    f"settings have changed. Its {setting} are about the stored model. Undo the "
                    f"change, or run without {setting} and with another --out."
                )
        super().do(jobs, reporter)

    def starting_network(self) -> Trainable:
        settings = self.plan.settings
        return new_model(self.plan.card, settings.weights, settings.weights_key)

    def assumptions(self) -> dict[str, str]:
        return read_assumptions(self.path / MODEL_FILE) or migrate.UNRECORDED_TRAINING

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        from foveal.training.loop import Job, fit

        plan, fold, task = self.plan, self.fold, self.plan.task
        recipe, seed = plan.settings.training, training_seed(plan.seed, fold.name)
        device, checkpoint = choose_device(self.device), self._checkpoint()
        checkpoint.parent.mkdir(exist_ok=True)
        train, validation = (
            Examples(self.prepared.stored.pictures, rows, task.encode(plan.images.label[rows]))
            for rows in (fold.train, fold.validation)
        )
        train = replace(train, weights=plan.training_weights(fold))
        doing = "Resuming" if checkpoint.exists() else "Training"
        with reporter.task(f"{doing} {self.title}", recipe.epochs) as show:
            torch.manual_seed(seed)
            model = self.starting_network()
            job = Job(train, validation, recipe, seed, device, checkpoint, show, task)
            with prefixing(f"Model '{plan.name}', fold {fold.name}: "):
                history = fit(model, job)
        if len(validation):
            scores = predict(model.to(device).using(task), validation.pictures, validation.rows)
            model = model.with_thresholds(youden_thresholds(task, validation.truth, scores))
        save_model(model, draft / MODEL_FILE)
        EPOCHS.write(history, draft)

    def finish(self) -> None:
        self._checkpoint().unlink(missing_ok=True)

    def seconds(self, speed: Speed) -> float:
        epoch = (
            len(self.fold.train) * speed.training_step + len(self.fold.validation) * speed.forward
        )
        return self.plan.settings.training.epochs * epoch

    def was_begun(self) -> bool:
        return self._checkpoint().exists()

    def history(self) -> pd.DataFrame:
        return EPOCHS.read(self.path)

    def _checkpoint(self) -> Path:
        key = fingerprint(self.name, self.digests[self.name])[:24]
        return self.folder.root / UNFINISHED / f"{key}.ckpt"


class _CopiedModel(ModelStage):
    """Stores a model that was trained elsewhere as a Foveal model."""

    origin: TrainedElsewhere

    def assumptions(self) -> dict[str, str]:
        return self.origin.assumptions

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        save_model(self.starting_network(), draft / MODEL_FILE)


class CheckpointModel(_CopiedModel):
    origin: Checkpoint

    def inputs(self) -> Mapping[str, Sequence[object]]:
        card, path = self.plan.card.model_dump(exclude_defaults=True), self.origin.path
        later = filter(None, [self.plan.settings.weights_key])
        return {self.name: (card, _contents(path), *later)}

    def starting_network(self) -> Model:
        model = self.origin.network(self.plan.task, synthetic=self.plan.card.synthetic)
        return model.with_card(self.plan.card)


class FileModel(_CopiedModel):
    """Copies the model's own files, so that workers need nothing but the results folder."""

    origin: ModelFile
    on_workers = False

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {self.name: (self.plan.card.model_dump(exclude_defaults=True), self.origin.contents)}

    def starting_network(self) -> Model:
        return self.origin.skeleton(self.plan.card)

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        copy_files(self.origin.path, draft, self.origin.contents)
        save_card(self.plan.card, self.origin.assumptions, draft / MODEL_FILE, {})

    @cached_property
    def identity(self) -> str:
        return self.digests[self.name]


class InMemoryModel(_CopiedModel):
    """Only the weights are stored. Later stages run the copy that is in memory."""

    origin: InMemory

    def inputs(self) -> Mapping[str, Sequence[object]]:
        card = self.plan.card.model_dump(exclude_defaults=True)
        return {self.name: (card, self.origin.model.identity)}

    def starting_network(self) -> Model:
        return self.origin.model.network.with_card(self.plan.card)

    def _finished(self) -> Model:
        return self.starting_network()

    @cached_property
    def identity(self) -> str:
        return self.digests[self.name]


class FunctionStage(InMemoryModel):
    """Only the card is stored. Later stages, also on workers, import the function again."""

    origin: Function  # type: ignore[assignment]

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {self.name: (self.plan.card.model_dump(exclude_defaults=True), self.origin.contents)}

    def starting_network(self) -> Model:
        return self.origin.skeleton(self.plan.card)


class NoModel(ModelStage):
    """For given maps. The controls read only the pictures, but must pass through a network."""

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {}

    def starting_network(self) -> Model:
        return no_model(max(2, len(self.plan.task.outputs)))

    def _finished(self) -> Model:
        return self.starting_network()

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.plan.card.preprocessing)

    def saved_card(self) -> None:
        return None


def _contents(path: Path) -> list[str]:
    return [
        file_hash(f) for f in (sorted(path.iterdir()) if path.is_dir() else [path]) if f.is_file()
    ]
