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
from foveal.edits.signs.sign import Sign
from foveal.evidence.editing import Drawing, drawn_tables
from foveal.evidence.kinds import KINDS
from foveal.evidence.originals import Drawn
from foveal.store.common_columns import MODEL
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
    drawn = Drawn(7, pictures, {"cup": "No room."}, {some: b"file"}, {"ratios": {"ratio": 0.3}})
    drawn.save(tmp_path)
    np.testing.assert_equal(vars(Drawn.load(tmp_path, 7)), vars(drawn))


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
        return [1]


def test_a_plain_function_scores_each_version_once(tmp_path, monkeypatch, without_figures):
    rows = pd.read_csv(write_dataset(tmp_path / "data", patients=6, per_patient=1))
    images = [np.asarray(Image.open(tmp_path / "data" / name)) for name in rows.image]
    spots = [np.asarray(Image.open(tmp_path / "data" / name)) for name in rows.mask_spot]
    passes = []

    def redness(pictures):
        passes.append(len(pictures))
        return np.stack([np.zeros(len(pictures)), pictures[..., 0].mean(axis=(1, 2)) - 90], 1)

    kept = [kind for kind in KINDS if kind.name in ("design", "performance")]
    monkeypatch.setattr("foveal.pipeline.graph.KINDS", [*kept, Toy()])
    monkeypatch.setattr("foveal.pipeline.stages.results.TablesStage.write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        foveal.audit(
            *(redness, images, list(rows.label)),
            **{"classes": ["normal", "sick"], "size": 48, "mean": 0, "std": 1 / 255},
            masks={"spot": [None, *spots[1:]]},
            methods=["occlusion"],
            out=tmp_path / "out",
        )
    stage = next((tmp_path / "out").glob("probes/*/*/toy"))
    scores, left_out = (table.read(stage) for table in Toy.probe_tables)
    assert left_out.to_numpy().tolist() == [[0, "redder", "It has no mask of the spot."]]
    assert all(4 <= count <= 6 for count in passes[-5:])  # of 7, and the sham "nothing" is free
    for row, own in scores[scores.target == "sick"].groupby("row"):
        change = own.set_index(["amount", "sham"]).log_odds - own.log_odds.iloc[0]
        share = spots[row].mean()
        expected = {(0, ""): 0, (2, ""): 2 * share, (4, ""): 4 * share}
        expected |= {(4, "nothing"): 0, (4, "mean-color"): 4 * share}
        assert change.drop(["sharper", "softer"], level="sham").to_dict() == pytest.approx(
            expected, abs=1e-3
        )
    shown = scores[scores.picture != ""].drop_duplicates("picture")
    assert set(shown.row) == {1}
    assert [Image.open(tmp_path / "out" / file).size for file in shown.picture] == [(48, 48)] * 3
