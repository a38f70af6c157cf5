"""Warn of settings that were changed, but have no effect with the model's other settings."""

from collections.abc import Mapping
from operator import attrgetter

from foveal.config.settings import ModelSettings
from foveal.models.file_formats import format_of
from foveal.models.function_files import named_function
from foveal.training.recipe import Recipe

_DEFAULTS = ModelSettings.model_construct()  # type: ignore[call-arg]
_WITHOUT_OWN_VALIDATION = ("cross-validation", "full", "external")


def idle_in_training(model: ModelSettings) -> list[str]:
    recipe = model.training
    unvalidated = model.splits.scheme in _WITHOUT_OWN_VALIDATION and not model.needs_validation
    plateau = recipe.schedule == "plateau", "training.schedule = 'plateau'"
    validation = not unvalidated, "early stopping, the schedule 'plateau' or Youden's threshold"
    return _idle(
        model,
        {
            "training.momentum": (recipe.optimizer == "sgd", "training.optimizer = 'sgd'"),
            "training.plateau_factor": plateau,
            "training.plateau_patience": plateau,
            "training.min_epochs": (
                recipe.early_stopping_patience > 0,
                "training.early_stopping_patience",
            ),
            "training.monitor": validation,
            "splits.validation": validation,
            "training.augmentation.gamma_chance": (
                recipe.augmentation.gamma != (1, 1),
                "training.augmentation.gamma",
            ),
            "head_dropout": (model.head_hidden > 0, "head_hidden"),
            "weights_key": (model.has_weights_file, "a file as weights or checkpoint"),
        },
    )


def idle_for_head(model: ModelSettings) -> list[str]:
    used = {"head_only", "balanced_sampling", "balance_within", "label_smoothing", "focal_gamma"}
    unused = (f"training.{key}" for key in Recipe.model_fields if key not in used)
    changed = [key for key in unused if attrgetter(key)(model) != attrgetter(key)(_DEFAULTS)]
    if not (names := ", ".join(changed)):
        return []
    return [
        f"With training.head_only, these settings, yours or the preset's, have no effect: {names}."
    ]


def idle_for_checkpoint(model: ModelSettings, *, is_file: bool, is_foveals: bool) -> list[str]:
    other = not is_foveals, "a model that Foveal did not train"
    is_whole = bool(
        (model.checkpoint and format_of(model.checkpoint)) or named_function(model.checkpoint)
    )
    is_weights = is_file and not (is_foveals or is_whole)
    return _idle(
        model,
        {
            "weights": (not model.has_weights_file, "a model that Foveal trains"),
            "weights_key": (is_weights, "a file from another trainer"),
            **dict.fromkeys(["backbone", "head_hidden"], (not is_whole, "weights alone")),
            "output": (is_whole, "a file that holds a whole network"),
            **dict.fromkeys(
                ["channels", "mean", "std", "returns", "label_mean", "label_std"], other
            ),
        },
    )


def _idle(model: ModelSettings, needs: Mapping[str, tuple[bool, str]]) -> list[str]:
    """Warn of each changed setting that has no effect.

    `needs` has, for each key, whether it takes effect and what that needs.
    """
    return [
        f"{key} has no effect. It is used only with {need}."
        for key, (works, need) in needs.items()
        if not works and attrgetter(key)(model) != attrgetter(key)(_DEFAULTS)
    ]
