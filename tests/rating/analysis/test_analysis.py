import numpy as np
import pandas as pd
import pytest
from builders import command
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_studies import answer, create
from scipy import stats
from simulated_raters import long, paper_sized, scores

import foveal
from foveal.rating.database import Database
from foveal.rating.records import Answer


def tables(frame, **options):
    return foveal.analyze_ratings(frame, draws=200, **options).tables


def with_sum(total, count):
    """`count` whole scores that add up to `total`."""
    return total // count + (np.arange(count) < total % count)


def test_ratings_with_the_means_of_the_papers_table_4(real_data):
    means = pd.read_csv(real_data / "statistics/oct_paper_table4.csv").iloc[:, 2:4].to_numpy()
    cube = np.array([[with_sum(round(100 * mean), 100) for mean in row] for row in means])
    found = tables(long(cube))
    (pair,) = found["rater_correlation"].itertuples()
    assert (pair.kendall_tau, pair.spearman_rho) == pytest.approx((0.576, 0.755), abs=5e-4)
    assert (pair.p_kendall, pair.p_spearman) == pytest.approx((0.0088, 0.0045), abs=5e-5)
    assert "needs 4 raters" in found["omnibus"].note[1]


def test_ratings_with_the_means_of_the_papers_table_6(real_data):
    means = pd.read_csv(real_data / "statistics/oct_paper_table6.csv").iloc[:, 2:5].to_numpy()
    cube = np.array([[with_sum(round(21 * mean), 21) for mean in row] for row in means.T])
    assert tables(long(cube.transpose(0, 2, 1)))["summary"]["mean"].round(2).tolist() == [
        2.49,
        1.67,
        1.41,
    ]


def test_the_papers_tests_equal_scipy():
    frame = paper_sized()
    found, main = tables(frame), frame[frame.form == "main"]
    sums = main.pivot_table("rating", ["rater", "group"], "method", "sum")

    def row(name, query):
        return found[name].query(f"form == 'main' and {query}").iloc[0]

    assert row("omnibus", "test == 'friedman'").p == pytest.approx(
        stats.friedmanchisquare(*sums.T.to_numpy())[1]
    )
    by_group = [own.trast for _, own in sums.groupby("group")]
    assert row("group_tests", "method == 'trast'").p == pytest.approx(stats.kruskal(*by_group)[1])
    one_case = main[main.case == "c03"].pivot_table("rating", "method", "rater").to_numpy()
    assert row("case_tests", "case == 'c03'").p == pytest.approx(
        stats.friedmanchisquare(*one_case)[1]
    )
    dme = main[main.diagnosis == "DME"].pivot_table("rating", "method", "rater", "sum").to_numpy()
    assert row("diagnosis_omnibus", "diagnosis == 'DME'").p == pytest.approx(
        stats.friedmanchisquare(*dme)[1]
    )
    pair = tables(frame, wilcoxon="normal")["pairwise"].iloc[0]
    assert pair.p_wilcoxon == pytest.approx(
        stats.wilcoxon(sums[pair.method_a], sums[pair.method_b], method="approx")[1]
    )
    pooled, scored = (
        found["summary"].query("form == 'pooled'").iloc[0],
        frame.rating[frame.method == "trast"],
    )
    assert [pooled.n, pooled.favorable, pooled.unfavorable, pooled.q1] == pytest.approx(
        [290, (scored >= 3).mean(), (scored <= 1).mean(), scored.quantile(0.25)]
    )
    assert set(found["omnibus"].form) == {"main", "supplementary"}
    assert found["pairwise"].smallest_p_wilcoxon.iloc[-1] == 0.125
    assert found["extended"].n_raters.unique().tolist() == [4, 17]


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 999))
def test_row_order_and_names_change_no_number(seed):
    rng = np.random.default_rng(seed)
    cube = scores(rng, 6, 5, (2, 2, 2, 2), missing=rng.choice([0, 0.1, 0.4]))
    frame = long(cube, group=lambda rater, _: rater % 2, diagnosis=lambda _, case: case % 2)
    frame["control"] = frame.method == "d"
    old = {column: list(frame[column].unique()) for column in ("rater", "method")}
    names = {c: dict(zip(own, rng.permutation(own), strict=True)) for c, own in old.items()}
    changed = frame.assign(**{c: frame[c].map(new) for c, new in names.items()})
    first, second = tables(frame), tables(changed.sample(frac=1, random_state=seed))
    assert first.keys() == second.keys()
    for name, table in first.items():
        table = table.replace(names["rater"] | names["method"])
        if name == "rater_correlation":  # the two raters of a row come in the order of their names
            table[["rater_a", "rater_b"]] = np.sort(table[["rater_a", "rater_b"]])
        keys = [c for c in table.select_dtypes(exclude="number") if c not in ("note", "best")]
        a, b = (
            t.sort_values(keys, kind="stable").select_dtypes("number").to_numpy(float)
            for t in (table, second[name])
        )
        assert a == pytest.approx(b, nan_ok=True, abs=1e-9), name


@pytest.mark.parametrize("cases", [2, 3, 4, 5])
def test_an_interval_of_agreement_needs_four_cases_and_has_a_width(cases):
    cube = scores(np.random.default_rng(cases), 4, cases, np.linspace(0, 4, 11))
    cube[0] = np.arange(cases)  # all raters agree
    found = tables(long(cube))["agreement"]
    given = found.dropna(subset="low")
    assert given.empty == (cases < 4) and (found.note[found.low.isna()] != "").all()
    assert given.eval("-1 <= low <= value <= high <= 1 and low < high").all()


RANDOM = scores(np.random.default_rng(0), 5, 5)
APART = np.where(np.eye(5), RANDOM, np.nan)
AWKWARD = {
    "all equal": np.full((3, 5, 5), 2.0),
    "a constant gap": np.arange(3.0)[:, None, None] + np.zeros((5, 5)),
    "one rater": RANDOM[:, :1],
    "one case": RANDOM[..., :1],
    "one method": RANDOM[:1],
    "two methods": RANDOM[:2],
    "one rating": RANDOM[:1, :1, :1],
    "no shared case": APART,
    "a method without a score": RANDOM * [[[1]], [[1]], [[np.nan]]],
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_undefined_statistic_has_a_reason(name, tmp_path):
    frame = long(AWKWARD[name], group=lambda rater, _: np.minimum(rater, 1), diagnosis="CNV")
    for title, table in tables(frame).items():
        numbers = table.select_dtypes("number")
        if "omnibus" in title:  # each of its two tests has a column of its own
            numbers = numbers.drop(columns=["kendall_w", "df_error"])
        assert not np.isinf(numbers.to_numpy(float)).any()
        gaps = numbers.isna().any(axis=1)
        assert not gaps.any() or (table.note[gaps].str.len() > 10).all(), title
    frame.to_csv(tmp_path / "ratings.csv", index=False)
    assert (
        command("analyze", tmp_path / "ratings.csv", "--out", tmp_path / "out", "--draws", 100) == 0
    )
    page = (tmp_path / "out/report.html").read_text()
    assert ">nan" not in page and " nan" not in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r1,c1,A,2,", "row 4: r1 already rated A for case c1 in row 2"),
        ("r2,c1,a,5,", "row 4: rating is '5'"),
        ("r2,c1,a,2.5,", "row 4: rating is '2.5'"),
        ("r2,c1,a,high,", "row 4: rating is 'high'"),
        (",c1,a,2,", "row 4: rater is empty"),
        ("r1,c2,a,2,retina", "row 4: rater r1 has another group"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, capsys, line, message):
    text = f"rater,case,method,rating,group\nr1,c1,a,1,resident\nr1,c1,b,1,\n{line}\n"
    (tmp_path / "ratings.csv").write_text(text)
    assert command("analyze", tmp_path / "ratings.csv", "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.usefixtures("without_figures")
def test_files_as_people_save_them_give_the_same_tables(tmp_path):
    frame = long(scores(np.random.default_rng(0), 4, 4, missing=0.1))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    untidy = frame.rename(columns=str.upper)
    untidy.loc[0, ["RATER", "METHOD"]] = " R00", "A "
    text = untidy.to_csv(index=False, sep=";", decimal=",", na_rep="NA")
    (tmp_path / "untidy.csv").write_text(
        "Ratings\n\n" + text.replace("\n", "\n;;;;\n", 3), "utf-8-sig"
    )
    untidy.to_excel(tmp_path / "sheet.xlsx", index=False, startrow=2)
    for name in ("clean.csv", "untidy.csv", "sheet.xlsx"):
        assert (
            command("analyze", tmp_path / name, "--out", tmp_path / name[:5], "--draws", 200) == 0
        )
    for name, table in tables(frame).items():
        files = {
            (tmp_path / out / f"tables/{name}.csv").read_bytes()
            for out in ("clean", "untid", "sheet")
        }
        assert len(files) == 1 and len(pd.read_csv(tmp_path / f"clean/tables/{name}.csv")) == len(
            table
        )


def test_planted_controls_repeats_positions_and_declined_answers_are_found():
    rng = np.random.default_rng(0)
    frame = long(scores(rng, 12, 12, (2.5, 2.5, 0.5)))
    frame = frame.assign(control=frame.method == "c", position=rng.integers(1, 4, len(frame)))
    frame["rating"] = (frame.rating + (frame.position == 1)).clip(0, 4).astype(object)
    again = frame.head(10).assign(repeat=True)
    frame.loc[20:21, "rating"], frame.loc[22, "rating"] = "Cannot assess", None
    found = tables(pd.concat([frame.drop(index=23), again]))
    assert found["counts"][["n", "n_cannot_assess", "n_missing"]].to_numpy().tolist() == [
        [428, 2, 2]
    ]
    assert len(found["pairwise"]) == 1 and (found["controls"].p_reader_case_holm < 0.001).all()
    assert (found["repeats"].n[0], found["repeats"].same[0]) == (10, 1)
    assert found["layout"]["shift"].idxmax() == 0 and found["layout"].p[0] < 0.001
    assert found["ranking"].chance_first.sum() == pytest.approx(1)


def test_one_rater_can_carry_the_lead_and_tied_methods_share_first_place():
    cube = np.full((2, 5, 4), 2.0)
    assert tables(long(cube))["ranking"].chance_first.tolist() == [0.5, 0.5]
    cube[0, 0], cube[1, 1] = 4, 3
    assert tables(long(cube))["leave_one_out"].best.tolist() == ["b", "a", "a", "a", "a"]


@pytest.mark.usefixtures("without_figures")
def test_a_study_folder_and_its_export_give_the_same_tables(tmp_path):
    study = create(tmp_path, "compare", "--cases", 4, "--repeats", 1, raters=["-a", "b", "c", "d"])
    rng = np.random.default_rng(0)
    with Database(study) as database:
        for rater in range(4):
            for item in database.items_of(rater):
                given = [*rng.integers(5, size=2).tolist(), "cannot-assess" if rater else 1]
                database.save(rater, Answer(**answer(item, given)))
    assert command("rate", "export", study, "--out", tmp_path / "ratings.csv") == 0
    for source, out in ((study, "a"), (tmp_path / "ratings.csv", "b")):
        assert command("analyze", source, "--out", tmp_path / out, "--draws", 100) == 0
    for table in (tmp_path / "a/tables").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "b/tables" / table.name).read_bytes()
    assert pd.read_csv(tmp_path / "a/tables/counts.csv").n_cannot_assess.item() == 12


def test_a_method_gains_nothing_by_missing_the_hard_cases():
    cube = scores(np.random.default_rng(0), 21, 10, (3, 3.6), case_sd=0)
    cube[0, :, :5], cube[1, :, :5] = np.nan, 0
    found = tables(long(cube))
    assert found["summary"].method.tolist() == ["b", "a"]
    assert found["summary"]["mean"].is_monotonic_increasing
    assert found["pairwise"].difference[0] > 0 and found["pairwise"].rank_biserial[0] > 0
    assert found["ranking"].chance_first[0] > 0.9 and set(found["leave_one_out"].best) == {"b"}


def test_fixed_panels_are_called_confounded():
    frame = long(RANDOM).assign(position=lambda table: table.method.map("_abc".index))
    layout = tables(frame)["layout"]
    assert layout.p.isna().all() and layout.note.str.contains("cannot be told").all()


def test_a_table_without_rows_keeps_its_name_and_its_columns():
    found = tables(long(RANDOM[:1]).assign(control=True))
    assert found["pairwise"].empty and "p_wilcoxon_holm" in found["pairwise"]
    assert list(found["rater_correlation"])[:3] == ["form", "rater_a", "rater_b"]
    assert "ranking" not in found
