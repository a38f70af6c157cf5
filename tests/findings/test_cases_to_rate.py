"""The cases that a results folder offers to a reader study. The images are synthetic."""

import pytest
from builders import TINY_MODEL, command, run, tiny_study, write_dataset


@pytest.mark.usefixtures("without_figures")
def test_neither_the_model_nor_smaller_pictures_are_taken_unasked(tmp_path, capsys):
    manifest = write_dataset(tmp_path / "data", per_patient=1)
    models = [TINY_MODEL, TINY_MODEL | {"name": "other"}]
    found = run(tiny_study(manifest, models=models), out := tmp_path / "out")
    (step,) = found.table("findings", model="other", question="clinicians").next_step
    assert "--model other" in step
    (raters := tmp_path / "raters.csv").write_text("rater\nAda")
    line = "rate", "create", out, "--phase", "decide", "--cases", 4, "--raters", raters
    line += "--out", tmp_path / "study"
    assert command(*line) == 2 and "--model: tiny or other" in capsys.readouterr().err
    moved = manifest.parent.rename(tmp_path / "moved")
    assert command(*line, "--model", "other") == 2
    assert "run the study again from their new place" in capsys.readouterr().err
    run(tiny_study(moved / "manifest.csv", models=models), out)
    assert command(*line, "--model", "other") == 0
