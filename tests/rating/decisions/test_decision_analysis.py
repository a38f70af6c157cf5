"""`foveal.analyze_decisions` on published studies, and on synthetic readers."""

import numpy as np
import pandas as pd
import pytest
from simulated_readers import decisions
from statsmodels.stats.multitest import multipletests

import foveal


def analyzed(frame, **options):
    return foveal.analyze_decisions(frame, **options).tables


def answers(frame, **options):
    return analyzed(frame, **options)["conclusions"].set_index("question")


def said(tables, topic):
    return " ".join(tables["remarks"].query("topic == @topic").sentence)


def test_van_dykes_study_gives_the_published_figures(real_data):
    tables = analyzed(pd.read_csv(real_data / "statistics/van_dyke_1993.csv"))
    row = tables["comparisons"].iloc[0]
    assert (row.measure, row.arm_a, row.arm_b) == ("auroc", "1", "2")
    assert tables["performance"].value.round(6).tolist() == [0.897037, 0.940837]
    found = row[["statistic", "p", "difference", "low", "high"]].astype(float).round(6)
    assert found.tolist() == [4.456319, 0.051666, -0.043800, -0.087959, 0.000359]
    assert round(row.df, 5) == 15.25967
    # Nothing says which arm is the baseline, so nothing is said about advice.
    assert tables["conclusions"].answer.tolist() == ["unclear", *["not-tested"] * 3]


def test_djoumessis_arms_have_their_own_cases(real_data):
    frame = pd.read_csv(real_data / "statistics/djoumessi_2025.csv")
    tables = analyzed(frame)
    rows = tables["comparisons"].query("measure == 'accuracy'")
    assert set(rows.shared_cases) == {"none"} and tables["switches"].empty
    right = frame.assign(right=1.0 * (frame.decision == frame.truth))
    a, b = (
        right[right.arm == arm].pivot(index="case", columns="rater", values="right")
        for arm in ("advice", "unaided")
    )
    # The jackknife runs over the 120 cases of both arms, and Cov3 is zero.
    cov2 = (
        sum(one.cov().to_numpy()[~np.eye(6, dtype=bool)].mean() for one in (a, b)) / 59 * 119 / 120
    )
    change = a.mean() - b.mean()
    assert rows.statistic.iloc[0] == pytest.approx(change.mean() ** 2 / (change.var() / 6 + cov2))
    assert rows.p_holm.to_numpy() == pytest.approx(multipletests(rows.p, method="holm")[1])
    assert tables["conclusions"].answer.tolist() == ["yes", "unclear", "unclear"]
    assert tables["arms"].wrong_advice.tolist() == [0.25] * 3


def test_every_measure_and_count_is_that_of_a_plain_tally():
    frame = decisions(trust=(0.5, 0.3), map_skill=0.2)
    tables, frame["right"] = analyzed(frame), frame.decision == frame.truth
    values = tables["performance"].set_index(["measure", "arm"]).value
    misled, ill = frame.advice != frame.truth, frame.truth == "glaucoma"
    parts = {"accuracy": frame, "sensitivity": frame[ill], "specificity": frame[~ill]}
    parts |= {"accuracy_right_advice": frame[~misled], "accuracy_wrong_advice": frame[misled]}
    for measure, rows in parts.items():
        assert dict(values[measure]) == pytest.approx(dict(rows.groupby("arm").right.mean()))
    wide = frame[misled].pivot(index=["rater", "case"], columns="arm", values="right")
    row = tables["switches"].query("before == 'unaided' and after == 'advice'").iloc[1]
    assert (row.advice, row.n_disagreed) == ("wrong", wide.unaided.sum())
    assert row.n_switched == (wide.unaided & ~wide.advice).sum() > 0 == row.n_left
    arms, unaided = tables["arms"].set_index("arm"), frame[frame.arm == "unaided"]
    assert arms.seconds["unaided"] == unaided.seconds.median()
    assert arms.confidence_wrong["unaided"] == pytest.approx(
        unaided.confidence[~unaided.right].mean()
    )
    levels = tables["confidence"].query("arm == 'unaided'")
    assert levels.accuracy.tolist() == unaided.groupby("confidence").right.mean().tolist()
    assert "wrong on 20% of the cases" in said(tables, "model's mistakes")


def test_the_order_of_rows_and_hidden_advice_change_nothing():
    frame = decisions()
    hidden = frame.assign(advice=frame.advice.mask(frame.arm == "unaided"))
    plain, other = analyzed(frame), analyzed(hidden.sample(frac=1, random_state=0))
    for name, rows in plain.items():
        pd.testing.assert_frame_equal(rows, other[name])


def test_a_helpful_map_a_harmful_one_and_followed_advice_are_found():
    frame = decisions(8, 100, trust=(0.7, 0), map_skill=0.4)
    assert answers(frame).answer[["map", "wrong-advice"]].tolist() == ["yes", "yes"]
    swapped = answers(frame, advice_arm="advice-and-map", map_arm="advice").loc["map"]
    assert (swapped.answer, swapped.rule) == ("no", "loss") and "lower" in swapped.headline


def test_no_difference_shown_is_not_no_difference():
    small = answers(decisions(5, 40, trust=(0.3, 0.3))).loc["map"]
    assert small.answer == "unclear" and "does not show that there is no effect" in small.certainty
    assert "readers and" in small.next_step
    large = answers(decisions(8, 160, trust=(0.5, 0.02))).loc["map"]
    assert (large.answer, large.rule) == ("no", "negligible")
    same = answers(decisions(trust=(0.5, 0))).loc["map"]
    assert (same.answer, same.rule) == ("unclear", "no-test")


def test_a_gain_from_skipping_hard_cases_is_not_called_a_gain():
    frame = decisions(trust=(0.5, 0.05))
    skipped = (
        (frame.arm == "advice-and-map") & (frame.decision != frame.truth) & (frame.index % 4 > 0)
    )
    frame.loc[skipped, ["decision", "score", "cannot_assess"]] = "", np.nan, True
    tables = analyzed(frame)
    assert tables["comparisons"].query("measure == 'accuracy'").p_holm.iloc[2] < 0.001
    assert tables["conclusions"].rule[1] == "declined" and said(tables, "missing answers")
    assert tables["arms"].n_cannot_assess.tolist() == [0, 0, skipped.sum()]


def test_with_three_classes_a_mistake_need_not_follow_the_advice():
    frame = decisions(trust=(0, 0)).drop(columns=["score", "positive"])
    frame.loc[frame.case == "1.png", "truth"] = "drusen"
    aided = (frame.arm != "unaided") & (frame.advice != frame.truth) & (frame.rater < "r4")
    frame.loc[aided & (frame.case != "1.png"), "decision"] = "drusen"
    tables = analyzed(frame)
    changes = tables["comparisons"].groupby("measure").difference.first()
    assert changes["accuracy_wrong_advice"] < 0 and changes["follows_wrong_advice"] < 0
    assert "sensitivity" not in changes and "No class" in said(tables, "positive class")
    found = analyzed(frame, positive="glaucoma")["performance"].query("measure == 'specificity'")
    others = frame[(frame.arm == "advice") & (frame.truth != "glaucoma")]
    assert found.value.iloc[1] == pytest.approx((others.decision != "glaucoma").mean())


def test_readers_who_lack_an_arm_are_named_and_own_readers_get_their_own_test():
    frame = decisions().query("arm != 'advice-and-map'")
    row = analyzed(frame.query("rater != 'r0' or arm == 'unaided'"))["comparisons"].iloc[0]
    without = analyzed(frame.query("rater != 'r0'"))["comparisons"].iloc[0]
    assert (row.p, row.value_b, row.n_raters) == (without.p, without.value_b, 5)
    assert "r0" in row.note and row.shared_raters == "some"
    apart = frame[(frame.rater < "r3") == (frame.arm == "advice")]
    row = analyzed(apart)["comparisons"].iloc[0]
    means = (apart.decision == apart.truth).groupby(apart.arm).mean()
    assert row.difference == pytest.approx(means["advice"] - means["unaided"])
    assert row.shared_raters == "none" and 0 < row.p < 1 and "only 3 readers" in row.note


@pytest.mark.parametrize(
    ("query", "measure", "reason"),
    [
        ("rater == 'r0'", "accuracy", "needs 2 readers"),
        ("truth == 'glaucoma'", "auroc", "cases of both classes"),
        ("truth == 'glaucoma'", "specificity", "no decision on such a case"),
        ("truth == advice", "follows_wrong_advice", "no decision on such a case"),
        ("case in ['0.png', '1.png']", "accuracy", "needs 5 cases"),
    ],
)
def test_what_cannot_be_tested_is_empty_and_says_why(query, measure, reason):
    rows = analyzed(decisions().query(query))["comparisons"].query("measure == @measure")
    assert len(rows) == 3 and rows[["low", "high", "statistic", "df", "p"]].isna().all(axis=None)
    assert rows.note.str.contains(reason).all()


def test_arms_with_unlike_cases_get_a_warning():
    frame = decisions()
    tables = analyzed(frame[(frame.arm == "unaided") | (frame.advice == frame.truth)])
    assert "20% in 'unaided', 0% in 'advice'" in said(tables, "unlike cases")
    assert tables["comparisons"].shared_cases[0] == "some"


def test_arms_with_other_names_need_their_roles_named():
    frame = decisions().replace({"arm": {"unaided": 3, "advice": 10, "advice-and-map": 2}})
    tables = analyzed(frame)
    assert tables["arms"].arm.tolist() == ["2", "3", "10"] and "--baseline" in said(tables, "arms")
    assert set(tables["conclusions"].answer[1:]) == {"not-tested"}
    named = analyzed(frame, baseline=3, advice_arm=10, map_arm=2)
    assert named["conclusions"].equals(analyzed(decisions())["conclusions"])
    with pytest.raises(foveal.FovealError, match="has no arm '4'"):
        analyzed(frame, baseline=4)


def test_the_positive_class_is_known_or_stated_or_asked_for():
    frame = decisions().drop(columns="positive")
    assert "'glaucoma', which Foveal guessed" in said(analyzed(frame), "positive class")
    frame = frame.replace({"normal": "a", "glaucoma": "b"})
    with pytest.raises(foveal.FovealError, match="in Python, positive="):
        analyzed(frame)
    with pytest.raises(foveal.FovealError, match="scores are lower where readers decided for 'a'"):
        analyzed(frame, positive="a")
    with pytest.raises(foveal.FovealError, match="clearly lower on cases of 'a'"):
        analyzed(frame.drop(columns="decision"), positive="a")
    assert (analyzed(frame.drop(columns="decision"), positive="b")["performance"].value > 0.6).all()
    with pytest.raises(foveal.FovealError, match="column 'positive' says 'glaucoma'"):
        analyzed(decisions(), positive="normal")


def test_a_confidence_in_the_column_score_is_noticed():
    frame = decisions()
    unsigned = frame.score.abs() + (frame.decision == "glaucoma") / 2
    tables = analyzed(frame.assign(score=unsigned))
    assert "rename the column" in said(tables, "scores")
    assert "auroc" not in set(tables["performance"].measure)
    with pytest.raises(foveal.FovealError, match="rename the column"):
        analyzed(frame.assign(score=unsigned), measure="auroc")


def test_what_would_quietly_change_a_number_gets_a_warning():
    frame = decisions(24, 10).query("arm != 'advice-and-map'")
    assert "warning" not in set(analyzed(frame)["remarks"].kind)
    frame = frame[(frame.rater != "r1") | (frame.case == "0.png")].copy()
    frame.loc[0, "score"], frame.loc[[1, 2], "decision"] = np.nan, ""
    frame.loc[frame.arm == "unaided", "advice"] = "normal"  # meant as "no advice"
    tables = analyzed(frame)
    assert "r1 answered only 1." in said(tables, "uneven work")
    assert "no decision in 2 rows" in said(tables, "half answers")
    assert "no score in 1 row." in said(tables, "half answers")
    assert "On 5 cases, the advice differs between the arms" in said(tables, "advice")


def test_cases_whose_advice_differs_between_arms_are_not_in_the_results_on_advice():
    frame = decisions()
    odd = frame.assign(advice=frame.advice.mask(frame.arm == "unaided", "normal"))
    found, expected = (
        analyzed(rows)["comparisons"].query("measure == 'follows_wrong_advice'").difference.tolist()
        for rows in (odd, frame[frame.advice == "normal"])
    )
    assert found == pytest.approx(expected)


def test_an_arm_with_its_own_easier_cases_is_no_gain():
    frame = decisions(8, 400, trust=(0.9, 0)).query("arm != 'unaided'")
    number, misled = frame.case.str[:-4].astype(int), frame.advice != frame.truth
    own = (number < 200) == (frame.arm == "advice")
    found = analyzed(frame[own & ~(misled & (frame.arm != "advice"))])
    assert found["comparisons"].p[0] < 0.001
    assert found["conclusions"].set_index("question").rule["map"] == "unlike"


def test_two_readers_need_a_smaller_p():
    rules = {}
    for seed in range(12):
        found = analyzed(decisions(2, 60, map_skill=0.5, seed=seed).query("arm != 'unaided'"))
        rules[found["comparisons"].p[0]] = found["conclusions"].set_index("question").rule["map"]
    assert {rule for p, rule in rules.items() if 0.01 < p < 0.05} == {"few"}
    assert {rule for p, rule in rules.items() if p < 0.01} == {"gain"}


def test_skipped_pages_cannot_make_a_gain():
    frame = decisions(6, 100)
    is_skipped = (frame.arm == "advice-and-map") & (frame.decision != frame.truth)
    found = foveal.analyze_decisions(frame[~(is_skipped & (frame.index % 3 > 0))]).tables
    assert found["arms"].n_missing.tolist() == [0, 0, (is_skipped & (frame.index % 3 > 0)).sum()]
    of_map = found["conclusions"].set_index("question").loc["map"]
    assert (of_map.answer, of_map.rule) == ("unclear", "skipped")


def test_an_arm_with_only_easy_cases_is_no_gain_and_arms_with_own_pages_lack_nothing():
    frame = decisions(8, 100)
    right = (frame.decision == frame.truth).groupby(frame.case).mean()
    kept = (frame.arm != "advice-and-map") | frame.case.isin(right.nlargest(30).index)
    found = foveal.analyze_decisions(frame[kept]).tables
    assert found["arms"].n_missing.tolist() == [0, 0, 8 * 70]
    assert found["conclusions"].set_index("question").rule["map"] == "skipped"
    in_half = frame.case.isin(right.index[::2])
    split = frame[(frame.arm == "unaided") | ((frame.arm == "advice") == in_half)]
    assert not foveal.analyze_decisions(split).tables["arms"].n_missing.any()


def test_a_reader_who_dropped_out_is_named_and_changes_nothing():
    frame = decisions(5, 100)
    late = frame.drop_duplicates("arm").assign(rater="Late")
    whole, found = (foveal.analyze_decisions(f).tables for f in (frame, pd.concat([frame, late])))
    pd.testing.assert_frame_equal(whole["comparisons"], found["comparisons"])
    assert "in each arm: Late." in " ".join(found["remarks"].sentence)
