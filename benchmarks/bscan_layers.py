"""How well are the retina's surfaces traced in B-scans?

    python benchmarks/bscan_layers.py DATA

DATA holds `anatomy/nr206`, `duke-dme` and `oct-kermany`. A declined scan counts as an empty mask.
Targets: Dice 0.95 on NR206, and 98% of Duke's fluid pixels inside the retina.
The Kermany scans have no masks: look at the contact sheet of `foveal segment` for those.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from foveal.data.images import read_image
from foveal.segmentation.bscan import mark_bscan


def found_retinas(folder: Path):
    for row in pd.read_csv(folder / "manifest.csv").itertuples():
        picture = np.asarray(read_image(folder / row.image))
        nothing = np.zeros(picture.shape[:2], bool)
        yield row, mark_bscan(picture, ["retina"]).masks.get("retina", nothing)


def read_mask(path: Path):
    return np.asarray(Image.open(path).convert("L")) > 127


def main(data: Path) -> None:
    folder, dices = data / "anatomy" / "nr206", []
    for row, retina in found_retinas(folder):
        truth = read_mask(folder / row.retina)
        dices.append(2 * (retina & truth).sum() / (retina.sum() + truth.sum()))
    print(f"NR206: Dice {np.mean(dices):.3f}, and at least {min(dices):.3f}, in {len(dices)} scans")

    folder = data / "duke-dme"
    inside = [retina[read_mask(folder / row.mask_fluid)] for row, retina in found_retinas(folder)]
    print(f"Duke: {np.concatenate(inside).mean():.2%} of the fluid's pixels are in the retina")

    started = time.process_time()
    marked = [retina.any() for _, retina in found_retinas(data / "oct-kermany")]
    seconds = (time.process_time() - started) / len(marked)
    print(f"Kermany: {sum(marked)} of {len(marked)} scans marked, in {seconds:.3f} s each")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
