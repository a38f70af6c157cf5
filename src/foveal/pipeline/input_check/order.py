"""Stop if a model clearly learned with blue first, as it does from images that OpenCV has read.

Red first needs no evidence of its own, since it is by far the more usual order.
"""

from dataclasses import replace

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.declared import Source
from foveal.models.inputs import InputSpec
from foveal.pipeline.input_check.statistics import confirms, distances
from foveal.pipeline.input_check.trial import FIRST, SURE, Trial


def is_order_assumed(spec: InputSpec) -> bool:
    """Say whether nothing tells it. What declares a normalization also declares its order."""
    is_undeclared = spec.source("mean") in (Source.GIVEN, Source.ASSUMED, Source.INFERRED)
    return is_undeclared and spec.source("channels") is Source.ASSUMED and not spec.steps.gray


def check_order_by_batch_norm(trial: Trial) -> bool:
    """Stop if the stored statistics confirm blue first. Return whether they confirm red first."""
    if not (found := distances(trial, [_blue_first(trial.model.spec).normalization])):
        return False
    red, standardized, blue = found
    if confirms(blue, red, standardized):
        raise _stop(
            trial,
            "The statistics in its first batch norm fit blue first better than red first (a "
            f"distance of {blue:.2f} against {red:.2f}).",
        )
    return confirms(red, blue, standardized)


def check_order_by_labels(trial: Trial) -> None:
    spec = trial.model.spec
    if not trial.has_color(FIRST):  # both orders would give the model the very same numbers
        return
    red = trial.fit(spec, FIRST)
    if red and (blue := trial.rival_fit(_blue_first(spec), FIRST)) and blue.beats(red, SURE):
        raise _stop(
            trial,
            f"On {len(red.losses)} labeled images it does better with blue first than with red "
            f"first ({blue.against(red)}).",
        )


def _blue_first(spec: InputSpec) -> InputSpec:
    return replace(spec, normalization=replace(spec.normalization, channels="bgr"))


def _stop(trial: Trial, evidence: str) -> FovealError:
    return FovealError(
        f"Foveal does not know the order of colors that {trial.model.name} was trained with. "
        f"{evidence} Look it up in the training code. For blue first, as cv2.imread gives it, add "
        f"this {how_to.where_to_paste()}:\n{how_to.to_paste(channels='bgr')}\n"
        f"For red first:\n{how_to.to_paste(channels='rgb')}"
    )
