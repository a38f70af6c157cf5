"""Drive a rater's page in Chromium. The raters are scripts."""

import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from reader_studies import METHODS, exported, method_in

DESKTOP = {"viewport": {"width": 1280, "height": 590}}
TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
SIDEWAYS = {"viewport": {"width": 844, "height": 390}, "has_touch": True}
NO_STORAGE = "Object.defineProperty(window, 'localStorage', { get() { throw Error('denied') } })"
#: The page's clock moves only when a test says so. `caughtUp` is the latest request for changes
#: that the page has read, and `asked` the latest that it has sent.
INSTRUMENTS = """
    Object.assign(window, { time: 0, asked: 0, caughtUp: 0 });
    performance.now = () => window.time;
    const real = fetch;
    window.fetch = async (address, options) => {
        if (!address.includes("/changes")) return real(address, options);
        const [number, response] = [++window.asked, await real(address, options)];
        const reply = await response.json();
        setTimeout(() => (window.caughtUp = number));
        return { status: response.status, json: () => reply };
    };
"""


def look(page):
    """Wait for the pictures, and look at them for a second."""
    expect(page.locator("#dock button").first).to_be_enabled()
    page.evaluate("window.time += 1000")


def start(page, keys=True):
    page.keyboard.press("Enter") if keys else page.locator("#start").tap()
    look(page)


def press(page, *keys):
    """Each key after a look at the page."""
    for key in keys:
        page.wait_for_function("() => room.hidden || !panels.matches('.loading')")
        page.evaluate("window.time += 1000")
        page.keyboard.press(key)


def saved(page):
    expect(page.locator("#status")).to_have_class("saved")


def catch_up(page):
    asked = page.evaluate("window.asked")
    page.evaluate("dispatchEvent(new Event('online'))")
    page.wait_for_function(f"() => window.caughtUp > {asked} || unkept.open", polling=10)


def notice(page):
    """The words about answers that were not kept."""
    expect(page.locator("#unkept")).to_be_visible()
    return " ".join(page.locator("#notices").inner_text().split())


def marked(page, where="#dock"):
    """The values of the pressed buttons."""
    return page.locator(f"{where} [aria-pressed=true]").evaluate_all("all => all.map(b => b.value)")


def rate_item(page, keys=True):
    """Give each map the number of the method that its pixels show."""
    look(page)
    overlays, panels = page.locator(".overlay"), page.locator(".panel .scale")
    for panel in range(overlays.count()):
        score = METHODS.index(method_in(overlays.nth(panel).screenshot()))
        if keys:
            page.keyboard.press(str(score))
        else:
            page.wait_for_timeout(500)  # a quicker tap is the second half of a double tap
            scale = panels.nth(panel) if panels.count() else page.locator("#dock")
            scale.locator("button").nth(score).tap()
    if panels.count():
        page.keyboard.press("Enter") if keys else page.locator("#next").tap()


def pixels_of(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")).astype(int)


def download(page, path, button="#download"):
    with page.expect_download() as downloading:
        page.locator(button).click()
    downloading.value.save_as(path)
    return path


def assert_true_to_the_pictures(study, count):
    table = exported(study)
    assert len(table) == count and (table.seconds > 0).all()
    assert table.rating.tolist() == table.method.map(METHODS.index).tolist()
    return table


def assert_blind(text):
    for secret in (*METHODS, "secret-scan", "PID", "Ben"):
        assert secret not in re.sub(r"base64,[\w+/=\\]+|[Cc]ontrast", "", text), secret
