"""One answer for each eye and patient, from synthetic predictions."""

import numpy as np
import pytest
from planted_scores import FOUR, TWO, predicted, two_classes

from foveal.evidence.by_patient.combine import as_it_stands, combined, worst_label
from foveal.tasks import Multilabel, Ordinal, Regression

GRADES = Ordinal(("none", "mild", "bad"), grades=("none", "mild", "bad"))
FINDINGS = Multilabel(tuple("abc"), findings=tuple("abc"))


def by_patient(task, rows, how="max", inside=None):
    return combined(rows.assign(given_patient=rows.patient, eye=""), task, how, 0, inside)


@pytest.mark.parametrize(
    ("task", "labels", "worst"),
    [
        (TWO, ("normal", "sick", "normal"), "sick"),
        (FOUR, ("NORMAL", "NORMAL", "NORMAL", "DME", "DME", "CNV"), "DME"),
        (GRADES, ("mild", "bad", "none"), "bad"),
        (FINDINGS, ("a; b?", "none; a?"), "a; b?"),
        (Regression(), ("60", "61"), "60.5"),
        (TWO, ("", ""), ""),
    ],
)
def test_the_label_is_the_worst(task, labels, worst):
    assert worst_label(task, labels) == worst


def test_the_threshold_is_fitted_for_volumes_whose_largest_score_runs_high():
    scans = two_classes(60, 2, each=40)
    rows = by_patient(TWO, scans).set_index("given_patient")
    assert rows.p_sick.to_dict() == scans.groupby("patient").p_sick.max().to_dict()
    assert (rows.n_images == 40).all() and (rows.p_sick > 0.5).mean() > 0.95
    assert (rows.predicted == rows.label).mean() > 0.85
    means = by_patient(TWO, scans, "mean").set_index("given_patient").p_sick
    assert means.to_dict() == pytest.approx(scans.groupby("patient").p_sick.mean().to_dict())


def test_no_patient_is_found_by_a_model_that_calls_every_image_normal():
    scans = two_classes(60, 2, shift=-20, each=2)
    assert {*scans.predicted} == {*by_patient(TWO, scans).predicted} == {"normal"}
    is_sick = np.arange(60) // 2 % 2 == 0
    chances = np.where(is_sick[:, None], [0, 0.2, 0, 0.8], [0, 0.1, 0, 0.9])
    scans = predicted(FOUR, np.where(is_sick, "DME", "NORMAL"), chances, each=2)
    assert {*by_patient(FOUR, scans).predicted} == {"NORMAL"}


@pytest.mark.parametrize(("how", "shift"), [("max", 12), ("max", -12), ("mean", -12)])
def test_an_external_set_keeps_the_internal_threshold_and_so_shows_a_shift(how, shift):
    home = by_patient(TWO, two_classes(60, 2, each=10), how)
    for moved, least, most in (0, 0.85, 1), (shift, 0.5, 0.5):
        away = by_patient(TWO, two_classes(60, 2, moved, each=10, seed=1), how, home)
        assert least <= (away.predicted == away.label).mean() <= most
        assert away.threshold.nunique() == 1


def test_one_diseased_scan_decides_for_each_kind_of_label():
    well = {FOUR: [0, 0, 0.1, 0.9], GRADES: [0.1, 0], FINDINGS: [0.1, 0.1, 0.1]}
    sick = {FOUR: [0.1, 0.7, 0, 0.2], GRADES: [0.9, 0.8], FINDINGS: [0.9, 0.1, 0.8]}
    names = {FOUR: ("NORMAL", "DME"), GRADES: ("none", "bad"), FINDINGS: ("none", "a; c")}
    for task, labels in names.items():
        is_sick = np.arange(72) % 6 == 0
        chances = np.where(is_sick[:, None], sick[task], well[task])
        rows = by_patient(task, predicted(task, np.array(labels)[1 * is_sick], chances, each=3))
        assert rows.predicted.tolist() == rows.label.tolist() == [*labels[::-1]] * 12


@pytest.mark.parametrize("how", ["max", "mean"])
def test_as_it_stands_a_model_that_narrowly_calls_all_normal_finds_nobody(how):
    is_sick = np.arange(60) // 2 % 2 == 0
    chances = np.where(is_sick[:, None], [0.15, 0.3, 0.15, 0.4], [0, 0.1, 0, 0.9])
    scans = predicted(FOUR, np.where(is_sick, "DME", "NORMAL"), chances, each=2)
    rows = as_it_stands(scans.assign(given_patient=scans.patient, eye=""), FOUR, how)
    assert {*rows.predicted} == {"NORMAL"}
