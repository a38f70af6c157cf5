from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from builders import command, command_without_torch, run, tiny_study, write_dataset
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reader_studies import METHODS, answer, create, exported, links, queried, write_source

from foveal.rating.database import Database
from foveal.rating.ordering import items_for
from foveal.rating.phases import Comparison, Screening
from foveal.rating.promotion import promote
from foveal.rating.records import Answer

pytestmark = pytest.mark.usefixtures("without_figures")


def cases(study):
    return queried(study, "SELECT * FROM cases")


def test_cases_are_drawn_by_class_with_one_for_each_patient_and_a_seed(tmp_path):
    first, again, other = (
        cases(create(tmp_path, "compare", "--cases", 6, "--supplementary", 4, "--seed", s, name=n))
        for n, s in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first.patient.is_unique and len(first) == 10
    assert first.label[:6].value_counts().tolist() == [3, 3]
    assert first.equals(again) and not first.equals(other)
    assert len({*links(tmp_path / "a"), *links(tmp_path / "b")}) == 4


@given(st.integers(0, 999), st.integers(2, 5))
def test_positions_are_balanced_for_each_rater_and_each_case(seed, count):
    methods, forms = list("abcde")[:count], {"main": range(2 * count)}
    seen = pd.DataFrame(
        (rater, item.case, method, position)
        for rater in range(2 * count)
        for item in items_for(rater, forms, methods, phase=Comparison(), repeats=0, seed=seed)
        for position, method in enumerate(item.methods)
    )
    for by in (0, 1):
        assert seen.groupby([by, 2, 3]).size().tolist() == [2] * (2 * count**3)


@given(st.integers(0, 999))
def test_a_screening_shows_every_map_once_and_spaces_a_cases_maps(seed):
    forms = {"practice": [8, 9], "screening": range(8)}
    mine, theirs = (
        items_for(r, forms, "abcd", phase=Screening(), repeats=3, seed=seed) for r in (0, 1)
    )
    rated = [(item.case, *item.methods) for item in mine if item.kind == "rated"]
    assert sorted(rated) == [(case, method) for case in range(8) for method in "abcd"]
    assert all(a[0] != b[0] for a, b in pairwise(rated))
    assert set(Counter(method for _, method in rated[:8]).values()) == {2}
    assert Counter(item.kind for item in mine) == {"practice": 2, "rated": 32, "repeat": 3}
    assert mine != theirs


def screened(tmp_path, scores, *options):
    """A synthetic rater gives each method's maps these scores in turn."""
    study = create(tmp_path, "screen", "--cases", 2, "--top", 2, *options, raters=["Ada"])
    left = {method: list(own) for method, own in zip(METHODS, scores, strict=True)}
    with Database(study) as database:
        for item in database.items_of(0):
            database.save(0, Answer(**answer(item, [left[item.methods[0]].pop()])))
    return study


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("fewest-low", ("el-gwaa", "trast")), ("all", ("el-gwaa", "trast", "grad-cam"))],
)
def test_promotion_follows_the_rule_fixed_beforehand_and_takes_fresh_cases(
    tmp_path, rule, expected
):
    screening = screened(tmp_path, [(0, 4), (2, 2), (4, 3), (1, 2)], "--ties", rule)
    comparison = create(tmp_path, "compare", "--promote", screening, name="second")
    with Database(comparison) as database:
        assert database.design.methods == expected
    assert not set(cases(comparison).patient) & set(cases(screening).patient)


@pytest.mark.parametrize("rename_files", [False, True])
def test_screened_pictures_are_recognized_under_other_names(tmp_path, rename_files):
    def source(folder, prefix):
        rng = np.random.default_rng(0)
        for part in ("images/CNV", "maps/a", "maps/b"):
            (folder / part).mkdir(parents=True)
        for number in range(8):
            pixels = rng.integers(256, size=(40, 60, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / f"images/CNV/{prefix}{number}.png")
            for method in "ab":
                np.save(folder / f"maps/{method}/{prefix}{number}.npy", np.eye(3))
        return "rate", "create", folder, "--raters", tmp_path / "raters.csv"

    (tmp_path / "raters.csv").write_text("rater\nAda")
    first, second = tmp_path / "first", tmp_path / "second"
    assert command(*source(tmp_path / "old", "x"), "--phase", "screen", "--out", first) == 0
    with Database(first) as database:
        for item in database.items_of(0):
            database.save(0, Answer(**answer(item, [2])))
    again = source(tmp_path / "new", "y" if rename_files else "x")
    assert command(*again, "--phase", "compare", "--promote", first, "--out", second) == 0
    numbers = [name[-5] for study in (first, second) for name in cases(study).image]
    assert sorted(numbers) == list("01234567")


def test_no_method_is_promoted_for_lacking_the_hard_case(tmp_path):
    study = create(tmp_path, "screen", "--cases", 2, "--top", 2, raters=["Ada"])
    hard = cases(study).name[0]
    given = dict(zip(METHODS, [("cannot-assess", 3), (1, 4), (4, 4), (0, 0)], strict=True))
    with Database(study) as database:
        for item in database.items_of(0):
            database.save(0, Answer(**answer(item, [given[item.methods[0]][item.case != hard]])))
    assert promote(study).methods == ("el-gwaa", "trast")  # although grad-cam's mean is higher


def test_a_complete_tie_goes_to_the_lot_drawn_beforehand(tmp_path):
    study = screened(tmp_path, [(3, 3)] * 4)
    with Database(study) as database:
        assert promote(study).methods == database.design.lot[:2]


@pytest.mark.parametrize(
    ("options", "raters", "message"),
    [
        (["--cases", 13], "rater\nAda", "only 12 patients"),
        (["--methods", "gradcam,trast"], "rater\nAda", "Did you mean 'grad-cam'"),
        (["--promote", "study"], "rater\nAda", "unfinished"),
        (["--out", "study"], "rater\nAda", "never overwritten"),
        ([], "rater\nAda\nada", "row 3: 'ada' is also in row 2"),
        ([], "name\nAda", "no header with the column rater"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(
    tmp_path, monkeypatch, capsys, options, raters, message
):
    create(tmp_path, "screen")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raters.csv").write_text(raters)
    usual = "source", "--phase", "compare", "--raters", "raters.csv", "--out", "new"
    assert command("rate", "create", *usual, *options) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["raters.csv", "source", "study"]


def test_a_folder_of_images_and_maps(tmp_path):
    for label in ("CNV", "DME"):
        (tmp_path / "own/images" / label).mkdir(parents=True)
        Image.new("RGB", (30, 20)).save(tmp_path / f"own/images/{label}/{label}-1.jpg")
        for method in ("a", "b"):
            (tmp_path / "own/maps" / method).mkdir(parents=True, exist_ok=True)
            np.save(tmp_path / f"own/maps/{method}/{label}-1.npy", np.eye(3))
    (tmp_path / "raters.csv").write_text("rater\nAda")
    options = "--phase", "compare", "--raters", tmp_path / "raters.csv", "--out", tmp_path / "study"
    assert command("rate", "create", tmp_path / "own", *options) == 0
    assert sorted(cases(tmp_path / "study").diagnosis) == ["CNV", "DME"]
    assert exported(tmp_path / "study").empty


def test_a_nested_folders_name_never_reaches_raters(tmp_path, capsys):
    (nested := tmp_path / "own/images/CNV/patient-7").mkdir(parents=True)
    Image.new("RGB", (30, 20)).save(nested / "1.jpg")
    (tmp_path / "raters.csv").write_text("rater\nAda")
    options = "--phase", "screen", "--raters", tmp_path / "raters.csv", "--out", tmp_path / "study"
    assert command("rate", "create", tmp_path / "own", *options) == 2
    assert "a folder's name is shown to raters" in capsys.readouterr().err


def test_only_the_correct_cases_of_the_named_classes_are_drawn(tmp_path):
    manifest = write_source(tmp_path / "own") / "manifest.csv"
    table = pd.read_csv(manifest)
    table.loc[table.patient == "PID0", "predicted"] = "DME"
    table.to_csv(manifest, index=False)
    (tmp_path / "raters.csv").write_text("rater\nAda")
    options = "--phase", "compare", "--raters", tmp_path / "raters.csv", "--out", tmp_path / "study"
    assert command("rate", "create", manifest, *options, "--correct-only", "--classes", "CNV") == 0
    assert set(cases(tmp_path / "study").patient) == {f"PID{n}" for n in range(2, 12, 2)}


def test_a_results_folder_without_torch_with_each_map_on_its_own_image(tmp_path):
    manifest = write_dataset(tmp_path / "data")
    for path in manifest.parent.glob("*.png"):
        Image.open(path).resize((96, 48), Image.Resampling.NEAREST).save(path)
    run(tiny_study(manifest, preprocessing={"resize": "letterbox"}), tmp_path / "out")
    (tmp_path / "raters.csv").write_text("rater\nAda")
    options = "--phase", "compare", "--raters", "raters.csv", "--controls", "brightness"
    command_without_torch(tmp_path, "rate", "create", "out", "--out", "study", *options)
    query = "SELECT image, file FROM images JOIN cases ON id = case_id WHERE method = ?"
    drawn = queried(tmp_path / "study", query, "brightness").to_numpy()
    assert len(drawn) == 10
    for name, file in drawn:
        shown = Image.open(tmp_path / "study/images" / file)
        spot = np.asarray(Image.open(manifest.parent / f"mask-{name}").resize(shown.size))
        yellow = np.asarray(shown)[..., 1] / 1 - np.asarray(shown)[..., 2]
        assert shown.size == (640, 320) and not shown.getexif()
        assert yellow[spot].mean() > yellow[~spot].mean() + 40


def test_two_layer_maps_get_a_warning(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("foveal.rating.own_maps._layers", lambda *_: np.ones((2, 3, 3), "f4"))
    create(tmp_path, "screen")
    assert "Two-layer maps reveal themselves" in capsys.readouterr().out


def test_a_screening_leaves_every_class_for_the_comparison(tmp_path):
    used = cases(create(tmp_path, "screen", patients=30, labels=["N"] * 4 + ["CNV", "DME"]))
    assert used.label.value_counts()[["CNV", "DME"]].max() <= 3


def test_two_methods_with_the_same_maps_get_a_warning(tmp_path, capsys):
    source = write_source(tmp_path / "source")
    np.save(source / "trast.npy", 3 * np.load(source / "grad-cam.npy"))
    (tmp_path / "raters.csv").write_text("rater\nAda")
    options = "--phase", "compare", "--raters", tmp_path / "raters.csv", "--cases", 2
    assert command("rate", "create", source, *options, "--out", tmp_path / "study") == 0
    assert "are those of grad-cam in 2 of the 2 cases" in capsys.readouterr().out
