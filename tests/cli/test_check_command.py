import re

import numpy as np
import pandas as pd
import pytest
from builders import command, command_without_torch, write_dataset
from PIL import Image, ImageOps

from foveal.data.checks.likeness import near_copies, signature
from foveal.ingest.sources import read_source


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data").parent


@pytest.fixture
def check(data, tmp_path, capsys):
    def check(change=lambda table: table, source="manifest.csv"):
        change(pd.read_csv(data / "manifest.csv")).to_csv(data / "manifest.csv", index=False)
        status = command("check", data / source, "--out", tmp_path / "out")
        return status, "".join(capsys.readouterr())

    return check


def test_clean_data_are_counted_without_a_warning_or_torch(data, tmp_path):
    command_without_torch(tmp_path, "check", data)
    out = tmp_path / "foveal-check"
    counts = pd.read_csv(out / "tables/counts.csv").to_numpy().tolist()
    assert counts == [["data", "normal", 12, 6, 12], ["data", "sick", 12, 6, 12]]
    assert pd.read_csv(out / "tables/problems.csv").empty
    assert np.asarray(Image.open(out / "contact-sheet.png")).std() > 30


def test_all_problems_come_at_once_and_run_names_the_same(data, check, tmp_path, capsys):
    (data / "00-0.png").unlink()
    (data / "01-0.png").write_text("x")
    Image.new("L", (48, 20)).save(data / "mask-02-0.png")
    status, said = check(lambda table: table.assign(label=[*table.label[:-1], "rare"]))
    assert status == 2 and command("run", data, "--out", tmp_path / "run") == 2
    for text in (said, capsys.readouterr().err):
        assert re.search(
            r"(?s)4 problem.*not exist.*cannot be read.*wrong shape.*'rare' has 1", text
        )
    assert not (tmp_path / "run").exists()


def test_copies_and_patients_across_splits_and_labels(data, check, tmp_path):
    (data / "11-0.png").write_bytes((data / "00-0.png").read_bytes())
    ImageOps.mirror(Image.open(data / "01-0.png")).save(data / "09-0.png", "jpeg", quality=95)
    status, said = check(lambda table: table.assign(split=["train"] * 13 + ["test"] * 11))
    assert status == 0 and "1 patient is in several splits. See: 06-0.png" in said
    copies = pd.read_csv(tmp_path / "out/tables/duplicates.csv")
    assert copies[["kind", "image_a", "image_b", "across"]].to_numpy().tolist() == [
        ["exact", "00-0.png", "11-0.png", "labels;splits;patients"],
        ["near", "01-0.png", "09-0.png", "splits;patients"],
    ]
    (data / "s.toml").write_text(
        'datasets = [{source = "manifest.csv"}]\nsplits.scheme = "manifest"'
    )
    status, said = check(source="s.toml")
    assert status == 2 and "patient 'data006'" in said and "one image file" in said


def test_a_class_that_comes_from_one_source_or_size(data, check):
    for number, row in pd.read_csv(data / "manifest.csv").query("label == 'sick'").iterrows():
        Image.open(data / row.image).resize((60 + number, 60 + number)).save(data / row.image)
    _, said = check(
        lambda table: table.assign(dataset=table.label.map({"sick": "a", "normal": "b"}))
    )
    assert re.search("confounded with source: 100% of the '.*' images come from ., and 0%", said)
    assert "confounded with image size" in said


def test_copies_of_real_images_are_found_and_other_patients_are_not(real_data):
    for name in ("drishti-gs", "hrf", "oct-kermany"):
        records = read_source(real_data / name, dataset=name)
        images = [record.read() for record in records]
        copies = [image.resize((224, 224)).point(lambda value: 0.9 * value) for image in images]
        pairs = near_copies(np.array([signature(image) for image in images + copies]))
        count = len(images)
        assert {b for _, b, _ in pairs} >= set(range(count, 2 * count))
        assert all(records[a % count].unit == records[b % count].unit for a, b, _ in pairs)


def test_copies_are_found_across_blocks():
    signatures = np.random.default_rng(0).integers(-100, 100, (2100, 32, 32), np.int8)
    signatures[[1500, 2099]] = signatures[[1400, 3]]
    assert [pair[:2] for pair in near_copies(signatures)] == [(1400, 1500), (3, 2099)]


def test_a_table_past_the_limit_is_refused(tmp_path, capsys):
    (tmp_path / "manifest.csv").write_text("image,label\n" + "a.png,a\n" * 1_000_001)
    assert command("check", tmp_path / "manifest.csv", "--out", tmp_path / "out") == 2
    assert "over 1,000,000 rows" in capsys.readouterr().err


def test_sites_that_number_their_patients_alike_and_columns_that_nearly_fit(data, check):
    def change(table):
        sites = table.assign(dataset=["a", "b"] * 12)
        return sites.rename(columns={"eye": "Laterality", "mask_spot": "Disc mask"})

    _, said = check(change)
    assert "12 patient ids are in several data sets" in said
    assert "'laterality' is the eye" in said and "name it 'mask_disc'" in said
    for own, patients in (("true", 12), ("'per-site'", 24)):
        entry = f"source = 'manifest.csv', own_patient_ids = {own}"
        (data / "s.toml").write_text(f"datasets = [{{{entry}}}]")
        assert f"24 images of {patients} patients" in check(source="s.toml")[1]
    status, said = check(lambda table: table.rename(columns={"patient": "MRN"}))
    assert status == 0 and "24 images of 12 patients" in said


def test_gray_areas_in_masks_are_queried_and_smoothed_edges_are_not(data, check):
    def warned(mask):
        for path in data.glob("mask-*.png"):
            mask.save(path)
        return "a few gray levels" in check()[1]

    radius = np.hypot(*np.mgrid[-72:72, -72:72])
    assert warned(Image.fromarray((85 * np.digitize(radius[::3, ::3], [60, 40, 20])).astype("u1")))
    assert not warned(Image.fromarray(np.uint8(255) * (radius < 50)).reduce(3))


def test_an_image_like_two_others_is_linked_to_both():
    a, b = np.random.default_rng(0).normal(0, 20, (2, 32, 32))
    signatures = np.array([a + 0.5 * b, a - 0.5 * b, a]).astype(np.int8)  # the first two differ
    assert [pair[:2] for pair in near_copies(signatures)] == [(0, 2), (1, 2)]
