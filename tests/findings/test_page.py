"""The report and its case explorer in Chromium, on synthetic images with awkward names."""

import base64
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from builders import as_mailed, command, command_without_torch, run, tiny_study, write_dataset
from headings import unknown_headings
from PIL import Image
from playwright.sync_api import expect
from reader_studies import MARKUP

from foveal.evidence.stored import StoredStudy
from foveal.findings.explorer.cases import ExplainedCases
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.page import report_page
from foveal.render.overlay import on_original
from foveal.store.folder import read_run

LABELS = "青光眼", MARKUP
NAME = "<img src=x onerror=document.title='run'>&<!--.png"
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Wide images, letterboxed, and a model that has hardly learned."""
    manifest = write_dataset(tmp_path_factory.mktemp("page") / "data", labels=LABELS, patients=15)
    rows = pd.read_csv(manifest)
    for file in (*rows.image, *rows.mask_spot):
        Image.open(manifest.parent / file).resize((900, 600)).save(
            manifest.parent / file, compress_level=1
        )
    (manifest.parent / rows.image[0]).rename(manifest.parent / NAME)
    rows.loc[0, "image"] = NAME
    rows.assign(sex=["f", "f", "m"] * 10).to_csv(manifest, index=False)
    vit = {"name": "vit", "backbone": "vit_tiny_patch16_224", "weights": "random"}
    vit["backbone_options"] = {"patch_size": 4, "embed_dim": 12, "depth": 2}
    methods = ["layer-cam", "trast-layered", {"name": "layer-cam", "key": "again"}]
    changes = {"preprocessing": {"resize": "letterbox"}, "heatmaps": {"methods": methods}}
    changes["trust"] = {"sample": 4, "steps": 2, "known_answer": False}
    return run(
        tiny_study(manifest, models=[vit], synthetic=True, **changes), manifest.parents[1] / "out"
    )


@pytest.fixture(scope="module")
def cases(results):
    return ExplainedCases(StoredStudy.open(results.root), read_run(results.root))


@pytest.fixture
def page(results, browser):
    page = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}).new_page()
    troubles = []
    page.on("pageerror", troubles.append)
    page.on(
        "request", lambda sent: sent.url.startswith(("data:", "file:")) or troubles.append(sent)
    )
    page.goto((results.root / "report.html").as_uri())
    yield page
    assert not troubles and page.title() != "run"
    page.context.close()


def shown(page):
    page.wait_for_selector("#case[open]")
    expect(page.locator("#case")).to_have_attribute("data-shown", page.evaluate("location.hash"))
    return page.locator("#case-name").inner_text().removesuffix(" (synthetic)")


def titles(results, images):
    numbers = pd.read_csv(results.root / "report-key.csv").set_index("name").number
    return [f"Case {numbers[image]}" for image in images]


def address(cases, case):
    return f"case={MailedStudy(cases.study).shown_id(case.id)}"


def go(page, query):
    page.goto(f"{page.url.partition('#')[0]}#cases?{query}")


def test_the_first_screen_holds_every_answer_and_the_untested_in_one_line(results, page):
    findings = results.table("findings").set_index("question")
    is_tested = findings.answer != "not-tested"
    assert page.locator(".line").count() == is_tested.sum()
    assert page.locator(".untested a").count() == (~is_tested).sum() > 1
    assert page.locator(".untested").bounding_box()["height"] < 25
    said = page.locator(".line[data-question=accuracy]").inner_text()
    assert findings.headline["accuracy"] in said and findings.certainty["accuracy"] in said
    assert page.locator("main > section[id^=question-]").count() == 6


def test_links_and_keys_keep_the_focus_the_list_and_the_history(page):
    for _ in range(2):
        page.get_by_text("Open the mistakes").click()
        expect(page.locator("#case-count")).to_be_focused()
        expect(page.locator("#case-count")).to_be_in_viewport()
        page.evaluate("scrollTo(0, 0)")
    go(page, "map=layer-cam&strays=0.01&beside=trast-layered")
    page.locator("#case-list a").first.click()
    shown(page)
    facts = page.locator("#case-facts").inner_text()
    assert "vit" in facts and "Focus of trast-layered" in facts and "Focus of layer-cam" in facts
    steps, count = page.evaluate("history.length"), page.locator("#case-list a").count()
    for key in "m", "ArrowRight", "m":
        page.keyboard.press(key)
        name = shown(page)
    assert page.locator("#case-place").inner_text().startswith("2 of ") and count > 1
    assert page.evaluate("history.length") == steps
    page.keyboard.press("Escape")
    expect(page.locator("#case-list a:focus")).to_contain_text(name)


def test_a_copied_table_has_its_caption_units_and_definitions(page):
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => (self.copy = text) }")
    page.locator("#margin summary").first.click()
    page.locator("#margin .copy").first.click()
    caption, *rest = page.evaluate("self.copy").splitlines()
    assert caption == page.locator("#margin .caption").first.inner_text().strip()
    hints = page.locator("#margin table").first.locator("thead small").all_inner_texts()
    assert all(f" ({hint})" in "".join(rest) for hint in hints) and "log-odds" in caption
    assert rest[-1].startswith("p, all four: The largest p-value")


def test_every_mistake_opens_large_by_key_and_names_stay_text(results, page, tmp_path):
    wrong = results.table("predictions").query("label != predicted")
    page.get_by_text("Open the mistakes").click()
    page.locator("#case-list a").first.click()
    seen = []
    for _ in wrong.index:
        seen.append(shown(page))
        picture = page.locator("#case canvas.picture").first
        assert picture.bounding_box()["width"] >= 600 and picture.evaluate("c => c.width") >= 600
        page.keyboard.press("ArrowRight")
    sureness = wrong.set_index("image").filter(like="p_").max(axis=1)
    assert len(seen) > 3 and seen == titles(results, sureness.sort_values(ascending=False).index)
    assert MARKUP in page.locator("#case-facts").inner_text()
    page.set_viewport_size(PHONE)
    assert picture.bounding_box()["width"] == PHONE["width"]
    assert command("explore", results.root, "--out", tmp_path / "named", "--show-names") == 0
    page.goto(f"{(tmp_path / 'named/index.html').as_uri()}#cases?name=onerror")
    page.locator("#case-list a").click()
    assert shown(page) == f"{titles(results, [NAME])[0]}: {NAME}"


def test_filters_follow_the_tables_and_the_address_holds_them(results, page):
    rows = results.table("predictions").merge(results.table("image_groups"))
    rows = rows.merge(results.table("focus_images", method="trast-layered"))
    choices = {"map": "trast-layered", "group": MARKUP, "by-sex": "f", "strays": "0.01"}
    counts = [30, 14, (own := rows[(rows.label == MARKUP) & (rows.group == "f")]).shape[0]]
    counts.append((own.outside_share >= 0.01).sum())
    for (key, value), count in zip(choices.items(), counts, strict=True):
        page.locator(f".filters [data-key={key}]").select_option(value)
        expect(page.locator("#case-count")).to_contain_text(f"{count} of 30")
    page.go_back()
    expect(page.locator("[data-key=strays]")).to_have_value("")
    page.locator("[data-key=sort]").select_option("strays")
    page.locator("#case-list a").first.click()
    strays = own.outside_share.set_axis(titles(results, own.image))
    assert strays[name := shown(page)] > strays.max() - 1e-3
    page.locator("[data-key=beside]").select_option("layer-cam")
    page.reload()
    assert shown(page) == name and page.locator("#case figure:visible").count() == 2
    page.keyboard.press("Escape")
    expect(page.locator("#case")).to_be_hidden()
    expect(page.locator("#case-list a")).to_have_count(counts[2])


def test_controls_and_identical_maps_are_hidden_until_asked_for(page):
    def offered():
        return page.locator(".filters [data-key=map] option").evaluate_all(
            "all => all.map(o => o.value)"
        )

    assert set(offered()) == {"layer-cam", "trast-layered"}
    page.locator(".filters [data-key=extras]").check()
    assert set(offered()) == {"layer-cam", "trast-layered", "again", "center", "brightness"}


@pytest.mark.parametrize("method", ["layer-cam", "trast-layered", "again", "brightness"])
def test_the_browsers_overlay_is_pythons_on_a_letterboxed_image(method, cases, page):
    for case in cases.table.head(2).itertuples():
        go(page, f"{address(cases, case)}&map={method}")
        shown(page)
        picture = page.locator("#case canvas.picture").first.evaluate("c => c.toDataURL()")
        drawn = Image.open(io.BytesIO(base64.b64decode(picture.partition(",")[2]))).convert("RGB")
        original = cases.originals.full(case.row).resize(drawn.size, Image.Resampling.LANCZOS)
        layers, geometry = cases.maps(case)[method].layers((32, 32)), cases.geometry(case)
        assert geometry.top > 0 and layers.any()
        expected = on_original(original, geometry, layers)
        assert np.abs(np.asarray(drawn, int) - np.asarray(expected)).mean() < 1


def test_a_full_report_keeps_the_mistakes_and_a_command_writes_all(
    results, cases, page, tmp_path, monkeypatch
):
    root = shutil.copytree(results.root, tmp_path / "out")
    stored = json.loads((root / "gallery/cases.json").read_bytes())["packed"]
    mistakes = cases.table.mistake.sum()
    limit = (root / "report.html").stat().st_size - len(json.dumps(stored[mistakes + 2 :]))
    monkeypatch.setattr("foveal.findings.explorer.write.REPORT_BYTES", limit)
    (root / "report.html").write_text(report_page(as_mailed(root)), "utf-8")
    assert (root / "report.html").stat().st_size <= limit
    page.goto((root / "report.html").as_uri())
    kept = int(page.locator("#case-count").inner_text().split()[0])
    said = page.locator("#left-out-cases").inner_text()
    assert mistakes <= kept < 30 and f"leaves out {30 - kept}" in said and f"all {mistakes}" in said
    command_without_torch(tmp_path, "explore", "out", "--out", "cases")
    last = cases.table.iloc[-1]
    page.goto(f"{(tmp_path / 'cases/index.html').as_uri()}#cases?{address(cases, last)}")
    assert [shown(page)] == titles(results, [last.image])
    assert "30 of 30" in page.locator("#case-count").inner_text()


def test_on_a_phone_only_tables_scroll_sideways_and_keep_their_row_names(page):
    page.set_viewport_size(PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    figure, fits = page.locator(".plot > div").first, "f => f.scrollWidth == f.clientWidth"
    assert figure.evaluate(fits)
    figure.click()
    assert not figure.evaluate(fits)
    frame = page.locator("#anatomy .scroll").first
    assert frame.evaluate("frame => (frame.scrollLeft = 300, frame.scrollLeft)") == 300
    assert 0 <= frame.locator("tbody th").first.bounding_box()["x"] < 20


def test_axe_finds_nothing_serious(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for _ in ("the page", "a case"):
        found = Axe().run(page).response["violations"]
        assert [v["id"] for v in found if v["impact"] in ("serious", "critical")] == []
        page.locator("#case-list a").first.evaluate("link => link.click()")
        shown(page)


def test_a_table_sorts_by_number(results, page):
    page.locator("#margin summary").click()
    page.locator("#margin").get_by_role("button", name="Over center").click()
    cells = page.locator("#margin tbody td:nth-child(2)").all_inner_texts()
    leads = results.table("margin_controls", control="center").difference
    found = [float(cell.split()[0].replace("−", "-")) for cell in cells]
    assert found == pytest.approx(sorted(leads, reverse=True), abs=6e-4)


def test_every_heading_is_defined_and_every_link_leads_somewhere(results):
    page = BeautifulSoup((results.root / "report.html").read_text(), "html.parser")
    assert unknown_headings(page) == {
        *LABELS,
        "With spot mask",
        "correct",
        "wrong",
    }
    assert "Area under the ROC curve" in page.select_one("#classification .terms").get_text()
    links = [link["href"] for link in page.select("a[href]")]
    assert "foveal report" in page.select_one("#submission").get_text()
    assert "The units of inference" in page.select_one("#methods-text").get_text()
    for file, _, place in (link.partition("#") for link in links):
        assert not file and page.find(id=place.partition("?")[0])  # so it works when mailed


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
def test_the_summary_prints_on_one_page_and_folded_tables_print_open(page):
    def printed():
        pdf = page.pdf(prefer_css_page_size=True)
        text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True)
        return [re.sub(r"\s+", " ", one) for one in text.stdout.decode().split("\f")[:-1]]

    first, *rest = printed()
    assert "Is it accurate?" in first and "95% intervals" in first
    assert "Over center" in " ".join(rest) and "Every setting" not in " ".join(rest)
    page.evaluate("document.body.classList.add('summary-only')")
    assert len(printed()) == 1
    page.evaluate("""() => {
        const body = document.querySelector("#margin tbody");
        for (let i = 0; i < 80; i++) body.append(body.rows[0].cloneNode(true));
        document.querySelector("main").replaceChildren(body.parentElement);
        document.body.className = "";
    }""")
    assert len(pages := printed()) > 1 and all("Over center" in one for one in pages[:2])
