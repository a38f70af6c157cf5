"""What the report concludes from planted truths. The ratings are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_raters import long, scores

from foveal.rating.analysis.analyze import analyze
from foveal.rating.analysis.descriptive import COUNTS, SUMMARY
from foveal.rating.analysis.differences import PAIRWISE
from foveal.rating.analysis.long_table import checked_ratings
from foveal.rating.analysis.ranking import LEAVE_ONE_OUT, RANKING
from foveal.rating.analysis.settings import Settings
from foveal.rating.report.conclusions import conclusions
from foveal.rating.report.figures import rating_figures
from foveal.store.results import Results


def analyzed(frame, scale=(0, 4)):
    options = Settings(scale=scale, draws=100)
    results = Results(Path("nowhere"), options.model_dump(mode="json"), {})
    for table, rows in analyze(checked_ratings(frame, scale), options).items():
        results.add(table, rows)
    return results, conclusions(results)[0]


def planted(*means):
    return scores(np.random.default_rng(0), 12, 12, means, rater_sd=0.1, case_sd=0.1)


@pytest.mark.parametrize(
    ("means", "control", "words", "tone"),
    [
        ((3.5, 2, 1), "c", "Raters scored a higher than b.", "good"),
        ((2.6, 1, 3.8), "c", "control c to the best method, a", "bad"),
        ((3, 1, 3), "c", "a is not shown to be above the hidden control c", "mixed"),
        ((2.6, 3.8), "b", "control b to the best method, a", "bad"),
        ((1, -1), "", "not favorable: the mean of all scores for a is only", "bad"),
    ],
)
def test_the_headline_is_green_only_for_a_good_method_that_beats_the_controls(
    means, control, words, tone
):
    frame = long(planted(*means))
    _, found = analyzed(frame.assign(control=frame.method == control))
    assert words in found.headline and found.tone == tone


def test_the_middle_of_the_scale_decides_what_is_favorable():
    frame = long(planted(1.6, 0).clip(0, 3) + 1)
    assert analyzed(frame, (1, 5))[1].tone != "good"
    assert "add --scale 1 5" in analyzed(frame)[1].sentences[-1]


def test_a_headline_that_depends_on_an_unstated_scale_is_not_green():
    frame = long(planted(2.7, 1).clip(1, 4))
    results, found = analyzed(frame)
    assert found.tone == "mixed" and "state it with --scale" in found.headline
    results.settings["scale_is_known"] = True
    assert conclusions(results)[0].tone == "good"


def test_raters_who_stop_or_give_no_score_are_stated():
    cube = planted(3, 1)
    cube[:, 0], cube[:, 1, 4:], cube[1, 2] = np.nan, np.nan, np.nan
    results, found = analyzed(long(cube))
    assert results.table(COUNTS)[["n_raters", "n_missing"]].to_numpy().tolist() == [[11, 16 + 12]]
    said = " ".join(found.gaps)
    assert "Of 12 raters, 1 gave no score" in said and "were of 2 raters" in said
    assert "Friedman's test left out 1 rater who" in said and "of the 112 scores" in said


def test_methods_that_share_no_case_are_not_ranked():
    frame = long(planted(0.5, 3.5))
    results, found = analyzed(frame.assign(case=frame.case + frame.method))
    assert "cannot be compared" in found.headline
    assert "lead" not in " ".join([found.headline, *found.sentences])
    assert results.table(RANKING).chance_first.isna().all()
    assert set(results.table(LEAVE_ONE_OUT).best) == {""}


def test_where_a_method_lacks_the_hard_cases_all_parts_show_the_shared_ones():
    cube = planted(2.6, 3.6)
    cube[0, :, :6], cube[1, :, :6] = np.nan, 1
    results, found = analyzed(long(cube))
    expected = [cube[1, :, 6:].mean(), cube[0, :, 6:].mean()]
    assert found.headline.startswith("Raters scored b higher than a. Only shared cases")
    assert f"b {expected[0]:.2f}" in found.sentences[0]
    assert found.means.summary["mean"].tolist() == pytest.approx(expected)
    assert results.table(PAIRWISE)[["mean_a", "mean_b"]].iloc[0].tolist() == pytest.approx(expected)
    _, figure = next(rating_figures(results))
    assert figure.axes[0].collections[1].get_offsets()[:, 0].tolist() == pytest.approx(expected)


def test_a_single_score_does_not_make_a_leader():
    cube = planted(3, 1.5, 4)
    cube[2], cube[2, 0, 0], cube[0, 0, 0] = np.nan, 4, 2
    results, found = analyzed(long(cube))
    assert found.headline == (
        "Raters scored a higher than b. a could not be tested against c (4.00), and its mean "
        "(3.19) is no higher. Not ranked, with too few scores: c."
    )
    assert results.table(RANKING).method.tolist() == ["a", "b"]


def test_where_each_method_loses_to_another_none_leads():
    cube = np.full((3, 6, 12), np.nan)
    for method in range(3):
        cases = slice(4 * method, 4 * method + 4)
        cube[method, :, cases], cube[(method + 1) % 3, :, cases] = 4, 1
    _, found = analyzed(long(cube + np.random.default_rng(0).integers(-1, 1, cube.shape)))
    assert "no single method is ahead" in found.headline and not found.means.comparable


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_stated_leader_has_the_higher_mean_on_the_shared_cases(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 8, size=2)
    cube = scores(rng, *shape, rng.uniform(1, 3, 3), missing=rng.choice([0, 0.15, 0.4]))
    cube = (cube + rng.integers(-2, 3, shape[1])).clip(0, 4)  # some cases are hard
    cube[rng.integers(3), :, rng.random(shape[1]) < 0.3] = np.nan
    results, found = analyzed(frame := long(cube))
    wide = frame.pivot(index=["rater", "case"], columns="method", values="rating")
    ranked = results.table(SUMMARY).query("ranked").method
    for leader in ranked:
        if f"{leader} leads" in found.headline or f"scored {leader} higher" in found.headline:
            assert leader == ranked.iloc[0]
            assert all((wide[leader] - wide[other]).mean() >= 0 for other in ranked)
            assert (
                results.table(PAIRWISE, method_a=leader).query("method_b in @ranked").difference
                >= -1e-9
            ).all()
            shown = found.means.summary.set_index("method")["mean"]
            assert not found.means.comparable or shown[leader] == shown.max()
    assert pd.Series([found.headline, *found.sentences]).str.contains("nan|–").sum() == 0
