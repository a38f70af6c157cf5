"""How much of Score-CAM's focus stays in place when its masked passes run in bfloat16.

python benchmarks/score_cam_precision.py MODEL_FOLDER IMAGE ...

The model is one that Foveal trained. Target: 98% of the top 5% of pixels.
"""

import sys
from pathlib import Path

import numpy as np
from timing import describe_machine

import foveal
from foveal.data.images import read_image
from foveal.models.adapters import as_model

describe_machine()
model = foveal.load_model(sys.argv[1])
prepare = model.foveal_card.preprocessing.apply
pictures = np.stack([prepare(read_image(Path(path)))[0] for path in sys.argv[2:]])
images = as_model(model).images(pictures)
full, short = (
    foveal.explain(model, images, methods="score-cam", precision=precision)["score-cam"]
    for precision in ("fp32", "auto")
)
drawn = full.any(axis=(1, 2))
count = round(0.05 * full[0].size)
kept = [
    np.isin(a.argsort(axis=None)[-count:], b.argsort(axis=None)[-count:]).mean()
    for a, b in zip(full[drawn], short[drawn], strict=True)
]
print(f"{len(kept)} maps that are not empty: {np.mean(kept):.1%} kept, at least {min(kept):.1%}")
