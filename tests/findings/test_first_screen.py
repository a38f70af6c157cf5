"""The first screen of two models on two data sets, and of one with every answer."""

import re
import shutil

import pandas as pd
import pytest
from builders import TINY_MODEL, as_mailed, run, tiny_study, write_dataset
from playwright.sync_api import expect

import foveal
from foveal.evidence.design.tables import NOTES
from foveal.evidence.performance.metrics import CLASSIFICATION
from foveal.evidence.shortcuts.tables import SHORTCUTS
from foveal.findings.comparison.leader import Standings
from foveal.findings.decide import FINDINGS
from foveal.findings.explorer.cases import CASE_KEYS
from foveal.findings.first_screen import reasons
from foveal.findings.page import FOR_PAPER, report_page
from foveal.findings.sign_strips import typical_eye
from foveal.findings.summary import MOST_SHOWN, all_answers, findings_text, summary_for_notebook
from foveal.report.references import bibtex, reference

TECHNICAL = re.compile(r"log-odds|@|foveal [a-z]|`|--")
#: This gives a table of models its most rows, each with a long name.
LONGEST_TABLE = """most => document.querySelectorAll('.models tbody').forEach(table => {
    table.rows[0].cells[0].firstChild.data = 'mobilenetv3_large_100 ';
    while (table.rows.length < most) table.append(table.rows[0].cloneNode(true));
})"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    home, away = (write_dataset(folder / name, per_patient=1) for name in ("home", "away"))
    write_dataset(away.parent, per_patient=1, seed=1)
    datasets = [{"name": "ours", "source": str(home)}]
    datasets.append({"name": "theirs", "source": str(away), "role": "external"})
    blanked = {"name": "blanked", "preprocessing": {"blank_boxes": [[0, 0, 0.5, 0.5]]}}
    changes = {
        "datasets": datasets,
        "models": [TINY_MODEL | {"name": "plain"}, TINY_MODEL | blanked],
    }
    changes["heatmaps"] = {"methods": ["grad-cam", {"name": "grad-cam", "key": "cam@layer3"}]}
    return run(tiny_study(home, require={"sensitivity": 0.9}, **changes), folder / "out")


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    yield page
    page.close()


def assert_fits(page):
    box = page.locator("#findings").bounding_box()
    assert box["y"] + box["height"] <= 800
    assert not TECHNICAL.search(page.locator("#findings").text_content())
    page.set_viewport_size({"width": 390, "height": 844})
    boxes = [one.bounding_box() for one in page.locator("#findings .verdict:visible").all()]
    assert len(boxes) > 6 and all(0 <= box["x"] <= 390 - box["width"] for box in boxes)
    page.evaluate(LONGEST_TABLE, MOST_SHOWN)
    page.evaluate("document.body.classList.add('summary-only')")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1


def test_several_models_make_a_table_of_their_numbers(results, page):
    page.goto((results.root / "report.html").as_uri())
    aurocs = results.table("classification", metric="auroc", **{"class": "all"})
    for row in aurocs.itertuples():
        own = page.locator(".models tr", has_text=f"{row.model} on {row.dataset}")
        expect(own.locator("[data-title=AUROC] b")).to_have_text(f"{row.value:.2f}")
        expect(own.locator("[data-title='Your requirements']")).to_have_text(
            re.compile("Failed|Unclear")
        )
    assert len(aurocs) == 4
    expect(page.locator("#findings .untested").first).to_contain_text(
        re.compile("The gray cells of .*theirs.*not clearly better than chance there")
    )
    assert_fits(page)


def test_the_worst_answer_comes_first_everywhere_and_in_plain_words(results, page, tmp_path):
    root = shutil.copytree(results.root, tmp_path / "out")
    rows = pd.read_csv(file := root / "tables/findings.csv", keep_default_na=False)
    rows = rows.query("model == 'plain' and dataset == 'ours'").set_index("question")
    rows["answer"], rows["rule"] = "unclear", "planted"
    rows["headline"] = "A synthetic headline that is as long as a long one. " * 2
    rows["certainty"] = "It is 0.3 log-odds. A synthetic sentence on cam@layer3 that stays."
    rows["next_step"] = "Run `foveal rate create RESULTS --phase decide`."
    rows.loc["shortcut", "answer"] = "yes"
    rows.loc["method", ["answer", "rule"]] = "cam@layer3", "recommended"
    rows.reset_index().to_csv(file, index=False)
    study = as_mailed(root)
    page.set_content(report_page(study))
    order = page.locator(".line").evaluate_all("all => all.map(one => one.dataset.question)")
    assert order.index("shortcut") < order.index("accuracy") and order[-1] == "method"
    assert len(order) == 8 and page.locator("#findings").inner_text().count("that stays") == 7
    assert "cam@layer3" in page.locator("#question-method").inner_text()
    assert_fits(page)
    for text in findings_text(study), summary_for_notebook(study):
        assert text.index("take a shortcut?") < text.index("Is it accurate?")


def test_no_shortcut_beside_a_warning_of_confounding_says_that_it_was_cleared(results):
    study, keys = as_mailed(results.root), {"model": "plain", "dataset": "ours"}
    size = {"cue": "size", "verdict": "not-used", "test": "swap", "n": 24, "n_patients": 24}
    size |= {"reliance": 0, "low": -0.01, "high": 0.01, "gap": 6, "shift": 0, "remedy": ""}
    size |= dict.fromkeys(["box", "structure", "mask_source"], "")
    size |= dict.fromkeys(["fixed", "foreign", "sign", "suspect"], False)
    study.frames[SHORTCUTS] = pd.DataFrame([keys | size]).reindex(columns=list(SHORTCUTS.columns))
    rows = study.table(FINDINGS)
    study.frames[FINDINGS] = rows.assign(answer=rows.answer.mask(rows.question == "shortcut", "no"))
    rows = study.table(CLASSIFICATION)
    study.frames[CLASSIFICATION] = rows.assign(low=rows.low.mask(rows.metric == "auroc", 0.8))
    cleared = "the label goes with the image size, but the tests show that the model hardly uses"
    for note, is_said in ("Another warning.", False), ("Class is confounded with image size", True):
        study.frames[NOTES] = pd.DataFrame({"about": ["ours"], "note": note})
        assert (cleared in reasons(all_answers(study))[-1][1].headline) == is_said


def test_the_first_screen_and_the_comparison_give_one_verdict(results):
    verdict = " ".join(repr(foveal.compare(results.root)).split())
    said = Standings(as_mailed(results.root)).leads[0]
    assert said.startswith("On ours, ") and said in verdict
    assert said in (results.root / "report.html").read_text(encoding="utf-8")


def test_another_model_keeps_the_filters_and_shows_only_what_it_saw(results, page):
    page.goto(f"{(results.root / 'report.html').as_uri()}#cases?group=sick&dataset=theirs")
    page.locator(".filters [data-key=model]").select_option("blanked")
    expect(page.locator("#case-count")).to_contain_text(re.compile("^12 of 36.*Model: blanked"))
    page.locator("#case-list a").first.click()
    corner = "c => c.getContext('2d').getImageData(2, 2, 1, 1).data[0]"
    page.locator("#case [data-key=opacity]").fill("0")
    for is_original in False, True:
        page.locator("#case [data-key=original]").set_checked(is_original)
        expect(page.locator("#case")).to_have_attribute(
            "data-shown", page.evaluate("location.hash")
        )
        assert (page.locator("#case canvas.picture").first.evaluate(corner) > 0) == is_original


def test_a_figure_for_a_paper_has_its_caption_beside_it(results, tmp_path, monkeypatch):
    monkeypatch.setattr("foveal.findings.page.write_figures", lambda *_, **__: None)
    folder = shutil.copytree(results.root / "figures", tmp_path / "figures")
    FOR_PAPER["figures"](as_mailed(results.root), folder)
    captions = (folder / "captions.txt").read_text()
    assert {line for line in captions.splitlines() if line.endswith(".png")} == {
        file.name for file in folder.glob("*.png")
    }
    assert "curves_plain_ours.png\nROC and precision curves" in captions


def test_the_strip_shows_the_eye_whose_answers_are_nearest_to_the_stated_means():
    chances = {"sure": [0.97, 0.99, 0.993], "usual": [0.35, 0.9, 0.7], "flat": [0.4, 0.4, 0.4]}
    drawn = pd.DataFrame(chances).melt(var_name="image", value_name="probability")
    drawn = drawn.assign(**{key: "" for key in CASE_KEYS if key != "image"})
    assert set(typical_eye(drawn, 0.4, 0.74).image) == {"usual"}


def test_the_two_papers_are_cited_with_the_authors_that_are_known():
    assert reference("Yuan et al., 2025").startswith("Yuan H, Kang L, Li Y (2025). Opening")
    assert reference("Maliagkani et al.").startswith("Maliagkani, et al. Clinician")
    assert "{Maliagkani and others}" in bibtex("Maliagkani et al.")
