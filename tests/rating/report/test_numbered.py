"""The reports of `foveal analyze` name no reader and no case. All answers here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from builders import command
from mailed import mailed_files_with
from simulated_raters import long, scores
from simulated_readers import decisions

NAME = "Quillfeather"


def ratings():
    return long(scores(np.random.default_rng(0), 3, 4, (1, 3)))


def uneven_decisions():
    """One reader gave up at once, one did little, and one lacks an arm. Sentences name these."""
    rows = decisions(6, 40)
    number = rows.case.str.removesuffix(".png").astype(int)
    gone = (rows.rater == "r0") & (number > 0) | (rows.rater == "r1") & (number > 9)
    return rows[~(gone | (rows.rater == "r2") & (rows.arm == "advice"))]


@pytest.mark.parametrize("answers", [ratings, uneven_decisions])
def test_readers_and_cases_have_numbers_unless_names_are_asked_for(answers, tmp_path, request):
    rows, source, out = answers(), tmp_path / f"{NAME}.csv", tmp_path / "out"
    rows = rows.assign(rater=NAME + rows.rater, case=f"{NAME}/" + rows.case)
    rows.to_csv(source, index=False)
    assert command("analyze", source, "--out", out) == 0
    assert mailed_files_with(NAME, out) == []
    key = pd.read_csv(out / "report-key.csv").query("kind == 'reader'")
    assert set(key.name) == set(rows.rater)
    page = (out / "report.html").read_text()
    assert all(f"reader {number}" in page for number in key.number)
    assert not any("\u2068" in path.read_text() for path in (out / "tables").iterdir())

    request.getfixturevalue("without_figures")
    assert command("analyze", source, "--out", out, "--show-names") == 0
    page = (out / "report.html").read_text()
    assert "Not for mailing" in page and all(name in page for name in key.name)
