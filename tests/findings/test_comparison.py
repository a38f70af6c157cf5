"""Which of two models is better. The folders hold synthetic predictions, and no model runs."""

import json
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted_scores import FOUR, TWO, four_classes, predicted, two_classes
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import foveal
from foveal.errors import FovealError
from foveal.evidence.design.tables import PREDICTIONS, SPLITS
from foveal.evidence.performance.metrics import CLASSIFICATION
from foveal.evidence.robustness.tables import ROBUSTNESS
from foveal.evidence.stored import DATASETS, EVALUATIONS, StoredStudy
from foveal.findings.comparison.leader import Standings
from foveal.findings.decide import FINDINGS
from foveal.findings.mailing.study import MailedStudy
from foveal.store.pictures import PICTURE_INDEX
from foveal.store.tables import Tables
from foveal.tasks import Classes, Multilabel, Ordinal, Regression

ROOT = Path(__file__).parents[2]
GOOD, POOR = two_classes(60, 3, each=2), two_classes(60, 0.5, each=2, seed=1)


def filled(table, rows):
    """Give the columns that a test does not need any value of their type."""
    blank = {"text": "", "integer": 0, "number": np.nan, "flag": False}
    needed = (c for c in table.columns.values() if not (c.optional or c.is_pattern))
    rows = pd.DataFrame(rows)
    return rows.assign(**{c.name: blank[c.type] for c in needed if c.name not in rows})


def folder(root, models, task=TWO, *, prefix="", shortcut="no", fragile=()):
    """Write a folder for {model: {data set: rows}}. Every set but the first is external."""
    tables, index = Tables(), []

    def add(table, rows):
        tables.add(table, filled(table, rows))

    for model, sets in (models if isinstance(models, dict) else {"net": {"home": models}}).items():
        for place, (dataset, rows) in enumerate(sets.items()):
            keys = {"model": model, "dataset": dataset}
            digests = f"{place}-" + rows.image
            rows = rows.assign(**keys, image=f"{prefix}secret" + rows.image + ".png")
            rows = rows.assign(patient=dataset + rows.patient)
            index.append(rows[["dataset", "image"]].assign(file_sha256=digests))
            add(PREDICTIONS, rows)
            add(SPLITS, rows[["model", "dataset", "image", "patient", "label"]])
            role = {"role": "external" if place else "internal", "n": len(rows)}
            add(EVALUATIONS, [keys | role | {"positive": task.positive}])
            add(DATASETS, [{"dataset": dataset, "n_without_patient": 0} | role])
            answer = {"question": "shortcut", "answer": shortcut, "headline": ""}
            add(FINDINGS, [keys | answer])
            for change in fragile:
                cost = {"change": change, "low": change - 0.02, "high": change + 0.02}
                add(ROBUSTNESS, [keys | cost | {"edit": "blur", "verdict": "fragile"}])
            if "p_sick" in rows and rows.label.nunique() > 1:
                auroc = roc_auc_score(rows.label == "sick", rows.p_sick)
                add(CLASSIFICATION, [keys | {"class": "all", "metric": "auroc", "value": auroc}])
    (root / "tables").mkdir(parents=True)
    tables.write(tables.frames, root / "tables")
    PICTURE_INDEX.write(filled(PICTURE_INDEX, pd.concat(index).drop_duplicates()), root)
    names = list(tables.table(EVALUATIONS).model.unique())
    own = {"task": task.stored(), "datasets": [], "backbone": "resnet18", "checkpoint": None}
    settings = {"models": [{"name": name} | own for name in names], "datasets": []}
    run = {"format": "foveal-results", "format_version": 1, "complete": True, "versions": {}}
    run |= {"settings": settings | {"synthetic": True, "title": ""}}
    (root / "run.json").write_text(json.dumps(run | {"pictures": dict.fromkeys(names, ".")}))
    return root


@pytest.fixture
def compared(tmp_path):
    def compare(a, b, task=TWO, task_b=None, of_a=(), **of_b):
        root = tmp_path / str(len(list(tmp_path.iterdir())))
        first = folder(root / "a", a, task, **dict(of_a))
        return foveal.compare(first, folder(root / "b", b, task_b or task, **of_b))

    return compare


def main(comparison):
    return comparison.tables["differences"].query("decides").iloc[0]


def words(comparison):
    return " ".join(repr(comparison).split())


def standings(root):
    return Standings(MailedStudy(StoredStudy.open(root)))


def auroc(rows):
    return roc_auc_score(rows.label == "sick", rows.p_sick)


def test_the_difference_is_scikit_learns_and_turns_with_the_order(compared):
    ahead, behind = compared(GOOD, POOR), compared(POOR, GOOD)
    assert (ahead.better, behind.better, ahead.warnings) == ("a", "b", [])
    assert main(ahead).difference == pytest.approx(auroc(GOOD) - auroc(POOR))
    assert (main(ahead).low, main(ahead).high) == pytest.approx(
        (-main(behind).high, -main(behind).low)
    )
    assert "On home, B (net) is better" in words(behind)
    same = compared(GOOD, GOOD)
    assert same.better is None and same.tables["disagreements"].empty


@pytest.mark.parametrize("patients", [12, 200])
def test_two_perfect_models_may_differ_on_patients_that_were_not_seen(compared, patients):
    found = compared(two_classes(patients, 12), two_classes(patients, 12, seed=1))
    rows = found.tables["differences"].set_index("metric")
    unseen = binomtest(0, patients // 2).proportion_ci().high
    assert rows.high[["sensitivity", "auroc"]].tolist() == pytest.approx([unseen, unseen / 2])
    assert (rows.low == -rows.high).all() and (rows.high > 0).all() and found.better is None


def test_other_names_another_order_of_classes_and_lacking_ids_change_nothing(compared):
    other = POOR.replace({"sick": "Sick"}).rename(columns={"p_sick": "p_Sick"})
    other = other.assign(patient=other.image).sample(frac=1, random_state=0)
    task = Classes(("Sick", "normal"), "Sick")
    found = compared(GOOD, {"net": {"elsewhere": other}}, task_b=task, prefix="x/")
    expected = compared(GOOD, POOR).tables["differences"]
    pd.testing.assert_frame_equal(found.tables["differences"], expected)


def test_patients_are_joined_if_either_folder_joins_them(compared):
    fours = (POOR.index // 4).astype(str)
    assert main(compared(GOOD, POOR.assign(patient=fours))).n_patients == 30
    assert main(compared(GOOD.assign(patient=GOOD.image), POOR)).n_patients == 60


def test_only_shared_images_count_and_the_rest_is_counted(compared):
    found = compared(GOOD[:100], POOR[10:])
    assert main(found).difference == pytest.approx(auroc(GOOD[10:100]) - auroc(POOR[10:100]))
    assert "same 90 labeled images" in words(found)
    assert "10 of A (net), and 20 of B (net)" in words(found)


def test_without_digests_the_names_match_and_it_says_so(tmp_path):
    a, b = folder(tmp_path / "a", GOOD), folder(tmp_path / "b", {"net": {"other": POOR}})
    (b / "index.csv").unlink()
    found = foveal.compare(a, b)
    assert main(found).n == 120 and "matched by their names" in words(found)


@pytest.mark.parametrize(
    ("other", "task", "cause"),
    [
        (POOR.assign(image="x" + POOR.image), TWO, "no labeled image in common"),
        (POOR.assign(label=["sick", *POOR.label[1:]]), TWO, "disagree for 1 of the 120"),
        (POOR.assign(label=""), TWO, "no predictions for labeled images"),
        (POOR.drop(columns=TWO.columns), TWO, "lacks the model's scores"),
        (four_classes(40), FOUR, "tell different labels apart"),
        (POOR.assign(label="1", predicted="2"), Regression(("age",)), "same --task"),
    ],
)
def test_what_cannot_be_compared_stops_with_its_cause(compared, other, task, cause):
    with pytest.raises(FovealError, match=cause):
        compared(GOOD, other, task_b=task)


@pytest.mark.parametrize("rows", [np.arange(18), np.r_[0:16, 16:120:4]], ids=["all", "class"])
def test_too_few_patients_give_no_winner(compared, rows):
    reverse = GOOD.assign(p_sick=GOOD.p_normal, p_normal=GOOD.p_sick)
    found = compared(GOOD.iloc[rows], reverse.iloc[rows])
    assert main(found).difference > 0.9 and found.better is None and "too few" in words(found)


def test_a_winner_whose_threshold_fails_at_another_clinic_gets_a_warning(compared):
    a = {"net": {"home": GOOD, "away": two_classes(60, 3, shift=-30, each=2)}}
    found = compared(a, {"net": {"home": POOR, "away": GOOD}})
    said = "At its own threshold, A (net) has a lower balanced accuracy than B (net) on away."
    assert (found.better, found.warnings) == ("a", [said])


def test_the_internal_set_decides_and_all_that_speaks_against_the_winner_is_said(compared):
    a = {"net": {"home": GOOD[:80], "away": POOR}}
    b = {"net": {"home": POOR[:80], "away": GOOD}}
    found = compared(a, b, of_a={"shortcut": "yes", "fragile": [-0.2]}, fragile=[-0.1])
    assert (found.better, found.dataset) == ("a", "home")
    outside, shortcut, fragile = found.warnings
    assert "loses on external data: on away" in outside and "shortcut" in shortcut
    assert "more fragile than B (net) on pictures that are slightly blurred" in fragile
    alone = compared(GOOD, POOR, of_a={"fragile": [-0.1]}).warnings
    assert alone == ["A (net) is fragile on pictures that are slightly blurred."]
    assert "The data set home decides" in words(found)
    assert not compared(GOOD, POOR, of_a={"fragile": [-0.1]}, fragile=[-0.1]).warnings
    assert not compared(GOOD, POOR, shortcut="yes", fragile=[-0.1]).warnings
    shifted = compared(GOOD.assign(predicted="normal"), two_classes(60, 1.2, each=2, seed=1))
    assert "own threshold" in shifted.warnings[0]


def test_grades_findings_and_numbers(compared):
    rng, truth = np.random.default_rng(0), np.arange(80) % 4
    guesses = [truth + spread * rng.normal(size=80) for spread in (0.3, 2)]
    task = Ordinal(tuple("0123"), grades=tuple("0123"))
    a, b = (
        predicted(task, truth.astype(str), expit(z[:, None] - [0.5, 1.5, 2.5])) for z in guesses
    )
    kappas = [cohen_kappa_score(x.label, x.predicted, weights="quadratic") for x in (a, b)]
    found = compared(a, b, task)
    assert found.better == "a" and main(found).difference == pytest.approx(kappas[0] - kappas[1])

    task = Regression(("age",))
    a, b = (predicted(task, truth.astype(str), np.c_[z, -z]) for z in guesses)
    found, (first, second) = compared(b, a, task), np.corrcoef(guesses, truth)[2, :2]
    assert found.better == "b" and main(found).difference == pytest.approx(second - first, abs=1e-3)
    assert "B (net) is nearer on" in words(found)

    has = np.c_[truth % 2, truth // 2]
    good, poor = (expit(has - 0.5 + spread * rng.normal(size=has.shape)) for spread in (0.3, 2))
    task, turned = (Multilabel(names, findings=names) for names in (("x", "y"), ("y", "x")))
    a = predicted(task, task.predict(has), good)
    found = compared(
        a, predicted(turned, turned.predict(has[:, ::-1]), poor[:, ::-1]), task, turned
    )
    expected = roc_auc_score(has, good) - roc_auc_score(has, poor)
    assert found.better == "a" and main(found).difference == pytest.approx(expected)
    assert len(found.tables["disagreements"]) == ((good > 0.5) != (poor > 0.5)).any(axis=1).sum()


def test_disagreements_have_case_numbers_and_only_the_tables_name_images(compared, tmp_path):
    found = compared(GOOD, POOR)
    rows, differ = found.tables["disagreements"], GOOD.predicted != POOR.predicted
    assert set(rows.image_a) == set("secret" + GOOD.image[differ] + ".png")
    assert (rows.right == "a").sum() == (differ & (GOOD.predicted == GOOD.label)).sum()
    names = sorted("secret" + GOOD.image + ".png")
    assert [names[case - 1] for case in rows.case_a] == list(rows.image_a)
    for shown in repr(found), found._repr_html_():
        assert "secret" not in shown and str(tmp_path) not in shown and "synthetic" in shown


def test_within_a_study_the_number_of_pairs_counts(tmp_path):
    near = two_classes(60, 1.0, each=2, seed=1)
    models = {"one": {"home": two_classes(60, 1.6, each=2)}, "two": {"home": near}}
    two = folder(tmp_path / "two", models)
    many = folder(tmp_path / "many", models | {name: {"home": near} for name in "cdef"})
    found = foveal.compare(two)
    assert 0.05 / 15 < main(found).p < 0.05 and found.better == "a"
    assert foveal.compare(two, model_b="one").better == "b"
    assert foveal.compare(many, model_a="one", model_b="two").better is None
    assert "one is better" in standings(two).leads[0]
    assert "neither one nor two" in standings(many).leads[0]
    among_many = main(foveal.compare(many, model_a="one", model_b="two"))
    assert among_many.p == pytest.approx(15 * main(found).p) and among_many.low < 0
    for root, winner in (two, "one"), (many, "neither"):
        (*_, gap, p, better), *_ = next(standings(root).views()).rows
        assert better.text == winner
        assert (float(p.text) > 0.05) == gap.small.startswith("−") == (winner == "neither")
    with pytest.raises(FovealError, match="Name one or two with --model-b"):
        foveal.compare(folder(tmp_path / "alone", GOOD), two)
    with pytest.raises(FovealError, match="only one model"):
        foveal.compare(tmp_path / "alone")
    itself = foveal.compare(tmp_path / "alone", tmp_path / "alone")
    assert itself.better is None and main(itself).difference == 0


def test_the_first_screen_names_the_best_of_three_with_its_warnings(tmp_path):
    models = {"one": {"home": POOR, "away": GOOD}, "two": {"home": GOOD, "away": POOR}}
    models["three"] = {"home": POOR, "away": POOR}
    first, warning = standings(folder(tmp_path, models)).leads
    assert first.startswith("On home, two is better") and first.endswith("also beats three.")
    assert warning.startswith("Warning: two loses on external data")


def test_the_first_screen_names_the_models_that_it_cannot_compare(tmp_path):
    models = {"one": {"home": GOOD}, "two": {"home": POOR}}
    models |= {"far": {"away": POOR}, "off": {"away": GOOD}}
    home, away, apart = standings(folder(tmp_path, models)).leads
    assert home.startswith("On home, one is better") and away.startswith("On away, off is better")
    assert apart == (
        "one was not compared with off or far, because they were tested on different images."
    )


def test_two_equal_models_seldom_get_a_winner():
    benchmark, rng = runpy.run_path(ROOT / "benchmarks/compare.py"), np.random.default_rng(0)
    runs = (benchmark["two_classes"](rng, 20, 10, 1.0) for _ in range(100))
    assert sum(benchmark["has_winner"](run)[0] for run in runs) <= 6


def test_the_command_reads_earlier_releases_without_torch(tmp_path):
    for name in "v1", "v2":
        zipfile.ZipFile(ROOT / f"tests/stored/{name}.zip").extractall(tmp_path / name)
    code = "import sys; from foveal.cli.app import app; app(standalone_mode=False); "
    code += "assert 'torch' not in sys.modules"
    line = [sys.executable, "-c", code, "compare", "v1/results", "v2/results", "--out", "out"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "too few to tell" in done.stdout, done.stderr
    a, b = (
        pd.read_csv(tmp_path / name / "results/tables/predictions.csv") for name in ("v1", "v2")
    )
    found = pd.read_csv(tmp_path / "out/differences.csv").iloc[0]
    assert (found.a, found.b, found.n) == pytest.approx((auroc(a), auroc(b), 8))
