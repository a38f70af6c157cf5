import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal import FovealError
from foveal.data.cohort.linking import linked_groups
from foveal.data.folds.stratified import Population


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_parts_cover_everything_keep_patients_whole_and_hold_every_class(seed, parts):
    rng = np.random.default_rng(seed)
    patients = np.arange(3 * parts + 4).repeat(rng.integers(1, 12, 3 * parts + 4))
    labels, rows = patients % 3, np.arange(len(patients))
    divided = Population(labels, patients, labels).divide(rows, parts, seed)
    assert sorted(np.concatenate(divided)) == list(rows)
    assert sum(len(set(patients[part])) for part in divided) == len(set(patients))
    assert all(set(labels[part]) == {0, 1, 2} for part in divided)


def test_parts_have_the_same_mix():
    labels, rows = np.arange(90) < 30, np.arange(90)
    divided = Population(labels, rows, labels).divide(rows, 3, 0)
    assert [(labels[part].sum(), len(part)) for part in divided] == [(10, 30)] * 3


def test_a_class_with_too_few_patients_is_named():
    labels, patients = np.array(list("aaabbbb")), np.array([0, 0, 1, 2, 3, 4, 5])
    with pytest.raises(FovealError, match="'a' has 2 patient"):
        Population(labels, patients, labels).divide(np.arange(7), 3, 0)


def test_a_shared_file_links_two_patients():
    groups = linked_groups(["p", "p", "q", "q", "r"], ["1", "2", "2", "3", "4"])
    assert len(set(groups[:4])) == 1
    assert groups[4] != groups[0]


@given(st.integers(0, 10_000), st.integers(2, 30), st.sampled_from([0.05, 0.1, 0.2, 0.3, 0.5]))
def test_the_validation_share_is_near_the_asked_one_however_rare_a_class(seed, rare, share):
    rng = np.random.default_rng(seed)
    patients = np.arange(120).repeat(rng.integers(1, 3, 120))
    labels, rows = np.where(patients < rare, 2, patients % 2), np.arange(len(patients))
    rest, held = Population(labels, patients, labels).hold_out(rows, share, seed)
    assert len(set(patients[rest])) + len(set(patients[held])) == 120
    assert set(labels[rest]) == set(labels[held]) == {0, 1, 2}
    assert len(set(patients[held])) / 120 == pytest.approx(share, abs=0.02 + 0.3 * share)
