import pytest

from foveal import FovealError
from foveal.config.study_file import load_study, resolve


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('datasets = [{ source = "a\\u0000" }]', "is not a valid path"),
        (f'datasets = [{{ source = "{"a" * 300}" }}]', "too long"),
        ("title = " + "[" * 2000, "nested too deeply"),
        ('title = "é"', "not UTF-8"),
    ],
    ids=range(4),
)
def test_a_study_file_that_cannot_be_read_is_refused(tmp_path, line, message):
    (tmp_path / "study.toml").write_text(line, "cp1252")
    with pytest.raises(FovealError, match=message):
        load_study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (
            {"model": {"threshold": "max"}},
            "models.1.threshold is 'max'. Input should be 'argmax' or 'youden', or a valid number.",
        ),
        (
            {"model": {"threshold": 50}},
            "models.1.threshold is 50. Input should be 'argmax' or 'youden', or less than 1.",
        ),
        (
            {"datasets": [{"source": "a", "own_patient_ids": "site"}]},
            "datasets.1.own_patient_ids is 'site'. Input should be a valid boolean, or 'per-site'.",
        ),
    ],
)
def test_a_setting_of_several_types_gets_one_message(tmp_path, written, message):
    with pytest.raises(FovealError) as raised:
        resolve({"datasets": [{"source": "a"}]} | written, tmp_path)
    assert str(raised.value) == message
