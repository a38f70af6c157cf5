# ruff: noqa: RUF001
import pytest

from foveal import FovealError
from foveal.tasks.numbers import is_number, read_numbers


@pytest.mark.parametrize(
    "column",
    [
        {"1,234.5": 1234.5, "1,234": 1234, "987.25": 987.25},
        {"1.234,5": 1234.5, "1.234": 1234, "987,25": 987.25},
        {"1,234,567": 1234567, "2,500": 2500, "12,34,567": 1234567},
        {"1 234": 1234, "1\u202f234,5": 1234.5, "1’234.5": 1234.5, "-1 000": -1000},
        {"１２．５": 12.5, "－３": -3, "１，２３４．５": 1234.5},
        {"1,125": 1.125, "61,5": 61.5},
        {"1.125": 1.125, "2": 2},
        {"1.125": 1.125, "980.5": 980.5},
    ],
)
def test_a_column_shows_what_its_marks_mean(column):
    assert all(map(is_number, column)) and read_numbers(column) == column


@pytest.mark.parametrize(
    "column",
    [["1,250", "980"], ["1.250", "980"], ["1.250", "3,5"], ["1,250", "3,5", "1,000,000"]],
)
def test_a_mark_that_may_mean_either_is_refused_and_both_remedies_work(column):
    with pytest.raises(FovealError, match=r"as 1250, .* or as 1\.2500"):
        read_numbers(column)
    for written, value in (("1250", 1250), ("1.2500", 1.25)):
        assert read_numbers([written, *column[1:]])[written] == value


@pytest.mark.parametrize("text", ["1,2,3", "12 34", "1.234.5", "1,234,5", "120/80", "1.2.2020"])
def test_other_rows_of_digits_are_no_numbers(text):
    assert not is_number(text)
