"""Choose the methods that a model allows, where the user has named none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.cams import EigenCAM, GradCAM
from foveal.heatmaps.controls import Control, Untrained
from foveal.heatmaps.engine import Explainer
from foveal.heatmaps.mask_search import MaskSearch
from foveal.heatmaps.method import Method
from foveal.heatmaps.score_cam import ScoreCAM
from foveal.heatmaps.score_cam_fast import FastScoreCAM
from foveal.models.model import Model
from foveal.models.needs import Needs, Refusal, left_out_sentences, why_not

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
    """Find which of a default list the model cannot serve, by passes of one (1, C, H, W) image.

    If no method that uses the class is left, those that need no gradient stand in.
    A `layer` is the user's own wish, so it is an error if that cannot be read. `withheld` is what
    the model offers, but to no effect.
    """

    def lacking(needs: Needs) -> str:
        return model.why_not(needs) or why_not(needs, ~withheld)

    def tried(*methods: Method) -> dict[str, int] | str:
        """Return each method's further passes, or else why the shared pass fails."""
        # The control takes its gradients in a pass of its own, at the same layer.
        alike = [
            GradCAM(layer=m.layer, key=m.key) if isinstance(m, Untrained) else m for m in methods
        ]
        try:
            return Explainer(model, alike, layer).passes(image, torch.zeros(1, dtype=torch.long))
        except Refusal as error:
            return error.cause

    # One sentence says all that the model lacks, so that it is said once.
    all_lacking = lacking(reduce(or_, (method.needs for method in usual), Needs.NOTHING))
    left_out = {_key(one): all_lacking for one in usual if lacking(one.needs)}
    rest = [one for one in usual if one.needs and _key(one) not in left_out]
    if rest and isinstance(tried(*rest), str):
        left_out |= {_key(one): cause for one in rest if isinstance(cause := tried(one), str)}
    if layer and left_out and isinstance(cause := tried(EigenCAM()), str):
        raise FovealError(
            f"The layer '{layer}' of {model.name} cannot be explained. {cause} Name no layer, and "
            "Foveal draws the maps that the model allows."
        )
    drawn = [one for one in usual if not isinstance(one, Control)]
    kept = [one for one in drawn if _key(one) not in left_out]
    if len(kept) == len(drawn) or any(one.uses_class for one in kept):
        return Choice([], left_out)
    added: list[Method] = [MaskSearch()]
    if not isinstance(passes := tried(ScoreCAM()), str):
        added += [FastScoreCAM(), ScoreCAM(), EigenCAM()]
        if passes[ScoreCAM.name] > MOST_CHANNELS:
            added.remove(ScoreCAM())
            left_out[ScoreCAM.name] = (
                f"It takes {passes[ScoreCAM.name]:,} passes for each image, and "
                f"{FastScoreCAM.name} approximates it."
            )
    return Choice([one for one in added if one.name not in map(_key, usual)], left_out)


def trial_image(model: Model) -> Tensor:
    """Return seeded noise to choose by, where the model knows the shape of its input."""
    noise = torch.rand(1, 3, *model.spec.shape[1:], generator=torch.Generator().manual_seed(0))
    return model.spec.normalization.apply(noise).to(model.device)


def _key(method: Method) -> str:
    return method.key or method.name
