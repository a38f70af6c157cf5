"""Small synthetic inputs that several test modules share."""

import numpy as np
import pandas as pd
from PIL import Image

TINY = {
    "layers": [1, 1, 1, 1],
    "channels": [8, 8, 8, 8],
    "zero_init_last": False,
    "output_stride": 8,
}
TINY_MODEL = {
    "name": "tiny",
    "backbone": "resnet10t",
    "backbone_options": TINY,
    "weights": "random",
}
#: What `as_input` normalizes with, as arguments and as options.
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
IMAGENET_OPTIONS = "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"


def disc(size, y, x, radius):
    rows, columns = np.mgrid[:size, :size]
    return (rows - y) ** 2 + (columns - x) ** 2 <= radius**2


def write_dataset(folder, *, patients=12, per_patient=2, labels=("normal", "sick"), seed=0):
    """Noisy squares with a spot, whose size gives the class. Returns the manifest's path."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        for visit in range(per_patient):
            kind, name = patient % len(labels), f"{patient:02}-{visit}.png"
            spot = disc(48, *rng.integers(10, 38, 2), 4 + 4 * kind)
            pixels = rng.integers(60, 100, (48, 48, 3)) + 150 * spot[..., None]
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name)
            Image.fromarray(spot).save(folder / f"mask-{name}")
            who = f"{folder.name}{patient:03}"
            rows.append([name, labels[kind], who, "left", f"mask-{name}"])
    table = pd.DataFrame(rows, columns=["image", "label", "patient", "eye", "mask_spot"])
    table.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def tiny_study(manifest, **changes):
    """A study of `write_dataset`'s images that runs in a few seconds."""
    from foveal.config.study_file import merged, resolve

    written = {
        "datasets": [{"source": str(manifest)}],
        "models": [TINY_MODEL],
        "bootstrap_draws": 100,
        "device": "cpu",
        "preprocessing": {"size": 32},
        "splits": {"folds": 2},
        "trust": {"sample": 0, "robustness": 0},
        "anatomy": {"find": False},
        "training": {"epochs": 2, "batch_size": 6, "frozen_share": 0},
        "heatmaps": {"methods": ["grad-cam", "layer-cam"], "controls": ["center", "brightness"]},
    }
    return resolve(merged(written, changes), manifest.parent)


def run(study, out):
    from foveal.pipeline.run import run_study
    from foveal.progress import Reporter

    return ByName(run_study(study, out, Reporter()))


class ByName:
    """A finished study whose tables a test can name as the manual does."""

    def __init__(self, study):
        from foveal.evidence.kinds import KINDS
        from foveal.findings.tabulate import OWN_TABLES

        tables = *OWN_TABLES, *(t for kind in KINDS for t in kind.tables)
        self.study, self.root, self.model = study, study.root, study.model
        self.declared = {table.name: table for table in tables}

    def table(self, name, **equal):
        return self.study.table(self.declared[name], **equal)


def for_paper(out, name="methods.txt"):
    """Write a run's `submission` as `foveal report` does, and return the path of one file."""
    from foveal.findings.page import FOR_PAPER, has_files_for_paper
    from foveal.store.folder import claim, read_run

    if not has_files_for_paper(out):
        study, described = as_mailed(out), read_run(out)
        with claim(out) as folder:
            with folder.stage("submission", "") as draft:
                FOR_PAPER["submission"](study, draft)
            folder.write_run(described)
    return out / "submission" / name


def as_mailed(out):
    """The finished study as its report reads it."""
    from foveal.evidence.stored import StoredStudy
    from foveal.findings.mailing.study import MailedStudy

    return MailedStudy(StoredStudy.open(out), show_names=False)


def cohort_of(study):
    from foveal.ingest.gather import gather

    return gather(study.datasets, study.task.task, study.task.label)


def stamps(out):
    """When each stage was written."""
    found = out.rglob("stage.json")
    return {p.parent.relative_to(out).as_posix(): p.stat().st_mtime_ns for p in found}


def as_input(paths, size=224, resample=None):
    import torch

    pixels = np.stack(
        [Image.open(path).convert("RGB").resize((size, size), resample) for path in paths]
    )
    normalized = (pixels / 255 - IMAGENET["mean"]) / IMAGENET["std"]
    return torch.tensor(normalized, dtype=torch.float32).permute(0, 3, 1, 2).contiguous()


def noise(*shape, seed=0):
    import torch

    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def small_cnn(outputs=3, *, inplace=False):
    from torch import nn

    from foveal.models.initialize import reinitialized

    layers = [nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(inplace), nn.Dropout(0.5)]
    layers += [nn.Conv2d(8, 12, 3, 2, 1), nn.ReLU(inplace), nn.AdaptiveAvgPool2d(1)]
    return reinitialized(nn.Sequential(*layers, nn.Flatten(), nn.Linear(12, outputs)), 1).eval()


def command(*arguments):
    """Run the `foveal` command in this process, and return its exit status."""
    from unittest.mock import patch

    from foveal.cli.app import main

    try:
        with patch("sys.argv", ["foveal", *map(str, arguments)]):
            main()
    except SystemExit as stop:
        return stop.code
    return 0


def command_without_torch(folder, *arguments):
    """Run the `foveal` command in a new process, and require success without torch."""
    import subprocess
    import sys

    script = (
        "import sys; from foveal.cli.app import app; app(standalone_mode=False); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *map(str, arguments)], cwd=folder, check=True)
