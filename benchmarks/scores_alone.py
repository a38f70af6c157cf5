"""Does Foveal tell the demo's two models apart when they are plain functions?

foveal demo --out DEMO
python benchmarks/scores_alone.py DEMO FOLDER

Each model's first fold is audited on the phantoms that it did not learn from, through a function
that returns only probabilities.

Target: `shortcut` takes a shortcut and strays. `honest` takes none, and looks at the disc.
"""

import sys
from pathlib import Path

import pandas as pd
import torch

import foveal


def audit(demo, name, out):
    module = foveal.load_model(demo / "models" / name / "fold-1")
    card = module.foveal_card

    def function(pixels):
        with torch.no_grad():
            return module(torch.from_numpy(pixels).permute(0, 3, 1, 2)).softmax(dim=1).numpy()

    splits = pd.read_csv(demo / "tables/splits.csv")
    tested = splits.query("model == @name and fold == 1 and part == 'test'").image
    rows = pd.read_csv(demo / "phantoms/manifest.csv")
    rows = rows[rows.image.isin(tested)]
    return foveal.audit(
        function,
        [demo / "phantoms" / file for file in rows.image],
        rows.label,
        classes=card.classes,
        patients=rows.patient,
        size=card.preprocessing.size,
        mean=card.mean,
        std=card.std,
        settings={"synthetic": True},
        out=out / name,
        progress=False,
    )


if __name__ == "__main__":
    demo, out = map(Path, sys.argv[1:])
    for name in ("honest", "shortcut"):
        for row in audit(demo, name, out).tables["findings"].itertuples():
            print(f"{name}, {row.question}: {row.answer}. {row.sentence}", flush=True)
