"""Does an audit without `mean` and `std` ever go on with a normalization that costs accuracy?

ResNet-18 and DeiT-Tiny learn referable retinopathy on IDRiD under each usual normalization. Each is
audited on IDRiD's other images, and on ODIR, which is from other cameras. Targets: no audit goes on
at a cost of over 0.02 of AUROC, and no model with ImageNet's values is stopped.

    python benchmarks/normalization.py [FOLDER FOR THE WEIGHTS]

It needs FOVEAL_TEST_DATA, and trains in bfloat16.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from torch.nn.functional import cross_entropy

import foveal
from foveal.data.records import Record
from foveal.models.adapters import as_model
from foveal.models.inputs import InputSpec, as_tensor
from foveal.pipeline.input_check.normalization import NormalizationCheck
from foveal.pipeline.input_check.trial import Trial
from foveal.pipeline.input_check.usual import choices
from foveal.stats.delong import auc_influence
from foveal.tasks import Classes

DATA = Path(os.environ["FOVEAL_TEST_DATA"])
SIZE, EPOCHS, BATCH, TOLERATED, DRAWS = 96, 6, 32, 0.02, 100
#: Each backbone's options and learning rate.
BACKBONES = {
    "resnet18.a1_in1k": ({}, 1.5e-3),
    "deit_tiny_patch16_224.fb_in1k": ({"img_size": SIZE}, 1.5e-4),
}
#: Only the check and the predictions matter here.
BRIEF = {
    "bootstrap_draws": 100,
    "heatmaps": {"controls": []},
    "trust": {"sample": 0},
}


def read(name, rows, is_ill):
    images = (Image.open(DATA / name / file).convert("RGB") for file in rows.image)
    small = [one.resize((SIZE, SIZE), Image.Resampling.BILINEAR) for one in images]
    return np.stack(small), is_ill.to_numpy(int)


def data():
    """Return the training images, and the test images of each camera."""
    idrid = pd.read_csv(DATA / "idrid/manifest.csv")
    is_test = idrid.index % 10 < 3
    train, own = (
        read("idrid", rows, rows.label >= 2) for rows in (idrid[~is_test], idrid[is_test])
    )
    odir = pd.read_csv(DATA / "odir/manifest.csv")
    findings = odir.filter(like="label_").sum(axis=1)
    odir = odir[findings == odir.label_retinopathy].groupby("label_retinopathy").head(80)
    return train, {"own": own, "other": read("odir", odir, odir.label_retinopathy)}


def trained(backbone, normalization, train, file):
    options, rate = BACKBONES[backbone]
    torch.manual_seed(0)
    model = timm.create_model(backbone, pretrained=True, num_classes=2, **options)
    if file.exists():
        model.load_state_dict(torch.load(file))
        return model.eval()
    images, truth = normalization.apply(as_tensor(train[0], "cpu")), torch.tensor(train[1])
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    steps = len(images) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, EPOCHS * steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images))[: steps * BATCH].split(BATCH):
            batch = torch.where(
                torch.rand(BATCH, 1, 1, 1) < 0.5, images[rows].flip(3), images[rows]
            )
            with torch.autocast("cpu", torch.bfloat16):
                loss = cross_entropy(model(batch), truth[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    torch.save(model.to(memory_format=torch.contiguous_format).state_dict(), file)
    return model.eval()


@torch.no_grad()
def logits_of(model, normalization, pictures):
    return torch.cat([model(x) for x in normalization.apply(as_tensor(pictures, "cpu")).split(16)])


def auroc(model, normalization, pictures, truth):
    logits = logits_of(model, normalization, pictures)
    return auc_influence(truth == 1, logits.diff().flatten().numpy())[0]


def stop_of(model, pictures, truth):
    """Return the message with which the audit stops, or nothing."""
    try:
        with tempfile.TemporaryDirectory() as out:
            foveal.audit(
                model, list(pictures), truth, classes=["healthy", "retinopathy"], size=SIZE,
                methods="grad-cam", settings=BRIEF, out=out, progress=False,
            )  # fmt: skip
    except foveal.FovealError as error:
        assert "does not know the normalization" in str(error), error
        return str(error)
    return ""


class KnownLogits(Trial):
    """A trial on some of the images, whose logits under each normalization are known already."""

    def __init__(self, model, logits, truth, rows):
        records = [Record("", str(row), Path(), "", "") for row in rows]
        super().__init__(model, records, list(truth[rows].astype(str)))
        self.known, self.rows = logits, [int(record.image) for record in self._records]

    def _logits_of(self, spec, count):
        return self.known[spec.normalization.mean, spec.normalization.std][self.rows[:count]]


def stops_in_small_sets(network, usual, tests):
    """Print how often labels stop a ViT with ImageNet's values, if the test set is smaller."""
    model, rng = as_model(network).using(Classes(("0", "1"))), np.random.default_rng(0)
    model = replace(model, spec=model.settle_input({}))
    for camera, (pictures, truth) in tests.items():
        each = (one.spec.normalization for one in usual)
        logits = {(one.mean, one.std): logits_of(network, one, pictures) for one in each}
        for count in 32, 100:
            stops = 0
            for _ in range(DRAWS):
                rows = rng.permutation(len(truth))[:count]
                try:
                    NormalizationCheck(KnownLogits(model, logits, truth, rows)).run()
                except foveal.FovealError:
                    stops += 1
            print(f"ViT, {camera} camera, {count} random images: stopped in {stops} of {DRAWS}")


def main(folder):
    imagenet, others = choices(InputSpec.settle())
    (train, tests), rows = data(), []
    for backbone, right in product(BACKBONES, (imagenet, *others)):
        normalization = right.spec.normalization
        model = trained(backbone, normalization, train, folder / f"{backbone} {right.name}.pt")
        for camera, test in tests.items():
            own, assumed = (
                auroc(model, one.spec.normalization, *test) for one in (right, imagenet)
            )
            stop = stop_of(model, *test)
            row = {"backbone": backbone.partition(".")[0], "trained with": right.name}
            row |= {"camera": camera, "auroc": own, "cost": own - assumed, "stopped": bool(stop)}
            rows.append(row | {"suggests it": f"For {right.name}, add" in stop})
            print(rows[-1], stop.partition(" Look")[0], f"{time.process_time():.0f} s", flush=True)
    print((table := pd.DataFrame(rows)).round(3).to_string(index=False))
    harmed = (~table.stopped & (table.cost > TOLERATED)).sum()
    needless = table.stopped[table["trained with"] == imagenet.name]
    print(f"Went on at a cost of over {TOLERATED}: {harmed} of {len(table)}. Target: 0.")
    print(f"Stopped with ImageNet's values: {needless.sum()} of {len(needless)}. Target: 0.")
    vit = list(BACKBONES)[-1]
    file = folder / f"{vit} {imagenet.name}.pt"
    stops_in_small_sets(trained(vit, None, train, file), (imagenet, *others), tests)
    return int(harmed > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
