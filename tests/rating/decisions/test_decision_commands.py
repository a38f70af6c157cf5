"""`foveal analyze` and `foveal rate power` on decisions."""

import shutil
import subprocess

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders import command, command_without_torch
from docx import Document
from fastapi.testclient import TestClient
from headings import unknown_headings
from reader_studies import answer, create, exported, items_on, links
from simulated_readers import decisions

import foveal
from foveal.rating.database import Database
from foveal.rating.decisions.power import from_pilot
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.server import make_app
from foveal.stats.obuchowski_rockette import Variances, power

ARM = "=<img src=x> $50%_&"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    frame = decisions(8, 100, trust=(0.6, 0.2), map_skill=0.3).replace({"unaided": ARM})
    frame.loc[3, ["decision", "score", "cannot_assess"]] = "", None, True
    frame.to_csv(folder / "d.csv", index=False)
    command_without_torch(folder, "analyze", "d.csv", "--out", "out", "--baseline", ARM)
    return folder / "out"


def test_the_report_and_the_files_for_a_paper_hold_the_stored_numbers(out):
    stored = pd.read_csv(out / "tables/comparisons.csv")
    direct = foveal.analyze_decisions(pd.read_csv(out.parent / "d.csv"), baseline=ARM)
    assert stored.p.to_numpy() == pytest.approx(direct.tables["comparisons"].p.to_numpy())
    assert stored.arm_b[0] == f"'{ARM}"
    page = BeautifulSoup((out / "report.html").read_text(), "html.parser")
    gain = f"{100 * stored.difference[2]:.1f}"
    assert f"+{gain} percentage points" in page.select(".finding")[1].text
    assert ARM in page.text and not page.select("img[src=x]") and page.select("header .synthetic")
    assert not unknown_headings(page)
    word = Document(out / "submission/tables.docx")
    assert any(cell.text.startswith(f"{gain} (") for t in word.tables for cell in t._cells)
    captions = [part.text for part in word.paragraphs if part.text.startswith("Table ")]
    assert captions and all("Synthetic data" in caption for caption in captions)
    methods = (out / "submission/methods.txt").read_text()
    assert "8 readers and 100 cases" in methods and "were synthetic" in methods
    assert "hillis2007comparison" in (out / "submission/references.bib").read_text()
    assert {path.stem for path in out.glob("figures/*.pdf")} == {"arms", "advice", "confidence"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(out):
    line = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "document"]
    subprocess.run(line, cwd=out / "submission", check=True, capture_output=True)
    assert "Missing character" not in (out / "submission/document.log").read_text(errors="replace")


@pytest.mark.parametrize(("width", "height"), [(1280, 590), (390, 844)])
def test_the_three_answers_are_on_the_first_screen(width, height, out, browser):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto((out / "report.html").as_uri())
    boxes = [one.bounding_box() for one in page.locator(".headline").all()]
    assert len(boxes) == 3 and max(box["y"] + box["height"] for box in boxes) <= height
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.close()


@pytest.mark.usefixtures("without_figures")
def test_one_reader_in_one_arm_still_gets_a_report(tmp_path, capsys):
    decisions(1, 6).query("arm == 'advice'").to_csv(tmp_path / "d.csv", index=False)
    assert command("analyze", tmp_path / "d.csv", "--out", tmp_path / "out") == 0
    assert capsys.readouterr().out.count("Not tested") == 3
    assert "allowed no test" in (tmp_path / "out/submission/methods.txt").read_text()
    assert list(pd.read_csv(tmp_path / "out/tables/comparisons.csv"))[:2] == ["measure", "arm_a"]


@pytest.mark.usefixtures("without_figures")
def test_a_study_folder_is_analyzed_and_comments_alone_are_missing_answers(tmp_path):
    study = create(tmp_path, "decide", "--positive", "CNV", "--cases", 6, wrong=range(4))
    with Database(study) as database:
        client = TestClient(make_app(database))
        for link in links(study):
            items = items_on(client.get(link).text)
            scores = [[n // 2 % 2, 1 + n % 5] for n in range(len(items) - 2)]
            for item, own in zip(items, [*scores, ["cannot-assess"] * 2, [None] * 2], strict=True):
                sent = answer(item, own, comment="blurred")
                client.post(f"{link}/answers", json=sent).raise_for_status()
    assert command("analyze", study, "--out", tmp_path / "out") == 0
    arms = pd.read_csv(tmp_path / "out/tables/arms.csv")
    assert (arms.n_cannot_assess.tolist(), arms.n_missing.tolist()) == ([0, 2, 0], [0, 0, 2])
    rows = exported(study).dropna(subset="decision")
    tally = (rows.decision == rows.truth).groupby([rows.arm, rows.rater]).mean().groupby("arm")
    found = pd.read_csv(tmp_path / "out/tables/performance.csv").query("measure == 'accuracy'")
    assert dict(found.set_index("arm").value) == pytest.approx(dict(tally.mean()))


def test_options_of_the_other_kind_of_study_are_refused(out, tmp_path, capsys):
    assert command("analyze", out.parent / "d.csv", "--out", tmp_path, "--scale", 1, 5) == 2
    assert "--scale does not apply to decisions" in capsys.readouterr().err
    (tmp_path / "r.csv").write_text("rater,case,method,rating,truth\na,1,m,2,1\n")
    assert command("analyze", tmp_path / "r.csv", "--out", tmp_path / "o", "--positive", 1) == 2
    assert "--positive does not apply to ratings" in capsys.readouterr().err


def test_the_power_is_that_of_rjafroc(real_data):
    """Its vignette plans from Van Dyke's study: 10 readers need 163 cases, for 0.8015625."""
    pilot = DecisionStudy.read(real_data / "statistics/van_dyke_1993.csv", DecisionSettings())
    found = from_pilot(pilot, ("1", "2"))
    parts = Variances(*(found[f"{name}_variance"] for name in ("reader", "case", "residual")))
    less, enough = (power(parts, found["difference"], 10, cases, 0.05) for cases in (162, 163))
    assert less < 0.8 and enough == pytest.approx(0.8015625, abs=1e-6)


def test_a_pilot_plans_a_study(out, tmp_path, capsys):
    plan = "rate", "power", out.parent / "d.csv", "--out", tmp_path, "--difference"
    assert command(*plan, 5) == 2 and "--difference 0.05" in capsys.readouterr().err
    assert command(*plan, 0.04) == 0
    rows = pd.read_csv(tmp_path / "tables/power.csv").query("power >= 0.8")
    best, said = rows.loc[rows.ratings_per_method.idxmin()], capsys.readouterr().out
    assert f"{best.raters:.0f} readers and {best.cases:.0f} cases" in said
    assert "accuracy between 'advice-and-map' and 'advice' (synthetic data)" in said
