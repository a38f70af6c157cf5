"""Measure the segmenter on sets that it was not trained on, and set each figure beside its target.

    python benchmarks/segmenter.py DATA [PART ...]

The parts are discs, foveas, vessels, sides, bscans, speed, learn and exudates. Without one, all
run: 9 minutes of one core. DATA is laid out as src/foveal/segmentation/CARD.md says.
These sets are for reporting. Choose no setting by them.
"""

import sys
import time
from collections import Counter
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from timing import describe_machine

from foveal.segmentation.find import find_anatomy
from foveal.segmentation.learn import learn_structure
from foveal.segmentation.train.sets import read_mask, read_picture
from foveal.segmentation.views import dice, moments

DATA = Path(sys.argv[1])
missed = []


def report(title, value, *, least=None, most=None):
    line = f"{title:<58}{value:7.3f}"
    if least is not None or most is not None:
        met = value >= least if most is None else value <= most
        line += f"   target {least or most}: {'met' if met else 'MISSED'}"
        if not met:
            missed.append(title)
    print(line, flush=True)


def rows(folder):
    """Return the manifest's rows, with whole paths."""
    table = pd.read_csv(DATA / folder / "manifest.csv", dtype={"patient": str})
    table = table.rename(columns={"mask_disc": "disc", "mask_cup": "cup"})
    for column in {"image", "disc", "cup", "vessels", "vessels_2"} & set(table):
        table[column] = table[column].map(lambda path: DATA / folder / path, na_action="ignore")
    return list(table.itertuples())


@cache
def found(path):
    return find_anatomy(read_picture(path), ["disc", "macula"])


def overlap(anatomy, name, truth):
    """A declined structure counts as 0."""
    return dice(anatomy.masks[name], read_mask(truth)) if name in anatomy.masks else 0.0


def discs():
    targets = {
        "drishti-gs": 0.95,
        "anatomy/origa": 0.94,
        "anatomy/drions-db": 0.94,
        "anatomy/palm": 0.8,
    }
    marked = []
    for folder, target in targets.items():
        listed = rows(folder)
        scores = [overlap(found(row.image), "disc", row.disc) for row in listed]
        reasons = [found(row.image).declined.get("disc") for row in listed]
        kept = [score for score, reason in zip(scores, reasons, strict=True) if not reason]
        wrong = np.less(kept, 0.5).sum()
        report(f"Disc Dice, {folder} ({len(scores)})", np.mean(scores), least=target)
        print(f"  marked {len(kept)}: Dice {np.mean(kept):.3f}, {wrong} under 0.5")
        for reason, count in Counter(filter(None, reasons)).items():
            print(f"  declined {count}: {reason}")
        marked += kept
    report(f"Marked discs under Dice 0.5 ({len(marked)})", np.mean(np.less(marked, 0.5)), most=0.01)


def foveas():
    def report_near(title, listed, diameter, target):
        points = [(found(row.image).fovea, row) for row in listed]
        near = [
            np.hypot(point[0] - row.fovea_x, point[1] - row.fovea_y) <= diameter(row) / 2
            for point, row in points
            if point
        ]
        report(
            f"Fovea within half a disc, {title} ({len(listed)})",
            sum(near) / len(listed),
            least=target,
        )
        print(f"  declined {len(listed) - len(near)}, wrong {len(near) - sum(near)}")

    # Few of IDRiD's test images have a disc mask, so all take the median of its masks' diameters.
    masks = [read_mask(row.disc) for row in rows("idrid") if isinstance(row.disc, Path)]
    usual = np.median([moments(mask)[1] / mask.shape[1] for mask in masks])
    tests = [row for row in rows("anatomy/idrid") if row.split == "test"]
    width = read_picture(tests[0].image).shape[1]
    report_near("IDRiD", tests, lambda row: usual * width, 0.98)
    palm = [row for row in rows("anatomy/palm") if pd.notna(row.fovea_x)]
    report_near("PALM", palm, lambda row: moments(read_mask(row.disc))[1], 0.8)


def vessels():
    drive = [(find_anatomy(read_picture(r.image), ["vessels"]), r) for r in rows("anatomy/drive")]
    first = [overlap(anatomy, "vessels", row.vessels) for anatomy, row in drive]
    second = [overlap(anatomy, "vessels", row.vessels_2) for anatomy, row in drive]
    between = [dice(read_mask(row.vessels), read_mask(row.vessels_2)) for _, row in drive]
    report(f"Vessel Dice, DRIVE ({len(drive)})", np.mean(first), least=0.78)
    report("  against its second observer", np.mean(second))
    report("  its two observers", np.mean(between))


def sides():
    odir = rows("odir")
    right = [found(row.image).eye == row.eye for row in odir if found(row.image).eye]
    report(f"Side given, ODIR ({len(odir)})", len(right) / len(odir), least=0.95)
    report("Side right, of those given", np.mean(right), least=0.98)
    for name in ("disc", "macula"):
        report(f"  {name} marked", np.mean([name in found(row.image).masks for row in odir]))


def bscans():
    scans = [
        found(row.image) for f in ("oct-kermany", "duke-dme", "anatomy/nr206") for row in rows(f)
    ]
    report(
        f"B-scans whose disc is declined ({len(scans)})",
        np.mean(["disc" in s.declined for s in scans]),
        least=1,
    )
    report("  taken for a B-scan", np.mean([scan.kind == "b-scan" for scan in scans]))


def speed():
    sizes = {
        "DRIVE, 565 px": [read_picture(row.image) for row in rows("anatomy/drive")[:10]],
        "HRF, 3504 px": [read_picture(path) for path in sorted(DATA.glob("full-size/*.jpg"))] * 5,
    }
    jobs = {"disc and fovea": (["disc", "macula"], 0.05), "with vessels": (None, 0.2)}
    for size, pictures in sizes.items():
        for job, (structures, target) in jobs.items():
            seconds = []
            for picture in pictures:
                started = time.process_time()
                find_anatomy(picture, structures)
                seconds.append(time.process_time() - started)
            report(f"Seconds an image, {job}, {size}", np.median(seconds), most=target)


def learn():
    drishti = rows("drishti-gs")
    taught = set(np.random.default_rng(0).permutation(sorted({r.patient for r in drishti}))[:20])
    started = time.process_time()
    lesson = [row for row in drishti if row.patient in taught]
    learned = learn_structure(
        "cup", ((read_picture(r.image), read_mask(r.cup), r.patient) for r in lesson)
    )
    others = [row for row in drishti if row.patient not in taught]
    scores = [overlap(learned.mark(read_picture(row.image)), "cup", row.cup) for row in others]
    report(
        f"Cup Dice from 20 patients, on the other images ({len(others)})",
        np.mean(scores),
        least=0.85,
    )
    report("  as its cross-validation foretold", learned.mean_dice)
    report("  minutes to learn and mark", (time.process_time() - started) / 60, most=5)


def exudates():
    """Learn a scattered structure from 20 of IDRiD's training images, and mark its test images."""

    def listed(part):
        folder = DATA / "idrid/A. Segmentation"
        for mask in sorted(folder.glob(f"2. */{part}. */3. Hard Exudates/*.tif")):
            (image,) = folder.glob(f"1. */{part}. */{mask.stem.removesuffix('_EX')}.jpg")
            yield image, mask

    started = time.process_time()
    lesson, others = list(listed("a"))[:20], list(listed("b"))
    learned = learn_structure(
        "exudates", ((read_picture(image), read_mask(mask), image.stem) for image, mask in lesson)
    )
    scores = [overlap(learned.mark(read_picture(path)), "exudates", mask) for path, mask in others]
    report(f"Exudate Dice from 20 images, on the test images ({len(others)})", np.mean(scores))
    report("  as its cross-validation foretold", learned.mean_dice)
    report("  minutes to learn and mark", (time.process_time() - started) / 60)


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    describe_machine()
    every = discs, foveas, vessels, sides, bscans, speed, learn, exudates
    parts = {part.__name__: part for part in every}
    for name in sys.argv[2:] or parts:
        parts[name]()
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
