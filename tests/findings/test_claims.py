"""The methods text and the report say what was assumed, and only what was so."""

import html
import re
from unittest.mock import patch

import pandas as pd
import pytest
from builders import TINY_MODEL, command, run, tiny_study, write_dataset
from statsmodels.stats.multitest import multipletests


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """No patient ids, a tenth held out, and a data set that no model uses."""
    root = tmp_path_factory.mktemp("claims")
    sets = []
    for name, patients, role in (("home", 20, "internal"), ("abroad", 6, "external")):
        manifest = write_dataset(root / name, patients=patients, seed=patients)
        pd.read_csv(manifest).assign(patient="").to_csv(manifest, index=False)
        sets.append({"source": str(manifest), "role": role})
    sets.append({"source": str(write_dataset(root / "spare", patients=2))})
    study = tiny_study(
        manifest,
        datasets=sets,
        models=[TINY_MODEL | {"datasets": ["home", "abroad"], "threshold": "youden"}],
        splits={"scheme": "full"},
        report=False,
        training={"epochs": 1, "precision": "bf16"},
        heatmaps={"methods": ["grad-cam", "eigen-cam", {"name": "grad-cam", "key": "twin"}]},
    )
    results = run(study, root / "out")
    with patch("foveal.findings.page.save_figures"):
        assert command("report", results.root) == 0
    return results


def text_of(results, name):
    return (results.root / name).read_text(encoding="utf-8")


def test_without_ids_nothing_counts_patients(results):
    for name in ("submission/methods.txt", "submission/tables.tex", "report.html"):
        assert not re.search(r"\d+ patients|(over|resamples of) patients", text_of(results, name))
    methods = text_of(results, "submission/methods.txt")
    assert "40 images without patient ids" in methods and "spare" not in methods
    assert "one patient's images may have been in two parts" in methods


def test_the_methods_give_what_was_held_out_the_precision_and_the_threshold(results):
    methods = text_of(results, "submission/methods.txt")
    (threshold,) = results.table("predictions").threshold.unique()
    assert "on 36 images" in methods and "Another 4 images (10%) were held out" in methods
    assert "Training computed in bfloat16" in methods and "computed in float32." in methods
    assert f"positive class was sick. The threshold ({threshold:.3f}) was Youden's" in methods


def test_every_assumption_is_stored_and_shown(results):
    stored = results.table("assumptions")
    assert set(stored.topic) >= {
        *("patients", "valid area", "weights", "normalization", "training precision"),
        *("heatmap precision", "positive class", "threshold"),
    }
    assert "guessed" in results.table("assumptions", topic="positive class").sentence.item()
    page = html.unescape(text_of(results, "report.html"))
    assert all(sentence in page for sentence in stored.sentence)


def test_a_second_copy_of_a_method_makes_no_p_value_larger(results):
    table = results.table("alignment").set_index("method")
    expected = multipletests(table.p_paired_t[["grad-cam", "eigen-cam"]], method="holm")[1]
    found = table.p_paired_t_holm[["grad-cam", "eigen-cam", "twin"]]
    assert found.tolist() == pytest.approx([*expected, expected[0]])
