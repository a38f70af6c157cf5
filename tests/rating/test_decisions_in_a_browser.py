"""A study of decisions in a real Chromium, with outages and second devices. Readers are scripts."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from builders import command
from playwright.sync_api import expect
from rating_pages import DESKTOP, catch_up, marked, notice, press, saved, start
from reader_studies import create, exported, queried, served

ATHENS = DESKTOP | {"timezone_id": "Europe/Athens"}


@pytest.fixture
def sequential(tmp_path):
    with served(study := create(tmp_path, "decide", "--positive", "CNV", "--cases", 2)) as links:
        yield study, links[0]


@pytest.fixture
def clock(monkeypatch):
    time = [datetime(2030, 1, 1, 8, tzinfo=UTC)]
    monkeypatch.setattr("foveal.rating.database.now", lambda: time[0])
    return time


@pytest.fixture
def crossed(tmp_path, clock):
    options = "--positive", "CNV", "--cases", 1, "--design", "crossed", "--washout-days", 14
    with served(study := create(tmp_path, "decide", *options)) as links:
        yield study, links[0]


def cut(page):
    page.route("**/{answers,changes*}", lambda route: route.abort())


def decided(study):
    return exported(study)[["decision", "confidence"]].to_numpy().tolist()


def only_logged(study):
    rows = queried(study, "SELECT detail FROM audit WHERE event = 'answer not kept'")
    return [(one["scores"], one["reason"]) for one in map(json.loads, rows.detail)]


def test_the_map_waits_for_the_advice_answer_and_a_second_device_is_told(sequential, visit):
    study, link = sequential
    start(desk := visit(link))
    press(desk, "a", "2", "Enter", "a", "3")
    cut(desk)
    press(desk, "Enter")
    expect(desk.locator(".frame").last).to_have_attribute(
        "data-why",
        "This page opens once the answer before it is saved. You can go on with other cases.",
    )
    assert not [one.url for one in desk.received if one.url.endswith("/1?detail=1")]
    start(ward := visit(link))
    press(ward, "b", "5", "Enter")
    saved(ward)
    desk.unroute_all()
    said = notice(desk)
    assert said.startswith("Page 2 You had already confirmed another answer")
    assert said.endswith("Not kept: CNV · Fairly sure What counts: DME · Certain")
    assert desk.locator("#status").inner_text() == "Some of your answers were not kept"
    assert decided(study) == [["CNV", 2], ["DME", 5]] and only_logged(study) == [([0, 3], "final")]


def test_of_two_tabs_the_later_is_told_which_page_and_only_once(sequential, visit):
    study, link = sequential
    start(first := visit(link))
    start(second := visit(link, context=first.context))
    second.route("**/changes*", lambda route: route.abort())
    press(second, "b", "1")
    press(first, "a", "4", "Enter")
    saved(first)
    press(second, "Enter")
    assert notice(second).startswith("Page 1 You had already confirmed")
    assert not second.locator(".repeat").count()
    second.locator("#understood").click()
    expect(second.locator("#note")).to_be_empty()
    second.reload()
    saved(second)
    assert decided(study) == [["CNV", 4]] and only_logged(study) == [([1, 1], "final")]


@pytest.mark.parametrize("reloads", [False, True], ids=["still open", "opened again"])
def test_a_correction_that_arrives_after_its_sitting_is_logged_and_told(
    crossed, clock, visit, reloads
):
    study, link = crossed
    page = visit(link, ATHENS)
    expect(page.locator("#welcome")).to_contain_text("at least 14 days apart")
    expect(page.locator("#welcome")).to_contain_text("you have an hour")
    start(page)
    press(page, "a", "2", "Enter")
    expect(page.locator("#corrections")).to_contain_text("January 1, 2030 at 11:00 AM GMT+2")
    expect(page.locator("#later")).to_contain_text("Tuesday, January 15, 2030 at 10:00 AM GMT+2")
    cut(page)
    press(page, "Backspace", "b")
    expect(page.locator("#alert")).to_contain_text("Waiting: Page 1.")
    clock[0] += timedelta(hours=2)
    if reloads:
        page.reload()
    page.unroute_all()
    assert notice(page).startswith("Sitting 1 of 3 · Page 1 It arrived after its sitting had")
    assert decided(study) == [["CNV", 2]] and only_logged(study) == [([1, 2], "sitting_over")]


def test_a_locked_study_promises_no_next_sitting(crossed, clock, visit, capsys):
    study, link = crossed
    start(page := visit(link))
    press(page, "a", "2", "Enter")
    saved(page)
    clock[0] += timedelta(days=1)
    page = visit(link)
    expect(page.locator("#later")).to_contain_text("January 15")
    command("rate", "lock", study)
    catch_up(page)
    assert page.locator("#later").inner_text() == ""
    assert command("rate", "status", study) == 0 and "sitting" not in capsys.readouterr().out


def test_a_decision_that_is_not_yet_confirmed_outlasts_a_reload(sequential, visit):
    study, link = sequential
    page = visit(link)
    expect(page.locator("#welcome")).to_contain_text("Each case comes three times in a row")
    start(page)
    press(page, "b", "4")
    page.reload()
    start(page)
    assert marked(page) == ["1", "4"] and exported(study).empty
    expect(page.locator("#status")).to_have_text("Not saved yet")
    press(page, "Enter")
    saved(page)
    assert decided(study) == [["DME", 4]] and exported(study).seconds.item() >= 4


def test_an_outage_leaves_the_other_cases_open(sequential, visit):
    study, link = sequential
    start(page := visit(link))
    cut(page)
    press(page, "a", "2", "Enter")
    expect(page.locator("#alert")).to_be_visible()
    page.keyboard.press("Enter")
    press(page, "b", "3", "Enter")
    page.unroute_all()
    saved(page)
    assert exported(study).order.tolist() == [1, 4]
