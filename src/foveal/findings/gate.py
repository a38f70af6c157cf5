"""The user's requirements, held against every model on every data set. A build can fail on them."""

import math
from collections.abc import Iterator, Mapping

from foveal.errors import FovealError, suggest
from foveal.evidence.performance.by_task import metric_names
from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.findings.decide import FINDINGS, QUESTIONS
from foveal.findings.facts import Facts
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.requirements import (
    ERRORS,
    OF_EACH,
    OF_RANKING,
    Judged,
    judge,
    level_and_metric,
    metric_requirements,
)
from foveal.findings.scores import Scores
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES
from foveal.store.columns import text
from foveal.store.common_columns import DATASET, MODEL
from foveal.store.tables import Table
from foveal.tasks import Task
from foveal.tasks.labels import ALL_CLASSES

REQUIREMENTS = Table(
    "requirements",
    "model, data set, requirement that the user gave, and class that it concerns",
    *(MODEL, DATASET, text("requirement", "As in `sensitivity=0.85`, or `default accuracy`")),
    text("met", "`yes`, `no`, `unclear` or `not-tested`. Only `yes` passes"),
    text("sentence", "What was found, and what would settle it"),
)
#: A model whose report calls it inaccurate passes no build, whatever else was required.
DEFAULT = "default accuracy"
#: The exit status of a run that ends well, but with a requirement that is not clearly met.
NOT_PASSED = 3
_UP_TO_ONE = (
    *(*OF_EACH, "auroc", "auprc", "accuracy", "balanced_accuracy", "brier"),
    *("kappa_quadratic", "correlation", "mae_gain", "r2"),
)
_METRICS = tuple(dict.fromkeys([*_UP_TO_ONE, *ERRORS]))
_ANSWERS = {YES: YES, "true": YES, NO: NO, "false": NO}
_HEADINGS = {NO: "Failed", UNCLEAR: "Unclear", NOT_TESTED: "Not tested"}


def read_requirements(given: Mapping[str, object]) -> dict[str, float | str]:
    """Return each metric with its bar, and each question with "yes" or "no"."""
    if not isinstance(given, Mapping):
        raise FovealError('require needs names with values, as in {"sensitivity": 0.85}.')
    questions, read = [one.name for one in QUESTIONS], dict[str, float | str]()
    for key, value in given.items():
        name, colon, target = (part.strip() for part in str(key).partition(":"))
        name, word = name.lower().replace("-", "_"), str(value).strip().lower()
        metric = level_and_metric(name)[1]
        if metric not in _METRICS and name not in questions:
            hint = suggest(name, list(dict.fromkeys([*_METRICS, *questions])))
            raise FovealError(f"'{key}' is no metric or question that can be required. {hint}")
        if name in questions and word in _ANSWERS and not colon:
            read[name] = _ANSWERS[word]
        elif metric in _METRICS:
            read[f"{name}:{target}" if target else name] = _bar(metric, value)
        else:
            raise FovealError(f"The required {key} is '{value}'. Write {name}=yes or {name}=no.")
    return read


def _bar(metric: str, value: object) -> float:
    written = str(value).strip()
    try:
        bar = float(written[:-1]) / 100 if written.endswith("%") else float(written)
    except ValueError:
        bar = math.nan
    if metric in _UP_TO_ONE and not 0 <= bar < 1:
        raise FovealError(
            f"The required {metric} is {value}. Give a number from 0 to under 1, such as 0.85."
        )
    if not 0 <= bar < math.inf:
        raise FovealError(f"The required {metric} is {value}. Give the largest error to accept.")
    return bar


def check_requirements(require: Mapping[str, float | str], task: Task) -> None:
    """Stop at a metric that this kind of label does not have, or at an unknown class."""
    names = [pair for pair in metric_names(task) if pair[1] in _METRICS]
    for one in metric_requirements(require):
        if one.metric not in (known := list(dict.fromkeys(metric for _, metric in names))):
            raise FovealError(
                f"require: these labels have no {one.metric}. Use {', '.join(known)}."
            )
        target = task.target_named(one.target, "require") if one.target else ALL_CLASSES
        if one.target and (target, one.metric) not in names:
            raise FovealError(f"require: {one.metric} is over all labels. Remove ':{one.target}'.")


def requirement_rows(study: StoredStudy) -> Iterator[dict[str, str]]:
    require = study.settings.get("require", {})
    for model in (one["name"] for one in study.settings["models"]):
        tested = study.table(EVALUATIONS, model=model).query("role != 'part'").dataset
        for key, wanted in require.items():
            keys = {"model": model, "dataset": "", "requirement": f"{key}={wanted}"}
            if tested.empty:
                yield keys | {"met": NOT_TESTED, "sentence": "No image was left to test it on."}
            for dataset in tested:
                for met, sentence in _held(key, wanted, Facts(study, model, dataset)):
                    yield keys | {"dataset": dataset, "met": met, "sentence": sentence}
        for dataset in tested if require and not isinstance(require.get("accuracy"), str) else ():
            if sentence := _fails_a_default(Accuracy(Facts(study, model, dataset)), require):
                keys = {"model": model, "dataset": dataset, "requirement": DEFAULT}
                yield keys | {"met": NO, "sentence": sentence}


def _fails_a_default(accuracy: Accuracy, require: Mapping[str, float | str]) -> str:
    """Say why the answer on accuracy is no, unless a requirement of the user's already fails."""
    own = metric_requirements(require)
    if accuracy.rule.answer != NO or any(one.requirement in own for one in accuracy.failed):
        return ""
    if accuracy.rule.name == "misses-most":
        return f"{accuracy.finding().certainty} To accept that, require a lower sensitivity."
    if accuracy.rule.name not in ("wrong-threshold", "falls-short"):
        return accuracy.finding().headline
    metric = accuracy.deciding.requirement.metric
    return f"{accuracy.finding().certainty} To accept that, require a lower {metric}."


def _held(key: str, wanted: float | str, facts: Facts) -> Iterator[tuple[str, str]]:
    if not isinstance(wanted, str):
        required = metric_requirements({key: wanted})
        judged = list(judge(required, facts.scores))
        yield from ((one.answer, _found(one)) for one in judged)
        # The other sets of a pool could make up for one on which the model fails.
        for part in facts.study.members(facts.model, facts.dataset):
            if part != facts.dataset:
                for one in judge(required, Scores(facts.study, facts.model, part)):
                    if one.answer == NO:
                        yield NO, f"On {part} alone, its {one.name} is {one.score.in_full}."
        if not judged:
            yield NOT_TESTED, "None of its classes is a disease. Name one after a colon."
    elif (rows := facts.table(FINDINGS, question=key)).empty:
        yield NOT_TESTED, "The question was not answered."
    else:
        row = rows.iloc[0]
        answer = YES if row.rule == "recommended" else row.answer
        met = answer if answer not in (YES, NO) else YES if answer == wanted else NO
        yield met, row.headline if met in (YES, NO) else f"{row.headline} {row.next_step}".strip()


def _found(one: Judged) -> str:
    if one.lacks_sides:
        return "No image says which eye it shows. Add a column eye to the manifest."
    if one.answer == NOT_TESTED:
        return f"The labels of these images give no {one.name}."
    near = one.scores.threshold if one.score.metric not in OF_RANKING else ""
    at = f", at a threshold near {near}" if near else ""
    found = f"Its {one.name} is {one.score.in_full}{at}."
    if one.scores.passes_over_a_fit and one.score.metric not in OF_RANKING:
        found += " That is at the model's own threshold."
        if one.answer != YES:
            found += " To judge one that is fitted, set fit_threshold = true under [accuracy]."
    if one.answer != UNCLEAR:
        return found
    if math.isinf(needed := one.patients_needed):
        return f"{found} That is too near the requirement for more {one.scores.patients} to settle."
    return f"{found} About {needed:,.0f} {one.scores.patients} in all would settle it."


def passed(study: StoredStudy) -> bool:
    """Say whether every requirement is clearly met. Where none was given, the defaults count."""
    if study.settings.get("require"):
        return bool(len(rows := study.table(REQUIREMENTS)) and (rows.met == YES).all())
    tested = study.table(EVALUATIONS).query("role != 'part'")
    pairs = zip(tested.model, tested.dataset, strict=True)
    return {Accuracy(Facts(study, *pair)).rule.answer for pair in pairs} == {YES}


def gate_text(study: StoredStudy) -> str:
    """Name each requirement that is not clearly met. Without requirements, it is empty."""
    if (rows := study.table(REQUIREMENTS)).empty:
        return ""
    if passed(study):
        return f"Passed. Clearly met on every data set: {', '.join(rows.requirement.unique())}."
    lines = ["Not passed."]
    for row in rows[rows.met != YES].itertuples():
        where = f"{row.model} on {row.dataset}" if row.dataset else row.model
        lines.append(f"  {_HEADINGS[row.met]}: {row.requirement}, for {where}. {row.sentence}")
    return "\n".join(lines)
