"""What it costs to trace a model of one's own, and to join its views.

python benchmarks/whole_model.py

Each figure is Grad-CAM's time in forward passes of the same model, at 224 x 224 pixels.
Target: with 16 images, a backbone with a head of one's own takes at most 1.4 passes.
"""

import time
from functools import partial

import timm
import torch
from torch import nn

import foveal


class Around(nn.Module):
    def __init__(self, net, call):
        super().__init__()
        self.net, self.head, self.call = net, nn.Linear(2, 2), call

    def forward(self, images):
        return self.head(self.call(self.net, images))


def cropped(net, images):
    return net(nn.functional.interpolate(images, 256, mode="bilinear")[..., 16:-16, 16:-16])


def in_passes(model, images, rounds):
    """Take turns, and count the processor's time, so that the machine's load matters little."""
    works = torch.no_grad()(partial(model, images)), partial(foveal.explain, model, images)
    best = [float("inf")] * 2
    for _ in range(rounds):
        for number, work in enumerate(works):
            started = time.process_time()
            work()
            best[number] = min(best[number], time.process_time() - started)
    return best[1] / best[0]


for name in "resnet18", "deit_tiny_patch16_224":
    net = timm.create_model(name, num_classes=2).eval()
    models = {
        "as the library has it": net,
        "with a head of one's own": Around(net, lambda net, x: net(x)),
        "with a crop": Around(net, cropped),
        "with flips": Around(net, lambda net, x: net(x) + net(x.flip(-1))),
    }
    for title, model in models.items():
        try:
            many, one = (
                in_passes(model, torch.randn(n, 3, 224, 224), r) for n, r in [(16, 2), (1, 4)]
            )
            print(f"{name} {title}: {many:.2f} passes for 16 images, {one:.2f} for one", flush=True)
        except foveal.FovealError:
            print(f"{name} {title}: refused")
