"""Can the margin test say no? Methods that know nothing of the model should seldom pass it.

A small network learns one of two synthetic tasks. In the phantoms, brightness shows the cue, so the
controls are hard to beat. No control sees the tinted spots, so a useless map ties with them, which
is the harder case for the test. Each trial draws new patients and three candidates of each kind. It
counts if any of the three is called faithful, before sanity is applied.

Target: at most 14 of 200 trials, for each kind of candidate that knows nothing of the model.
"""

import sys

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter
from torch import nn

import foveal
from foveal.data.phantoms.fundus import draw_fundus
from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.measure import margins
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_batch import ImageProbe
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.models.adapters import as_model
from foveal.models.initialize import reinitialized
from foveal.models.inputs import InputSpec, as_tensor

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 200
SIZE, LEARNED, POOL, PATIENTS, CANDIDATES = 48, 400, 800, 30, 3


def phantoms(rng):
    sick = np.arange(LEARNED + POOL) % 2
    pictures = [draw_fundus(rng, glaucoma=bool(s), eye="left", size=SIZE).image for s in sick]
    pixels = as_tensor(np.stack(pictures), torch.device("cpu"))
    return InputSpec.settle([]).normalization.apply(pixels), torch.tensor(sick)


def tinted_spots(rng):
    """Colored clouds, with a spot that is redder or greener than its ground, and as bright."""
    sick = np.arange(LEARNED + POOL) % 2
    clouds = gaussian_filter(rng.normal(size=(len(sick), 3, SIZE, SIZE)), (0, 0, 2, 2))
    y, x = np.indices((SIZE, SIZE))[:, None] - rng.integers(6, SIZE - 6, (2, len(sick), 1, 1))
    tint = np.outer(2 * sick - 1, [0.25, -0.127, 0])[:, :, None, None]
    pixels = 0.5 + 0.08 * clouds / clouds.std() + tint * (np.hypot(y, x) <= 5)[:, None]
    pixels = torch.tensor(pixels.clip(0, 1), dtype=torch.float32)
    return InputSpec.settle([]).normalization.apply(pixels), torch.tensor(sick)


def trained(images, labels):
    layers = []
    for inputs, outputs, stride in ((3, 8, 2), (8, 16, 2), (16, 16, 1)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 2))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    for _ in range(600):
        batch = torch.randint(len(images), (32,))
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval()


def trial(model, images, rng):
    """For each kind of candidate, whether some candidate passed."""

    def seed():
        return int(rng.integers(2**31))

    own = foveal.explain(
        model, images, methods=["grad-cam", *IMAGE_CONTROLS[:3], foveal.Random(seed=seed())]
    )

    def drawn(network, method):
        return foveal.explain(network, images, methods=method, target=own.targets).values()

    kinds = {
        "Grad-CAM of an independent random network": lambda: drawn(
            reinitialized(model, seed()), "grad-cam"
        ),
        "brightness with noise": lambda: [
            own["brightness"] + rng.normal(0, 0.02, own["brightness"].shape)
        ],
        "a fresh draw of random": lambda: drawn(model, foveal.Random(seed=seed())),
    }
    families = {kind: [f"{kind} {n}" for n in range(CANDIDATES)] for kind in kinds}
    maps = dict(own) | {key: one for k in kinds for key in families[k] for one in kinds[k]()}
    network, rows = as_model(model), []
    with network.running():
        for i, (image, target) in enumerate(zip(images, own.targets, strict=True)):
            probe = ImageProbe(network, image, int(target), 0, "blur")
            found = margins(probe, [one[i] for one in maps.values()])
            rows += [(i, i, key, margin) for key, margin in zip(maps, found, strict=True)]
    rows = pd.DataFrame(rows, columns=["patient", "row", "method", "margin"])
    for kind, keys in (
        families | {"for comparison, the model's own Grad-CAM": ["grad-cam"]}
    ).items():
        test = MarginTest(rows, ComparedMethods([*keys, *IMAGE_CONTROLS], IMAGE_CONTROLS, 0, 0))
        yield kind, any(row["faithful"] for row in test.summary())


def simulate(draw):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    images, labels = draw(rng)
    model, pool = trained(images[:LEARNED], labels[:LEARNED]), images[LEARNED:]
    accuracy = (model(pool).argmax(dim=1) == labels[LEARNED:]).float().mean()
    print(
        f"Synthetic {draw.__name__.replace('_', ' ')}. The network's accuracy is {accuracy:.0%}.",
        flush=True,
    )
    samples = (pool[rng.choice(POOL, PATIENTS, replace=False)] for _ in range(TRIALS))
    passed = pd.DataFrame(dict(trial(model, sample, rng)) for sample in samples).sum()
    for kind, count in passed.items():
        print(f"{kind}: passed in {count} of {TRIALS} trials of {PATIENTS} patients")
    print("Target: at most 7% for each of the first three.")


if __name__ == "__main__":
    simulate(tinted_spots)
    simulate(phantoms)
