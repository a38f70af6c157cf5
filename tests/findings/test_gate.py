"""Requirements that can fail a build."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from builders import command, for_paper, write_dataset
from PIL import Image
from planted_scores import FOUR, TWO, USUAL, four_classes, study, two_classes

import foveal
from foveal.evidence.by_patient.combine import combined
from foveal.evidence.by_patient.evidence import (
    PATIENT_CLASSIFICATION,
    PATIENT_PREDICTIONS,
    ByPatient,
)
from foveal.evidence.inputs import Evaluation
from foveal.evidence.performance.metrics import CLASSIFICATION, all_metrics
from foveal.evidence.performance.settings import AccuracySettings
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.decide import FINDINGS
from foveal.findings.facts import Facts
from foveal.findings.gate import (
    REQUIREMENTS,
    check_requirements,
    gate_text,
    passed,
    read_requirements,
    requirement_rows,
)
from foveal.findings.other_clinics import OtherClinics
from foveal.findings.questions.accuracy import Accuracy

#: Two models that read the size of the spot. One also needs the first clinic's brightness.
MODELS = """
import numpy as np

def sound(images):
    z = 200 * ((images.mean(3) > 0.6).mean((1, 2)) - 0.05)
    return np.c_[-z, z] / 2

def brittle(images):
    return sound(images) + [9, -9] * (np.median(images, (1, 2, 3)) < 0.2)[:, None]
"""
STUDY = """
bootstrap_draws = 100
report = false
datasets = [{ source = "home/manifest.csv" }, { source = "away/manifest.csv", role = "external" }]
model = { classes = ["normal", "sick"], size = 48, mean = 0, std = 1, channels = "rgb" }
heatmaps = { methods = ["occlusion"], controls = [], sample = 2 }
trust = { sample = 0 }
anatomy = { find = false }
require = { specificity = 0.6 }
"""


def gated(task, rows, require, **external):
    stored = study(task, rows, require=read_requirements(require), **external)
    answer = {"question": "shortcut", "answer": "no", "rule": "", "sentence": "", "details": ""}
    stored.add(FINDINGS, [answer | {"headline": "None.", "next_step": ""}], model="m", dataset="d")
    stored.add(REQUIREMENTS, requirement_rows(stored))
    return stored


def test_only_what_is_clearly_met_passes_and_the_rest_is_named():
    rows = two_classes(100, 2.5)
    assert passed(gated(TWO, rows, {"sensitivity": "70%", "brier": 0.2, "shortcut": False}))
    assert passed(gated(TWO, rows, {})) and not passed(gated(TWO, two_classes(8, 9), {}))
    asked = {"auroc": 0.8, "sensitivity": 0.85, "specificity": 0.99, "anatomy": "yes"}
    stored = gated(TWO, rows, asked | {"shortcut": "yes"})
    assert stored.table(REQUIREMENTS).met.tolist() == ["yes", "unclear", "no", "not-tested", "no"]
    text = gate_text(stored)
    assert not passed(stored) and "auroc" not in text and "would settle it" in text
    assert "Unclear: sensitivity=0.85" in text and "Failed: specificity=0.99" in text


def test_a_model_that_its_report_calls_inaccurate_never_passes():
    calls_all_sick = two_classes(100, 2.5, shift=20)
    for asked in {"sensitivity": 0.85}, {"shortcut": "no"}:
        stored = gated(TWO, calls_all_sick, asked)
        assert not passed(stored) and "require a lower balanced_accuracy" in gate_text(stored)
    assert passed(gated(TWO, calls_all_sick, {"sensitivity": 0.85, "balanced_accuracy": 0.4}))
    assert len(gated(TWO, calls_all_sick, {"specificity": 0.8}).table(REQUIREMENTS)) == 1


def test_a_predictive_value_counts_at_the_named_prevalence():
    rows = two_classes(300, 2.5)
    stored = study(TWO, rows, require={"ppv": 0.7, "npv": 0.98})
    assert [one["met"] for one in requirement_rows(stored)] == ["yes", "no"]
    stored.settings["accuracy"] = {"prevalence": 0.03}
    metrics = all_metrics(rows, TWO, AccuracySettings(prevalence=0.03), draws=100, seed=0)
    stored.frames[CLASSIFICATION] = metrics.assign(model="m", dataset="d")
    ppv, npv = requirement_rows(stored)
    called = (rows.predicted == "sick").groupby(rows.label).mean()
    by_bayes = 0.03 * called["sick"] / (0.03 * called["sick"] + 0.97 * called["normal"])
    assert (ppv["met"], npv["met"]) == ("no", "yes")
    assert f"PPV at the prevalence is {by_bayes:.0%}" in ppv["sentence"]


def test_a_predictive_value_that_another_threshold_would_reach_blames_the_threshold():
    rows = two_classes(100, 4, shift=18)
    stored = study(TWO, rows, require={"ppv": 0.1})
    stored.settings["accuracy"] = {"prevalence": 0.03}
    metrics = all_metrics(rows, TWO, AccuracySettings(prevalence=0.03), draws=100, seed=0)
    stored.frames[CLASSIFICATION] = metrics.assign(model="m", dataset="d")
    assert Accuracy(Facts(stored, "m", "d")).rule.name == "wrong-threshold"


def test_a_large_data_set_cannot_make_up_for_a_small_one_in_its_pool():
    large, small = two_classes(400, 5), two_classes(30, 2, shift=-20)
    pool = pd.concat([large, small.assign(patient="s" + small.patient)], ignore_index=True)
    stored = study(TWO, pool, require={"sensitivity": 0.8}, large=large, small=small)
    stored.frames[EVALUATIONS] = stored.table(EVALUATIONS).replace({"external": "part"})
    pooled, part = requirement_rows(stored)
    assert (pooled["met"], part["met"]) == ("yes", "no") and "On small alone" in part["sentence"]


def test_the_clinic_at_which_a_model_fails_is_named_first_among_many():
    rows = two_classes(40, 4)
    stored = study(TWO, rows, a=rows, b=rows, c=rows, e=two_classes(40, 4, shift=-40))
    answers = pd.DataFrame({"dataset": [*"dabce"], "answer": ["yes"] * 4 + ["no"]})
    stored.frames[FINDINGS] = answers.assign(model="m", question="accuracy")
    said = list(OtherClinics(stored).sentences())
    assert said[0].startswith("On e, no model is accurate enough. The results of m are clearly")
    assert said[3:] == ["For c, see the table."]


def test_a_sensitivity_holds_for_each_disease_unless_one_is_named():
    rows = four_classes(160).replace({"predicted": {"DME": "NORMAL"}})
    assert gated(FOUR, rows, {"sensitivity": 0.6}).table(REQUIREMENTS).met.tolist() == [
        *("yes", "no", "yes")
    ]
    assert passed(gated(FOUR, rows, {"sensitivity:cnv": 0.6}))


@pytest.mark.parametrize(
    ("require", "said"),
    [
        ({"sensitivty": 0.8}, "Did you mean 'sensitivity'"),
        ({"sensitivity": 85}, "such as 0.85"),
        ({"auroc": "yes"}, "such as 0.85"),
        ({"shortcut": 0.5}, "shortcut=no"),
        ({"kappa_quadratic": 0.5}, "these labels have no kappa_quadratic"),
        ({"sensitivity:sik": 0.5}, "Did you mean 'sick'"),
        ({"accuracy:sick": 0.5}, "Remove ':sick'"),
    ],
)
def test_a_wrong_requirement_is_refused(require, said):
    with pytest.raises(foveal.FovealError, match=said):
        check_requirements(read_requirements(require), TWO)


def test_a_collapse_on_the_external_set_fails_the_build(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("home", "away")):
        write_dataset(tmp_path / name, patients=24, per_patient=2 - seed, seed=seed)
    for path in (tmp_path / "away").glob("[0-9]*.png"):
        pixels = np.array(Image.open(path))
        Image.fromarray(np.where(pixels < 128, pixels // 3, pixels)).save(path)
    (tmp_path / "gated_models.py").write_text(MODELS)
    (tmp_path / "study.toml").write_text(STUDY)

    def run(name, *more):
        model = "--model", f"gated_models.py:{name}"
        return command("run", "study.toml", "--out", name, *model, "--prevalence", 0.05, *more)

    assert run("sound", "--require", "sensitivty=0.6") == 2 and not (tmp_path / "sound").exists()
    assert run("sound", "--require", "sensitivity=0.6") == 0
    assert foveal.open_results("sound").passed
    capsys.readouterr()
    assert run("brittle", "--require", "sensitivity=0.6") == 3
    said = capsys.readouterr().out.partition("Not passed.")[2]
    assert "Failed: sensitivity=0.6" in said and "on away" in said and "on home" not in said
    result = foveal.open_results("brittle")
    assert (
        not result.passed and "On away it is clearly worse" in result.tables["findings"].headline[0]
    )
    patients = pd.read_csv("brittle/tables/patient_predictions.csv").query("level == 'patient'")
    assert patients.groupby("dataset").n_images.sum().to_dict() == {"away": 24, "home": 48}
    methods = for_paper(tmp_path / "brittle").read_text()
    assert "specificity at least 0.6, sensitivity at least 0.6, AUROC at least 0.7" in methods


def test_a_model_that_misses_most_scans_of_a_volume_can_still_meet_a_requirement_by_patient():
    rows = two_classes(60, 5, each=4)
    shows_nothing = (rows.index % 4 > 0) & (rows.label == "sick")
    rows.loc[shows_nothing, ["predicted", "p_normal", "p_sick"]] = "normal", 0.999, 0.001
    require = {"sensitivity": 0.7, "Patient-Sensitivity": 0.7, "eye_auroc": 0.7}
    stored = study(TWO, rows, require=read_requirements(require))
    patients = combined(rows.assign(given_patient=rows.patient, eye=""), TWO, "max", 0)
    metrics = all_metrics(patients, TWO, USUAL, draws=200, seed=0)
    metrics = metrics.assign(fold_mean=np.nan, fold_low=np.nan, fold_high=np.nan, fold_se=np.nan)
    stored.add(PATIENT_CLASSIFICATION, metrics, model="m", dataset="d", level="patient")
    named = patients.drop(columns="given_patient")
    stored.add(PATIENT_PREDICTIONS, named, model="m", dataset="d", level="patient")
    stored.settings["accuracy"] = {"fit_threshold": True}
    image, patient, eye = requirement_rows(stored)
    assert f"at a threshold near {patients.threshold.median():.2g}." in patient["sentence"]
    assert (image["met"], patient["met"], eye["met"]) == ("no", "yes", "not-tested")
    assert "sensitivity by patient is" in patient["sentence"] and "column eye" in eye["sentence"]


@pytest.mark.parametrize(
    ("combine", "role", "shift", "metric"),
    [
        ("mean", "internal", -30, "sensitivity"),
        ("mean", "external", -30, "sensitivity"),
        ("max", "external", 30, "specificity"),
        ("max", "internal", 30, "specificity"),
    ],
)
def test_a_threshold_fitted_to_the_judged_set_counts_only_if_asked(combine, role, shift, metric):
    rows = two_classes(40, 3, shift * 0.6, each=2)
    assert rows.predicted.nunique() == 1
    for is_asked, met in (False, "no"), (True, "yes"):
        settings = AccuracySettings(combine=combine, fit_threshold=is_asked, specificity=())
        stored = study(TWO, rows, require={f"patient_{metric}": 0.6})
        stored.settings["accuracy"] = settings.model_dump()
        model = SimpleNamespace(task=TWO, seed=0, draws=50, options=lambda _, own=settings: own)
        model.images = pd.DataFrame({"given_patient": rows.patient, "eye": ""})
        model.evaluations = [Evaluation("m", "d", role, ["d"])]
        ByPatient().tabulate(SimpleNamespace(model=model, predictions=rows), stored)
        assert next(requirement_rows(stored))["met"] == met


def test_a_model_that_clearly_misses_most_of_the_disease_fails_unless_that_is_accepted():
    rows = two_classes(400, 4, shift=-10)
    assert "require a lower sensitivity" in gate_text(gated(TWO, rows, {"auroc": 0.8}))
    assert passed(gated(TWO, rows, {"sensitivity": 0.1}))
