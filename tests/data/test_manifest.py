import os
from dataclasses import replace

import pandas as pd
import pytest

from foveal import FovealError
from foveal.ingest.sources import read_source

CLEAN = "image,label,patient,eye,mask_disc\na.png,NA,007,OD,m.png\nsub/é b.png,NA,7,left,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a.png", "sub/é b.png", "m.png"):
        (tmp_path / name).touch()

    def read(text):
        (tmp_path / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return [replace(r, origin="") for r in read_source(tmp_path, dataset="d")]

    return read


def test_cells_stay_text(read, tmp_path):
    first, second = read(CLEAN)
    assert (first.label, first.patient, first.eye) == ("NA", "007", "right")
    assert first.masks == {"disc": tmp_path / "m.png"}
    assert (second.patient, second.masks) == ("7", {})


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My study\n\n" + CLEAN.replace("\na", "\n,,,,\n\na"),
        CLEAN.replace("image,label", "Image,LABEL").replace("mask_disc", "Mask Disc"),
        CLEAN.replace("sub/", "sub\\").replace("left,", "left"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\r" + CLEAN.replace(",", ";").replace("\n", "\r"),
        CLEAN.replace("sub/é", "SUB/e\u0301").replace("a.png", "./A.PNG"),
    ],
)
def test_other_ways_of_saving_give_the_same_records(read, saved):
    assert read(saved) == read(CLEAN)


def test_a_workbook_gives_the_same_records(read, tmp_path):
    clean = read(CLEAN)
    table = pd.read_csv(tmp_path / "manifest.csv", dtype=str, keep_default_na=False)
    table.to_excel(tmp_path / "list.xlsx", index=False, startrow=2)
    assert [
        replace(r, origin="") for r in read_source(tmp_path / "list.xlsx", dataset="d")
    ] == clean


def test_letter_case_does_not_make_a_class_or_a_patient(read):
    records = read("image,label,patient\na.png,Sick,p1\nm.png,sick,P1\nsub/é b.png,sick,n/a\n")
    assert {record.label for record in records} == {"sick"}
    assert records[0].patient == records[1].patient
    assert records[2].patient == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\nx.png,a\n\ny.png,b\n", r"(?s)row 2: image 'x.png' does not.*row 4"),
        ("image,label\na.png,\nb.png,x\n", "row 2: the label is empty"),
        ("image,label\na.png,a\na.png,b\n", "row 3: a.png is also in row 2"),
        ("image,label,eye\na.png,a,both\n", "eye is 'both'"),
        ("image,label,label\na.png,a,b\n", "'label' twice"),
        ("image,label\na.png,a,b\n", "row 2: more cells"),
        ("file,class\na.png,a\n", "no header with the column image"),
        ("image,label\n", "no rows"),
        ("image,label,frame\na.png,a,0\n", "The first frame is 1"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(FovealError, match=message):
        read(text)


def test_the_eye_and_the_split_may_have_other_headings(read):
    records = read("image,label,Laterality,Usage\na.png,a,OS,Train\nm.png,b,NA,test\n")
    assert [(r.eye, r.split) for r in records] == [("left", "train"), ("", "test")]


def test_edits_that_were_saved_as_a_workbook_are_not_passed_over(read, tmp_path):
    pd.DataFrame({"image": ["a.png"], "label": ["b"]}).to_excel(
        book := tmp_path / "manifest.xlsx", index=False
    )
    os.utime(book, (2**33, 2**33))
    with pytest.raises(FovealError, match=r"manifest\.xlsx is newer"):
        read("image,label\na.png,a\n")
    assert read_source(book, dataset="d")[0].label == "b"
    book.unlink()
    assert read("image,label\na.png,a\n")[0].label == "a"


def test_class_folders(tmp_path):
    names = ["train/CNV/CNV-12-1.JPEG", "val/cnv/x.png", "train/CNV/._x.png", "train/Thumbs.db"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [(r.label, r.patient, r.split) for r in read_source(tmp_path, dataset="d")]
    assert found == [("CNV", "12", "train"), ("CNV", "", "validation")]
    (tmp_path / "stray.png").touch()
    with pytest.raises(FovealError, match=r"stray\.png is not directly inside a class folder"):
        read_source(tmp_path, dataset="d")


def test_what_a_spreadsheet_made_of_an_id_is_no_patient(read):
    assert read("image,label,patient\na.png,a,#REF!\n")[0].patient == ""
    with pytest.raises(FovealError, match=r"row 2: patient is .* rounded a long id"):
        read("image,label,patient\na.png,a,1.23457E+11\n")
