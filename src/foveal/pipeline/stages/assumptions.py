"""Everything that a run assumed and that can change a number, in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from foveal.data.cohort import Cohort
from foveal.evidence.decisions.attached import provenance
from foveal.evidence.design.sentences import threshold_sentence
from foveal.evidence.inputs import ModelResults
from foveal.heatmaps.score_cam_fast import approximation
from foveal.pipeline.stages.models import ModelStage
from foveal.pipeline.stages.precision import PrecisionStage, precision_sentence
from foveal.tasks import Classes
from foveal.tasks.numbers import is_number

#: The data set or the model, the topic, and the sentence.
Assumption = tuple[str, str, str]
_SHARED_PASS = "Heatmaps were computed in float32"
_PRECISIONS = {
    "float32": f"{_SHARED_PASS}.",
    "bfloat16": "Heatmaps were computed from passes in bfloat16 mixed precision.",
    "mixed": f"{_SHARED_PASS}, with passes on masked images, such as Score-CAM's, in bfloat16.",
}
_VALID_AREAS = {
    "field-of-view": "the field of view, found as the largest lit region",
    "retinal-band": "the retinal band, estimated from the retina's traced surfaces",
    "frame": "the whole image",
    "given": "the mask that came with the data",
}


def data_assumptions(cohort: Cohort, valid_areas: pd.Series) -> Iterator[Assumption]:
    """Yield what was assumed about the data.

    `valid_areas` says for each image how its valid area was found.
    """
    for source, guess in cohort.guesses:
        layout, *details = (line.strip().rstrip(".") for line in guess.splitlines())
        yield source, "layout", "".join(f"{line}. " for line in (layout, *details)).strip()
    if cohort.task.kind != Classes.kind or cohort.images.label.map(is_number).all():
        yield "labels", "kind of label", cohort.labels_sentence
    for dataset, images in cohort.images.groupby("dataset"):
        yield dataset, "patients", _patients(images)
        for kind, count in valid_areas[images.index].value_counts().items():
            some = f" of {count} images" if count < len(images) else ""
            yield dataset, "valid area", f"The valid area{some} was {_VALID_AREAS[kind]}."


def _patients(images: pd.DataFrame) -> str:
    if not (unnamed := (~images.has_patient).sum()):
        return "Every image had a patient id."
    lacking = "The images" if unnamed == len(images) else f"{unnamed} of {len(images)} images"
    return (
        f"{lacking} had no patient id, so each file was taken for a patient of its own. If some "
        "share a patient, the results are too optimistic."
    )


def model_assumptions(
    stages: Sequence[ModelStage], results: ModelResults, settings: dict[str, Any]
) -> Iterator[Assumption]:
    """Yield what was assumed about a model.

    `stages` are the model's folds, and `settings` are its settings as used.
    """
    plan = stages[0].plan
    found = [pair for stage in stages for pair in stage.assumptions().items()]
    found += plan.split_facts.items()
    if reduced := np.sum(results.prepared.stored.index.get("reduction", 1) > 1):
        said = (
            f"{reduced} large JPEG files were decoded at a reduced size, which was at least twice "
            "the model's, because preprocessing.reduce_jpeg is set."
        )
        found.append(("decoding", said))
    if plan.has_network and results.folds:
        if plan.task.kind == Classes.kind and len(plan.task.outputs) == 2:
            found.append(
                ("positive class", _positive(plan.task.positive, plan.settings.positive_class))
            )
        topic = "threshold" if plan.task.has_probabilities else "scale"
        found.append((topic, threshold_sentence(settings, results.predictions)))
        found += [("heatmap precision", said) for said in _precisions(results)]
        if said := precision_sentence([PrecisionStage(s) for s in stages if len(s.fold.test)]):
            found.append(("test precision", said))
        found += _approximations(results)
    if plan.decisions:
        found.append(("decisions", provenance(plan.decisions)))
    for topic, sentence in dict.fromkeys(found):
        yield plan.name, topic, sentence


def _approximations(results: ModelResults) -> Iterator[tuple[str, str]]:
    indexes = (m.stored.index.assign(key=m.key) for fold in results.folds for m in fold.maps)
    if approximate := [index for index in indexes if "error" in index]:
        for key, own in pd.concat(approximate).groupby("key"):
            yield "approximation", approximation(key, own.passes.to_numpy(), own.error.to_numpy())


def _positive(positive: str, named: str) -> str:
    if not positive:
        return "No class was taken for the disease. To choose one, set positive_class."
    if named:
        return f"The positive class was {positive}, as positive_class says."
    return (
        f"The positive class was {positive}. Foveal guessed that from the classes' names. If it is "
        "not the disease, set positive_class."
    )


def _precisions(results: ModelResults) -> list[str]:
    indexes = (maps.stored.index for fold in results.folds for maps in fold.maps)
    used = {precision for index in indexes for precision in index.get("precision", ())}
    return [_PRECISIONS[precision] for precision in sorted(used - {"float32"} or used)]
