"""Every setting of a study, after the preset and the study file are merged."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, ValidationInfo, field_validator, model_validator

from foveal.data.cohort import DatasetSettings
from foveal.data.cohort.subgroups import SubgroupSettings
from foveal.data.folds import SplitSettings
from foveal.data.manifest.label_columns import FINDINGS
from foveal.data.preprocessing import Preprocessing
from foveal.errors import FovealError
from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.curve_settings import CurveSettings
from foveal.evidence.known_answer.tables import KnownAnswerSettings
from foveal.evidence.margin.tables import MarginSettings
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.probe_sample import ProbeSample
from foveal.evidence.robustness.tables import RobustnessSettings
from foveal.evidence.rounds import RoundSettings
from foveal.evidence.sanity.tables import SanitySettings
from foveal.evidence.shortcuts.tables import ShortcutSettings
from foveal.evidence.signs.settings import SignSettings
from foveal.findings.gate import read_requirements
from foveal.heatmaps.settings import FINER, HeatmapSettings, Name
from foveal.models.card import Architecture
from foveal.models.input_settings import FOR_BYTES, Channels, Mean, Std, is_for_bytes
from foveal.options import Options, validated
from foveal.tasks import Multilabel
from foveal.tasks.returns import Returns, implied_kind
from foveal.tasks.settings import TaskSettings
from foveal.training.recipe import Recipe


class TrustSettings(
    ProbeSample,
    CurveSettings,
    MarginSettings,
    RoundSettings,
    SanitySettings,
    KnownAnswerSettings,
    ShortcutSettings,
    RobustnessSettings,
):
    """The section `[trust]`."""


class ModelSettings(Architecture):
    name: Name
    weights: str = "pretrained"
    #: Where `weights` or `checkpoint` holds several networks, the one to take.
    weights_key: str = ""
    datasets: tuple[str, ...] = ()  # none named: all
    protocol: str = ""
    #: Another model. This one has all its settings but those given here, and is compared with it.
    remedy_for: str = ""
    positive_class: str = ""
    threshold: Literal["argmax", "youden"] | Annotated[float, Field(gt=0, lt=1)] = "argmax"
    # To skip the training: a trained model, or the maps that a manifest lists.
    checkpoint: Path | None = None
    classes: tuple[str, ...] = ()
    #: Where a model file returns several tensors, the position or the name of its scores.
    output: int | str | None = None
    returns: Returns | None = None
    #: For a checkpoint whose output z stands for the value or grade label_mean + label_std * z.
    label_mean: float = 0
    label_std: PositiveFloat = 1
    given_maps: Literal["image", "input"] | None = None
    channels: Channels | None = None
    mean: Mean | None = None
    std: Std | None = None
    preprocessing: Preprocessing = Preprocessing()
    splits: SplitSettings = SplitSettings()
    training: Recipe = Recipe()
    heatmaps: HeatmapSettings
    trust: TrustSettings = TrustSettings()
    #: A reader study of this model's maps, or its ratings.
    ratings: Path | None = None
    #: The lowest and the highest score of those ratings.
    ratings_scale: tuple[int, int] = (0, 4)
    #: A study in which readers diagnose with this model's advice and maps, or its long table.
    decisions: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_size_in_its_place(cls, keys: Any) -> Any:
        """Take `size` beside `mean` and `std` too, as the other doors do."""
        if not (isinstance(keys, dict) and "size" in keys):
            return keys
        own = {key: value for key, value in keys.items() if key != "size"}
        steps = own.get("preprocessing", {})
        if isinstance(steps, dict):
            own["preprocessing"] = steps | {"size": keys["size"]}
        return own

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.checkpoint and self.given_maps:
            raise ValueError("give a checkpoint or given_maps, not both.")
        trained = self.checkpoint or self.is_in_memory
        if self.preprocessing.function and not self.is_in_memory:
            raise ValueError("preprocessing.function is set only by foveal.audit. Remove it.")
        if is_for_bytes(self.mean, self.std):
            raise ValueError(FOR_BYTES)
        if self.classes and not trained:
            raise ValueError(
                "classes names a checkpoint's outputs. Add checkpoint, or remove classes."
            )
        if self.output is not None and not self.checkpoint:
            raise ValueError("output describes a model file. Add checkpoint, or remove output.")
        if self.returns and not trained:
            raise ValueError(
                "returns describes a trained model. Add checkpoint, or remove returns."
            )
        if (self.label_mean, self.label_std) != (0, 1) and not trained:
            raise ValueError("label_mean and label_std describe a checkpoint. Remove them.")
        if self.training.head_only and self.head_hidden:
            raise ValueError("training.head_only fits one linear layer. Set head_hidden to 0.")
        if not (self.heatmaps.methods or self.given_maps):
            raise ValueError("heatmaps.methods is empty. Name at least one, such as 'grad-cam'.")
        return self

    @property
    def has_weights_file(self) -> bool:
        return self.weights not in ("pretrained", "random")

    @property
    def needs_validation(self) -> bool:
        return self.training.needs_validation or self.threshold == "youden"

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{key: getattr(self, key) for key in Architecture.model_fields})

    def with_finer(self, layer: str | None) -> Self:
        """Put this layer's name in place of `@finer`. Without one, those methods are dropped."""
        skip = [key for key in self.trust.skip if layer or not key.endswith(f"@{FINER}")]
        skip = [key.replace(f"@{FINER}", f"@{layer}") for key in skip]
        trust = self.trust.model_copy(update={"skip": tuple(skip)})
        return self.model_copy(update={"heatmaps": self.heatmaps.with_finer(layer), "trust": trust})


class Study(Options):
    format_version: Literal[1] = 1
    preset: str
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**31)
    synthetic: bool = False
    #: Whether the report names files and patients. It changes no result, so it is not stored.
    show_names: bool = Field(False, exclude=True)
    #: Whether a run draws the figures and writes the page. It is not stored either.
    report: bool = Field(True, exclude=True)
    device: str = "auto"
    #: "jet" is the papers' look. Its bands suggest edges that are not in the map.
    colormap: Literal["inferno", "viridis", "jet"] = "inferno"
    bootstrap_draws: int = Field(2000, ge=100, le=100_000)
    datasets: tuple[DatasetSettings, ...] = Field(min_length=1)
    models: tuple[ModelSettings, ...] = Field(min_length=1)
    task: TaskSettings = Field(TaskSettings(), validate_default=True)
    subgroups: SubgroupSettings = SubgroupSettings()
    accuracy: AccuracySettings = AccuracySettings()
    #: Each metric's least value, or each question's answer, that every model must clearly have.
    require: dict[str, float | str] = Field(default_factory=dict)
    anatomy: AnatomySettings = AnatomySettings()
    signs: SignSettings = SignSettings()

    @field_validator("require", mode="before")
    @classmethod
    def _known_requirements(cls, require: Any) -> dict[str, float | str]:
        return read_requirements(require)

    @field_validator("task")
    @classmethod
    def _fitting_the_models(cls, task: TaskSettings, info: ValidationInfo) -> TaskSettings:
        """Where no kind of label is named, take the one that a model's `returns` implies."""
        kinds = (implied_kind(one.returns, one.classes) for one in info.data.get("models", ()))
        return task.model_copy(update={"kind": task.kind or next(filter(None, kinds), "")})

    def with_task(self, kind: str | None, label: str | None) -> Self:
        """Apply the command's options, which outrank the study file."""
        given = {key: value for key, value in (("kind", kind), ("label", label)) if value}
        if label not in (None, FINDINGS) and self.task == TaskSettings(kind=Multilabel.kind):
            given.setdefault("kind", "")  # one of the findings, or another column
        task = validated(TaskSettings, self.task.model_dump() | given)
        return self.model_copy(update={"task": task})

    def with_requirements(self, require: dict[str, str], prevalence: float | None) -> Self:
        """Lay the command's options over the study file's."""
        joined = self.require | read_requirements(require)
        given = {} if prevalence is None else {"prevalence": prevalence}
        accuracy = validated(AccuracySettings, self.accuracy.model_dump() | given)
        return self.model_copy(update={"require": joined, "accuracy": accuracy})

    def with_subgroups(self, columns: list[str] | None) -> Self:
        named = self.subgroups.model_copy(update={"columns": tuple(columns or ())})
        return self.model_copy(update={"subgroups": named}) if columns else self

    def with_expected(self, structures: list[str] | None) -> Self:
        named = self.anatomy.model_copy(update={"expected": tuple(structures or ())})
        return self.model_copy(update={"anatomy": named}) if structures else self

    @property
    def keeps_white_borders(self) -> bool:
        return not all(model.preprocessing.remove_white_borders for model in self.models)

    def with_ratings_scale(self, scale: tuple[int, int]) -> Self:
        if not any(model.ratings for model in self.models):
            raise FovealError("--scale is the scale of the ratings. Add --ratings, or remove it.")
        models = (model.model_copy(update={"ratings_scale": scale}) for model in self.models)
        return self.model_copy(update={"models": tuple(models)})

    def with_attached(self, key: Literal["ratings", "decisions"], path: Path) -> Self:
        if len(self.models) > 1:
            raise FovealError(
                f"There are several models. Set {key} under the rated one's [[models]]."
            )
        return self.model_copy(update={"models": (self.models[0].model_copy(update={key: path}),)})
