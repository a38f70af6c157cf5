"""TorchScript and torch.export give the eager module's numbers, and their files run no code."""

import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from builders import noise
from torch import nn

import foveal
from foveal.models.adapters import as_model
from foveal.models.needs import Needs
from foveal.training.objective import freeze
from foveal.training.recipe import Recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
IMAGES = noise(3, 1, 16, 24)
METHODS = ["layer-cam", foveal.IntegratedGradients(steps=2), "guided-backprop", foveal.ScoreCAM()]
OPTIONS = {"methods": METHODS, "precision": "fp32", "mean": [0], "std": [1]}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        layers = nn.Conv2d(1, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(inplace=True)
        self.features = nn.Sequential(*layers, nn.Conv2d(4, 4, 3, 2, 1), nn.ReLU())
        self.drop, self.head = nn.Dropout(), nn.Linear(4, 3)
        self.features[1].running_mean.normal_()

    def forward(self, images):
        pooled = self.features(images).mean((2, 3), keepdim=True)
        return self.head(self.drop(pooled.view(images.size(0), -1))).softmax(1)


NET = Net().eval()
EXPECTED = foveal.explain(NET, IMAGES, **OPTIONS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    torch.jit.script(NET).save(folder / "scripted.pt")
    torch.jit.trace(NET, IMAGES[:1]).save(folder / "traced.pth")
    torch.export.save(torch.export.export(NET, (IMAGES[:2],)), folder / "exported.pt2")
    return folder


def assert_same(model, **options):
    found = foveal.explain(model, IMAGES, **OPTIONS | options)
    assert found.probabilities == pytest.approx(NET(IMAGES).detach().numpy(), abs=1e-6)
    for method in found:
        assert EXPECTED[method].any()
        assert found[method] == pytest.approx(EXPECTED[method], abs=1e-3)


@pytest.mark.parametrize("name", ["scripted.pt", "traced.pth", "exported.pt2"])
def test_a_file_gives_the_eager_modules_maps_and_batch_norm(folder, name):
    assert_same(folder / name)
    model = as_model(folder / name).private_copy("cpu")
    model = replace(model, spec=model.settle_input({"size": (16, 24)}))
    assert model.spec.shape == (1, 16, 24)
    norm = model.first_batch_norm()
    assert norm.mean.equal(NET.features[1].running_mean)
    assert norm.receives(IMAGES).allclose(NET.features[0](IMAGES), atol=1e-6)
    assert model.randomized(0).logits(IMAGES).allclose(as_model(NET).randomized(0).logits(IMAGES))
    with pytest.raises(foveal.FovealError, match=r"no module 'features' .* 'relu-2'"):
        foveal.explain(folder / name, IMAGES, layer="features")


@pytest.mark.parametrize("name", ["scripted.pt", "exported.pt2"])
def test_a_copy_learns_as_the_eager_modules_does(folder, name):
    gradients = []
    for given in NET, folder / name:
        twin = as_model(given).trainable()
        freeze(twin.module, Recipe(frozen_share=0.4), 0)
        twin.training_logits(IMAGES)[:, 0].sum().backward()
        gradients.append(next(twin.module.parameters()).grad is None)
        gradients.append(list(twin.module.parameters())[-2].grad)
    assert gradients[0] and gradients[2] and gradients[1].allclose(gradients[3])


def test_objects_in_memory_do_too_and_stay_as_they_are():
    scripted = torch.jit.script(Net())
    assert_same(scripted)
    assert scripted.training and scripted.head.weight.requires_grad
    any_batch = ({0: torch.export.Dim.AUTO},)
    program = torch.export.export(NET, (IMAGES,), dynamic_shapes=any_batch)
    assert_same(program)
    assert_same(program.module())


def test_a_frozen_script_gives_all_but_copies():
    frozen = torch.jit.freeze(torch.jit.script(NET))
    assert_same(frozen)
    assert "frozen" in as_model(frozen).private_copy("cpu").why_not(Needs.RANDOM_COPY)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_graph_that_is_tied_to_its_batch_runs_in_parts(batch):
    class ChannelsFirst(Net):
        def forward(self, images):
            pooled = self.features(images).mean((2, 3))
            return self.head(pooled.T.reshape(4, len(images)).T)

    net = ChannelsFirst().eval()
    program = torch.export.export(net, (IMAGES[:batch],))
    assert as_model(program).module.batch == batch
    assert_same(program, methods=METHODS if batch == 1 else METHODS[1])


def test_a_part_that_ran_without_gradients_is_followed(tmp_path):
    class Probe(Net):
        def forward(self, images):
            with torch.no_grad():
                pooled = self.features(images).mean((2, 3))
            return self.head(pooled)

    program = torch.export.export(Probe().eval(), (IMAGES,))
    torch.export.save(program, tmp_path / "probe.pt2")
    assert_same(program)
    assert_same(tmp_path / "probe.pt2")


def test_a_graph_from_training_mode_is_refused():
    for graph in (
        torch.jit.trace(Net(), IMAGES, check_trace=False),
        torch.export.export(Net(), (IMAGES,)),
    ):
        with pytest.raises(foveal.FovealError, match=r"model\.eval\(\) before"):
            as_model(graph)


class Touching:
    """Unpickling this makes an empty file, which shows that a pickle was run."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_no_pickle_or_python_in_an_exported_file_is_run(folder, tmp_path):
    sign, source = tmp_path / "ran", folder / "exported.pt2"

    def in_unread_parts(name, data):
        if name.endswith("model.json"):
            return json.dumps(json.loads(data) | {"guards_code": [f"open({str(sign)!r}, 'w')"]})
        return pickle.dumps(Touching(sign)) if "sample_inputs" in name else data

    assert_same(rewritten(source, tmp_path / "a.pt2", in_unread_parts), methods="layer-cam")
    for old, new, said in [
        (b'"use_pickle": false', b'"use_pickle": true', "pickled code"),
        (b"torch.ops.aten.conv2d.default", b"torch.load", "operation torch.load"),
        (b"aten.conv2d.default", b"aten.from_file.default", "operation aten.from_file"),
        (b'"as_tensor"', b'"as_something"', "damaged"),
    ]:
        path = rewritten(source, tmp_path / "b.pt2", lambda _, x, a=old, b=new: x.replace(a, b))
        with pytest.raises(foveal.FovealError, match=said):
            as_model(path)
    assert not sign.exists()


def test_a_script_that_writes_files_is_not_loaded(tmp_path):
    class Saving(nn.Module):
        def forward(self, images):
            torch.save(images, "images.pt")
            return images

    torch.jit.script(Saving()).save(tmp_path / "saving.pt")
    with pytest.raises(foveal.FovealError, match=r"calls torch\.save"):
        as_model(tmp_path / "saving.pt")


class Counting(Net):
    """A trace or an export keeps its `len` as a constant."""

    def forward(self, images):
        return self.head(self.features(images).mean((2, 3)).view(len(images), -1)).softmax(1)


def test_a_trace_that_is_tied_to_one_image_runs_one_at_a_time():
    assert_same(torch.jit.trace(Counting().eval(), IMAGES[:1]))
    with pytest.raises(foveal.FovealError, match=r"^Counting failed [^\n]* with one image"):
        assert_same(torch.jit.trace(Counting().eval(), IMAGES))


def test_an_export_whose_free_batch_became_fixed_runs():
    any_batch = ({0: torch.export.Dim.AUTO},)
    program = torch.export.export(Counting().eval(), (IMAGES[:2],), dynamic_shapes=any_batch)
    assert_same(program, methods=METHODS[1])


def test_an_operation_that_cannot_be_read_names_one_that_can(folder):
    for layer, said in ("native_batch_norm-1", "Name 'relu-1'"), ("relu-3", "no operation"):
        with pytest.raises(foveal.FovealError, match=said):
            foveal.explain(folder / "scripted.pt", IMAGES, layer=layer)
    assert_same(folder / "scripted.pt", layer="relu-1", methods=METHODS[1])
