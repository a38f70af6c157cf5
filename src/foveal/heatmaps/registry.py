"""Methods by name."""

import re
from dataclasses import dataclass, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from foveal.errors import FovealError, suggest
from foveal.heatmaps import attention, cams, controls, legrad, perturbation, saliency, tokens
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.mask_search import MaskSearch
from foveal.heatmaps.method import Method
from foveal.heatmaps.score_cam import ScoreCAM
from foveal.heatmaps.score_cam_fast import FastScoreCAM
from foveal.heatmaps.settings import split_layer

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        cams.GradCAM,
        cams.GradCAMPlusPlus,
        cams.XGradCAM,
        cams.HiResCAM,
        cams.LayerCAM,
        cams.EigenCAM,
        ScoreCAM,
        FastScoreCAM,
        perturbation.IntegratedGradients,
        perturbation.Occlusion,
        MaskSearch,
        saliency.GuidedBackprop,
        saliency.GuidedGradCAM,
        saliency.SmoothGrad,
        attention.SelfAttention,
        attention.ELGWAA,
        attention.Rollout,
        legrad.LeGrad,
        tokens.TRAST,
        tokens.TRASTLayered,
        tokens.CGFMLayered,
        tokens.CGFMProduct,
        tokens.CGFMWeighted,
        controls.Center,
        controls.Brightness,
        controls.Edges,
        controls.Random,
        controls.Untrained,
    )
}


def register_method(method: type[Method]) -> type[Method]:
    """Make a method available by its name. Works as a class decorator."""
    METHODS[method.name] = method
    return method


def method_named(name: str, options: dict[str, Any] | None = None) -> Method:
    """Return the method with these options. `name` may end in a layer, as in `grad-cam@layer3`."""
    options = options or {}
    if name not in METHODS:
        name, options = split_layer(name, options)
    if name not in METHODS:
        raise FovealError(
            f"There is no method '{name}'. {suggest(name, METHODS)} For a method of your own, "
            "give its file with --plugin. In Python, call foveal.register_method."
        )
    known = [option.name for option in fields(METHODS[name])]
    for option in options:
        if option not in known:
            raise FovealError(f"'{name}' has no option '{option}'. {suggest(option, known)}")
    if not options:
        return METHODS[name]()
    try:
        return TypeAdapter(METHODS[name]).validate_python(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise FovealError(f"'{name}', option {first['loc'][0]}: {first['msg']}.") from None


def method_from_text(text: str) -> Method:
    """Read `name` or `name:option=value:option=value`."""
    name, *options = re.split(r":(?=\w+=)", text.strip())
    return method_named(name, dict(option.partition("=")[::2] for option in options))


def as_method(given: Any) -> Method:
    """Accept a name, a method, or any callable with a `name` and `needs`."""
    if isinstance(given, str):
        return method_named(given)
    if isinstance(given, type):
        given = given()
    if isinstance(given, Method):
        if METHODS.get(given.name) is type(given) and type(given).__module__.startswith("foveal."):
            return method_named(given.name, vars(given))  # to check its options
        return given
    if not (callable(given) and hasattr(given, "name") and hasattr(given, "needs")):
        raise FovealError(f"{given!r} is not a method. Give a name or a foveal.Method.")

    @dataclass(frozen=True, kw_only=True)
    class Adopted(Method):
        name, needs = given.name, given.needs

        def __call__(self, seen: Capture) -> Any:
            return given(seen)

    return Adopted(layer=getattr(given, "layer", None), key=getattr(given, "key", None))
