import numpy as np
import pandas as pd
from bs4 import BeautifulSoup
from builders import command_without_torch
from described import undescribed_columns
from headings import unknown_headings
from reader_studies import MARKUP
from simulated_raters import long


def test_the_report_says_when_the_tests_disagree_and_needs_no_torch(tmp_path):
    """All raters agree that a wins on these cases, but the cases pull both ways."""
    cube = np.full((2, 12, 6), 2.0)
    cube[0] += [2, 2, 1, -2, -1, 0]
    cube[0, :6, 5] += 1
    frame = long(cube, [MARKUP, "=b"], form="main")
    pd.concat([frame, frame[:2].assign(form="extra", rating=np.nan)]).to_csv(
        tmp_path / "ratings.csv", index=False
    )
    command_without_torch(tmp_path, "analyze", "ratings.csv", "--out", "out")
    page = (tmp_path / "out/report.html").read_text()
    assert "The tests disagree" in page and "do not show that the methods differ" in page
    assert "<img src=x" not in page and "Synthetic data" in page
    assert "'=b" in (tmp_path / "out/tables/summary.csv").read_text()
    methods, latex = (
        (tmp_path / "out/submission" / name).read_text() for name in ("methods.txt", "tables.tex")
    )
    assert "12 raters" in methods and "synthetic" in methods and "Wilcoxon F (1945)" in methods
    assert "Scores run from" in (tmp_path / "out/figures/captions.txt").read_text()
    assert "'extra' had no score" in methods and "had no score" in page
    assert f"{cube[0].mean():.2f}" in latex and "tables.docx" in page
    assert list((tmp_path / "out/figures").glob("means*.pdf"))
    assert undescribed_columns(tmp_path / "out") == []
    assert unknown_headings(BeautifulSoup(page, "html.parser")) == {MARKUP, "=b"}
