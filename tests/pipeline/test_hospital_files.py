"""DICOM volumes with a burned-in banner, from the manifest to the raters' pictures."""

import numpy as np
import pandas as pd
from builders import command, disc, run, tiny_study
from medical_files import write_dicom
from PIL import Image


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
        write_dicom(tmp_path / f"{number}.dcm", frames, BurnedInAnnotation="YES")
        rows += [[f"{number}.dcm", frame, "ab"[number % 2], "mask.png"] for frame in (1, 3)]
    manifest = tmp_path / "manifest.csv"
    pd.DataFrame(rows, columns=["image", "frame", "label", "mask_spot"]).to_csv(
        manifest, index=False
    )
    assert command("check", manifest, "--out", tmp_path / "check") == 2
    assert "burned in" in (tmp_path / "check/tables/problems.csv").read_text()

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


def test_own_maps_are_not_shown_to_raters_over_burned_in_text(tmp_path, capsys):
    write_dicom(tmp_path / "a.dcm", np.zeros((8, 8), np.uint8), BurnedInAnnotation="YES")
    np.save(tmp_path / "a.npy", np.eye(8))
    (tmp_path / "manifest.csv").write_text("image,label,map_own\na.dcm,sick,a.npy\n")
    (tmp_path / "raters.csv").write_text("rater\nA\n")
    line = "rate", "create", tmp_path, "--phase", "screen", "--cases", 1
    line += "--raters", tmp_path / "raters.csv", "--out", tmp_path / "rated"
    assert command(*line) == 2 and "--crop" in capsys.readouterr().err
    assert command(*line, "--crop", "top=0.25") == 0
