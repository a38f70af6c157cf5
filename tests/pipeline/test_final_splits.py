"""No split divides a patient or duplicates, and a folder's splits stay unless they did."""

import json
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, run, stamps, tiny_study, write_dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from medical_files import write_dicom
from PIL import Image, ImageOps

from foveal.data.folds import PARTS
from foveal.errors import FovealError
from foveal.evidence.design.tables import SPLITS
from foveal.pipeline.check import DUPLICATES
from foveal.pipeline.final_splits import with_final_splits
from foveal.pipeline.plan import make_plans

STOPPING = {"early_stopping_patience": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("splits") / "data", patients=40)


@pytest.fixture(scope="module")
def cohort(data):
    return cohort_of(tiny_study(data))


def settle(study, cohort, pairs=(), out=None, correlation=0.9):
    """The final plan and its warnings, if these rows were near duplicates."""
    names = cohort.images[["dataset", "image"]].to_numpy()
    rows = [["near", *names[a], *names[b], "patients", correlation] for a, b in pairs]
    copies = pd.DataFrame(rows, columns=list(DUPLICATES.columns))
    final = with_final_splits(make_plans(study, cohort), cohort, copies, out)
    return final.plans[0], " ".join(note for _, note in final.notes)


def parts(plan):
    """For each fold, the part of each row."""
    return [{row: part for part in PARTS for row in getattr(fold, part)} for fold in plan.folds]


def store(plan, study, out):
    rows = [
        plan.images.loc[getattr(fold, part)].assign(model=plan.name, fold=fold.name, part=part)
        for fold in plan.folds
        for part in PARTS
    ]
    SPLITS.replace(pd.concat(rows)[list(SPLITS.columns)], out / "tables/splits.csv")
    described = {"format": "foveal-results", "format_version": 1}
    (out / "run.json").write_text(
        json.dumps(described | {"settings": study.model_dump(mode="json")})
    )


@settings(max_examples=10)
@given(
    st.integers(0, 1000),
    st.sampled_from([{"repeats": 2}, {"scheme": "permutations", "folds": 3}]),
    st.lists(st.tuples(st.integers(0, 79), st.integers(0, 79)), max_size=6),
)
def test_no_split_divides_a_patient_or_near_duplicates(data, cohort, seed, splits, pairs):
    study = tiny_study(data, seed=seed, splits=splits, training=STOPPING)
    plan, warnings = settle(study, cohort, pairs)
    for part in parts(plan):
        assert len(part) == 80 and not warnings
        assert all(part[a] == part[b] for a, b in [*pairs, *np.arange(80).reshape(-1, 2)])


def test_copies_within_a_fold_change_no_split(data, cohort):
    plain, _ = settle(tiny_study(data), cohort)
    plan, _ = settle(tiny_study(data), cohort, [plain.folds[0].test[[0, -1]]])
    assert parts(plan) == parts(plain)
    assert "1 pair of near duplicates. No split" in plan.split_facts["near duplicates"]


def test_a_chain_through_the_whole_data_set_is_not_joined_and_foveal_says_so(data, cohort):
    plan, warnings = settle(tiny_study(data), cohort, [(row, row + 1) for row in range(79)])
    assert parts(plan) == parts(settle(tiny_study(data), cohort)[0])
    assert "too many images look alike" in warnings


@pytest.mark.parametrize(
    "column", [{"split": ["train"] * 60 + ["test"] * 20}, {"external": np.arange(80) >= 60}]
)
def test_copies_across_the_datas_own_splits_are_not_tested(data, cohort, column):
    scheme = "manifest" if "split" in column else "external"
    listed = replace(cohort, images=cohort.images.assign(**column))
    plan, warnings = settle(tiny_study(data, splits={"scheme": scheme}), listed, [(0, 79), (2, 4)])
    assert list(plan.folds[0].test) == list(range(60, 78))  # 78 is the same patient's
    assert list(plan.folds[0].train) == list(range(60))
    assert "2 images are left out of the test" in warnings and "39-1.png" in warnings
    assert plan.split_facts["left out"].startswith("2 test image(s) were left out")


def test_a_test_split_of_nothing_but_copies_stops_unless_they_only_look_alike(data, cohort):
    listed = replace(cohort, images=cohort.images.assign(split=["train"] * 76 + ["test"] * 4))
    pairs, splits = [(0, 76), (2, 78)], {"scheme": "manifest"}
    with pytest.raises(FovealError, match=r"every test image.*splits\.links"):
        settle(tiny_study(data, splits=splits), listed, pairs)
    plan, warnings = settle(tiny_study(data, splits=splits | {"links": []}), listed, pairs)
    assert list(plan.folds[0].test) == [76, 77, 78, 79] and not warnings


def test_close_copies_are_one_patient_however_many_they_are(data, cohort):
    pairs = [(row, row + 1) for row in range(29)]
    for correlation, patients in (0.9, 40), (0.99, 26):
        plan, _ = settle(tiny_study(data), cohort, pairs, correlation=correlation)
        assert plan.images.patient.nunique() == patients
    assert len({parts(plan)[0][row] for row in range(30)}) == 1


def test_a_long_run_of_like_scans_without_patient_ids_stays_in_one_fold(data, cohort):
    unnamed = cohort.images.assign(has_patient=False, group=range(80))
    pairs = [(row, row + 1) for row in range(19)]
    plan, warnings = settle(tiny_study(data), replace(cohort, images=unnamed), pairs)
    assert not warnings and len({parts(plan)[0][row] for row in range(20)}) == 1


def test_earlier_splits_stay_unless_they_leaked_or_the_study_changed(data, cohort, tmp_path):
    study = tiny_study(data)
    earlier, _ = settle(tiny_study(data, seed=5), cohort)
    store(earlier, study, tmp_path)
    plan, warnings = settle(study, cohort, out=tmp_path)
    assert parts(plan) == parts(earlier) and not warnings and "kept" in plan.split_facts["splits"]
    first, second = (fold.test[0] for fold in earlier.folds)
    plan, warnings = settle(study, cohort, [(first, second)], tmp_path)
    assert parts(plan)[0][first] == parts(plan)[0][second] and "drawn anew" in warnings
    for change in ({"seed": 1}, {"training": STOPPING}, {"splits": {"folds": 3}}):
        changed = tiny_study(data, **change)
        assert parts(settle(changed, cohort, out=tmp_path)[0]) == parts(settle(changed, cohort)[0])


def test_ids_in_another_case_or_unicode_form_are_one_patient_across_data_sets(tmp_path):
    sets = [write_dataset(tmp_path / name, patients=2, seed=len(name)) for name in ("a", "bb")]
    spellings = ["p1", "Zoë"], ["P1", unicodedata.normalize("NFD", "Zoë")]
    for manifest, ids in zip(sets, spellings, strict=True):
        pd.read_csv(manifest).assign(patient=np.repeat(ids, 2)).to_csv(manifest, index=False)
    images = cohort_of(tiny_study(sets[0], datasets=[{"source": str(s)} for s in sets])).images
    assert images.patient.nunique() == images.group.nunique() == 2


def test_a_run_finds_a_mirrored_copy_and_tests_both_in_one_fold(tmp_path):
    manifest = write_dataset(tmp_path / "data")
    study = tiny_study(manifest, training={"epochs": 1}, heatmaps={"methods": ["grad-cam"]})
    plain, _ = settle(study, cohort_of(study))
    original, copy = (plain.images.image[fold.test[0]] for fold in plain.folds)
    mirrored = ImageOps.mirror(Image.open(manifest.parent / original))
    mirrored.save(manifest.parent / copy, "jpeg", quality=95)
    folds = run(study, tmp_path / "out").table("predictions").set_index("image").fold
    assert folds[original] == folds[copy]
    before = stamps(tmp_path / "out")
    run(study, tmp_path / "out")
    assert stamps(tmp_path / "out") == before


def dicom_manifest(folder, ids, **columns):
    """A file for each header id, with labels that alternate."""
    rng, names = np.random.default_rng(len(folder.name)), [f"{n:02}.dcm" for n in range(len(ids))]
    for name, own in zip(names, ids, strict=True):
        write_dicom(folder / name, rng.integers(0, 255, (8, 8), np.uint8), PatientID=own)
    table = pd.DataFrame({"image": names, "label": ["a", "b"] * (len(ids) // 2)} | columns)
    table.to_csv(folder / "manifest.csv", index=False)
    return {"source": str(folder / "manifest.csv")}


def settle_sets(folder, *datasets, pairs=(), **changes):
    study = tiny_study(folder / "study", datasets=list(datasets), **changes)
    return settle(study, cohort_of(study), pairs)


IDS = [f"made-up-{number}" for number in range(12)]


@pytest.mark.parametrize("seed", range(3))
def test_no_split_divides_a_patient_whom_only_the_headers_know(tmp_path, seed):
    unnamed = dicom_manifest(tmp_path / "a", IDS + [own.upper() for own in IDS])
    renamed = dicom_manifest(tmp_path / "bb", IDS, patient=range(12))
    changes = {"seed": seed, "training": STOPPING, "pairs": [(0, 2)]}
    plan, warnings = settle_sets(tmp_path, unnamed, renamed, **changes)
    for part in parts(plan):
        assert part[0] == part[2] and all(part[row] == part[row % 12] for row in range(36))
    said = plan.split_facts["header ids"]
    assert not warnings and "12 patient id(s)" in said and "None of these" in said


def test_a_headers_patient_in_an_external_set_is_not_tested_unless_the_ids_are_its_own(tmp_path):
    internal = dicom_manifest(tmp_path / "a", IDS)
    external = dicom_manifest(tmp_path / "bb", IDS[:8] + [f"{own}-b" for own in IDS[8:]])
    plan, warnings = settle_sets(tmp_path, internal, external | {"role": "external"})
    assert "8 images are left out of the test" in warnings and "made-up" not in warnings
    assert list(plan.tested.image[plan.tested.external]) == [f"{n:02}.dcm" for n in range(8, 12)]
    own = external | {"role": "external", "own_patient_ids": True}
    plan, warnings = settle_sets(tmp_path, internal, own)
    assert not warnings and not plan.split_facts


@pytest.mark.parametrize("columns", [{}, {"patient": range(24)}])
def test_one_header_id_for_everyone_does_not_undo_the_joining_of_copies(tmp_path, columns):
    dataset = dicom_manifest(tmp_path / "a", ["stock"] * 24, **columns)
    pair = [fold.test[0] for fold in settle_sets(tmp_path, dataset)[0].folds]
    plan, warnings = settle_sets(tmp_path, dataset, pairs=[pair])
    assert parts(plan)[0][pair[0]] == parts(plan)[0][pair[1]]
    assert "too many patients share the id" in warnings
