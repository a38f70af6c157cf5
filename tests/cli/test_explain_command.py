import io
import json

import architectures
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import (
    IMAGENET_OPTIONS,
    as_input,
    command,
    noise,
    run,
    small_cnn,
    tiny_study,
    write_dataset,
)
from PIL import Image

import foveal


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    run(tiny_study(write_dataset(root / "data")), root / "out")
    return root / "out/models/tiny/fold-1"


@pytest.fixture
def images(tmp_path):
    """Nine files, two of them with one name."""
    paths = [tmp_path / f"in/{n // 8}/é {n % 8}.png" for n in range(9)]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (40, 60, 3), "u1")).save(path)
    return paths


def test_a_folder_with_a_foveal_model(trained, images, tmp_path):
    options = "--method", "layer-cam,score-cam:channels=3", "--target", "Sick"
    out = tmp_path / "maps"
    assert command("explain", tmp_path / "in", "--model", trained, "--out", out, *options) == 0
    inputs = as_input(images, 32, Image.Resampling.BILINEAR)
    methods = ["layer-cam", foveal.ScoreCAM(channels=3)]
    expected = foveal.explain(foveal.load_model(trained), inputs, methods=methods, target=1)
    for name in expected:
        assert np.load(out / f"maps/{name}.npy") == pytest.approx(expected[name], abs=0.02)
    index = pd.read_csv(out / "maps/index.csv")
    assert index.p_sick.to_numpy() == pytest.approx(expected.probabilities[:, 1], abs=1e-4)
    assert len(list(out.glob("overlays/*.png"))) == 18 and len(list(out.glob("sheets/*.png"))) == 2
    assert Image.open(out / f"overlays/{index.name[8]}_layer-cam.png").size == (60, 40)


def test_a_users_checkpoint_and_a_transformers_folder(images, tmp_path):
    swin = architectures.fresh("transformers/swin")
    resnet = timm.create_model("resnet10t", num_classes=3).eval()
    torch.save({"model": resnet.state_dict()}, tmp_path / "own.pth")
    swin.save_pretrained(tmp_path / "swin")
    inputs = as_input(images[:1], 64, Image.Resampling.BILINEAR)
    for model, path, more in [(resnet, "own.pth", ["--backbone", "resnet10t"]), (swin, "swin", [])]:
        options = "--model", tmp_path / path, "--size", 64, "--classes", "x,y,z", *more
        options += IMAGENET_OPTIONS
        assert command("explain", images[0], "--out", tmp_path / "maps", *options) == 0
        found = pd.read_csv(tmp_path / "maps/maps/index.csv")[["p_x", "p_y", "p_z"]]
        expected = architectures.logits(model, inputs).softmax(1).detach()
        assert found.to_numpy() == pytest.approx(expected.numpy(), abs=1e-4)
        of_target = pd.read_csv(tmp_path / "maps/maps/index.csv").probability.item()
        assert of_target == pytest.approx(expected.max().item(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "trast"], "ViT or a Swin"),
        (["--method", "score-cam:chanels=3"], "Did you mean 'channels'"),
        (["--target", "ill"], "no class 'ill'"),
        (["--size", "64"], "stores its own settings"),
        (["--model", "missing.pt"], "does not exist"),
    ],
)
def test_mistakes_exit_with_2(trained, images, tmp_path, capsys, options, message):
    assert command("explain", images[0], "--model", trained, "--out", tmp_path / "o", *options) == 2
    assert message in capsys.readouterr().err


def test_a_results_folder_is_not_overwritten(trained, images, capsys):
    assert command("explain", images[0], "--model", trained, "--out", trained.parents[2]) == 2
    assert "Choose a new or empty folder" in capsys.readouterr().err


class _Code:
    def __reduce__(self):
        return print, ("ran",)


def test_pickled_code_is_never_run(images, tmp_path, capsys):
    torch.save({"state_dict": {}, "more": _Code()}, tmp_path / "own.pth")
    options = "--model", tmp_path / "own.pth", "--backbone", "resnet10t"
    assert command("explain", images[0], "--out", tmp_path / "maps", *options) == 2
    printed = capsys.readouterr()
    assert "pickled code" in printed.err and "ran" not in printed.out


def test_the_result_shows_itself_in_a_notebook():
    def shown(count):
        maps = foveal.explain(small_cnn(), noise(count, 3, 16, 32), methods=["layer-cam", "center"])
        return Image.open(io.BytesIO(maps._repr_png_()))

    assert shown(1).height < shown(2).height < shown(8).height == shown(20).height
    assert shown(1).width > 3 * 200


def test_a_transformers_folder_brings_its_normalization_and_size(images, tmp_path):
    (model := architectures.fresh("transformers/vit")).save_pretrained(tmp_path / "vit")
    declared = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    declared["size"] = {"height": 64, "width": 64}
    (tmp_path / "vit/preprocessor_config.json").write_text(json.dumps(declared))
    assert command("explain", images[0], "--model", tmp_path / "vit", "--out", tmp_path / "o") == 0
    expected = model(as_input(images[:1], 64, Image.Resampling.BILINEAR)).logits.softmax(1)
    found = pd.read_csv(tmp_path / "o/maps/index.csv").p_1.item()
    assert found == pytest.approx(expected[0, 1].item(), abs=1e-4)


def test_other_maps_in_the_folder_are_kept_and_windows_takes_every_name(trained, images, tmp_path):
    def explain(model):
        options = "--method", "grad-cam@last:bn2", "--out", tmp_path / "o"
        assert command("explain", images[0], "--model", model, *options) == 0
        return (tmp_path / "o/maps/grad-cam@last%3Abn2.npy").read_bytes()

    first = explain(trained)
    assert explain(trained) == first and not (tmp_path / "o/earlier").exists()
    assert explain(trained.with_name("fold-2")) != first
    assert (tmp_path / "o/earlier/1/maps/grad-cam@last%3Abn2.npy").read_bytes() == first
    assert not list((tmp_path / "o").rglob("*:*"))
