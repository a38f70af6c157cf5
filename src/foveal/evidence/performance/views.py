"""The tables of metrics: each model's own, and those that set the models side by side."""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.design.patients import Patients
from foveal.evidence.performance.by_task import MAIN_METRICS
from foveal.evidence.performance.metrics import CLASSIFICATION, CLASSIFICATION_REFIT, METRIC_NAMES
from foveal.evidence.performance.operating_points import OPERATING_POINTS, SHARES
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.report.view import (
    Cell,
    Column,
    View,
    decimals,
    estimates,
    formatted,
    percents,
    pivoted,
    words,
)
from foveal.report.wording import MISSING, decimal
from foveal.stats.thresholds import BALANCED
from foveal.tasks.labels import ALL_CLASSES

_OF_TWO_CLASSES = "auroc", "auprc", "accuracy", "sensitivity", "specificity", "ppv", "npv", "brier"
#: By the kind of label: the heading of the first column, and what each row is.
_ROWS = {
    "classes": ("Class", "class against all others"),
    "ordinal": ("Cut", "cut between the grades"),
    "multilabel": ("Finding", "finding"),
}
_DEFAULT_RULES = {
    "classes": "the likeliest class",
    "multilabel": "means over the findings; threshold 0.5",
}
_OVER_FOLDS = (
    "The mean over folds; in brackets, the mean of the folds' bootstrap standard errors; below, a "
    "t interval across folds. Folds share images, so that interval can be too narrow."
)


def metrics_views(study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
    rows = study.table(CLASSIFICATION, model=model, dataset=dataset)
    is_for_use = rows.metric.str.contains("calibration_|_at_")
    firsts, by_metric = pivoted(rows[~is_for_use], ["class"], "metric")
    heading, each = _ROWS.get(study.task(model).kind, ("Class", ""))
    positive = study.model(model)["positive_class"]
    note = (
        f"Each row is one {each}. In the row 'all', AUROC and AUPRC are unweighted means of those "
        "rows, so they can differ from any one row's."
    )
    yield View(
        "Every metric",
        [words(heading, firsts["class"]), *estimates(by_metric, METRIC_NAMES)],
        remark="With 95% intervals." + (f" The positive class is {positive}." if positive else ""),
        note=note if each else "",
        folded=bool(positive) or len(firsts) == 1,
    )
    rows = rows[is_for_use & ((rows["class"] == positive) | (not positive))].dropna(subset="value")
    firsts, by_metric = pivoted(rows, ["class"], "metric")
    named = AccuracySettings(**study.settings.get("accuracy", {})).prevalences(study.task(model))
    yield View(
        "Screening and calibration",
        [words(heading, firsts["class"]), *estimates(by_metric, METRIC_NAMES)],
        remark="With 95% intervals.",
        note=" ".join(f"The prevalence of {k} is taken as {100 * v:g}%." for k, v in named.items()),
        folded=not positive,
    )


def thresholds_view(study: StoredStudy, model: str, dataset: str) -> View:
    rows = study.table(OPERATING_POINTS, model=model, dataset=dataset)
    aims = (
        aim.capitalize() if aim == BALANCED else f"{100 * wanted:g}% {aim}"
        for aim, wanted in zip(rows.aim, rows.wanted, strict=True)
    )
    task = study.task(model)
    return View(
        "Thresholds",
        [
            words(_ROWS.get(task.kind, ("Class", ""))[0], rows["class"]),
            *(words("Level", rows.level), words("Aim", aims)),
            formatted("Threshold", lambda t: f"{t:.15g}" if t <= 1 else MISSING, rows.threshold),
            *(
                percents(name.capitalize(), rows[name], rows[f"{name}_low"], rows[f"{name}_high"])
                for name in SHARES
            ),
        ],
        remark="With 95% intervals. No case was called by a threshold that was fitted on it.",
        folded=True,
    )


def comparison_views(study: StoredStudy, dataset: str) -> Iterator[View]:
    tested = study.table(EVALUATIONS, dataset=dataset)
    first = tested.iloc[0]
    firsts, by_metric = pivoted(
        pd.concat(_main_metrics(study, tested)), ["model", "rule"], "metric"
    )
    models = words("Model", firsts.model).with_small(firsts.rule)
    role = "External" if first.role == "external" else "Internal"
    sample = Patients(study).counted(first.n, first.n_patients, first.model, dataset)
    remark = f"{role}, tested on {sample}."
    if first.positive:
        remark += f" The metrics are for the class {first.positive}."
    columns = [models, *estimates(by_metric, METRIC_NAMES)]
    yield View(f"Main metrics on {dataset}", columns, remark=remark, in_paper=len(firsts) > 1)
    if tested.n_folds.max() > 1:
        columns = [models, *(_over_folds(METRIC_NAMES[m], rows) for m, rows in by_metric.items())]
        folded = not study.settings["preset"].endswith("paper")
        title = "As the papers report it"
        yield View(title, columns, remark=_OVER_FOLDS, folded=folded, in_paper=False)


def _main_metrics(study: StoredStudy, tested: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield each model's rows of its positive class where it has one, else those over all classes.

    Their `rule` says how the scores became predictions.
    """
    task = study.task(tested.model.iloc[0])
    names = _OF_TWO_CLASSES if any(tested.positive) else MAIN_METRICS[task.kind]
    rules = {"argmax": _DEFAULT_RULES.get(task.kind, ""), "youden": "threshold from validation"}
    for model, dataset, positive in tested[["model", "dataset", "positive"]].to_numpy():
        threshold = study.model(model)["threshold"]
        for table, rule in (
            (CLASSIFICATION, rules.get(threshold, f"threshold {threshold}")),
            (CLASSIFICATION_REFIT, "threshold refitted on the other half"),
        ):
            for name in names:
                rows = study.table(table, model=model, dataset=dataset, metric=name)
                wanted = positive if positive in set(rows["class"]) else ALL_CLASSES
                if len(own := rows[rows["class"] == wanted]):
                    yield own.assign(rule=rule)


def _over_folds(heading: str, rows: pd.DataFrame) -> Column:
    means = decimals(heading, rows.fold_mean, rows.fold_low, rows.fold_high).cells
    pairs = zip(means, rows.fold_se, strict=True)
    return Column(heading, [Cell(f"{mean.text} ({decimal(se)})", mean.small) for mean, se in pairs])
