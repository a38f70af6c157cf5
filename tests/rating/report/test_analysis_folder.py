import pytest
from reader_studies import create

from foveal.errors import FovealError
from foveal.rating.report.folder import analysis_folder
from foveal.store.results import Results


def write(source, out, text):
    with analysis_folder(Results(out, {}, {}), source) as folder:
        folder.write_text("report.html", text)


def test_only_an_analysis_of_the_same_answers_is_replaced(tmp_path):
    table, out = tmp_path / "a.csv", tmp_path / "out"
    table.write_text("first")
    write(table, out, "first")
    table.write_text("corrected")
    write(table, out, "corrected")
    write(table.rename(tmp_path / "moved.csv"), out, "moved")
    table.write_text("another study")
    with pytest.raises(FovealError, match="holds the analysis of other answers"):
        write(table, out, "another")
    assert (out / "report.html").read_text() == "moved"


def test_a_study_is_known_by_its_id_and_not_by_its_folder(tmp_path):
    write(study := create(tmp_path, "compare", "--cases", 1), tmp_path / "out", "first")
    write(study.rename(tmp_path / "moved"), tmp_path / "out", "moved")
    (tmp_path / "moved").rename(tmp_path / "old")
    with pytest.raises(FovealError, match="holds the analysis of other answers"):
        write(create(tmp_path, "compare", "--cases", 1, name="moved"), tmp_path / "out", "new")
