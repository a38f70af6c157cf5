"""Where a model comes from: training, a file, the user's memory, or only its maps."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from foveal.config.settings import ModelSettings
from foveal.data.cohort import Cohort
from foveal.data.folds import Fold, testing_folds, training_folds
from foveal.errors import FovealError
from foveal.models.card import ModelCard
from foveal.models.file_formats import copy_in, format_of, has_copy
from foveal.models.function_files import named_function
from foveal.models.needs import EVERYTHING
from foveal.models.wrong_files import known_formats, refuse_wrong_file
from foveal.pipeline.idle_settings import idle_for_checkpoint, idle_for_head, idle_in_training
from foveal.pipeline.own_splits import LEARNED, overlap_warnings, with_known_splits
from foveal.pipeline.plugins import function_in, require_plugin
from foveal.tasks import Ordinal, Regression, Task

if TYPE_CHECKING:
    from foveal.models.in_memory import ModelInMemory
    from foveal.models.model import Model


class Origin:
    """What planning must know of a model. `graph.py` lists the stages of each origin."""

    trains: ClassVar[bool] = False
    has_network: ClassVar[bool] = True

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        #: What the model can give, and why each method was left out. Known for a run.
        self.gives, self.left_out = EVERYTHING, dict[str, str]()

    def stored_at(self) -> Path | None:
        """Return the file or folder from which the trained model was loaded, if that is known."""
        return self.settings.checkpoint

    def with_own_splits(self, images: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        """Return the images with their splits. Those that the model learned from are not tested."""
        images = with_known_splits(images, self.settings.name, self.stored_at())
        if images.split[~images.external].isin(LEARNED).any():
            splits = self.settings.splits.model_copy(update={"scheme": "manifest"})
            self.settings = self.settings.model_copy(update={"splits": splits})
        return images

    def learns_from(self, images: pd.DataFrame) -> pd.DataFrame:
        """Return the images whose labels decide the model's outputs."""
        return images

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        """Return the model's card. `task` is that of a new model for the labels."""
        steps = self.settings.preprocessing
        colors = self.settings.model_dump(include={"mean", "std", "channels"}, exclude_none=True)
        if self.settings.backbone_options.get("in_chans") == 1:
            colors["channels"] = "gray"
        if colors.get("channels") == "gray":
            steps = steps.model_copy(update={"gray": True})
        return ModelCard(
            architecture=self.settings.architecture,
            classes=task.outputs,
            preprocessing=steps,
            **colors,
            synthetic=synthetic,
        ).with_task(task)

    def skeleton(self, card: ModelCard) -> "Model":
        """Return the architecture, with any weights."""
        from foveal.models.adapters import new_model

        return new_model(card)

    def folds(self, images: pd.DataFrame, cohort: Cohort, seed: int) -> list[Fold]:
        return testing_folds(self.settings.splits, images, cohort, seed)

    def methods(self, given: list[str]) -> list[str]:
        """Return the names of its maps, without the controls. `given` are the manifest's own."""
        return [entry.key or entry.name for entry in self.settings.heatmaps.methods]

    def warnings(self, given: list[str]) -> list[str]:
        unused = "The manifest's own maps are not used. The preset 'own-maps' tests them."
        return [unused] if given else []


class Trained(Origin):
    trains = True

    def with_own_splits(self, images: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        return images  # it has learned nothing yet

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        card, guidance = super().card(task, synthetic=synthetic), self.settings.training.guidance
        return card.model_copy(update={"guided": guidance.structures}) if guidance else card

    def learns_from(self, images: pd.DataFrame) -> pd.DataFrame:
        internal = images[~images.external]
        if self.settings.splits.scheme == "manifest" and (internal.split != "").all():
            return internal[internal.split == "train"]
        return internal

    def folds(self, images: pd.DataFrame, cohort: Cohort, seed: int) -> list[Fold]:
        validate = self.settings.needs_validation
        return training_folds(self.settings.splits, images, cohort, seed, validate=validate)

    def warnings(self, given: list[str]) -> list[str]:
        return [*idle_in_training(self.settings), *super().warnings(given)]


class Frozen(Trained):
    """Foveal fits only its last layer."""

    def warnings(self, given: list[str]) -> list[str]:
        return [*idle_for_head(self.settings), *Origin.warnings(self, given)]


class TrainedElsewhere(Origin):
    #: What loading it assumed. Known once the card has been asked for.
    assumptions: dict[str, str]
    #: The warnings of images that it may have learned from. Known once the splits are.
    _overlap: list[str]

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        raise NotImplementedError

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        network = self.network(task, synthetic=synthetic)
        self.assumptions = network.assumptions
        return network.stored_card

    def with_own_splits(self, images: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        self._overlap = overlap_warnings(images, self.stored_at())
        return super().with_own_splits(images, cohort)

    def warnings(self, given: list[str]) -> list[str]:
        return [*self._overlap, *super().warnings(given)]

    def _described(self, task: Task, *, synthetic: bool) -> ModelCard:
        """Return what the settings say of the model."""
        model = self.settings
        if isinstance(task, Ordinal | Regression):
            task = replace(task, offset=model.label_mean, scale=model.label_std)
        said = {"classes": model.classes, "returns": model.returns}
        return super().card(task, synthetic=synthetic).model_copy(update=said)


class InMemory(TrainedElsewhere):
    def __init__(self, settings: ModelSettings, model: "ModelInMemory") -> None:
        super().__init__(settings)
        self.model = model

    def stored_at(self) -> Path | None:
        return self.model.network.file

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        card = self.model.network.spec.on(self._described(task, synthetic=synthetic))
        if own := self.model.card:  # Foveal trained it, and knows what its maps were rewarded for
            card = card.model_copy(update={"guided": own.guided})
        return self.model.with_card(card, self.model.name)

    def skeleton(self, card: ModelCard) -> "Model":
        return self.model.network


class Checkpoint(TrainedElsewhere):
    @property
    def path(self) -> Path:
        assert self.settings.checkpoint
        return self.settings.checkpoint

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        from foveal.models.adapters import checkpoint_model

        described = self._described(task, synthetic=synthetic)
        return checkpoint_model(self.path, described, self.settings.weights_key)

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        from foveal.models.files import is_foveal_model

        model, path = self.settings, self.path
        if not path.exists():
            raise FovealError(f"The checkpoint {path} does not exist.")
        refuse_wrong_file(path)
        if path.is_file() and not is_foveal_model(path):
            needed = {"backbone", "classes"} if task.has_probabilities else {"backbone"}
            for key in sorted(needed - model.model_fields_set):
                raise FovealError(
                    f"Model '{model.name}': {path} is not a Foveal model, so add {key}. "
                    "A checkpoint needs its backbone, its classes in order, and its preprocessing. "
                    f"Only a file with a whole network ({known_formats()}) needs no backbone."
                )
        return super().card(task, synthetic=synthetic)

    def warnings(self, given: list[str]) -> list[str]:
        from foveal.models.files import is_foveal_model

        is_foveals = is_foveal_model(self.path)
        idle = idle_for_checkpoint(
            self.settings, is_file=self.path.is_file(), is_foveals=is_foveals
        )
        return [*super().warnings(given), *idle]


class ModelFile(Checkpoint):
    """A file that holds a whole network. It is copied, and run by its own runtime."""

    #: The digests of its files when it was opened. Known once the card has been asked for.
    contents: list[str]

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        from foveal.models.model_file import contents, file_model

        self.contents = contents(self.path)
        described = self._described(task, synthetic=synthetic)
        return file_model(self.path, described, self.settings.output)

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        refuse_wrong_file(self.path)
        return self._with_classes(task, synthetic=synthetic)

    def _with_classes(self, task: Task, *, synthetic: bool) -> ModelCard:
        model = self.settings
        card = TrainedElsewhere.card(self, task, synthetic=synthetic)
        if task.has_probabilities and not model.classes:
            raise FovealError(
                f"Model '{model.name}': {self.path} does not say what its outputs stand for. Name "
                "the classes in the order of the outputs, as in --classes A,B or classes = "
                f'["A", "B"]. The labels are {", ".join(task.outputs) or "missing"}.'
            )
        return card

    def skeleton(self, card: ModelCard) -> "Model":
        from foveal.models.adapters import carded_file

        return carded_file(self.path, card, self.assumptions)


class StoredFile(ModelFile):
    """The copy of such a file in a results folder, with the card that it got there."""

    @property
    def path(self) -> Path:
        return copy_in(self._folder)

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        from foveal.models.adapters import stored_model
        from foveal.models.model_file import contents

        self.contents = contents(self.path)
        return stored_model(self._folder)

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        return TrainedElsewhere.card(self, task, synthetic=synthetic)

    def warnings(self, given: list[str]) -> list[str]:
        idle = idle_for_checkpoint(self.settings, is_file=False, is_foveals=True)
        return [*TrainedElsewhere.warnings(self, given), *idle]

    @property
    def _folder(self) -> Path:
        named = super().path
        return named if named.is_dir() else named.parent


class Function(ModelFile):
    """A function in one of the user's Python files. Nothing of it is copied."""

    def stored_at(self) -> None:
        return None

    def network(self, task: Task, *, synthetic: bool) -> "Model":
        from foveal.models.model_file import function_model

        require_plugin(self._named[0])
        described = self._described(task, synthetic=synthetic)
        model, identity = function_model(function_in(*self._named), described, self.settings.output)
        self.contents = [identity]
        return model

    def card(self, task: Task, *, synthetic: bool) -> ModelCard:
        return self._with_classes(task, synthetic=synthetic)

    def skeleton(self, card: ModelCard) -> "Model":
        from foveal.models.adapters import carded_file

        return carded_file(function_in(*self._named), card, self.assumptions)

    @property
    def _named(self) -> tuple[Path, str]:
        named = named_function(self.path)
        assert named
        return named


class GivenMaps(Origin):
    has_network = False

    def with_own_splits(self, images: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        """Return the images with their splits.

        Without predictions no accuracy is measured, and every given map is tested.
        """
        has_predictions = any(cohort.records[row].predicted for row in images.index)
        return super().with_own_splits(images, cohort) if has_predictions else images

    def methods(self, given: list[str]) -> list[str]:
        return given

    def warnings(self, given: list[str]) -> list[str]:
        return []


def origin_of(settings: ModelSettings, in_memory: "ModelInMemory | None" = None) -> Origin:
    if in_memory:
        return InMemory(settings, in_memory)
    if settings.given_maps:
        return GivenMaps(settings)
    if named_function(settings.checkpoint):
        return Function(settings)
    if path := settings.checkpoint:
        if format_of(path):
            return ModelFile(settings)
        return StoredFile(settings) if has_copy(path) else Checkpoint(settings)
    return Frozen(settings) if settings.training.head_only else Trained(settings)
