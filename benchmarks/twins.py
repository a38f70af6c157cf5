"""Audit the same network from every format: python benchmarks/twins.py FOLDER [FILE ...]

`twins_make.py` writes the folder. Targets: one command gives a report from each file, whose
probabilities are within 1e-4 of the file's own runtime's; and each map that the format can give is
within 1e-3 of the PyTorch twin's. The runs leave out the slow tests of the heatmaps.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from twins_make import CLASSES, MEAN, STD, load_twin

import foveal
from foveal.cli.app import app

FILES = (
    *("torchscript.pt", "exported.pt2", "twin.onnx", "twin.tflite"),
    *("keras3.keras", "keras3.h5", "keras2.keras", "keras2.h5"),
)
METHODS = (
    *("grad-cam", "grad-cam++", "xgrad-cam", "hires-cam", "layer-cam", "eigen-cam"),
    *("hires-cam@finer", "score-cam", "score-cam-fast", "occlusion", "mask-search"),
    *("integrated-gradients", "guided-backprop", "guided-grad-cam", "smoothgrad"),
)
STUDY = """
[[datasets]]
source = '{manifest}'

[heatmaps]
sample = 4

[trust]
sample = 0
"""


def reported_error(file, scratch):
    """Run the command, and return how far its probabilities are from the runtime's own."""
    manifest, study, out = file.with_name("manifest.csv"), scratch / "study.toml", scratch / "out"
    study.write_text(STUDY.format(manifest=manifest.resolve()))
    options = {"model": file, "classes": ",".join(CLASSES), "mean": MEAN, "std": STD, "out": out}
    arguments = [f"--{name}={value}" for name, value in options.items()]
    if file.name == "torchscript.pt":  # it alone stores no shape
        arguments.append("--size=128,256")
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(["run", str(study), *arguments], standalone_mode=False)
    assert (out / "report.html").exists()
    found = pd.read_csv(out / "tables/predictions.csv", index_col="image")
    found.index = [Path(name).name for name in found.index]
    names = [Path(name).name for name in pd.read_csv(manifest).image]
    own = np.load(file.parent / "own" / f"{file.name}.npy")
    return np.abs(found.loc[names, [f"p_{name}" for name in CLASSES]].to_numpy() - own).max()


def maps_of(model, images):
    maps = {}
    for method in METHODS:
        with contextlib.suppress(foveal.FovealError):  # the format cannot give it
            maps[method] = foveal.explain(model, images, methods=method, precision="fp32")[method]
    return maps


def main(folder, *files):
    images = torch.from_numpy(np.load(folder / "inputs.npy")[[0, -1]]).permute(0, 3, 1, 2)
    expected, met = maps_of(load_twin(folder), images), True
    assert len(expected) == len(METHODS) and all(one.any() for one in expected.values())
    for name in files or FILES:
        with tempfile.TemporaryDirectory() as scratch:
            error = reported_error(folder / name, Path(scratch))
        maps = maps_of(folder / name, images)
        errors = {method: np.abs(maps[method] - expected[method]).max() for method in maps}
        worst = max(errors, key=errors.get)
        print(
            f"{name:15} probabilities {error:.0e}; {len(maps)} maps {errors[worst]:.0e} ({worst})"
        )
        for method in (method for method in errors if errors[method] > 1e-3):
            print(f"    {method} differs by {errors[method]:.1e}")
        print(f"    without {', '.join(one for one in METHODS if one not in maps) or 'nothing'}")
        met &= error <= 1e-4 and errors[worst] <= 1e-3
    sys.exit(not met)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
