"""The ranking and the finished report, on a tiny synthetic study with awkward names."""

import shutil

import pandas as pd
import pytest
from builders import (
    as_mailed,
    command,
    command_without_torch,
    for_paper,
    run,
    tiny_study,
    write_dataset,
)
from docx import Document
from PIL import Image
from reader_studies import MARKUP

from foveal import FovealError
from foveal.findings.page import report_page
from foveal.report.wording import decimal

VIT = {"name": "vit", "backbone": "vit_tiny_patch16_224", "weights": "random"}
VIT["backbone_options"] = {"patch_size": 4, "embed_dim": 12, "depth": 2}
CHANGES = {"trust": {"sample": 12, "known_answer": False}, "synthetic": True}
CHANGES["heatmaps"] = {"methods": ["layer-cam", "eigen-cam", "trast"]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Scripted ratings prefer trast in every case."""
    root = tmp_path_factory.mktemp("report")
    manifest = write_dataset(root / "data", labels=("50%_&\\x", MARKUP))
    scores = {"TRAST": 4, "layer-cam": 2, "eigen-cam": 1}
    rated = [
        ("script", f"0{n}-0.png", method, s, 1) for n in range(5) for method, s in scores.items()
    ]
    pd.DataFrame(rated, columns=["rater", "case", "method", "rating", "synthetic"]).to_csv(
        root / "data/r.csv", index=False
    )
    study = tiny_study(manifest, models=[VIT | {"ratings": "r.csv"}], report=False, **CHANGES)
    results = run(study, root / "out")
    assert command("report", results.root) == 0
    return results


def test_maps_that_ignore_the_class_or_the_weights_are_found_out(results):
    ranking = results.table("ranking").set_index("method")
    assert ranking.class_similarity[["trast", "eigen-cam"]].tolist() == pytest.approx([1, 1])
    assert ranking.sanity["brightness"] == pytest.approx(1)
    head = results.table("sanity", measure="randomized_head").set_index("method").value
    assert head["trast"] == pytest.approx(1) and head["layer-cam"] < 0.99
    assert set(results.table("faithfulness_controls").control) == {"random", "center"}


def test_the_ranking_alone_judges_the_methods(results):
    files = (results.root / "tables").glob("*.csv")
    judges = [path.stem for path in files if {"faithful", "advice"} & set(pd.read_csv(path))]
    assert sorted(judges) == ["margin", "ranking"]
    both = results.table("ranking", kind="method").merge(results.table("margin"), on="method")
    assert (both.margin_test == "passed").tolist() == both.faithful.tolist()
    page = (results.root / "report.html").read_text(encoding="utf-8")
    assert all(reason and reason in page for reason in both.reason)


def test_every_rated_case_is_probed_and_set_against_the_evidence(results):
    assert results.table("ranking", method="trast").rating.item() == 4
    assert results.table("rating_links").n_cases.tolist() == [5, 5, 5]
    cases = results.table("rating_cases", evidence="faithfulness")
    centered = cases[["rating", "value"]] - cases.groupby("case")[["rating", "value"]].transform(
        "mean"
    )
    found = results.table("rating_links", evidence="faithfulness").correlation.item()
    assert found == pytest.approx(centered.corr().iloc[0, 1])


def test_ratings_of_a_method_that_the_model_lacks_are_refused(results, tmp_path):
    data = results.root.parent / "data"
    changes = CHANGES | {"heatmaps": {"methods": ["layer-cam", "eigen-cam"]}}
    study = tiny_study(data / "manifest.csv", models=[VIT | {"ratings": "r.csv"}], **changes)
    with pytest.raises(FovealError, match="rates 'TRAST', which 'vit' does not draw"):
        run(study, tmp_path)


def test_the_report_is_rebuilt_without_images_models_or_torch(results, tmp_path):
    shutil.copytree(results.root, tmp_path / "out")
    for name in ("images", "models", "maps", "probes", "figures", "submission"):
        shutil.rmtree(tmp_path / "out" / name)
    command_without_torch(tmp_path, "report", "out")
    for name in ("report.html", "submission/tables.tex", "submission/methods.txt"):
        assert (tmp_path / "out" / name).read_bytes() == (results.root / name).read_bytes()
    assert command("report", tmp_path) == 2


@pytest.mark.usefixtures("without_figures")
def test_the_page_shows_the_stored_findings_and_decides_none(results, tmp_path):
    path = shutil.copytree(results.root, tmp_path / "out") / "tables/findings.csv"
    stored = pd.read_csv(path)
    assert stored.question.tolist() == [
        "accuracy",
        "robustness",
        "method",
        "anatomy",
        "signs",
        "shortcut",
        "clinicians",
    ]
    stored.assign(sentence=stored.question + " as stored", answer="no").to_csv(path, index=False)
    assert command("report", tmp_path / "out") == 0
    page = (tmp_path / "out/report.html").read_text()
    assert 'class="verdict bad">No<' in page
    assert all(f"{question} as stored" in page for question in stored.question)


def test_the_files_for_submission_hold_the_stored_numbers(results):
    auroc = f"{results.table('classification', metric='auroc').value.iloc[0]:.3f}"
    cells = [
        c.text for t in Document(for_paper(results.root, "tables.docx")).tables for c in t._cells
    ]
    assert MARKUP in cells and any(cell.startswith(auroc) for cell in cells)
    latex = for_paper(results.root, "tables.tex").read_text()
    assert auroc in latex and r"50\%\_\&\textbackslash{}x" in latex
    methods = for_paper(results.root).read_text()
    assert (
        "LayerCAM: Exploring" in methods and "Score-CAM" not in methods and "synthetic" in methods
    )
    assert "with the rated cases" in methods and "Mean ratings of 5 cases" in methods
    gain = results.table("faithfulness_controls", method="trast", control="center")
    assert decimal(gain[gain.measure == "road"].low.item()) in " ".join(cells)
    assert "The class plays no part in eigen-cam and trast" in latex
    assert "<code>tables.docx</code>" in (results.root / "report.html").read_text()
    for figure in (results.root / "figures").glob("*.png"):
        assert Image.open(figure).info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_figures_past_the_budget_are_named_and_not_embedded(results, monkeypatch):
    monkeypatch.setattr("foveal.report.figures._PAGE_BYTES", 1)
    page = report_page(as_mailed(results.root))
    assert page.count("data:image/png") == 1 and "figures/anatomy_vit_data.png" in page
