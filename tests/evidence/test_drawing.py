"""Edits that are drawn on the originals reach the model as a file with those pixels would."""

import numpy as np
import pandas as pd
import pytest
from builders import write_dataset
from PIL import Image

import foveal
from foveal.data.patches import Patch, Preparer, whole
from foveal.data.preprocessing import Preprocessing
from foveal.edits.edit import UNTOUCHED, Version
from foveal.edits.quality import Change
from foveal.edits.signs.sign import Sign
from foveal.evidence.editing import Drawing, drawn_tables
from foveal.evidence.originals import Drawn
from foveal.store.common_columns import MODEL
from foveal.store.display import for_explorer
from foveal.store.tables import Table

STEPS = [
    {},
    {"resize": "cover", "interpolation": "bicubic", "resize_to": 72},
    {"resize": "letterbox", "interpolation": "lanczos", "gray": True, "clahe_clip": 2},
    {"interpolation": "nearest", "crop_to_field": True, "graham": True},
]


@pytest.mark.parametrize("steps", STEPS)
def test_patches_give_the_same_input_as_the_whole_changed_picture(steps):
    rng, steps = np.random.default_rng(0), Preprocessing(size=64, **steps)
    pixels = rng.integers(60, 200, (640, 900, 3), np.uint8)
    places = (0, 0), (300, 700), (330, 650), (560, 810)
    patches = [Patch(*place, rng.uniform(80, 300, (80, 90, 3))) for place in places]
    own, geometry = steps.apply(image := Image.fromarray(pixels))
    quick = Preparer(image, pixels, steps, geometry).picture(patches)
    assert np.array_equal(quick, steps.picture(Image.fromarray(whole(pixels, patches))))
    assert not np.array_equal(quick, own)


def test_what_is_handed_to_a_worker_arrives_whole(tmp_path):
    some = Version("spot", 0.5, "blue")
    pictures = {UNTOUCHED: np.ones((2, 3, 3), np.uint8), some: np.full((2, 3, 3), 0.25, "f4")}
    drawn = Drawn(7, pictures, {"cup": "No room."}, {some: b"file"})
    drawn.save(tmp_path)
    np.testing.assert_equal(vars(Drawn.load(tmp_path, 7)), vars(drawn))
    rest = drawn.without({"spot", "cup"})
    assert (list(rest.pictures), rest.left_out) == ([UNTOUCHED], {})


@pytest.mark.parametrize(("color", "ending"), [((9, 9, 9), "jpg"), ((90, 9, 9), "webp")])
def test_a_shown_picture_is_named_for_its_format(color, ending):
    drawn = Drawn(7, shown={UNTOUCHED: for_explorer(Image.new("RGB", (8, 8), color))})
    assert drawn.file_names() == {UNTOUCHED: f"7-real.{ending}"}


class Redder(Sign):
    name, needs, amounts = "redder", ("spot",), (0, 2, 4)

    def draw(self, picture, amount):
        assert picture.pixels.shape == (48, 48, 3)
        return picture.pixels + amount * picture.masks["spot"][..., None] * [1, 0, 0]

    def draw_shams(self, picture, amount):
        return {"nothing": picture.pixels}


class Toy(Drawing):
    name, title = "toy", "Toy"
    tables, probe_tables = (Table("toy", "model", MODEL),), drawn_tables("toy")

    def edits(self, model, row):
        return [Redder()]

    def shown(self, model):
        return {1: ["redder"]}


def drawn_by(kind, model, images, out, monkeypatch, **options):
    """Audit as far as the stage of this kind, and return its two tables."""
    monkeypatch.setattr("foveal.pipeline.graph.KINDS", [kind])
    monkeypatch.setattr("foveal.pipeline.stages.results.TablesStage.write", lambda *_: 1 / 0)
    settings = {"anatomy": {"find": False}, "heatmaps": {"sample": 1}} | options.pop("settings", {})
    with pytest.raises(ZeroDivisionError):
        foveal.audit(
            *(model, images, [("normal", "sick")[i % 2] for i in range(len(images))]),
            **{"classes": ["normal", "sick"], "size": 48, "mean": 0, "std": 1 / 255},
            methods=[foveal.Occlusion(cells=3, window=1)],
            out=out,
            progress=False,
            settings=settings,
            **options,
        )
    return (table.read(next(out.glob("probes/*/toy"))) for table in kind.probe_tables)


def test_a_plain_function_scores_each_version_once(tmp_path, monkeypatch, without_figures):
    rows = pd.read_csv(write_dataset(tmp_path / "data", patients=6, per_patient=1))
    images = [np.asarray(Image.open(tmp_path / "data" / name)) for name in rows.image]
    spots = [np.asarray(Image.open(tmp_path / "data" / name)) for name in rows.mask_spot]
    passes = []

    def redness(pictures):
        passes.append(len(pictures))
        return np.stack([np.zeros(len(pictures)), pictures[..., 0].mean(axis=(1, 2)) - 90], 1)

    masks = {"spot": [None, *spots[1:]]}
    scores, left_out = drawn_by(Toy(), redness, images, tmp_path / "out", monkeypatch, masks=masks)
    assert left_out.to_numpy().tolist() == [[0, "1", "redder", "It has no mask of the spot."]]
    assert passes[-1] <= 1 + 6 + 4 * 5  # the sham "nothing" is free, and one eye gets every amount
    for row, own in scores[scores.target == "sick"].groupby("row"):
        change = own.set_index(["amount", "sham"]).log_odds - own.log_odds.iloc[0]
        share = spots[row].mean()
        expected = {(0, ""): 0, (4, ""): 4 * share} | ({(2, ""): 2 * share} if row == 1 else {})
        expected |= {(4, "nothing"): 0, (4, "mean-color"): 4 * share}
        assert change.drop(["sharper", "softer"], level="sham").to_dict() == pytest.approx(
            expected, abs=1e-3
        )
    shown = scores[scores.picture != ""].drop_duplicates("picture")
    assert set(shown.row) == {1}
    assert [Image.open(tmp_path / "out" / file).size for file in shown.picture] == [(48, 48)] * 3


def roughness(pictures):
    return abs(np.diff(pictures, axis=1)).mean(axis=(1, 2))[:, :2] / 10


def noise(count, side=48):
    return list(np.random.default_rng(0).integers(60, 200, (count, side, side, 3), np.uint8))


class Broad(Toy):
    is_broad = True

    def edits(self, model, row):
        dim = Change("dim", "", "", lambda picture, _: picture.pixels // 2)
        return [dim, Change("same", "", "", lambda picture, _: picture.pixels)]

    def certain(self, model, scores, predictions):
        return ["dim"]


@pytest.mark.parametrize(("stop_early", "dimmed"), [(True, 24), (False, 32)])
def test_a_certain_edit_ends_and_the_others_go_on(stop_early, dimmed, tmp_path, monkeypatch):
    settings = {"trust": {"sample": 32, "stop_early": stop_early}}
    scores, _ = drawn_by(Broad(), roughness, noise(32), tmp_path, monkeypatch, settings=settings)
    assert scores.groupby("edit").row.nunique().to_dict() == {"": 32, "dim": dimmed, "same": 32}
    assert not scores.duplicated(["row", "edit", "target"]).any()


def test_the_reduction_of_a_large_original_counts_as_no_change(tmp_path, monkeypatch):
    scores, _ = drawn_by(Broad(), roughness, noise(2, 1290), tmp_path, monkeypatch)
    by_edit = scores.pivot_table("log_odds", ["row", "target"], "edit")
    assert by_edit["same"].equals(by_edit[""]) and not by_edit["dim"].equals(by_edit[""])


def test_a_sign_that_reads_a_mask_which_it_does_not_need_is_told_so(tmp_path, monkeypatch):
    monkeypatch.setattr(Redder, "needs", ())
    with pytest.raises(foveal.FovealError, match=r"'redder' reads the mask 'spot'.*`needs`"):
        drawn_by(Toy(), roughness, noise(2), tmp_path, monkeypatch)
