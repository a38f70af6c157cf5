import tomllib

import numpy as np
import pandas as pd
import pytest
from builders import command
from PIL import Image

from foveal.data.cohort import DatasetSettings
from foveal.ingest.gather import gather


def save(path, seed=0, size=32):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
    Image.fromarray(pixels).resize((size, size), Image.Resampling.NEAREST).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def initialized(root, *options):
    out = root.parent / f"study{len(list(root.parent.iterdir()))}"
    assert command("init", root, "--out", out, *options) == 0
    table = pd.read_csv(out / "manifest.csv", dtype=str).fillna("")
    return table, tomllib.loads((out / "study.toml").read_text())


@pytest.fixture
def idrid(tmp_path):
    root = tmp_path / "idrid"
    for seed, (part, grades) in enumerate([("a. Training", "3,2"), ("b. Testing", "0,1")]):
        save(root / f"B. Disease Grading/1. Original Images/{part} Set/IDRiD_001.jpg", seed, 128)
        write(
            root
            / f"B. Disease Grading/2. Groundtruths/IDRiD_Disease Grading_{part[3:]} Labels.csv",
            f"Image name,Retinopathy grade,Risk of macular edema ,,\nIDRiD_001,{grades},,\n",
        )
    drawn = root / "A. Segmentation"
    for name, seed, codes in [("IDRiD_01", 1, ["MA"]), ("IDRiD_02", 7, ["MA", "HE"])]:
        save(drawn / f"1. Original Images/a. Training Set/{name}.jpg", seed, 256)
        for code in codes:
            save(
                drawn / f"2. All Segmentation Groundtruths/a. Training Set/{code}/{name}_{code}.tif"
            )
    return root


def test_idrid_lists_its_labels_and_writes_nothing_until_one_is_chosen(idrid, tmp_path, capsys):
    assert command("init", idrid, "--out", tmp_path / "study") == 2
    assert "--label edema" in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("label", "grades"), [("retinopathy", "30"), ("Retinopathy grade", "30"), ("edema", "21")]
)
def test_idrids_namesakes_keep_their_grades_and_masks_go_by_the_picture(idrid, label, grades):
    table, study = initialized(idrid, "--label", label)
    assert dict(zip(table.split, table.label, strict=True)) == {
        "train": grades[0],
        "test": grades[1],
    }
    assert [cell[-15:] for cell in table.mask_microaneurysms] == ["IDRiD_01_MA.tif", ""]
    assert table.mask_hemorrhages.tolist() == ["none", ""]
    assert "mask_soft_exudates" not in table
    assert study["task"] == {"kind": "ordinal"}
    assert study["anatomy"]["join"] == {"lesions": ["microaneurysms", "hemorrhages"]}


def test_a_run_on_the_folder_knows_the_kind_of_the_chosen_label(idrid):
    assert gather([DatasetSettings(source=idrid, name="i")], None, "edema").task.grades == (
        "1",
        "2",
    )


@pytest.fixture
def odir(tmp_path):
    for seed, name in enumerate(["4_left", "4_right", "5_left"]):
        save(tmp_path / f"odir/preprocessed_images/{name}.jpg", seed)
    first = "4,69,Male,4_left.jpg,4_right.jpg,cataract,mild nonproliferative retinopathy,1\n"
    write(
        tmp_path / "odir/full_df.csv",
        "ID,Patient Age,Patient Sex,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,"
        f"Right-Diagnostic Keywords,Cataract\n{first}{first}"
        "5,1,Female,5_left.jpg,5_right.jpg,glaucoma;pathological myopia,cataract,1\n",
    )
    return tmp_path / "odir"


def test_each_eye_of_odir_has_its_own_findings(odir):
    table, study = initialized(odir, "--label", "findings")
    assert table.filter(like="label_").sum(axis=1).tolist() == ["00100", "10000", "01001"]
    assert (table.patient + table.eye + table.age).tolist() == ["4left69", "4right69", "5left"]
    assert study["task"] == {"kind": "multilabel"}
    assert initialized(odir, "--task", "multilabel")[0].equals(table)
    assert initialized(odir, "--label", "Cataract")[0].label_cataract.tolist() == ["1", "0", "0"]
    assert initialized(odir, "--label", "age")[1]["task"] == {"kind": "regression", "label": "age"}


def test_rfmids_ids_start_again_in_each_part(tmp_path):
    root = tmp_path / "rfmid"
    parts = [("Training", "Training", "1,1,0"), ("Validation", "Validation", "1,0,1")]
    for seed, (part, folder, flags) in enumerate([*parts, ("Testing", "Test", "0,0,0")]):
        home = root / f"{folder}_Set/{folder}_Set".replace("Validation", "Evaluation")
        save(home / f"{folder}/1.png", seed)
        write(home / f"RFMiD_{part}_Labels.csv", f"ID,Disease_Risk,DR,ARMD\n1,{flags}\n")
    assert command("init", root, "--out", tmp_path / "asks") == 2
    table = initialized(root, "--label", "findings")[0].set_index("split")
    flags = (table.label_dr + table.label_armd).to_dict()
    assert flags == {"train": "10", "validation": "01", "test": "00"}
    assert initialized(root, "--label", "ARMD")[0].label_armd.tolist() == ["1", "0", "0"]


def test_rfmid_as_its_publisher_numbers_the_files(tmp_path):
    for seed, (letter, part) in enumerate([("a", "Training"), ("c", "Testing")]):
        save(tmp_path / f"rfmid/1. Original Images/{letter}. {part} Set/1.png", seed)
        sheet = tmp_path / f"rfmid/2. Groundtruths/{letter}. RFMiD_{part}_Labels.csv"
        write(sheet, f"ID,Disease_Risk,DR\n1,1,{seed}\n")
    table = initialized(tmp_path / "rfmid", "--label", "DR")[0]
    assert table.set_index("split").label_dr.to_dict() == {"train": "0", "test": "1"}


def test_aptos_takes_no_grade_from_its_sample_submission(tmp_path):
    root = tmp_path / "aptos"
    for seed, name in enumerate(["train_images/0a1", "train_images/1e5", "test_images/9ff"]):
        save(root / f"{name}.png", seed)
    write(root / "train.csv", "id_code,diagnosis\n0a1,2\n1e5,4\n")
    write(root / "test.csv", "id_code\n9ff\n")
    write(root / "sample_submission.csv", "id_code,diagnosis\n9ff,0\n")
    table, study = initialized(root)
    assert (table.label.tolist(), study["task"]) == (["2", "4"], {"kind": "ordinal"})


def test_messidor_leaves_out_the_ungradable_and_pairs_the_eyes(tmp_path):
    root = tmp_path / "messidor"
    for seed, name in enumerate(["IM01.JPG", "IM02.JPG", "IM03.JPG", "IM04.JPG"]):
        save(root / "IMAGES" / name, seed)
    write(
        root / "messidor_data.csv",
        "image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\n"
        "IM01.jpg,2,1,1\nIM02.jpg,3,0,1\nIM03.jpg,,,0\nIM04.jpg,0,0,1\n",
    )
    write(root / "messidor-2.csv", "left;right\nIM01.JPG;IM02.JPG\nIM03.JPG;IM04.JPG\n")
    table, study = initialized(root)
    assert (table.label.tolist(), study["task"]) == (["2", "3", "0"], {"kind": "ordinal"})
    assert table.patient[0] == table.patient[1] != table.patient[2]
    edema = initialized(root, "--label", "adjudicated_dme")[0]
    assert edema.adjudicated_dme.tolist() == ["1", "0", "0"]


def test_a_sheets_age_and_sex_reach_the_manifest(tmp_path):
    for seed, name in enumerate("ab"):
        save(tmp_path / f"own/{name}.png", seed)
    write(
        tmp_path / "own/sheet.csv", "File,Diagnosis,Patient Age,Sex,Name\na,x,50,F,Jo\nb,y,,M,Al\n"
    )
    table = initialized(tmp_path / "own")[0]
    assert table.drop(columns=["image", "patient"]).to_dict("list") == {
        "label": ["x", "y"],
        "age": ["50", ""],
        "sex": ["F", "M"],
    }
