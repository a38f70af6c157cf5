"""The time of `foveal.audit` on Drishti-GS, with masks and curves, without twins. Target: 120 s.

python benchmarks/audit.py DATA/drishti-gs RESULTS/models/resnet18/fold-1

The model has learned from some of these images. That changes its scores, but not the time.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from timing import describe_machine

import foveal

describe_machine()
folder, model = Path(sys.argv[1]), foveal.load_model(sys.argv[2])
rows = pd.read_csv(folder / "manifest.csv")
masks = {name: [folder / file for file in rows[f"mask_{name}"]] for name in ("cup", "disc")}
with tempfile.TemporaryDirectory() as out:
    started = time.perf_counter()
    foveal.audit(
        model,
        [folder / file for file in rows.image],
        rows.label,
        masks=masks,
        patients=rows.patient,
        settings={"trust": {"known_answer": False, "curves": True}},
        out=out,
    )
    print(f"audit: {time.perf_counter() - started:.0f} s")
