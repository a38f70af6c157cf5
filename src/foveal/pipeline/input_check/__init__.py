"""Check what was only assumed of a trained model's input, before any result rests on it.

Labels can only stop a run. They never choose, since a choice by test labels flatters the model.
"""

from collections.abc import Sequence
from dataclasses import replace

from foveal import how_to
from foveal.data.geometry import scaled_to, size_in_words, size_of
from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.declared import Source
from foveal.models.inputs import InputSpec
from foveal.models.model import Model
from foveal.pipeline.input_check import order
from foveal.pipeline.input_check.normalization import NormalizationCheck
from foveal.pipeline.input_check.trial import FIRST, SURE, Trial

#: An assumed size is tried against these multiples of it.
_SCALES = 0.5, 2


def is_assumed(spec: InputSpec, settings: Sequence[str] = ("size", "mean", "std")) -> bool:
    return any(spec.source(key) is Source.ASSUMED for key in settings)


def is_inferred(spec: InputSpec) -> bool:
    return Source.INFERRED in (spec.source("mean"), spec.source("std"))


def needs_check(spec: InputSpec) -> bool:
    return is_assumed(spec) or is_inferred(spec) or order.is_order_assumed(spec)


def check_input(
    model: Model, records: Sequence[Record], labels: Sequence[str] = ()
) -> dict[str, str]:
    """Return the sentences on the input with their evidence, or stop with the lines to paste.

    `labels` are as the model's task reads them, and empty for an image without one.
    """
    spec, said = model.spec, dict[str, str]()
    if not (records and needs_check(spec)):
        return said
    trial = Trial(model, records, labels)
    # A wrong order would mislead the labels about the normalization, and the reverse. So the
    # statistics, which tell both apart, come first.
    is_order_open = order.is_order_assumed(spec) and not order.check_order_by_batch_norm(trial)
    if is_assumed(spec, ["mean", "std"]):
        evidence = NormalizationCheck(trial).run()
        said[assumptions.NORMALIZATION] = f"{spec.normalization_sentence()} {evidence}"
    elif is_inferred(spec):
        NormalizationCheck(trial).refute()
    if is_order_open:
        order.check_order_by_labels(trial)
    if is_assumed(spec, ["size"]) and (evidence := _check_size(trial)):
        before = model.assumptions.get(assumptions.PREPROCESSING, spec.size_sentence())
        said[assumptions.PREPROCESSING] = f"{before} {evidence}"
    return said


def _check_size(trial: Trial) -> str:
    """Stop if the model does clearly better at another size. Only labels can show that."""
    spec = trial.model.spec
    if not (own := trial.fit(spec, FIRST)):
        return ""
    tried = []
    for scale in _SCALES:
        size = size_of(scaled_to(spec.steps.shape, round(scale * max(spec.steps.shape))))
        other = replace(spec, steps=spec.steps.model_copy(update={"size": size}))
        if not (fit := trial.rival_fit(other, FIRST)):
            continue
        if fit.beats(own, SURE):
            raise FovealError(
                f"Foveal does not know the size that {trial.model.name} was trained at. On "
                f"{len(own.losses)} labeled images it does better at {size_in_words(size)} than "
                f"at the assumed {size_in_words(spec.steps.size)} ({fit.against(own)}). Look the "
                f"size up in the training code, and add it {how_to.where_to_paste()}, as in:\n"
                + how_to.to_paste(size=size)
            )
        tried.append(size_in_words(size))
    if not tried:
        return ""
    return (
        f"On {len(own.losses)} labeled images, the model was not clearly better at "
        f"{' or '.join(tried)}."
    )
