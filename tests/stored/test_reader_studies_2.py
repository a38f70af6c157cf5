"""Version 2 of reader studies, which added decisions. The example and its reader are synthetic."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from builders import command
from playwright.sync_api import expect
from rating_pages import press, saved, start
from reader_studies import exported, queried, served


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("v2.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("design", ["sequential", "crossed"])
def test_a_study_of_decisions_gives_its_stored_export(design):
    assert queried(Path(design), "PRAGMA user_version").user_version.item() == 2
    then = pd.read_csv(f"{design}.csv")
    assert command("rate", "export", design, "--out", "now.csv") == 0 and len(then) == 2
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then)


def test_a_reader_goes_on_where_they_stopped(visit):
    Path("ratings.csv").unlink()
    with served(study := Path("sequential")) as (link,):
        start(page := visit(link))
        press(page, *["a", "1", "Enter"] * 4)
        expect(page.locator("#thanks")).to_contain_text("rated everything")
        saved(page)
    assert exported(study).confidence.tolist() == [2, 5, 1, 1, 1, 1]


def test_a_later_file_keeps_what_was_merged_from_another_computer():
    Path("ratings.csv").unlink()
    assert command("rate", "merge", "two", "two.json") == 0
    table = exported(Path("two"))
    assert table.rating.tolist() == [1, 4] and set(table.comment) == {"wide"}
