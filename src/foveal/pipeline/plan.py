"""All that is decided about each model before any work: its task, its card and its folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from foveal.config.settings import ModelSettings, Study
from foveal.data.cohort import Cohort, Note
from foveal.data.cohort.subgroups import subgroups
from foveal.data.folds import Fold
from foveal.edits.signs.registry import SIGNS
from foveal.errors import FovealError, collecting, prefixing
from foveal.evidence.decisions.attached import attached_decisions
from foveal.evidence.inputs import POOLED, StudiedModel
from foveal.evidence.ratings.attached import attached_ratings
from foveal.evidence.signs.sample import expectation_of
from foveal.findings.gate import check_requirements
from foveal.ingest.gather import gather
from foveal.ingest.listing import Listing
from foveal.models.card import ModelCard
from foveal.models.needs import left_out_sentences
from foveal.options import Options
from foveal.pipeline.model_task import (
    require_known_labels,
    require_several_labels,
    task_of_model,
    unmatched_findings,
)
from foveal.pipeline.origins import Origin, origin_of
from foveal.pipeline.remedies import (
    balanced_levels,
    independent_weights,
    remedy_notes,
    remedy_of,
    training_classes,
)
from foveal.private import private
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.tasks import Classes, Task

if TYPE_CHECKING:
    from foveal.models.in_memory import ModelInMemory


@dataclass(frozen=True)
class FromPython:
    """What a study from `foveal.audit` has in place of a manifest and a checkpoint."""

    listing: Listing | None = None
    model: "ModelInMemory | None" = None


FROM_FILES = FromPython()


@dataclass(frozen=True)
class Plan(StudiedModel):
    """The model as evidence knows it, and what the stages need to make it."""

    settings: ModelSettings
    origin: Origin
    card: ModelCard
    #: What settling its folds brought up: a sentence for each topic.
    split_facts: Mapping[str, str] = field(default_factory=dict)
    #: Each image's group in the column `training.balance_within`, if there is one.
    levels: pd.Series = field(default_factory=pd.Series)

    def training_weights(self, fold: Fold) -> Array | None:
        if self.levels.empty:
            return None
        return independent_weights(self.levels[fold.train], training_classes(self, fold)).to_numpy()


@dataclass
class Planned:
    """The plans, and the problems and warnings that planning brought up."""

    plans: list[Plan] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def gather_and_plan(
    study: Study, reporter: Reporter, *, to_run: bool = False, given: FromPython = FROM_FILES
) -> tuple[Cohort, Planned]:
    """Gather the cohort, and plan each model.

    Only plans that are `to_run` look into the networks, which takes torch.
    """
    classes = [name for model in study.models for name in model.classes]
    cohort = gather(study.datasets, study.task.task, study.task.label, given.listing, classes)
    for _, guess in cohort.guesses:
        reporter.say(guess)
    planned = make_plans(study, cohort, to_run=to_run, given=given)
    for plan in planned.plans:
        for sentence in left_out_sentences(plan.methods_left_out):
            reporter.say(f"Model '{plan.name}': {sentence}")
    return cohort, planned


def make_plans(
    study: Study, cohort: Cohort, *, to_run: bool = False, given: FromPython = FROM_FILES
) -> Planned:
    planned = Planned(problems=list(study.anatomy.problems(cohort.structures)))
    groups = pd.DataFrame(index=cohort.images.index)
    with collecting(planned.problems):
        groups, left_out = subgroups(cohort.records, study.subgroups)
        planned.notes += [("subgroups", note) for note in left_out]
    for model in study.models:
        with collecting(planned.problems):
            images = cohort.of(model.datasets)
            images = images[~images.external] if model.splits.external == "none" else images
            origin = origin_of(model, given.model)
            if origin.trains and model.splits.scheme == "external" and not images.external.any():
                planned.notes.append(
                    (model.name, "Left out, because the study has no external data set.")
                )
                continue
            images = origin.with_own_splits(images, cohort)
            planned.plans.append(plan := _plan(origin, images, groups, cohort, study, to_run))
            expectation_of(plan).check(SIGNS)
            planned.notes += [(model.name, note) for note in _warnings(plan, cohort)]
    if not planned.problems and not any(len(plan.tested) for plan in planned.plans):
        planned.problems.append(
            "No image is left to test on. Add an external data set or rows whose split is 'test', "
            "or set splits.scheme to 'cross-validation'."
        )
    planned.problems = list(dict.fromkeys(planned.problems))
    return planned


def _plan(
    origin: Origin,
    images: pd.DataFrame,
    groups: pd.DataFrame,
    cohort: Cohort,
    study: Study,
    to_run: bool,
) -> Plan:
    model, learned = origin.settings, origin.learns_from(images)
    if learned.empty:
        raise FovealError(f"Model '{model.name}' has no image to train on. Add internal ones.")
    _require_labels(origin, images, cohort)
    labels = learned.label[learned.label != ""]
    card = origin.card(cohort.task.to_learn(labels), synthetic=study.synthetic)
    if origin.has_network or len(labels):
        task = task_of_model(cohort.task, card, labels, model)
    else:  # given maps of images without labels: no output is known, and none is needed
        task = Classes().to_learn(labels)
    recipe = model.training.for_task(task)
    origin.settings = model = origin.settings.model_copy(update={"training": recipe})
    thresholds = dict(zip(task.outputs, card.thresholds.values(), strict=False))
    card = card.with_task(task).model_copy(update={"thresholds": thresholds})
    if origin.trains:
        if len(ranges := {cohort.records[row].pixel_range for row in learned.index}) == 1:
            card = card.model_copy(update={"pixel_range": ranges.pop()})
        require_several_labels(task, images, cohort)
    require_known_labels(task, images, cohort, model.name)
    folds, ratings, gflops = origin.folds(images, cohort, study.seed), pd.DataFrame(), 0.0
    if origin.has_network and (to_run or model.ratings):  # ratings name methods with their layers
        with prefixing(f"Model '{model.name}': "):
            gflops = _look_into(origin, card, task, study.preset)
        model = origin.settings
    if model.ratings:
        controls = [entry.key or entry.name for entry in model.heatmaps.controls]
        known = origin.methods(sorted(cohort.given_maps(images.index))) + controls
        ratings = attached_ratings(model.ratings, model.ratings_scale, model.name, images, known)
    decisions = attached_decisions(model.decisions, model.name, task) if model.decisions else None
    levels = (
        balanced_levels(model, cohort.records, study.subgroups) if origin.trains else pd.Series()
    )
    plan = Plan(
        name=model.name,
        task=task,
        images=images,
        folds=folds,
        has_network=origin.has_network,
        gives=origin.gives,
        methods_left_out=origin.left_out,
        ratings=ratings,
        decisions=decisions,
        sections=tuple(part for _, part in (*model, *study) if isinstance(part, Options)),
        seed=study.seed,
        draws=study.bootstrap_draws,
        gflops=gflops,
        subgroups=groups,
        guided=card.guided,
        remedy=remedy_of(model, study.models),
        settings=model,
        origin=origin,
        card=card,
        levels=levels,
    )
    check_threshold(plan)
    check_requirements(study.require, task)
    study.accuracy.prevalences(task)
    if origin.has_network and model.heatmaps.target not in ("predicted", "label"):
        task.target_named(model.heatmaps.target)
    if [evaluation.name for evaluation in plan.evaluations].count(POOLED) > 1:
        raise FovealError(
            f"Rename the data set '{POOLED}'. Foveal gives that name to all internal ones together."
        )
    return plan


def _require_labels(origin: Origin, images: pd.DataFrame, cohort: Cohort) -> None:
    lacking = images[images.label == ""]
    if origin.trains and len(internal := lacking.source[~lacking.external]):
        raise FovealError(
            f"{cohort.unlabeled[internal.iloc[0]]} Training needs labels. Images without them can "
            "be an external data set, or be tested with a trained model as checkpoint."
        )
    if origin.has_network and len(lacking) and origin.settings.heatmaps.target == "label":
        raise FovealError(
            f"heatmaps.target is 'label', but {lacking.source.iloc[0]} has no labels. Set it to "
            "'predicted'."
        )


def _look_into(origin: Origin, card: ModelCard, task: Task, preset: str) -> float:
    """Name the finer layer, fit the methods to the network, and return its cost."""
    from foveal.pipeline.possible_methods import names_methods, possible_with

    model, gflops = origin.settings, 0.0
    is_named, skeleton = names_methods(model.heatmaps, preset), cache(lambda: origin.skeleton(card))
    if model.trust.sample or model.heatmaps.asks_for_finer:
        gflops, finer = skeleton().cost_and_finer_layer(card.preprocessing.shape)
        origin.settings = model.with_finer(finer)
    if not origin.trains:
        network = skeleton().with_card(card).using(task)
        origin.settings, origin.gives, origin.left_out = possible_with(
            network, origin.settings, named=is_named
        )
    return gflops


def check_threshold(plan: Plan) -> None:
    model, rule = plan.settings, plan.settings.threshold if plan.has_network else "argmax"
    if plan.task.kind != Classes.kind:
        return
    if rule == "youden" and not plan.card.thresholds:
        for fold in plan.folds:
            if plan.images.label_group[fold.validation].nunique() < 2:
                raise FovealError(
                    f"Model '{model.name}': Youden's threshold needs validation images of both "
                    "classes. List them with splits.scheme = 'manifest', or set threshold to a "
                    "number or to 'argmax'."
                )
    needed = rule != "argmax" or (plan.has_network and model.heatmaps.target == "positive")
    if (model.positive_class or needed) and not plan.task.positive:
        raise FovealError(
            f"Model '{model.name}' has the classes {', '.join(plan.task.outputs)}. A threshold "
            "or a positive target needs two classes, with the disease named as positive_class. For "
            "more, set threshold = 'argmax' and heatmaps.target = 'predicted'."
        )


def _warnings(plan: Plan, cohort: Cohort) -> list[str]:
    model, listed = plan.settings, plan.images.split.isin(["train", "validation", "test"])
    learned = len(plan.folds[0].train) + len(plan.folds[0].validation)
    own = []
    if plan.origin.trains and listed.any() and model.splits.scheme != "manifest":
        own.append(
            "The data's own splits are not used. To keep them, set splits.scheme = 'manifest'."
        )
    if learned and not plan.origin.trains:
        own.append(
            f"Only the test split is tested. {learned} train and validation images are left out."
        )
    if model.splits.scheme == "permutations" and model.splits.folds != 3:
        own.append("splits.folds is not used: permutations always have three subsets.")
    if len(plan.ratings) and plan.ratings.synthetic.any():
        own.append("The attached ratings are of synthetic data.")
    if plan.decisions and plan.decisions.is_synthetic:
        own.append("The attached decisions are synthetic.")
    if plan.tested.empty:
        own.append("Trained and saved, but no image is left to test it on.")
    own += plan.origin.warnings(cohort.given_maps(plan.images.index))
    own += unmatched_findings(plan.task)
    own += remedy_notes(plan, model, plan.levels) if plan.origin.trains else []
    own += [
        f"The model's accuracy is not measured on {private(source)}, which has no labels: "
        f"{private(cohort.unlabeled[source])}"
        for source in plan.tested.source[plan.tested.label == ""].unique()
    ]
    if not plan.has_network and any(plan.images.label):
        calls = [cohort.records[row].predicted for row in plan.tested.index]
        own += plan.task.prediction_warnings(calls)
    return own
