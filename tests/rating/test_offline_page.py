"""The page for raters outside the network, in a real Chromium."""

import json
import re

import pytest
from builders import command
from playwright.sync_api import expect
from rating_pages import (
    DESKTOP,
    NO_STORAGE,
    TABLET,
    assert_blind,
    assert_true_to_the_pictures,
    download,
    marked,
    notice,
    press,
    rate_item,
    saved,
    start,
)
from reader_studies import answer, create, exported, queried

from foveal.rating.database import Database
from foveal.rating.records import Answer


def page_file(study, *options):
    assert command("rate", "offline", study, "--rater", "ada", *options) == 0
    return max((study / "offline").iterdir())


@pytest.mark.parametrize(("device", "keys"), [(DESKTOP, True), (TABLET, False)])
def test_it_keeps_progress_and_merges_once(tmp_path, visit, capsys, device, keys):
    (tmp_path / "el.toml").write_text('[words]\ncannot_assess = "Δεν αξιολογείται"', "utf-8")
    study = create(tmp_path, "compare", "--cases", 2, "--texts", tmp_path / "el.toml")
    assert_blind((file := page_file(study)).read_text("utf-8"))
    page = visit(file.as_uri(), device | {"offline": True})
    for name, button in (("early.json", "#download"), ("all.json", "#file")):
        page.reload()
        start(page, keys)
        expect(page.locator("#dock .cannot")).to_contain_text("Δεν αξιολογείται")
        rate_item(page, keys)
        download(page, tmp_path / name, button)
    files = [tmp_path / name for name in ("early.json", "all.json", "all.json", "early.json")]
    capsys.readouterr()
    assert command("rate", "merge", study, *files) == 0
    assert re.findall(r": (\d) new", capsys.readouterr().out) == ["1", "1", "0", "0"]
    assert set(assert_true_to_the_pictures(study, 6).rater) == {"Ada"}


def test_it_warns_of_leaving_until_the_answers_are_in_a_file(tmp_path, visit):
    start(page := visit(page_file(create(tmp_path, "screen", "--cases", 1)).as_uri()))
    press(page, "2")
    expect(page.locator("#status")).to_contain_text("Not in an answers file")
    page.reload()
    assert page.warnings == ["beforeunload"]
    download(page, tmp_path / "answers.json")
    saved(page)
    page.reload()
    assert page.warnings == ["beforeunload"]


@pytest.mark.parametrize("merged", [True, False])
def test_a_new_page_shows_an_answer_that_was_corrected_online(tmp_path, visit, merged):
    study = create(tmp_path, "screen", "--cases", 1)
    start(page := visit(page_file(study).as_uri()))
    press(page, "2")
    first = download(page, tmp_path / "first.json")
    if merged:
        assert command("rate", "merge", study, first) == 0
    with Database(study) as database:
        item = database.items_of(0)[0]
        database.save(0, Answer(**answer(item, [4], item.answer and item.answer.id)))
    assert command("rate", "merge", study, first) == (0 if merged else 2)
    page.goto(page_file(study).as_uri())
    if not merged:
        assert "Not kept: Fair" in notice(page)
        page.locator("#understood").click()
    press(page, "Enter", "Backspace")
    assert marked(page) == ["4"]
    press(page, "1")
    assert command("rate", "merge", study, download(page, tmp_path / "second.json")) == 0
    assert exported(study).rating.tolist() == [1]


def test_a_crossed_sitting(tmp_path, visit, capsys):
    options = "--design", "crossed", "--washout-days", 1, "--positive", "CNV", "--cases", 3
    file = page_file(study := create(tmp_path, "decide", *options))
    assert file.name == "01-Ada-sitting-1.html"
    start(page := visit(file.as_uri()))
    press(page, *["b", "2", "Enter"] * 3)
    expect(page.locator("#later")).to_contain_text("at least 1 day after")
    assert command("rate", "merge", study, download(page, tmp_path / "answers.json")) == 0
    table = exported(study)
    assert table.arm.nunique() == 3 and set(table.sitting) == {1} and set(table.score) == {-1.5}


def test_without_storage_and_with_a_lost_map_the_rest_still_reaches_a_file(tmp_path, visit, capsys):
    study = create(tmp_path, "screen", "--cases", 1)
    (lost,) = json.loads(queried(study, "SELECT methods FROM items").methods[0])
    file = queried(study, "SELECT detail FROM images WHERE method = ?", lost).detail.item()
    (study / "images" / file).unlink()
    (page := visit("about:blank")).add_init_script(NO_STORAGE)
    page.goto(page_file(study).as_uri())
    assert "1 pictures are missing" in capsys.readouterr().out
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_have_count(1)
    page.keyboard.press("Enter")
    press(page, "3")
    expect(page.locator("#alert")).to_contain_text("cannot keep your progress")
    assert command("rate", "merge", study, download(page, tmp_path / "answers.json")) == 0
    expect(page.locator("#status")).to_have_text("Only in your answers file")
    assert exported(study)[["order", "rating"]].to_numpy().tolist() == [[2, 3]]
