"""Train one small network on real OCT scans, and save the same weights in every format.

    python benchmarks/twins_make.py DATA/oct-kermany FOLDER --tensorflow ENVIRONMENT/bin/python

The environment has TensorFlow 2.15, which writes the Keras 2 and TFLite files.
`twins.py` then audits each file.
"""

import argparse
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from PIL import Image
from sklearn.model_selection import StratifiedGroupKFold
from torch import nn

CLASSES = "CNV", "DME", "DRUSEN", "NORMAL"
HEIGHT, WIDTH = 128, 256
#: Of pixels from 0 to 1, so the network sees -1 to 1.
MEAN = STD = 0.5
EPOCHS, BATCH = 40, 16


class Twin(nn.Module):
    def __init__(self):
        super().__init__()
        widths = 1, 8, 16, 24, 32
        self.features = nn.Sequential()
        for before, after in pairwise(widths):
            convolution = nn.Conv2d(before, after, 3, stride=2, padding=1, bias=False)
            self.features.append(nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU()))
        self.head = nn.Linear(widths[-1], len(CLASSES))

    def forward(self, images):
        return self.head(self.features(images).mean(dim=(2, 3)))


def load_twin(folder):
    twin = Twin().eval()
    twin.load_state_dict(torch.load(folder / "state_dict.pth"))
    return twin


def split(data, folder):
    """Return the training and the test scans. The test scans are written at the network's size."""
    rows = pd.read_csv(data / "manifest.csv")
    scans = [Image.open(data / name).convert("L") for name in rows.image]
    scans = [scan.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR) for scan in scans]
    folds = StratifiedGroupKFold(4, shuffle=True, random_state=0)
    train, test = next(folds.split(rows, rows.label, rows.patient))
    rows["image"] = [f"scans/{Path(name).stem}.png" for name in rows.image]
    for row in test:
        scans[row].save(folder / rows.image[row])
    rows.iloc[test].to_csv(folder / "manifest.csv", index=False)
    images = (torch.from_numpy(np.stack(scans))[:, None] / 255 - MEAN) / STD
    labels = torch.tensor(rows.label.map(CLASSES.index).to_numpy())
    return (images[train], labels[train]), (images[test], labels[test])


def trained(images, labels):
    torch.manual_seed(0)
    twin = Twin()
    optimizer = torch.optim.AdamW(twin.parameters())
    steps = EPOCHS * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH):
            batch = images[rows].roll(int(torch.randint(-12, 13, ())), dims=2)
            batch = batch.flip(3) if torch.rand(()) < 0.5 else batch
            nn.functional.cross_entropy(twin(batch), labels[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    return twin.eval().requires_grad_(False)


def save_from_torch(twin, images, folder):
    """Write each file, and in `own` the probabilities that its own runtime gives."""
    any_batch = ({0: torch.export.Dim("batch")},)
    torch.save(twin.state_dict(), folder / "state_dict.pth")
    torch.jit.save(torch.jit.script(twin), folder / "torchscript.pt")
    program = torch.export.export(twin, (images[:2],), dynamic_shapes=any_batch)
    torch.export.save(program, folder / "exported.pt2")
    torch.onnx.export(program, f=folder / "twin.onnx", external_data=False, verbose=False)
    session = onnxruntime.InferenceSession(folder / "twin.onnx")
    logits = {
        "state_dict.pth": twin(images),
        "torchscript.pt": torch.jit.load(folder / "torchscript.pt")(images),
        "exported.pt2": torch.export.load(folder / "exported.pt2").module()(images),
        "twin.onnx": torch.from_numpy(session.run(None, {"images": images.numpy()})[0]),
    }
    for name, values in logits.items():
        np.save(folder / "own" / f"{name}.npy", values.detach().softmax(dim=1))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tensorflow", required=True, help="a Python with TensorFlow 2.15")
    given = parser.parse_args()
    for part in ("scans", "own"):
        (given.folder / part).mkdir(parents=True, exist_ok=True)
    training, (images, labels) = split(given.data, given.folder)
    twin = trained(*training)
    right = (twin(images).argmax(dim=1) == labels).sum()
    print(f"Trained on {len(training[0])} scans. {right} of {len(labels)} test scans are right.")
    np.savez(given.folder / "weights.npz", **twin.state_dict())
    np.save(given.folder / "inputs.npy", images.permute(0, 2, 3, 1))
    save_from_torch(twin, images, given.folder)
    for python, backend in ((sys.executable, "torch"), (given.tensorflow, "tensorflow")):
        command = [python, Path(__file__).with_name("twins_keras.py"), given.folder]
        subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, check=True)


if __name__ == "__main__":
    main()
