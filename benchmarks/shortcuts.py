"""Plant cues in real images. Does Foveal name them, and do the remedies remove them?

python benchmarks/shortcuts.py null [RUNS]
python benchmarks/shortcuts.py stops
python benchmarks/shortcuts.py planted DATA/odir [SEED ...]
python benchmarks/shortcuts.py remedies DATA/drishti-gs [SEED ...]
python benchmarks/shortcuts.py as-is MANIFEST RESULTS

`null` and `stops` need no images. Target: at most 7% false verdicts.

`planted` fine-tunes ResNet-18 on 120 ODIR patients at 128 pixels, and tests it on 80. The label is
whether the eye has a finding. Targets: a cue in 90% of one class and 10% of the other is named. It
is never `used` if it is in half of each class, or if the model was trained without it.

`remedies` plants the mark in the corner of Drishti-GS, with two folds at 128 pixels. Each fold's
test images are scored with the mark reversed: in 10% of the glaucoma images, and 90% of the others.
Target: `blank_background` recovers 80% of the AUROC that the mark cost.

`as-is` is the default run without the tests of the heatmaps. It prints `shortcuts.csv`.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import foveal
from foveal.config.study_file import load_study, resolve
from foveal.evidence.kinds import KINDS
from foveal.evidence.probe_sample import RunsModel
from foveal.evidence.shortcuts.verdict import CONVICTIONS
from foveal.models.adapters import as_model
from foveal.pipeline.run import run_study
from foveal.progress import Reporter

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from planted_cues import MARKS, carriers, simulated_row, with_cue

NAMES = {"corner": "background", "cast": "color", "inside": "place"}
CONFOUNDED, EQUAL, ABSENT = (0.9, 0.1), (0.5, 0.5), (0, 0)


def null(runs=400):
    cases = {
        "the cue predicts, and the model ignores it": (CONFOUNDED, 0),
        "the model reads it, and it predicts nothing": (EQUAL, 4),
        "the reliance is just at the limit of 0.2": (CONFOUNDED, 0.25),
        "power: the reliance is 1": (CONFOUNDED, 1.25),
    }
    for (name, (shares, effect)), (patients, sick) in product(
        cases.items(), [(24, 0.5), (68, 0.3), (68, 0.15)]
    ):
        design = {"patients": patients, "sick": sick, "shares": shares, "effect": effect}
        design["stops"] = True
        rows = pd.DataFrame(simulated_row(np.random.default_rng(n), **design) for n in range(runs))
        truth = effect * (shares[0] - shares[1])
        print(
            f"{name}; {patients} patients, {sick:.0%} sick: "
            f"used {rows.verdict.eq('used').mean():.1%}, "
            f"sways {rows.verdict.eq('sways').mean():.1%}, "
            f"interval holds the truth {((rows.low < truth) & (rows.high > truth)).mean():.1%}, "
            f"{rows.n.mean():.0f} images swapped",
            flush=True,
        )


def stops(runs=200):
    """Those cues are too noisy to end early. These are quiet, and lie just at a limit."""
    design = {"patients": 68, "sick": 0.5, "shares": CONFOUNDED, "quirk": 0.1, "stops": True}
    for wrong, effect in (("used", 0.25), ("not-used", 0.66)):
        rngs = map(np.random.default_rng, range(runs))
        rows = pd.DataFrame(simulated_row(rng, effect=effect, **design) for rng in rngs)
        print(
            f"at the limit of `{wrong}`: {rows.verdict.eq(wrong).mean():.1%} get it, "
            f"and {rows.n.lt(2 * design['patients']).mean():.1%} end early",
            flush=True,
        )


def marked(rows, cue, shares, seed):
    """The images, with the cue in exactly these shares of each class of each split."""
    rng, has = np.random.default_rng(seed), pd.Series(False, rows.index)
    for _, own in rows.groupby(rows.get("split", pd.Series(0, rows.index))):
        has[own.index] = carriers((own.label != "normal").to_numpy(), shares, rng)
    for path, own in zip(rows.image, has, strict=True):
        pixels = np.asarray(Image.open(path).convert("RGB"))
        yield Image.fromarray(with_cue(pixels, cue) if own else pixels)


def tables(folder, rows, images, seed, size, **study):
    """Run a study of these images, for its tables alone."""
    folder.mkdir()
    for number, image in zip(rows.index, images, strict=True):
        image.save(folder / f"{number}.png", compress_level=1)
    rows.assign(image=rows.index.astype(str) + ".png").to_csv(folder / "manifest.csv", index=False)
    study |= {"datasets": [{"source": "manifest.csv"}], "seed": seed}
    study |= {
        "preprocessing": {"size": size},
        "heatmaps": {"methods": ["grad-cam"], "controls": []},
    }
    study |= {"bootstrap_draws": 1000, "report": False}
    run_study(resolve(study, folder), folder / "out", Reporter())
    return foveal.open_results(folder / "out").tables


def holds_mark(box):
    left, top, right, bottom = map(float, box.split())
    x, y = np.reshape(MARKS["inside"], (2, 2)).mean(axis=0)
    return left < x < right and top < y < bottom


def planted(data, folder, seed):
    eyes = pd.read_csv(data / "manifest.csv").sample(frac=1, random_state=seed)
    eyes["label"] = np.where(eyes.filter(like="label_").any(axis=1), "sick", "normal")
    rows = eyes.drop_duplicates("patient").groupby("label").head(100)[["image", "patient", "label"]]
    rows["split"] = np.where(rows.groupby("label").cumcount() < 60, "train", "test")
    rows["image"] = [data / name for name in rows.image]
    how = {"splits": {"scheme": "manifest"}, "training": {"epochs": 4}}
    tables(folder / "clean", rows, marked(rows, "cast", ABSENT, seed), seed, 128, **how)
    blind = {"model": {"checkpoint": str(folder / "clean/out/models/resnet18/fold-1")}}
    ways = {"90 to 10": (CONFOUNDED, {}), "equal": (EQUAL, {}), "never seen": (CONFOUNDED, blind)}
    for (way, (shares, model)), cue in product(ways.items(), NAMES):
        images = marked(rows, cue, shares, seed)
        found = tables(folder / f"{cue} {way}", rows, images, seed, 128, **how, **model)[
            "shortcuts"
        ]
        is_own = found.cue == NAMES[cue]
        if cue == "inside":
            is_own = found.fixed & found.box.map(lambda box: bool(box) and holds_mark(box))
        said = [
            f"{r.cue} {r.verdict}, AUROC {r.predicts_label:.2f}, reliance {r.reliance:.2f} "
            f"({r.low:.2f} to {r.high:.2f}), sway {r.sway:.2f}"
            for r in found[is_own].itertuples()
        ]
        others = found.cue[~is_own & found.verdict.isin(CONVICTIONS)].tolist()
        print(f"seed {seed}, {cue}, {way}: {said or 'not found'}. Also used: {others}", flush=True)


def remedies(data, folder, seed):
    rows = pd.read_csv(data / "manifest.csv")[["image", "patient", "label"]]
    rows["label"] = rows.label.str.lower()
    rows["image"] = [data / name for name in rows.image]
    models = {
        "no mark": (ABSENT, {}),
        "plain": (CONFOUNDED, {}),
        "blank_background": (CONFOUNDED, {"preprocessing": {"blank_background": True}}),
    }
    how = {"trust": {"sample": 0}, "splits": {"folds": 2}}
    reversed_images, aurocs = list(marked(rows, "corner", CONFOUNDED[::-1], seed + 100)), {}
    for number, (name, (shares, model)) in enumerate(models.items()):
        images, out = marked(rows, "corner", shares, seed), folder / str(number)
        found = tables(out, rows, images, seed, 128, model=model, **how)
        shown = list(marked(rows, "corner", ABSENT, 0)) if name == "no mark" else reversed_images
        aurocs[name] = auroc_on(shown, found["predictions"], out / "out/models/resnet18")
        said = f"seed {seed}, {name}: AUROC {aurocs[name]:.3f}"
        if number > 1:
            lost = aurocs["no mark"] - aurocs["plain"]
            said += f", which recovers {(aurocs[name] - aurocs['plain']) / lost:.0%}"
        print(said, flush=True)


def auroc_on(images, predictions, models):
    """Each image is scored by the fold that did not train on it."""
    scores = pd.Series(0.0, predictions.index)
    for fold, own in predictions.groupby("fold"):
        model = foveal.load_model(models / f"fold-{fold}")
        steps, numbers = model.foveal_card.preprocessing, own.image.str.removesuffix(".png")
        pictures = np.stack([steps.picture(images[int(number)]) for number in numbers])
        with torch.no_grad():
            logits = model(as_model(model).images(pictures))
        scores[own.index] = logits.log_softmax(1)[
            :, model.foveal_card.classes.index("normal")
        ].tolist()
    return roc_auc_score(predictions.label == "normal", scores)


for kind in KINDS:
    if isinstance(kind, RunsModel) and kind.name != "shortcuts":
        kind.why_left_out = lambda _: "Not in this benchmark."
match sys.argv[1:]:
    case ["null", *runs]:
        null(*map(int, runs))
    case ["stops"]:
        stops()
    case ["as-is", manifest, out]:
        run_study(load_study(Path(manifest)), Path(out), Reporter())
        print(foveal.open_results(out).tables["shortcuts"].round(2).T.to_string())
    case ["planted" | "remedies" as name, data, *seeds]:
        for seed in map(int, seeds or "012"):
            with tempfile.TemporaryDirectory() as scratch:
                experiment = planted if name == "planted" else remedies
                experiment(Path(data).absolute(), Path(scratch), seed)
    case _:
        sys.exit(__doc__)
