"""What a release stored still opens. The examples are synthetic."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from builders import command, stamps
from playwright.sync_api import expect
from rating_pages import press, saved
from reader_studies import served

import foveal
from foveal.store.migrate import methods_that_passed


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda p: p.stem
)
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param.stem


def foveal_command(line):
    assert command(*line.split()) == 0


def test_a_model_gives_its_stored_predictions_and_maps():
    model, stored = (
        foveal.load_model("results/models/tiny/fold-1"),
        Path("results/maps/tiny/fold-1/layer-cam"),
    )
    (pictures,) = Path("results/images").glob("*/pictures")
    rows = pd.read_csv(pictures / "index.csv").image.isin(pd.read_csv(stored / "index.csv").image)
    pixels = (
        np.load(pictures / "pictures.npy")[rows] / 255 - model.foveal_card.mean
    ) / model.foveal_card.std
    maps = foveal.explain(
        model, torch.tensor(pixels).float().permute(0, 3, 1, 2), methods=["layer-cam"]
    )
    expected = pd.read_csv("results/tables/predictions.csv").query("fold == 1").p_sick
    assert maps.probabilities[:, 1] == pytest.approx(expected, abs=1e-4)
    assert maps.raw["layer-cam"] == pytest.approx(np.load(stored / "raw.npy"), rel=1e-2, abs=1e-6)


@pytest.mark.usefixtures("brief_twins")
def test_results_give_a_report_and_a_reader_study_and_resume_without_training(unpacked, request):
    foveal_command("report results")
    request.getfixturevalue("without_figures")
    page = Path("results/report.html").read_text()
    assert ("An earlier Foveal wrote these tables" in page) == (unpacked == "v1")
    assert "Synthetic data" in page and "where it looks says nothing" in page
    foveal_command("rate create results --phase screen --cases 2 --raters raters.csv --out new")
    before, scores = stamps(Path("results/models")), pd.read_csv("results/tables/predictions.csv")
    foveal_command("run study.toml --out results")
    assert stamps(Path("results/models")) == before
    pd.testing.assert_frame_equal(
        pd.read_csv("results/tables/predictions.csv")[scores.columns], scores, atol=1e-4
    )


def test_results_give_an_explorer_and_their_tables():
    foveal_command("explore results --out explorer")
    results, stored = foveal.open_results("results"), pd.read_csv("results/tables/predictions.csv")
    assert results.tables["predictions"].p_sick.tolist() == pytest.approx(stored.p_sick)
    assert len(list(Path("explorer/cases").glob("*.js"))) >= len(stored) == 8


def test_only_a_folder_without_a_ranking_preselects_by_its_scorecard(unpacked):
    card = pd.read_csv(path := "results/tables/scorecard.csv")
    card.assign(faithful=card.method == "layer-cam", sane=True, verdict="no-evidence").to_csv(
        path, index=False
    )
    assert methods_that_passed(Path("results"), "tiny") == (
        {"layer-cam"} if unpacked == "v1" else set()
    )


@pytest.mark.usefixtures("without_figures")
def test_a_reader_study_keeps_its_answers_and_takes_an_answers_file():
    foveal_command("rate export rating --out now.csv")
    then = pd.read_csv("ratings.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then)
    foveal_command("rate merge rating answers.json")
    foveal_command("analyze rating --out analysis --draws 100")
    summary = pd.read_csv("analysis/tables/summary.csv")
    assert (summary.n.sum(), summary["mean"].mean()) == (4, 2.5)


def test_a_reader_study_is_served_and_finished(visit):
    foveal_command("rate export rating --out before.csv")
    with served(Path("rating")) as links:
        for link in links:
            (page := visit(link)).keyboard.press("Enter")
            for _ in range(2):  # pages
                if page.locator("#room").is_visible():
                    press(page, "3", "3", "Enter")
            expect(page.locator("#thanks")).to_contain_text("rated everything")
            saved(page)
    foveal_command("rate export rating --out after.csv")
    before, after = pd.read_csv("before.csv"), pd.read_csv("after.csv")
    both = after.merge(before, "left", indicator=True)
    assert (both._merge == "both").sum() == len(before) < len(after)
    assert set(both.rating[both._merge != "both"]) == {3}


def test_a_forms_mapping_gives_the_same_ratings():
    foveal_command("rate import form.csv --mapping imported.toml --out again.csv")
    assert (
        pd.read_csv("again.csv").rating.tolist()
        == pd.read_csv("imported.csv").rating.tolist()
        == [0, 1, 3, 4]
    )


def test_a_stored_scorecard_opens_and_a_stored_ranking_gains_its_reasons(unpacked):
    tables = foveal.open_results("results").tables
    pd.testing.assert_frame_equal(tables["scorecard"], pd.read_csv("results/tables/scorecard.csv"))
    if unpacked == "v2":
        ranking, stored = tables["ranking"], pd.read_csv("results/tables/ranking.csv")
        assert ranking.advice.tolist() == stored.advice.tolist()
        assert ranking.reason[0].endswith("About 35 patients would settle it.")
