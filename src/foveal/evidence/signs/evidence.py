"""If the model sees glaucoma in the cup, then a larger cup raises its probability of glaucoma."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from foveal.edits.signs.registry import SIGNS as DRAWN
from foveal.edits.signs.sign import Sign
from foveal.evidence.base import Need
from foveal.evidence.editing import Drawing
from foveal.evidence.inputs import Evaluation, ModelResults, StudiedModel
from foveal.evidence.mask_source import overall
from foveal.evidence.rounds import EARLY, FIRST_ROUND
from foveal.evidence.signs.effects import SignEffects, by_sign
from foveal.evidence.signs.sample import SignSample, expectation_of
from foveal.evidence.signs.sentences import methods_sentences
from foveal.evidence.signs.settings import SignSettings
from foveal.evidence.signs.shown import main_rows, sign_views
from foveal.evidence.signs.tables import SCORED, SIGN_DOSES, SIGN_IMAGES, SIGNS, UNFIT
from foveal.evidence.signs.verdict import LEAST_EFFECT
from foveal.evidence.stored import StoredStudy
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.segmentation.names import lacking, standard_name
from foveal.stats.arrays import Array
from foveal.store.tables import Tables

#: So many eyes of each data set get every amount of a sign, and their pictures are kept.
_SHOWN = 12
_WANTED = Need(
    lambda model: model.options(SignSettings).patients > 0,
    "signs.patients is 0. Remove that setting.",
)
_ANATOMY = Need(
    lambda model: any(not lacking(sign.needs, model.structures) for sign in DRAWN.values()),
    "Signs are drawn around the disc of a photograph or the retina of a B-scan, and no tested "
    "image has a mask of either. Add a column mask_disc or mask_retina to the manifest.",
)


class Signs(Drawing):
    name, title, needs = "signs", "Drawn signs of disease", (*Drawing.needs, _WANTED, _ANATOMY)
    question, purpose = "signs", "Does the answer rise when a sign is drawn into the eye?"
    tables, probe_tables, version = (SIGNS, SIGN_DOSES, SIGN_IMAGES), (SCORED, UNFIT), 4

    def sample(self, model: StudiedModel) -> Array:
        return SignSample(model).in_order(list(model.once(_signs_by_row)))

    def edits(self, model: StudiedModel, row: int) -> list[Sign]:
        return [DRAWN[name] for name in model.once(_signs_by_row)[row]]

    def shown(self, model: StudiedModel) -> dict[int, list[str]]:
        return _signs_by_row(model, _SHOWN)

    def certain(
        self, model: StudiedModel, scores: pd.DataFrame, predictions: Mapping[str, pd.DataFrame]
    ) -> Iterator[str]:
        expectation = expectation_of(model)
        for name, own in _with_patients(by_sign(scores, expectation), model).groupby("sign"):
            if SignEffects(DRAWN[str(name)], own, expectation).is_certain:
                yield str(name)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        return 14

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model = results.model
        if SCORED not in results.folds[-1].probed:
            return
        scores = by_sign(self.stored(results, SCORED), expectation_of(model))
        tables.add(SIGN_IMAGES, scores[list(SIGN_IMAGES.columns)])
        scores = _with_patients(scores, model)
        unfit, sample = self.stored(results, UNFIT), SignSample(model)
        for evaluation in model.evaluations:
            for sign in DRAWN.values():
                drawn = evaluation.of(scores[scores.sign == sign.name])
                left_out = evaluation.of(unfit[unfit.edit == sign.name])
                if drawn.empty and left_out.empty:
                    continue
                effects = SignEffects(sign, drawn, expectation_of(model))
                about = _eyes(sign, sample, evaluation) | _left_out(sign, left_out, model)
                about["mask_source"] = _mask_source(sign, drawn["row"].unique(), results)
                tables.add(SIGNS, [row | about for row in effects.rows()], **evaluation.keys)
                tables.add(SIGN_DOSES, effects.doses(), **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(SIGNS, model=model, dataset=dataset)
        return sign_views(rows, study.task(model), study.words.unit)

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        return {"least_effect": LEAST_EFFECT}

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.signs.figures import dose_figure

        for model, dataset in study.tested(SIGN_DOSES):
            signs, doses = (study.table(t, model=model, dataset=dataset) for t in self.tables[:2])
            yield ("signs", model, dataset), dose_figure(signs, doses, study.words.unit)

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if main_rows(study.table(SIGNS, model=model, dataset=dataset)).empty:
            return None
        return "signs", (
            "How the model's score moves as each sign is drawn into real eyes (blue, with the 95% "
            "interval), and with shams that are no sign of disease (gray). Amounts between the "
            f"ends are drawn into the first {_SHOWN} eyes only. The edited pictures are synthetic."
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        rows = study.table(SIGNS, model=model["name"])
        yield from methods_sentences(rows, study.words.unit)
        if (rows.n_patients >= FIRST_ROUND).any() and model["trust"].get("stop_early"):
            yield (
                f"From {FIRST_ROUND} patients on, a sign got no more of them once {EARLY:.1%} "
                "intervals settled its verdicts."
            )


def _with_patients(scores: pd.DataFrame, model: StudiedModel) -> pd.DataFrame:
    return scores.assign(patient=model.images.group[scores["row"]].to_numpy())


def _signs_by_row(model: StudiedModel, most: int | None = None) -> dict[int, list[str]]:
    sample, signs = SignSample(model), dict[int, list[str]]()
    for sign in DRAWN.values():
        for row in sample.rows(sign, most):
            signs.setdefault(row, []).append(sign.name)
    return signs


def _eyes(sign: Sign, sample: SignSample, evaluation: Evaluation) -> dict[str, object]:
    eligible = evaluation.of(sample.eligible(sign))
    return {"eyes": min(eligible.eyes), "n_available": eligible.group.nunique()}


def _left_out(sign: Sign, unfit: pd.DataFrame, model: StudiedModel) -> dict[str, object]:
    """Count the eyes without the sign. If Foveal declined to mark an eye's anatomy, that is why."""
    reasons = []
    for row, reason in zip(unfit["row"], unfit.reason, strict=True):
        declined = model.automatic.declined.get(row, {}).items()
        own = (
            f"Foveal would not outline the {name}. {why}"
            for name, why in declined
            if standard_name(name) in sign.needs
        )
        reasons.append(next(own, reason))
    return {"n_left_out": len(reasons), "reason": max(reasons, key=reasons.count, default="")}


def _mask_source(sign: Sign, rows: Array, results: ModelResults) -> str:
    masks = results.prepared.masks
    sources = [
        masks.source(row, name)
        for row in rows
        for name in masks.positions.get(row, {})
        if standard_name(name) in sign.needs
    ]
    return overall(sources)
