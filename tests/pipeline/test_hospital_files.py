"""DICOM with a burned-in banner, and files with many bits, on their way to reports and raters."""

import shutil

import numpy as np
import pandas as pd
import pytest
from builders import command, disc, run, small_cnn, tiny_study, write_dataset
from medical_files import write_dicom
from PIL import Image

import foveal
from foveal import FovealError

pytestmark = pytest.mark.usefixtures("without_figures")
QUICK = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": ["center"]}}
ALLOW = "--allow-burned-in-text"


@pytest.fixture
def flagged(tmp_path):
    """A manifest of four dark pictures with a white banner over their top quarter, and maps."""
    np.save(tmp_path / "map.npy", np.eye(8))
    rows = ["image,label,patient,map_own"]
    for number in range(4):
        pixels = np.random.default_rng(number).integers(40, 70, (32, 32), np.uint8)
        pixels[:8] = 255
        write_dicom(
            tmp_path / f"{number}.dcm", pixels, BurnedInAnnotation="YES", PatientID=f"p{number}"
        )
        rows.append(f"{number}.dcm,{'ab'[number % 2]},p{number},map.npy")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    return tmp_path / "manifest.csv"


def brightest(out):
    return np.load(next(out.rglob("pictures.npy"))).max()


def create(source, out, *options):
    (raters := out.with_suffix(".csv")).write_text("rater\nA\n")
    line = "rate", "create", source, "--phase", "screen", "--cases", 2, "--raters", raters
    return command(*line, "--out", out, *options)


def test_no_header_and_no_banner_reaches_a_report_or_a_rater(tmp_path):
    rng, rows = np.random.default_rng(0), []
    spot = disc(80, 50, 40, 10)
    Image.fromarray(spot).save(tmp_path / "mask.png")
    for number in range(8):
        frames = (
            rng.integers(40, 70, (3, 80, 80), np.uint8)
            + np.uint8([0, 40, 80])[:, None, None] * spot
        )
        frames[:, :16] = 255
        write_dicom(
            tmp_path / f"{number}.dcm",
            frames,
            BurnedInAnnotation="YES",
            PatientID=f"SECRET-{number}",
        )
        rows += [[f"{number}.dcm", frame, "ab"[number % 2], "mask.png"] for frame in (1, 3)]
    manifest = tmp_path / "manifest.csv"
    pd.DataFrame(rows, columns=["image", "frame", "label", "mask_spot"]).to_csv(
        manifest, index=False
    )
    out = tmp_path / "out"
    datasets = [{"source": "manifest.csv", "crop": {"top": 0.2}}]
    results = run(tiny_study(manifest, datasets=datasets), out)
    predictions = results.table("predictions")
    assert len(predictions) == 16 and (predictions.groupby("patient").fold.nunique() == 1).all()
    assert predictions.patient.nunique() == 8
    pictures, masks = (np.load(next(out.rglob(name))) for name in ("pictures.npy", "masks.npy"))
    assert pictures.max() < 200
    assert (
        ((pictures[1, ..., 0] > 95) == (masks[1] > 0.5)).mean() > 0.99 > (pictures[0] < 50).mean()
    )

    (tmp_path / "raters.csv").write_text("rater\nA\n")
    options = "--phase", "screen", "--cases", 2, "--raters", tmp_path / "raters.csv"
    assert command("rate", "create", out, *options, "--out", out / "rated") == 0
    shown = [Image.open(path) for path in (out / "rated/images").iterdir()]
    assert {image.width / image.height for image in shown} == {80 / 64}
    assert not any(b"SECRET" in p.read_bytes().upper() for p in out.rglob("*") if p.is_file())


def test_raters_see_own_maps_only_after_a_crop_or_a_clearance(flagged, tmp_path, capsys):
    assert create(flagged, tmp_path / "refused") == 2 and "--crop" in capsys.readouterr().err
    assert create(flagged, tmp_path / "allowed", ALLOW) == 0
    assert create(flagged, tmp_path / "cropped", "--crop", "top=0.25") == 0
    shown = [Image.open(path) for path in (tmp_path / "cropped/images").iterdir()]
    assert {round(image.width / image.height, 2) for image in shown} == {1.33}


def test_the_contact_sheet_shows_no_flagged_picture(flagged, tmp_path):
    def sheet(status, *options):
        assert command("check", flagged, "--out", tmp_path / "check", *options) == status
        return (tmp_path / "check/contact-sheet.png").read_bytes()

    withheld, allowed = sheet(2), sheet(0, ALLOW)
    assert sheet(0, "--crop", "top=0.25") not in (withheld, allowed)
    write_dicom(tmp_path / "0.dcm", np.eye(32, dtype=np.uint8) * 255, BurnedInAnnotation="YES")
    assert sheet(2) == withheld and sheet(0, ALLOW) != allowed


def test_a_run_stores_no_flagged_picture_until_it_is_cropped_or_allowed(flagged, tmp_path):
    out, study = tmp_path / "out", tmp_path / "study.toml"
    text = 'preset = "own-maps"\nbootstrap_draws = 100\n[[datasets]]\nsource = "manifest.csv"\n'
    study.write_text(text + "[preprocessing]\ncrop = { top = 0.25 }\n")  # it hides nothing
    assert command("run", study, "--out", out) == 2
    assert not [*out.rglob("pictures.*"), *out.glob("report.html")]
    study.write_text(text)
    assert command("run", study, "--out", out, "--crop", "top=0.25") == 0 and brightest(out) < 80
    study.write_text(text + "allow_burned_in_text = true\n")
    assert command("run", study, "--out", out) == 0 and brightest(out) == 255
    assert create(out, tmp_path / "rated") == 0

    with (out / "tables/notes.csv").open("a") as notes:  # as Foveal 0.1.0 warned
        notes.write("data,1 of 4 images says that text is burned in: 0.dcm.\r\n")
    for options, status in (((), 2), ((ALLOW,), 0)):
        assert create(out, tmp_path / "later", *options) == status
        assert command("explore", out, "--out", tmp_path / "explorer", *options) == status
    assert command("report", out) == 2


@pytest.mark.parametrize("mirrors", [False, True])
def test_an_audit_takes_a_crop_or_a_clearance(flagged, tmp_path, mirrors):
    """The results of a function that mirrors stand in for the files, which have the flag."""

    def audit(**dataset):
        given = {"size": 32, "mean": 0, "std": 1, "methods": "grad-cam", "progress": False}
        if mirrors:
            given["preprocess"] = lambda image: np.asarray(image.resize((32, 32)))[:, ::-1]
        images, settings = sorted(tmp_path.glob("*.dcm")), QUICK | {"dataset": dataset}
        return foveal.audit(small_cnn(2), images, settings=settings, out=tmp_path / "out", **given)

    with pytest.raises(FovealError, match="text is burned in"):
        audit()
    assert not [*tmp_path.rglob("*.png"), *tmp_path.rglob("pictures.*")]
    assert brightest(audit(crop={"top": 0.25}).folder) < 80
    assert brightest(audit(allow_burned_in_text=True).folder) == 255


def test_an_audit_of_arrays_takes_their_range_and_the_codes_of_their_masks(tmp_path):
    images = [np.full((32, 32), 4000 + 100 * number, np.uint16) for number in range(4)]
    rim, cup = disc(32, 16, 16, 10), disc(32, 16, 16, 5)
    given = {"size": 32, "mean": 0, "std": 1, "methods": "grad-cam", "progress": False}
    with pytest.raises(FovealError, match="which value is white"):
        foveal.audit(small_cnn(2), images, settings=QUICK, out=tmp_path, **given)
    settings = QUICK | {"dataset": {"pixel_range": [0, 5100], "mask_codes": {"cup": [2]}}}
    masks = {"cup": [np.uint8(rim) + cup] * 4}
    foveal.audit(small_cnn(2), images, masks=masks, settings=settings, out=tmp_path, **given)
    pictures, coverage = (np.load(next(tmp_path.rglob(f"{n}.npy"))) for n in ("pictures", "masks"))
    assert list(pictures[:, 0, 0, 0]) == [200, 205, 210, 215] and (coverage == cup).all()


def test_raters_and_explain_get_the_scale_that_the_model_learned_from(tmp_path, capsys):
    manifest, out = write_dataset(tmp_path / "data", patients=8, per_patient=1), tmp_path / "out"
    for path in manifest.parent.glob("0*.png"):
        Image.fromarray(np.uint16(Image.open(path).convert("L")) * 10).save(path)
    datasets = [{"source": "manifest.csv", "pixel_range": [0, 10200]}]
    run(tiny_study(manifest, datasets=datasets), out)
    assert create(out, tmp_path / "rated") == 0
    shown = [Image.open(path) for path in (tmp_path / "rated/images").glob("*.jpg")]
    assert sum(abs(np.median(image) - 20) <= 1 for image in shown) >= 2  # the rest are overlays

    def explain(image, *options):
        line = "explain", image, "--model", out / "models/tiny/fold-1", "--method", "grad-cam"
        status = command(*line, "--out", tmp_path / "explained", *options)
        return status or np.load(tmp_path / "explained/maps/grad-cam.npy").tobytes()

    first = shutil.copy(manifest.with_name("00-0.png"), tmp_path)
    assert explain(first) == explain(first, "--pixel-range", 0, 10200)
    assert explain(first) != explain(first, "--pixel-range", 0, 4095)

    banner = write_dicom(tmp_path / "a.dcm", np.eye(32, dtype=np.uint8), BurnedInAnnotation="YES")
    assert explain(banner) == 2 and "burned in" in capsys.readouterr().err
    assert 2 not in (explain(banner, ALLOW), explain(banner, "--crop", "top=0.25"))
