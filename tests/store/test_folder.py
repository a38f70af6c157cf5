import errno
import json

import numpy as np
import pytest

from foveal import FovealError
from foveal.store.arrays import ArrayFile
from foveal.store.folder import claim


@pytest.mark.parametrize("name", ["thesis.docx", "run.json"])
def test_someone_elses_folder_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(FovealError, match="not a Foveal results folder"), claim(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_stage_leaves_the_old_one(tmp_path):
    with claim(tmp_path) as folder:
        with folder.stage("a/b", "old") as draft:
            (draft / "x").write_text("old")
        with pytest.raises(RuntimeError), folder.stage("a/b", "new") as draft:
            (draft / "x").write_text("half")
            raise RuntimeError
        assert folder.is_current("a/b", "old")
        assert (tmp_path / "a/b/x").read_text() == "old"
        (tmp_path / "a/b/x").unlink()
        assert not folder.is_current("a/b", "old")


def test_redoing_a_stage_keeps_the_users_files(tmp_path):
    with claim(tmp_path) as folder:
        for name in ("old", "new"):
            with folder.stage("tables", name) as draft:
                (draft / name).touch()
            (tmp_path / "tables/mine.R").touch(exist_ok=name == "new")
    assert sorted(p.name for p in (tmp_path / "tables").iterdir()) == [
        "mine.R",
        "new",
        "stage.json",
    ]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path), pytest.raises(FovealError, match="Another Foveal run"), claim(tmp_path):
        pass


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(
        json.dumps({"format": "foveal-results", "format_version": 99})
    )
    with pytest.raises(FovealError, match="newer Foveal"), claim(tmp_path):
        pass


def test_appended_rows_are_an_ordinary_npy_file(tmp_path):
    whole, file = np.arange(60.0).reshape(5, 4, 3).transpose(0, 2, 1), ArrayFile(tmp_path / "a.npy")
    file.append(whole[:2], total=5)
    file.append(whole[2:], total=5)
    assert (np.load(file.path) == whole).all()
    assert (file[np.array([4, 0])] == whole[[4, 0]]).all()


def test_a_file_that_the_user_edited_or_added_is_set_aside_and_not_replaced(tmp_path):
    def write(*names):
        with claim(tmp_path) as folder, folder.stage("paper", "") as draft:
            for name in names:
                (draft / name).write_text("Foveal's")

    write("methods.txt", "tables.tex")
    (tmp_path / "paper/plot.png").write_text("my plot")
    for edit in ("first edit", "second edit"):
        (tmp_path / "paper/methods.txt").write_text(edit)
        write("methods.txt", "tables.tex", "plot.png")
    assert {file.name: file.read_text() for file in tmp_path.glob("paper/*yours*")} == {
        "methods.yours-1.txt": "first edit",
        "methods.yours-2.txt": "second edit",
        "plot.yours-1.png": "my plot",
    }


def test_the_same_files_are_kept_once(tmp_path):
    with claim(tmp_path) as folder:
        places = []
        for text in ("a", "a", "other"):
            (tmp_path / "model").write_text(text)
            places.append(folder.keep([tmp_path / "model"], {}))
    assert [place.name for place in places] == ["1", "1", "2"]
    assert (tmp_path / "earlier/1/model").read_text() == "a"


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("grad-cam@last:norm1", "grad-cam@last%3Anorm1"),
        ("con", "%63on"),
        ("AUX.v2", "%41UX.v2"),
        ("v1.", "v1%2E"),
        ("control", "control"),
    ],
)
def test_a_stage_gets_a_folder_that_windows_takes(tmp_path, name, safe):
    with claim(tmp_path) as folder:
        with folder.stage(f"maps/{name}", "x"):
            pass
        assert [path.name for path in tmp_path.glob("maps/*")] == [safe]
        assert folder.stages_below("maps") == [f"maps/{name}"]
        (tmp_path / "maps" / safe).rename(tmp_path / "maps" / name)  # as the first release wrote it
        assert folder.is_current(f"maps/{name}", "x")


def test_a_full_disk_is_named_whoever_writes_the_folder(tmp_path):
    with pytest.raises(FovealError, match="The disk is full"), claim(tmp_path):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_texts_whose_stamp_cannot_tell_an_edit_are_kept_before_they_are_replaced(tmp_path):
    with claim(tmp_path) as folder:
        (old := tmp_path / "submission").mkdir()
        (old / "methods.txt").write_text("in my own words")
        (old / "stage.json").write_text(json.dumps({"inputs": "old", "files": ["methods.txt"]}))
        for inputs in "new", "newer":
            with folder.stage("submission", inputs) as draft:
                (draft / "methods.txt").write_text(inputs)
    kept = [file.read_text() for file in tmp_path.glob("earlier/*/submission/methods.txt")]
    assert kept == ["in my own words"] and (old / "methods.txt").read_text() == "newer"
