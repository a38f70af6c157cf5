"""Audit a trained model in float32 and with the default precision, and compare what is found.

python benchmarks/rounding.py MODEL MANIFEST OUT [IMAGES [TRUST SETTINGS AS JSON]]

MODEL is a fold's folder, whose test images are used.
Target: the same verdicts, and no mean effect moved by over 0.05.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import foveal

#: For each table: what names a row, the effect, and the verdict.
TABLES = {
    "margin": (["method"], "margin", "faithful"),
    "signs": (["sign", "target"], "effect", "verdict"),
    "shortcuts": (["cue"], "reliance", "verdict"),
    "occlusion": (["structure"], "carried", "verdict"),
    "robustness": (["edit", "metric"], "change", "verdict"),
    "findings": (["question"], None, "answer"),
}

model, manifest, out = map(Path, sys.argv[1:4])
count, trust = map(json.loads, [*sys.argv[4:], *["24", "{}"][len(sys.argv[4:]) :]])
predicted = model.parents[2] / "predictions" / model.parent.name / model.name / "test"
rows = pd.read_csv(manifest).merge(pd.read_csv(predicted / "probabilities.csv").image)
rows = rows.drop_duplicates("patient").sample(frac=1, random_state=0).head(count)
found = {name: [] for name in TABLES}
for precision in ("auto", "fp32"):
    foveal.audit(
        foveal.load_model(model),
        [manifest.parent / file for file in rows.image],
        list(rows.label),
        patients=list(rows.patient),
        methods=["grad-cam"],
        out=out,
        progress=False,
        settings={
            "heatmaps": {"precision": precision},
            "trust": {"known_answer": False} | trust,
            "report": False,
        },
    )
    assumed = pd.read_csv(out / "tables/assumptions.csv")
    print(precision, *assumed.sentence[assumed.topic == "test precision"], flush=True)
    for name, (keys, *_) in TABLES.items():
        if (file := out / "tables" / f"{name}.csv").exists():
            found[name].append(pd.read_csv(file).set_index(keys))

for name, (_, effect, verdict) in TABLES.items():
    if found[name]:
        rounded, exact = found[name]
        changed = (
            exact[verdict].fillna("") != rounded[verdict].fillna("").reindex(exact.index)
        ).sum()
        moved = (rounded[effect] - exact[effect]).abs().max() if effect else float("nan")
        print(f"{name}: {changed} of {len(exact)} verdicts changed. Largest move: {moved:.4f}")
