"""A folder's guessed manifest is written, is named, and reads as the folder did."""

import numpy as np
import pandas as pd
from builders import command
from PIL import Image

from foveal.data.cohort import DatasetSettings
from foveal.ingest.gather import gather


def save(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(seed).integers(0, 255, (32, 32), np.uint8)
        Image.fromarray(pixels).save(root / name)


def described(source):
    records = gather([DatasetSettings(source=source, name="clinic")], None).records
    return {r.path.resolve(): (r.label, r.patient, r.eye, r.split) for r in records}


def test_check_writes_and_names_the_manifest_that_it_guessed(tmp_path, capsys):
    data, out = tmp_path / "clinic", tmp_path / "out"
    names = [f"{label}/{label}{n}_{eye}.png" for label in "ab" for n in "123" for eye in "LR"]
    save(data, *names)
    assert command("check", data, "--out", out) == 0
    manifest = out / "guessed/clinic.csv"
    assert str(manifest) in capsys.readouterr().out
    table = pd.read_csv(manifest)
    assert table.groupby("label").patient.nunique().to_dict() == {"a": 3, "b": 3}
    assert described(manifest) == described(data)

    table.assign(image=table.image.str.removeprefix("../../clinic/")).to_csv(
        data / "manifest.csv", index=False
    )
    assert command("check", data, "--out", out) == 0  # nothing is guessed any more
    assert not manifest.parent.exists() and "what Foveal guessed" not in capsys.readouterr().out


def test_the_guessed_manifest_has_no_column_that_may_name_a_person(tmp_path):
    save(tmp_path / "d", *(f"{n}.png" for n in range(6)))
    rows = "".join(f"{n}.png,{'ab'[n % 2]},S{n},Ann {n},f\n" for n in range(6))
    (tmp_path / "d/manifest.csv").write_text("image,label,subject,remark,sex\n" + rows)
    assert command("check", tmp_path / "d", "--out", tmp_path / "out") == 0
    table = pd.read_csv(tmp_path / "out/guessed/d.csv")
    assert list(table) == ["image", "label", "patient", "sex"]
    assert table.patient.tolist() == [f"S{n}" for n in range(6)]
