"""The recommended method of a study with several models."""

from pathlib import Path

import pandas as pd
import pytest

from foveal import FovealError
from foveal.api.results import Audit
from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import FINDINGS
from foveal.findings.ranking import RANKING


def audit(**of_second):
    """The first model is advised grad-cam, and the second layer-cam."""
    study = StoredStudy(Path("nowhere"), {"models": [{"name": "a"}, {"name": "b"}]}, {})
    rows = [("a", "grad-cam", "use"), ("b", "layer-cam", "use")]
    rows += [("b", "grad-cam", advice) for advice in of_second.values()]
    ranking = pd.DataFrame(rows, columns=["model", "method", "advice"]).assign(dataset="d")
    used = ranking.query("advice == 'use'").rename(columns={"method": "answer"})
    study.frames[RANKING] = ranking
    study.frames[FINDINGS] = used.assign(question="method", rule="recommended")
    return Audit(study)


@pytest.mark.parametrize("advice", ["as-good", "behind", "too-few"])
def test_the_first_models_method_holds_while_nothing_speaks_against_it(advice):
    assert audit(advice=advice).recommended == "grad-cam"


@pytest.mark.parametrize("of_second", [{"advice": "avoid"}, {"advice": "no-gain"}, {}])
def test_a_method_that_fails_for_another_model_is_not_recommended(of_second):
    found = audit(**of_second)
    with pytest.raises(FovealError, match="grad-cam suits a on d, but not b on d"):
        _ = found.recommended
    own = found.tables["ranking"].query("advice == 'use'")
    assert own.method.tolist() == ["grad-cam", "layer-cam"]
