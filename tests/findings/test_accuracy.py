"""The answer on accuracy, for synthetic predictions whose truth is planted."""

import re

import numpy as np
import pytest
from planted_scores import FOUR, TWO, accuracy, four_classes, predicted, study, two_classes
from scipy.special import expit

from foveal.findings.facts import Facts
from foveal.tasks import Multilabel, Ordinal, Regression
from foveal.tasks.multilabel import findings_label


@pytest.mark.parametrize(
    ("rows", "answer", "rule", "is_unbeaten"),
    [
        (two_classes(100, 2.5), "yes", "meets", False),
        (two_classes(20, 20), "yes", "meets", False),
        (two_classes(9, 20), "unclear", "too-few", True),
        (two_classes(200, 9).query("label == 'normal' or index < 8"), "unclear", "too-few", True),
        (two_classes(40, 4, shift=-40), "no", "wrong-threshold", False),
        (two_classes(2000, 0.45), "no", "falls-short", False),
        (two_classes(600, 0.001), "no", "at-chance", True),
        (two_classes(60, 1.0, seed=3), "unclear", "unsettled", False),
    ],
)
def test_the_answer_is_judged_by_requirements_and_the_gate_by_chance(
    rows, answer, rule, is_unbeaten
):
    found = accuracy(TWO, rows)
    assert (found["answer"], found["rule"]) == (answer, rule)
    assert Facts(study(TWO, rows), "m", "d").chance.is_unbeaten == is_unbeaten
    sick, right = rows.label == "sick", rows.label == rows.predicted
    said = (
        f"It finds {right[sick].mean():.0%} of 'sick' images, and clears {right[~sick].mean():.0%}"
    )
    assert found["headline"].startswith(said)


def test_the_patients_that_it_asks_for_settle_it():
    settled = []
    for seed in range(12):
        rows = two_classes(30, 1.4, seed=seed)
        if asked := re.match(r"Test about (\d+) patients", accuracy(TWO, rows)["next_step"]):
            more = rows.sample(int(asked[1]), replace=True, random_state=seed)
            more = more.assign(patient=np.arange(len(more)).astype(str))
            settled.append(accuracy(TWO, more)["answer"] != "unclear")
    assert len(settled) >= 6 and np.mean(settled) >= 0.75


def test_a_perfect_model_on_few_patients_is_told_a_number_that_suffices():
    asked = re.search(r"about (\d+)", accuracy(TWO, two_classes(4, 20))["next_step"])
    assert int(asked[1]) < 50
    assert accuracy(TWO, two_classes(int(asked[1]), 20))["answer"] == "yes"


def test_swapped_classes_are_named_in_the_order_that_mends_them():
    rows = two_classes(60, 2)
    found = accuracy(TWO, predicted(TWO, rows.label, rows[TWO.columns[::-1]].to_numpy()))
    assert found["rule"] == "swapped" and "`sick, normal`" in found["next_step"]
    found = accuracy(FOUR, four_classes(80, order=(1, 2, 0, 3)))
    assert found["rule"] == "swapped" and "`DME, DRUSEN, CNV, NORMAL`" in found["next_step"]
    assert accuracy(FOUR, four_classes(80))["answer"] == "yes"
    assert (
        accuracy(FOUR, four_classes(80).replace({"predicted": {"DME": "CNV"}}))["rule"] != "swapped"
    )


def test_a_class_of_under_five_patients_leaves_accuracy_open_but_not_the_gate_shut():
    rows = four_classes(120).query("label != 'DME' or index < 12")
    assert accuracy(FOUR, rows)["answer"] == "unclear"
    assert not Facts(study(FOUR, rows), "m", "d").chance.is_unbeaten


def test_one_class_gives_its_sensitivity():
    found = accuracy(TWO, two_classes(100, 3).query("label == 'sick'"))
    assert found["answer"] == "unclear" and found["headline"].startswith("It finds 9")
    assert "Add images of 'normal'" in found["next_step"]
    assert accuracy(TWO, two_classes(100, 3, -15).query("label == 'sick'"))["answer"] == "no"


def test_the_next_step_fits_what_was_done_and_found():
    good, perfect = two_classes(100, 2.5), two_classes(40, 20)
    assert "mistakes" not in accuracy(TWO, perfect)["next_step"]
    found = accuracy(TWO, good, clinic=two_classes(100, 2.5, seed=1))
    assert "another clinic" not in found["next_step"] and "worse" not in found["headline"]
    found = accuracy(TWO, good, clinic=two_classes(100, 2.5, shift=-7))
    assert "On clinic it is clearly worse: it finds" in found["headline"]


def test_grades_findings_and_numbers_have_their_own_requirements_and_words():
    rng = np.random.default_rng(0)
    truth, noise = np.arange(120) % 4, rng.normal(size=120)
    grades = Ordinal(tuple("0123"), grades=tuple("0123"))
    for spread, answer in ((0.5, "yes"), (9, "no")):
        chances = expit((truth + spread * noise)[:, None] - [0.5, 1.5, 2.5])
        found = accuracy(grades, predicted(grades, truth.astype(str), chances))
        assert found["answer"] == answer and "with grade 2 or worse" in found["headline"]
    healthy = predicted(grades, truth.astype(str), chances).query("label == '0'")
    cleared = (healthy.predicted == "0").mean()
    assert f"It clears {cleared:.0%} of the images" in accuracy(grades, healthy)["headline"]
    findings, has = Multilabel(("a", "b"), findings=("a", "b")), rng.random((120, 2)) < 0.4
    labels = [findings_label(dict(zip("ab", row, strict=True))) for row in has]
    for shift, rule in ((-2, "meets"), (-9, "wrong-threshold")):
        chances = expit(4 * has + shift + rng.normal(size=has.shape))
        assert accuracy(findings, predicted(findings, labels, chances))["rule"] == rule
    for scale, answer, said in ((1, "yes", "meets"), (5, "no", "wrong scale")):
        values = scale * np.c_[truth + noise / 3, -truth]
        found = accuracy(Regression(), predicted(Regression(), truth.astype(str), values))
        assert found["answer"] == answer and said in found["headline"]


def test_what_follows_a_worse_external_set_names_the_set_that_it_is_about():
    rows, away = two_classes(80, 3), two_classes(80, 3, shift=-30)
    for require, said in ({}, "On d, it clearly has"), ({"auroc": 0.999}, "On d, its AUROC is"):
        assert said in accuracy(TWO, rows, require=require, away=away)["sentence"]


def test_the_threshold_that_it_names_mends_the_model():
    rows = two_classes(80, 2.5, shift=-8)
    found = accuracy(TWO, rows, require={"sensitivity": 0.7})
    assert found["rule"] == "wrong-threshold" and "too low for sick" in found["details"]
    named = float(re.search(r"`([\d.e-]+)`", found["next_step"])[1])
    new = two_classes(200, 2.5, shift=-8, seed=1)
    new = new.assign(predicted=np.where(new.p_sick >= named, "sick", "normal"))
    assert accuracy(TWO, new, require={"sensitivity": 0.7})["answer"] == "yes"
    beyond = {"sensitivity": 0.98, "specificity": 0.98}
    assert accuracy(TWO, rows, require=beyond)["rule"] == "falls-short"
    assert "probabilities" not in accuracy(TWO, two_classes(300, 2))["sentence"]


@pytest.mark.parametrize(("found", "answer"), [(5, "no"), (13, "unclear")])
def test_only_a_no_says_not_to_use_the_model(found, answer):
    rows = two_classes(60, 0.8)
    rows["predicted"] = "normal"
    rows.loc[rows.index[rows.label == "sick"][:found], "predicted"] = "sick"
    said = accuracy(TWO, two_classes(100, 3), on="clinic", clinic=rows)
    assert said["answer"] == answer and ("Do not use" in said["next_step"]) == (answer == "no")
    assert ("misses most of the disease" in said["headline"]) == (answer == "no")
