"""The whole job on generated phantoms, where the truth is known."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from foveal import __version__
from foveal.config.study_file import load_study
from foveal.data.phantoms.fundus import draw_fundus, with_flare, with_marker
from foveal.data.phantoms.oct import CLASSES, draw_bscan
from foveal.data.phantoms.phantom import Phantom
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.evidence.stored import StoredStudy
from foveal.models.hardware import choose_device
from foveal.pipeline.run import run_study
from foveal.progress import Reporter
from foveal.store.folder import claim, read_run

#: Each phantom, with its cells of the manifest.
Drawn = Iterator[tuple[dict[str, str], Phantom]]
_FUNDUS_PATIENTS = 110
_FUNDUS_TESTED = 60
_NEW_PATIENTS = 30
_FLARED = 0.3
_EYES = ["left", "right"]
_OCT_PATIENTS = 960
_OCT_TESTED = 120
_OCT_WINDOW = 120
#: The masks that are saved. Foveal finds a photograph's anatomy itself.
_GIVEN = {"lesion"}


def _eye(rng: np.random.Generator, patient: int, eye: str) -> Phantom:
    phantom = draw_fundus(rng, glaucoma=patient % 2 == 0, eye=eye, size=160)
    return with_flare(phantom, rng) if rng.random() < _FLARED else phantom


def _fundus() -> Drawn:
    """Draw two data sets. One has a marker on its glaucoma images.

    The tests count patients, so a tested patient has one eye drawn, and any other has both.
    """
    rng = np.random.default_rng(0)
    for patient in range(2 * _FUNDUS_PATIENTS):
        marked = patient >= _FUNDUS_PATIENTS
        is_tested = patient % _FUNDUS_PATIENTS < _FUNDUS_TESTED
        row = {
            "dataset": f"synthetic-{'marked' if marked else 'clean'}",
            "patient": f"P{patient:03}",
            "split": "test" if is_tested else "train",
        }
        for eye in [_EYES[patient // 2 % 2]] if is_tested else _EYES:
            phantom = _eye(rng, patient, eye)
            yield row, with_marker(phantom) if marked else phantom


def _save_new_patients(folder: Path) -> None:
    """Write a folder for each class, with no manifest and no marker, to try a model file on.

    The study file beside it only labels the results as synthetic.
    """
    study = f'synthetic = true\n\n[[datasets]]\nsource = "{folder.name}"\n'
    folder.with_suffix(".toml").write_text(study, encoding="utf-8")
    rng = np.random.default_rng(1)
    for patient in range(_NEW_PATIENTS):
        phantom = _eye(rng, patient, _EYES[patient // 2 % 2])
        (folder / phantom.label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(phantom.image).save(folder / phantom.label / f"synthetic-{patient:02}.png")


def _oct() -> Drawn:
    rng = np.random.default_rng(0)
    for patient in range(_OCT_PATIENTS):
        label, eye = CLASSES[patient % len(CLASSES)], str(rng.choice(_EYES))
        scan = draw_bscan(rng, label=label, eye=eye, size=192)
        split = "test" if patient < _OCT_TESTED else "train"
        row = {"dataset": "synthetic-oct", "patient": f"P{patient:04}", "split": split}
        yield row, _magnified(scan, rng)


def _magnified(scan: Phantom, rng: np.random.Generator) -> Phantom:
    """Cut a window round the lesion, off center.

    In whole scans, minutes of training find too few.
    """
    center = np.argwhere(scan.masks.get("lesion", scan.masks["retina"]) > 127).mean(axis=0)
    corner = center + _OCT_WINDOW * rng.uniform(-0.75, -0.25, 2)
    top, left = corner.clip(0, len(scan.image) - _OCT_WINDOW).astype(int)
    window = np.s_[top : top + _OCT_WINDOW, left : left + _OCT_WINDOW]
    masks = {name: mask[window] for name, mask in scan.masks.items() if name == "lesion"}
    return replace(scan, image=scan.image[window], masks=masks)


_DEMOS = {"fundus": _fundus, "oct": _oct}


def run_demo(kind: str, out: Path, reporter: Reporter, *, device: str | None = None) -> StoredStudy:
    """Write the phantoms and their study file into `out`, and run that study like any other."""
    choose_device(device or "auto")  # refuses a wrong name before the phantoms are drawn
    run, is_begun = read_run(out), any(out.glob("images/*"))
    if not run.get("settings", {}).get("synthetic", True) or (
        run and is_begun and not (out / "phantoms").exists()
    ):
        raise FovealError(f"{out} holds the results of another study. Choose another folder.")
    study = (files("foveal.pipeline") / "demos" / f"{kind}.toml").read_text(encoding="utf-8")
    inputs = fingerprint(__version__, kind, study)
    with claim(out) as folder:
        if not folder.is_current("phantoms", inputs):
            with reporter.task("Drawing phantoms"), folder.stage("phantoms", inputs) as draft:
                _save(_DEMOS[kind](), draft)
                if kind == "fundus":
                    _save_new_patients(draft / "synthetic-new")
                (draft / "raters.csv").write_text("rater\nYou\n", encoding="utf-8")
                (draft / "study.toml").write_text(study, encoding="utf-8")
    written = load_study(out / "phantoms" / "study.toml")
    return run_study(written.model_copy(update={"device": device or written.device}), out, reporter)


def _save(drawn: Drawn, folder: Path) -> None:
    rows = []
    for number, (cells, phantom) in enumerate(drawn, start=1):
        row = cells | {"eye": phantom.eye, "label": phantom.label}
        masks = {f"mask_{name}": phantom.masks[name] for name in phantom.masks.keys() & _GIVEN}
        for column, pixels in {"image": phantom.image, **masks}.items():
            row[column] = f"synthetic-{number:03}-{column}.png"
            Image.fromarray(pixels).save(folder / row[column], compress_level=1)
        rows.append(row)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
