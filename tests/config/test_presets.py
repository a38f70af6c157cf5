"""The presets against the values that the papers state."""

from pathlib import Path

import pytest
import timm

import foveal
from foveal.config.study_file import resolve
from foveal.heatmaps.selection import chosen_methods


def study(preset, **written):
    return resolve({"datasets": [{"source": "x.csv"}], **written}, Path(), preset=preset)


@pytest.mark.parametrize(
    ("protocol", "factor", "patience", "stopping", "batch", "balanced"),
    [
        ("cross-validation", 0.5, 3, 10, 16, False),
        ("full", 0.5, 4, 10, 16, False),
        ("external", 0.8, 5, 8, 16, True),
        ("special", 0.8, 5, 12, 32, True),
    ],
)
def test_the_oct_papers_table_2(protocol, factor, patience, stopping, batch, balanced):
    (model,) = (m for m in study("oct-paper").models if m.protocol == protocol)
    assert model.backbone == "swinv2_base_window8_256.ms_in1k"
    assert (model.head_hidden, model.head_dropout, model.weights) == (512, 0.5, "pretrained")
    assert model.training.model_dump(exclude={"augmentation", "momentum", "precision"}) == {
        "head_only": False,
        "epochs": 100,
        "min_epochs": 10,
        "batch_size": batch,
        "optimizer": "adamw",
        "learning_rate": 3e-5,
        "head_learning_rate": 3e-4,
        "weight_decay": 1e-4,
        "schedule": "plateau",
        "monitor": "accuracy",
        "plateau_factor": factor,
        "plateau_patience": patience,
        "early_stopping_patience": stopping,
        "focal_gamma": 2,
        "label_smoothing": 0.05,
        "balanced_sampling": balanced,
        "frozen_share": 0,
        "unfreeze_every": 0,
        "balance_within": "",
        "guidance": None,
    }


def test_the_oct_papers_data_and_maps():
    paper = study("oct-paper")
    model = paper.models[0]
    assert (paper.seed, paper.bootstrap_draws, model.splits.folds) == (56, 5000, 10)
    assert (model.mean, model.std) == ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    assert model.preprocessing.model_dump() == {
        "gray": True,
        "remove_white_borders": False,
        "size": 256,
        "resize": "letterbox",
        "interpolation": "lanczos",
        "clahe_clip": 2,
        "clahe_tiles": 8,
        "percentiles": (2, 98),
    }
    assert model.training.augmentation.model_dump() == {
        "flip": 0.5,
        "rotation": 15,
        "shift": 0.03,
        "scale": (0.89, 1.15),
        "brightness": 0.3,
        "contrast": 0.3,
        "gamma": (0.8, 1.2),
        "gamma_chance": 0.7,
        "blur_chance": 0.05,
    }
    maps = {w.key: w.method for w in chosen_methods(model.heatmaps, 0) if not w.is_control}
    assert len(maps) == 12 and maps["score-cam"].channels == 64
    assert (maps["grad-cam"].layer, maps["eigen-cam"].layer) == ("last-conv", None)
    heatmaps = model.heatmaps
    assert (heatmaps.target, heatmaps.sample, heatmaps.sample_seed) == ("predicted", 100, 42)


def test_the_glaucoma_papers_section_2():
    paper = study("glaucoma-paper")
    assert [m.name for m in paper.models] == ["vgg11", "resnet18", "deit-tiny", "swin-tiny"]
    assert paper.anatomy.top == 0.05
    for model in paper.models:
        assert timm.is_model_pretrained(model.backbone)
        recipe = model.training
        assert (recipe.optimizer, recipe.learning_rate, recipe.momentum) == ("sgd", 0.001, 0.9)
        assert (recipe.schedule, recipe.monitor, recipe.weight_decay) == ("plateau", "loss", 0)
        assert (recipe.plateau_factor, recipe.plateau_patience) == (0.9, 10)
        assert (recipe.epochs, recipe.early_stopping_patience, recipe.batch_size) == (100, 0, 8)
        assert recipe.balanced_sampling and not recipe.augmentation.flip
        assert (model.preprocessing.size, model.threshold) == (224, "youden")
        assert (model.splits.scheme, model.splits.external) == ("permutations", "halves")
        methods = [entry.name for entry in model.heatmaps.methods]
        assert methods == ["grad-cam", "xgrad-cam", "score-cam", "eigen-cam", "layer-cam"]


@pytest.mark.parametrize(
    ("preset", "trust", "curves"),
    [
        ("quick", {}, "auto"),
        ("frozen", {"sample": 8}, "auto"),
        ("quick", {"steps": 2, "road": []}, True),
        ("quick", {"steps": 2, "curves": False}, False),
        ("oct-paper", {}, True),
        ("glaucoma-paper", {}, True),
    ],
)
def test_the_papers_and_any_setting_of_the_curves_ask_for_them(preset, trust, curves):
    study = resolve({"datasets": [{"source": "x.csv"}], "trust": trust}, Path(), preset=preset)
    assert {model.trust.curves for model in study.models} == {curves}


def test_the_file_outranks_a_protocol_and_a_model_outranks_the_file():
    models = [{"backbone": "resnet18"}, {"backbone": "vgg11", "training": {"batch_size": 4}}]
    changes = {"model": {"protocol": "special"}, "training": {"batch_size": 8}, "models": models}
    first, second = study("oct-paper", **changes).models
    assert (first.name, first.head_hidden) == ("resnet18", 512)
    assert (first.training.batch_size, second.training.batch_size) == (8, 4)
    assert first.training.early_stopping_patience == 12


def test_a_model_with_a_preset_models_name_starts_from_it():
    (model,) = study("glaucoma-paper", models=[{"name": "resnet18", "weights": "random"}]).models
    assert (model.backbone, model.heatmaps.layer) == ("resnet18.tv_in1k", "last:bn2")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"training": {"epoch": 3}}, "Did you mean 'epochs'"),
        ({"model": {"protocol": "specal"}}, "Did you mean 'special'"),
        ({"model": {"treshold": 0.5}}, "Did you mean 'threshold'"),
        ({"protocols": {"full": {"splits": {"fold": 2}}}}, "Did you mean 'folds'"),
        ({"protocols": {"cross_validation": {}}}, "Did you mean 'cross-validation'"),
        ({"models": [{"name": "swinv2_base"}]}, "no backbone.*Did you mean 'swinv2-base'"),
        ({"splits": {"scheme": "manifest"}}, "Choose one"),
        ({"training": {"augmentation": {"scale": [1.1, 0.9]}}}, "lower one first"),
        ({"training": 3}, r"\[training\]"),
        ({"preprocessing": {"percentiles": [98, 2]}}, "lower percentile first"),
    ],
)
def test_mistakes_get_a_remedy(written, message):
    with pytest.raises(foveal.FovealError, match=message):
        study("oct-paper", **written)


def test_a_name_never_describes_another_network():
    (model,) = study("glaucoma-paper", model={"backbone": "resnet50"}).models
    assert (model.name, model.heatmaps.layer) == ("resnet50", None)
    (model,) = study("oct-paper", models=[{"protocol": "special"}]).models
    assert model.backbone.startswith("swinv2_base")
