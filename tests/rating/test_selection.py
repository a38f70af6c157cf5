import pytest
from reader_studies import create


@pytest.mark.parametrize("wrong", [0, 4, 5])
def test_a_study_with_too_few_wrong_cases_says_so_when_it_is_created(wrong, tmp_path, capsys):
    create(tmp_path, "decide", "--positive", "CNV", "--cases", 12, wrong=range(wrong))
    said = capsys.readouterr().out
    assert (f"5 cases with wrong advice, and it has {wrong}" in said) == (wrong < 5)
    assert "only describe" not in said and "cannot test" not in said


def test_a_comparison_with_too_few_raters_says_so(tmp_path, capsys):
    create(tmp_path, "compare", "--cases", 4)
    assert "a test needs 4 raters and 4 cases, and it has 2 and 4" in capsys.readouterr().out
