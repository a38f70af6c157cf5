"""Protect what a results folder already holds from the run that is about to write to it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from foveal.data.cohort import Cohort
from foveal.errors import FovealError
from foveal.findings.page import FOR_PAPER
from foveal.models.card import IN_MEMORY
from foveal.models.files import MODEL_FILE, read_card, weights_digest
from foveal.models.in_memory import ModelInMemory
from foveal.pipeline.graph import Graph
from foveal.pipeline.stages.models import InMemoryModel
from foveal.pipeline.stages.predictions import ModelPredictions
from foveal.private import private
from foveal.progress import Reporter
from foveal.report.key import KEY
from foveal.store import migrate
from foveal.store.described import COLUMNS
from foveal.store.folder import UNFINISHED, ResultsFolder, read_run

_RESULTS = ("tables", "gallery", *FOR_PAPER)
_BESIDE = "report.html", str(KEY), str(COLUMNS)
_FROM_A_MODEL = ("probes", "maps", "predictions")


def check_folder_for_audit(out: Path, model: ModelInMemory) -> None:
    """Refuse the folder of a run, also an interrupted one, and that of another model's audit."""
    if not read_run(out):
        return
    is_training = any(out.glob(f"{UNFINISHED}/*.ckpt")) or (out / "features").exists()
    if is_training or not all(backbone.startswith(IN_MEMORY) for backbone in _backbones(out)):
        raise FovealError(
            f"{out} holds a study of `foveal run`, and an audit would replace its work. "
            "Give another folder as out."
        )
    stored = {weights_digest(load_file(file)) for file in _model_files(out)}
    if stored and model.weights not in stored:
        raise FovealError(
            f"{out} holds the audit of a model with other weights. Give another folder as out, "
            "or delete that one if you no longer need it."
        )


def check_folder_for_run(out: Path, cohort: Cohort) -> None:
    """Refuse the folder of an audit, and that of a study which shares no file with this one."""
    if not (run := read_run(out)):
        return
    if any(backbone.startswith(IN_MEMORY) for backbone in _backbones(out)):
        raise FovealError(
            f"{out} holds the results of foveal.audit, and a run would replace them. "
            "Choose another --out."
        )
    if 0 < len(run.get("input_hashes", {})) == len(_lost_files(run, cohort)):
        raise FovealError(
            f"{out} holds a study of other images, and this run would replace it. Choose another "
            "--out, or delete that folder if you no longer need it."
        )


def adopt_models(folder: ResultsFolder, graph: Graph, cohort: Cohort) -> None:
    """Give today's stamp to each model of an earlier release that this run would only repeat."""
    earlier = migrate.EarlierModels(folder.root, cohort)
    for model in (fold.model for fold in graph.folds if fold.model.outdated()):
        guidance = model.plan.settings.training.guidance if model.plan.origin.trains else None
        masks = guidance.masks(cohort, model.fold.train, model.masks.anatomy) if guidance else []
        rows = [*model.fold.train, *model.fold.validation]
        pictures = (model.prepared.stored.pictures[row] for row in rows)
        inputs = model.inputs()[model.name]
        # A raised version says that all earlier models of that kind are wrong.
        if model.version == 1 and earlier.holds(model.path, inputs, pictures, masks):
            folder.adopt(model.name, model.digests[model.name])
        elif guidance:
            raise FovealError(f"Model '{model.plan.name}' needs training. {migrate.NO_GUIDANCE}")


def keep_replaced(folder: ResultsFolder, graph: Graph, cohort: Cohort, reporter: Reporter) -> None:
    """Copy away the models that this run will replace, and the results that it will not repeat."""
    run, folds = read_run(folder.root), graph.folds
    names = {fold.model.plan.name for fold in folds}
    # An audit's weights stay the same, so they need no copy.
    kept = {
        fold.model.name
        for fold in folds
        if isinstance(fold.model, InMemoryModel) or not fold.model.outdated()
    }
    stored = (stage for name in sorted(names) for stage in folder.stages_below(f"models/{name}"))
    models = [file for stage in stored if stage not in kept for file in folder.files_of(stage)]
    changed = list(_changed_in_memory(graph))
    earlier_names = {model["name"] for model in run.get("settings", {}).get("models", ())}
    if models or changed or earlier_names - names or _lost_files(run, cohort):
        results = [file for stage in _RESULTS for file in folder.files_of(stage)]
        results += [file for name in _BESIDE if (file := folder.root / name).is_file()]
        is_whole = folder.is_current("tables", run.get("stages", {}).get("tables", ""))
        if copy := folder.keep([*models, *results], run | {"complete": is_whole}):
            reporter.say(f"What this run replaces is kept in {private(copy)}.")
    for name in changed:
        # The predictions go last, so that an interruption here is noticed by the next call.
        for place in (UNFINISHED, *_RESULTS, *(f"{kind}/{name}" for kind in _FROM_A_MODEL)):
            for stage in folder.stages_below(place):
                folder.discard(stage)


def _changed_in_memory(graph: Graph) -> Iterator[str]:
    """Name each model in memory that no longer gives its stored predictions.

    No digest sees all that such a model depends on: it may read a global variable, for example.
    """
    for fold in graph.folds:
        stage = fold.predictions
        if not (isinstance(fold.model, InMemoryModel) and isinstance(stage, ModelPredictions)):
            continue
        if stage.path.exists() and not stage.repeats_stored_scores():
            yield stage.plan.name


def _lost_files(run: dict[str, Any], cohort: Cohort) -> list[str]:
    """Return the earlier run's files that this study has neither by their path nor by content."""
    hashes = set(cohort.hashes.values())
    changed = [path for path, own in run.get("input_hashes", {}).items() if own not in hashes]
    paths = {str(path.resolve()) for path in cohort.hashes} if changed else set()
    return [path for path in changed if path not in paths]


def _model_files(out: Path) -> list[Path]:
    return list(out.glob(f"models/*/fold-*/{MODEL_FILE}"))


def _backbones(out: Path) -> list[str]:
    """Return each stored model's backbone.

    An interrupted run has stored no settings yet, but its models say what they are.
    """
    models = read_run(out).get("settings", {}).get("models", ())
    cards = filter(None, map(read_card, _model_files(out)))
    return [model["backbone"] for model in models] + [card.architecture.backbone for card in cards]
