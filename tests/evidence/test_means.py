import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from foveal.evidence.means import ComparedMethods, by_patient

COMPARED = ComparedMethods(list("abcde"), ["e"], 10, 0, same_as={"b": "a", "c": "a"})


@given(st.lists(st.tuples(st.sampled_from("cab"), st.integers(0, 3), st.none() | st.floats(-9, 9))))
def test_the_means_by_patient_are_those_of_pandas(cells):
    rows = pd.DataFrame(cells, columns=["patient", "row", "x"]).astype({"x": float})
    expected = rows.groupby(["patient", "row"]).x.mean().groupby("patient").mean()
    found = by_patient(rows, ["x"]).x
    assert list(found.index) == list(expected.index)
    assert found.tolist() == pytest.approx(expected.tolist(), nan_ok=True)


def test_holm_counts_identical_maps_once_and_controls_never():
    first, other = multipletests([0.011, 0.04], method="holm")[1]
    found = COMPARED.corrected("abcde", [0.01, 0.011, 0.01, 0.04, 0.001])
    assert found == pytest.approx([first, first, first, other, np.nan], nan_ok=True)


def test_twins_count_once_where_the_first_of_them_was_not_tested():
    assert COMPARED.corrected("dcb", [0.04, 0.01, 0.01]) == pytest.approx([0.04, 0.02, 0.02])


@pytest.mark.parametrize("methods", ["", "e", "ee"])
def test_without_a_real_method_nothing_is_corrected(methods):
    found = COMPARED.corrected(methods, [0.5] * len(methods))
    assert len(found) == len(methods) and np.isnan(found).all()
