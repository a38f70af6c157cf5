"""Time one job with Foveal, and with pytorch-grad-cam and Quantus. Target: 5 times as fast.

pip install quantus
python benchmarks/peers.py DATA/drishti-gs RESULTS/models/resnet18/fold-1

The job: draw eight CAMs, and give each a perturbation test, a randomization test and a score for
its place on the optic disc. Each side runs in a process of its own, timed up to its results.
The model has learned from some of these images. That changes its scores, but not the peers' time.
"""

import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from fine_tuned import INPUT, prepared
from PIL import Image
from safetensors.torch import load_file
from timing import describe_machine, timed_process

CLASSES = ["glaucoma", "normal"]
#: Quantus's default is a step for each pixel. Of the numbers that it allows, 6 is nearest to
#: Foveal's 4 passes for a map.
STEPS = 6
#: As in Foveal.
RANDOMIZED_IMAGES, BATCH = 24, 16


def with_foveal(model, folder, rows):
    import foveal

    no_more = {"known_answer": False, "swaps": 0, "robustness": 0}
    with tempfile.TemporaryDirectory() as out:
        foveal.audit(
            model,
            [folder / file for file in rows.image],
            rows.label,
            classes=CLASSES,
            masks={"disc": [folder / file for file in rows.mask_disc]},
            settings={"trust": no_more, "signs": {"patients": 0}, "anatomy": {"find": False}},
            out=out,
            **INPUT,
        )


def with_peers(model, folder, rows):
    import pytorch_grad_cam as cams
    import quantus
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    def explain(model, inputs, targets, *, method, layer, **_):
        maps = []
        with method(model, [model.get_submodule(layer)]) as cam:
            for start in range(0, len(inputs), BATCH):
                part = slice(start, start + BATCH)
                wanted = [ClassifierOutputTarget(int(target)) for target in targets[part]]
                maps.append(cam(torch.as_tensor(inputs[part]), wanted))
        return np.concatenate(maps)[:, None]

    seconds = Counter()

    @contextmanager
    def clock(name):
        started = time.perf_counter()
        yield
        seconds[name] += time.perf_counter() - started

    size = INPUT["size"], INPUT["size"]
    images = torch.stack([prepared(Image.open(folder / f).convert("RGB")) for f in rows.image])
    discs = [np.array(Image.open(folder / f).convert("L").resize(size)) for f in rows.mask_disc]
    with torch.no_grad():
        predicted = torch.cat([model(part) for part in images.split(BATCH)]).argmax(dim=1)
    x, y, s = images.numpy(), predicted.numpy(), (np.stack(discs)[:, None] >= 128).astype(float)

    quiet = {"disable_warnings": True}
    perturbation = quantus.PixelFlipping(features_in_step=x[0].size // STEPS, **quiet)
    randomization = quantus.MPRT(skip_layers=True, return_last_correlation=True, **quiet)
    localization = quantus.RelevanceMassAccuracy(**quiet)
    last = "GradCAM", "GradCAMPlusPlus", "XGradCAM", "HiResCAM", "LayerCAM", "EigenCAM"
    methods = [(name, "layer4") for name in last] + [("HiResCAM", "layer3"), ("LayerCAM", "layer3")]
    common = {"model": model, "device": "cpu", "batch_size": BATCH, "channel_first": True}
    for name, layer in methods:
        draw = partial(explain, method=getattr(cams, name), layer=layer)
        with clock("maps"):
            a = draw(model, x, y)
        with clock("perturbation"):
            curves = perturbation(x_batch=x, y_batch=y, a_batch=a, **common)
        with clock("randomization"):
            few = slice(RANDOMIZED_IMAGES)
            alike = randomization(
                x_batch=x[few], y_batch=y[few], a_batch=a[few], explain_func=draw, **common
            )
        with clock("localization"):
            inside = localization(x_batch=x, y_batch=y, a_batch=a, s_batch=s, **common)
        print(name, layer, *(f"{np.nanmean(scores):.2f}" for scores in (curves, alike, inside)))
    print(", ".join(f"{name} {spent:.0f} s" for name, spent in seconds.items()))


SIDES = {"foveal": with_foveal, "peers": with_peers}

if __name__ == "__main__":
    folder, fold, *side = sys.argv[1:]
    if side:
        model = timm.create_model("resnet18", num_classes=len(CLASSES))
        model.load_state_dict(load_file(Path(fold) / "model.safetensors"))
        SIDES[side[0]](model.eval(), Path(folder), pd.read_csv(Path(folder) / "manifest.csv"))
    else:
        describe_machine()
        ours, theirs = (timed_process([__file__, folder, fold, name]).seconds for name in SIDES)
        print(f"Foveal {ours:.0f} s, the peers {theirs:.0f} s: {theirs / ours:.1f} times as fast")
