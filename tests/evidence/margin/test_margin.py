import numpy as np
import pandas as pd
import pytest
import torch
from builders import noise
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from torch import nn

from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.measure import margins
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_batch import ImageProbe
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.removal import PixelOrder
from foveal.models.adapters import as_model
from foveal.stats.significance import size_for_power


@pytest.mark.parametrize(("outputs", "target"), [(1, 0), (1, 1), (2, 1), (4, 2)])
def test_the_margin_is_plain_algebra_in_four_passes_for_each_distinct_map(outputs, target):
    torch.manual_seed(0)
    model, image = nn.Sequential(nn.Flatten(), nn.Linear(1200, outputs)), 9 * noise(3, 20, 20)
    first, second = np.random.default_rng(0).random((2, 20, 20))
    with torch.no_grad():
        probe, passes = ImageProbe(as_model(model), image, target, 0, "blur"), []
        with model.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0]))):
            found = margins(probe, [first, second, first + 1e-6])

        def log_odds(kept):
            z = model(torch.where(torch.tensor(kept), image, probe.blank)[None])[0].double()
            p = (torch.cat([torch.zeros(1), z]) if outputs == 1 else z).softmax(0).numpy()
            return np.log(p[target] / np.delete(p, target).sum())

        for heatmap, margin in zip([first, second, first], found, strict=True):
            tops = [heatmap > np.quantile(heatmap, 1 - share) for share in (0.05, 0.15)]
            expected = np.mean([log_odds(top) - log_odds(~top) for top in tops])
            assert margin == pytest.approx(expected, abs=1e-4)
    assert sum(passes) == 8


@pytest.mark.parametrize("levels", [1, 3, 10**6])
def test_the_top_pixels_are_those_of_the_full_order_also_with_ties(levels):
    order, counts = PixelOrder(noise(3, 20, 30), 0), [0, 1, 30, 90, 599]
    heatmap = np.random.default_rng(0).integers(0, levels, (20, 30)).astype(np.float32)
    expected = order.ranks(heatmap) < torch.tensor(counts)[:, None, None]
    assert torch.equal(order.tops(heatmap, counts), expected)


def margin_test(wide, same_as=None):
    rows = wide.rename_axis("row").reset_index().melt("row", var_name="method", value_name="margin")
    compared = ComparedMethods(list(wide), IMAGE_CONTROLS, 100, 0, same_as or {})
    test = MarginTest(rows.assign(patient=rows["row"]), compared)
    return pd.DataFrame(test.summary()).set_index("method"), test


def drawn(patients, seed=0, **means):
    means = means | dict.fromkeys(IMAGE_CONTROLS, 0) | means
    values = np.random.default_rng(seed).normal(list(means.values()), 1, (patients, len(means)))
    return pd.DataFrame(values, columns=list(means))


def test_the_p_value_is_the_largest_of_four_with_holm_over_distinct_maps():
    wide = drawn(40, good=1.5, close=0.7, poor=0, brightness=0.5)
    found, test = margin_test(wide.assign(copy=wide.good), {"copy": "good"})
    methods = ["good", "close", "poor"]
    largest = [
        max(stats.ttest_rel(wide[m], wide[c], alternative="greater").pvalue for c in IMAGE_CONTROLS)
        for m in methods
    ]
    assert found.p_holm[methods].tolist() == pytest.approx(multipletests(largest, method="h")[1])
    assert found.index[found.faithful].tolist() == ["good", "copy"]
    assert found.unbeaten_controls[["good", "close", "center"]].tolist() == ["", "brightness", ""]
    lead = test.against_controls().set_index(["method", "control"]).loc["good", "edges"]
    interval = stats.ttest_rel(wide.good, wide.edges).confidence_interval()
    assert (lead.low, lead.high) == pytest.approx(interval)


@settings(max_examples=15)
@given(st.integers(1, 30), st.integers(0, 99), st.floats(0, 2))
def test_a_method_is_faithful_just_when_no_control_is_unbeaten(patients, seed, lead):
    found = margin_test(drawn(patients, seed, a=lead, b=lead / 2))[0].loc[["a", "b"]]
    assert (found.faithful == (found.unbeaten_controls == "")).all()
    assert patients >= 10 or not found.faithful.any()
    assert not (found.patients_needed <= patients).any()


def test_the_patients_needed_give_80_percent_power():
    values = stats.zscore(np.arange(20.0), ddof=1)[:, None] + 0.3
    expected = TTestPower().solve_power(0.3, alpha=0.01, power=0.8, alternative="larger")
    assert size_for_power(values, 0.01, 10, 5000) == np.ceil(expected)
    assert size_for_power(np.c_[values, values + 50], 0.01, 10, 5000) == np.ceil(expected)
    assert size_for_power(np.c_[values, values], 0.01, 10, 5000) > expected + 10
    assert np.isnan(size_for_power(np.c_[values, -values], 0.01, 10, 5000))
    assert np.isnan(size_for_power(values - 0.299, 0.01, 10, 5000))
