"""The verdicts and the finding, on planted effects. All numbers here are synthetic."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from foveal.edits.signs.sign import Sign
from foveal.errors import FovealError
from foveal.evidence.signs.effects import SignEffects
from foveal.evidence.signs.expected import Expectation
from foveal.evidence.signs.tables import SIGNS
from foveal.evidence.signs.verdict import Response
from foveal.evidence.stored import DATASETS, EVALUATIONS, StoredStudy
from foveal.findings.facts import Facts
from foveal.findings.questions.signs import RespondsToSigns
from foveal.tasks import Classes, Multilabel, Ordinal, Regression

GLAUCOMA = Classes(("glaucoma", "normal"), "glaucoma")
SCANS = Classes(("DME", "DRUSEN", "NORMAL"))
GRADES = Ordinal(tuple("012"), grades=tuple("012"))
BOTH, EDEMA = ("hemorrhages", "exudates"), ("fluid", "exudates")


def values(mean, spread=0.1, n=30, seed=0):
    return mean + spread * stats.zscore(np.random.default_rng(seed).normal(size=n), ddof=1)


@pytest.mark.parametrize(
    ("effect", "sham", "spread", "n", "verdict"),
    [
        (1, 0, 0.1, 30, "responds"),
        (1, 0.6, 0.1, 30, "responds"),
        (-1, 0, 0.1, 30, "opposite"),
        (0.1, 0, 0.1, 30, "no-response"),
        (0, -3, 0.1, 30, "no-response"),
        (1, 0.9, 0.1, 30, "unspecific"),
        (-1, -2, 0.1, 30, "unspecific"),
        (0.4, 0.25, 0.1, 30, "undetermined"),
        (1, 0, 3, 30, "undetermined"),
        (1, 0, 0.1, 9, "undetermined"),
    ],
)
def test_each_verdict(effect, sham, spread, n, verdict):
    shams = {"idle": np.zeros(n), "other": values(sham, spread, n, seed=1)}
    assert Response(values(effect, spread, n), shams).verdict == verdict


@pytest.mark.parametrize(("effect", "sham"), [(0.2, 0), (1, 0.8)])
def test_a_model_at_the_limit_seldom_responds(effect, sham):
    draws = np.random.default_rng(0).normal(size=(300, 2, 12)) * 0.5 + [[effect], [sham]]
    assert np.mean([Response(a, {"sham": b}).verdict == "responds" for a, b in draws]) <= 0.05


def test_the_patients_asked_for_settle_it_most_times():
    needed = int(Response(values(0.5, 1.2), {"idle": np.zeros(30)}).patients_needed)
    draws = np.random.default_rng(0).normal(0.5, 1.2, (100, needed))
    settled = [Response(one, {"idle": 0 * one}).verdict == "responds" for one in draws]
    assert 0.75 < np.mean(settled) < 0.97


@pytest.mark.parametrize(
    ("task", "column", "expected", "healthy"),
    [
        (GLAUCOMA, "", {"glaucoma": ("cup",)}, "normal"),
        (Classes(("NRG", "RG")), "", {"RG": ("cup",)}, "NRG"),
        (Classes(("0", "1")), "glaucoma", {"1": ("cup",)}, "0"),
        (Classes(("0", "1")), "no_glaucoma", {}, "0"),
        (Classes(("GON_Negative", "GON_Positive")), "", {"GON_Positive": ("cup",)}, "GON_Negative"),
        (Classes(("absent", "present")), "glaucoma", {"present": ("cup",)}, "absent"),
        (Classes(("DR", "Normal Fundus")), "", {"DR": BOTH}, "Normal Fundus"),
        (Multilabel(("No DR", "DR")), "", {"DR": BOTH}, "none"),
        (Classes(("DR", "No_DR")), "", {"DR": BOTH}, "No_DR"),
        (Classes(("No_DR", "Mild", "Proliferate_DR")), "", {"not No_DR": BOTH}, "No_DR"),
        (Classes(("non-proliferative DR", "PDR")), "", {}, ""),
        (
            Classes(("CNV", *SCANS.outputs)),
            "",
            {"DME": EDEMA, "DRUSEN": ("drusen",)},
            "NORMAL",
        ),
        (Classes(("normal", "sick")), "", {}, "normal"),
        (Classes(("ROP", "normal")), "", {}, "normal"),
        (GRADES, "", {"grade 1 or worse": BOTH}, "0"),
        (GRADES, "edema", {"grade 1 or worse": EDEMA}, "0"),
        (GRADES, "quality", {}, "0"),
        (Multilabel(("amd", "myopia")), "", {"amd": ("drusen",)}, "none"),
        (Regression(("vCDR",)), "vCDR", {"higher vCDR": ("cup",)}, ""),
        (Regression(("glaucoma_md",)), "glaucoma_md", {}, ""),
    ],
)
def test_the_labels_tell_the_signs_and_the_healthy_eyes(task, column, expected, healthy):
    found = Expectation(task, column, {})
    assert set(found.pairs) == {(sign, name) for name, own in expected.items() for sign in own}
    assert found.healthy == healthy


def test_named_signs_replace_the_usual_ones_and_a_misspelling_stops():
    assert Expectation(GRADES, "", {"2": ["cup"]}).pairs == {("cup", "grade 2 or worse"): "named"}
    for named, said in (({"glaucomma": ["cup"]}, "'glaucoma'"), ({"glaucoma": ["cups"]}, "'cup'")):
        with pytest.raises(FovealError, match=f"signs.expected.*{said}"):
            Expectation(GLAUCOMA, "", named).check(["cup"])


class Planted(Sign):
    amounts, draw = (0, 1), None

    def __init__(self, name):
        self.name, self.change = name, f"{name} is drawn"


def effects_of(name, planted, expectation, n, spread):
    scores = []
    for seed, target in enumerate(expectation.targets):
        effect, sham = planted.get(target, (0, 0))
        versions = {("", 0): 0, ("", 1): values(effect, spread, n, seed), ("blue", 1): sham}
        for (version, amount), own in versions.items():
            about = {"target": target, "sham": version, "amount": amount, "log_odds": own}
            scores.append(pd.DataFrame({"patient": range(n), **about}))
    scores = pd.concat(scores).assign(probability=lambda rows: expit(rows.log_odds))
    return SignEffects(Planted(name), scores, expectation)


@pytest.mark.parametrize(
    ("sign", "planted", "n", "is_certain"),
    [
        ("drusen", {"DRUSEN": (1, 0)}, 24, True),
        ("drusen", {"DRUSEN": (1, 0)}, 23, False),
        ("drusen", {"DRUSEN": (0.25, 0)}, 24, False),  # it responds, but only by the 95% interval
        ("drusen", {"DRUSEN": (1, 0), "DME": (1, 0)}, 24, False),  # which disease rises more?
        ("drusen", {"DRUSEN": (1, 0), "DME": (0.2, 0)}, 24, False),  # is it a wrong sign of DME?
        ("drusen", {}, 24, True),
    ],
)
def test_a_sign_ends_early_only_if_nothing_about_it_is_open(sign, planted, n, is_certain):
    assert effects_of(sign, planted, Expectation(SCANS, "", {}), n, 0.1).is_certain == is_certain


def finding(task, *, n=30, spread=0.1, available=30, named=None, **signs):
    """Each sign gives some targets an effect and a sham's effect. The untouched log-odds are 0."""
    settings = {"models": [{"name": "m", "task": task.stored()}], "anatomy": {}}
    study = StoredStudy(Path("nowhere"), settings, {})
    study.frames[DATASETS] = pd.DataFrame([{"dataset": "d", "n": n, "n_without_patient": 0}])
    study.frames[EVALUATIONS] = EVALUATIONS.empty()
    expectation = Expectation(task, "", named or {})
    for name, planted in signs.items():
        about = {"eyes": "healthy", "n_available": available, "n_left_out": 0}
        rows = [row | about for row in effects_of(name, planted, expectation, n, spread).rows()]
        study.add(SIGNS, rows, model="m", dataset="d")
    return RespondsToSigns(Facts(study, "m", "d")).finding()


def test_a_yes_is_in_a_clinicians_words():
    found = finding(GLAUCOMA, cup={"glaucoma": (1, 0)}, exudates={"glaucoma": (2, 0)})
    assert (found.answer, found.headline) == (
        "yes",
        "When cup is drawn, the probability of glaucoma rises in 30 of 30 healthy eyes, on average "
        "from 50% to 73%.",
    )
    assert "wrong sign too: glaucoma rises with exudates." in found.certainty
    assert "1.00 (95% interval 0.96 to 1.04)" in found.details  # 1 ± 2.045 * 0.1 / sqrt(30)
    assert "Foveal expects cup for glaucoma" in found.details


def test_a_sign_is_not_called_wrong_if_the_user_drew_it_or_left_it_off_a_list():
    raised = {"glaucoma": (1, 0)}
    own = finding(GLAUCOMA, cup=raised, pallor=raised)
    assert "Beyond the expected signs, glaucoma rises with pallor." in own.certainty
    listed = finding(GLAUCOMA, named={"glaucoma": ["pallor"]}, cup=raised, pallor=raised)
    assert "Beyond the expected signs, glaucoma rises with cup." in listed.certainty


def test_in_a_photograph_exudates_are_a_sign_of_edema_too():
    found = finding(Multilabel(("DR", "DME")), exudates={"DR": (2, 0), "DME": (3, 0)})
    assert found.answer == "yes"


FIRST = "grade 1 or worse"
SPOTS = {"exudates": {FIRST: (3, 2)}, "hemorrhages": {FIRST: (3, 4)}}
OWN = {"drusen": {"DRUSEN": (3, 0), "DME": (1, 0)}, "fluid": {"DME": (3, 0)}}


@pytest.mark.parametrize(
    ("task", "signs", "answer", "rule", "said"),
    [
        (GLAUCOMA, {"cup": {"glaucoma": (-1, 0)}}, "no", "opposite", "falls in 30 of 30"),
        (GLAUCOMA, {"cup": {"glaucoma": (1, 1)}}, "no", "unspecific", "100% as large"),
        (GLAUCOMA, {"cup": {"glaucoma": (0.2, 0.2)}}, "no", "unspecific", "about as much"),
        (GLAUCOMA, {"cup": {"glaucoma": (-0.2, 0)}}, "no", "no-response", "does little"),
        (GLAUCOMA, {"cup": {"glaucoma": (0.2, 0)}}, "unclear", "too-wide", "not clearly"),
        (GLAUCOMA, {"cup": {}, "fluid": {"glaucoma": (1, 0)}}, "no", "no-response", "wrong sign"),
        (GLAUCOMA, {"fluid": {"glaucoma": (1, 0)}}, "not-tested", "none-expected", "knows no"),
        (GRADES, {"exudates": {FIRST: (1, 0)}, "hemorrhages": {}}, "yes", "responds", "diabetic"),
        (GRADES, SPOTS, "yes", "responds", "any such change: with the sham 'blue'"),
        (GRADES, SPOTS, "yes", "responds", "to hemorrhages hardly more than to the sham"),
        (SCANS, OWN, "yes", "responds", "also responds to"),
        (SCANS, OWN | {"fluid": {}}, "no", "no-response", "DME hardly changes"),
        (SCANS, OWN | {"fluid": {"DME": (1, 0), "DRUSEN": (2, 0)}}, "no", "wrong-class", "DRUSEN"),
        (SCANS, OWN | {"fluid": {"DME": (1, 0), "DRUSEN": (1, 0)}}, "unclear", "too-wide", "much"),
    ],
)
def test_each_rule(task, signs, answer, rule, said):
    found = finding(task, **signs)
    assert (found.answer, found.rule) == (answer, rule) and said in found.sentence


def test_an_unclear_answer_names_one_step():
    cup = {"glaucoma": (0.5, 0)}
    assert finding(GLAUCOMA, spread=1, available=120, cup=cup).next_step.startswith(
        "Set `signs.patients = 120`"
    )
    few = finding(GLAUCOMA, n=6, available=6, cup=cup)
    assert (few.rule, few.next_step) == (
        "few-eyes",
        "Test about 4 more patients with a healthy eye, with `signs.patients = 10`.",
    )


def test_a_number_is_given_in_its_own_unit():
    task = replace(Regression(("thickness",)), center=90, spread=20)
    found = finding(task, named={"lower": ["cup"]}, cup={"lower thickness": (1, 0)})
    assert "predicted thickness falls in 30 of 30" in found.headline
    assert "from 80.0 to 75.4" in found.headline  # 90 - 20 * the planted 0.5 and 0.73
