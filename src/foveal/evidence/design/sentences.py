"""The data, the splits and the decisions, for the methods text. It says only what was stored."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from foveal.data.geometry import size_in_words
from foveal.data.preprocessing import resizing_in_words
from foveal.evidence.design.patients import Patients, images_of_patients
from foveal.evidence.design.tables import ASSUMPTIONS, PREDICTIONS, SPLITS
from foveal.evidence.design.training import training_sentences
from foveal.evidence.stored import DATASETS, StoredStudy, is_trained_elsewhere, model_task
from foveal.models.card import IN_FILE, IN_MEMORY
from foveal.report.wording import decimal, listed
from foveal.tasks import Multilabel, Ordinal, Regression

_AFTER_RESIZING = {
    "blank_background": "blackened outside the estimated retina",
    "blank_boxes": "blackened at a fixed place",
    "oval": "blackened outside one oval",
    "normalize_color": "standardized in each color within the retina",
    "graham": "freed of their local mean color (Graham, 2015)",
}


def data_sentence(study: StoredStudy) -> str:
    """Describe the data sets that a model used."""
    patients, sets = Patients(study), study.table(DATASETS)
    described = [
        f"{row.dataset} ({row.role}; "
        f"{images_of_patients(row.n, row.n_patients, unnamed=patients.unnamed([row.dataset]))})"
        for row in sets[sets.dataset.isin(patients.used)].itertuples()
    ]
    synthetic = " All images were synthetic." if study.settings["synthetic"] else ""
    return f"We analyzed {listed(described)} with Foveal {study.versions['foveal']}.{synthetic}"


def stored_sentences(study: StoredStudy, model: str, *topics: str) -> list[str]:
    """Return what the run recorded on these topics."""
    rows = study.table(ASSUMPTIONS, about=model)
    return [sentence for topic in topics for sentence in rows.sentence[rows.topic == topic]]


def model_sentences(study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
    name = model["name"]
    yield from input_sentences(study, model)
    yield from origin_sentences(study, model)
    yield from stored_sentences(
        study, name, "head" if model["training"].get("head_only") else "training precision"
    )
    yield from _split_sentences(study, model, study.table(SPLITS, model=name))
    yield from stored_sentences(study, name, "near duplicates", "left out")
    yield from output_sentences(study, model)


def input_sentences(study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
    name, splits = model["name"], study.table(SPLITS, model=model["name"])
    some = splits.dataset.nunique() < study.table(SPLITS).dataset.nunique()
    images = f"the images of {listed(splits.dataset.unique())}" if some else "images"
    yield f"For {name}, {images} were {listed(_preprocessing(model['preprocessing']))}."
    yield from stored_sentences(study, name, "normalization")


def origin_sentences(study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
    """Say what the model is, and how it was trained."""
    name, splits = model["name"], study.table(SPLITS, model=model["name"])
    backbone = Path(model["backbone"])  # a folder's path does not belong in a paper
    network = backbone.name if backbone.is_absolute() else model["backbone"]
    if network.startswith(IN_FILE):
        kind = network.removeprefix(IN_FILE)
        yield f"The model had been trained beforehand, and was read from its {kind} file."
    elif is_trained_elsewhere(model):
        yield f"The model ({network.removeprefix(IN_MEMORY)}) had been trained beforehand."
    elif not model["given_maps"]:
        yield from training_sentences(model, network, splits)
    if model["checkpoint"] or model["weights"] not in ("pretrained", "random"):
        yield from stored_sentences(study, name, "weights")


def output_sentences(study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
    if not model["given_maps"] and len(tested := study.table(PREDICTIONS, model=model["name"])):
        if model["positive_class"]:
            yield f"The positive class was {model['positive_class']}."
        yield threshold_sentence(model, tested)


def threshold_sentence(model: dict[str, Any], predictions: pd.DataFrame) -> str:
    """Say how the model's outputs became predictions."""
    rule = model["threshold"]
    match model_task(model):
        case Multilabel():
            least = 0.5 if rule == "argmax" else rule
            return f"A finding was predicted at a probability of {least} or more."
        case Ordinal():
            return (
                "The predicted grade was the median: one step above the mildest grade for each cut "
                "with a probability of 0.5 or more."
            )
        case Regression(outputs=(name,), center=0, spread=1):
            return (
                f"The spread of the {name} was not known, so one unit of it stood in for a "
                "standard deviation."
            )
        case Regression(outputs=(name,), spread=spread):
            return (
                f"Changes of the predicted {name} were measured in standard deviations, of which "
                f"one was {spread:.4g}."
            )
    if rule == "argmax":
        equal = ", which equals a threshold of 0.5" if len(model["classes"]) == 2 else ""
        said = f"The likeliest class was predicted{equal}."
    elif rule == "youden":
        said = (
            f"The threshold ({_span(predictions.threshold)}) was Youden's, chosen on validation "
            "images (Youden, 1950)."
        )
    else:
        said = f"The threshold was {rule:g}."
    if "threshold_refit" in predictions and len(refitted := predictions.threshold_refit.dropna()):
        said += (
            f" A second threshold ({_span(refitted)}) was Youden's, from the untested half of each "
            "external data set."
        )
    return said


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(map(decimal, (values.min(), values.max()))))


def _preprocessing(steps: dict[str, Any]) -> Iterator[str]:
    size = size_in_words(steps["size"])
    if steps.get("function"):
        yield f"brought to {size} by the authors' own preprocessing function"
        return
    if steps["gray"]:
        yield "converted to gray"
    if steps["remove_white_borders"]:
        yield "cleared of white borders"
    if cut := [f"{side} ({100 * part:g}%)" for side, part in steps.get("crop", {}).items() if part]:
        yield f"cropped at the {listed(cut)}"
    if steps.get("crop_to_field"):
        yield "cropped to the field of view"
    yield resizing_in_words(steps)
    yield from (done for setting, done in _AFTER_RESIZING.items() if steps.get(setting))
    if steps["clahe_clip"]:
        yield f"equalized with CLAHE (clip limit {steps['clahe_clip']:g})"
    if any(steps["percentiles"]):
        yield "stretched between the percentiles {:g} and {:g}".format(*steps["percentiles"])


def _split_sentences(
    study: StoredStudy, model: dict[str, Any], splits: pd.DataFrame
) -> Iterator[str]:
    parts = set(splits.part)
    if "test" not in parts:
        yield "It was not tested."
    elif model["splits"]["scheme"] == "manifest":
        inner = splits[splits.dataset.isin(study.table(DATASETS, role="internal").dataset)]
        if count := (inner.part == "test").sum():
            yield f"The data's own test split had {count} images."
    if "refit" in parts:
        yield "One half of each external data set was tested."
    if len(parts) == 1:
        return
    unnamed = Patients(study).unnamed(splits.dataset.unique())
    if unnamed == 1:
        yield "Without patient ids, one patient's images may have been in two parts of a split."
    elif (splits.groupby(["fold", "patient"]).part.nunique() == 1).all():
        but = ", but some images had none" if unnamed else ""
        yield f"No patient id was in two parts of a split{but}."
