"""Fit a study's methods to what a model can give."""

from typing import NamedTuple

import torch
from torch import Tensor

from foveal.config.settings import ModelSettings
from foveal.config.study_file import read_preset
from foveal.errors import FovealError
from foveal.heatmaps.choice import choose, trial_image
from foveal.heatmaps.mask_search import MaskSearch
from foveal.heatmaps.method import Method
from foveal.heatmaps.registry import METHODS, method_named
from foveal.heatmaps.settings import DEFAULT_CONTROLS, HeatmapSettings, MethodEntry
from foveal.models.model import Model
from foveal.models.needs import Needs, Refusal, why_not

_COPIES = Needs.RANDOM_COPY | Needs.TRAINABLE_COPY


class Possible(NamedTuple):
    settings: ModelSettings
    gives: Needs
    #: The reason for each method and control that was left out, by its key.
    left_out: dict[str, str]


def names_methods(heatmaps: HeatmapSettings, preset: str) -> bool:
    """Say whether the methods are the user's own list, and not the preset's."""
    return heatmaps.methods != HeatmapSettings(**read_preset(preset)["heatmaps"]).methods


def possible_with(network: Model, model: ModelSettings, *, named: bool) -> Possible:
    """Leave out the defaults that the network cannot serve, and stop at what the user named."""
    heatmaps, image = model.heatmaps, trial_image(network)
    withheld = Needs.NOTHING if _has_weights(network, image) else _COPIES
    own_controls = heatmaps.controls if heatmaps.controls != DEFAULT_CONTROLS else ()
    own = (*(heatmaps.methods if named else ()), *own_controls)
    # An unknown name is reported later, together with the study's other mistakes.
    for entry in (entry for entry in own if entry.name in METHODS):
        needs = method_named(entry.name).needs
        if cause := network.why_not(needs) or why_not(needs, ~withheld):
            if entry in own_controls:
                raise FovealError(
                    f"The control '{entry.name}' does not work on {network.name}. {cause} Remove "
                    "it from heatmaps.controls."
                )
            raise Refusal(entry.name, network.name, cause)
    usual = [
        _method(entry) for entry in (*heatmaps.methods, *heatmaps.controls) if entry not in own
    ]
    choice = choose(network, usual, image, heatmaps.layer, withheld)

    def kept(entries: tuple[MethodEntry, ...]) -> tuple[MethodEntry, ...]:
        return tuple(e for e in entries if e in own or (e.key or e.name) not in choice.left_out)

    methods = (*map(_entry, choice.added), *kept(heatmaps.methods))
    skip = tuple(key for key in model.trust.skip if key not in choice.left_out)
    drawn = {"methods": methods, "controls": kept(heatmaps.controls)}
    changes = {
        "heatmaps": heatmaps.model_copy(update=drawn),
        "trust": model.trust.model_copy(update={"skip": skip}),
    }
    # A method that is left out as a whole is not named again for its other layers.
    left_out = {
        key: reason
        for key, reason in choice.left_out.items()
        if "@" not in key or choice.left_out.get(key.partition("@")[0]) != reason
    }
    return Possible(model.model_copy(update=changes), network.gives & ~withheld, left_out)


def _has_weights(network: Model, image: Tensor) -> bool:
    """Say whether random weights give another answer. In a mere wrapper they do not."""
    if Needs.RANDOM_COPY not in network.gives:
        return False
    random = network.randomized(0).logits(image)
    return bool(random.isfinite().all()) and not torch.equal(random, network.logits(image))


def _method(entry: MethodEntry) -> Method:
    return method_named(entry.name, dict(entry.model_extra or {}) | {"key": entry.key})


def _entry(method: Method) -> MethodEntry:
    """Name the budget among the options, so that the methods text states it."""
    options = {"budget": method.budget} if isinstance(method, MaskSearch) else {}
    return MethodEntry.model_validate({"name": method.name} | options)
