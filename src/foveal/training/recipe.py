"""How a model is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from foveal.options import Options, Share
from foveal.store.migrate import Guidance
from foveal.tasks import Classes, Regression, Task


class Augmentation(Options):
    """Random changes to each training picture. Chances and shares run from 0 to 1."""

    flip: Share = 0
    rotation: Annotated[float, Field(ge=0, le=180)] = 0
    shift: Share = 0
    scale: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    brightness: Share = 0
    contrast: Share = 0
    gamma: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    gamma_chance: Share = 0
    blur_chance: Share = 0

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.scale[0] > self.scale[1] or self.gamma[0] > self.gamma[1]:
            raise ValueError("in scale and gamma, give the lower one first.")
        if self.gamma != (1, 1) and "gamma_chance" not in self.model_fields_set:
            raise ValueError("gamma needs a gamma_chance.")
        return self


class Recipe(Options):
    #: Compute each image's features once, and fit only the last layer to them.
    head_only: bool = False
    epochs: PositiveInt = 12
    batch_size: int = Field(16, ge=2)
    optimizer: Literal["adamw", "sgd", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    head_learning_rate: PositiveFloat | None = None
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["one-cycle", "plateau", "constant"] = "one-cycle"
    monitor: Literal["loss", "accuracy"] = "loss"
    plateau_factor: float = Field(0.5, gt=0, lt=1)
    plateau_patience: int = Field(3, ge=0)
    early_stopping_patience: int = Field(0, ge=0)  # 0: never stop early
    min_epochs: int = Field(0, ge=0)
    focal_gamma: NonNegativeFloat = 0
    label_smoothing: Share = 0
    balanced_sampling: bool = False
    #: A column, such as "site". Training then sees the same mix of labels in each of its groups.
    balance_within: str = ""
    frozen_share: Share = 0
    unfreeze_every: int = Field(0, ge=0)  # 0: no gradual unfreezing
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    augmentation: Augmentation = Augmentation()
    #: It only identifies a stored model. Foveal trains no new one with it.
    guidance: Guidance | None = None

    @property
    def needs_validation(self) -> bool:
        watches = self.schedule == "plateau" or self.early_stopping_patience > 0
        return watches and not self.head_only

    def for_task(self, task: Task) -> Self:
        """Switch off the settings that have no meaning for this kind of label."""
        if isinstance(task, Regression):
            unused = {"balanced_sampling": False, "label_smoothing": 0, "focal_gamma": 0}
            return self.model_copy(update=unused)
        balanced = self.balanced_sampling and isinstance(task, Classes)
        return self.model_copy(update={"balanced_sampling": balanced})
