"""One epoch on full-size photographs, beside a plain float32 loop that decodes every epoch.

python benchmarks/epoch.py PHOTOGRAPH.jpg

Both train all of a ResNet-18 on 48 copies. Target: 2 times as fast.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timing import describe_machine
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from foveal.data.images import read_image
from foveal.data.preprocessing import Preprocessing
from foveal.models.adapters import as_model
from foveal.store.arrays import ArrayFile
from foveal.training.batches import Examples
from foveal.training.loop import Job, fit
from foveal.training.recipe import Augmentation, Recipe

COUNT, EPOCHS, PHOTOGRAPH = 48, 4, Path(sys.argv[1])
CHANGES = [v2.Resize((224, 224)), v2.RandomHorizontalFlip(), v2.RandomAffine(0, (0.06, 0.06))]
TRANSFORM = v2.Compose([*CHANGES, v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


class Photographs(torch.utils.data.Dataset):
    def __len__(self):
        return COUNT

    def __getitem__(self, number):
        return TRANSFORM(Image.open(PHOTOGRAPH).convert("RGB")), number % 2


def plain_epochs():
    model = timm.create_model("resnet18", num_classes=2)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(EPOCHS):
        for images, classes in DataLoader(Photographs(), 16, shuffle=True):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), classes).backward()
            optimizer.step()
        yield time.perf_counter()


def foveal_epochs(folder):
    """Each span includes the checkpoint that makes a run resumable."""
    pictures, ends = ArrayFile(folder / "pictures.npy"), []
    picture, _ = Preprocessing().apply(read_image(PHOTOGRAPH))
    pictures.append(np.stack([picture] * COUNT), total=COUNT)
    train, none = (Examples(pictures, np.arange(n), np.arange(n) % 2) for n in (COUNT, 0))
    recipe = Recipe(epochs=EPOCHS, augmentation=Augmentation(flip=0.5, shift=0.06))

    def note(done):
        if done == int(done):
            ends.append(time.perf_counter())

    job = Job(train, none, recipe, 0, torch.device("cpu"), folder / "last.ckpt", note)
    fit(as_model(timm.create_model("resnet18", num_classes=2)), job)
    return ends


describe_machine()
with tempfile.TemporaryDirectory() as folder:
    ours, plain = (np.diff(list(e)).min() for e in (foveal_epochs(Path(folder)), plain_epochs()))
print(f"An epoch is {plain / ours:.2f} times as fast as the plain loop's")
