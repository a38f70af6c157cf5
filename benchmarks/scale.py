"""The time and peak memory of a whole study, for few and for many synthetic images. Linux only.

python benchmarks/scale.py [COUNT ...]

Every kind of evidence runs, with its default sample. The network is tiny, so that all growth is the
data's. Targets: 5,000 images take at most 11 times the time of 500 and 1.3 times the memory, and
18,000 images fit 16 GB.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import timed_command
from PIL import Image

STUDY = """
synthetic = true
bootstrap_draws = 1000
datasets = [{ source = "manifest.csv" }]
preprocessing = { size = 256 }
splits = { folds = 2 }
training = { epochs = 1, batch_size = 32, augmentation = { shift = 0 } }
heatmaps = { methods = ["grad-cam"], controls = ["center"] }

[[models]]
backbone = "vit_tiny_patch16_224"
backbone_options = { patch_size = 32, embed_dim = 12, depth = 1 }
weights = "random"
"""


def write_study(folder, count):
    rng, rows = np.random.default_rng(0), ["image,label,patient,eye,sex,mask_disc"]
    Image.fromarray(np.pad(np.full((4, 4), 255, np.uint8), 6)).save(folder / "mask.png")
    for number in range(count):
        pixels = rng.integers(0, 255, (16, 16, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        sex = rng.choice(["female", "male"])
        rows.append(f"{number}.png,{'ab'[number % 2]},{number},left,{sex},mask.png")
    (folder / "manifest.csv").write_text("\n".join(rows))
    (folder / "study.toml").write_text(STUDY)


for count in map(int, sys.argv[1:] or ["500", "5000", "18000"]):
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), count)
        said = timed_command(f"{count} images", folder, "run", "study.toml", "--out", "out")
        stages = [seconds for text, seconds in said if text.startswith(("Explaining", "Testing"))]
        print(f"  of which maps and tables: {sum(stages):.1f} s", flush=True)
        left_out = pd.read_csv(Path(folder) / "out/tables/left_out.csv").evidence
        print(f"  left out: {', '.join(left_out)}", flush=True)
