"""Grades, missing labels and patient ids that reach `foveal.audit` from memory."""

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import cohen_kappa_score
from torch import nn

import foveal
from foveal import FovealError
from foveal.api.labels import read_labels

pytestmark = pytest.mark.usefixtures("without_figures")
GRADES = ["None", "Mild", "Moderate", "Severe"]
OUTPUTS = sorted(GRADES)
TRUTH = np.array([0, 1, 2, 3] * 4)
CALLS = np.array([0, 1, 2, 3, 1, 2, 3, 2] * 2)


class Grader(nn.Module):
    """The mean of the green channel is 60 times the grade that it calls."""

    def __init__(self):
        super().__init__()
        self.green = nn.Conv2d(3, 1, 1, bias=False)
        nn.init.zeros_(self.green.weight).data[0, 1] = 255 / 60

    def forward(self, images):
        grade = self.green(images).mean(dim=(2, 3))
        return -9 * (grade - torch.tensor([GRADES.index(name) for name in OUTPUTS])).abs()


def audited(folder, labels, **options):
    paths = [folder / f"{n}.png" for n in range(len(CALLS))]
    for n, path in enumerate(paths):
        pixels = np.random.default_rng(n).integers(60, 255, (32, 32, 3), np.uint8)
        pixels[..., 1] = 60 * CALLS[n]
        Image.fromarray(pixels).save(path)
    quick = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": ["center"]}}
    usual = {"size": 32, "mean": 0, "std": 1, "methods": "grad-cam", "progress": False}
    options |= {"classes": OUTPUTS, "task": "ordinal", "out": folder / "out", "settings": quick}
    return foveal.audit(Grader(), paths, labels, **usual, **options)


def test_grades_take_the_clinical_order_na_is_left_out_and_a_column_gives_the_patients(tmp_path):
    labels = [*(GRADES[n] for n in TRUTH[:-2]), "NA", "n/a"]
    columns = {"Hospital number": [f"H{n // 2}" for n in range(16)]}
    tables = audited(tmp_path, labels, columns=columns).tables
    kappa = tables["classification"].query("metric == 'kappa_quadratic'").value.iloc[0]
    assert kappa == pytest.approx(cohen_kappa_score(TRUTH[:-2], CALLS[:-2], weights="quadratic"))
    assert (len(tables["predictions"]), tables["predictions"].patient.nunique()) == (14, 7)


def test_a_doubtful_column_is_asked_about_in_pythons_words(tmp_path):
    labels, columns = [GRADES[n] for n in TRUTH], {"case": np.arange(16) // 2}
    with pytest.raises(FovealError, match=r"'case'.*patients=\[None\]"):
        audited(tmp_path, labels, columns=columns)
    audit = audited(tmp_path, labels, columns=columns, patients=[None] * 16)
    assert audit.tables["predictions"].patient.nunique() == 16


def test_na_stands_beside_positions_and_flags():
    assert read_labels([1, "NA", 0], "", ["a", "b"], 3, 2).cells == ["b", "NA", "a"]
    flags = [[1, "NA"], [0, 1], [1, 0]]
    assert read_labels(flags, "multilabel", ["a", "b"], 3, 2).cells == ["a; b?", "b", "a"]
    with pytest.raises(FovealError, match="'b' have missing values, but no 0"):
        read_labels(flags[:2], "multilabel", ["a", "b"], 2, 2)


def test_a_grade_that_pandas_took_for_missing_is_not_dropped():
    with pytest.raises(FovealError, match="keep_default_na=False"):
        read_labels([np.nan, "Mild", "Severe"], "ordinal", GRADES, 3, 4)
    assert read_labels(["None", "Mild", np.nan], "ordinal", GRADES, 3, 4).cells[0] == "None"
