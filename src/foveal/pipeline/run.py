"""Run a study from its data to its report."""

import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from foveal.config.settings import Study
from foveal.data.checks.survey import take_survey
from foveal.data.cohort import Note
from foveal.errors import collecting, raise_all
from foveal.evidence.probe_batch import probed_methods
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.stored import StoredStudy
from foveal.findings.page import discard_report, write_report
from foveal.heatmaps.selection import chosen_methods
from foveal.models.threads import sharing_cores
from foveal.pipeline.answers import in_order, show_answers
from foveal.pipeline.automatic import with_found_anatomy
from foveal.pipeline.batch_cluster import ClusterFile, started
from foveal.pipeline.check import DUPLICATES, write_guesses
from foveal.pipeline.cluster import connected, make_on_cluster
from foveal.pipeline.dry_run import dry_run
from foveal.pipeline.earlier_work import adopt_models, check_folder_for_run, keep_replaced
from foveal.pipeline.final_splits import with_final_splits
from foveal.pipeline.forecast import Forecast, forecast_of
from foveal.pipeline.graph import Graph
from foveal.pipeline.input_check.of_plans import check_planned_input
from foveal.pipeline.origins import origin_of
from foveal.pipeline.plan import FROM_FILES, FromPython, Plan, gather_and_plan
from foveal.pipeline.plugins import PLUGINS
from foveal.pipeline.reusing_memory import reusing_memory
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.images import CheckStage, ImageStages
from foveal.pipeline.stages.models import loaded, training_seed
from foveal.pipeline.stages.precision import forget_networks
from foveal.private import private
from foveal.progress import Reporter
from foveal.store import migrate
from foveal.store.described import describe_columns
from foveal.store.folder import UNFINISHED, ResultsFolder, claim, read_run


@reusing_memory()
def run_study(
    study: Study,
    out: Path,
    reporter: Reporter,
    *,
    scheduler: str | None = None,
    cluster: ClusterFile | None = None,
    threads: int | None = None,
    wait_minutes: float = 5,
    given: FromPython = FROM_FILES,
) -> StoredStudy:
    """Make what is missing or outdated in `out`, and keep the rest."""
    cohort, planned = gather_and_plan(study, reporter, to_run=True, given=given)
    as_planned = {plan.name: plan.settings for plan in planned.plans}
    for model in (as_planned.get(model.name, model) for model in study.models):
        with collecting(planned.problems):  # unknown methods and options
            chosen = chosen_methods(
                model.heatmaps, study.seed, with_network=origin_of(model).has_network
            )
            controls = IMAGE_CONTROLS if model.trust.sample else ()
            probed_methods(chosen, model.trust.skip, study.seed, controls)
    for plan in () if cohort.problems or planned.problems else planned.plans:
        with collecting(planned.problems), sharing_cores(threads):
            check_planned_input(plan, cohort, study.device)
    if cohort.problems or planned.problems:
        unreadable = take_survey(cohort, reporter).problems
        raise_all([*cohort.problems, *unreadable, *dict.fromkeys(planned.problems)])
    if not given.model:  # an audit checks its folder before it saves any image there
        check_folder_for_run(out, cohort)
    with sharing_cores(threads), ExitStack() as stack:
        stack.callback(forget_networks)
        client = stack.enter_context(connected(scheduler)) if scheduler else None
        folder = stack.enter_context(claim(out))
        if cluster:
            client = stack.enter_context(started(cluster, folder.scratch))
        migrate.note_models(folder.root, read_run(out))
        steps = [plan.card.preprocessing for plan in planned.plans]
        images = ImageStages(folder, cohort, steps, study.anatomy, study.keeps_white_borders)
        images.make(reporter)
        planned = with_final_splits(planned, cohort, DUPLICATES.read(images.check.path), out)
        first = Graph(study, planned, images)
        adopt_models(folder, first, cohort)
        _warn(first.tables.notes(), reporter)
        speeds = dry_run(first, reporter, here=client is None)
        keep_replaced(folder, first, cohort, reporter)
        if not given.listing:
            write_guesses(cohort, folder, reporter)
        predicted = [] if client else _predict_first(first, reporter)
        planned = with_found_anatomy(planned, images, study.anatomy, reporter)
        _warn(planned.notes[len(first.tables.planned.notes) :], reporter)
        graph = Graph(study, planned, images)
        graph.tables.steps = first.tables.steps
        if client:
            for plugin in PLUGINS:
                client.upload_file(str(plugin))
            make_on_cluster(client, graph.stages, reporter, threads, wait_minutes)
        else:
            made = {stage.name for stage in (*images.made, *predicted)}
            _make_here(graph, reporter, made, forecast_of(graph, speeds, reporter))
        digests = {name: digest for stage in graph.stages for name, digest in stage.digests.items()}
        _prune(folder, digests, planned.plans)
        if study.report:
            write_report(graph.report.mailed, folder)
        else:
            discard_report(folder)
        describe_columns(folder.root)
        folder.write_run(_described(graph, study.seed) | {"stages": digests})
    return graph.report.stored


def _warn(notes: Sequence[Note], reporter: Reporter) -> None:
    for subject, note in notes:
        reporter.say(f"Warning, {private(subject)}: {note}")


def _predict_first(graph: Graph, reporter: Reporter) -> Sequence[Stage]:
    """Give the accuracy of the models that need no training, before any anatomy is found.

    Return the stages that had to be made.
    """
    folds = (fold for fold in graph.folds if not fold.model.origin.trains)
    stages, made = [s for fold in folds for s in (fold.model, fold.predictions) if s], []
    for stage in stages:
        made += [stage] if stage.outdated() else []
        stage.make(reporter)
    if made:
        waiting = [stage for stage in graph.stages if stage not in stages]
        show_answers(graph.tables, waiting, reporter, accuracy_only=True)
    return made


def _make_here(graph: Graph, reporter: Reporter, made: set[str], forecast: Forecast) -> None:
    """Make the stages on this machine. `made` names those that this run has made already."""
    forecast.announce()
    # Whether readers saw these very maps is checked with the last tables.
    has_readers = any(model.ratings or model.decisions for model in graph.tables.study.models)
    kept = total = 0
    stages = [stage for stage in in_order(graph) if not isinstance(stage, CheckStage)]
    for place, stage in enumerate(stages):
        outdated = stage.outdated()
        total += len(stage.digests)
        kept += 0 if stage.name in made else len(stage.digests) - len(outdated)
        if outdated and stage is not graph.report:
            show_answers(graph.tables, stages[place:], reporter, accuracy_only=has_readers)
        started, was_begun = time.monotonic(), stage.was_begun()
        stage.make(reporter)
        forecast.finished(stage, time.monotonic() - started, was_begun=was_begun)
    loaded.cache_clear()
    if kept:
        reporter.say(f"Kept {kept} finished stages of {total}.")


def _prune(folder: ResultsFolder, current: dict[str, str], plans: list[Plan]) -> None:
    """Remove what this run has superseded. A model that left the study keeps its files."""
    kinds = ("features", "models", "predictions", "maps", "probes")
    for place in ["images", *(f"{kind}/{plan.name}" for kind in kinds for plan in plans)]:
        for stage in folder.stages_below(place):
            if stage not in current:
                folder.discard(stage)
    shutil.rmtree(folder.root / UNFINISHED, ignore_errors=True)


def _described(graph: Graph, seed: int) -> dict[str, Any]:
    folds = sorted({fold.model.fold.name for fold in graph.folds})
    return {
        "complete": True,
        "settings": graph.report.stored.settings,
        "seeds": {"study": seed, "folds": {fold: training_seed(seed, fold) for fold in folds}},
        "versions": graph.report.stored.versions,
        "show_names": graph.report.show_names,
        **graph.report.stored.run,
    }
