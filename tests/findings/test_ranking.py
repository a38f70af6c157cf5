"""The advice and the findings, from planted tables. All numbers here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from planted_findings import answer, study

from foveal.evidence.margin.tables import MARGIN_PAIRS
from foveal.findings.decide import findings
from foveal.findings.ranking import RANKING, TESTS, ranking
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
    expected = "not-tested" if "patients" in design else expected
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


@pytest.mark.parametrize(
    ("other", "with_all", "if_stopped"),
    [
        ({"lead": 0.2}, "too-few", "dropped"),
        ({"lead": 2.9}, "as-good", "dropped"),
        ({"lead": 2.99, "spread": 0.1}, "as-good", "as-good"),
        ({"lead": 1}, "behind", "behind"),
        ({"lead": -1}, "avoid", "avoid"),
    ],
)
def test_a_stopped_method_is_not_called_as_good_or_short_of_patients(other, with_all, if_stopped):
    facts = study(best={"lead": 3, "spread": 0.1}, other=other)
    assert ranking(facts).advice[:2].tolist() == ["use", with_all]
    facts.study.frames[MARGIN_PAIRS]["stopped"] = True
    rows = ranking(facts)
    assert rows.advice[:2].tolist() == ["use", if_stopped] and rows.patients_needed.isna().all()


def test_the_best_sane_method_is_used_and_its_copy_is_no_second_candidate():
    methods = {"blind": {"lead": 9, "sanity": 0.9}, "far": {"lead": 1}, "near": {"lead": 2.9}}
    facts = study(**methods, best={"lead": 3}, copy={"lead": 3.001, "same_as": "best"})
    advice = facts.table(RANKING, kind="method").set_index("method").advice.to_dict()
    expected = {"best": "use", "copy": "as-good", "near": "as-good", "far": "behind"}
    assert advice == expected | {"blind": "avoid"}
    assert facts.table(RANKING, method="copy").reason.item() == "It draws the same maps as best."
    assert "As good: near.\nAvoid blind. With random" in answer(facts, "method")["details"]


def test_too_few_names_the_candidate_and_what_was_left_out():
    found = answer(study(counts=False, poor={"lead": 0.05}, better={"lead": 0.2}), "method")
    assert found["sentence"].startswith("better is the best candidate, but 40 patients are too few")
    assert "The known-answer test was left out. It is too costly." in found["details"]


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
def test_a_model_at_chance_gets_no_other_finding(auroc, accuracy, anatomy):
    found = pd.DataFrame(findings(study(auroc=auroc, one={}))).set_index("question")
    method = "one" if anatomy == "yes" else "not-tested"
    tested = {"accuracy": accuracy, "method": method, "anatomy": anatomy}
    assert found.answer.tolist() == [tested.get(name, "not-tested") for name in found.index]
    if accuracy == "not-tested":
        assert "accuracy was not measured" in found.details["anatomy"]
    else:
        assert "always answering 'sick' would give 69%" in found.details["accuracy"]


def test_a_lead_is_clear_only_if_its_interval_excludes_zero():
    sentence = answer(study(patients=30, good={"lead": 1.8 / 30**0.5}), "method")["sentence"]
    assert "Use good" in sentence and "clearly" not in sentence


def test_copies_of_a_skipped_method_stay_one_candidate():
    rows = study(a={"same_as": "skipped"}, b={"same_as": "skipped"}).table(RANKING, kind="method")
    assert rows.set_index("method").same_as.to_dict() == {"a": "", "b": "a"}


@pytest.mark.parametrize(
    ("tried", "step"),
    [
        (["grad-cam"], "try `mask-search` or `occlusion`."),
        (["occlusion"], "try `mask-search`."),
        (["occlusion", "mask-search"], "try a larger `budget` for `mask-search`."),
    ],
)
def test_a_method_that_has_failed_is_not_suggested(tried, step):
    facts = study(**{name: {"lead": -1} for name in tried})
    assert answer(facts, "method")["next_step"].endswith(step)
