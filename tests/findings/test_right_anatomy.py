"""The answer about anatomy counts only the structures in which the disease shows."""

from copy import copy
from dataclasses import replace
from functools import cache

import pandas as pd
import pytest
from planted_findings import SETTINGS, answer, study

from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.mask_source import MASK_SOURCES
from foveal.evidence.occlusion.tables import OCCLUSION
from foveal.tasks.diseases import disease_named

PHOTOGRAPH, BSCAN = ("disc", "macula", "vessels"), ("retina", "vitreous", "choroid")


@cache
def both_models():
    not_there = {"verdict": "no-evidence", "activation_high": 0.05}
    return study(one={}), study(carried=(-0.01, 0.01), one=not_there)


def looking_at(used, classes, *, found=PHOTOGRAPH, given=(), target="predicted", **settings):
    """A model that points at one structure and needs it, and ignores all others."""
    using, ignoring = both_models()
    facts = replace(using, study=copy(using.study))
    facts.study.frames = dict(using.study.frames)
    sources = dict.fromkeys(found, "automatic") | dict.fromkeys(given, "given")
    for table in (ALIGNMENT, OCCLUSION):
        facts.study.frames[table] = pd.concat(
            (using if name == used else ignoring)
            .table(table)
            .assign(structure=name, mask_source=source)
            for name, source in sources.items()
        ).reset_index(drop=True)
    model = SETTINGS | {"task": {"outputs": classes}, "heatmaps": {"target": target, "sample": 0}}
    facts.study.settings = using.study.settings | settings | {"models": [model]}
    return facts


@pytest.mark.parametrize(
    ("name", "disease"),
    [
        *((name, "glaucoma") for name in ("Glaucomatous", "NonGlaucoma", "NRG", "vCDR")),
        *((name, "AMD") for name in ("wetAMD", "label_amd", "Age related Macular Degeneration")),
        *((name, "retinopathy") for name in ("No_DR", "Mild NPDR", "Retinopathy grade", "DR2")),
        ("diabetic macular edema", "macular edema"),
        ("central serous chorioretinopathy", "macular disease"),
        ("papilloedema", "disease of the optic nerve"),
        *((name, None) for name in ("normal", "1", "age", "dry", "large", "abnormal", "term")),
    ],
)
def test_a_label_names_its_disease(name, disease):
    assert getattr(disease_named(name), "name", None) == disease


@pytest.mark.parametrize(
    ("classes", "used", "expected", "named"),
    [
        (["glaucoma", "normal"], "disc", "yes", "disc"),
        (["glaucoma", "normal"], "macula", "no", "disc"),
        (["glaucoma", "normal"], "vessels", "no", "disc"),
        (["AMD", "normal"], "macula", "yes", "macula"),
        (["AMD", "normal"], "disc", "no", "macula"),
        (["AMD", "DME", "normal"], "macula", "yes", "macula"),
    ],
)
def test_glaucoma_is_judged_by_the_disc_and_amd_by_the_macula(classes, used, expected, named):
    found = answer(looking_at(used, classes), "anatomy")
    assert found["answer"] == expected
    assert [name for name in PHOTOGRAPH if name in found["headline"]] == [named]
    assert f"{named} are automatic" in found["certainty"]


@pytest.mark.parametrize("used", ["disc", "macula", "exudates"])
@pytest.mark.parametrize("given", [(), ("optic_disc",), ("disc", "exudates")])
@pytest.mark.parametrize(
    ("classes", "settings"), [(["DR", "healthy"], {}), (["0", "1"], {"task": {"label": "dr"}})]
)
def test_a_model_of_retinopathy_is_never_sent_to_the_disc(used, given, classes, settings):
    found = answer(looking_at(used, classes, given=given, **settings), "anatomy")
    assert "disc" not in found["sentence"] + found["certainty"] + found["next_step"]
    by_lesions = "yes" if used == "exudates" else "no"
    assert found["answer"] == (by_lesions if "exudates" in given else "not-tested")


def test_masks_of_microaneurysms_tell_the_disease_of_plain_grades():
    facts = looking_at("disc", ["0", "1", "2"], given=("disc", "microaneurysms"))
    assert answer(facts, "anatomy")["answer"] == "no"


def test_an_unnamed_disease_is_unclear_until_the_user_says_where_it_shows():
    found = answer(looking_at("macula", ["0", "1"]), "anatomy")
    assert found["rule"] == "which-disease" and "looks at the macula" in found["sentence"]
    assert "anatomy.expected" in found["next_step"] and "disc" not in found["sentence"]
    for structure, expected in (("macula", "yes"), ("Optic_Disk", "no")):
        facts = looking_at("macula", ["0", "1"], anatomy={"expected": [structure]})
        assert answer(facts, "anatomy")["answer"] == expected
    assert answer(looking_at("disc", ["0", "1"], given=["disc"]), "anatomy")["answer"] == "yes"


def test_of_several_diseases_the_explained_one_decides():
    classes = ["amd", "glaucoma", "normal", "other"]
    assert answer(looking_at("disc", classes), "anatomy")["rule"] == "no-one-place"
    for target, expected in (("glaucoma", "yes"), ("AMD", "no"), ("other", "unclear")):
        assert answer(looking_at("disc", classes, target=target), "anatomy")["answer"] == expected


@pytest.mark.parametrize("classes", [["CNV", "DME", "NORMAL"], ["glaucoma", "no"], ["0", "1"]])
def test_in_b_scans_only_the_retina_counts(classes):
    for used, expected in zip(BSCAN, ("yes", "no", "no"), strict=True):
        assert answer(looking_at(used, classes, found=BSCAN), "anatomy")["answer"] == expected


def test_a_found_retina_does_not_outvote_the_users_lesions():
    for used, expected in (("retina", "no"), ("fluid", "yes")):
        facts = looking_at(used, ["DME", "normal"], found=BSCAN, given=["fluid"])
        assert answer(facts, "anatomy")["answer"] == expected


@pytest.mark.parametrize(("n_corrected", "expected"), [(3, "no"), (0, "yes")])
def test_correcting_a_found_mask_does_not_make_its_structure_count(n_corrected, expected):
    facts = looking_at("vessels", ["glaucoma", "normal"])
    for table in (ALIGNMENT, OCCLUSION):
        rows = facts.study.frames[table]
        rows.loc[rows.structure == "vessels", "mask_source"] = "partly automatic"
    counted = {"model": "m", "dataset": "d", "structure": "vessels", "n_declined": 0}
    counted |= {"n_given": 3, "n_corrected": n_corrected}
    facts.study.frames[MASK_SOURCES] = pd.DataFrame([counted])
    assert answer(facts, "anatomy")["answer"] == expected


def test_a_learned_structure_counts():
    facts = looking_at("exudates", ["DR", "normal"], found=[*PHOTOGRAPH, "exudates"])
    assert answer(facts, "anatomy")["answer"] == "yes"


def test_a_declined_disc_is_not_replaced_by_another_structure():
    facts = looking_at("vessels", ["glaucoma", "normal"], found=["vessels"])
    declined = {"model": "m", "dataset": "d", "structure": "disc", "mask_source": "automatic"}
    declined |= {"n_given": 0, "n_automatic": 0, "n_declined": 40, "reason": "It is out of view."}
    declined |= {"n_corrected": 0}
    facts.study.frames[MASK_SOURCES] = pd.DataFrame([declined])
    found = answer(facts, "anatomy")
    assert found["answer"] == "not-tested" and "out of view" in found["sentence"]
    assert "Outline the disc" in found["next_step"]


def test_an_expected_structure_must_be_outlined_or_findable():
    def problems(expected, *outlined, **more):
        return list(AnatomySettings(expected=expected, **more).problems(outlined))

    assert problems("Optic_Disk") == problems(["cup"], "cup") == []
    assert "Did you mean 'macula'" in problems("makula")[0]
    assert "Add masks" in problems("disc", find=False)[0]


def test_found_vessels_are_not_said_to_lack_patients_for_hiding():
    facts = looking_at("disc", ["normal", "glaucoma"])
    facts.study.frames[OCCLUSION] = facts.study.frames[OCCLUSION].query("structure != 'vessels'")
    said = str(answer(facts, "anatomy"))
    assert "masks of the vessels are hidden only if" in said and "The test needs" not in said
