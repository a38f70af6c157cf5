import re
import socket
from contextlib import chdir
from itertools import islice
from pathlib import Path

import httpx
import pandas as pd
import pytest
from builders import command
from reader_studies import answer, items_on, links, serving
from snippets import ROOT, commands

import foveal
from foveal.evidence.probe_sample import RunsModel
from foveal.pipeline.demo import _fundus
from foveal.segmentation.views import dice

TUTORIAL = commands(ROOT / "docs/tutorial.md")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The tutorial's first command, without a network."""
    with (
        chdir(folder := tmp_path_factory.mktemp("tutorial")),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.delattr(socket, "getaddrinfo")
        assert command(*TUTORIAL[0]) == 0
    return folder / "demo-results"


def test_the_rest_of_the_tutorial(demo, monkeypatch):
    monkeypatch.chdir(demo.parent)
    for line in TUTORIAL[1:]:
        if line[:2] != ["rate", "serve"]:
            assert command(*line) == 0
            continue
        with serving(study := Path(line[2])), httpx.Client(trust_env=False) as script:
            for item in items_on(script.get(link := links(study)[0]).text):
                script.post(f"{link}/answers", json=answer(item, [1, 2, 3])).raise_for_status()
    for page in re.findall(r"`([\w/-]+/[\w-]+\.\w+)`", (ROOT / "docs/tutorial.md").read_text()):
        assert Path(page).is_file()
    assert set(pd.read_csv("new-results/tables/predictions.csv").predicted) == {"normal"}
    assert pd.read_csv("analysis/tables/summary.csv").n.tolist() == [6, 6, 6]


def test_the_demo_tells_the_two_models_apart(demo):
    alignment, focus = (
        pd.read_csv(demo / f"tables/{name}.csv").query("kind == 'method'")
        for name in ("alignment", "focus")
    )
    disc = alignment[alignment.structure == "disc"].set_index("model")
    assert set(disc.verdict["honest"]) == {"follows-anatomy"}
    outside = focus.groupby("model").outside_share.median()
    assert outside["honest"] < 0.15 and outside["shortcut"] > 0.3
    page = (demo / "report.html").read_text()
    ranking = pd.read_csv(demo / "tables/ranking.csv")
    assert set(ranking.advice[ranking.kind == "control"]) == {"control"}
    used = ranking[ranking.advice == "use"].set_index(["method", "model"]).index
    maps = ranking.set_index(["method", "model"])
    assert maps.margin_test["grad-cam", "shortcut"] == "passed"
    assert maps.outside_share["grad-cam", "shortcut"] > 0.25
    assert maps.sanity["brightness"].min() > 0.5
    found = pd.read_csv(demo / "tables/findings.csv").set_index(["question", "model"])
    # Training differs between processors, and can leave a model without a method to use.
    assert all(found.answer["method", model] == method for method, model in used)
    assert "shortcut" in used.get_level_values("model")
    assert found.answer["anatomy"].to_dict() == {
        "honest": "yes",
        "shortcut": "no",
        "remedied": "yes",
    }
    assert "does not look at the disc" in found.sentence["anatomy", "shortcut"]
    assert "Synthetic data" in page
    assert not re.search(r'src="(?!data:)|href="(?!data:|#|tables/|figures/|submission/)', page)


def test_the_demo_names_the_shortcut_and_shows_its_cure(demo):
    found = pd.read_csv(demo / "tables/findings.csv").query("question == 'shortcut'")
    assert found.model[found.answer == "yes"].tolist() == ["shortcut"]
    assert found.set_index("model").headline.remedied.startswith(
        "The model no longer uses the back"
    )
    used = pd.read_csv(demo / "tables/shortcuts.csv").query("verdict == 'used'")
    assert set(used.model) == {"shortcut"} and set(used.cue) == {"background", "place"}
    offered = used.remedy.iloc[0].splitlines()[2:4]
    assert "\n".join(offered) in (demo / "phantoms/study.toml").read_text()


def test_only_the_models_that_read_the_eye_respond_to_a_drawn_cup(demo):
    found = pd.read_csv(demo / "tables/findings.csv").set_index(["question", "model"]).answer
    assert found["signs"].to_dict() == {"honest": "yes", "shortcut": "no", "remedied": "yes"}
    assert set(found["accuracy"]) == {"yes"}


def test_the_found_discs_are_the_phantoms_own(demo):
    assert set(pd.read_csv(demo / "tables/mask_sources.csv").mask_source) == {"automatic"}
    phantoms = [phantom for _, phantom in islice(_fundus(), 8)]
    for phantom, found in zip(phantoms, foveal.segment([p.image for p in phantoms]), strict=True):
        assert dice(found.masks["disc"], phantom.masks["disc"] > 127) > 0.75


@pytest.mark.usefixtures("without_figures")
def test_the_oct_demo_has_six_classes_and_the_papers_twelve_maps(tmp_path, monkeypatch):
    """With few phantoms and no probes, since only the whole demo learns."""
    monkeypatch.setattr(RunsModel, "why_left_out", lambda *_: "Not in this test.")
    monkeypatch.delattr(socket, "getaddrinfo")
    monkeypatch.setattr("foveal.pipeline.demo._OCT_PATIENTS", 18)
    monkeypatch.setattr("foveal.pipeline.demo._OCT_TESTED", 6)
    assert command("demo", "oct", "--out", tmp_path) == 0
    assert pd.read_csv(tmp_path / "tables/predictions.csv").label.nunique() == 6
    alignment = pd.read_csv(tmp_path / "tables/alignment.csv")
    assert len(alignment.query("kind == 'method' and structure == 'lesion'")) == 12
    assert "estimated retinal band" in (tmp_path / "report.html").read_text()
