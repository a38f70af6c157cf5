"""The advice and the findings, from planted tables. All numbers here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from planted_findings import answer, study

from foveal.evidence.occlusion.evidence import OCCLUSION
from foveal.findings.decide import findings
from foveal.findings.ranking import RANKING, TESTS
from foveal.findings.ranking_views import ranking_views


@pytest.mark.parametrize(
    ("changes", "design", "advice", "said"),
    [
        ({}, {}, "use", "largest margin"),
        ({"sanity": 0.5}, {}, "avoid", "With random weights"),
        ({"sanity": 0.9}, {"probed": 9}, "too-few", "Raise trust.sample"),
        ({"right_high": 0.74}, {}, "avoid", "only 70% of known answers"),
        ({"right_high": 0.76}, {}, "use", "largest margin"),
        ({"right_high": 0.5}, {"counts": False}, "use", "largest margin"),
        ({"lead": -1}, {}, "avoid", "clearly worse than a fixed blob"),
        ({"lead": -9}, {"patients": 9}, "too-few", "No lead is in sight"),
        ({"lead": 9}, {"patients": 9}, "too-few", "About 10 patients"),
        ({"lead": 0.01, "spread": 0.1}, {}, "no-gain", "too small to matter"),
        ({"lead": 0.05, "spread": 0.1}, {}, "use", "largest margin"),
        ({"lead": -0.1}, {}, "too-few", "No lead is in sight"),
        ({"lead": 0.2}, {}, "too-few", "patients would settle it"),
    ],
)
def test_each_rule(changes, design, advice, said):
    facts = study(one=changes, **design)
    row, *controls = facts.table(RANKING).itertuples()
    assert row.advice == advice and said in row.reason
    assert [control.advice for control in controls] == ["control"] * 4
    expected = {"use": "one", "too-few": "unclear"}.get(advice, "no")
    assert answer(facts, "method")["answer"] == expected


@pytest.mark.parametrize(
    ("changes", "design", "results"),
    [
        ({}, {}, ["passed", "unsettled", "passed"]),
        ({"right": 0.9}, {}, ["passed", "passed", "passed"]),
        ({"sanity": 0.5, "right_high": 0.74}, {}, ["passed", "failed", "failed"]),
        ({"sanity": 0.9}, {"probed": 9, "counts": False}, ["passed", "", "unsettled"]),
        ({"lead": -1}, {"counts": False}, ["failed", "", "passed"]),
        ({"lead": -9}, {"patients": 9, "counts": False}, ["unsettled", "", "passed"]),
    ],
)
def test_each_tests_result_is_shown_and_agrees_with_the_advice(changes, design, results):
    facts = study(one=changes, **design)
    row = facts.table(RANKING).iloc[0]
    assert row[list(TESTS)].tolist() == results
    assert ("failed" in results) == (row.advice in ("avoid", "no-gain"))
    shown = {column.heading: column.cells[0].text for column in ranking_views(facts)[0].columns}
    assert [shown.get(f"{t} test", "") for t in ("Margin", "Known-answer", "Sanity")] == results
    assert shown["Why"] == row.reason


def test_the_best_sane_method_is_used_and_its_copy_is_no_second_candidate():
    methods = {"blind": {"lead": 9, "sanity": 0.9}, "far": {"lead": 1}, "near": {"lead": 2.9}}
    facts = study(**methods, best={"lead": 3}, copy={"lead": 3.001, "same_as": "best"})
    advice = facts.table(RANKING, kind="method").set_index("method").advice.to_dict()
    expected = {"best": "use", "copy": "as-good", "near": "as-good", "far": "behind"}
    assert advice == expected | {"blind": "avoid"}
    assert facts.table(RANKING, method="copy").reason.item() == "It draws the same maps as best."
    assert "As good: near.\nAvoid: blind." in answer(facts, "method")["details"]


def test_too_few_names_the_candidate_and_what_was_left_out():
    found = answer(study(counts=False, poor={"lead": 0.05}, better={"lead": 0.2}), "method")
    assert found["sentence"].startswith("better is the best candidate, but 40 patients are too few")
    assert "The known-answer test was left out. It is too costly." in found["details"]


NOT_THERE = {"verdict": "no-evidence", "activation_high": 0.05}


@pytest.mark.parametrize(
    ("changes", "fall", "expected", "said"),
    [
        ({}, (0.1, 0.3), "yes", "looks at the disc"),
        ({"unbeaten_controls": ""}, (-0.1, 0.3), "yes", "better than every control"),
        ({"unbeaten_controls": ""}, (0.001, 0.01), "unclear", "not shown to need"),
        ({}, (-0.1, 0.3), "unclear", "not shown to need"),
        (NOT_THERE, (-0.1, 0.3), "no", "does not look at the disc"),
        (NOT_THERE | {"activation_high": 0.1}, (-0.1, 0.3), "unclear", "too few to tell"),
        (NOT_THERE, (0.1, 0.3), "unclear", "needs the disc, but one does not show"),
        (NOT_THERE | {"outside_share": 0.9}, (0.001, 0.01), "no", "outside the field of view"),
        ({"outside_share": 0.9}, (0.001, 0.01), "unclear", "points at the disc, but much"),
        ({"outside_share": 0.9}, (0.1, 0.3), "unclear", "needs the disc, but much"),
        ({"lead": 0, "outside_share": 0.9}, (-0.1, 0.3), "unclear", "No heatmap is confirmed"),
        ({"lead": 0}, (0.1, 0.3), "yes", "No heatmap is confirmed"),
        ({"lead": 0}, (-0.01, 0.01), "no", "does not need the disc"),
    ],
)
def test_anatomy_is_answered_by_the_recommended_method_and_occlusion(changes, fall, expected, said):
    found = answer(study(fall=fall, one=changes, other={"lead": -5} | NOT_THERE), "anatomy")
    assert found["answer"] == expected and said in found["sentence"]


@pytest.mark.parametrize(
    ("auroc", "accuracy", "anatomy"),
    [
        ((0.71, 0.9), "yes", "yes"),
        ((0.51, 0.9), "unclear", "yes"),
        ((0.45, 0.9), "unclear", "not-tested"),
        ((0.45, 0.55), "no", "not-tested"),
        ((0.1, 0.3), "no", "not-tested"),
        ((np.nan, np.nan), "not-tested", "yes"),
    ],
)
def test_a_model_at_chance_gets_no_finding_about_anatomy(auroc, accuracy, anatomy):
    found = pd.DataFrame(findings(study(auroc=auroc, one={})))
    assert found.answer.tolist() == [accuracy, "one", anatomy, "not-tested", "not-tested"]
    if accuracy == "not-tested":
        assert "accuracy was not measured" in found.details[2]
    else:
        assert "always answering 'sick' would give 69%" in found.details[0]


def test_a_structure_whose_hiding_raises_the_answer_is_needed():
    found = answer(study(fall=(-0.58, -0.26), good={}), "anatomy")
    assert (found["answer"], found["rule"]) == ("yes", "seen-and-needed")
    assert "raises the probability of the predicted class by 42.0" in found["details"]
    wide = answer(study(fall=(-0.3, 0.01), weak={"lead": 0}), "anatomy")
    assert wide["answer"] == "unclear"


def test_a_straying_map_rules_a_structure_out_only_with_a_narrow_interval():
    strays = {"outside_share": 0.6, "verdict": "no-evidence"}
    for high, words in ((0.33, "look only at the retina"), (0.05, "look at the disc")):
        facts = study(fall=(-0.02, 0.22), good=strays | {"activation_high": high})
        assert f"does not {words}" in answer(facts, "anatomy")["sentence"]


def test_a_lead_is_clear_only_if_its_interval_excludes_zero():
    sentence = answer(study(patients=30, good={"lead": 1.8 / 30**0.5}), "method")["sentence"]
    assert "Use good" in sentence and "clearly" not in sentence


def test_copies_of_a_skipped_method_stay_one_candidate():
    rows = study(a={"same_as": "skipped"}, b={"same_as": "skipped"}).table(RANKING, kind="method")
    assert rows.set_index("method").same_as.to_dict() == {"a": "", "b": "a"}


def test_what_other_areas_do_is_not_credited_to_the_structure():
    facts = study(fall=(-0.4, -0.25), weak={"lead": 0})
    facts.study.frames[OCCLUSION]["fall"] = -0.025
    found = answer(facts, "anatomy")
    assert found["answer"] == "unclear" and "raises" not in found["details"]
