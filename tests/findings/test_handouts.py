"""The model card and the checklists, on a tiny synthetic study with an external set."""

import re
from types import SimpleNamespace

import pytest
from builders import for_paper, run, tiny_study, write_dataset
from docx import Document
from reader_studies import MARKUP

from foveal.findings.checklists import Checklists
from foveal.report.handout import Page, write_handout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("handouts")
    home, away = (write_dataset(root / name, seed=seed) for seed, name in enumerate("ab"))
    sets = [
        {"source": str(home), "name": "home"},
        {"source": str(away), "name": "away", "role": "external"},
    ]
    return run(tiny_study(home, datasets=sets, report=False, synthetic=True), root / "out")


def rows_of(path):
    tables = Document(path).tables
    return [[[cell.text for cell in row.cells] for row in table.rows[1:]] for table in tables]


def test_the_card_has_the_stored_findings_and_names_what_was_not_tested(results):
    (card,) = map(dict, rows_of(for_paper(results.root, "model-card.docx")))
    text = " ".join(card.values())
    for row in results.table("findings", question="accuracy").itertuples():
        assert f"On {row.dataset}:" in text and row.headline in text and row.certainty in text
    assert "away (external; 24 images of 12 patients)" in card["Tested on"]
    assert "shortcut" in card["Not tested"] and "accurate" not in card["Not tested"]
    markdown = for_paper(results.root, "model-card.md").read_text()
    assert "All images were synthetic" in markdown and str(results.root.parent) not in markdown


def test_the_checklists_have_every_item_and_point_only_to_files_that_exist(results):
    claim, tripod = rows_of(for_paper(results.root, "checklists.docx"))
    assert [row[0] for row in claim] == [str(number) for number in range(1, 45)]
    assert len(tripod) == 52 and {int(row[0].rstrip("abcdefg")) for row in tripod} == {
        *range(1, 28)
    }
    named = set(re.findall(r"[\w/]+\.(?:csv|txt|json|docx)", str(claim + tripod)))
    assert {"methods.txt", "tables/splits.csv"} < named
    for name in named:
        assert (results.root / name).exists() or (results.root / "submission" / name).exists()
    supplied = {row[0] for row in claim if row[2]}
    assert {"19", "20", "25", "33"} < supplied and not {"30", "36", "44"} & supplied


def test_the_authors_describe_a_model_that_was_trained_elsewhere(results, monkeypatch):
    monkeypatch.setitem(results.study.settings["models"][0], "checkpoint", "theirs.pt")
    claim = {row[0]: row[2:] for row in Checklists(results.study).pages()[0].rows}
    assert all(claim[item] == ["", "All of it."] for item in ("19", "20", "22", "24", "25", "26"))
    assert claim["9"][0] and claim["37"][0]


def test_every_sentence_of_the_checklists_has_a_condition_that_can_be_read(results):
    lists = Checklists(results.study)
    lists.ran = SimpleNamespace(**dict.fromkeys(vars(lists.ran), False))
    assert not {row[0]: row[2] for row in lists.pages()[0].rows}["37"]


def test_users_text_stays_text(tmp_path):
    text = f"a|b\n{MARKUP} ![x](y)"
    write_handout(tmp_path / "x", [Page(text, text, {"A": 0.5, "B": 0.5}, [[text, "2"]])])
    row = (tmp_path / "x.md").read_text().splitlines()[-1]
    bare = re.sub(r"\\.", "", row)
    assert bare.count("|") == 3 and not set("<>[]!") & set(bare)
    assert rows_of(tmp_path / "x.docx") == [[[text, "2"]]]
