"""A kind of evidence that is written in this one file gets all that the built-in kinds have."""

import shutil

import pandas as pd
import pytest
import torch
from builders import command, for_paper, run, stamps, tiny_study, write_dataset
from docx import Document

import foveal
from foveal.evidence.kinds import KINDS
from foveal.evidence.probe_sample import Probing
from foveal.report.view import View, decimals, words
from foveal.store.columns import number
from foveal.store.common_columns import DATASET, MODEL, ROW
from foveal.store.tables import Table, TableError

pytestmark = pytest.mark.usefixtures("without_figures")

NORM = number("norm", "logit", "The length of the model's output")
NORMS = Table("norms", "probed image", ROW, NORM)
TOY = Table("toy", "model and data set", MODEL, DATASET, NORM)
SAMPLE = {"trust": {"sample": 24, "known_answer": False, "swaps": 0}, "splits": {"folds": 2}}


class Toy(Probing):
    name, title = "toy", "Toy evidence"
    tables, probe_tables = (TOY,), (NORMS,)

    def probe(self, batch):
        for row, logits in zip(batch.rows, batch.outputs(batch.images), strict=True):
            yield NORMS, {"row": row, "norm": logits.norm().item()}

    def tabulate(self, results, tables):
        for evaluation in results.model.evaluations:
            mean = evaluation.of(results.probed(NORMS)).norm.mean()
            tables.add(TOY, [{"norm": mean}], **evaluation.keys)

    def views(self, study, model, dataset):
        rows = study.table(TOY, model=model, dataset=dataset)
        yield View("Lengths", [words("Model", rows.model), decimals("Mean", rows.norm)])

    def model_sentences(self, study, model):
        yield f"A toy measured {model['name']}."


@pytest.fixture(scope="module", autouse=True)
def listed():
    KINDS.append(Toy())
    yield
    KINDS.pop()


@pytest.fixture(scope="module")
def finished(listed, tmp_path_factory):
    root = tmp_path_factory.mktemp("toy")
    run(tiny_study(write_dataset(root / "data"), **SAMPLE), root / "out")
    return root


def rerun(finished, root, **changes):
    """The stages that a run on a copy writes."""
    shutil.copytree(finished, root, dirs_exist_ok=True)
    before = stamps(root / "out")
    run(tiny_study(root / "data/manifest.csv", **SAMPLE | changes), root / "out")
    return {name for name, when in stamps(root / "out").items() if before.get(name) != when}


def test_it_gets_its_table_its_section_its_sentence_and_its_stages(finished):
    from builders import as_input

    out, norms = finished / "out", []
    for fold, tested in pd.read_csv(out / "tables/predictions.csv").groupby("fold"):
        images = as_input([finished / "data" / name for name in tested.image], 32, 2)
        with torch.no_grad():
            norms += foveal.load_model(out / f"models/tiny/fold-{fold}")(images).norm(dim=1)
    found = pd.read_csv(out / "tables/toy.csv").norm.item()
    assert found == pytest.approx(torch.stack(norms).mean().item(), rel=1e-4)
    page = (out / "report.html").read_text()
    assert f">{found:.3f}</td>" in page.partition("<h3>Toy evidence</h3>")[2]
    assert f"tiny & {found:.3f}" in for_paper(out, "tables.tex").read_text()
    word = Document(for_paper(out, "tables.docx"))
    assert ["tiny", f"{found:.3f}"] in [[c.text for c in t.rows[1].cells] for t in word.tables]
    assert "A toy measured tiny." in for_paper(out).read_text()
    assert {"probes/tiny/fold-1/toy", "probes/tiny/fold-2/toy"} <= stamps(out).keys()


def test_raising_its_version_redoes_its_results_and_no_other_probe(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(Toy, "version", 2)
    own = {"probes/tiny/fold-1/toy", "probes/tiny/fold-2/toy"}
    for_paper(finished / "out")  # once a folder has these files, a run renews them
    assert rerun(finished, tmp_path) == own | {"tables", "gallery", "figures", "submission"}


def test_the_report_says_why_it_was_left_out(finished, tmp_path):
    rerun(finished, tmp_path, trust={"sample": 0})
    section = (tmp_path / "out/report.html").read_text().partition('<section id="toy"')[2]
    assert "Left out for tiny. trust.sample is 0." in section.partition("</section>")[0]
    assert not (tmp_path / "out/tables/toy.csv").exists()
    assert "toy" not in for_paper(tmp_path / "out").read_text()


def test_without_a_report_no_page_of_other_tables_stays(finished, tmp_path):
    for_paper(finished / "out")
    assert rerun(finished, tmp_path, report=False) == {"tables", "gallery"}
    assert not {"report.html", "figures", "submission"} & {p.name for p in tmp_path.glob("out/*")}
    assert "run `foveal report`" in repr(foveal.open_results(tmp_path / "out"))
    assert command("report", tmp_path / "out") == 0
    assert "A toy measured tiny." in (tmp_path / "out/submission/methods.txt").read_text()
    assert "Toy evidence" in (tmp_path / "out/report.html").read_text()


def test_a_default_run_draws_no_deletion_curves_and_still_gives_each_maps_cost(finished):
    tables = foveal.open_results(finished / "out").tables
    assert "trust.curves" in tables["left_out"].set_index("evidence").reason["faithfulness"]
    assert "faithfulness" not in tables and set(tables["ranking"].cost) == {1}


def test_a_mistyped_column_stops_the_run(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(Toy, "version", 2)
    monkeypatch.setattr(Toy, "probe", lambda *_: [(NORMS, {"row": 0, "nrom": 1.0})])
    with pytest.raises(TableError, match="lacks the column 'norm'"):
        rerun(finished, tmp_path)
