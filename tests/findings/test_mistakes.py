"""The confidence and the severity by which the explorer sorts its cases."""

import numpy as np
import pandas as pd
import pytest

from foveal.findings.explorer.mistakes import with_mistakes
from foveal.tasks import Classes, Multilabel, Ordinal, Regression

AB, GRADES, NAN = ("a", "b"), ("0", "1", "2"), np.nan


@pytest.mark.parametrize(
    ("task", "labels", "chances", "confidence", "severity"),
    [
        (Classes(AB), ["a", "a"], [[0.7, 0.3], [0.2, 0.8]], [0.7, 0.8], [NAN, 0.8]),
        (Ordinal(grades=GRADES), ["1", "0"], [[0.9, 0.4], [0.9, 0.7]], [0.6, 0.7], [NAN, 2]),
        (Multilabel(AB, findings=AB), ["a", "b"], [[0.9, 0.2], [0.6, 0.1]], [0.8, 0.6], [NAN, 0.9]),
        (Regression(spread=10), ["2", "2"], [[0.3, -0.3], [0.8, -0.8]], [NAN, NAN], [1, 6]),
    ],
)
def test_the_second_row_is_the_mistake(task, labels, chances, confidence, severity):
    rows = pd.DataFrame(chances, columns=task.columns)
    found = with_mistakes(task, rows.assign(label=labels, predicted=task.predict(rows.to_numpy())))
    assert found.mistake.tolist() == [False, True]
    np.testing.assert_allclose([found.confidence, found.severity], [confidence, severity])
