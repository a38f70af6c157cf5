"""Time every command and public function but `run` and `audit`, against its floor. Linux only.

python benchmarks/commands.py DATA DEMO [WORD ...]

DEMO is the folder of `foveal demo`, and is copied. Words choose the jobs whose titles hold one.
A floor is the processor time of what no program could avoid: importing the libraries, decoding each
file once, and the networks' bare passes. The networks' weights and the ratings are synthetic.

Targets: help in half a second, and no job more than 3 seconds above three times its floor.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

CLASSES = "normal", "glaucoma"
FEW, MANY = 2, 8


def cost(work, *arguments):
    """Return the processor seconds of a call, with those of the processes that it starts."""
    before = time.process_time() + sum(os.times()[2:4])
    work(*arguments)
    return time.process_time() + sum(os.times()[2:4]) - before


def python(*arguments):
    if subprocess.call([sys.executable, *arguments], stdout=subprocess.DEVNULL):
        print("The next job failed.")


def job(title, floor, work=None):
    """Without `work`, the title is a command."""
    if any(word in title for word in sys.argv[3:] or [""]):
        started = time.perf_counter()
        used = cost(work or partial(python, "-m", "foveal", *title.split()))
        wall, floor = time.perf_counter() - started, floor() if callable(floor) else floor
        missed = "  missed" if used > 3 * floor + 3 else ""
        print(
            f"{wall:6.2f} {used:6.2f} {floor:6.2f} {used / floor:5.1f}  {title}{missed}", flush=True
        )


def main(data, results):
    import numpy as np
    import timm
    import torch
    from PIL import Image
    from simulated_raters import long, paper_sized, scores
    from simulated_readers import decisions

    import foveal
    from foveal.heatmaps.registry import METHODS
    from foveal.segmentation.find import find_anatomy

    small = sorted(data.glob("odir/*/*.jpg"))
    quarters = sorted(data.glob("hrf/images/*"))[2 - MANY :]
    full = [*sorted(data.glob("full-size/*")), *quarters]
    sets = {f"small-{MANY}": small[:MANY], f"small-{len(small)}": small, f"full-{MANY}": full}
    for name, sources in sets.items():
        for n, source in enumerate(sources):
            (folder := Path(name, CLASSES[n % 2])).mkdir(exist_ok=True, parents=True)
            if source in quarters:
                Image.open(source).resize((3504, 2336)).save(folder / f"{n}.jpg", quality=95)
            else:
                shutil.copy(source, folder / f"{n}.jpg")
    files = {name: sorted(Path(name).glob("*/*")) for name in sets}
    shutil.copytree(results, "results", ignore=shutil.ignore_patterns("submission"))
    Path("raters.csv").write_text("rater\n" + "\n".join(f"r{n}" for n in range(20)))
    rng = np.random.default_rng(0)
    ratings = {"870": paper_sized(), "100000": long(scores(rng, 100, 334, missing=0.05))}
    readings = {"1080": decisions(6, 60), "30000": decisions(20, 500)}
    torch.set_num_threads(1)
    torch.save((cnn := timm.create_model("resnet18", num_classes=2).eval()).state_dict(), "cnn.pt")
    vit = timm.create_model("deit_tiny_patch16_224", img_size=96).eval()

    def passes(model, side):
        with torch.no_grad():
            return min(cost(model, torch.zeros(4, 3, side, side)) for _ in range(2)) / 4

    libraries = "typer", "numpy, pandas", "pandas, matplotlib.figure, scipy.stats", "pandas, torch"
    typer, tables, figures, networks = (cost(python, "-c", f"import {x}") for x in libraries)
    backbones, one_pass = cost(python, "-c", "import pandas, timm"), passes(cnn, 224)
    read = {name: len(own) * cost(Image.open(own[0]).load) for name, own in files.items()}
    find_anatomy(picture := np.asarray(Image.open(files[f"full-{MANY}"][0]).reduce(8)))
    finding = cost(find_anatomy, picture)

    print("  wall    cpu  floor ratio")
    job("--help", typer)
    given = {"size": 224, "mean": 0.5, "std": 0.25}
    options = "--model cnn.pt --backbone resnet18 --classes a,b --mean 0.5 --std 0.25"
    for name, own in files.items():
        job(f"init {name} --out init-{name}", tables)
        job(f"check {name} --out check-{name}", tables + read[name])
        if len(own) <= MANY:
            segmenting, explaining = (read[name] + len(own) * x for x in (finding, one_pass))
            job(f"segment {name} --out masks-{name}", networks + segmenting)
            job(f"explain {name} --out maps-{name} {options}", backbones + explaining)
            job(f"foveal.segment, {name}", segmenting, partial(foveal.segment, own))
            job(f"foveal.explain, {name}", explaining, partial(foveal.explain, cnn, own, **given))
    job("report results", figures)
    job("explore results --out explorer", tables)
    job("compare results --model-a shortcut --model-b remedied", tables)
    pair = {"model_a": "shortcut", "model_b": "remedied"}
    job("foveal.compare", tables, partial(foveal.compare, "results", **pair))
    job("foveal.open_results", tables, lambda: foveal.open_results("results").maps(model="honest"))
    for kind, tables_of_kind in {"ratings": ratings, "decisions": readings}.items():
        for size, table in tables_of_kind.items():
            table.to_csv(name := f"{kind}-{size}.csv", index=False)
            job(f"analyze {name} --out {kind}-{size}", figures)
            analyze = getattr(foveal, f"analyze_{kind}")
            job(f"foveal.analyze_{kind}, {size}", tables, partial(analyze, table))
    job("rate power ratings-100000.csv --difference 0.1 --out power", figures)
    job(
        "rate create results --model honest --phase compare --raters raters.csv --out study", tables
    )
    for line in "status", "links", "offline", "export --out a.csv", "audit --out b.csv", "lock":
        job(f"rate {line} study", tables)
    for count in FEW * 10, 2000:
        maps = rng.random((count, 224, 224), np.float32)
        masks = np.broadcast_to(maps[0] > 0.9, maps.shape)
        job(f"foveal.align, {count}", cost(np.sort, maps), partial(foveal.align, maps, masks))
    images = torch.randn(FEW, 3, 224, 224)
    curves = partial(foveal.faithfulness, cnn, images, maps[:FEW])
    job("foveal.faithfulness", FEW * 40 * one_pass, curves)
    passed, one_pass, images = [], passes(vit, 96), images[..., :96, :96]
    vit.norm.register_forward_hook(lambda _, __, output: passed.append(len(output)))
    for name in (name for name in METHODS if not name.startswith("guided")):  # these need ReLUs
        passed.clear()
        draw = partial(foveal.explain, vit, images, methods=name)
        job(f"method {name}", lambda: max(sum(passed), FEW) * one_pass, draw)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    paths = [Path(path).resolve() for path in sys.argv[1:3]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*paths)
