"""What the three folds of the preset `frozen` cost, in forward passes over the images.

Give a manifest, such as ODIR's. The time runs from the prepared pictures to the last prediction.
Target: at most 1.5 passes.
"""

import sys
import tempfile
import time
from pathlib import Path

from foveal.config.study_file import load_study
from foveal.pipeline.graph import Graph
from foveal.pipeline.plan import gather_and_plan
from foveal.pipeline.stages.images import ImageStages
from foveal.progress import Reporter
from foveal.store.folder import claim
from foveal.training.predict import predict

study, quiet = load_study(Path(sys.argv[1]), preset="frozen", external=[]), Reporter()
cohort, planned = gather_and_plan(study, quiet, to_run=True)
with tempfile.TemporaryDirectory() as root, claim(Path(root)) as folder:
    steps = [plan.card.preprocessing for plan in planned.plans]
    images = ImageStages(folder, cohort, steps, study.anatomy, study.keeps_white_borders)
    folds = Graph(study, planned, images).models[0]
    first, plan = folds[0].model, planned.plans[0]
    first.masks.pictures.make(quiet)
    network, rows = first.starting_network(), plan.images.index.to_numpy()
    started = time.perf_counter()
    predict(network.using(plan.task), first.prepared.stored.pictures, rows)
    one_pass, started = time.perf_counter() - started, time.perf_counter()
    for stage in (first.features, *(s for fold in folds for s in (fold.model, fold.predictions))):
        stage.make(quiet)
    whole = time.perf_counter() - started
print(f"{len(rows)} images. One pass: {one_pass:.1f} s. Three folds: {whole:.1f} s.")
print(f"That is {whole / one_pass:.2f} passes, and the target is 1.5.")
