"""How near is `score-cam-fast` to the exact map, is its error estimate honest, and how fast is it?

python benchmarks/score_cam_fast.py train BACKBONE MANIFEST FOLDER
python benchmarks/score_cam_fast.py store MODEL MANIFEST SKIP COUNT FOLDER
python benchmarks/score_cam_fast.py judge FOLDER [FOLDER ...]
python benchmarks/score_cam_fast.py time MODEL FOLDER [MODEL FOLDER]

`train` fine-tunes the first fold of a default study, and prints where the model is. MODEL is such
a model, or a name in timm for ImageNet's weights. `store` shuffles the images, leaves out the first
SKIP, and runs every mask of the next COUNT in float32. It goes on where it was stopped. `judge`
then needs no model. The method was tuned on the first 20 images of Drishti-GS, and for ResNet-50 on
the next 8, so skip those.

Targets: 98% of the exact map's top-5% pixels on average, and 95% on 95 images of 100; an error over
the tolerance in at most 5% of the images; 10 times the speed of the faster peer, if fine-tuned.
"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from architectures import Setup, reshaping
from PIL import Image
from score_cam import PEERS
from timing import describe_machine, race

import foveal
from foveal.config.study_file import load_study
from foveal.data.preprocessing import Preprocessing
from foveal.heatmaps.scaling import finished
from foveal.heatmaps.score_cam import ChannelMasks
from foveal.heatmaps.score_cam_fast import FastScoreCAM, approximate, lost_share, top_pixels
from foveal.models.adapters import as_model
from foveal.pipeline.check import DUPLICATES
from foveal.pipeline.final_splits import with_final_splits
from foveal.pipeline.graph import Graph
from foveal.pipeline.plan import gather_and_plan
from foveal.pipeline.stages.images import ImageStages
from foveal.progress import Reporter
from foveal.store.folder import claim

PEER_IMAGES = 2


def train(backbone, manifest, out):
    """A transformer needs a lower learning rate than the default."""
    rates = "" if "resnet" in backbone else "learning_rate = 2e-4\nhead_learning_rate = 1e-3"
    file = out.with_suffix(".toml")
    file.write_text(
        f"datasets = [{{ source = '{manifest.resolve()}' }}]\n"
        f"models = [{{ backbone = '{backbone}' }}]\n[training]\n{rates}"
    )
    study, reporter = load_study(file), Reporter()
    cohort, planned = gather_and_plan(study, reporter, to_run=True)
    with claim(out) as folder:
        steps = [plan.card.preprocessing for plan in planned.plans]
        images = ImageStages(folder, cohort, steps, study.anatomy, study.keeps_white_borders)
        images.make(reporter)
        planned = with_final_splits(planned, cohort, DUPLICATES.read(images.check.path), out)
        first = Graph(study, planned, images).models[0][0]
        first.model.make(reporter)
        first.predictions.make(reporter)
    print(first.model.path)


def load(name):
    if Path(name).exists():
        return foveal.load_model(name).cpu()
    return timm.create_model(name, pretrained=True).eval()


@dataclass(frozen=True, kw_only=True)
class Keep(foveal.ScoreCAM):
    file: Path

    def _one(self, seen, image, activations, target):
        masks = ChannelMasks(activations)
        scores = masks.scores(seen, image, target)
        torch.save({"image": image, "activations": activations, "scores": scores}, self.file)
        return masks.map(scores)


def store(model, manifest, skip, count, folder):
    folder.mkdir(parents=True, exist_ok=True)
    card = getattr(model, "foveal_card", None)
    steps = card.preprocessing if card else Preprocessing(size=224)
    names = pd.read_csv(manifest).image.sample(frac=1, random_state=0)[skip : skip + count]
    for number, name in names.items():
        if not (file := folder / f"{manifest.parent.name}-{number}.pt").exists():
            picture = steps.picture(Image.open(manifest.parent / name).convert("RGB"))
            image = as_model(model).images(picture[None])
            foveal.explain(model, image, methods=Keep(file=file), precision="fp32")


def stored_cases(folder):
    return map(torch.load, sorted(folder.glob("*.pt")) or sys.exit(f"{folder} has no scores."))


def judge(folder):
    rows, tolerance = [], FastScoreCAM().tolerance
    for case in stored_cases(folder):
        masks, size = ChannelMasks(case["activations"]), case["image"].shape[1:]
        found = approximate(masks, case["scores"].__getitem__, tolerance)
        both = torch.cat([masks.map(case["scores"]), masks.map(found.scores.float())])
        top = top_pixels(finished(both, size))
        is_exact = found.passes == len(masks.distinct)
        rows.append((found.passes, is_exact, float(lost_share(top[:1], top[1:]))))
    passes, exact, lost = np.transpose(rows)
    print(
        f"{folder.name}, {len(rows)} images: {passes.mean():.0f} passes on average (median "
        f"{np.median(passes):.0f}), and all for {exact.sum():.0f} images. Kept "
        f"{1 - lost.mean():.1%} on average, and {1 - lost.max():.1%} at worst. Over the "
        f"tolerance: {(lost > tolerance).sum()}.",
        flush=True,
    )


def timed(models):
    """Models of one architecture. A peer needs the same time for any image, so it gets only two."""
    describe_machine()
    ours, peers = {}, {name: [] for name in PEERS}
    for model, folder in models:
        images = torch.stack([case["image"] for case in stored_cases(folder)])[:, None]
        layer = model.get_submodule(foveal.explain(model, images[0]).layer["grad-cam"])
        for image in images[: PEER_IMAGES // len(models)]:
            case = Setup("", model, image, layer, reshaping(model))
            for name, seconds in race({k: partial(f, case) for k, f in PEERS.items()}, 1).items():
                peers[name].append(seconds)
        fast = partial(foveal.explain, model, methods="score-cam-fast", precision="fp32")
        each = race({n: partial(fast, image) for n, image in enumerate(images)}, rounds=1)
        ours[folder.name] = list(each.values())
    theirs = {name: np.mean(seconds) for name, seconds in peers.items()}
    print(", ".join(f"{name} {each:.1f} s an image" for name, each in theirs.items()))
    for name, seconds in ours.items():
        mean, median = (min(theirs.values()) / middle(seconds) for middle in (np.mean, np.median))
        print(
            f"{name}: {np.mean(seconds):.2f} s an image. That is {mean:.1f} times as fast as the "
            f"faster peer, and {median:.1f} times for the median image."
        )


match sys.argv[1:]:
    case ["train", backbone, manifest, folder]:
        train(backbone, Path(manifest), Path(folder))
    case ["store", model, manifest, skip, count, folder]:
        store(load(model), Path(manifest), int(skip), int(count), Path(folder))
    case ["judge", *folders]:
        for folder in folders:
            judge(Path(folder))
    case ["time", *pairs] if len(pairs) in (2, 4):
        timed([(load(m), Path(folder)) for m, folder in zip(pairs[::2], pairs[1::2], strict=True)])
    case _:
        sys.exit(__doc__)
