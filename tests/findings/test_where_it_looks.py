"""The answer about anatomy, and the next steps, from planted tables. All numbers are synthetic."""

import re
import tomllib
from copy import deepcopy
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from planted_findings import SETTINGS, answer, hidden, study

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.base import LEFT_OUT
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.mask_check.evidence import MASK_CHECKS
from foveal.evidence.occlusion.tables import OCCLUSION
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.ranking import RANKING

NOT_THERE = {"verdict": "no-evidence", "activation_high": 0.05}
FOLLOWS, STRAYS, UNCONFIRMED = {"unbeaten_controls": ""}, {"outside_share": 0.9}, {"lead": 0}
NEEDED, NOT_NEEDED, LIKELY, UNLIKELY = (0.3, 0.5), (-0.02, 0.04), (0, 0.4), (-0.2, 0.3)


@pytest.mark.parametrize(
    ("maps", "carried", "expected", "said"),
    [
        ({}, NEEDED, "yes", "looks at the disc: hiding"),
        (FOLLOWS, NEEDED, "yes", "one follows that area too"),
        (NOT_THERE, NEEDED, "yes", "looks at the disc: hiding"),
        (UNCONFIRMED, NEEDED, "yes", "looks at the disc: hiding"),
        (STRAYS, NEEDED, "yes", "but not only there"),
        ({}, NOT_NEEDED, "no", "does not rely on the disc"),
        (UNCONFIRMED, NOT_NEEDED, "no", "does not rely on the disc"),
        (STRAYS, NOT_NEEDED, "no", "does not look at the disc: much of the focus"),
        (FOLLOWS, NOT_NEEDED, "unclear", "follows the disc, but hiding"),
        (FOLLOWS, LIKELY, "yes", "better than every control"),
        (FOLLOWS, None, "yes", "better than every control"),
        (FOLLOWS, UNLIKELY, "unclear", "Too few patients"),
        ({}, LIKELY, "unclear", "Too few patients"),
        ({}, None, "unclear", "that alone does not show"),
        (NOT_THERE, UNLIKELY, "no", "does not look at the disc"),
        (NOT_THERE, LIKELY, "unclear", "Too few patients"),
        (NOT_THERE | STRAYS, LIKELY, "unclear", "so suspect a shortcut"),
        (STRAYS | {"verdict": "no-evidence"}, UNLIKELY, "no", "not look only at the retina"),
        (STRAYS | UNCONFIRMED, None, "unclear", "No heatmap is confirmed, but much"),
        (NOT_THERE | UNCONFIRMED, UNLIKELY, "unclear", "Too few patients"),
        ({"verdict": "undetermined"}, NEEDED, "yes", "looks at the disc"),
    ],
)
def test_hiding_decides_and_where_it_cannot_the_recommended_map(maps, carried, expected, said):
    found = answer(study(carried=carried, one=maps, other={"lead": -5} | NOT_THERE), "anatomy")
    assert found["answer"] == expected and said in found["sentence"]


def with_settings(facts, **sections):
    model = deepcopy(SETTINGS)
    for section, own in sections.items():
        model[section] = model[section] | own if isinstance(own, dict) else own
    facts.study.settings["models"] = [model]
    return facts


def test_a_map_that_is_behind_a_control_is_not_said_to_show_anything():
    found = answer(study(one={}), "anatomy")
    assert "one" not in found["sentence"].split() and "proves little" in found["details"]


def test_hiding_is_not_said_to_remove_a_negative_share():
    found = answer(study(carried=(-0.3, -0.1), one={}), "anatomy")
    assert found["answer"] == "no" and "disc removes no more of" in found["certainty"]


def test_a_loss_that_the_shams_match_is_no_no():
    facts = study(carried=(-0.3, -0.1, 0.25), one=NOT_THERE)
    found = answer(facts, "anatomy")
    assert found["answer"] == "unclear" and "but so does hiding other areas" in found["headline"]
    assert "Outline the signs of disease there" in found["next_step"]
    with patch("foveal.findings.questions.anatomy.Shortcut") as shortcut:
        shortcut.return_value.rule.answer = "yes"
        assert answer(facts, "anatomy")["next_step"].startswith("Remove its shortcut first")


def test_a_guided_models_maps_give_no_yes():
    for carried, expected in ((None, "unclear"), (NEEDED, "yes"), (NOT_NEEDED, "no")):
        facts = with_settings(study(carried=carried, one=FOLLOWS), guided=["disc"])
        assert answer(facts, "anatomy")["answer"] == expected


def test_untested_maps_that_stray_need_no_masks():
    facts = study(carried=None, one=STRAYS)
    facts.study.frames |= {RANKING: RANKING.empty(), ALIGNMENT: ALIGNMENT.empty()}
    assert answer(facts, "anatomy")["rule"] == "strays"


def test_a_straying_map_is_no_evidence_once_every_cue_is_cleared():
    facts = study(carried=None, one=STRAYS)
    facts.study.frames[ALIGNMENT] = ALIGNMENT.empty()
    assert answer(facts, "anatomy")["answer"] == "no"
    with patch("foveal.findings.questions.anatomy.Shortcut") as shortcut:
        shortcut.return_value.rule.answer = "no"
        assert answer(facts, "anatomy")["answer"] == "not-tested"


def with_lesions(names, cells, together=None):
    """Return a study in which hiding each of these structures gave the same cells."""
    facts, hiding = study(one=NOT_THERE), dict.fromkeys(names, cells)
    hiding |= {" + ".join(names): together} if together else {}
    for table, each in ((ALIGNMENT, {name: {} for name in names}), (OCCLUSION, hiding)):
        rows = [facts.table(table).assign(structure=name, **own) for name, own in each.items()]
        facts.study.frames[table] = pd.concat(rows, ignore_index=True)
    return facts


@pytest.mark.parametrize(
    ("alone", "together", "expected", "said"),
    [
        (NOT_NEEDED, NEEDED, "yes", "looks at the exudates and hemorrhages, taken together: hid"),
        (NEEDED, NEEDED, "yes", "looks at the exudates and hemorrhages: hiding"),
        (NOT_NEEDED, LIKELY, "unclear", "Too few patients"),
        ((0.06, 0.12), (0.06, 0.12), "no", "does not rely on the exudates or hemorrhages:"),
    ],
)
def test_lesions_are_cleared_only_together(alone, together, expected, said):
    facts = with_lesions(["exudates", "hemorrhages"], hidden(*alone), hidden(*together))
    found = answer(facts, "anatomy")
    assert found["answer"] == expected and said in found["headline"]


def test_an_expected_join_rests_on_the_check_of_its_parts():
    facts = with_lesions(["lesions"], hidden(*NEEDED))
    facts.study.settings["anatomy"] = {"expected": ["lesions"], "join": {"lesions": ["a", "b"]}}
    row = {"model": "m", "dataset": facts.dataset, "structure": "b", "n": 20, "fit": 0.4}
    facts.study.frames[MASK_CHECKS] = pd.DataFrame([row]).assign(agreement=None, verdict="doubted")
    assert "masks of the b do not fit" in answer(facts, "anatomy")["headline"]


def test_small_shares_that_add_up_are_to_be_joined():
    facts = with_lesions(["exudates", "hemorrhages"], hidden(0.06, 0.12))
    (setting,) = re.findall("`(.+)`", answer(facts, "anatomy")["next_step"])
    joins = tomllib.loads(setting)["anatomy"]["join"]
    assert joins == {"exudates_and_hemorrhages": ["exudates", "hemorrhages"]}


@pytest.mark.parametrize(("patients", "step"), [(24, "same score"), (5, "to hide the")])
def test_the_model_is_called_constant_only_if_hiding_found_it_so(patients, step):
    facts = study(one=FOLLOWS | {"verdict": "location-only"})
    row = {"n": patients, "n_patients": patients, "carried": np.nan, "patients_needed": np.nan}
    facts.study.frames[OCCLUSION] = facts.table(OCCLUSION).assign(**row, verdict="undetermined")
    assert step in answer(facts, "anatomy")["next_step"]


@pytest.mark.parametrize(
    ("names", "least_fall", "expected", "step"),
    [
        (["hemorrhages", "exudates"], 0.11, "unclear", "`anatomy.join = "),
        (["hemorrhages"], 0.11, "unclear", "Outline all signs"),
        (["hemorrhages", "exudates"], 0.02, "no", "Open some cases"),
    ],
)
def test_a_clear_fall_with_a_small_share_is_no_no(names, least_fall, expected, step):
    found = answer(with_lesions(names, hidden(0.02, 0.1) | {"low": least_fall}), "anatomy")
    assert found["answer"] == expected and step in found["next_step"]


@pytest.mark.parametrize("question", ["anatomy", "method"])
@pytest.mark.parametrize(
    ("available", "explained", "settings", "step"),
    [
        (40, 40, {}, "Add patients, to about"),
        (40, 40, {"trust": {"patients": 40}}, "Add patients, to about"),
        (900, 900, {"trust": {"patients": 40}}, "Raise `trust.patients`, so"),
        (900, 40, {"heatmaps": {"sample": 80}}, "Raise `heatmaps.sample`, so"),
        (45, 40, {"heatmaps": {"sample": 80}}, "Raise `heatmaps.sample`, and add patients"),
    ],
)
def test_the_next_step_names_what_caps_the_test(question, available, explained, settings, step):
    facts = with_settings(study(carried=LIKELY, one={"lead": 0.2}), **settings)
    facts.study.frames[EVALUATIONS]["n_patients"] = available
    for table in (FOCUS, ALIGNMENT):
        facts.study.frames[table]["n_patients"] = explained
    facts.study.model("m")["trust"]["patients"] = settings.get("trust", {}).get("patients", 999)
    assert answer(facts, question)["next_step"].startswith(step)


def test_masks_are_asked_for_only_if_some_are_missing():
    facts = study(carried=None, one={"verdict": "undetermined"})
    facts.study.frames[LEFT_OUT].loc[1] = "m", "occlusion", "trust.sample is 0."
    assert "`trust.sample = 0`" in answer(facts, "anatomy")["next_step"]
    facts.study.frames[ALIGNMENT]["n_patients"] = 6
    assert "with a mask of the disc" in answer(facts, "anatomy")["next_step"]


def test_a_method_to_avoid_is_named_with_its_layer_and_its_reason():
    facts = study(**{"best": {}, "layer-cam": {"sanity": 0.9}, "layer-cam@layer3": {}})
    facts.study.frames[FOCUS]["layer"] = "layer4"
    step = answer(facts, "method")["next_step"]
    assert step.endswith("Do not use layer-cam at layer4 (random weights draw much the same map).")
