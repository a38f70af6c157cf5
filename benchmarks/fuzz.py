"""Fuzz the five parsers that Foveal has of its own: no traceback, no hang, no lost row.

    python benchmarks/fuzz.py manifest --seconds 600
    python benchmarks/fuzz.py manifest --first 1234 --seconds 0    # that one input again

Each input is a sound synthetic file, damaged as its number decides. The parser must refuse it, or
account for every row that the damage left whole. The caps on memory and time need Linux.
"""

import argparse
import itertools
import json
import logging
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import tomllib
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
from damage import table_damaged, text_damaged
from PIL import Image

from foveal.config.study_file import load_study
from foveal.errors import FovealError, raise_all
from foveal.ingest.sources import list_source, read_source
from foveal.rating.create import create_reader_study
from foveal.rating.database import Database
from foveal.rating.offline import merge_answers
from foveal.rating.records import Answer
from foveal.rating.selection import CreateOptions
from foveal.rating.surveys.imported import long_table
from foveal.rating.surveys.mapping import read_mapping
from foveal.rating.surveys.proposal import propose
from foveal.rating.surveys.survey import read_survey

MEMORY_BYTES, SECONDS_FOR_ONE = 2 * 2**30, 10
ROOT = Path(__file__).parent.parent
IMAGES = [f"eye{n}.png" for n in range(8)]
STUDIES = [ROOT / "tests/released_study.toml"] * 5 + sorted(ROOT.glob("examples/*.toml"))
STUDIES += sorted(ROOT.glob("src/foveal/config/presets/*.toml"))


class Hang(BaseException):
    """Not an Exception, so that no parser catches it."""


def write_table(table, path, random):
    for old in path.parent.glob(f"{path.name}.*"):
        old.unlink()
    suffix, content, whole = table_damaged(table, random)
    path.with_suffix(suffix).write_bytes(content)
    return path.with_suffix(suffix), whole


def labeled(header, random):
    rows = [
        [image, random.choice(["sick", "well"]), f"p{n // 2}", "LR"[n % 2], "train", "eye0.png", ""]
        for n, image in enumerate(IMAGES)
    ]
    width = random.randint(2, len(header))
    return [row[:width] for row in [header, *rows]]


def manifest(folder, random):
    table = labeled(["image", "label", "patient", "eye", "split", "mask_disc", "frame"], random)
    path, whole = write_table(table, folder / "images/manifest", random)
    lost = {row[0] for row in whole} - {r.path.name for r in read_source(path, dataset="d")}
    assert lost <= {"image"}, lost


def sheet(folder, random):
    table = labeled(["File name", "Diagnosis", "Patient ID", "Side", "Subset"], random)
    _, whole = write_table(table, folder / "images/labels", random)
    listing = list_source(folder / "images", dataset="d")
    raise_all(listing.problems or ["No image is left."] * (not listing.records))
    lost = set(IMAGES) - {record.image for record in listing.records}
    assert not lost or any("left out" in note for note in listing.notes), lost
    if table[0] in whole:  # under another header, other columns may be taken
        assert not lost & {row[0] for row in whole}, lost


def mapping(folder, random):
    maps = [f"Case {case} - {method}" for case in (1, 2) for method in "ABC"]
    scores = [[str((n + k) % 5) for k in range(6)] for n in range(6)]
    own = ["StartDate", "Status", "Finished", "RecipientEmail"]
    ids = [json.dumps({"ImportId": name}) for name in own + [f"1_QID{k}" for k in range(6)]]
    redcap = ["record_id", "redcap_repeat_instrument", "redcap_repeat_instance", "group"]
    heads, rows = random.choice(
        [
            (
                [["Timestamp", "Username", *(f"Case {name[5]} [{name[-1]}]" for name in maps)]],
                [["2025/01/02", f"{n}@example.org", *row] for n, row in enumerate(scores)],
            ),
            (
                [own + [f"Q{k}" for k in range(6)], own + maps, ids],
                [["2025-01-02", "0", "1", f"{n}@example.org", *r] for n, r in enumerate(scores)],
            ),
            (
                [[*redcap, *"ABCDEF", "maps_complete"]],
                [[f"{n // 2}", "maps", f"{n % 2 + 1}", "g", *r, "2"] for n, r in enumerate(scores)],
            ),
        ]
    )
    path, whole = write_table(heads + rows, folder / "export", random)
    survey = read_survey(path)
    tomllib.loads(proposed := propose(survey))
    reviewed = proposed.replace("reviewed = false", "reviewed = true").replace('= "?"', "= 1")
    reviewed = reviewed.replace('= "refuse"', random.choice(['= "refuse"', '= "first"']))
    (file := folder / "mapping.toml").write_bytes(text_damaged(reviewed, random))
    ratings, notes = long_table(survey, used := read_mapping(file, survey), path)
    named = re.findall(r"\d+", " ".join(note for note in notes if "left out" in note))
    if all(head in whole for head in heads):
        assert len(ratings) / len(used.columns) + len(named) >= len(whole) - len(heads)


def answers(folder, random):
    def answer(item, previous=None):
        scores = [random.choice([0, 1, 4, None, "cannot-assess"]) for _ in item.methods]
        ids = {"item": item.id, "id": f"{random.getrandbits(96):024x}", "previous": previous}
        return ids | {"scores": scores, "comment": "", "seconds": 1.5}

    shutil.copy(folder / "study/study.sqlite", folder)
    with Database(folder) as database:
        items, given = database.items_of(0), []
        if random.random() < 0.4:
            database.save(0, Answer(**answer(items[0])))
        for item in items:
            given += [first := answer(item), answer(item, first["id"])][: random.randint(1, 2)]
        whole = {"format": "foveal-answers", "version": 1, "study": database.design.id}
        whole |= {"key": database.raters()[0].offline_key, "answers": given}
        text = re.sub(r"\n {4}| *\n {3}(?=\])", "", json.dumps(whole, indent=1))
        (path := folder / "answers.json").write_bytes(text_damaged(text, random))
        before = database.audit_log()
        try:
            merge_answers(database, path, replace=random.random() < 0.5)
        except FovealError:
            assert database.audit_log() == before, "a refused file was merged in part"
            raise
        for item, last in {a["item"]: a for a in json.loads(path.read_bytes())["answers"]}.items():
            stored = database.item(item)
            assert stored and stored.answer and stored.answer.id == last["id"], last
            pairs = zip(last["scores"], stored.answer.scores, strict=True)
            assert all(ours in (None, theirs) for ours, theirs in pairs), last


def study(folder, random):
    text = random.choice(STUDIES).read_text(encoding="utf-8")
    text += '\n[[datasets]]\nsource = "images"\nname = "more"\n'
    (path := folder / "study.toml").write_bytes(text_damaged(text, random))
    loaded, written = load_study(path), tomllib.loads(path.read_text(encoding="utf-8-sig"))
    loaded.model_dump_json()
    assert len(loaded.datasets) == len(written["datasets"])
    assert len(loaded.models) >= len(written.get("models", []))


def prepare(folder):
    """A few images, and a reader study of them."""
    (folder / "images").mkdir()
    for image in IMAGES:
        Image.new("L", (8, 8)).save(folder / "images" / image)
    np.save(folder / "map.npy", np.eye(2))
    rows = "".join(f"images/{image},sick,map.npy,map.npy\n" for image in IMAGES)
    (folder / "cases.csv").write_text(f"image,label,map_a,map_b\n{rows}")
    (folder / "raters.csv").write_text("rater\nAda\n")
    files = (folder / name for name in ("cases.csv", "raters.csv", "study"))
    create_reader_study(*files, CreateOptions(phase="compare", cases=3), None)


def stop(*_):
    raise Hang


def main():
    parsers = {one.__name__: one for one in (manifest, sheet, mapping, answers, study)}
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("parser", choices=parsers)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--first", type=int, default=0, help="the first input's number")
    asked, counts, faults = options.parse_args(), Counter(), Counter()
    logging.disable()  # the decoder reports each damaged text
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        signal.signal(signal.SIGPROF, stop)  # processor time, so that a busy machine is no hang
        end = time.monotonic() + asked.seconds
        for number in itertools.count(asked.first):
            signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_ONE)
            try:
                parsers[asked.parser](folder, Random(number))
                counts["read"] += 1
            except FovealError:
                counts["refused"] += 1
            except (Exception, Hang) as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                faults[kind := (type(error), place.filename, place.lineno)] += 1
                if faults[kind] <= 3:
                    print(f"Input {number}: {traceback.format_exc(-3)[:1500]}", flush=True)
            if time.monotonic() > end:
                break
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(
        f"{asked.parser}: {counts.total() + faults.total():,} inputs in {os.times().user:.0f} s of "
        f"processor time; {counts['read']:,} read, {counts['refused']:,} refused, "
        f"{faults.total()} faults"
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
