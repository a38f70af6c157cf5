import pytest

from foveal import FovealError, how_to
from foveal.tasks.labels import check_class_names


def test_a_remedy_is_worded_for_python_only_within_the_block():
    with pytest.raises(FovealError, match="the label None"), how_to.advising_in_python():
        check_class_names(["normal", "#REF!"])
    with pytest.raises(FovealError, match="add it to the data set's leave_out"):
        check_class_names(["normal", "#REF!"])
