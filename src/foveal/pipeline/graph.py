"""The one place that says which stages a run has, and in which order they can be made."""

from dataclasses import replace

from foveal.config.settings import Study
from foveal.data.folds import Fold
from foveal.evidence.editing import Drawing
from foveal.evidence.kinds import KINDS
from foveal.evidence.probe_sample import AcrossFolds, Experiment, Probing
from foveal.pipeline.origins import (
    Checkpoint,
    Frozen,
    Function,
    GivenMaps,
    InMemory,
    ModelFile,
    Origin,
    StoredFile,
    Trained,
)
from foveal.pipeline.plan import Plan, Planned
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.drawn import DrawingStage
from foveal.pipeline.stages.frozen import FeaturesStage, FrozenModel, FrozenPredictions
from foveal.pipeline.stages.gathered import FoldStages
from foveal.pipeline.stages.images import ImageStages, MasksStage
from foveal.pipeline.stages.maps import DrawnMaps, ImportedMaps, MapsStage
from foveal.pipeline.stages.models import (
    CheckpointModel,
    FileModel,
    FunctionStage,
    InMemoryModel,
    ModelStage,
    NoModel,
    TrainedModel,
)
from foveal.pipeline.stages.predictions import GivenPredictions, ModelPredictions, PredictionsStage
from foveal.pipeline.stages.probes import (
    AcrossFoldsStage,
    EvidenceStage,
    ExperimentStage,
    OriginalsStage,
    ProbeStage,
)
from foveal.pipeline.stages.results import ReportStage, TablesStage

_Ways = tuple[type[ModelStage], type[PredictionsStage], list[type[MapsStage]]]
#: How a fold of each origin gets its model, its predictions and its maps.
_WAYS: dict[type[Origin], _Ways] = {
    Trained: (TrainedModel, ModelPredictions, [DrawnMaps]),
    Frozen: (FrozenModel, FrozenPredictions, [DrawnMaps]),
    Checkpoint: (CheckpointModel, ModelPredictions, [DrawnMaps]),
    ModelFile: (FileModel, ModelPredictions, [DrawnMaps]),
    StoredFile: (FileModel, ModelPredictions, [DrawnMaps]),
    Function: (FunctionStage, ModelPredictions, [DrawnMaps]),
    InMemory: (InMemoryModel, ModelPredictions, [DrawnMaps]),
    GivenMaps: (NoModel, GivenPredictions, [ImportedMaps, DrawnMaps]),
}


class Graph:
    """`stages` lists every stage after those that it builds on."""

    def __init__(self, study: Study, planned: Planned, images: ImageStages) -> None:
        """The images come first, because the folds depend on the duplicates among them."""
        self.models, of_models = list[list[FoldStages]](), list[Stage]()
        for plan in planned.plans:
            own, device = images.masks[plan.card.preprocessing], study.device
            shared = [FeaturesStage(plan, own, device)] if isinstance(plan.origin, Frozen) else []
            self.models.append([_fold_stages(plan, f, own, device, *shared) for f in plan.folds])
            of_models += [*shared, *_add_across_folds(plan, self.models[-1])]
        self.folds = [fold for folds in self.models for fold in folds]
        self.tables = TablesStage(study, planned, images.check, images.display, self.models)
        self.report = ReportStage(self.tables, show_names=study.show_names)
        of_folds = (stage for fold in self.folds for stage in _with_precision(fold, self.tables))
        self.stages: list[Stage] = [*images, *of_models, *of_folds, self.tables, self.report]


def _with_precision(fold: FoldStages, tables: Stage) -> list[Stage]:
    """Return a fold's stages, and its check of bfloat16 if any evidence builds on that."""
    stages = list(fold)
    if fold.predictions and fold.predictions.precision in tables.lineage:
        stages.insert(stages.index(fold.predictions) + 1, fold.predictions.precision)
    return stages


def _add_across_folds(plan: Plan, folds: list[FoldStages]) -> list[Stage]:
    """Add the stages that see all folds to the last tested one. Return what they build on."""
    kinds = [kind for kind in KINDS if not kind.why_left_out(plan)]
    if not (tested := [fold.predictions for fold in folds if fold.predictions]):
        return []
    last = max(place for place, fold in enumerate(folds) if fold.predictions)
    drawn = [DrawingStage(kind, tested) for kind in kinds if isinstance(kind, Drawing)]
    originals = [OriginalsStage(k, folds[last].model) for k in kinds if isinstance(k, AcrossFolds)]
    maps = [stage for fold in folds for stage in fold.maps]
    probes = [stage for fold in folds for stage in fold.probes]
    across = [AcrossFoldsStage(stage, maps, probes) for stage in originals]
    folds[last] = replace(folds[last], probes=[*folds[last].probes, *drawn, *across])
    return list(originals)


def _fold_stages(
    plan: Plan, fold: Fold, masks: MasksStage, device: str, *shared: Stage
) -> FoldStages:
    model_stage, predictions_stage, maps_stages = _WAYS[type(plan.origin)]
    model = model_stage(plan, fold, masks, device, *shared)
    if not len(fold.test):
        return FoldStages(model)
    predictions = predictions_stage(model)
    maps = [stage(predictions) for stage in maps_stages]
    kinds = [kind for kind in KINDS if not kind.why_left_out(plan)]
    probes: list[EvidenceStage] = [
        ProbeStage(kind, predictions, maps) for kind in kinds if isinstance(kind, Probing)
    ]
    if fold is next(one for one in plan.folds if len(one.test)):
        probes += [
            ExperimentStage(kind, model, maps) for kind in kinds if isinstance(kind, Experiment)
        ]
    return FoldStages(model, predictions, maps, probes)
