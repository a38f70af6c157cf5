"""The margin test in rounds. All margins and images here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from builders import run, tiny_study, write_dataset
from scipy import stats

from foveal.evidence.margin.evidence import Margin
from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.patients import in_proportion
from foveal.evidence.margin.stopping import in_rounds, looks
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_sample import IMAGE_CONTROLS

PLANNED = pd.DataFrame({"patient": range(100), "round": np.repeat([0, 1, 2], [24, 24, 52])})


def in_planted_rounds(ruled_out=(), same_as=None, **means):
    """Return the test, its rows of `margin.csv`, and all margins. Each round has these means."""
    means = means | dict.fromkeys(IMAGE_CONTROLS, -9) | {"center": 0}
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(100, len(means))), columns=list(means))
    noise -= noise.groupby(PLANNED["round"]).transform("mean")
    wide = (noise + pd.Series(means)).add(5 * PLANNED["round"], axis=0)
    wide = wide.assign(**{copy: wide[first] for copy, first in (same_as or {}).items()})
    rows = wide.reset_index(names="row").melt("row", var_name="method", value_name="margin")
    compared = ComparedMethods(list(wide), IMAGE_CONTROLS, 0, 0, same_as or {})

    def measure(images, keys):
        return rows[rows["row"].isin(images) & rows.method.isin(keys)]

    found = in_rounds(PLANNED, [(PLANNED, ruled_out)], compared, measure)
    assert not found.duplicated(["row", "method"]).any()
    test = MarginTest(found.assign(patient=found["row"]), compared, looks(PLANNED))
    return test, pd.DataFrame(test.summary()).set_index("method"), wide


@pytest.mark.parametrize(
    ("how", "counts", "faithful"),
    [
        ({"a": 4, "b": 0.3}, [24, 24, 24], ["a"]),
        ({"a": 4, "b": 3.6}, [24, 24, 24], ["a", "b"]),
        ({"a": 4, "b": 3.9}, [48, 48, 24], ["a", "b"]),
        ({"a": 0.45, "b": -0.6}, [100, 24, 100], ["a"]),
        ({"a": 4, "b": 0.45, "ruled_out": {"a"}}, [24, 100, 100], ["a", "b"]),
        ({"a": 0.45, "same_as": {"b": "a"}}, [100, 100, 100], ["a", "b"]),
        ({"a": -3, "b": -2}, [24, 24, 24], []),
    ],
)
def test_only_maps_that_can_change_the_advice_go_on(how, counts, faithful):
    found = in_planted_rounds(**how)[1]
    assert found.n_patients[["a", "b", "center", "random"]].tolist() == [*counts, 24]
    assert (found.stopped == (found.n_patients < 100)).all()
    assert found.index[found.faithful].tolist() == faithful


def test_without_a_winner_the_test_goes_on_until_it_can_say_no():
    test, found, _ = in_planted_rounds(a=-0.4, b=-3)
    assert found.n_patients["a"] > 24 and test.lead("a", "center").high < 0.1


def test_p_values_and_intervals_pay_for_each_look():
    test, _, wide = in_planted_rounds(a=0.45, b=-0.6)
    for key, count, share in (("a", 100, 0.92), ("b", 24, 0.04)):
        pairs, lead = (wide[key][:count], wide.center[:count]), test.lead(key, "center")
        p = stats.ttest_rel(*pairs, alternative="greater").pvalue
        interval = stats.ttest_rel(*pairs).confidence_interval(1 - 0.05 * share)
        assert (lead.p, lead.low, lead.high) == pytest.approx((min(1, p / share), *interval))


def test_margins_stay_comparable_though_later_patients_differ():
    _, found, wide = in_planted_rounds(a=0.45, b=-0.6)
    assert found.margin.to_dict() == pytest.approx(wide.mean().to_dict())


def test_each_round_has_the_classes_in_their_shares():
    labels = pd.Series(["rare", "usual"] * 25 + ["usual"] * 50)
    assert (labels[in_proportion(labels, 0)[:24]] == "rare").sum() == 6


def test_a_study_stops_across_its_folds_and_a_setting_tests_all(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=32, per_patient=1)
    trust = {"sample": 10, "known_answer": False, "swaps": 0}
    margins = []
    for stop in True, False:
        study = tiny_study(manifest, trust=trust | {"stop_early": stop}, report=False)
        margins.append((results := run(study, tmp_path / "out")).table("margin_images"))
        _, caption = Margin().main_figure(results.study, *margins[-1][["model", "dataset"]].iloc[0])
        assert ("widened where the test ended early" in caption) == stop
    early, full = margins
    assert set(full.groupby("method").size()) == {32} and early.fold.nunique() == 2
    assert early.groupby("method").size().min() == 24
    both = early.merge(full, on=["fold", "image", "method"])
    assert len(both) == len(early) and np.allclose(both.margin_x, both.margin_y, atol=1e-4)
