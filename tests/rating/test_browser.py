"""Screening and comparison in a real Chromium: no answer is lost, and none is made up."""

import json
import re

import pytest
from builders import command
from playwright.sync_api import expect
from rating_pages import (
    DESKTOP,
    NO_STORAGE,
    PHONE,
    TABLET,
    assert_blind,
    assert_true_to_the_pictures,
    catch_up,
    look,
    marked,
    notice,
    press,
    rate_item,
    saved,
    start,
)
from reader_studies import MARKUP, METHODS, create, exported, queried, served

WAYS = pytest.mark.parametrize(("device", "keys"), [(DESKTOP, True), (TABLET, False)])


@pytest.fixture
def screening(tmp_path):
    with served(study := create(tmp_path, "screen", "--cases", 2)) as links:
        yield study, links[0]


@pytest.fixture
def comparison(tmp_path):
    with served(study := create(tmp_path, "compare", "--cases", 2)) as links:
        yield study, links[0]


def ratings(page, study):
    saved(page)
    return exported(study).rating.tolist()


@WAYS
def test_screening(tmp_path, visit, device, keys):
    options = "--cases", 1, "--practice", 1, "--repeats", 1
    with served(study := create(tmp_path, "screen", *options)) as links:
        start(page := visit(links[0], device), keys)
        expect(page.locator("#practice")).to_be_visible()
        rate_item(page, keys)
        shown = page.locator("#panels").get_attribute("data-item")
        press(page, "4")
        page.keyboard.press("u") if keys else page.locator("#undo").tap()
        assert ratings(page, study) == []
        page.reload()
        start(page, keys)
        assert page.locator("#panels").get_attribute("data-item") == shown
        for _ in range(5):
            rate_item(page, keys)
        expect(page.locator("#thanks")).to_contain_text("rated everything")
        table = assert_true_to_the_pictures(study, 5)
    assert table.repeat.sum() == 1 and table.order.tolist() == list(range(2, 7))


@WAYS
def test_comparison(tmp_path, visit, device, keys):
    options = "--cases", 1, "--supplementary", 1, "--methods", ",".join(METHODS[:2])
    study = create(tmp_path, "compare", *options, "--controls", METHODS[2], labels=[MARKUP])
    with served(study) as links:
        start(page := visit(links[0], device), keys)
        assert page.locator("#diagnosis").inner_text() == MARKUP and not marked(page, "#panels")
        page.locator("#comment").fill(MARKUP)
        page.keyboard.press("Enter")
        rate_item(page, keys)
        page.locator("#more").click()
        rate_item(page, keys)
        saved(page)
        assert page.title() != "run"
    table = assert_true_to_the_pictures(study, 6)
    assert table.form.tolist() == ["main"] * 3 + ["supplementary"] * 3
    assert table.comment[0] == MARKUP and set(table.method[table.control == 1]) == {METHODS[2]}


@pytest.mark.parametrize(
    ("phase", "keys"),
    [("screen", "123"), ("compare", "123"), ("decide", ["a", "3", "Enter"] * 3)],
)
def test_nothing_unblinds_the_browser(tmp_path, visit, phase, keys):
    options = ["--positive", "CNV"] * (phase == "decide")
    with served(create(tmp_path, phase, "--cases", 3, *options)) as links:
        start(page := visit(links[0]))
        press(page, *keys)
        saved(page)
        catch_up(page)
        received = list(page.received)
        pictures = [r for r in received if "/images/" in r.url]
        for response in received:
            assert_blind(response.url + json.dumps(response.all_headers()))
            if response not in pictures:
                assert_blind(response.text())
        for response in pictures:
            body = page.request.get(response.url).body()
            bare_jpeg = body[2:4] == b"\xff\xe0" and body[20:22] == b"\xff\xdb"
            assert bare_jpeg or (body[12:16] == b"VP8X" and body[20] == 0x10)  # only transparency
        assert len(pictures) >= 5


def test_going_back_erases_nothing_and_undo_restores_the_answer_before(screening, visit):
    study, link = screening
    start(page := visit(link))
    press(page, *"3104", *["Backspace"] * 4)
    assert marked(page) == ["3"] and ratings(page, study) == [3, 1, 0, 4]
    page.reload()
    start(page)
    press(page, "o")
    page.locator("#pages button").first.click()
    press(page, "2")
    assert ratings(page, study) == [2, 1, 0, 4] and marked(page) == ["1"]
    press(page, "u")
    assert ratings(page, study) == [3, 1, 0, 4] and marked(page) == ["3"]
    press(page, *["Enter"] * 8)
    expect(page.locator("#thanks")).to_contain_text("without a full answer: 4")


def test_a_comment_without_a_score_outlasts_a_reload_and_is_exported(screening, visit):
    study, link = screening
    start(page := visit(link))
    page.locator("#comment").click()
    page.keyboard.type("2 spots")
    expect(page.locator("#note")).to_contain_text("write your comment")
    page.reload()
    start(page)
    saved(page)
    assert page.locator("#comment").input_value() == exported(study).comment.item() == "2 spots"
    assert exported(study).rating.isna().all()


def test_no_score_for_a_picture_that_nobody_saw(screening, visit):
    study, link = screening
    start(page := visit(link))
    for key in "12":
        page.keyboard.press(key)
        page.evaluate("window.time += 40")
    expect(page.locator("#note")).to_contain_text("Not counted")
    press(page, "h", "3")
    expect(page.locator("#note")).to_contain_text("hidden")
    press(page, "h", "r", "3", "r")
    assert ratings(page, study) == [1]
    look(page)
    box = page.locator("#dock button").nth(4).bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for count in 1, 2:  # a double click, however slow
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        look(page)
    assert ratings(page, study) == [1, 4]


@pytest.mark.parametrize("device", [DESKTOP, PHONE])
def test_a_score_goes_to_the_map_that_the_rater_chose(comparison, visit, device):
    study, link = comparison
    start(page := visit(link, device))
    page.locator("#tabs button" if device is PHONE else ".title").nth(3).click()
    press(page, "3", "2")  # the last map stays marked, so this is a correction
    saved(page)
    assert exported(study)[["position", "rating"]].to_numpy().tolist() == [[3, 2]]


def test_a_failed_save_is_shown_moves_no_button_and_outlasts_a_reload(screening, visit):
    study, link = screening
    start(page := visit(link))
    before = page.locator("#dock").bounding_box(), page.locator("#stage").bounding_box()
    page.route("**/answers", lambda route: route.abort())
    rate_item(page)
    rate_item(page)
    expect(page.locator("#alert")).to_contain_text("Not saved yet")
    assert (page.locator("#dock").bounding_box(), page.locator("#stage").bounding_box()) == before
    page.reload()
    expect(page.locator("#alert")).to_contain_text("Not saved yet")
    assert exported(study).empty and page.locator("#status").inner_text() == ""
    assert page.warnings == ["beforeunload"]
    page.unroute("**/answers")
    saved(page)
    assert_true_to_the_pictures(study, 2)


def test_a_lost_reply_saves_once(screening, visit):
    study, link = screening
    start(page := visit(link))
    page.route("**/answers", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "3", "Backspace", "2")
    assert ratings(page, study) == [2]
    expect(page.locator("#unkept")).to_be_hidden()


@pytest.mark.parametrize(("choice", "kept", "undone"), [(".repeat", 1, 3), ("#understood", 3, 3)])
def test_a_conflict_waits_for_the_typing_and_keeps_the_comment(
    screening, visit, choice, kept, undone
):
    study, link = screening
    start(first := visit(link))
    start(second := visit(link))
    second.route("**/{answers,changes*}", lambda route: route.abort())
    press(first, "3")
    saved(first)
    press(second, "1", "Backspace")
    second.locator("#comment").fill("half a")
    second.unroute_all()
    expect(second.locator("#status")).to_contain_text("not kept")
    second.keyboard.type(" sentence\n")
    said = notice(second)
    assert said.startswith("Page 1 This answer was also changed in another tab")
    assert "Not kept: Poor: major faults What counts: Good: minor faults" in said
    assert exported(study).rating.tolist() == [3]
    second.locator(choice).click()
    assert ratings(second, study) == [kept] and exported(study).comment[0] == "half a sentence"
    press(second, "u")
    assert ratings(second, study) == [undone]


def test_a_lock_and_a_revoked_link_stop_the_page_and_say_so(screening, visit):
    study, link = screening
    start(page := visit(link + "/"))
    page.route("**/changes*", lambda route: route.abort())
    command("rate", "lock", study)
    press(page, "1")
    assert notice(page).startswith("Page 1 The study was closed when it arrived")
    page.locator("#understood").click()
    page.unroute_all()
    catch_up(page)
    press(page, *"234", *["Enter"] * 7)
    expect(page.locator("#thanks")).to_contain_text("closed")
    assert page.locator("#count").inner_text() == "0 / 8" and exported(study).empty
    command("rate", "lock", study, "--undo")
    catch_up(page)
    assert ratings(page, study) == [1]
    command("rate", "links", study, "--revoke", "Ada")
    for _ in range(4):
        page.keyboard.press("Backspace")
    expect(page.locator("#alert")).to_contain_text("not valid")


def test_a_press_on_a_map_pans_it_and_moves_no_mark(comparison, visit):
    study, link = comparison
    start(page := visit(link))
    press(page, "4", "+")
    page.locator(".overlay").first.click()
    page.locator(".overlay").first.drag_to(page.locator(".overlay").last)
    press(page, "1")
    assert ratings(page, study) == [4, 1]


@pytest.mark.parametrize(("choice", "order"), [("#last-map", 1), ("#this-map", 2)])
def test_a_comment_after_a_score_goes_to_the_map_that_it_is_about(screening, visit, choice, order):
    study, link = screening
    start(page := visit(link))
    press(page, "3")
    page.locator("#comment").click()
    page.keyboard.type("2 \n")  # keys that were meant for the comment choose and score nothing
    page.locator(choice).click()
    page.keyboard.type("on the rim\n")
    saved(page)
    table = exported(study)
    assert table.rating.dropna().tolist() == [3]
    assert table.dropna(subset="comment")[["order", "comment"]].to_numpy().tolist() == [
        [order, "on the rim"]
    ]


def test_undo_keeps_the_saved_part_of_a_comment(comparison, visit):
    study, link = comparison
    start(page := visit(link))
    for words in "misses the rim", ", and the cup":
        page.locator("#comment").click()
        page.keyboard.press("End")
        page.keyboard.type(f"{words}\n")
        saved(page)
    press(page, "u")
    saved(page)
    assert set(exported(study).comment) == {"misses the rim"}


TYPE_AT_ONCE = "(field, count) => { field.value = '眼'.repeat(count); field.oninput() }"


def test_a_comment_past_the_fields_length_is_stored(screening, visit):
    study, link = screening
    start(page := visit(link))
    page.locator("#comment").evaluate(TYPE_AT_ONCE, 2500)  # as an input method can
    press(page, "3", "1")
    assert ratings(page, study) == [3, 1] and len(exported(study).comment[0]) == 2500


def test_a_refused_save_is_logged_and_told_and_holds_up_no_other(screening, visit):
    study, link = screening
    start(page := visit(link))
    page.locator("#comment").evaluate(TYPE_AT_ONCE, 90_000)
    press(page, "Enter")
    assert notice(page).startswith("Page 1 The server could not read it. Not kept: 眼眼")
    page.locator("#understood").click()
    press(page, "2")
    assert ratings(page, study) == [2]
    assert (
        "眼" * 80_000 in queried(study, "SELECT * FROM audit WHERE event LIKE 'unread%'").detail[0]
    )


def test_a_save_that_a_proxy_blocks_holds_up_no_other_page(screening, visit):
    study, link = screening
    start(page := visit(link))

    def proxy(route):
        is_blocked = "select" in route.request.post_data
        route.fulfill(status=403, body="Blocked") if is_blocked else route.continue_()

    page.route("**/answers", proxy)
    page.locator("#comment").fill("select another")
    press(page, "Enter", "3", "1", "2")
    expect(page.locator("#alert")).to_contain_text("Waiting: Page 1.")
    assert exported(study).order.tolist() == [2, 3]
    page.unroute_all()
    assert ratings(page, study) == [3, 1, 2]


def test_pictures_that_never_arrive_leave_connections_for_saving(tmp_path, visit):
    options = "--cases", 6, "--methods", ",".join(METHODS[:3])
    with served(study := create(tmp_path, "compare", *options)) as links:
        first, hanging = queried(study, "SELECT id FROM items WHERE place = 0").id[0], []
        page = visit("about:blank")
        page.route(
            "**/images/**",
            lambda route: route.continue_() if first in route.request.url else hanging.append(1),
        )
        page.goto(links[0])
        start(page)
        press(page, *"123")
        assert ratings(page, study) == [1, 2, 3] and 0 < len(hanging) < 6


def test_a_missing_map_leaves_the_others_to_rate(comparison, visit):
    study, link = comparison
    method = json.loads(queried(study, "SELECT methods FROM items").methods[0])[0]
    for file in queried(study, "SELECT detail FROM images WHERE method = ?", method).detail:
        (study / "images" / file).unlink()
    (page := visit(link)).keyboard.press("Enter")
    expect(page.locator(".empty")).to_have_count(1)
    expect(page.locator(".empty")).to_have_attribute("data-why", re.compile("has not arrived"))
    page.evaluate("window.time += 1000")
    for key in "4x12":
        page.keyboard.press(key)
    saved(page)
    assert exported(study).rating.fillna(-1).tolist() == [-1, 1, 2]


def test_the_notice_of_a_lock_goes_once_the_answer_counts(screening, visit):
    study, link = screening
    start(page := visit(link))
    page.route("**/changes*", lambda route: route.abort())
    command("rate", "lock", study)
    press(page, "1")
    assert "What counts: –" in notice(page)
    command("rate", "lock", study, "--undo")
    page.unroute_all()
    expect(page.locator("#unkept")).to_be_hidden()
    assert ratings(page, study) == [1]


def test_a_browser_without_storage_warns_before_answers_are_left_behind(screening, visit):
    study, link = screening
    (page := visit("about:blank")).add_init_script(NO_STORAGE)
    page.goto(link)
    start(page)
    page.route("**/{answers,changes*}", lambda route: route.abort())
    press(page, "1")
    command("rate", "links", study, "--renew", "Ada")
    page.unroute_all()
    expect(page.locator("#alert")).to_contain_text("not valid")
    expect(page.locator("#alert")).to_contain_text("Page 1. This browser cannot keep them")
    page.reload()
    assert page.warnings == ["beforeunload"]
