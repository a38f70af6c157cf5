"""Reading a long table of decisions, and writing it for other tools."""

import io

import numpy as np
import pandas as pd
import pytest
from simulated_readers import decisions

from foveal.errors import FovealError
from foveal.rating.decisions.formats import export_for
from foveal.rating.decisions.long_table import holds_decisions, read_answers

HEAD = "rater,case,arm,truth,decision,score\n"
TWO = HEAD + "a,1,x,1,1,0.9\na,2,x,0,0,0.2\n"


def read(text, tmp_path, *classes):
    (tmp_path / "d.csv").write_text(text, encoding="utf-8")
    return read_answers(tmp_path / "d.csv", classes)


def test_a_spreadsheets_spellings_are_read(tmp_path):
    text = "Rater;Case;Arm;Truth;Decision;Score\nA;1;x;Mild;mild ;-1,5\na;2;X;None;NONE;2\n"
    table = read(text + "b;1,0;x;Mild;NA;\nb;2;x;None;Cannot assess;\n", tmp_path)
    assert table[["rater", "case", "arm"]].nunique().tolist() == [2, 2, 1]
    assert table.decision.tolist() == ["Mild", "None", "", ""]
    assert table.score[:2].tolist() == [-1.5, 2]
    assert table.cannot_assess.tolist() == [False, False, False, True]
    assert holds_decisions(tmp_path / "d.csv")


def test_thousands_full_width_digits_and_tiny_scores_are_read(tmp_path):
    text = TWO + 'b,1,x,1,1,"1,234.5"\nb,2,x,0,0,−１２\nc,1,x,1,1,1e-120'  # noqa: RUF001
    assert read(text, tmp_path).score.tolist() == [0.9, 0.2, 1234.5, -12, 1e-120]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO + "a,1,x,1,0,0.1", "row 4: a already answered case 1 in the arm 'x', in row 2"),
        (TWO + "a,1,y,0,0,0.1", "row 4: case 1 has another truth in row 2"),
        (TWO + "b,1,x,1,yes,0.1", "row 4: decision is 'yes'. No case has this truth"),
        (TWO + "b,1,x,NA,1,0.1", "row 4: truth is 'NA'"),
        (TWO + "b,1,x,1,1,high", "row 4: score is 'high'"),
        (TWO + "b,1,x,1,1,inf", "row 4: score is 'inf'"),
        (TWO + 'b,1,x,1,1,"1,234"', "score '1,234' could be 1.234 or 1234"),
        (HEAD + 'a,1,x,1,1,987\na,2,x,0,0,"1,234"', "score '1,234' could be 1.234 or 1234"),
        (TWO + "b,1,x,1,cannot assess,1", "row 4: score is '1'. The row also says"),
        (TWO + "Mean,1,x,1,1,1", "looks like a row of totals"),
        (HEAD + "a,1,x,1,,", "no decision and no score"),
        (HEAD, "holds no answers"),
        ("rater,case,arm,truth\na,1,x,1", "needs a column 'decision'"),
    ],
)
def test_a_doubtful_table_is_refused_by_row(text, message, tmp_path):
    with pytest.raises(FovealError, match=message):
        read(text, tmp_path)


def test_a_class_without_a_case_can_be_listed_and_data_sets_keep_their_cases_apart(tmp_path):
    assert read(TWO + "b,1,x,1,2,0.1", tmp_path, "2").decision.tolist() == ["1", "0", "2"]
    text = "rater,dataset,case,arm,truth,decision\na,p,1,x,1,1\na,q,1,x,0,1"
    assert read(text, tmp_path).case.tolist() == ["p/1", "q/1"]


@pytest.fixture
def study():
    frame = decisions(3, 12).replace({"r0": "-1", "r1": "=Smith, J", "1.png": "N0: 1.png"})
    frame.loc[5, ["decision", "score", "cannot_assess"]] = "", np.nan, True
    frame.loc[7, ["decision", "score"]] = "", np.nan  # only a comment
    return frame


def test_imrmc_gets_its_header_a_truth_for_each_case_and_every_score(study, tmp_path):
    for _ in range(2):
        export_for("imrmc", study, tmp_path / "study.imrmc")
    head, data = (tmp_path / "study.imrmc").read_text().split("BEGIN DATA:\n")
    assert head.endswith("N0: 6\nN1: 6\nNR: 3\nNM: 3\n") and "synthetic" in head
    rows = pd.read_csv(io.StringIO(data), names=["reader", "case", "modality", "score"])
    key = pd.read_csv(tmp_path / "study-key.csv").set_index(["kind", "id"]).name.str.lstrip("'")
    is_truth = (rows.reader == "truth") & (rows.modality == "truth")
    truths, rows = rows[is_truth], rows[~is_truth].astype({"reader": int, "modality": int})
    found = dict(zip(truths.case.map(key["case"]), truths.score.map(key["truth"]), strict=True))
    assert len(truths) == 12 and found == dict(zip(study.case, study.truth, strict=True))
    named = rows.assign(**{kind: rows[kind].map(key[kind]) for kind in rows.columns[:3]})
    expected = study[["rater", "case", "arm", "score"]].dropna()
    assert named.to_numpy().tolist() == expected.to_numpy().tolist()


def test_mrmcaov_gets_a_truth_whose_higher_level_is_the_disease(study, tmp_path):
    export_for("mrmcaov", study, tmp_path / "study.csv")
    rows, kept = pd.read_csv(tmp_path / "study.csv"), study.dropna(subset="score")
    assert list(rows)[:6] == ["reader", "treatment", "case", "truth", "rating", "decision"]
    assert rows.truth.tolist() == (kept.truth == "glaucoma").tolist()
    assert rows.rating.tolist() == kept.score.tolist() and "'=Smith, J" in set(rows.reader)
    assert rows.decision.tolist() == (kept.score > 0).tolist()


@pytest.mark.parametrize("tool", ["imrmc", "mrmcaov"])
def test_an_export_refuses_three_classes_and_overwrites_no_other_file(tool, study, tmp_path):
    (out := tmp_path / "mine.csv").write_text("my,own\n")
    with pytest.raises(FovealError, match="Choose another name"):
        export_for(tool, study, out)
    study.loc[0, "decision"] = "drusen"
    with pytest.raises(FovealError, match="needs two classes"):
        export_for(tool, study, tmp_path / "new.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]
