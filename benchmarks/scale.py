"""The time and peak memory of a default audit of ResNet-18, for few and for many photographs.

python benchmarks/scale.py DATA MODELS [COUNT ...]

MODELS is the folder of `fine_tuned.py`. The photographs are IDRiD's, each turned by a few degrees
and used up to four times, so the audit's answers mean nothing. Each audit is a process of its own.
Linux only.

Targets: 2,000 images take at most 3 times the time of 200, and 1.2 times the memory.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps


def photographs(data: Path, count: int, folder: Path) -> pd.DataFrame:
    rng, listed = np.random.default_rng(0), pd.read_csv(data / "idrid/manifest.csv")
    rows = listed.iloc[np.resize(rng.permutation(len(listed)), count)].reset_index()
    files = [folder / f"{number}.jpg" for number in range(count)]
    for number, (source, file) in enumerate(zip(rows.image, files, strict=True)):
        picture = Image.open(data / "idrid" / source)
        picture = ImageOps.mirror(picture) if number // len(listed) % 2 else picture
        picture.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR).save(file, quality=90)
    return pd.DataFrame({"image": files, "label": (rows.label > 0).astype(int)})


def audit(models: Path, rows: pd.DataFrame, out: Path) -> float:
    """Return the process's peak memory, in GB."""
    from fine_tuned import CLASSES, INPUT, loaded

    import foveal

    model, how = loaded(models, "resnet", "photographs"), {"classes": CLASSES["photographs"]}
    foveal.audit(model, list(rows.image), list(rows.label), out=out, **how, **INPUT)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    data, models = map(Path, sys.argv[1:3])
    counts, found = [int(count) for count in sys.argv[3:] or ["200", "2000"]], []
    with tempfile.TemporaryDirectory() as scratch:
        rows = photographs(data, max(counts), Path(scratch))
        for count in counts:
            started, out = time.perf_counter(), Path(scratch) / f"out-{count}"
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                memory = pool.submit(audit, models, rows.head(count), out).result()
            found.append((time.perf_counter() - started, memory))
    for count, (seconds, memory) in zip(counts, found, strict=True):
        print(
            f"{count} images: {seconds:.0f} s and {memory:.2f} GB, {seconds / found[0][0]:.2f} "
            f"times the time and {memory / found[0][1]:.2f} times the memory."
        )
