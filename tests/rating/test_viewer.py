"""The pictures on a rater's page, measured in screenshots."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from rating_pages import DESKTOP, PHONE, SIDEWAYS, TABLET, look, pixels_of, press, start
from reader_studies import METHODS, create, exported, queried, served

#: The words of every button stay whole and inside it, and the page does not scroll.
MISFITS = """() => [document.documentElement, ...document.querySelectorAll(
    "header, footer, #answer, #tabs, .scale button")].filter(
    (e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1
).map((e) => e.outerHTML.slice(0, 80))"""


def study_of(folder, phase, picture, *options):
    options += ("--positive", "CNV") * (phase == "decide")
    return create(folder, phase, "--cases", 1, *options, patients=2, picture=picture)


def resize(page, viewport):
    page.set_viewport_size(viewport)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def extent(frame):
    """The width and height of what is not black."""
    lit = pixels_of(frame).max(axis=2) > 20
    return lit[len(lit) // 2].sum(), lit[:, lit.shape[1] // 2].sum()


@pytest.mark.parametrize("shape", [(800, 800), (1072, 712)], ids=["square", "wide"])
@pytest.mark.parametrize(("phase", "laptop"), [("screen", 380), ("compare", 280), ("decide", 380)])
def test_the_retina_is_large_enough_to_judge(tmp_path, visit, phase, laptop, shape):
    with served(study_of(tmp_path, phase, Image.new("RGB", shape, (220, 130, 90)))) as links:
        start(page := visit(links[0]))
        sizes = (DESKTOP, laptop, 0), (TABLET, 340, 0), (PHONE, 340, 0), (SIDEWAYS, 0, 0.8 * 390)
        for device, wide, high in sizes:
            resize(page, device["viewport"])
            frames = page.locator(".frame:visible").all()
            assert all(w >= wide and h >= high for w, h in map(extent, frames)), device
            assert frames and (
                device is not DESKTOP or len(frames) == page.locator(".frame").count()
            )
            assert not page.evaluate(MISFITS)
            assert page.locator("#comment").bounding_box()["width"] > 150


def test_many_maps_take_turns_and_any_panel_fills_the_window(tmp_path, visit):
    picture = Image.new("RGB", (800, 800), (220, 130, 90))
    with served(study_of(tmp_path, "compare", picture, "--methods", ",".join(METHODS))) as links:
        start(page := visit(links[0]))
        frames = page.locator(".frame:visible")
        assert [extent(frame)[0] > 340 for frame in frames.all()] == [True, True]
        page.locator(".enlarge").first.click()
        assert extent(frames)[1] > 0.95 * 590
        assert pixels_of(frames)[280, 480] == pytest.approx([220, 130, 90], abs=3)


def test_zoom_is_linked_and_reaches_the_files_pixels(tmp_path, visit):
    stripes = Image.fromarray(np.tile(np.uint8([40, 220]), (1600, 1200)))  # one pixel wide
    with served(study_of(tmp_path, "screen", stripes)) as links:
        start(page := visit(links[0]))
        press(page, "h", "z")
        expect(page.locator(".zoom")).to_have_text(["100%"] * 2)
        press(page, "+", "+", "+", "+")
        for frame in page.locator(".frame").all():
            assert np.ptp(pixels_of(frame)[200, 100:200, 0]) > 120


def test_the_mouse_and_the_trackpad(tmp_path, visit):
    ramp = Image.fromarray(np.tile(np.linspace(0, 255, 800).astype(np.uint8), (600, 1)))
    with served(study_of(tmp_path, "screen", ramp)) as links:
        start(page := visit(links[0]))
        original, zoom = page.locator(".frame").first, page.locator(".zoom").first
        whole = original.bounding_box()["width"] / 8
        original.hover()
        for _ in range(20):
            page.mouse.wheel(0, -3)
        expect(zoom).to_have_text(f"{whole * np.exp(60 / 550):.0f}%")
        press(page, "-")
        expect(zoom).to_be_empty()
        original.dblclick()
        expect(zoom).to_have_text(f"{whole * 2.5:.0f}%")
        before = pixels_of(original)[200, 300, 0]
        page.mouse.move(400, 250)
        page.mouse.down()
        page.mouse.move(300, 250, steps=4)
        page.mouse.up()
        moved = pixels_of(original)[200, 300, 0] - before
        assert moved == pytest.approx(100 / (2.5 * whole * 8) * 255, abs=3)


def test_the_map_is_pythons_overlay_and_the_sliders_change_it(tmp_path, visit):
    study = study_of(tmp_path, "screen", Image.new("L", (640, 480), 100), "--methods", "trast")
    file = queried(study, "SELECT file FROM images WHERE method = 'trast'").file.item()
    with served(study) as links:
        start(page := visit(links[0]))
        frame = page.locator(".frame").last
        shown = pixels_of(frame)
        stored = np.asarray(Image.open(study / "images" / file).resize(shown.shape[1::-1]))
        assert np.abs(shown - stored)[60:-60, 5:-5].mean() < 2
        page.locator("#adjust").click()
        page.locator("#opacity").fill("50")
        hot = 200, 3 * shown.shape[1] // 8
        assert pixels_of(frame)[hot][0] == pytest.approx((shown[hot][0] + 100) / 2, abs=5)
        page.locator("#brightness").fill("200")
        page.locator("#contrast").fill("50")
        press(page, "h")
        assert pixels_of(frame)[hot] == pytest.approx([(200 + 127.5) / 2] * 3, abs=3)


#: The controls that a press at their middle would not reach, without any scrolling.
OUT_OF_REACH = """() => [...document.querySelectorAll("header button, #room button, #comment")]
    .filter((control) => control.offsetParent && !control.closest("[inert]"))
    .filter((control) => {
        const { x, y, width, height } = control.getBoundingClientRect();
        const whole = x >= 0 && y >= 0 && x + width <= innerWidth && y + height <= innerHeight;
        const hit = document.elementFromPoint(x + width / 2, y + height / 2);
        return !whole || Math.min(width, height) < 24 || !control.contains(hit);
    }).map((control) => control.outerHTML.slice(0, 80))"""
EIGHT = "AMD", "CNV", "CSR", "DME", "DR", "Drusen", "Macular hole", "Normal"


@pytest.mark.parametrize(
    ("phase", "labels", "sizes"),
    [
        ("screen", EIGHT[:2], [(780, 280), (320, 454)]),
        ("compare", EIGHT[:2], [(780, 280), (320, 454)]),
        ("decide", EIGHT[:2], [(780, 280), (320, 454)]),
        ("decide", EIGHT, [(360, 560), (780, 280)]),
    ],
)
def test_a_small_screen_has_every_control_and_a_retina(tmp_path, visit, phase, labels, sizes):
    options = ("--positive", "CNV") if (phase, len(labels)) == ("decide", 2) else ()
    picture = Image.new("RGB", (900, 600), (220, 130, 90))
    study = create(tmp_path, phase, "--cases", 1, *options, labels=labels, picture=picture)
    with served(study) as links:
        start(page := visit(links[0]))
        if phase == "decide":  # on to the page with advice and map, by the last class's key
            press(page, *["j" if len(labels) == 8 else "b", "3", "Enter"] * 2)
            look(page)
            assert set(exported(study).decision) == {labels[-1]}
        for width, height in sizes:
            resize(page, {"width": width, "height": height})
            assert extent(page.locator(".frame:visible"))[1] >= 200
            assert not page.evaluate(OUT_OF_REACH) and not page.evaluate(MISFITS)


def test_two_fingers_on_two_panels_zoom_in_as_they_part(tmp_path, visit):
    with served(study_of(tmp_path, "screen", Image.new("L", (800, 800), 99))) as links:
        start(page := visit(links[0], DESKTOP | {"has_touch": True}))
        whole = page.locator(".frame").first.bounding_box()["width"] / 8
        touch = page.context.new_cdp_session(page)
        for kind, apart in ("touchStart", 100), ("touchMove", 150), ("touchMove", 200):
            fingers = [{"x": 640 + side * apart, "y": 250} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        expect(page.locator(".zoom").first).to_have_text(f"{2 * whole:.0f}%")


@pytest.mark.parametrize("key", ["f", "Escape"])
def test_the_maps_return_after_the_enlarged_original(tmp_path, visit, key):
    with served(study_of(tmp_path, "compare", Image.new("L", (800, 800), 99))) as links:
        start(page := visit(links[0]))
        page.locator(".enlarge").first.click()
        press(page, key)
        expect(page.locator(".overlay:visible")).to_have_count(3)
