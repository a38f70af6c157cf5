"""REFUGE and PAPILA as they unpack. All files are synthetic."""

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, command
from PIL import Image

from foveal import FovealError
from foveal.config.study_file import load_study
from foveal.data.decoded import Decoded
from foveal.data.images.contours import read_contour


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def photograph(path):
    Image.new("RGB", (60, 40), (200, 90, 30)).save(made(path))


def initialized(root, capsys):
    """The cohort, and the pixels of each image's disc and cup."""
    assert command("init", root, "--out", root.parent / "study") == 0
    assert "do not fit" not in capsys.readouterr().out
    cohort = cohort_of(load_study(root.parent / "study/study.toml"))
    codes = cohort.sources[0].mask_codes
    return cohort, [[Decoded(r, codes).mask(s) for s in ("disc", "cup")] for r in cohort.records]


def test_refuge_has_the_labels_and_masks_of_all_three_parts(tmp_path, capsys):
    root, coded = tmp_path / "refuge", np.full((40, 60), 255, np.uint8)
    coded[10:20, 10:30], coded[12:15, 12:16] = 128, 0
    for image, mask in [
        ("Training400/Glaucoma/g0001", "Annotation-Training400/Disc_Cup_Masks/Glaucoma/g0001"),
        ("Training400/Non-Glaucoma/n0001", "Annotation-Training400/Disc_Cup_Masks/N/n0001"),
        ("REFUGE-Validation400/V0001", "REFUGE-Validation400-GT/Disc_Cup_Masks/V0001"),
        ("Test400/T0001", "REFUGE-Test-GT/Disc_Cup_Masks/G/T0001"),
    ]:
        photograph(root / f"{image}.jpg")
        Image.fromarray(coded).save(made(root / f"{mask}.bmp"))
    photograph(root / "Annotation-Training400/Disc_Cup_Fovea_Illustration/Glaucoma/g0001.jpg")
    for sheet, name, label in [
        ("Annotation-Training400/Fovea_location", "g0001", {}),
        ("REFUGE-Validation400-GT/Fovea_locations", "V0001", {"Glaucoma Label": 0}),
        ("REFUGE-Test-GT/Glaucoma_label_and_Fovea_location", "T0001", {"Label(Glaucoma=1)": 1}),
    ]:
        row = {"ID": 1, "ImgName": f"{name}.jpg", **label, "Fovea_X": 3.5}
        pd.DataFrame([row]).to_excel(root / f"{sheet}.xlsx", index=False)
    cohort, masks = initialized(root, capsys)
    assert {r.path.stem: (r.label, r.split) for r in cohort.records} == {
        "g0001": ("glaucoma", "train"),
        "n0001": ("non-glaucoma", "train"),
        "V0001": ("non-glaucoma", "validation"),
        "T0001": ("glaucoma", "test"),
    }
    assert [(disc.sum(), cup.sum()) for disc, cup in masks] == [(200, 12)] * 4


def test_papila_gives_each_eye_its_own_diagnosis_and_outlines(tmp_path, capsys):
    root = tmp_path / "PapilaDB"
    for eye, diagnoses in (("OD", [0, 1]), ("OS", [1, 2])):
        header = [[None, "Age", "Diagnosis", "IOP"], [None, "Age", "Diagnosis", "Perkins"], ["ID"]]
        rows = [[f"#00{n}", 50 + n, code, 14] for n, code in zip((2, 4), diagnoses, strict=True)]
        sheet = made(root / f"ClinicalData/patient_data_{eye.lower()}.xlsx")
        pd.DataFrame(map(pd.Series, header + rows)).to_excel(sheet, index=False, header=False)
        for name in (f"RET002{eye}", f"RET004{eye}"):
            photograph(root / f"FundusImages/{name}.jpg")
            photograph(root / f"ExpertsSegmentations/ImagesWithContours/Opht_cont_{name}.jpg")
            for part, right in (("disc", 50.5), ("cup", 35.5)):
                corners = [(30.5, 4.5), (right, 4.5), (right, 14.5), (30.5, 14.5)]
                outline = root / f"ExpertsSegmentations/Contours/{name}_{part}_exp1.txt"
                np.savetxt(made(outline), corners)
    cohort, masks = initialized(root, capsys)
    assert [(r.patient, r.eye, r.label, r.columns["age"]) for r in cohort.records] == [
        ("002", "right", "normal", "52"),
        ("002", "left", "glaucoma", "52"),
        ("004", "right", "glaucoma", "54"),
    ]
    for disc, cup in masks:
        assert disc.shape == (40, 60) and (disc.sum(), cup.sum()) == (200, 50)
        assert disc[5:15, 31:51].all()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("1 2\n3 4\n", "is no outline"),
        ("notes on this eye\n", "is no outline"),
        ("0.1 0.1\n0.5 0.1\n0.5 0.6\n", "does not fit"),
        ("900 700\n950 700\n950 760\n", "does not fit"),
    ],
)
def test_what_is_no_outline_of_this_image_is_refused(tmp_path, text, said):
    (path := tmp_path / "disc.txt").write_text(text)
    with pytest.raises(FovealError, match=said):
        read_contour(path, (60, 40))
