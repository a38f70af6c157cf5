"""Is it right about the eye, and the patient? One missed B-scan of a volume may not matter."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.base import NETWORK, Evidence
from foveal.evidence.by_patient.combine import as_it_stands, combined, healthy_class
from foveal.evidence.design.tables import PROBABILITIES, ROUND
from foveal.evidence.inputs import ModelResults
from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.by_task import MAIN_METRICS
from foveal.evidence.performance.metrics import CLASSIFICATION, METRIC_NAMES, all_metrics
from foveal.evidence.performance.operating_points import OPERATING_POINTS, operating_points
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.report.view import View, estimates, pivoted, words
from foveal.stats.thresholds import FOLDS
from foveal.store.columns import integer, number, optional, text
from foveal.store.common_columns import DATASET, LABEL, MODEL, PATIENT, PREDICTED
from foveal.store.tables import Table, Tables
from foveal.tasks import Classes
from foveal.tasks.labels import ALL_CLASSES

_LEVEL = text("level", "`eye` or `patient`")
PATIENT_PREDICTIONS = Table(
    "patient_predictions",
    "model, round, and tested eye or patient",
    *(
        MODEL,
        DATASET,
        _LEVEL,
        ROUND,
        PATIENT,
        text("eye", "`left` or `right`. Empty for a patient"),
    ),
    *(integer("n_images", "images", "How many were combined"), LABEL, PREDICTED, PROBABILITIES),
    *optional(number("threshold", "probability", "From here on, the positive class is predicted")),
)
PATIENT_CLASSIFICATION = Table(
    "patient_classification",
    "model, data set, level, class and metric",
    *CLASSIFICATION.columns.values(),
    _LEVEL,
)
PATIENT_CLASSIFICATION_OWN = Table(
    "patient_classification_own",
    "metric at the model's own threshold, where the fitted one gives other answers",
    *PATIENT_CLASSIFICATION.columns.values(),
)
_OVER_FOLDS = dict.fromkeys(["fold_mean", "fold_low", "fold_high", "fold_se"], float("nan"))
_OF_A_DISEASE = "auroc", "sensitivity", "specificity", "ppv", "npv"


class ByPatient(Evidence):
    name, title, needs, version = "by-patient", "Eyes and patients", (NETWORK,), 3
    question, purpose = "accuracy", "The metrics with one answer for each eye, and each patient."
    tables = PATIENT_CLASSIFICATION, PATIENT_CLASSIFICATION_OWN, PATIENT_PREDICTIONS

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, settings = results.model, results.model.options(AccuracySettings)
        how, known = settings.combine, model.images.filter(["given_patient", "eye"])
        inside: dict[str, pd.DataFrame] = {}  # by level. The internal set comes first
        for evaluation in (one for one in model.evaluations if one.role != "part"):
            images = evaluation.of(results.predictions).join(known)
            levels = {"eye": images[images.eye != ""], "patient": images.assign(eye="")}
            for level, own in levels.items():
                if own.empty:
                    continue
                rows = unfitted = as_it_stands(own, model.task, how)
                has_source = evaluation.role == "internal" or level in inside
                if settings.fit_threshold or (how == "max" and has_source):
                    rows = combined(own, model.task, how, model.seed, inside.get(level))
                if evaluation.role == "internal":
                    inside[level] = rows
                keys = evaluation.keys | {"level": level}
                named = rows.assign(patient=rows.given_patient).drop(columns="given_patient")
                tables.add(PATIENT_PREDICTIONS, named, **keys)
                if len(rows) == len(images):  # each has one image, so nothing is new
                    same = tables.table(CLASSIFICATION, **evaluation.keys)
                    tables.add(PATIENT_CLASSIFICATION, same.assign(level=level))
                elif len(rows := rows[rows.label != ""]):
                    measured = rows, model.task, settings
                    metrics = all_metrics(*measured, draws=model.draws, seed=model.seed)
                    tables.add(PATIENT_CLASSIFICATION, metrics.assign(**_OVER_FOLDS), **keys)
                    points = operating_points(*measured, draws=model.draws, seed=model.seed)
                    tables.add(OPERATING_POINTS, points, **keys)
                    if ((unfitted := unfitted.loc[rows.index]).predicted != rows.predicted).any():
                        measured = unfitted, model.task, settings
                        metrics = all_metrics(*measured, draws=model.draws, seed=model.seed)
                        tables.add(
                            PATIENT_CLASSIFICATION_OWN, metrics.assign(**_OVER_FOLDS), **keys
                        )

    def ran_for(self, study: StoredStudy, model: str) -> bool:
        return not study.table(PATIENT_PREDICTIONS, model=model).empty

    def subjects(self, study: StoredStudy) -> list[tuple[str, str]]:
        return [pair for pair in super().subjects(study) if combined_levels(study, *pair)]

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        task, rows = study.task(model), study.table(self.tables[0], model=model, dataset=dataset)
        names = _OF_A_DISEASE if task.positive else MAIN_METRICS[task.kind]
        is_shown = rows.metric.isin(names) & (rows["class"] == (task.positive or ALL_CLASSES))
        if rows[is_shown].value.isna().all():  # the images have one class
            is_shown = (rows.metric == "sensitivity") & rows.value.notna()
        rows = rows[is_shown & rows.level.isin(combined_levels(study, model, dataset))]
        firsts, by_metric = pivoted(rows, ["level", "class"], "metric")
        yield View(
            "Metrics by eye and by patient",
            [
                *(words("Level", firsts.level), words("Class", firsts["class"])),
                *estimates(by_metric, METRIC_NAMES),
            ],
            remark="With 95% intervals.",
            note=_rule(study, model),
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        if model["name"] in dict(self.subjects(study)):
            yield _rule(study, model["name"])


def combined_levels(study: StoredStudy, model: str, dataset: str) -> list[str]:
    """Return the levels at which several images were combined."""
    rows: pd.DataFrame = study.table(PATIENT_PREDICTIONS, model=model, dataset=dataset)
    return list(rows.level[rows.n_images > 1].unique())


def _rule(study: StoredStudy, model: str) -> str:
    task, settings = study.task(model), AccuracySettings(**study.settings["accuracy"])
    how, roles = settings.combine, set(study.table(EVALUATIONS, model=model).role)
    if not task.has_probabilities:
        return "An eye's or a patient's label and prediction were the means over its images."
    if isinstance(task, Classes) and not healthy_class(task):
        return "An eye or a patient had its images' mean scores, and their commonest label."
    scored = (
        f"An eye's or a patient's score was the {'largest' if how == 'max' else 'mean'} of its "
        "images' scores for the disease, and its label the worst of theirs."
    )
    if not (settings.fit_threshold or (how == "max" and "internal" in roles)):
        return f"{scored} The model's own threshold was kept."
    has_both = {"internal", "external"} <= roles
    return (
        f"{scored} With at least "
        f"{MIN_PATIENTS} of them, and {MIN_IN_A_CLASS} on each side, the threshold was fitted at "
        f"that level (Youden, 1950), for each of {FOLDS} parts of the patients on the other parts."
        + (" It was never laxer than the model's own." if how == "max" else "")
        + (" External sets got the threshold of the internal patients." if has_both else "")
        + ("" if settings.fit_threshold else " Requirements were judged at the model's own.")
    )
