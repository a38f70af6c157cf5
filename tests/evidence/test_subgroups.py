from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import run, tiny_study, write_dataset
from sklearn import metrics

from foveal.data.cohort.subgroups import SubgroupSettings, subgroups
from foveal.data.records import Record
from foveal.errors import FovealError
from foveal.evidence.subgroups.measure import subgroup_tables
from foveal.stats.significance import holm
from foveal.tasks import Classes, Multilabel, Regression

BINARY = Classes(("normal", "sick"), "sick")


def grouped(cells, name="age", **settings):
    records = [Record("d", str(n), Path(), "", "", columns={name: c}) for n, c in enumerate(cells)]
    return subgroups(records, SubgroupSettings(**settings))


def predictions(sizes, separations, seed=0):
    """Two alike eyes for each patient. A group's AUROC grows with its separation."""
    rng, parts = np.random.default_rng(seed), []
    for name, size, separation in zip("abc", sizes, separations, strict=False):
        sick = np.repeat(np.arange(size) % 2, 2)
        noise = np.repeat(rng.normal(size=size), 2) + 0.2 * rng.normal(size=2 * size)
        p = 1 / (1 + np.exp(-(noise + separation * (sick - 0.5))))
        parts.append(
            pd.DataFrame({"p_sick": p, "p_normal": 1 - p, "level": name, "round": "1"}).assign(
                patient=[f"{name}{n // 2}" for n in range(2 * size)],
                label=np.where(sick, "sick", "normal"),
                predicted=np.where(p > 0.5, "sick", "normal"),
            )
        )
    return pd.concat(parts, ignore_index=True)


def tables(rows, task=BINARY, draws=200):
    return subgroup_tables(rows, rows.level.astype("category"), task, draws=draws, seed=0)


def test_each_groups_metrics_equal_scikit_learns():
    rows = predictions([40, 30, 12], [2, 1, 1])
    found = tables(rows)[0].set_index(["group", "metric"])
    for name, own in rows.groupby("level"):
        sick, called = own.label == "sick", own.predicted == "sick"
        expected = {
            "auroc": metrics.roc_auc_score(sick, own.p_sick),
            "sensitivity": metrics.recall_score(sick, called),
            "specificity": metrics.recall_score(~sick, ~called),
            "accuracy": metrics.accuracy_score(sick, called),
        }
        assert found.value[name].to_dict() == pytest.approx(expected)
    assert found.n_patients.groupby("group").first().tolist() == [40, 30, 12]


def test_a_planted_difference_is_found_and_a_small_group_is_not_compared():
    found, tests = tables(predictions([80, 80, 12], [3, 0, 0]))
    assert found.groupby("group").small.first().tolist() == [False, False, True]
    assert set(tests.group_a + tests.group_b) == {"ab"}
    auroc = tests.set_index("metric").loc["auroc"]
    assert auroc.p < 0.001
    assert auroc.low < 0.983 - 0.5 < auroc.high  # the normal's share under 3 / sqrt(2)


@pytest.mark.parametrize("separation", [1, 3])
def test_equal_groups_seldom_differ_though_each_patient_counts_twice(separation):
    trials = (tables(predictions([20, 40], [separation] * 2, seed))[1] for seed in range(100))
    assert np.mean([holm(tests.p).min() < 0.05 for tests in trials]) <= 0.08


def test_groups_are_compared_only_on_the_findings_that_both_have():
    rows = predictions([40, 40], [2, 2])
    rare = (rows.level == "a") & (rows.index % 8 < 4)
    flags = zip(rows.label == "sick", rare, strict=True)
    labels = ["; ".join(["common"] * a + ["rare"] * b) or "none" for a, b in flags]
    rows = rows.assign(label=labels, predicted="none", p_common=rows.p_sick, p_rare=0.3)
    tests = tables(rows, Multilabel(("common", "rare"), findings=("common", "rare")))[1]
    own = rows[rows.level == "a"]
    assert set(tests.over) == {"common"}
    assert tests.value_a[0] == pytest.approx(
        metrics.roc_auc_score(own.label.str.contains("common"), own.p_common)
    )


def test_a_regressors_groups_are_compared_by_their_error():
    rows = predictions([30, 30], [0, 0])
    error = np.where(rows.level == "a", 1, 3) * (1 + rows.p_sick)
    rows = rows.assign(label=rows.index.astype(str), predicted=(rows.index + error).astype(str))
    (test,) = tables(rows, Regression(("age",)))[1].itertuples()
    assert (test.metric, test.p < 0.001) == ("mae", True)
    assert test.difference == pytest.approx(error[:60].mean() - error[60:].mean())


def test_numbers_fall_into_three_bands_or_the_named_ones():
    ages = [*map(str, range(30, 60)), "", "n/a"]
    counts = grouped(ages)[0].age.value_counts(sort=False).to_dict()
    assert counts == {"under 40": 10, "40 to under 50": 10, "50 and over": 10, "unknown": 2}
    named = grouped(["49,5", "50", "80"], bands={"Age": [50]})[0]
    assert named.age.tolist() == ["under 50", "50 and over", "50 and over"]


def test_spellings_of_a_value_are_one_group():
    found = grouped(["Male", "male ", "Male", "Unknown"], "sex")[0]
    assert found.sex.tolist() == ["Male", "Male", "Male", "unknown"]


def test_only_a_named_column_can_stop_a_run():
    ages = [*map(str, range(30, 60)), ">89"]
    found, (note,) = grouped(ages)
    assert found.empty
    assert "'>89' is not a number" in note
    with pytest.raises(FovealError, match="'>89' is not a number"):
        grouped(ages, columns=["age"])
    with pytest.raises(FovealError, match="Did you mean 'age'"):
        grouped(ages, columns=["ages"])


def test_a_run_reports_subgroups_and_takes_in_a_changed_column(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=48, per_patient=1)
    table = pd.read_csv(manifest)
    for cameras in (["<x>", "<x>", "B", "B"], ["C", "C", "D", "D"]):
        table.assign(Camera=cameras * 12).to_csv(manifest, index=False)
        results = run(tiny_study(manifest), tmp_path / "out")
        assert set(results.table("subgroups").group) == set(cameras)
        assert len(results.table("subgroup_tests")) == 3
        assert "by camera" in " ".join(results.table("findings", question="accuracy").details)
        assert "<x>" not in (tmp_path / "out/report.html").read_text()


def test_numbered_sites_are_not_cut_into_bands():
    numbers = list(map(str, range(1, 13)))
    assert grouped(numbers, "site")[0].site.tolist() == numbers
    assert grouped(numbers, "room", bands={"room": []})[0].room.tolist() == numbers
