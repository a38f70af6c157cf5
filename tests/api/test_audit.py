"""`foveal.audit` on synthetic images, with models that exist only in memory."""

import copy
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import transformers
from builders import IMAGENET, as_input, command, stamps, write_dataset
from PIL import Image
from safetensors.torch import load_file
from torch import nn

import foveal
from foveal import FovealError
from foveal.models.initialize import reinitialized

pytestmark = pytest.mark.usefixtures("without_figures")
CLASSES = ["sick", "normal"]
QUICK = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": ["center"]}}
PROBED = {"bootstrap_draws": 100, "trust": {"sample": 2, "steps": 2, "known_answer": False}}


class Mine(nn.Module):
    """It keeps its activations, holds a lock, and returns its features before its logits."""

    def __init__(self, outputs=2, colors=3):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.body = nn.Sequential(nn.Conv2d(colors, 40, 3, 4), nn.BatchNorm2d(40), nn.ReLU())
            self.head = nn.Linear(40, outputs)

    def forward(self, images):
        self.last = self.body(images)
        features = self.last.mean(dim=(2, 3))
        return features, self.head(features)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    manifest = write_dataset(tmp_path_factory.mktemp("audit") / "data", per_patient=1)
    rows = pd.read_csv(manifest)
    paths = {
        name: [manifest.parent / file for file in rows[name]] for name in ("image", "mask_spot")
    }
    return rows.assign(**paths)


def quickly(model, data, labels, out, **options):
    usual = {"size": 32, "settings": QUICK, "methods": "grad-cam", "progress": False}
    return foveal.audit(model, data.image, labels, out=out, **usual | IMAGENET | options)


def own_logits(model, data):
    with torch.no_grad():
        return model.eval()(as_input(data.image, 32, Image.Resampling.BILINEAR))[1].numpy()


@pytest.mark.usefixtures("brief_twins")
def test_a_hand_written_model_gets_a_report_resumes_and_comes_back_unchanged(data, tmp_path):
    model = Mine()
    model.lock, model.head.bias.requires_grad = threading.Lock(), False
    model.body.register_forward_hook(lambda *_: None)
    model(torch.ones(2, 3, 32, 32))[1].sum().backward()
    state, gradient = copy.deepcopy(model.state_dict()), model.head.weight.grad.clone()
    names, seed = set(vars(model)), torch.get_rng_state()
    given = {
        "images": [np.asarray(Image.open(path)) for path in data.image],
        "labels": data.label.map(CLASSES.index).to_numpy(),
        "masks": {"spot": [None, *(np.asarray(Image.open(path)) for path in data.mask_spot[1:])]},
        "columns": {"Sex": ["f", "m", "m"] * 4},
        "settings": {"bootstrap_draws": 100, "trust": {"sample": 2, "steps": 2}},
    }
    given |= {"classes": CLASSES, "size": 32, "out": tmp_path / "out", "progress": False}
    given |= IMAGENET
    audit = foveal.audit(model, **given)

    assert all(module.training for module in model.modules()) and set(vars(model)) == names
    assert all(value.equal(model.state_dict()[key]) for key, value in state.items())
    assert model.head.weight.grad.equal(gradient) and not model.head.bias.requires_grad
    assert len(model.body._forward_hooks) == 1 and not model.body._forward_pre_hooks
    assert torch.get_rng_state().equal(seed)

    predictions = audit.tables["predictions"]
    expected = torch.tensor(own_logits(model, data)).softmax(dim=1)[:, 0]
    assert predictions.p_sick.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert list(predictions.label) == list(data.label) and set(audit.tables["alignment"].n) == {11}
    assert {"twins", "subgroups", "ranking"} <= set(audit.tables) and audit.report.is_file()
    assert "224" not in " ".join(
        audit.tables["assumptions"].query("topic == 'preprocessing'").sentence
    )
    assert audit.maps("image-03")["grad-cam"].shape == (1, 32, 32)
    assert len(audit.maps(audit.tables["predictions"].image[:2])["grad-cam"]) == 2
    Mine().load_state_dict(load_file(audit.folder / "models/Mine/fold-1/model.safetensors"))
    with pytest.raises(FovealError, match="stores its weights but not its code"):
        foveal.load_model(audit.folder / "models/Mine/fold-1")

    before = stamps(audit.folder)
    foveal.audit(model, **given)
    assert stamps(audit.folder) == before
    (tmp_path / "raters.csv").write_text("rater\nscript\n")
    create = ["rate", "create", audit.folder, "--phase", "screen", "--cases", 2]
    assert command(*create, "--raters", tmp_path / "raters.csv", "--out", tmp_path / "rating") == 0
    script = (
        "import sys, foveal; found = foveal.open_results(sys.argv[1]); found.maps(); "
        "assert len(found.tables['findings']) == 7 and 'Is it accurate' in found._repr_html_(); "
        "assert found.recommended is None and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, audit.folder], check=True)


def test_an_edit_of_forward_with_the_same_weights_is_run_again(data, tmp_path):
    class Edited(Mine):
        factor = 1

        def forward(self, images):
            return self.factor * super().forward(images)[1]

    model = Edited()
    first = quickly(model, data, None, tmp_path).tables["predictions"].p_0
    model.factor = -1
    assert quickly(model, data, None, tmp_path).tables["predictions"].p_0.tolist() == pytest.approx(
        1 - first
    )


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_the_tables_equal_those_of_a_run_on_the_checkpoint(library, data, tmp_path):
    study = f'bootstrap_draws = 100\n[[datasets]]\nsource = "{data.image[0].parent}"\n'
    study += "[trust]\nsample = 2\nsteps = 2\nknown_answer = false\n[preprocessing]\nsize = 32\n"
    if library == "timm":
        options = {"patch_size": 8, "embed_dim": 12, "depth": 3, "img_size": 32}
        model = reinitialized(
            timm.create_model("vit_tiny_patch16_224", num_classes=2, **options), 7
        )
        torch.save(model.state_dict(), tmp_path / "vit.pth")
        study += '[model]\ncheckpoint = "vit.pth"\nbackbone = "vit_tiny_patch16_224"\n'
        study += (
            f"classes = {CLASSES}\nbackbone_options = {{patch_size = 8, embed_dim = 12, depth = 3}}"
        )
    else:
        sizes = {"hidden_size": 12, "num_hidden_layers": 3, "num_attention_heads": 2}
        config = transformers.ViTConfig(
            image_size=32,
            patch_size=8,
            intermediate_size=16,
            id2label=dict(enumerate(CLASSES)),
            **sizes,
        )
        model = reinitialized(transformers.ViTForImageClassification(config), 7)
        model.save_pretrained(tmp_path / "ViTForImageClassification")
        study += '[model]\ncheckpoint = "ViTForImageClassification"'
    (tmp_path / "study.toml").write_text(f"{study}\nmean = 0.5\nstd = 0.5")
    assert command("run", tmp_path / "study.toml", "--out", tmp_path / "run") == 0
    rows = data.sample(frac=1, random_state=0)
    audit = foveal.audit(
        model,
        rows.image,
        rows.label,
        classes=CLASSES if library == "timm" else None,
        masks={"spot": rows.mask_spot},
        patients=rows.patient,
        columns={"eye": rows.eye},
        mean=0.5,
        std=0.5,
        settings=PROBED,
        out=tmp_path / "audit",
    )
    ran = foveal.open_results(tmp_path / "run").tables
    assert set(ran) == set(audit.tables) >= {"margin", "sanity", "occlusion", "alignment"}
    for name in set(ran) - {"assumptions"}:  # those say where the weights came from
        pd.testing.assert_frame_equal(audit.tables[name], ran[name], obj=name)


def test_the_folder_of_a_study_is_not_replaced(data, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/v1.zip", tmp_path)
    before = stamps(out := tmp_path / "results")
    with pytest.raises(FovealError, match="holds a study of `foveal run`"):
        quickly(Mine(), data, data.label, out, classes=CLASSES)
    assert stamps(out) == before
    assert "Run the study's command again to add the test" in str(foveal.open_results(out))


def test_several_findings_as_an_array(data, tmp_path):
    labels = np.array([[1, 0, 1], [0, 0, np.nan], [0, 1, 0]] * 4)
    audit = quickly(model := Mine(3), data, labels, tmp_path, classes=["c", "a", "b"])
    rows = audit.tables["predictions"]
    assert list(rows.label[:3]) == ["c; b", "none; b?", "a"]
    sigmoids = 1 / (1 + np.exp(-own_logits(model, data)))
    assert rows[["p_c", "p_a", "p_b"]].to_numpy() == pytest.approx(sigmoids, abs=1e-5)


def test_a_number_from_a_model_for_gray_images(data, tmp_path):
    ages, model = np.linspace(40.5, 70, 12), Mine(1, colors=1)
    audit = quickly(
        model, data, ages, tmp_path, task="regression", classes=["age"], mean=0.5, std=0.25
    )
    gray = [Image.open(path).convert("L").resize((32, 32), Image.BILINEAR) for path in data.image]
    values = model.eval()(torch.tensor(np.stack(gray)[:, None] / 255 - 0.5).float() / 0.25)[1]
    found = audit.tables["predictions"].predicted.astype(float)
    assert found.tolist() == pytest.approx(values[:, 0].tolist(), abs=1e-3)


def test_grades_from_a_model_with_one_logit_for_each_cut(data, tmp_path):
    audit = quickly(model := Mine(2), data, torch.tensor([0, 1, 2] * 4), tmp_path, task="ordinal")
    cuts = audit.tables["predictions"].filter(like="p_").to_numpy()
    assert cuts == pytest.approx(1 / (1 + np.exp(-own_logits(model, data))), abs=1e-5)


def wired_to_the_original():
    model = Mine()
    model.forward = lambda images: model.head(model.body(images).mean(dim=(2, 3)))
    return model


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": ["sick", "normal"] * 6}, "Give classes"),
        ({"labels": [0, 1] * 5}, "10 entries, and there are 12"),
        ({"labels": [1, 2] * 6, "classes": CLASSES}, "from 0 to 1"),
        ({"labels": np.eye(2)[[0, 1] * 6]}, "exactly one 1"),
        ({"labels": [0.5, 1] * 6}, 'task="regression"'),
        ({"classes": ["a", "b", "c"]}, "tells 2 classes apart"),
        ({"images": np.zeros((12, 48, 48, 3))}, r"images\[0\]: it holds float64"),
        ({"images": np.zeros((12, 3, 48, 48), np.uint8)}, "Put the colors last"),
        ({"images": "folder"}, "must be a list"),
        ({"masks": {"spot": [np.eye(48)[:20]] * 12}}, "another aspect ratio"),
        ({"masks": {"spot": [np.eye(48) + np.eye(48)[::-1] * 2] * 12}}, "several structures"),
        ({"mean": [124, 116, 104]}, "divide them by 255"),
        ({"size": (3, 32, 48)}, "height, width"),
        ({"settings": {"training": {}}}, "cannot hold 'training'"),
        ({"model": wired_to_the_original()}, "still runs the original"),
    ],
)
def test_what_would_be_a_guess_is_refused(changes, message, data, tmp_path):
    usual = {"model": Mine(), "images": data.image, "size": 32, "settings": QUICK, "out": tmp_path}
    with pytest.raises(FovealError, match=message):
        foveal.audit(**usual | IMAGENET | changes, progress=False)
