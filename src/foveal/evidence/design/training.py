"""The training of one model, for the methods text."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.label_words import words_for
from foveal.evidence.stored import model_task
from foveal.report.wording import listed, percent_range

_SCHEMES = {
    "cross-validation": "in {folds}-fold cross-validation{again}",
    "permutations": "once for each assignment of three subsets to training, validation and "
    "test{again}",
    "manifest": "on {n} images of the data's own training split",
    "full": "on {n} images",
    "external": "on {n} images",
}
_DETAILS = {
    "head_learning_rate": "{:g} as the head's learning rate",
    "weight_decay": "weight decay {:g}",
    "focal_gamma": "focal loss with gamma {:g}",
    "label_smoothing": "label smoothing {:g}",
    "balanced_sampling": "class-balanced sampling",
    "frozen_share": "the first {:.0%} of the layers frozen",
    "unfreeze_every": "only the head trained at first, and a quarter of the layers unfrozen "
    "every {} epoch(s)",
}


def training_sentences(model: dict[str, Any], network: str, splits: pd.DataFrame) -> Iterator[str]:
    """Describe the splits and the training. `splits` has the model's rows of that table."""
    recipe, settings = model["training"], model["splits"]
    start = model["weights"] if model["weights"] in ("pretrained", "random") else "local"
    sizes = splits.groupby(["fold", "part"]).size().unstack(fill_value=0)
    again = f", {settings['repeats']} times over" if settings["repeats"] > 1 else ""
    scheme = _SCHEMES[settings["scheme"]].format(**settings, again=again, n=sizes.train.max())
    if frozen := recipe.get("head_only"):
        used = ("focal_gamma", "label_smoothing")
        details = [_DETAILS[key].format(recipe[key]) for key in used if recipe[key]]
        if recipe["balanced_sampling"]:
            details.append("weights that balanced the classes")
        yield (
            f"The network {network} kept its {start} weights, and only a linear head was trained, "
            f"{scheme}{f', with {listed(details)}' if details else ''}."
        )
    else:
        yield (
            f"The network {network} was trained from {start} weights {scheme}, for "
            f"{_length(recipe)} ({', '.join(_recipe_details(recipe))})."
        )
    if loss := words_for(model_task(model)).loss:
        yield f"The loss was {loss}."
    if column := recipe.get("balance_within"):
        yield (
            f"Training images were weighted so that each {column} with images of every class had "
            "the same mix of labels."
        )
    if guidance := recipe.get("guidance"):
        yield (
            f"For the training images with a mask of the {listed(guidance['structures'], 'or')}, "
            f"the energy loss (Rao et al., 2023) was added with a weight of {guidance['weight']:g}"
            ": 1 less the share of the positive HiResCAM map that lay inside the masks."
        )
    if "validation" in sizes:
        share = percent_range(sizes.validation / (sizes.validation + sizes.train))
        if len(sizes) == 1:
            count = sizes.validation.item()
            yield f"Another {count} images ({share}) were held out for validation."
        elif settings["scheme"] != "permutations":
            yield f"In each fold, {share} of the training images were held out for validation."
        best = "lowest" if recipe["monitor"] == "loss" else "highest"
        if not frozen:
            yield f"The epoch with the {best} validation {recipe['monitor']} was kept."
    if not frozen and (changes := _augmentations(recipe["augmentation"])):
        yield f"Training images were augmented with random {listed(changes)}."


def _length(recipe: dict[str, Any]) -> str:
    most, least = recipe["epochs"], recipe["min_epochs"]
    length = f"{most} epochs" if most > 1 else f"{most} epoch"
    patience = recipe["early_stopping_patience"]
    if not patience or least >= most:
        return length
    span = f"{least} to" if least else "at most"
    return f"{span} {length}, stopping after {patience} without a gain"


def _recipe_details(recipe: dict[str, Any]) -> Iterator[str]:
    yield recipe["optimizer"]
    peak = "peak " if recipe["schedule"] == "one-cycle" else ""
    yield f"{peak}learning rate {recipe['learning_rate']:g}"
    yield f"{recipe['schedule']} schedule"
    yield f"batch size {recipe['batch_size']}"
    yield from (text.format(recipe[key]) for key, text in _DETAILS.items() if recipe[key])


def _augmentations(settings: dict[str, Any]) -> list[str]:
    names = {"flip": "flips", "rotation": "rotation", "shift": "shifts", "scale": "scaling"}
    names |= {"brightness": "brightness", "contrast": "contrast"}
    names |= {"gamma": "gamma"} if settings["gamma_chance"] else {}
    names |= {"blur_chance": "blur"}
    return [name for key, name in names.items() if settings[key] not in (0, [1, 1])]
