"""The time of a guided epoch, in plain epochs. Target: 1.6. The pictures and masks are noise.

python benchmarks/guided_epoch.py
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from timing import describe_machine

from foveal.models.adapters import as_model
from foveal.store.arrays import ArrayFile
from foveal.training.batches import Examples
from foveal.training.loop import Job, fit
from foveal.training.recipe import Augmentation, Guidance, Recipe

COUNT, EPOCHS = 32, 3


def epoch_seconds(name, examples, guidance, folder):
    """The fastest epoch after the first."""
    ends, changes = [], Augmentation(flip=0.5, shift=0.06)
    recipe = Recipe(epochs=EPOCHS, frozen_share=0.25, augmentation=changes, guidance=guidance)

    def note(done):
        ends.extend([time.perf_counter()] * (done % 1 == 0))

    checkpoint = folder / f"{name}-{bool(guidance)}.ckpt"
    none = Examples(examples.pictures, np.arange(0), np.arange(0))
    job = Job(examples, none, recipe, 0, torch.device("cpu"), checkpoint, note)
    fit(as_model(timm.create_model(name, num_classes=2)), job)
    return np.diff(ends).min()


describe_machine()
with tempfile.TemporaryDirectory() as scratch:
    rng, folder = np.random.default_rng(0), Path(scratch)
    np.save(folder / "x.npy", rng.integers(256, size=(COUNT, 224, 224, 3), dtype=np.uint8))
    plain = Examples(ArrayFile(folder / "x.npy"), np.arange(COUNT), np.arange(COUNT) % 2)
    claims, mask = np.column_stack([plain.truth, [1] * COUNT]), rng.random((224, 224), np.float32)
    guided = replace(plain, claims=claims, mask_of=lambda _: mask)
    for name in ("resnet18", "deit_tiny_patch16_224", "swin_tiny_patch4_window7_224"):
        without = epoch_seconds(name, plain, None, folder)
        ratio = epoch_seconds(name, guided, Guidance(structures=("disc",)), folder) / without
        print(f"{name}: {ratio:.2f} times {without:.1f} s", flush=True)
