"""`foveal segment` and `foveal.segment`, with a stand-in that finds exactly the planted spot."""

import shutil
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, command, disc, run, tiny_study, write_dataset
from PIL import Image, PngImagePlugin
from planted_anatomy import NO_DISC, SpotFinder

import foveal
from foveal.data.images import read_mask
from foveal.pipeline.plan import make_plans
from foveal.segmentation.anatomy import Anatomy
from foveal.segmentation.mask_files import mark_of


@pytest.fixture(autouse=True)
def finder():
    with patch("foveal.segmentation.find.find_anatomy", SpotFinder()) as stand_in:
        yield stand_in


@pytest.fixture
def source(tmp_path):
    rows = pd.read_csv(manifest := write_dataset(tmp_path / "data", patients=12, per_patient=1))
    rows.loc[6:, "eye"] = ""
    rows["Visit Note (free)"] = ["007", "=1+1", "naïve, quoted", *[""] * 9]
    rows.to_csv(manifest, index=False)
    return manifest


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def segmented(source, out, *options):
    assert command("segment", source, "--out", out, *options) == 0
    return read(out / "manifest.csv"), read(out / "masks.csv").query("structure == 'disc'")


def test_the_manifest_keeps_the_source_adds_the_masks_and_gives_the_same_folds(source, tmp_path):
    rows, outcomes = segmented(source, out := tmp_path / "deep/masks")
    given = read(source)
    assert list(rows)[: len(given.columns)] == list(given)
    assert rows["Visit Note (free)"][:3].tolist() == ["007", "'=1+1", "naïve, quoted"]
    spots = [read_mask(source.parent / name) for name in given.mask_spot]
    y, x = np.array([np.argwhere(spot).mean(axis=0) / 48 for spot in spots]).T
    assert 0 < (y <= 0.3).sum() < 6 and (rows.mask_disc != "").tolist() == (y > 0.3).tolist()
    for row in rows.index[y > 0.3]:
        assert np.array_equal(read_mask(out / rows.mask_disc[row]), spots[row])
    assert rows.eye.tolist() == ["left"] * 6 + ["left" if one < 0.5 else "right" for one in x[6:]]
    assert rows.automatic_eye.tolist() == [""] * 6 + rows.eye[6:].tolist()
    assert (
        outcomes.image[(y <= 0.3).sum() :].tolist()
        == given.image[np.argsort(y)][np.sort(y) > 0.3].tolist()
    )
    assert outcomes.reason[: (y <= 0.3).sum()].tolist() == [NO_DISC] * (y <= 0.3).sum()
    assert Image.open(out / "contact-sheet.png").width > 1000

    def folds(manifest):
        study = tiny_study(manifest, splits={"folds": 3})
        (plan,) = make_plans(study, cohort_of(study)).plans
        return [plan.images.sha256[fold.train].tolist() for fold in plan.folds]

    assert folds(out / "manifest.csv") == folds(source)


@pytest.mark.parametrize("again", ["data/manifest.csv", "masks/manifest.csv"])
def test_a_correction_is_kept_and_counts_as_the_users(source, tmp_path, finder, again):
    _, outcomes = segmented(source, out := tmp_path / "masks")
    files = [out / file for file in outcomes.file]
    declined, resaved, repainted, untouched = files[0], *files[-3:]
    Image.fromarray(drawn := disc(48, 20, 20, 6)).convert("RGBA").save(declined)
    Image.fromarray(drawn).save(resaved)
    kept_notes = PngImagePlugin.PngInfo()
    for key, text in Image.open(repainted).text.items():
        kept_notes.add_text(key, text)
    Image.fromarray(drawn).convert("L").save(repainted, pnginfo=kept_notes)
    changed, looks = untouched.stat().st_mtime_ns, len(finder.calls)
    rows, after = segmented(tmp_path / again, out)
    assert len(finder.calls) == looks and untouched.stat().st_mtime_ns == changed
    corrected = {out / file for file in after.file[after.outcome == "corrected"]}
    assert corrected == {declined, resaved, repainted}
    assert corrected < {out / file for file in rows.mask_disc}
    assert all(np.array_equal(read_mask(file), drawn) and not mark_of(file) for file in corrected)
    assert mark_of(shutil.copy(untouched, tmp_path / "renamed.png"))
    with patch("foveal.segmentation.find.VERSION", -1):
        segmented(tmp_path / again, out)
    assert len(finder.calls) == 2 * looks
    assert all(np.array_equal(read_mask(file), drawn) for file in corrected)


@pytest.mark.usefixtures("without_figures")
def test_a_run_tells_untouched_masks_from_corrected_ones(source, tmp_path):
    rows, outcomes = segmented(source, out := tmp_path / "masks")
    Image.fromarray(disc(48, 20, 20, 6)).save(out / outcomes.file.iloc[-1])
    rows.loc[11, "eye"] = {"left": "right", "right": "left"}[rows.eye[11]]
    rows.rename(columns={"mask_spot": "map_own"}).to_csv(out / "manifest.csv", index=False)
    own_maps = {"models": [{"name": "own", "given_maps": "image"}], "preset": "own-maps"}
    study = tiny_study(out / "manifest.csv", heatmaps={"methods": [], "controls": []}, **own_maps)
    found = run(study, tmp_path / "results")
    assert found.table("mask_sources").n_corrected.sum() == 1
    measured = found.table("alignment_images")
    names = measured.image.str.removeprefix("../data/")
    assert names[measured.mask_source == "given"].tolist() == [outcomes.image.iloc[-1]]
    sides = set(rows.image[6:11][rows.mask_disc[6:11] != ""])
    assert set(measured.image[measured.eye_source == "automatic"]) == sides


def test_an_edited_manifest_and_a_misnamed_correction_are_not_lost(source, tmp_path, capsys):
    rows, outcomes = segmented(source, out := tmp_path / "masks")
    rows.assign(mask_disc="none").to_csv(out / "manifest.csv", index=False)
    assert set(segmented(out / "manifest.csv", out)[0].mask_disc) == {"none"}
    rows.assign(label="mine").to_csv(out / "manifest.csv", index=False)
    Image.fromarray(disc(48, 20, 20, 6)).save((out / outcomes.file.iloc[0]).with_suffix(".tif"))
    segmented(source, out)
    assert set(read(out / "manifest.yours-1.csv").label) == {"mine"}
    assert "1 of your files" in capsys.readouterr().out


def test_masks_cover_the_whole_file_after_a_crop_or_a_reduced_decoding(tmp_path):
    spot = disc(1280, 900, 400, 150)
    (tmp_path / "bare").mkdir()
    Image.fromarray(spot).convert("RGB").save(tmp_path / "bare/one.jpg")
    for options in (), ("--crop", "top=0.25,left=0.1"):
        rows, _ = segmented(tmp_path / "bare", tmp_path / "masks", *options)
        found = read_mask(tmp_path / "masks" / rows.mask_disc.item()) > 0
        assert (found ^ spot).sum() < 0.02 * spot.sum()


def test_coded_masks_are_copied_as_plain_ones(source, tmp_path):
    rows = read(source).assign(mask_disc=["coded.png"] + [""] * 11).drop(columns="mask_spot")
    rows.to_csv(source, index=False)
    own = disc(48, 20, 20, 6)
    Image.fromarray(np.where(own, 0, 255).astype(np.uint8)).save(source.with_name("coded.png"))
    study = "[[datasets]]\nsource = 'data/manifest.csv'\nmask_codes = { disc = [0] }"
    (tmp_path / "study.toml").write_text(study)
    rows, _ = segmented(tmp_path / "study.toml", tmp_path / "masks")
    assert np.array_equal(read_mask(tmp_path / "masks" / rows.mask_disc[0]), own)


def test_learning_takes_only_a_persons_masks_and_marks_the_rest(source, tmp_path, capsys):
    rows, seen = read(source), []
    spots = [read_mask(source.parent / name) > 0 for name in rows.mask_spot]
    rows.loc[6:, "mask_spot"] = ["none"] + [""] * 5
    rows.to_csv(source, index=False)

    def learn(name, examples, progress):
        seen[:] = [mask for _, mask, _ in examples]

        def mark(picture):
            masks = {name: picture.min(axis=2) > 200}
            return Anatomy(kind="photograph", masks=masks, certainty={name: 0.5})

        dice = [0.75] * len(seen)
        return SimpleNamespace(dice=dice, mean_dice=0.75, patients=len(seen), folds=2, mark=mark)

    with patch("foveal.pipeline.segment.learning.learn_structure", learn):
        rows, _ = segmented(source, out := tmp_path / "masks", "--learn", "Spot")
        assert np.array_equal(seen, [*spots[:6], 0 * spots[6]])
        assert "Dice, in 2 folds: 0.750" in capsys.readouterr().out
        assert np.array_equal([read_mask(out / file) for file in rows.mask_spot[7:]], spots[7:])
        Image.fromarray(drawn := disc(48, 20, 20, 6)).save(out / rows.mask_spot[7])
        assert segmented(source, out)[0].mask_spot.tolist() == rows.mask_spot.tolist()
        segmented(out / "manifest.csv", out, "--learn", "spot")
        assert len(seen) == 8 and np.array_equal(seen[-1], drawn)
    assert command("segment", source, "--out", out, "--learn", "spit") == 2
    assert "No image has a mask of 'spit'" in capsys.readouterr().err


def test_the_function_reads_paths_images_and_arrays_alike(source):
    image = Image.open(path := source.with_name("00-0.png"))
    (exif := Image.Exif())[0x0112] = 6
    image.rotate(90).save(turned := source.with_name("turned.png"), exif=exif)
    with patch("foveal.segmentation.find.find_anatomy", lambda picture: picture):
        seen = foveal.segment([path, str(turned), Image.open(turned), np.asarray(image)])
    assert all(np.array_equal(picture, image) for picture in seen) and len(seen) == 4
    with pytest.raises(
        foveal.FovealError, match=r"(?s)images\[0\].*not a file.*images\[1\].*float"
    ):
        foveal.segment(["absent.png", np.zeros((64, 64, 3))])
