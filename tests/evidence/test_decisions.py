"""Decisions that are attached to a run. They are synthetic."""

import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders import as_mailed, command, for_paper
from mailed import mailed_files_with
from PIL import Image
from simulated_readers import decisions

import foveal
from foveal.findings.page import report_page

RUN = "run", "manifest.csv", "--preset", "own-maps", "--decisions", "d.csv", "--out", "out"


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """The decision study, of whose first six cases the run has the images."""
    monkeypatch.chdir(tmp_path)
    rng, frame = np.random.default_rng(0), decisions(8, 100, trust=(0.6, 0), map_skill=0.4)
    cases = frame[:6]
    for image in cases.case:
        Image.fromarray(rng.integers(60, 256, (32, 32, 3), dtype=np.uint8)).save(image)
    np.save("a.npy", rng.random((4, 4)))
    manifest = {"image": cases.case, "label": cases.truth, "map_a": "a.npy"}
    manifest |= {"predicted": cases.advice, "patient": list("aabcde")}
    pd.DataFrame(manifest).to_csv("manifest.csv", index=False)
    return frame


def clinicians():
    return pd.read_csv("out/tables/findings.csv").set_index("question").loc["clinicians"]


@pytest.mark.usefixtures("without_figures")
def test_the_map_gives_the_fourth_answer_and_changed_answers_change_it(frame, tmp_path):
    frame.to_csv("d.csv", index=False)
    assert command(*RUN) == 0
    found = clinicians()
    assert found.answer == "yes" and "(synthetic decisions)" in found.sentence
    assert "model's mistakes more often" in found.sentence
    assert "a gain includes that of a second look" in found.details
    assert "94 of the decision study's 100 cases are no tested images" in found.details
    assert pd.read_csv("out/tables/decision_studies.csv").n_patients.item() == 99
    stored = pd.read_csv("out/tables/decision_comparisons.csv").difference.to_numpy()
    direct = foveal.analyze_decisions(frame).tables["comparisons"].difference.to_numpy()
    assert stored == pytest.approx(direct)
    page = (tmp_path / "out/report.html").read_text()
    assert "Changes of decision" in BeautifulSoup(page, "html.parser").select_one("#decisions").text
    assert report_page(as_mailed(tmp_path / "out")) == page
    assert "Obuchowski NA" in for_paper(tmp_path / "out").read_text()
    assert "Synthetic decisions" in for_paper(tmp_path / "out", "tables.tex").read_text()

    frame.query("arm != 'advice'").to_csv("d.csv", index=False)
    assert command(*RUN) == 0
    found = clinicians()  # the gain over no advice may be the advice's alone
    assert found.answer == "unclear" and "higher with advice and map" in found.details


@pytest.mark.usefixtures("without_figures")
def test_decisions_with_other_advice_do_not_answer_for_this_model(frame):
    frame.to_csv("d.csv", index=False)
    pd.read_csv("manifest.csv").assign(predicted="normal").to_csv("manifest.csv", index=False)
    assert command(*RUN) == 0
    found = clinicians()
    assert found.answer == "unclear" and "saw other advice" in found.sentence
    assert f"On {(frame.advice[:6] != 'normal').sum()} of the decision study's" in found.details


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model": "other"}, "has the advice of 'other'"), ({"arm": "x"}, "has the arm 'x'")],
)
def test_a_study_of_another_model_or_with_unknown_arms_is_refused(change, message, frame, capsys):
    frame.query("arm == 'advice'").assign(**change).to_csv("d.csv", index=False)
    assert command(*RUN) == 2 and message in capsys.readouterr().err


@pytest.mark.usefixtures("without_figures")
def test_the_report_gives_readers_numbers_also_where_an_earlier_release_named_them(frame, tmp_path):
    frame = frame[(frame.rater != "r0") | (frame.case == "0.png")]  # this reader is left out
    frame = frame[(frame.rater != "r1") | (frame.arm != "advice")]
    frame.assign(rater="Quillfeather-" + frame.rater).to_csv("d.csv", index=False)
    out = tmp_path / "out"
    assert command(*RUN) == 0 and for_paper(out) and mailed_files_with("Quillfeather", out) == []
    assert "in each arm: reader " in (out / "report.html").read_text()
    assert "Quillfeather-r0" in (out / "tables/decision_remarks.csv").read_text()

    (out / "tables/decision_named_readers.csv").write_text("model,sentence,parts\n")
    run = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps({k: v for k, v in run.items() if k != "sources"}))
    assert command("report", out) == 0 and mailed_files_with("Quillfeather", out) == []
