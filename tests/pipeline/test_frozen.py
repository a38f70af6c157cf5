import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import TINY, TINY_MODEL, for_paper, run, stamps, tiny_study, write_dataset
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import foveal
from foveal.errors import FovealError
from foveal.findings.facts import Facts
from foveal.models.adapters import as_model
from foveal.store.arrays import ArrayFile
from foveal.tasks import Classes
from foveal.training.head import fit_head
from foveal.training.predict import predict
from foveal.training.recipe import Recipe

pytestmark = pytest.mark.usefixtures("without_figures")

VIT = {"embed_dim": 32, "depth": 2, "num_heads": 2, "patch_size": 8}


def frozen_study(manifest, **changes):
    study = tiny_study(manifest, **changes)
    models = [m.model_copy(update={"training": Recipe(head_only=True)}) for m in study.models]
    return study.model_copy(update={"models": tuple(models)})


def test_the_head_equals_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(150, 6)) * [1, 5, 0.1, 1, 1, 0] + 7
    truth = (values[:, :3] / [1, 5, 0.1] - [7, 1.4, 70] + rng.normal(size=(150, 3))).argmax(axis=1)
    head, task = nn.Linear(6, 3), Classes(("a", "b", "c"))
    penalty = fit_head(head, values, truth, np.arange(150), task, Recipe())
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=1 / (150 * penalty), tol=1e-8))
    own = head(torch.tensor(values, dtype=torch.float32)).softmax(dim=1).detach().numpy()
    assert own == pytest.approx(peer.fit(values, truth).predict_proba(values), abs=5e-3)
    assert penalty < 1


def test_features_that_say_nothing_get_a_strong_penalty():
    values, truth = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) // 2 % 2
    twice = values[::2].repeat(2, axis=0)  # both eyes alike, which a split by image would reward
    task = Classes(("a", "b"))
    assert fit_head(nn.Linear(200, 2), twice, truth, np.arange(60) // 2, task, Recipe()) >= 1


def test_folds_share_the_backbone_and_the_stored_model_gives_the_predictions(tmp_path):
    manifest, out = write_dataset(tmp_path / "data"), tmp_path / "out"
    results = run(frozen_study(manifest), out)
    first, second = (foveal.load_model(out / f"models/tiny/fold-{n}") for n in (1, 2))
    changed = [k for k, v in first.state_dict().items() if not v.equal(second.state_dict()[k])]
    assert changed == ["fc.weight", "fc.bias"]
    rows = results.table("predictions", fold="1")
    places = pd.Index(pd.read_csv(manifest).image).get_indexer(rows.image)
    pictures = ArrayFile(next(out.glob("images/*/pictures/pictures.npy")))
    again = predict(as_model(first), pictures, places)
    assert again[:, 1] == pytest.approx(rows.p_sick.to_numpy(), abs=1e-3)
    assert results.table("classification", metric="auroc").value.min() > 0.9
    methods = for_paper(out).read_text()
    assert "only a linear head" in methods
    assert "epoch" not in methods


@pytest.mark.parametrize("kind", ["ordinal", "multilabel", "regression"])
def test_another_kind_of_label_keeps_the_features(kind, tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=18, labels=("0", "1", "2"))
    source = timm.create_model("resnet10t", **TINY)
    torch.save(source.state_dict(), tmp_path / "start.pth")
    models = [TINY_MODEL | {"weights": str(tmp_path / "start.pth")}]
    run(frozen_study(manifest, models=models), out := tmp_path / "out")
    before = stamps(out)["features/tiny"]
    if kind == "multilabel":
        table = pd.read_csv(manifest)
        flags = {"label_some": 1 * (table.label > 0), "label_large": 1 * (table.label > 1)}
        table.assign(**flags).drop(columns="label").to_csv(manifest, index=False)
    results = run(frozen_study(manifest, models=models, task={"kind": kind}), out)
    assert stamps(out)["features/tiny"] == before
    assert not Facts(results.study, "tiny", "data").chance.is_unbeaten


def test_a_published_file_in_retfounds_layout_becomes_the_frozen_backbone(tmp_path):
    source = timm.create_model("vit_tiny_patch16_224", img_size=32, num_classes=0, **VIT)
    decoder = {"mask_token": torch.zeros(1, 1, 8), "decoder_embed.weight": torch.zeros(8, 32)}
    torch.save({"model": source.state_dict() | decoder, "epoch": 800}, tmp_path / "retfound.pth")
    model = {"name": "vit", "backbone": "vit_tiny_patch16_224", "backbone_options": VIT}
    model["weights"] = str(tmp_path / "retfound.pth")
    results = run(frozen_study(write_dataset(tmp_path / "data"), models=[model]), tmp_path / "out")
    stored = foveal.load_model(tmp_path / "out/models/vit/fold-1").state_dict()
    assert all(stored[name].equal(value) for name, value in source.state_dict().items())
    assert "grad-cam" in set(results.table("focus").method)


def test_a_network_that_does_not_end_in_one_linear_layer_is_refused(tmp_path):
    model = TINY_MODEL | {"backbone": "deit_tiny_distilled_patch16_224", "backbone_options": VIT}
    with pytest.raises(FovealError, match="ends in one linear layer"):
        run(frozen_study(write_dataset(tmp_path / "data"), models=[model]), tmp_path / "out")
