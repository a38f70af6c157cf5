"""What is said of a study whose maps were drawn for a sample of its synthetic images."""

import pytest
from bs4 import BeautifulSoup
from builders import command, run, tiny_study, write_dataset

import foveal
from foveal.api.results import _named
from foveal.errors import FovealError


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    manifest = write_dataset(tmp_path_factory.mktemp("sampled") / "data", patients=15)
    heatmaps = {"sample": 7, "methods": ["grad-cam"], "controls": []}
    study = tiny_study(manifest, heatmaps=heatmaps, training={"epochs": 1})
    return foveal.open_results(run(study, manifest.parents[1] / "out").root)


def test_the_cases_and_the_methods_text_say_that_they_are_a_sample(results):
    tested = results.tables["predictions"]
    is_case = tested.image.isin(results.tables["focus_images"].image)
    is_case |= tested.label != tested.predicted
    page = BeautifulSoup(results.report.read_text("utf-8"), "html.parser")
    assert f"are {is_case.sum()} of the 30 predictions" in page.select_one("#sampled-cases").text
    assert "7 of the 30 tested images, as even over the labels" in page.text


def test_a_reader_study_gives_the_mistakes_of_all_tested_images(results, tmp_path, capsys):
    tested = results.tables["predictions"]
    is_wrong = tested.label != tested.predicted
    (raters := tmp_path / "raters.csv").write_text("rater\nann\nbob\n")
    how = "--phase", "decide", "--cases", 4, "--raters", raters, "--out", tmp_path / "reading"
    assert not command("rate", "create", results.folder, *how)
    said = " ".join(capsys.readouterr().out.split())
    assert f"in {is_wrong.mean():.0%} of all its tested images" in said


@pytest.mark.parametrize("asked", [("--cases", 12), ("--cases", 6, "--mistakes", 0)])
def test_a_reader_study_that_the_sample_is_too_small_for_says_so(results, tmp_path, capsys, asked):
    (raters := tmp_path / "raters.csv").write_text("rater\nann\nbob\n")
    how = "--phase", "decide", *asked, "--raters", raters, "--out", tmp_path / "reading"
    assert command("rate", "create", results.folder, *how)
    assert 'heatmaps.sample = "all"' in " ".join(capsys.readouterr().err.split())


def test_an_image_without_a_map_is_not_taken_for_another(results):
    tested, drawn = results.tables["predictions"], results.tables["focus_images"].image
    with pytest.raises(FovealError, match='sample = "all"'):
        results.maps(tested.image[~tested.image.isin(drawn)].iloc[0])
    rows = tested.head(2).assign(image=["sick/1.png", "well/1.png"])
    with pytest.raises(FovealError, match="Several images"):
        _named(rows.head(1), "1.png", rows.image)
