"""A model's outputs may be in any order, and its grades must not take that by chance."""

import pytest

from foveal import FovealError
from foveal.api.labels import read_labels, task_section


def grades_of(classes, labels=None, width=None, grades=()):
    labels, width = labels or classes, width or len(classes)
    read = read_labels(labels, "ordinal", classes, len(labels), width)
    return task_section("ordinal", read, width, grades)["grades"]


@pytest.mark.parametrize(
    "grades",
    [
        ["No_DR", "Mild", "Moderate", "Severe", "Proliferate_DR"],
        ["None", "mild NPDR", "severe non-proliferative", "very severe NPDR", "PDR"],
        ["normal", "early AMD", "intermediate AMD", "late AMD"],
        ["stage-1", "stage-2", "stage-10"],
        ["2_no_dr", "0_mild", "1_moderate"],
    ],
)
def test_words_and_numbers_give_the_order(grades):
    assert grades_of(sorted(grades)) == grades_of(grades[::-1]) == grades_of(grades) == grades


def test_an_order_that_someone_chose_is_kept():
    assert grades_of(names := ["normal", "dry", "wet"]) == names
    assert grades_of(names := ["thin", "thick", "swollen"], width=2) == names


@pytest.mark.parametrize(
    ("classes", "others"),
    [
        (["dry", "normal", "wet"], {}),
        (["healthy", "pre-plus", "wild"], {}),
        (["wet", "dry", "normal"], {}),
        (["normal", "severe", "mild", "scarred"], {}),
        (["mild", "none", "severe"], {"labels": [0, 1, 2]}),
        (["mild", "none", "severe"], {"width": 2}),
    ],
)
def test_an_unsure_order_is_asked_for(classes, others):
    with pytest.raises(FovealError, match="may not be in the order of the grades"):
        grades_of(classes, **others)
    assert grades_of(classes, **others, grades=classes[::-1]) == classes[::-1]
