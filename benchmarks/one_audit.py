"""Audit one of the networks of `fine_tuned.py` with the defaults, as a user's script would.

python benchmarks/one_audit.py DATA MODELS resnet|vit photographs|scans OUT [SEED]
"""

import sys
from pathlib import Path

from fine_tuned import CLASSES, INPUT, copied, held_out, loaded

import foveal

data, models, network, kind, out, *seed = sys.argv[1:]
rows = held_out(Path(data), kind)
foveal.audit(
    loaded(Path(models), network, kind),
    copied(rows.image, Path(models) / kind),
    list(rows.label),
    classes=CLASSES[kind],
    patients=list(rows.patient),
    settings={"seed": int(seed[0])} if seed else {},
    out=out,
    **INPUT,
)
