"""Choose the methods that a model allows, and refuse those that were named but cannot run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.cams import EigenCAM
from foveal.heatmaps.controls import Control
from foveal.heatmaps.mask_search import MaskSearch
from foveal.heatmaps.method import Method
from foveal.heatmaps.perturbation import IntegratedGradients, Occlusion
from foveal.heatmaps.score_cam import ScoreCAM
from foveal.heatmaps.score_cam_fast import FastScoreCAM
from foveal.models.model import Model
from foveal.models.needs import CannotGive, Needs, left_out_sentences, why_not
from foveal.models.recording import Taps

READS_LAYER = Needs.ACTIVATIONS | Needs.GRADIENTS
#: These are drawn where the usual methods cannot be, as far as the model allows them.
STAND_INS = MaskSearch(), FastScoreCAM(), ScoreCAM(), EigenCAM()
#: Exact Score-CAM takes a pass for each channel. With more, its fast form stands in alone.
MOST_CHANNELS = 256


@dataclass(frozen=True)
class Choice:
    #: What stands in for the methods that were left out.
    added: list[Method]
    #: The reason for each method that was left out, by its key.
    left_out: dict[str, str]

    @property
    def assumptions(self) -> dict[str, str]:
        """Return what was left out as a topic of `explain`'s assumptions, if anything was."""
        return {"left out": " ".join(left_out_sentences(self.left_out))} if self.left_out else {}

    def of(self, usual: Sequence[Method]) -> list[Method]:
        """Return the methods to draw."""
        return [*self.added, *(one for one in usual if _key(one) not in self.left_out)]


def choose(
    model: Model,
    usual: Sequence[Method],
    image: Tensor,
    layer: str | None = None,
    withheld: Needs = Needs.NOTHING,
) -> Choice:
    """Find which of a default list the model cannot serve, by a pass of one (1, C, H, W) image.

    A `layer` is the user's own wish, so it is an error if that cannot be read. `withheld` is what
    the model offers, but to no effect.
    """

    @cache
    def channels(wanted: str | None, gradient: bool) -> int | CannotGive:
        try:
            with model.running():
                name = model.find_layer(wanted, own := image.to(model.device, torch.float32))
                seen = model.record(own, Taps({name: gradient}), None)
        except CannotGive as error:
            return error
        return seen.layers[name].activations.shape[1]

    def lacking(needs: Needs) -> str:
        return model.why_not(needs) or why_not(needs, ~withheld)

    def at_layer(method: Method) -> str:
        if not method.needs & READS_LAYER:
            return ""
        found = channels(method.layer or layer, Needs.GRADIENTS in method.needs)
        return str(found) if isinstance(found, CannotGive) else ""

    if layer and (cause := lacking(Needs.ACTIVATIONS) or at_layer(EigenCAM())):
        raise FovealError(
            f"The layer '{layer}' of {model.name} cannot be explained. {cause} Name no layer, and "
            "Foveal draws the maps that the model allows."
        )
    # One sentence says all that the model lacks, so that it is said once.
    all_lacking = lacking(reduce(or_, (method.needs for method in usual), Needs.NOTHING))
    reasons = {_key(one): all_lacking if lacking(one.needs) else at_layer(one) for one in usual}
    left_out = {key: reason for key, reason in reasons.items() if reason}
    drawn = [one for one in usual if not isinstance(one, Control)]
    kept = [one for one in drawn if _key(one) not in left_out]
    if len(kept) == len(drawn) or any(one.uses_class for one in kept):
        return Choice([], left_out)
    added = [
        one
        for one in STAND_INS
        if one.name not in reasons and not (lacking(one.needs) or at_layer(one))
    ]
    if ScoreCAM() in added and isinstance(n := channels(layer, False), int) and n > MOST_CHANNELS:
        added.remove(ScoreCAM())
        left_out[ScoreCAM.name] = (
            f"It takes {n:,} passes for each image, and {FastScoreCAM.name} approximates it."
        )
    return Choice(added, left_out)


def trial_image(model: Model) -> Tensor:
    """Return seeded noise to choose by, where the model knows the shape of its input."""
    noise = torch.rand(1, 3, *model.spec.shape[1:], generator=torch.Generator().manual_seed(0))
    return model.spec.normalization.apply(noise).to(model.device)


def refusal(model: Model, name: str, cause: str, *, reads_layer: bool = True) -> CannotGive:
    """Return the error for a method that the user named, with those that would work."""
    others = [
        one.name
        for one in (*STAND_INS, IntegratedGradients(), Occlusion())
        if not model.why_not(one.needs) and (reads_layer or not one.needs & READS_LAYER)
    ]
    return CannotGive(
        f"'{name}' does not work on {model.name}. {cause} Use {', '.join(others[:-1])} or "
        f"{others[-1]}, or name no method, and Foveal draws those that the model allows."
    )


def _key(method: Method) -> str:
    return method.key or method.name
