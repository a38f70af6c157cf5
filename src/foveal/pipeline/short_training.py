"""Settle how long each model trains, once the sizes of its folds are known."""

from dataclasses import replace
from pathlib import Path

from foveal.pipeline.plan import Plan, Planned
from foveal.store.file_names import stage_path
from foveal.training.history import EPOCHS


def with_short_training(planned: Planned, out: Path) -> Planned:
    """Apply `training.short_from`, so that the later stages see only the values that are used.

    A folder that holds a model of the full length keeps that length for all. So nothing is trained
    again, and a remedy trains as long as the model that it is compared with.
    """
    may_shorten = [plan for plan in planned.plans if plan.settings.training.short_from]
    is_kept = any(_was_trained_in_full(plan, out) for plan in may_shorten)
    return replace(planned, plans=[_settled(plan, is_kept=is_kept) for plan in planned.plans])


def _settled(plan: Plan, *, is_kept: bool) -> Plan:
    recipe = plan.settings.training
    if not recipe.short_from:
        return plan
    if not is_kept and min(len(fold.train) for fold in plan.folds) >= recipe.short_from:
        recipe = recipe.shortened()
    recipe = recipe.model_copy(update={"short_from": 0})
    return replace(plan, settings=plan.settings.model_copy(update={"training": recipe}))


def _was_trained_in_full(plan: Plan, out: Path) -> bool:
    histories = stage_path(out, f"models/{plan.name}").glob(f"fold-*/{EPOCHS}")
    return any(len(EPOCHS.read(file.parent)) == plan.settings.training.epochs for file in histories)
