"""The map from scores alone, beside Captum's occlusion: their margins and their time.

FOVEAL_TEST_DATA=FOLDER python benchmarks/mask_search.py [IMAGES [BACKBONE ...]]

Each model is a pretrained backbone with a logistic head, fitted on two thirds of the patients. The
others are explained, one image each. Foveal gets the model as a plain function. Captum hides 16 x
16 pixels at a time, without overlap, and gets batches of the same size. `mask-search` was designed
on MobileNetV3 and on planted marks, and on none of these networks.

The margin test blurs, as `mask-search` does. So the margins are also given with gray, which is what
Captum hides with.

Targets: at least Captum's margin, in at most a third of its time.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from captum.attr import Occlusion
from PIL import Image
from sklearn.linear_model import LogisticRegression
from timing import describe_machine

import foveal
from foveal.evidence.margin.measure import margins
from foveal.evidence.probe_batch import ImageProbe
from foveal.models.adapters import as_model
from foveal.stats.significance import t_interval

SIZE, WINDOW, LEARNED = 224, 16, 160
#: For each backbone, its data set and its labels.
CASES = {
    "resnet18.a1_in1k": ("idrid", lambda rows: rows.label >= 2),
    "efficientnet_b0.ra_in1k": ("drishti-gs", lambda rows: rows.label),
    "deit_tiny_patch16_224.fb_in1k": ("oct-kermany", lambda rows: rows.label),
}
MEAN, STD = (torch.tensor(v).view(3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))


def prepared(paths):
    pictures = [Image.open(p).convert("RGB").resize((SIZE, SIZE), Image.BILINEAR) for p in paths]
    return ((torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255 - MEAN) / STD).clone(
        memory_format=torch.contiguous_format
    )


def fitted(backbone, count):
    """Return the model, and `count` images of patients that it has not seen."""
    name, labels_of = CASES[backbone]
    folder = Path(os.environ["FOVEAL_TEST_DATA"]) / name
    rows = pd.read_csv(folder / "manifest.csv").sample(frac=1, random_state=0)
    rows = rows.assign(patient=rows.get("patient", rows.image), path=folder / rows.image)
    is_tested = rows.patient.isin(rows.patient.unique()[::3])
    learned = rows[~is_tested].head(LEARNED)
    network = timm.create_model(backbone, pretrained=True, num_classes=0).eval()
    features = torch.cat([network(part) for part in prepared(learned.path).split(8)])
    fit = LogisticRegression(class_weight="balanced", max_iter=1000)
    fit.fit(features.numpy(), labels_of(learned))
    weight, bias = torch.tensor(fit.coef_).float(), torch.tensor(fit.intercept_).float()
    if len(weight) == 1:
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2

    def model(images):
        return network(images.contiguous(memory_format=torch.channels_last)) @ weight.T + bias

    return model, prepared(rows[is_tested].drop_duplicates("patient").head(count).path)


def compare(name, model, images):
    def function(pixels):
        return model(torch.from_numpy(pixels).permute(0, 3, 1, 2)).numpy()

    network, rows, seconds = as_model(function), [], np.zeros(2)
    foveal.explain(function, images[:1], methods=foveal.MaskSearch(budget=8))  # imports
    for image in images.split(1):
        started = time.process_time()
        ours = foveal.explain(function, image, methods="mask-search")
        between, target = time.process_time(), int(ours.targets[0])
        window = (image.shape[1], WINDOW, WINDOW)
        at_once = network.chunk(image.shape[2:])
        theirs = Occlusion(model).attribute(
            image, window, strides=window, target=target, perturbations_per_eval=at_once
        )
        seconds += between - started, time.process_time() - between
        maps = [ours["mask-search"][0], theirs[0, 0].numpy()]
        probes = (ImageProbe(network, image[0], target, 0, fill) for fill in ("blur", "mean"))
        rows.append([margins(probe, maps) for probe in probes])
    print(f"{name}, {len(images)} images: {seconds[0] / seconds[1]:.3f} of Captum's time")
    for fill, (own, other) in zip(("blur", "gray"), np.transpose(rows, (1, 2, 0)), strict=True):
        lead = "{:+.2f} ({:+.2f} to {:+.2f})".format(*t_interval(own - other))
        print(f"  margin with {fill}: {own.mean():.2f}, Captum {other.mean():.2f}, lead {lead}")


if __name__ == "__main__":
    describe_machine()
    torch.set_grad_enabled(False)
    for backbone in sys.argv[2:] or CASES:
        compare(backbone, *fitted(backbone, int(sys.argv[1]) if sys.argv[1:] else 14))
