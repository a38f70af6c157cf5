"""Folders without a manifest. All but the first test use generated files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, command, disc
from medical_files import write_dicom
from openpyxl import Workbook
from PIL import Image

from foveal.config.study_file import load_study
from foveal.ingest.sources import list_source, read_source
from foveal.private import with_names


def described(records):
    return {
        r.path.resolve(): (r.label, r.patient, {s: p.resolve() for s, p in r.masks.items()})
        for r in records
    }


@pytest.mark.parametrize("name", ["drishti-gs", "hrf", "oct-kermany"])
def test_init_rebuilds_the_real_sets_manifests(real_data, tmp_path, name):
    data = shutil.copytree(real_data / name, tmp_path / name, copy_function=shutil.copyfile)
    data.chmod(0o755)
    expected = described(read_source(data, dataset=name))
    (data / "manifest.csv").unlink()
    assert command("init", data, "--out", tmp_path / "study") == 0
    for source in (tmp_path / "study/study.toml", data):
        assert described(cohort_of(load_study(source)).records) == expected


@pytest.fixture
def read(tmp_path):
    def read(*names, **tables):
        noise = np.random.default_rng(0).integers(0, 255, (16, 16), np.uint8)
        for name in names:
            (path := tmp_path / name.lstrip("!")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(disc(16, 8, 8, 4) if name[0] == "!" else noise).save(path, "png")
        for name, content in tables.items():
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
                continue
            book = Workbook()
            for row in content:
                book.active.append(row)
            book.save(tmp_path / name)
        return list_source(tmp_path, dataset="d")

    return read


def brief(listing):
    assert not listing.problems
    return {
        r.image: (r.label, r.patient, {s: f"{p.parent.name}/{p.name}" for s, p in r.masks.items()})
        for r in listing.records
    }


def test_drishti_as_its_archive_has_it(read):
    image = "files/files/Test/Images/glaucoma/drishtiGS_001.png"
    header = [
        "Drishti-GS File",
        "Patient ID",
        *(f"Marking {n}" for n in "1234"),
        "Additional Expert",
    ]
    rows = [
        ["Title"],
        [],
        [],
        [],
        [None, *header, "Total"],
        [None, "drishtiGS_001'", 17, -1, -1, 1, 1, 1, "=1"],
    ]
    mask = "files/files/Test/Test_GT/drishtiGS_001/SoftMap/drishtiGS_001_ODsegSoftmap.png"
    assert brief(read(image, mask, **{"Drishti-GS1_diagnosis.xlsx": rows})) == {
        image: ("glaucoma", "17", {"disc": "SoftMap/drishtiGS_001_ODsegSoftmap.png"})
    }


def test_fives_repeats_its_names_across_splits(read, tmp_path):
    names = [
        f"{split}/{kind}/1_G.png"
        for split in ("train", "test")
        for kind in ("Original", "Ground truth")
    ]
    records = read(*names, "test/Original/2_A.png").records
    assert sorted((r.split, r.label, r.masks.get("vessels", "")) for r in records) == [
        ("test", "amd", ""),
        ("test", "glaucoma", tmp_path / names[3]),
        ("train", "glaucoma", tmp_path / names[1]),
    ]


def test_les_av(read):
    names = ["images/12.png", "images/7.png", "vessel-segmentations/12.png", "masks/12_mask.gif"]
    listing = read(
        *names, **{"Data.xlsx": [["ID", "Diagnosis", "Age"], [12, "NTG", 7], [7, "normal", 12]]}
    )
    assert brief(listing) == {
        "images/12.png": ("glaucoma", "", {"vessels": "vessel-segmentations/12.png"}),
        "images/7.png": ("normal", "", {}),
    }
    assert listing.records[0].valid_area.name == "12_mask.gif"


def test_origa_codes_two_structures_in_one_file(read, tmp_path):
    names = ["ORIGA/Images/001.jpg", "ORIGA/Masks/001.png", "ORIGA/Images_Cropped/001.jpg"]
    listing = read(*names, **{"OrigaList.csv": "Eye,Filename,Set,Glaucoma\nOS,001.jpg,A,1\n"})
    masks = dict.fromkeys(("disc", "cup"), "Masks/001.png")
    assert (
        brief(listing) == {names[0]: ("glaucoma", "", masks)} and listing.records[0].eye == "left"
    )
    assert "Images_Cropped/001.jpg" in listing.notes[0]
    assert command("init", tmp_path, "--out", tmp_path / "study") == 0
    for source in (tmp_path / "study/study.toml", tmp_path / "ORIGA/.."):
        assert cohort_of(load_study(source)).sources[0].mask_codes == {"disc": [1, 2], "cup": [2]}


def test_smdg(read):
    table = (
        "types,fundus,names,fundus_od_seg,fundus_oc_seg,bv_seg\n"
        "1,/full-fundus/ORIGA-1.png,ORIGA-1,/optic-disc/ORIGA-1.png,Not Visible,\n"
        "-1,/full-fundus/LES-AV-2.png,LES-AV-2,,,/blood-vessel/LES-AV-2.png\n"
    )
    names = [f"full-fundus/full-fundus/{name}.png" for name in ("ORIGA-1", "LES-AV-2")]
    listing = read(
        *names, "optic-disc/optic-disc/ORIGA-1.png", **{"metadata - standardized.csv": table}
    )
    assert brief(listing) == {
        names[0]: ("glaucoma", "", {"disc": "optic-disc/ORIGA-1.png"}),
        names[1]: ("suspect", "", {}),
    }
    assert [r.dataset for r in listing.records] == ["ORIGA", "LES-AV"]
    assert listing.leave_out == ["suspect"] and "blood-vessel/LES-AV-2.png" in listing.notes[0]


SHEET = "File name,Age,Diagnosis,Patient ID,Side\n007.jpg,12,NA,01,OD\n012.jpg,7,None,1,OS\n"


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        "Clinic list\n\n" + SHEET.replace(",", " ; ").upper().replace("NONE", "None"),
        SHEET.replace(".jpg", "").replace("007", "7").replace("012", "12"),
        SHEET.replace("\n0", "\nC:\\data\\Photos\\0"),
    ],
)
def test_images_masks_and_a_sheet_pair_by_name(read, sheet):
    masks = "gt/disc/007.png", "gt/007_cup_mask.png", "!vessels/012.png", "gt/disc/999.png"
    listing = read(
        "photos/007.jpg", "photos/012.jpg", "photos/013.jpg", *masks, **{"list.csv": sheet}
    )
    assert brief(listing) == {
        "photos/007.jpg": ("NA", "01", {"disc": "disc/007.png", "cup": "gt/007_cup_mask.png"}),
        "photos/012.jpg": ("None", "1", {"vessels": "vessels/012.png"}),
    }
    assert [r.eye for r in listing.records] == ["right", "left"]
    assert "999.png" in listing.notes[0] and "013.jpg" in listing.notes[1]


def test_a_class_or_an_eye_is_not_taken_for_a_mask(read):
    names = "set/lesion/1.png", "set/normal/1.png", "set/normal/1_OD.png"
    assert brief(read(*names)) == {name: (Path(name).parent.name, "", {}) for name in names}


def test_masks_follow_class_folders_whose_names_repeat(read):
    names = [f"{kind}/{label}/1.png" for kind in ("images", "masks") for label in ("a", "b")]
    assert brief(read(*names)) == {
        f"images/{label}/1.png": (label, "", {"structure": f"{label}/1.png"}) for label in "ab"
    }


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("image,label\n1,a\n", "row 2: '1' could be x/1.png or y/1.png"),
        ("image,label\n2,a\n2,b\n", "row 3: x/2.png has different values in"),
        ("image,finding\n2,a\n", "--column label=NAME, one of image, finding"),
        ("image,grade,diagnosis\n2,a,b\n", "unclear whether 'grade' or 'diagnosis'"),
        ("Patient ID,Bild,label\n2,1,a\n1,2,b\n", "whether 'Patient ID' or 'Bild' names"),
        ("image,label\nx/2,y\ny/1,y\nx/1,x\n", "the label is 'y', but the image is x/2.png"),
    ],
)
def test_an_ambiguous_sheet_is_named(read, tmp_path, capsys, sheet, message):
    read("x/1.png", "x/2.png", "y/1.png")
    (tmp_path / "list.csv").write_text(sheet)
    assert command("init", tmp_path, "--out", tmp_path / "study") == 2
    assert message in capsys.readouterr().err


def test_init_takes_a_hint_keeps_text_and_overwrites_no_edit(read, tmp_path, capsys):
    read("1.png", "2.png", **{"list.csv": "nr,finding\n1,=sick\n2,well\n"})
    arguments = (
        "init",
        tmp_path,
        "--out",
        tmp_path / "s",
        "--column",
        "label=Finding",
        "--column",
        "image=nr",
    )
    assert command(*arguments) == command(*arguments) == 0
    assert pd.read_csv(tmp_path / "s/manifest.csv").label.tolist() == ["'=sick", "well"]
    assert cohort_of(load_study(tmp_path / "s/study.toml")).images.label.tolist() == [
        "=sick",
        "well",
    ]
    (tmp_path / "s/manifest.csv").write_text("edited")
    assert command(*arguments) == 2 and (tmp_path / "s/manifest.csv").read_text() == "edited"


def test_dicom_volumes_get_a_row_for_each_frame_and_a_numbered_patient(tmp_path):
    for name, who in (
        ("sick/IM1", "SECRET-A"),
        ("sick/IM2", "SECRET-A"),
        ("well/1.2.3", "SECRET-B"),
    ):
        frames = np.zeros((2, 8, 8), np.uint8)
        write_dicom(tmp_path / "d" / name, frames, PatientID=who, ImageLaterality="L")
    assert command("init", tmp_path / "d", "--out", tmp_path / "s") == 0
    table = pd.read_csv(tmp_path / "s/manifest.csv")
    assert table.frame.tolist() == [1, 2] * 3 and set(table.eye) == {"left"}
    assert table.patient.tolist() == ["d-patient-0001"] * 4 + ["d-patient-0002"] * 2


def test_a_sheet_may_name_each_patients_folder(read):
    listing = read(
        "007/a.png", "007/b.png", "008/a.png", **{"x.csv": "patient,dx\n7,sick\n8,well\n"}
    )
    assert [(r.patient, r.label) for r in listing.records] == [("7", "sick")] * 2 + [("8", "well")]


def test_a_heading_about_photos_outranks_the_patients_number(read):
    listing = read(
        "1.png", "2.png", **{"x.csv": "Patient ID,Photo no.,dx,slice\n1,2,a,0\n2,1,b,9\n"}
    )
    assert brief(listing) == {"1.png": ("b", "2", {}), "2.png": ("a", "1", {})}


def test_a_row_about_one_eye_does_not_label_the_other(read, tmp_path):
    write_dicom(tmp_path / "P3/IM1", np.zeros((8, 8), np.uint8), ImageLaterality="R")
    sheet = "patient,eye,dx\nP1,OS,sick\nP1,OD,well\nP2,OS,sick\nP3,OS,sick\n"
    listing = read("P1/OD.png", "P1/OS.png", "P2/a.png", "P2/b.png", **{"x.csv": sheet})
    labels = {record.image: record.label for record in listing.records}
    assert labels == {"P1/OD.png": "well", "P1/OS.png": "sick"} | {
        f"P2/{n}.png": "sick" for n in "ab"
    }
    assert "images whose eye is unknown: row 4." in with_names(" ".join(listing.notes))


def test_what_is_disputed_stays_empty_in_the_manifest(read, tmp_path):
    names = "a.png", "b.png", "gt/b_cup.png", "masks/b_cup.png"
    read(*names, **{"x.csv": "image,label\na,sick\na,well\nb,well\n"})
    assert command("init", tmp_path, "--out", tmp_path / "s") == 2
    lines = (tmp_path / "s/manifest.csv").read_text().splitlines()
    assert lines == ["image,label,patient", "../a.png,,", "../b.png,well,"]


def test_an_earlier_manifest_and_a_sheet_about_quality_do_not_pass_for_labels(read, tmp_path):
    read("sick/a.png", "well/b.png", "well/c.png")
    assert command("init", tmp_path, "--out", tmp_path / "s") == 0
    (tmp_path / "well/c.png").rename(tmp_path / "sick/c.png")
    assert brief(read())["sick/c.png"][0] == "sick"
    listing = read(**{"x.csv": "image,Quality grade\na,good\nb,fair\nc,good\n"})
    assert "If the folders are the classes, leave NAME empty" in listing.no_labels
    listing = read(**{"x.csv": "image,Focus grade\na,good\nb,fair\nc,good\n"})
    assert "not from the folders" in listing.notes[0]
    assert command("init", tmp_path, "--out", tmp_path / "t", "--column", "label=") == 0
    assert pd.read_csv(tmp_path / "t/manifest.csv").label.tolist() == ["sick", "sick", "well"]


def test_masks_keep_to_their_patients_folder(read):
    names = "P1/image.png", "P1/mask.png", "P2/image.png", "P2/b25.png", "masks/fluid/P1/b25.png"
    listing = read(*names, **{"x.csv": "patient,dx\nP1,sick\nP2,well\n"})
    assert {image: masks for image, (_, _, masks) in brief(listing).items() if masks} == {
        "P1/image.png": {"structure": "P1/mask.png"}
    }
    assert listing.notes[0].startswith("1 mask has no image")


def test_one_picture_is_not_the_mask_of_a_whole_volume(read, tmp_path):
    write_dicom(tmp_path / "v1.dcm", np.zeros((3, 16, 16), np.uint8))
    listing = read("!v1_slice3_fluid.png", **{"x.csv": "image,label\nv1,sick\n"})
    assert "is one picture" in listing.problems[0]
    assert [record.masks for record in listing.records] == [{}] * 3


def test_dicom_headers_link_patients_and_reveal_those_in_two_sets(tmp_path, capsys):
    for name in ("in/a.dcm", "in/b.dcm", "out/sick/c.dcm", "out/well/d.dcm"):
        write_dicom(tmp_path / name, np.zeros((8, 8), np.uint8))
    (tmp_path / "in/x.csv").write_text("image,label,MRN\na,sick,MADE-UP\nb,well,\n")
    assert {r.patient for r in read_source(tmp_path / "in", dataset="d")} == {"MADE-UP"}
    command("check", tmp_path / "in", "--external", tmp_path / "out", "--out", tmp_path / "c")
    said = capsys.readouterr().out
    assert "'MRN' is the patient" in said and "1 patient of the DICOM headers has several" in said
    assert "has several labels" in said and "MADE-UP" not in said and "SECRET" not in said


def test_mask_codes_divide_an_unnamed_mask_and_must_name_a_structure(read, tmp_path):
    read("images/sick/1.png", "images/well/2.png", "masks/1.png")
    (study := tmp_path / "s.toml").write_text(
        'datasets = [{source = ".", mask_codes = {disc = [1, 2], cup = ["#00ff00"]}}]'
    )
    assert cohort_of(load_study(study)).structures == ["cup", "disc"]
    (tmp_path / "masks/1.png").rename(tmp_path / "masks/1_disc.png")
    assert "mask_codes names 'cup'" in cohort_of(load_study(study)).problems[0]


def test_numbered_patients_are_not_taken_for_grades(read):
    scans = [f"{number}/scan.png" for number in range(1, 5)]
    listing = read(*scans, **{"labels.csv": "patient,grade\n1,0\n2,1\n3,2\n4,0\n"})
    assert [row[:2] for row in brief(listing).values()] == list(zip("0120", "1234", strict=True))
    assert not listing.notes


def test_the_mask_of_a_patient_without_images_goes_to_no_one_else(read):
    names = "p1/left.png", "!p1/left_mask.png", "p2/right.png", "!p3/right_mask.png"
    listing = read(*names, **{"labels.csv": "patient,label\np1,a\np2,b\n"})
    assert [len(record.masks) for record in listing.records] == [1, 0]
    assert "p3/right_mask.png" in listing.notes[0]


def test_maps_beside_the_images_are_read_only_when_asked_for(read, tmp_path):
    for name in ("a/CNV/1.npy", "a/2.npy", "b/1.npy"):
        (path := tmp_path / "maps" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.eye(2))
    plain = read("images/CNV/1.png", "images/DME/1.png", "images/DME/2.png")
    assert [(r.image, r.maps) for r in plain.records][:1] == [("images/CNV/1.png", {})]
    records = read_source(tmp_path, dataset="d", maps=True)
    assert [(r.image, r.label, list(r.maps)) for r in records] == [
        ("CNV/1.png", "CNV", ["a"]),
        ("DME/1.png", "DME", []),  # b/1.npy could be of either image
        ("DME/2.png", "DME", ["a"]),
    ]
