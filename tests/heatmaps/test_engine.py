import copy
import gc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import timm
import torch
from builders import TINY, noise, small_cnn
from torch import nn

import foveal
from foveal.heatmaps.cams import GradCAM
from foveal.heatmaps.engine import Explainer
from foveal.heatmaps.method import Needs
from foveal.models.adapters import as_model
from foveal.tasks import Classes

CAMS = ["grad-cam", "grad-cam++", "xgrad-cam", "hires-cam", "layer-cam", "eigen-cam"]
IMAGES = noise(4, 3, 24, 32)


def layer_cam(model, **options):
    maps = foveal.explain(model, IMAGES, methods=["layer-cam"], **options)
    assert not maps.empty["layer-cam"].any()
    return maps["layer-cam"]


def state(model):
    return [
        [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()],
        [(p.requires_grad, p.grad) for p in model.parameters()],
        [value.tolist() for value in model.state_dict().values()],
    ]


def test_the_result():
    model = small_cnn()
    maps = foveal.explain(model, IMAGES, methods=["layer-cam"])
    found = maps["layer-cam"]
    assert (found.shape, found.dtype) == ((4, 24, 32), np.float32)
    assert (found.min(axis=(1, 2)) == 0).all() and (found.max(axis=(1, 2)) == 1).all()
    assert maps.probabilities == pytest.approx(model(IMAGES).softmax(1).detach().numpy(), abs=1e-6)
    assert (maps.targets == maps.probabilities.argmax(1)).all()
    assert maps.layer == {"layer-cam": "5"}


def test_one_pass_serves_all_cams_and_builds_no_graph_before_the_layer():
    model, seen = timm.create_model("resnet10t", **TINY), []
    model.layer3.register_forward_hook(lambda _m, _i, output: seen.append(output.requires_grad))
    foveal.explain(model, IMAGES, methods=CAMS)
    assert seen == [False]


def test_a_batch_equals_one_by_one():
    methods = [*CAMS, "center", "brightness", "edges", "random", "untrained"]
    together = foveal.explain(small_cnn(), IMAGES, methods=methods, target=1)
    alone = foveal.explain(small_cnn(), IMAGES, methods=methods, target=[1] * 4, batch_size=1)
    for name in methods:
        assert together[name] == pytest.approx(alone[name], abs=1e-4)


def test_methods_name_their_own_layer_and_key():
    methods = [GradCAM(layer="0", key="early"), "grad-cam"]
    both = foveal.explain(small_cnn(), IMAGES, methods=methods)
    for key, layer in [("early", "0"), ("grad-cam", None)]:
        assert (both[key] == foveal.explain(small_cnn(), IMAGES, layer=layer)["grad-cam"]).all()


def test_a_method_needs_no_base_class():
    @dataclass(frozen=True)
    class Mine:
        name: ClassVar[str] = "mine"
        needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

        def __call__(self, seen):
            return (seen.gradients.relu() * seen.activations).sum(dim=1)

    assert (
        foveal.explain(small_cnn(), IMAGES, methods=[Mine()])["mine"] == layer_cam(small_cnn())
    ).all()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_frozen_model_without_gradient_mode(mode):
    model = small_cnn().requires_grad_(False)
    with mode():
        found = foveal.explain(model, IMAGES.clone(), methods=["layer-cam"])["layer-cam"]
    assert (found == layer_cam(small_cnn())).all()


def test_an_in_place_operation_after_the_layer():
    plain, in_place = (layer_cam(small_cnn(inplace=flag), layer="4") for flag in (False, True))
    assert (plain == in_place).all()


def test_one_logit_is_explained_by_its_sign():
    one, two = small_cnn(1), small_cnn(2)
    with torch.no_grad():
        one[8].bias -= one(IMAGES).mean()
        two[:8].load_state_dict(one[:8].state_dict())
        two[8].weight[:] = torch.cat([-one[8].weight, one[8].weight])
        two[8].bias[:] = torch.cat([-one[8].bias, one[8].bias])
        z = one(IMAGES)[:, 0]
    maps = foveal.explain(one, IMAGES)
    assert set(maps.targets) == {0, 1}
    assert maps.targets.tolist() == (z > 0).tolist()
    assert maps.probabilities[:, 1] == pytest.approx(z.sigmoid().numpy())
    assert layer_cam(one) == pytest.approx(layer_cam(two), abs=1e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_give_float32_maps(dtype):
    found = layer_cam(small_cnn().to(dtype), target=0)
    assert found.dtype == np.float32
    assert found == pytest.approx(layer_cam(small_cnn(), target=0), abs=0.03)


def compiled_in_place(model):
    model.compile(backend="eager")
    model(IMAGES)
    return model


@pytest.mark.parametrize(
    "wrap",
    [
        nn.Module.train,
        nn.DataParallel,
        lambda m: torch.compile(m, backend="eager"),
        compiled_in_place,
    ],
)
def test_training_mode_and_wrappers(wrap):
    assert (layer_cam(wrap(small_cnn())) == layer_cam(small_cnn())).all()


def test_the_model_is_left_as_found_also_after_an_error():
    model = small_cnn().train()
    model[1].eval().requires_grad_(False)
    before, random = copy.deepcopy(state(model)), torch.get_rng_state()
    foveal.explain(model, IMAGES, methods=[*CAMS, "untrained", "random"])
    with pytest.raises(RuntimeError):
        foveal.explain(model, IMAGES[:, :2], layer="4")
    assert state(model) == before
    assert (torch.get_rng_state() == random).all()


def test_a_hundred_calls_keep_no_tensor():
    def tensors():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    model, before = small_cnn(), tensors()
    for _ in range(100):
        foveal.explain(model, IMAGES[:1], layer="5")
    assert tensors() <= before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["gradcam"]}, "Did you mean 'grad-cam'"),
        ({"methods": ["grad-cam", GradCAM(layer="0")]}, "both be called"),
        ({"layer": "8"}, "'8' gives the shape .* no spatial grid"),
        ({"layer": "6"}, "no spatial grid"),
        ({"layer": "head"}, "no layer 'head'"),
        ({"target": 3}, "from 0 to 2"),
        ({"target": [0, 1]}, "one for each of 4"),
        ({"precision": "half"}, "auto, fp32, bf16"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(foveal.FovealError, match=message):
        foveal.explain(small_cnn(), IMAGES, **options)


@pytest.mark.parametrize(("outputs", "end"), [(1, nn.Sigmoid()), (3, nn.Softmax(1))])
def test_a_model_that_returns_probabilities_is_explained_by_its_logits(outputs, end):
    plain, squashed = small_cnn(outputs), small_cnn(outputs).append(end)
    assert (layer_cam(squashed) == layer_cam(plain)).all()
    found, expected = (foveal.explain(m, IMAGES).probabilities for m in (squashed, plain))
    assert (found == expected).all()


def test_a_backbone_without_a_head_is_refused():
    with pytest.raises(foveal.FovealError, match="without its head"):
        foveal.explain(timm.create_model("resnet10t", num_classes=0, **TINY), IMAGES)


def test_a_model_built_in_inference_mode_and_a_backbone_under_no_grad():
    class Probe(nn.Sequential):
        def forward(self, images):
            with torch.no_grad():
                features = nn.Sequential(*list(self)[:8])(images)
            return self[8](features)

    with torch.inference_mode():
        built = small_cnn()
    for model in (built, Probe(*small_cnn())):
        assert (layer_cam(model, layer="4") == layer_cam(small_cnn(), layer="4")).all()


def test_gradient_checkpointing_is_off_for_the_call():
    model = timm.create_model("resnet10t", **TINY)
    expected = layer_cam(model)
    model.set_grad_checkpointing(True)
    assert (layer_cam(model) == expected).all() and model.grad_checkpointing


def test_the_task_gives_the_scores_the_targets_and_the_probabilities():
    class Reversed(Classes):
        def scores(self, logits):
            return logits.flip(1)

        def probabilities(self, logits):
            return logits.sigmoid()

        def usual_targets(self, scores):
            return torch.zeros(len(scores), dtype=torch.long)

    model, images = small_cnn(2).eval(), torch.randn(3, 3, 32, 32)
    methods = ["grad-cam", "integrated-gradients", "occlusion", "untrained"]
    found = Explainer(as_model(model).using(Reversed()), methods).explain(images)
    expected = Explainer(as_model(model), methods).explain(images, np.ones(3, int))
    assert found.targets.tolist() == [0, 0, 0]
    assert found.probabilities == pytest.approx(model(images).sigmoid().detach().numpy(), abs=1e-6)
    for method in methods:
        np.testing.assert_array_equal(found[method], expected[method])
