"""A clinic's pictures are a little blurred, dark or dusty. Does the model's accuracy survive it?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from foveal.edits.quality import CHANGES, Change
from foveal.evidence.base import Need
from foveal.evidence.design.patients import Patients
from foveal.evidence.editing import Drawing
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.probe_sample import ProbeSample
from foveal.evidence.robustness.tables import (
    FRAGILE,
    HOLDS,
    NOT_DRAWN,
    ROBUSTNESS,
    SCORES,
    UNDETERMINED,
    RobustnessSettings,
)
from foveal.evidence.robustness.verdict import (
    LARGE_FALL,
    TO_END,
    TOLERATED_FALL,
    certain_edits,
    costs,
)
from foveal.evidence.robustness.wording import TITLES
from foveal.evidence.rounds import FIRST_ROUND
from foveal.evidence.stored import StoredStudy
from foveal.report.figures import Figures
from foveal.report.view import View, counts, decimals, percents, under, verdicts, words
from foveal.report.wording import listed
from foveal.stats.arrays import Array
from foveal.store.tables import Tables
from foveal.tasks import Task

_WANTED = Need(
    lambda model: model.options(RobustnessSettings).robustness != 0,
    "trust.robustness is 0. Raise that setting.",
)
#: An edit that fitted a smaller share of the sample is for a kind of picture that has strayed in.
_STRAYS = 0.1
_TONES = {HOLDS: "good", UNDETERMINED: "mixed", FRAGILE: "bad"}
RULE = (
    f"A model is fragile under a change if either metric falls by over {LARGE_FALL:g} and the fall "
    "is significant, with Holm's correction over the changes. It holds if the 95% intervals of "
    f"both falls lie under {TOLERATED_FALL:g}, and its answers beat guessing by more than that."
)


class Robustness(Drawing):
    name, title, needs = "robustness", "Worse pictures", (*Drawing.needs, _WANTED)
    question, purpose = "robustness", "What do blur, exposure and the like cost?"
    tables, probe_tables, is_broad, version = (ROBUSTNESS,), (SCORES, NOT_DRAWN), True, 3

    def edits(self, model: StudiedModel, row: int) -> Sequence[Change]:
        return CHANGES

    def sample(self, model: StudiedModel) -> Array:
        size = model.options(RobustnessSettings).robustness
        return model.sample(size or 4 * model.options(ProbeSample).sample)

    def shown(self, model: StudiedModel) -> dict[int, list[str]]:
        return {row: list(TITLES) for row in model.sample(1).tolist()}

    def certain(
        self, model: StudiedModel, scores: pd.DataFrame, predictions: Mapping[str, pd.DataFrame]
    ) -> Iterator[str]:
        before, changed = _by_edit(scores, predictions, model.task)
        yield from certain_edits(before, changed, model.task, draws=model.draws, seed=model.seed)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        return 10

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, scores = results.model, self.stored(results, SCORES)
        predictions = {fold.fold: fold.predictions for fold in results.folds}
        for evaluation in model.evaluations:
            before, changed = _by_edit(evaluation.of(scores), predictions, model.task)
            changed = {edit: own for edit, own in changed.items() if _is_usual(own, before)}
            rows = costs(before, changed, model.task, draws=model.draws, seed=model.seed)
            shown = before.picture.ne("").idxmax()
            pictures = {edit: own.picture.get(shown, "") for edit, own in changed.items()}
            rows = rows.assign(picture=rows.edit.map(pictures), original=before.picture[shown])
            tables.add(ROBUSTNESS, rows[list(ROBUSTNESS.columns)[2:]], **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(ROBUSTNESS, model=model, dataset=dataset)
        edits, measured = rows.drop_duplicates("edit"), rows[rows.metric != ""]
        columns = [words("Change to the picture", edits.edit.map(TITLES))]
        columns += [counts("Images", edits.n), percents("Answers changed", edits.flipped, digits=0)]
        for metric, own in measured.groupby("metric", sort=False):
            own = own.set_index("edit").reindex(edits.edit)
            change = decimals("Changed by", own.change, own.low, own.high)
            columns += under(METRIC_NAMES[metric], decimals("As it is", own.before), change)
        if len(measured):
            columns.append(verdicts("Holds?", edits.verdict, _TONES))
        yield View(
            "What mild changes to the pictures cost", columns, remark=RULE if len(measured) else ""
        )

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.robustness.figure import robustness_figure

        for model, dataset in study.tested(ROBUSTNESS):
            rows = study.table(ROBUSTNESS, model=model, dataset=dataset)
            yield (self.name, model, dataset), robustness_figure(rows, study.root)

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if (rows := study.table(ROBUSTNESS, model=model, dataset=dataset)).empty:
            return None
        most = "up to " if rows.n_patients.nunique() > 1 else ""
        count = f"{most}{rows.n_patients.max()} {Patients(study).word(model, dataset)}"
        caption = f"Each change, shown on one picture, and what it does over {count}."
        if any(rows.metric):
            caption += " The model holds where both 95% intervals lie right of the dashed line."
        return self.name, f"{caption} The changed pictures are synthetic."

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        rows = study.table(ROBUSTNESS, model=model["name"])
        tried = set(rows.edit)
        count = sum(
            rows.n[rows.dataset == dataset].max()
            for name, dataset in study.tested(ROBUSTNESS)
            if name == model["name"]
        )
        yield f"For robustness, {count} original images were changed mildly and scored again."
        for kind, pictures in (("photograph", "photographs"), ("b-scan", "B-scans")):
            own = [change for change in CHANGES if change.kind == kind]
            if all(change.name in tried for change in own):
                said = listed(f"{change.name} ({change.description})" for change in own)
                yield f"The changes to {pictures} were {said}."
        if metrics := [METRIC_NAMES[name] for name in rows.metric.unique() if name]:
            names = listed(name if name.isupper() else name.lower() for name in metrics)
            yield f"We compared the {names} before and after, resampling patients. {RULE}"
        if metrics and model["trust"].get("stop_early"):
            yield (
                f"From {FIRST_ROUND} patients on, a change got no more of them once its "
                f"{TO_END:.0%} intervals showed that it held, or a fall of over {LARGE_FALL:g}."
            )


def _by_edit(
    scores: pd.DataFrame, predictions: Mapping[str, pd.DataFrame], task: Task
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Return the predictions for the pictures as they are, and those after each edit."""
    folds = scores.groupby("fold", sort=False)
    every = pd.concat(predictions_of(own, predictions[str(fold)], task) for fold, own in folds)
    changed = {str(edit): own for edit, own in every.groupby("edit", sort=False)}
    return changed.pop(""), changed


def _is_usual(changed: pd.DataFrame, before: pd.DataFrame) -> bool:
    """Tell whether an edit is for the data set's own kind of picture. It may have ended early."""
    return len(changed) > _STRAYS * len(before) or len(changed) >= FIRST_ROUND


def predictions_of(scores: pd.DataFrame, tested: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return a fold's predictions for each edit, at its own thresholds, indexed by row.

    The stage stores each picture's targets together and in order.
    """
    pictures = scores[scores.target == task.target_names[0]]
    chances = scores.probability.to_numpy().reshape(len(pictures), -1)
    about = tested.loc[pictures.row]
    rows = about[["dataset", "patient", "label"]].assign(
        edit=pictures.edit.to_numpy(),
        picture=pictures.picture.to_numpy(),
        predicted=np.asarray(task.predict(chances, about.get("threshold"))),
    )
    return rows.assign(**dict(zip(task.columns, chances.T, strict=False)))
