"""The cases of one patient are one sample. The answers are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_raters import long, scores
from simulated_readers import decisions

import foveal
from foveal.stats.readings import auroc_readings, mean_readings


def both_eyes(frame, heading="patient"):
    eyes = (frame.assign(case=frame.case + side, **{heading: "P" + frame.case}) for side in "LR")
    return pd.concat(eyes, ignore_index=True)


@pytest.mark.parametrize("heading", ["patient", "Hospital number"])
def test_a_second_eye_with_the_same_decisions_adds_no_certainty(heading):
    frame, columns = decisions(6, 40, trust=(0.5, 0.3)), ["difference", "low", "high", "df", "p"]
    one, two = (foveal.analyze_decisions(f).tables for f in (frame, both_eyes(frame, heading)))
    pd.testing.assert_frame_equal(one["comparisons"][columns], two["comparisons"][columns])
    assert two["decision_study"][["n_cases", "n_patients"]].to_numpy().tolist() == [[80, 40]]


def test_a_second_eye_with_the_same_ratings_adds_no_certainty():
    frame = long(scores(np.random.default_rng(0), 6, 8, (2.3, 2, 1.8)))
    one, two = (foveal.analyze_ratings(f, draws=100).tables for f in (frame, both_eyes(frame)))
    for table, column in ("pairwise", "p_reader_case"), ("omnibus", "p"), ("summary", "low"):
        assert two[table][column].tolist() == pytest.approx(one[table][column].tolist())
    assert two["agreement"].low.isna().all() and two["counts"].n_patients.item() == 8


@pytest.mark.parametrize("measure", ["mean", "auroc"])
def test_the_jackknife_is_that_of_leaving_out_each_patient(measure):
    rng = np.random.default_rng(0)
    patients = rng.permutation(np.repeat(range(10), [1, 2, 3, 1, 2, 4, 1, 2, 2, 2]))
    answers = np.where(rng.random((2, 3, 20)) < 0.1, np.nan, rng.integers(5, size=(2, 3, 20)))

    def readings(cube):
        return mean_readings(cube) if measure == "mean" else auroc_readings(cube, patients % 2 == 1)

    whole = replace(readings(answers), patients=patients)
    without = [readings(np.where(patients == one, np.nan, answers)).values for one in range(10)]
    moves = whole.values[..., None] - np.stack(without, axis=2)
    assert whole.deviations == pytest.approx(moves * np.sqrt(0.9))


def test_a_column_that_may_name_patients_is_asked_about():
    frame = both_eyes(decisions(4, 20), "record_id")
    with pytest.raises(
        foveal.FovealError, match=r"column 'record_id'.*make it the column 'patient'"
    ):
        foveal.analyze_decisions(frame)
    for mended, count in (
        (frame.rename(columns={"record_id": "patient"}), 20),
        (frame.drop(columns="record_id"), 40),
    ):
        assert foveal.analyze_decisions(mended).tables["decision_study"].n_patients.item() == count


def test_a_case_has_one_patient_and_participants_can_be_the_readers():
    frame = decisions(4, 20)
    found = foveal.analyze_decisions(frame.assign(participant=frame.rater, image_id=frame.case))
    assert found.tables["decision_study"].n_patients.item() == 20
    with pytest.raises(foveal.FovealError, match="row 80: the case has another patient"):
        foveal.analyze_decisions(frame.assign(patient=frame.case + frame.arm))
