"""Bring a checkpoint, or only maps."""

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import TINY, TINY_MODEL, as_input, command, run, tiny_study, write_dataset
from PIL import Image

import foveal
from foveal.models.initialize import reinitialized
from foveal.pipeline.own_splits import overlap_warnings

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data")


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_checkpoint_is_used_with_its_own_class_order_and_normalization(data, tmp_path, outputs):
    model = reinitialized(timm.create_model("resnet10t", num_classes=outputs, **TINY), 0).eval()
    weights = {f"module.{key}": value for key, value in model.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 3}, data.parent / "mine.pt")
    own = {"checkpoint": "mine.pt", "classes": ["Sick", "normal"], "mean": [0] * 3, "std": [1] * 3}
    results = run(tiny_study(data, models=[TINY_MODEL | own]), tmp_path / "out")
    table = results.table("predictions")
    pictures = [Image.open(data.parent / name).resize((32, 32), 2) for name in table.image]
    logits = model(torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2) / 255).detach()
    expected = logits.softmax(1)[:, 0] if outputs == 2 else 1 - logits.sigmoid()[:, 0]
    assert table.p_sick.to_numpy() == pytest.approx(expected.numpy(), abs=1e-5)
    assert len(table) == 24 and results.table("history").empty
    assert "no record of this model" in results.table("notes", about="tiny").note.item()


def test_a_foveal_model_brings_its_preprocessing(data, tmp_path):
    first = run(tiny_study(data, model={"threshold": "youden"}), tmp_path / "first")
    again = {
        "name": "again",
        "threshold": "youden",
        "checkpoint": str(tmp_path / "first/models/tiny/fold-1"),
    }
    second = run(tiny_study(data, models=[again], preprocessing={"size": 64}), tmp_path / "second")
    before = first.table("predictions", fold="1").set_index("image").p_sick
    after = second.table("predictions").set_index("image").p_sick
    assert list(after.index) == list(before.index)  # and none that this fold learned from
    assert after.to_numpy() == pytest.approx(before.to_numpy(), abs=1e-5)
    saved, fitted = (r.table("predictions", fold="1").threshold.iloc[0] for r in (second, first))
    assert saved == pytest.approx(fitted, abs=1e-6)
    assert second.model("again")["preprocessing"]["size"] == 32
    assert not second.table("notes", about="again").note.str.contains("optimistic").any()
    new, trained = pd.DataFrame({"file_sha256": ["new"]}), tmp_path / "first/models/tiny/fold-1"
    assert overlap_warnings(new, trained)[0].startswith("Foveal trained this model")
    assert "no record" in overlap_warnings(new, tmp_path / "second/models/again/fold-1")[0]


def test_local_weights_start_the_backbone_under_a_new_head(data, tmp_path):
    start = reinitialized(timm.create_model("resnet10t", num_classes=1000, **TINY), 0)
    torch.save(start.state_dict(), data.parent / "start.pth")
    models = [TINY_MODEL | {"weights": "start.pth", "head_hidden": 8}]
    run(tiny_study(data, models=models, training={"frozen_share": 0.5}), tmp_path / "out")
    trained = foveal.load_model(tmp_path / "out/models/tiny/fold-1")
    assert trained.conv1[0].weight.equal(start.conv1[0].weight)
    assert trained(as_input([data.parent / "00-0.png"], 32)).shape == (1, 2)


def with_maps(data, **makers):
    table = pd.read_csv(data)
    for name, make in makers.items():
        masks = [np.asarray(Image.open(data.parent / mask), np.float32) for mask in table.mask_spot]
        table[f"map_{name}"] = [make(data.parent / f"{name}-{i}", m) for i, m in enumerate(masks)]
    table.to_csv(data, index=False)


def as_array(path, values):
    np.save(path, values)
    return f"{path.name}.npy"


def as_image(path, values):
    Image.fromarray(values).save(f"{path}.png")
    return f"{path.name}.png"


def test_maps_from_any_library_get_the_anatomy_test(data, tmp_path):
    with_maps(
        data,
        signed=lambda path, mask: as_array(path, mask[None, ::2, ::2] - 5),
        deep=lambda path, mask: as_image(path, (1000 + mask).astype(np.uint16)),
        inverted=lambda path, mask: as_image(path, (255 - 255 * mask).astype(np.uint8)),
    )
    assert command("run", data, "--out", tmp_path / "out") == 0
    verdicts = pd.read_csv(tmp_path / "out/tables/alignment.csv").set_index("method").verdict
    assert verdicts[["signed", "deep"]].tolist() == ["follows-anatomy"] * 2
    assert verdicts["inverted"] == "avoids-anatomy"
    assert verdicts.index[3:].tolist() == ["center", "brightness", "edges", "random"]
    assert not (tmp_path / "out/models").exists()


def test_a_color_overlay_is_refused(data, tmp_path, capsys):
    with_maps(data, jet=lambda path, mask: as_image(path, np.uint8(mask[..., None] * [255, 0, 0])))
    assert command("run", data, "--out", tmp_path / "out") == 2
    assert "not a color overlay" in capsys.readouterr().err
