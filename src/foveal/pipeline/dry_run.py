"""Find what cannot work, and how long the rest will take, before hours are spent."""

import time
from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor

from foveal.errors import prefixing
from foveal.heatmaps.engine import Explainer
from foveal.models.assumptions import with_advice
from foveal.models.hardware import choose_device, trains_in_bfloat16
from foveal.models.memory import LESS_MEMORY, needing_memory
from foveal.models.model import Model, Trainable
from foveal.pipeline.graph import Graph
from foveal.pipeline.origins import TrainedElsewhere
from foveal.pipeline.stage import Speed
from foveal.pipeline.stages.models import ModelStage, plan_methods
from foveal.progress import Reporter
from foveal.training.objective import freeze, training_memory

#: About this share of a pass's time is left. To measure it would take a copy of the network.
_IN_BFLOAT16 = 0.5


def dry_run(graph: Graph, reporter: Reporter, *, here: bool) -> dict[str, Speed]:
    """Fetch the weights of every unfinished model, and try its input size, layers and methods.

    Return the speed for each unfinished fold, by the name of its model's stage. If the work is not
    done `here`, this machine needs no GPU, and its speed says nothing.
    """
    speeds: dict[str, Speed] = {}
    for folds in graph.models:
        if not (pending := [fold for fold in folds if fold.model.outdated()]):
            continue
        model, plan = pending[0].model, pending[0].model.plan
        device = choose_device(model.device if here else "cpu")
        with prefixing(f"Model '{plan.name}': "), needing_memory("for a single image", LESS_MEMORY):
            speed = _speed(model, network := model.starting_network(), device)
        assumed = network.assumptions if plan.settings.has_weights_file else {}
        if isinstance(plan.origin, TrainedElsewhere):
            assumed = network.assumptions | plan.origin.assumptions
        for sentence in with_advice(assumed.values()):
            reporter.say(f"Model '{plan.name}': {sentence}")
        speeds |= {fold.model.name: speed for fold in pending}
    return speeds


def _speed(stage: ModelStage, network: Model, device: torch.device) -> Speed:
    """Measure the model's speed on a few images."""
    plan, recipe = stage.plan, stage.plan.settings.training
    model = network.to(device).using(plan.task, plan.settings.heatmaps.precision)
    shape = model.spec.normalization.count, *stage.prepared.shape
    trains = plan.origin.trains and not recipe.head_only
    few = 4 if trains else min(torch.get_num_threads(), 8)
    images = torch.rand(few if device.type == "cpu" else recipe.batch_size, *shape).to(device)
    # A regressor can be told from a classifier only on real images.
    tried = _one_of_each_label(stage, model) if plan.card.outputs == 1 else images[:1]
    passes, step = Explainer(model, [one.method for one in plan_methods(plan)]).passes(tried), 0.0
    forward = _seconds(lambda: model.logits(images), images)
    masked = forward * _IN_BFLOAT16 if model.uses_bfloat16(fine=False) else forward
    if trains:
        learner = cast(Trainable, model)
        freeze(learner.module.train(), recipe, recipe.epochs)
        short = trains_in_bfloat16(recipe.precision, device)
        with training_memory(recipe), torch.autocast(device.type, torch.bfloat16, short):
            step = _seconds(lambda: learner.training_logits(images).sum().backward(), images)
    return Speed(forward, masked, step, passes)


def _one_of_each_label(stage: ModelStage, model: Model) -> Tensor:
    rows = stage.plan.images.groupby("label_group").head(1).index
    records = stage.masks.cohort.records
    pictures = [stage.plan.card.preprocessing.apply(records[row].read())[0] for row in rows]
    return model.images(np.stack(pictures))


def _seconds(work: Callable[[], object], images: Tensor) -> float:
    """Time one image in the second of two runs, since the first sets up kernels."""
    for _ in range(2):
        started = time.perf_counter()
        work()
        torch.zeros(1, device=images.device).item()  # waits for a GPU
    return (time.perf_counter() - started) / len(images)
