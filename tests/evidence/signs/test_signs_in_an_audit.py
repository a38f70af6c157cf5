"""A user's own sign and a plain function, from the audit to the slider. All data are synthetic."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders import disc, for_paper
from headings import unknown_headings
from playwright.sync_api import expect
from scipy import stats
from sklearn.metrics import roc_auc_score
from snippets import ROOT, snippets

import foveal
from foveal.edits.signs.registry import SIGNS
from foveal.evidence.cup_ratio.measure import vertical_ratio
from foveal.evidence.kinds import KINDS

PATIENTS, SIDE = 26, 48


class LargerCup(foveal.Sign):
    name, needs, amounts = "cup", "optic_cup", (0, 1, 2)
    change = "the cup is drawn larger"

    def draw(self, picture, amount):
        grown = cv2.dilate(picture.masks["cup"].astype(np.uint8), None, iterations=amount)
        return np.where(grown[..., None], 250, picture.pixels)


def bright_area(pictures):
    logit = (pictures[..., 1] > 200).sum(axis=(1, 2)) / 40 - 2.5
    return np.stack([0 * logit, logit], axis=1)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    rng = np.random.default_rng(0)
    labels = np.arange(PATIENTS) % 2
    cups = [disc(SIDE, 24, 24, radius) for radius in 4 + 2 * labels + rng.uniform(0, 3, PATIENTS)]
    discs = [disc(SIDE, 24, 24, radius) for radius in rng.uniform(12, 16, PATIENTS)]
    images = [
        np.where(cup[..., None], 250, rng.integers(40, 120, (SIDE, SIDE, 3))).astype(np.uint8)
        for cup in cups
    ]
    kept = [kind for kind in KINDS if kind.question == "signs"]
    with pytest.MonkeyPatch.context() as patch:
        for name in list(SIGNS):
            patch.delitem(SIGNS, name)
        patch.setitem(SIGNS, "cup", None)
        patch.setattr("foveal.findings.page.KINDS", kept)
        patch.setitem(SIGNS, "pale-disc", None)
        foveal.register_sign(LargerCup)
        exec(snippets(ROOT / "docs/signs.md", "python")[0], {"__name__": __name__})
        found = foveal.audit(
            *(bright_area, images, list(labels)),
            **{"classes": ["normal", "glaucoma"], "size": SIDE, "mean": 0, "std": 1 / 255},
            masks={"cup": cups, "disc": discs},
            methods=["occlusion"],
            settings={
                "trust": {"sample": 1, "swaps": 0, "patients": 2},
                "heatmaps": {"sample": 2},
                "anatomy": {"find": False},
                "bootstrap_draws": 100,
            },
            out=tmp_path_factory.mktemp("signs") / "out",
        )
    found.planted = labels, cups, discs
    return found


def test_the_effect_is_the_functions_own_on_the_healthy_eyes(audit):
    labels, cups, _ = audit.planted
    healthy = [cup.astype(np.uint8) for cup, label in zip(cups, labels, strict=True) if not label]
    effects = [(cv2.dilate(cup, None, iterations=2).sum() - cup.sum()) / 40 for cup in healthy]
    assert set(audit.tables["signs"].query("sign == 'pale-disc'").verdict) == {"no-response"}
    rows = audit.tables["signs"].query("sign == 'cup'").set_index("target")
    row, (low, high) = rows.loc["glaucoma"], stats.ttest_1samp(effects, 0).confidence_interval()
    further = stats.skew(effects) * (2 * stats.t.ppf(0.975, 12) ** 2 + 1) * stats.sem(effects)
    ends = np.add([low, high], np.sort([0, further / (6 * np.sqrt(13))]))
    assert (row.effect, row.low, row.high) == pytest.approx((np.mean(effects), *ends), 1e-4)
    assert (row.sham, row.n_patients, row.eyes, row.expected) == (0, 13, "healthy", "recognized")
    assert rows.verdict.to_dict() == {"normal": "opposite", "glaucoma": "responds"}
    assert audit.tables["findings"].set_index("question").answer["signs"] == "yes"


def test_the_cup_to_disc_ratio_is_scored_beside_the_model(audit):
    labels, cups, discs = audit.planted
    ratios = [a.any(axis=1).sum() / b.any(axis=1).sum() for a, b in zip(cups, discs, strict=True)]
    areas = [cup.sum() for cup in cups]
    assert audit.tables["cup_ratio_images"].ratio.tolist() == pytest.approx(ratios)
    row = audit.tables["cup_ratio"].iloc[0]
    model, ratio = roc_auc_score(labels, areas), roc_auc_score(labels, ratios)
    assert (row.auroc_model, row.auroc_ratio) == pytest.approx((model, ratio))
    assert row.low < row.difference == pytest.approx(model - ratio)
    assert row.correlation == pytest.approx(stats.spearmanr(ratios, areas).statistic)


def test_a_ratio_survives_a_small_stretched_input_and_a_cut_disc_has_none():
    masks = [disc(900, 400, 500, radius).astype(np.float32) for radius in (37, 71)]
    small = [cv2.resize(mask, (150, 224), interpolation=cv2.INTER_AREA) for mask in masks]
    assert vertical_ratio(*small) == pytest.approx(37 / 71, abs=0.01)
    assert np.isnan(vertical_ratio(*(mask[90:] for mask in small)))


def test_the_slider_works_on_a_phone_in_a_report_made_without_the_stages(audit, browser, tmp_path):
    root = shutil.copytree(audit.report.parent, tmp_path / "out")
    shutil.rmtree(root / "probes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foveal.findings.page.save_figures", lambda *_, **__: None)
        assert "We expected cup to raise glaucoma." in for_paper(root).read_text()
    assert not unknown_headings(BeautifulSoup((root / "report.html").read_text(), "html.parser"))
    page = browser.new_context(offline=True, viewport={"width": 390, "height": 844}).new_page()
    page.goto((root / "report.html").as_uri())
    tiles = page.locator(".strip span").all_inner_texts()
    page.get_by_text("Try the slider").click()
    image = pd.read_csv(root / "gallery/sign_strips.csv", dtype=str).image[0]
    scored = audit.tables["sign_images"].query("sign == 'cup'")
    scored = scored[(scored.image == image) & (scored.sham == "")]
    assert tiles == [f"{p:.0%}" for p in scored.probability[scored.target == "glaucoma"]]
    bright, count = [], "c => c.getContext('2d').getImageData(0, 250, 640, 140).data.filter("
    for step in (2, 1, 0):
        page.locator("#sign-step").fill(str(step))
        expect(page.locator("#case")).to_have_attribute(
            "data-shown", page.evaluate("location.hash")
        )
        expect(page.locator("#sign-answer b")).to_have_text(tiles[step])
        expect(page.locator("#sign-answer")).to_be_in_viewport()
        caption = page.locator(".stage figcaption").first.inner_text()
        assert caption.startswith("Synthetic") == (step > 0)
        bright.append(page.locator("canvas.picture").first.evaluate(count + "v => v > 200).length"))
    assert bright[0] > bright[1] > bright[2]
    page.context.close()


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"amounts": (1, 2)}, "include 0"), ({"name": ""}, "a name"), ({"kind": "oct"}, "b-scan")],
)
def test_a_faulty_sign_is_refused(changes, said):
    with pytest.raises(foveal.FovealError, match=said):
        foveal.register_sign(type("Faulty", (LargerCup,), changes))
