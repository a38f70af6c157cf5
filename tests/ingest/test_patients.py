"""Ids are used, or Foveal asks and both answers work. Image n is of patient n // 2."""

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, command
from medical_files import write_dicom

from foveal import FovealError
from foveal.config.study_file import load_study
from foveal.data.cohort import DatasetSettings
from foveal.data.patient_ids import patient_key
from foveal.errors import raise_all
from foveal.ingest.gather import gather
from foveal.ingest.sources import read_source

NUMBERS = range(20)
PAIRS = [[n, n + 1] for n in NUMBERS[::2]]
ALONE = [[n] for n in NUMBERS]
SURNAMES = ["Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Oak", "Pine", "Yew"]


def write(root, name, path="{n}.png", **columns):
    """Each file holds its number. `path` and the columns are templates."""
    rows = []
    for n in NUMBERS:
        known = {"n": n, "p": n // 2, "k": n % 2, "who": SURNAMES[n // 2], "dx": "ab"[n // 2 % 2]}
        known["eye"] = ["OD", "OS"][n % 2]
        row = {"image": path, "label": "{dx}"} | columns
        rows.append({heading: cell.format(**known) for heading, cell in row.items()})
        (file := root / rows[-1]["image"]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(n))
    if name:
        pd.DataFrame(rows).to_csv(root / name, index=False)
    return root


def groups(cohort):
    raise_all(cohort.problems)
    numbers = pd.Series([int(record.path.read_text()) for record in cohort.records])
    assert cohort.images.group.nunique() == cohort.images.patient.nunique()
    return sorted(sorted(own) for _, own in numbers.groupby(cohort.images.patient))


def read(source):
    return groups(gather([DatasetSettings(source=source, name="d")], None))


def initialized(root, *options):
    out = root.parent / f"study{len(list(root.parent.iterdir()))}"
    assert command("init", root, "--out", out, *options) == 0
    return groups(cohort_of(load_study(out / "study.toml")))


@pytest.mark.parametrize("table", ["manifest.csv", "labels.csv"])
@pytest.mark.parametrize(
    "heading", ["hospital_number", "Patient ID", "NHS No.", "MRN", "Patienten-Nr", "患者ＩＤ"]
)
def test_a_heading_that_names_the_patient_is_used(tmp_path, table, heading):
    root = write(tmp_path / "data", table, **{heading: "H{p}"})
    assert read(root) == initialized(root) == PAIRS


@pytest.mark.parametrize("table", ["manifest.csv", "labels.csv"])
@pytest.mark.parametrize(
    "path", ["patient_{p:02}/{n}.png", "x/Subject {p}/v{k}/1.png", "sub-{p:02}_{k}.png"]
)
def test_a_path_that_names_the_patient_is_used(tmp_path, table, path):
    root = write(tmp_path / "data", table, path)
    assert read(root) == initialized(root) == PAIRS


def test_patients_folders_may_lie_in_class_folders_and_outrank_the_eyes_numbers(tmp_path):
    assert read(write(tmp_path, "", "{dx}/patient_{p}/1_l{k}.png")) == PAIRS


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("Case ID", "{p}"), ("Akte", "H4000{p}"), ("Patient name", "{who}"), ("patinet", "{p}")],
)
def test_a_column_that_may_name_the_patient_is_asked_about(tmp_path, heading, cell):
    root = write(tmp_path / "data", "labels.csv", **{heading: cell})
    with pytest.raises(FovealError, match=f'--column patient="{heading}"'):
        read(root)
    assert command("init", root, "--out", tmp_path / "asked") == 2
    assert not (tmp_path / "asked").exists()
    assert initialized(root, "--column", f"patient={heading}") == PAIRS
    assert initialized(root, "--column", "patient=") == ALONE
    with pytest.raises(FovealError, match="add an empty column 'patient'"):
        read(write(root, "manifest.csv", **{heading: cell}))
    assert read(write(root, "manifest.csv", **{heading: cell}, patient=cell)) == PAIRS
    assert read(write(root, "manifest.csv", **{heading: cell}, patient="")) == ALONE


@pytest.mark.parametrize(
    ("path", "table"),
    [
        ("{who}/{k}.png", "labels.csv"),
        ("{who}/2020010{k}_left.png", "labels.csv"),
        ("{dx}/{who}/visit{k}/1.png", "labels.csv"),
        ("{dx}/4000{p}_{k}.png", ""),
    ],
)
def test_a_path_that_may_name_the_patient_is_asked_about(tmp_path, path, table):
    root = write(tmp_path / "data", table, path)
    with pytest.raises(FovealError, match='--column patient="paths"'):
        read(root)
    assert initialized(root, "--column", "patient=paths") == PAIRS
    assert initialized(root, "--column", "patient=") == ALONE
    with pytest.raises(FovealError, match="put the ids in a column 'patient'"):
        read(write(root, "manifest.csv", path))


def test_other_columns_and_class_folders_raise_no_question(tmp_path):
    about = {"age": "5{p}", "cdr": "0.1234{p}", "visit": "2020-01-1{p}", "camera_id": "{p}"}
    assert read(write(tmp_path, "manifest.csv", "{who}/{n}.png", label="{p}", **about)) == ALONE


def test_columns_that_disagree_are_asked_about(tmp_path):
    with pytest.raises(FovealError, match=r"share a value in 'mrn'.*rename it to 'patient'"):
        read(write(tmp_path, "manifest.csv", subject="{n}", mrn="{p}"))
    assert read(write(tmp_path, "manifest.csv", subject="{n}", patient="{p}")) == PAIRS
    assert read(write(tmp_path, "manifest.csv", subject="s{p}", mrn="{p}", patient="NA")) == PAIRS


@pytest.mark.parametrize(
    "forms",
    [("00{}", "{}"), ("P-0{}", "p{}"), ("#{}", "{}.0"), ("\uff11,00{}", "100{}"), ("A {}", "a_{}")],
)
def test_an_id_in_two_spellings_is_one_patient(tmp_path, forms):
    table = pd.read_csv(manifest := write(tmp_path, "manifest.csv") / "manifest.csv")
    table["patient"] = [forms[n % 2].format(n // 2) for n in NUMBERS]
    table.to_csv(manifest, index=False)
    assert read(manifest) == PAIRS


def test_a_second_table_and_a_row_with_both_eyes_are_asked_about_too(tmp_path):
    root = write(write(tmp_path / "data", "labels.csv"), "people.csv", case="{p}")
    pd.read_csv(people := root / "people.csv").drop(columns="label").to_csv(people, index=False)
    with pytest.raises(FovealError, match="name that column 'patient'"):
        read(root)
    assert initialized(root, "--column", "patient=") == ALONE
    people.write_text(people.read_text().replace("case", "patient"))
    assert read(root) == PAIRS
    people.unlink()
    rows = "".join(f"{n}.png,{n + 1}.png,a,{n // 4}\n" for n in NUMBERS[::2])
    (root / "labels.csv").write_text(f"Left image,Right image,label,Case\n{rows}")
    with pytest.raises(FovealError, match='--column patient="Case"'):
        read(root)
    assert initialized(root, "--column", "patient=Case")[0] == [0, 1, 2, 3]
    assert initialized(root, "--column", "patient=") == PAIRS


def test_the_headers_of_a_manifests_files_name_its_patients(tmp_path):
    for n in range(4):
        write_dicom(tmp_path / f"{n}.dcm", np.full((8, 8), n, np.uint8), PatientID=f"Ash{n // 2}")
    (tmp_path / "manifest.csv").write_text("image,patient\n0.dcm,\n1.dcm,\n2.dcm,own\n3.dcm,\n")
    patients = [record.patient for record in read_source(tmp_path, dataset="d")]
    assert patients == ["d-patient-0001"] * 2 + ["own"] * 2


@pytest.mark.parametrize(("others", "patients"), [("2_R 3_L 3_R", 3), ("1_L 1_R 2_L", 4)])
def test_a_patients_eyes_in_two_data_sets_are_one_patient(tmp_path, others, patients):
    for folder, names in (("a", "1_L 1_R 2_L"), ("b", others)):
        (tmp_path / folder).mkdir()
        for name in names.split():
            (tmp_path / folder / f"{name}.png").write_text(folder + name)
    sources = [DatasetSettings(source=tmp_path / name, name=name) for name in "ab"]
    assert gather(sources, None).images.group.nunique() == patients


def test_different_ids_stay_apart():
    ids = ["1-11", "11-1", "111", "1", "-1", "10", "100", "a1", "1a", "1.1", "1.10", "0"]
    assert len(set(map(patient_key, ids))) == len(ids)


@pytest.mark.parametrize("heading", ["Hospital ID", "Hospital #", "Clinic No"])
def test_a_hospitals_number_with_many_values_is_asked_about(tmp_path, heading):
    root = write(tmp_path / "data", "labels.csv", **{heading: "H400{p}"})
    with pytest.raises(FovealError, match=f'--column patient="{heading}"'):
        read(root)
    assert initialized(root, "--column", f"patient={heading}") == PAIRS
    assert read(write(root, "labels.csv", **{heading: "{k}"})) == ALONE


@pytest.mark.parametrize("name", ["H41{p}_{who}_{eye}", "{who}_{eye}_1949-01-1{p}"])
def test_a_surname_before_the_eye_is_asked_about(tmp_path, name):
    root = write(tmp_path / "data", "", f"{{dx}}/{name}.png")
    with pytest.raises(FovealError, match='--column patient="paths"'):
        read(root)
    assert initialized(root, "--column", "patient=paths") == PAIRS


def test_an_image_without_an_id_joins_the_patient_whose_folder_it_is_in(tmp_path):
    manifest = write(tmp_path, "manifest.csv", "{who}/{n}.png", patient="H{p}") / "manifest.csv"
    manifest.write_text(manifest.read_text().replace("H3", "NA", 1))
    assert read(tmp_path) == PAIRS
