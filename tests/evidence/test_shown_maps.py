"""Readers' answers go only with the maps that they saw. The images and answers are synthetic."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import command, run, stamps, tiny_study, write_dataset
from PIL import Image
from reader_studies import answer

from foveal import FovealError
from foveal.findings.cases_to_rate import pool_from_results
from foveal.rating.cases import Case
from foveal.rating.database import Database
from foveal.rating.pictures import draw_case
from foveal.rating.sketches import _of_picture, shows, sketches_in

pytestmark = pytest.mark.usefixtures("without_figures")


def study(root, epochs=2, **attached):
    chosen = tiny_study(root / "data/manifest.csv", training={"epochs": epochs})
    return chosen.model_copy(update={"models": (chosen.models[0].model_copy(update=attached),)})


def answered(root, phase, *options):
    """Make a reader study of the results, in which one script gives every answer as 1."""
    line = "--phase", phase, "--cases", 4, "--raters", root / "raters.csv", "--out", root / phase
    assert command("rate", "create", root / "first", *line, *options) == 0
    with Database(root / phase) as database:
        for item in database.items_of(0):
            scores = [1, 1] if phase == "decide" else [1]
            database.save(0, database.phase.answer_type(**answer(item, scores)))
    assert command("rate", "export", root / phase, "--out", root / f"{phase}.csv") == 0


def test_a_retrained_model_inherits_neither_ratings_nor_decisions(tmp_path):
    write_dataset(tmp_path / "data", per_patient=1)
    (tmp_path / "raters.csv").write_text("rater\nscript\n")
    run(study(tmp_path), first := tmp_path / "first")
    answered(tmp_path, "screen")
    answered(tmp_path, "decide")
    both = {"ratings": tmp_path / "screen.csv", "decisions": tmp_path / "decide"}
    rated = run(study(tmp_path, **both), first)
    assert rated.table("rating_means").rating.tolist() == [1, 1]

    before = stamps(first / "models")
    with pytest.raises(FovealError, match=r"would be trained again.*another --out"):
        run(study(tmp_path, 4, **both), first)
    assert stamps(first / "models") == before

    for setting, name in [("ratings", "screen"), ("decisions", "decide")]:
        for source in tmp_path / name, tmp_path / f"{name}.csv":
            with pytest.raises(FovealError, match=f"The {setting} in .* are about other maps"):
                run(study(tmp_path, 4, **{setting: source}), tmp_path / "second")
    assert run(study(tmp_path, 4), tmp_path / "second").table("rating_means").empty


@pytest.mark.parametrize("shape", [(1, 32, 32), (2, 150, 224), (1, 900, 700)])
@pytest.mark.parametrize("cells", [7, None], ids=["smooth", "noisy"])
def test_a_sketch_tells_a_map_from_a_similar_one_but_not_from_its_rounding(shape, cells, tmp_path):
    rng = np.random.default_rng(0)

    def random_map():
        raw = rng.random((shape[0], cells or shape[1], cells or shape[2]), np.float32)
        return np.array([Image.fromarray(one).resize(shape[:0:-1], 2) for one in raw])

    layers, original = random_map(), rng.integers(0, 256, (*shape[1:], 3), np.uint8)
    about = "set", "image", "patient", "label", "label", lambda: Image.fromarray(original)
    case = Case(*about, {"map": lambda: layers}, label_group="", correct=True)
    sketch = _of_picture(tmp_path / draw_case(case, ["map"], tmp_path).files["map"][0])
    assert shows(sketch, layers) and shows(sketch, 0.99 * layers + 0.01 * random_map())
    slope = np.linspace(0, 1, shape[2], dtype=np.float32)
    assert not shows(sketch, 0.75 * layers + 0.25 * slope)


def test_an_export_gives_its_sketches_under_the_cases_own_names(tmp_path):
    (export := tmp_path / "export.csv").write_text(f"case,method,map_sketch\n'-1.png,a,s{0:0144}\n")
    assert sketches_in(export).case.tolist() == ["-1.png"]
    export.write_text("case,method,map_sketch\n1.png,a,s00\n")
    with pytest.raises(FovealError, match="Export it again"):
        sketches_in(export)
    export.write_text("case,method,rating\n1.png,a,3\n")
    assert sketches_in(export).empty


def test_the_pictures_of_the_first_release_are_recognized(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/v1.zip", tmp_path)
    cases = {case.image: case for case in pool_from_results(tmp_path / "results", None).cases}
    shown = sketches_in(tmp_path / "rating")
    assert len(shown) == 4
    assert all(shows(sketch, cases[case].maps[key]()) for case, key, sketch in shown.to_numpy())
