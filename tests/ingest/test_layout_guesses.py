"""Layouts that invite a wrong guess. Each is read right, or stops with a remedy that works."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from builders import command, disc
from medical_files import write_dicom, write_e2e
from PIL import Image
from pydicom import uid

from foveal.errors import FovealError
from foveal.ingest.layouts.sheet import Hints
from foveal.ingest.sources import list_source, read_source

NOISE = np.random.default_rng(0).integers(0, 255, (16, 16), np.uint8)


@pytest.fixture
def read(tmp_path):
    """A name that starts with ! is a mask."""

    def read(*names, tables=(), **columns):
        for name in names:
            (path := tmp_path / name.lstrip("!")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(disc(16, 8, 8, 4) if name[0] == "!" else NOISE).save(path, "png")
        for name, text in dict(tables).items():
            (tmp_path / name).write_text(text)
        return list_source(tmp_path, dataset="d", hints=Hints(None, columns))

    return read


def told(listing, *fields):
    assert not listing.problems
    return {r.image: tuple(getattr(r, field) for field in fields) for r in listing.records}


def without_manifest(source, copy):
    ignored = shutil.ignore_patterns("manifest.csv")
    return shutil.copytree(source, copy, copy_function=os.symlink, ignore=ignored)


def test_idrid_gives_the_publishers_grades_and_its_masks_alone_give_no_classes(real_data, tmp_path):
    data = without_manifest(real_data / "idrid", tmp_path / "idrid")
    listing = list_source(real_data / "idrid", dataset="d", label="retinopathy")
    known = pd.read_csv(real_data / "idrid/manifest.csv").fillna("")
    assert told(listing, "label", "split") == {
        row.image: (str(row.label), row.split) for row in known.itertuples()
    }
    masks = {r.image: r.masks["disc"] for r in listing.records if r.masks}
    drawn = known[known.mask_disc != ""]
    assert masks == {row.image: real_data / "idrid" / row.mask_disc for row in drawn.itertuples()}
    for part in ("A. Segmentation", "B. Disease Grading/1. Original Images"):
        listing = list_source(data / part, dataset="d")
        assert listing.no_labels and not any(record.label for record in listing.records)


def test_odir_asks_for_the_finding_and_then_has_both_eyes(real_data, tmp_path):
    data = without_manifest(real_data / "odir", tmp_path / "odir")
    assert "--label findings" in list_source(data, dataset="d").no_labels
    assert told(list_source(data, dataset="d", label="findings"), "patient", "findings") == told(
        list_source(real_data / "odir", dataset="d", label="findings"), "patient", "findings"
    )
    listing = list_source(data, dataset="d", hints=Hints(None, {"label": "Glaucoma"}))
    flags = pd.read_csv(data / "full_df.csv", index_col="ID").Glaucoma
    assert told(listing, "patient", "eye", "label") == {
        row.image: (str(row.patient), row.eye, str(flags[row.patient]))
        for row in pd.read_csv(real_data / "odir/manifest.csv").itertuples()
    }
    assert "Both eyes of a patient take the label" in listing.notes[0]


def test_a_row_with_two_images_gives_each_eye_its_own_label(read):
    sheet = "Photo OS,Photo OD,IOP OS,IOP OD,Diagnosis (OS),Diagnosis (OD)\n1,2,2,1,a,b\n,3,,3,,a\n"
    assert told(
        read("1.png", "2.png", "3.png", tables={"x.csv": sheet}), "label", "eye", "patient"
    ) == {
        "1.png": ("a", "left", "x-row-2"),
        "2.png": ("b", "right", "x-row-2"),
        "3.png": ("a", "right", "x-row-3"),
    }
    one_side = read(image="Photo OS", label="Diagnosis (OS)")
    assert told(one_side, "label") == {"1.png": ("a",)}


def test_a_second_table_gives_the_patients(read):
    tables = {
        "data.csv": "image_id,dr_grade\na,0\nb,1\nc,0\n",
        "pairs.csv": "left;right\na.png;c.PNG\n",
    }
    expected = {
        "a.png": ("pairs-row-2", "left"),
        "b.png": ("", ""),
        "c.png": ("pairs-row-2", "right"),
    }
    assert told(read("a.png", "b.png", "c.png", tables=tables), "patient", "eye") == expected
    assert told(read(label="dr_grade"), "patient", "eye") == expected


def test_names_that_restart_in_each_split_follow_their_sheet(read):
    names = "Training_Set/Training/1.png", "Evaluation_Set/Validation/1.png", "Test_Set/Test/1.png"
    sheets = "Training_Set/Training_Labels.csv", "Evaluation_Set/x.csv", "Testing_Labels.csv"
    tables = {name: f"ID,label\n1,{label}\n" for name, label in zip(sheets, "abc", strict=True)}
    found = told(read(*names, tables=tables), "label", "split")
    assert [found[name] for name in names] == [("a", "train"), ("b", "validation"), ("c", "test")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a. Training Set/1.png", "b. Testing Set/2.png"], "Add a table"),
        (["TrainSet/1.png", "test_images/2.png"], "Add a table"),
        (["train_sick/1.png", "train_well/2.png", "test_sick/3.png"], "name splits"),
        (["Patient 1/a.png", "Patient 2/a.png"], "name patients"),
        (["fold1/a.png", "fold2/b.png"], "name patients, sites or parts"),
        (["Images_Cropped/1.png", "Images_Square/1.png"], "versions of the same"),
        (["color/1.png", "!expert/1.png"], "'expert' seems to hold masks"),
        (["images/1.png", "!arteries/1.png", "!veins/1.png", "!arteries-and-veins/1.png"], "Add"),
    ],
)
def test_folders_that_are_no_classes_stop_until_a_sheet_is_added(read, names, cause):
    problem = read(*names).no_labels
    assert "no labels were found" in problem and cause in problem
    rows = "".join(f"{name},sick\n" for name in names if name[0] != "!")
    assert set(told(read(tables={"x.csv": "image,label\n" + rows}), "label").values()) == {
        ("sick",)
    }


@pytest.mark.parametrize(
    "classes", [("0", "1"), ("A", "B"), ("test positive", "test negative"), ("exudates", "normal")]
)
def test_ordinary_class_folders_stay_classes(read, classes):
    listing = read(
        *(f"Training data/{s}/{name}/1.png" for name in classes for s in ("train", "val"))
    )
    assert set(told(listing, "label", "split").values()) == {
        (name, split) for name in classes for split in ("train", "validation")
    }
    assert "Splits: the folders' names give train, validation" in listing.matched


@pytest.mark.parametrize(
    "names", ["7_left 7_right 8_left", "RET7OS RET7OD RET8OS", "7_l1 7_r2 8_l1"]
)
def test_both_eyes_in_file_names_are_one_patient(read, tmp_path, names):
    paths = [f"{label}/{name}.png" for label, name in zip("aba", names.split(), strict=True)]
    manifest = "image,label,patient\n" + "".join(f"{path},{path[0]},\n" for path in paths)
    for listing in (read(*paths), read(tables={"manifest.csv": manifest})):
        first, second, third = (told(listing, "patient", "eye")[path] for path in paths)
        assert first[0] == second[0] != third[0] and (first[1], second[1]) == ("left", "right")
        assert "Patients: 2 ids in file names" in listing.guesses(tmp_path)


def test_splits_that_number_their_own_patients_share_none(read):
    listing = read(
        *(
            f"{s}/{c}/{n}_{eye}.png"
            for s in ("train", "test")
            for c, n in ("a1", "b2")
            for eye in "LR"
        )
    )
    assert len({record.patient for record in listing.records}) == 4


def test_smdg_takes_patients_from_original_names_across_odirs_parts(read):
    rows = [("OIA-ODIR-TRAIN-1", "1029_right.jpg"), ("OIA-ODIR-TEST-ONLINE-1", "1029_left.jpg")]
    rows += [("BEH-1", "IM000563 (2).JPG")]
    table = "names,types,original_name,patient_id,fundus\n"
    table += "".join(f"{name},0,{original},,/f/{name}.png\n" for name, original in rows)
    listing = read(*(f"f/{n}.png" for n, _ in rows), tables={"metadata - standardized.csv": table})
    assert list(told(listing, "patient", "eye").values()) == [
        ("OIA-ODIR-1029", "right"),
        ("OIA-ODIR-1029", "left"),
        ("", ""),
    ]


def test_an_unread_format_is_pointed_out(read):
    assert "d.jfif" in " ".join(read("x/a.png", "y/b.png", "d.jfif").notes)


def test_a_localizer_is_left_out_beside_volumes_and_kept_among_its_like(tmp_path):
    gray = {"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"}
    for label in "ab":
        write_dicom(tmp_path / label / "ir.dcm", NOISE, **gray)
    assert len(read_source(tmp_path, dataset="d")) == 2
    write_dicom(tmp_path / "a/oct.dcm", np.stack([NOISE] * 2))
    listing = list_source(tmp_path, dataset="d")
    assert list(told(listing)) == ["a/oct.dcm#1", "a/oct.dcm#2"] and "localizer" in listing.notes[0]


def test_an_e2e_file_gives_its_patient_and_each_frames_eye(read, tmp_path):
    pytest.importorskip("eyepy")
    for name in "ab":
        write_e2e(tmp_path / f"{name}.e2e", np.stack([NOISE] * 3), eyes="LLR")
    listing = read(tables={"x.csv": "file,eye,dx\na,OD,sick\na,OS,well\nb,,sick\n"})
    assert told(listing, "label", "eye") == {
        f"{name}.e2e#{frame}": ("sick" if name == "b" or frame == 3 else "well", eye)
        for name in "ab"
        for frame, eye in enumerate(["left", "left", "right"], start=1)
    }
    assert {record.patient for record in listing.records} == {"d-patient-0001"}


@pytest.mark.parametrize("name", ["data/a/{}.png", "data/{}/1.png", "{}/a/1.png"])
def test_a_name_that_is_not_utf8_is_refused_until_it_is_renamed(read, tmp_path, capsys, name):
    wrong = os.fsdecode("眼底".encode("gbk"))
    try:
        (path := tmp_path / name.format(wrong)).parent.mkdir(parents=True)
        Image.fromarray(NOISE).save(path)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    assert command("init", path.parents[1], "--out", tmp_path / "s") == 2
    assert "not UTF-8" in capsys.readouterr().err and not (tmp_path / "s").exists()
    (right := tmp_path / name.format("眼底")).parent.mkdir(parents=True, exist_ok=True)
    path.rename(right)
    assert len(list_source(right.parents[1], dataset="d").records) == 1


@pytest.mark.parametrize("heading", ["Image quality grade", "age_category", "Predicted label"])
def test_a_column_about_something_else_is_not_guessed_to_be_the_label(read, heading):
    tables = {"x.csv": f"image,{heading},truth\na,1,sick\nb,2,well\n"}
    assert "--column label=NAME" in read("a.png", "b.png", tables=tables).no_labels
    assert told(read(label="truth"), "label") == {"a.png": ("sick",), "b.png": ("well",)}
    assert told(read(label=heading), "label") == {"a.png": ("1",), "b.png": ("2",)}


def test_a_sheet_with_two_diseases_asks_which_is_the_label(read):
    staged = {"x.csv": "image,Glaucoma,Glaucoma stage\na,1,2\nb,0,0\n"}
    assert told(read("a.png", "b.png", tables=staged), "label")["a.png"] == ("1",)
    with pytest.raises(FovealError, match="whether 'Glaucoma' or 'DR' is the label"):
        read(tables={"x.csv": "image,Glaucoma,DR\na,1,0\nb,0,1\n"})
    assert told(read(label="Glaucoma"), "label") == {"a.png": ("1",), "b.png": ("0",)}
    assert told(read(label="DR"), "label") == {"a.png": ("0",), "b.png": ("1",)}
