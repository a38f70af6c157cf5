"""Checkpoints as trainers really write them. All weights and images are synthetic."""

import json
import re
from argparse import Namespace
from pathlib import Path, PureWindowsPath

import architectures
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import (
    IMAGENET,
    IMAGENET_OPTIONS,
    TINY,
    TINY_MODEL,
    as_input,
    command,
    noise,
    run,
    tiny_study,
    write_dataset,
)
from hypothesis import given
from hypothesis import strategies as st
from lightning.fabric.utilities.data import AttributeDict
from PIL import Image
from torch import nn

import foveal
from foveal.models.adapters import as_model
from foveal.models.assumptions import assumptions_of
from foveal.models.build import build
from foveal.models.card import ModelCard
from foveal.models.checkpoint import load_checkpoint
from foveal.models.files import save_model
from foveal.models.initialize import reinitialized

VIT = {"embed_dim": 16, "depth": 2, "num_heads": 2, "patch_size": 8}


def card(backbone="resnet10t", options=TINY, size=32, **more):
    architecture = {"backbone": backbone, "backbone_options": options} | more
    return ModelCard(architecture=architecture, classes=("a", "b"), preprocessing={"size": size})


def resnet(seed=0, **options):
    return reinitialized(timm.create_model("resnet10t", num_classes=2, **TINY | options), seed)


def vit(size=32, **options):
    options = {"num_classes": 2, "img_size": size} | VIT | options
    return reinitialized(timm.create_model("vit_tiny_patch16_224", **options), 0).eval()


OURS, OTHER = resnet(0).state_dict(), resnet(1).state_dict()


def under(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


def loaded(folder, stored, described=None, key=""):
    torch.save(stored, folder / "mine.pth")
    return load_checkpoint(folder / "mine.pth", described or card(), key)


def has(model, weights):
    return all(value.equal(weights[key]) for key, value in model.state_dict().items())


EXTRAS = [
    *(np.float64(0.9), np.arange(3), Path("runs/1"), PureWindowsPath("C:/runs"), Namespace(lr=1)),
    *(AttributeDict(lr=np.float32(1)), nn.CrossEntropyLoss(torch.ones(2)), torch.tensor(0.3)),
    *({"state": {0: {"exp_avg": torch.ones(3)}}}, torch.__version__, [torch.ones(3)]),
]


@given(
    nest=st.sampled_from(["state_dict", "model", "model_state_dict", "network", "params"]),
    prefix=st.sampled_from(["", "module.", "model.", "_orig_mod.module.", "net._orig_mod."]),
    loss=st.sampled_from([None, "criterion.weight", "loss_fn.pos_weight", "class_weights"]),
    extra=st.sampled_from(EXTRAS),
    zipped=st.booleans(),
)
def test_any_ordinary_file_gives_its_weights(tmp_path_factory, nest, prefix, loss, extra, zipped):
    weights = under(prefix, OURS) | ({loss: torch.ones(2)} if loss else {})
    path = tmp_path_factory.mktemp("file") / "mine.ckpt"
    zipped |= isinstance(extra, nn.Module)  # the format before 2020 stored a module's source code
    torch.save({nest: weights, "more": extra}, path, _use_new_zipfile_serialization=zipped)
    model = load_checkpoint(path, card())
    said = assumptions_of(model)["weights"]
    assert has(model, OURS) and nest in said
    assert loss.partition(".")[0] in said if loss else "not used" not in said


@pytest.mark.parametrize(
    ("stored", "key"),
    [
        ({"state_dict": OURS, "state_dict_ema": OTHER}, "state_dict_ema"),
        ({"model_ema": under("module.", OTHER), "model": OURS}, "model_ema"),
        ({"state_dict": under("model.", OURS) | under("ema.module.", OTHER)}, "ema"),
        (OURS | under("ema.", OTHER), "ema"),
    ],
)
def test_averaged_weights_are_asked_about_with_keys_that_work(tmp_path, stored, key):
    with pytest.raises(foveal.FovealError, match="both plain and averaged") as asked:
        loaded(tmp_path, stored)
    keys = re.findall(r'weights_key = "(.*)"', str(asked.value))
    plain, averaged = (loaded(tmp_path, stored, key=one) for one in keys)
    assert has(plain, OURS) and has(averaged, OTHER)
    assert f"{key}' fit the model too, and were not used" in assumptions_of(plain)["weights"]
    assert "has the averaged (EMA) weights" in assumptions_of(averaged)["weights"]
    with pytest.raises(foveal.FovealError, match="no weights for this model under 'best'"):
        loaded(tmp_path, stored, key="best")


@pytest.mark.parametrize(
    ("stored", "key"),
    [
        ({"teacher": OTHER, "student": OURS}, "student"),
        (under("model.", OURS) | {"temperature": torch.ones(1)}, "model"),
    ],
)
def test_what_may_change_the_prediction_is_refused_until_it_is_settled(tmp_path, stored, key):
    with pytest.raises(foveal.FovealError, match=f"'{key}'.* as weights_key"):
        loaded(tmp_path, stored)
    assert has(loaded(tmp_path, stored, key=key), OURS)


def test_a_list_a_version_and_a_separate_head_beside_the_weights(tmp_path):
    model = loaded(tmp_path, [OURS, torch.__version__, {"weight": torch.ones(2, 8)}])
    assert has(model, OURS) and "were not used: 2." in assumptions_of(model)["weights"]


def test_lightnings_averaged_weights_are_called_so(tmp_path):
    stored = {"state_dict": OTHER, "current_model_state": OURS}
    averaged, plain = (loaded(tmp_path, stored, key=key) for key in ("", "current_model_state"))
    assert has(averaged, OTHER) and "has the averaged" in assumptions_of(averaged)["weights"]
    assert has(plain, OURS) and "has the weights" in assumptions_of(plain)["weights"]


@pytest.mark.filterwarnings("ignore")
def test_an_empty_file_and_torchscript_are_refused_with_a_remedy_that_works(tmp_path):
    (path := tmp_path / "other.pt").touch()
    with pytest.raises(foveal.FovealError, match="empty or cut short"):
        load_checkpoint(path, card())
    torch.jit.trace(resnet().eval(), noise(1, 3, 32, 32)).save(path)
    with pytest.raises(foveal.FovealError, match=r"TorchScript.*torch.jit.load"):
        load_checkpoint(path, card())
    assert has(loaded(tmp_path, torch.jit.load(path).state_dict()), OURS)


def test_a_deeper_networks_weights_and_a_whole_pickled_model_are_refused(tmp_path):
    with pytest.raises(foveal.FovealError, match=r"unexpected \(layer1.1"):
        loaded(tmp_path, resnet(layers=[2, 1, 1, 1]).state_dict())
    with pytest.raises(foveal.FovealError, match=r"pickled code \(timm.models.resnet.ResNet"):
        loaded(tmp_path, resnet())


@pytest.mark.parametrize("pool", ["token", "avg"])
def test_pretraining_files_start_a_training(tmp_path, pool):
    encoder = vit(num_classes=0).state_dict()
    decoder = {"mask_token": torch.ones(1), "decoder_embed.weight": torch.ones(8, 16)}
    dino = {
        "student": under("module.backbone.", {k: v + 1 for k, v in encoder.items()}),
        "teacher": under("backbone.", encoder) | {"dino_head.mlp.0.weight": torch.ones(2, 2)},
    }
    for stored, left in [({"model": encoder | decoder}, "decoder_embed"), (dino, "student")]:
        torch.save(stored, tmp_path / "start.pth")
        described = card("vit_tiny_patch16_224", VIT | {"global_pool": pool})
        model = build(described, weights=str(tmp_path / "start.pth"))
        assert model.blocks[1].attn.qkv.weight.equal(encoder["blocks.1.attn.qkv.weight"])
        assert left in assumptions_of(model)["weights"]


def test_a_vit_of_another_size_gets_the_position_embedding_that_timm_gives(tmp_path):
    stored = vit(48).state_dict()
    model = loaded(tmp_path, stored, card("vit_tiny_patch16_224", VIT))
    expected = timm.models.vision_transformer.checkpoint_filter_fn(stored, vit(32))
    torch.testing.assert_close(model.state_dict(), expected)
    assert "from 6 x 6 to 4 x 4 patches" in assumptions_of(model)["weights"]


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data", patients=4, per_patient=1)


def test_a_fine_tuned_retfound_works_by_following_the_messages(data, tmp_path, capsys):
    model, image = vit(global_pool="avg"), data.parent / "00-0.png"
    torch.save({"model": model.state_dict(), "args": Namespace()}, tmp_path / "best.pth")
    line = ["explain", image, "--model", tmp_path / "best.pth", "--out", tmp_path / "o"]
    line += ["--backbone", "vit_tiny_patch16_224", "--size", 32, "--method", "grad-cam"]
    line += [word for k, v in VIT.items() for word in ("--backbone-option", f"{k}={v}")]
    assert command(*line) == 2
    assert "--backbone-option global_pool=avg" in capsys.readouterr().err
    line += ["--backbone-option", "global_pool=avg"]
    assert command(*line) == 2
    assert " ".join(IMAGENET_OPTIONS) in capsys.readouterr().err
    assert command(*line, *IMAGENET_OPTIONS) == 0
    stored = json.loads((tmp_path / "o/run.json").read_text())["assumptions"]
    assert "These values were given" in stored["normalization"]
    printed = capsys.readouterr().out
    assert all(sentence in printed for sentence in stored.values())
    expected = model(as_input([image], 32, Image.Resampling.BILINEAR)).softmax(1)[0, 1].item()
    assert pd.read_csv(tmp_path / "o/maps/index.csv").p_1.item() == pytest.approx(
        expected, abs=1e-5
    )


def test_a_study_of_a_transformers_folder_has_the_folders_weights(data, tmp_path):
    model = architectures.fresh("transformers/resnet")
    model.save_pretrained(tmp_path / "folder")
    own = {"checkpoint": str(tmp_path / "folder"), "classes": ["normal", "sick", "other"]}
    own |= IMAGENET
    table = run(tiny_study(data, models=[own]), tmp_path / "out").table("predictions")
    inputs = as_input([data.parent / name for name in table.image], 32, Image.Resampling.BILINEAR)
    expected = model(inputs).logits.softmax(1)[:, 1].detach().numpy()
    assert table.p_sick.to_numpy() == pytest.approx(expected, abs=1e-5)
    with pytest.raises(foveal.FovealError, match="Set head_hidden to 0"):
        load_checkpoint(tmp_path / "folder", card(options={}, head_hidden=8))


def test_a_trained_model_keeps_its_assumptions(data, tmp_path):
    torch.save({"model": OTHER, "model_ema": OURS}, data.parent / "start.pth")
    models = [TINY_MODEL | {"weights": "start.pth", "weights_key": "model_ema"}]
    training = {"epochs": 1, "precision": "bf16", "frozen_share": 0.5}
    run(tiny_study(data, models=models, training=training), tmp_path / "out")
    model = foveal.load_model(tmp_path / "out/models/tiny/fold-1")
    assert model.conv1[0].weight.equal(OURS["conv1.0.weight"])
    said = assumptions_of(model)
    assert "from the averaged (EMA) weights under 'model_ema' in start.pth" in said["weights"]
    assert "assumed" in said["normalization"] and "bfloat16" in said["training precision"]


def test_a_distilled_model_of_the_first_release_opens(tmp_path):
    """Only its second head had the hidden layer."""
    model = build(card("deit_tiny_distilled_patch16_224", VIT, head_hidden=8)).eval()
    model.head = nn.Linear(16, 2)
    save_model(as_model(model), tmp_path / "model.safetensors")
    assert foveal.load_model(tmp_path)(noise(2, 3, 32, 32)).equal(model(noise(2, 3, 32, 32)))
