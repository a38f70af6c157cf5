"""Is the model accurate? Its metrics on images that it did not train on."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from foveal.evidence.base import LABELS, NETWORK, Evidence
from foveal.evidence.design.patients import Patients
from foveal.evidence.design.tables import HISTORY, PREDICTIONS
from foveal.evidence.inputs import ModelResults, StudiedModel, StudyResults
from foveal.evidence.performance.curves import (
    CALIBRATION,
    CONFUSION,
    CURVES,
    calibration_table,
    confusion_table,
    curve_table,
)
from foveal.evidence.performance.delong import DELONG, Tested, delong_table
from foveal.evidence.performance.metrics import (
    CLASSIFICATION,
    CLASSIFICATION_FOLDS,
    CLASSIFICATION_REFIT,
    across_folds,
    all_metrics,
    metrics_table,
)
from foveal.evidence.performance.operating_points import OPERATING_POINTS, operating_points
from foveal.evidence.performance.questions import averaged_questions
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.performance.views import comparison_views, metrics_views, thresholds_view
from foveal.evidence.stored import StoredStudy
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.stats.thresholds import FOLDS
from foveal.store.tables import Tables, with_key_columns


class Performance(Evidence):
    name, title, needs, version = "classification", "Metrics", (NETWORK, LABELS), 5
    question, purpose = "accuracy", "Every metric, with its interval."
    tables = (
        *(CLASSIFICATION, CLASSIFICATION_FOLDS, CLASSIFICATION_REFIT),
        *(CURVES, CALIBRATION, CONFUSION, DELONG, OPERATING_POINTS),
    )

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, settings = results.model, results.model.options(AccuracySettings)
        for evaluation in model.evaluations:
            if (tested := evaluation.of(results.labeled)).empty:
                continue
            add = partial(tables.add, **evaluation.keys)
            overall, by_fold = _metrics(tested, model)
            add(CLASSIFICATION, overall)
            add(CLASSIFICATION_FOLDS, by_fold)
            if "threshold_refit" in tested and tested.threshold_refit.notna().all():
                refitted = tested.assign(predicted=tested.predicted_refit)
                add(CLASSIFICATION_REFIT, _metrics(refitted, model)[0])
            points = operating_points(
                tested, model.task, settings, draws=model.draws, seed=model.seed
            )
            add(OPERATING_POINTS, points, level="image")
            add(CURVES, curve_table(tested, model.task))
            add(CALIBRATION, calibration_table(tested, model.task))
            add(CONFUSION, confusion_table(tested, model.task))

    def tabulate_study(self, study: StudyResults, tables: Tables) -> None:
        tested: dict[str, dict[str, Tested]] = defaultdict(dict)
        for results in (r for r in study.models if not self.why_left_out(r.model)):
            for one in results.model.evaluations:
                tested[one.name][one.model] = results.model.task, one.of(results.labeled)
        for dataset, by_model in tested.items():
            tables.add(DELONG, delong_table(by_model), dataset=dataset)

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        return {"HISTORY": HISTORY, "patients": Patients(study)}

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.performance.figures import (
            agreement_figure,
            classification_figure,
            learning_figure,
        )

        for model, dataset in study.tested(CLASSIFICATION):
            rows, task = partial(study.table, model=model, dataset=dataset), study.task(model)
            if task.has_probabilities:
                figure = classification_figure(rows(CURVES), rows(CALIBRATION), rows(CONFUSION))
            else:
                metrics = rows(CLASSIFICATION).set_index("metric").value
                figure = agreement_figure(labeled(study, model, dataset), metrics, task.outputs[0])
            yield ("curves", model, dataset), figure
        for model, history in study.table(HISTORY).groupby("model"):
            yield ("learning", model), learning_figure(history, study.words.hits)

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if not study.task(model).has_probabilities:
            return "curves", (
                "Each dot is one prediction. About 95% of the errors lie between the dashed limits."
            )
        return "curves", (
            "ROC and precision curves have a line for each cross-validation or trained model. In "
            "the calibration plot, larger dots hold more images, and the dotted line is perfect. "
            "The confusion matrix counts the images by label and prediction."
        )

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        yield from metrics_views(study, model, dataset)
        yield thresholds_view(study, model, dataset)

    def study_views(self, study: StoredStudy) -> Iterator[View]:
        for dataset in study.table(CLASSIFICATION).dataset.unique():
            yield from comparison_views(study, dataset)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        tested = study.table(PREDICTIONS, model=model["name"])
        if (tested.groupby("round").fold.nunique() > 1).any():
            yield "The test predictions of a cross-validation's folds were pooled."
        if (tested.groupby("dataset")["round"].nunique() > 1).any():
            yield "Where a data set was tested several times, the metrics were averaged."

    def study_sentences(self, study: StoredStudy) -> Iterator[str]:
        metrics = set(study.table(CLASSIFICATION).metric)
        if "kappa_quadratic" in metrics:
            yield "Kappa had quadratic weights, and neighboring grades were one step apart."
        if "mae_guessing" in metrics:
            yield "The mean absolute error was compared with that of always answering the mean."
        if "auprc" in metrics:
            yield "The AUPRC was the average precision."
        if "n_patients" in study.table(CLASSIFICATION) and metrics:
            yield (
                "The metrics' intervals were formed from their bootstrap errors. For a bounded "
                "metric, each end also allowed for an unseen unit with the worst, or the best, "
                "result. For a share with one answer a unit, that gives Clopper and Pearson's "
                "interval."
            )
        if "calibration_slope" in metrics:
            yield (
                "The calibration slope came from a logistic regression of the labels on the "
                "log-odds, and the intercept from one with a slope of 1. Both had sandwich errors "
                f"over {Patients(study).units}."
            )
        if "ppv_at_prevalence" in metrics:
            yield "Predictive values at a prevalence came from the sensitivity and specificity."
        if len(study.table(OPERATING_POINTS)):
            yield (
                f"For the table of thresholds, the {Patients(study).units} were divided into "
                f"{FOLDS} parts, and each part was called by a threshold fitted on the others."
            )


def labeled(study: StoredStudy, model: str, dataset: str) -> pd.DataFrame:
    """Return the stored predictions behind a data set's metrics."""
    rows = study.table(PREDICTIONS, model=model)
    return rows[rows.dataset.isin(study.members(model, dataset)) & (rows.label != "")]


def _metrics(tested: pd.DataFrame, model: StudiedModel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the metrics over all folds, and those of each fold."""
    averaged = averaged_questions(model.task, tested)
    measure = partial(
        metrics_table, task=model.task, draws=model.draws, seed=model.seed, averaged=averaged
    )
    folds = tested.groupby("fold", sort=False)
    by_fold = pd.concat(with_key_columns(measure(rows), fold=fold) for fold, rows in folds)
    settings = model.options(AccuracySettings)
    overall = all_metrics(tested, model.task, settings, draws=model.draws, seed=model.seed)
    return overall.merge(across_folds(by_fold), how="left"), by_fold
