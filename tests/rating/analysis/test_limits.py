import numpy as np
import pytest
from simulated_raters import long
from simulated_readers import decisions

import foveal


def test_too_many_raters_or_methods_are_refused():
    with pytest.raises(foveal.FovealError, match="1,001 raters, and the limit is 1,000"):
        foveal.analyze_ratings(long(np.ones((1, 1001, 1))))
    with pytest.raises(foveal.FovealError, match="101 methods, and the limit is 100"):
        foveal.analyze_ratings(long(np.ones((101, 1, 1)), map("m{}".format, range(101))))


@pytest.mark.parametrize(
    ("columns", "count", "message"),
    [
        (["rater"], 1001, "1,001 raters, and the limit is 1,000"),
        (["arm"], 21, "21 arms, and the limit is 20"),
        (["truth", "decision", "advice"], 13, "13 classes .* the limit is 12"),
    ],
)
def test_too_many_readers_arms_or_classes_are_refused(columns, count, message):
    frame = decisions(1, count).query("arm == 'advice'")
    with pytest.raises(foveal.FovealError, match=message):
        foveal.analyze_decisions(frame.assign(**dict.fromkeys(columns, frame.case)))
