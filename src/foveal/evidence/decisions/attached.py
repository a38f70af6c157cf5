"""Read the decision study that is attached to a model, and check that it is about that model."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.evidence.ratings.attached import rows_by_name
from foveal.rating.decisions.long_table import all_classes, read_answers
from foveal.rating.decisions.scores import with_checked_scores
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.records import ADVICE, MAP, UNAIDED
from foveal.report.wording import listed
from foveal.spelling import spelled_like, spelling_key
from foveal.tasks import Task

OTHER_MODEL = "other model"


def attached_decisions(source: Path, model: str, task: Task) -> DecisionStudy:
    answers = read_answers(source, task.outputs)
    if others := sorted(set(spelled_like(answers.model.unique(), [model])) - {"", model}):
        raise FovealError(
            f"{source} has the advice of '{others[0]}', not of '{model}'. Put decisions under "
            "that model's own [[models]]."
        )
    classes = all_classes(answers)
    is_known = spelled_like([task.positive], classes)[0] in classes and not answers.positive.any()
    study = DecisionStudy.of(answers, DecisionSettings(), task.positive if is_known else "")
    if unknown := [arm for arm in study.arms if arm not in study.roles.values()]:
        raise FovealError(
            f"{source} has the arm '{unknown[0]}'. To attach a study, name its arms "
            f"{listed([UNAIDED, ADVICE, MAP])}. `foveal analyze` takes any names."
        )
    with_checked_scores(study)  # to stop before the run starts
    return study


def provenance(study: DecisionStudy) -> str:
    """Return a sentence that changes with any answer, so that a rerun makes the tables again."""
    digest = fingerprint(study.answers.to_csv(index=False), study.positive)[:12]
    return f"The decision study had {len(study.answers):,} rows, with the fingerprint {digest}."


def with_known_patients(study: DecisionStudy, images: pd.DataFrame) -> DecisionStudy:
    """Give a table without patients those of the run's images."""
    if study.answers.patient.any():
        return study
    known = {name: images.patient[row] for name, row in rows_by_name(images).items()}
    cases = study.cases
    patients = [known.get(name, "") for name in spelled_like(cases, list(known))]
    found = study.answers.case.map(dict(zip(cases, patients, strict=True)))
    return replace(study, answers=study.answers.assign(patient=found))


def mismatches(study: DecisionStudy, model: str, predictions: pd.DataFrame) -> dict[str, str]:
    """Say, by topic, where the advice cannot be shown to be this model's."""
    names = pd.concat([predictions.dataset + "/" + predictions.image, predictions.image])
    calls = pd.concat([predictions.predicted] * 2).astype(str).map(spelling_key)
    known = set(zip(names, calls, strict=True))
    rows = study.answers[["case", "advice"]].drop_duplicates()
    rows = rows.assign(case=spelled_like(rows.case, list(names)))
    total, is_tested, warnings = rows.case.nunique(), rows.case.isin(names), {}
    if unknown := rows.case[~is_tested].nunique():
        warnings["advice"] = (
            f"{unknown} of the decision study's {total} cases are no tested images of {model}. "
            "So Foveal cannot check that their advice came from this model."
        )
    advised = rows[is_tested & (rows.advice != "")]
    other = {
        case for case, advice in advised.to_numpy() if (case, spelling_key(advice)) not in known
    }
    if other and calls.any():
        warnings[OTHER_MODEL] = (
            f"On {len(other)} of the decision study's {total} cases, the advice is not what "
            f"{model} predicts now. The study may be about an earlier version of the model."
        )
    return warnings
