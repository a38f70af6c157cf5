"""Write a small synthetic example of every stored format, for later releases to open.

PYTHONPATH=tests python tests/stored/make.py v2
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from builders import command, write_dataset
from reader_studies import answer

from foveal.rating.database import Database
from foveal.rating.records import Answer

STUDY = """format_version = 1
synthetic = true
bootstrap_draws = 100
device = "cpu"
datasets = [{ source = "data/manifest.csv", crop = { top = 0.05 } }]
preprocessing = { size = 32 }
splits = { folds = 2 }
training = { epochs = 2 }
trust = { sample = 4, steps = 2 }
heatmaps = { methods = ["grad-cam", "layer-cam"], controls = ["center"] }

[[models]]
name = "tiny"
backbone = "vit_tiny_patch16_224"
backbone_options = { patch_size = 8, embed_dim = 6, depth = 1 }
weights = "random"
"""
FORM = "Timestamp,How well? [A],How well? [B]\n1/1/2025,None,Low\n2/1/2025,High,Very high\n"


def foveal(line):
    assert command(*line.split()) == 0


def write_answers(name, study, answers):
    with Database(Path(study)) as database:
        file = {"format": "foveal-answers", "version": 1, "study": database.design.id}
        file |= {"key": database.raters()[0].offline_key, "answers": answers}
    Path(name).write_text(json.dumps(file))


def rate():
    """One answer in the database, and one in an answers file."""
    Path("raters.csv").write_text("rater\nsynthetic-rater\n")
    foveal("rate create results --phase compare --cases 2 --raters raters.csv --out rating")
    with Database(Path("rating")) as database:
        first, second = database.items_of(0)
        database.save(0, Answer(**answer(first, [1, 2])))
    write_answers("answers.json", "rating", [answer(second, [3, 4])])
    foveal("rate export rating --out ratings.csv")
    foveal("analyze rating --out analysis --draws 100")


def rate_on_two_computers():
    """Two files are merged, and a later one from the second computer is not."""
    foveal("rate create results --phase compare --cases 1 --raters raters.csv --out two")
    with Database(Path("two")) as database:
        (item,) = database.items_of(0)
    office, laptop = answer(item, [1, None], comment="wide"), answer(item, [None, 2])
    for answers in [office], [laptop]:
        write_answers("two.json", "two", answers)
        foveal("rate merge two two.json")
    write_answers("two.json", "two", [laptop, answer(item, [None, 4], laptop["id"])])


def decide(design, options=""):
    """The first two pages are answered."""
    line = f"--phase decide --design {design} {options} --cases 2 --raters raters.csv"
    foveal(f"rate create results {line} --positive sick --out {design}")
    with Database(Path(design)) as database:
        for item, scores in zip(database.items_of(0), ([0, 2], [1, 5]), strict=False):
            database.save(0, database.phase.answer_type(**answer(item, scores)))
    foveal(f"rate export {design} --out {design}.csv")


archive = Path(__file__).absolute().with_name(sys.argv[1])
assert not archive.with_suffix(".zip").exists(), "a released example is never replaced"
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    write_dataset(Path("data"), patients=8, per_patient=1)
    Path("study.toml").write_text(STUDY)
    foveal("run study.toml --out results")
    rate()
    rate_on_two_computers()
    decide("sequential")
    decide("crossed", "--washout-days 1")
    Path("form.csv").write_text(FORM)
    foveal("rate import form.csv --out imported.csv")
    mapping = Path("imported.toml")
    mapping.write_text(mapping.read_text().replace("reviewed = false", "reviewed = true"))
    foveal("rate import form.csv --out imported.csv")
    for rebuilt in ("results/figures", "analysis/figures"):
        shutil.rmtree(rebuilt)
    for page in Path().rglob("report.html"):
        page.unlink()
    shutil.make_archive(str(archive), "zip")
