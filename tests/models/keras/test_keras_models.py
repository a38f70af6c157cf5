from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import foveal
from foveal import how_to
from foveal.errors import FovealError
from foveal.models.adapters import as_model
from foveal.models.declared import Source
from foveal.models.keras.adapter import KerasScores
from foveal.models.keras.library import keras
from foveal.models.needs import Needs

layers = keras.layers
SHAPE = 16, 24, 3
IMAGES = torch.randn(2, 3, 16, 24, generator=torch.Generator().manual_seed(0))
PIXELS = IMAGES.permute(0, 2, 3, 1)
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def seeded(model):
    rng = np.random.default_rng(0)
    for weight in model.weights:
        is_positive = weight.name in ("gamma", "moving_variance")
        weight.assign(rng.normal(0, 0.2, weight.shape) + is_positive)
    return model


def classifier(*first, shape=SHAPE, dtype=None, ending="softmax"):
    backbone = [layers.Conv2D(4, 3, strides=2), layers.BatchNormalization(epsilon=1e-5)]
    backbone += [layers.ReLU(), layers.Conv2D(6, 3, padding="same", activation="relu")]
    head = layers.GlobalAveragePooling2D(), layers.Dense(3, activation=ending)
    parts = keras.Input(shape, dtype=dtype), *first, keras.Sequential(backbone), *head
    return seeded(keras.Sequential(list(parts)))


def twin_of(model):
    first = nn.Conv2d(3, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU()
    twin = nn.Sequential(*first, nn.Conv2d(4, 6, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1))
    twin.extend([nn.Flatten(), nn.Linear(6, 3)])
    tensors = [one for one in twin.state_dict().values() if one.ndim]
    for tensor, weight in zip(tensors, model.get_weights(), strict=True):
        tensor.copy_(torch.tensor(weight.transpose(3, 2, 0, 1) if weight.ndim == 4 else weight.T))
    return twin.eval()


def state_of(model):
    parts = list(model._flatten_layers())
    values = [(one.numpy().tolist(), one.value.requires_grad) for one in model.variables]
    return values, [set(vars(one)) for one in parts], [one.dtype_policy.name for one in parts]


@pytest.mark.parametrize("ending", ["softmax", "sigmoid"])
def test_maps_equal_those_of_the_same_network_in_pytorch(ending):
    model = classifier(ending=ending)
    methods = ["grad-cam", "score-cam", "integrated-gradients", "guided-grad-cam", "untrained"]
    found, expected = (
        foveal.explain(one, IMAGES, methods=methods, target=0, precision="fp32")
        for one in (model, twin_of(model))
    )
    for method in methods:
        assert expected[method].std() > 0
        np.testing.assert_allclose(found[method], expected[method], atol=1e-4, err_msg=method)


@settings(max_examples=16)
@given(
    kind=st.sampled_from([layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D]),
    size=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    steps=st.sampled_from([{}, {"strides": 2}, {"strides": 3}, {"dilation_rate": 2}]),
    padding=st.sampled_from(["same", "valid"]),
    side=st.integers(8, 11),
    data_format=st.sampled_from(["channels_last", "channels_first"]),
)
def test_any_convolution_computes_as_in_keras(kind, size, steps, padding, side, data_format):
    options = {"kernel_size": size, "padding": padding, "data_format": data_format} | steps
    if kind is not layers.DepthwiseConv2D:
        options["filters"] = 2
    if kind is not layers.Conv2D:
        options["depth_multiplier"] = 2
    images = IMAGES[:, :, :side, :9]
    own = images if data_format == "channels_first" else images.permute(0, 2, 3, 1)
    parts = kind(**options), layers.Dense(2), layers.Flatten(), layers.Dense(2)
    model = seeded(keras.Sequential([keras.Input(own.shape[1:]), *parts]))
    np.testing.assert_allclose(as_model(model).logits(images), model(own).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("first", "std"),
    [
        (lambda: layers.Rescaling(1 / 255), 1 / 255),
        (lambda: layers.Lambda(lambda x: x / 127.5 - 1), 1 / 255),
        (lambda: layers.Normalization(mean=[104, 117, 124], variance=[1, 1, 1]), 1 / 255),
        (lambda: layers.Normalization(mean=0.45, variance=0.05, axis=None), 1),
        (lambda: layers.Rescaling(2, -1), 1),
        (lambda: layers.RandomFlip(), None),
    ],
)
def test_a_model_that_rescales_its_pixels_declares_their_range(first, std):
    model = classifier(first())
    for spec in (as_model(model).spec, KerasScores.adapt(model, None, None, None).spec):
        assert spec.source("std") is (Source.INFERRED if std else Source.ASSUMED)
        if std:
            np.testing.assert_allclose(spec.normalization.std, std)
            np.testing.assert_allclose(spec.normalization.mean, 0)


@pytest.mark.parametrize("brightest", [255, 1])
def test_a_rescaling_is_followed_unless_the_training_rescaled_once_more(brightest):
    model = classifier(layers.Rescaling(1 / 255))
    images = list(np.random.default_rng(0).integers(0, 256, (4, *SHAPE), np.uint8))
    trained_on = np.stack(images).astype("float32") * brightest / 255
    convolution, norm = model.layers[1].layers[:2]
    convolution.bias.assign(np.zeros(4))
    seen = convolution(trained_on / 255).detach()
    norm.moving_mean.assign(seen.mean((0, 1, 2)))
    norm.moving_variance.assign(seen.var((0, 1, 2)))
    given = {}
    if brightest == 1:
        with pytest.raises(FovealError, match=r"once more.* For 0 to 1, .*\n +mean=0, std=1\n"):
            foveal.explain(model, images)
        given = {"mean": 0, "std": 1}
    found = foveal.explain(model, images, **given).probabilities
    np.testing.assert_allclose(found, model(trained_on).detach(), atol=1e-5)


def test_half_precision_and_bytes_run_in_float32_and_the_model_stays_as_it_was():
    plain = classifier(layers.Rescaling(1 / 255), ending=None)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = classifier(layers.Rescaling(1 / 255), dtype="uint8", ending=None)
    finally:
        keras.config.set_dtype_policy("float32")
    model.layers[1].trainable = False
    before, images, targets = state_of(model), 128 + 40 * IMAGES, torch.tensor([1])
    found, expected = as_model(model), as_model(plain)
    np.testing.assert_allclose(found.logits(images), expected.logits(images), atol=1e-6)
    assert found.gradient(images, targets).equal(expected.gradient(images, targets))
    assert state_of(model) == before
    assert model.inputs[0].dtype == "uint8"
    assert keras.config.is_traceback_filtering_enabled()


class OwnCall(keras.Model):
    """It has a weight of its own, a layer that Keras computes, and a module of torch."""

    def __init__(self):
        super().__init__()
        self.stem, self.norm = layers.Conv2DTranspose(4, 2), layers.BatchNormalization()
        self.gain, self.head = self.add_weight((4,), name="gamma"), nn.Linear(4, 2)
        self.norm.trainable = False

    def call(self, images):
        return self.head(keras.ops.mean(self.norm(self.stem(images)).relu() * self.gain, (1, 2)))


def test_random_and_trainable_copies_reach_every_weight_and_leave_the_model_alone():
    (model := OwnCall())(PIXELS)
    before, logits = state_of(seeded(model)), model(PIXELS).detach()
    network = as_model(model)
    np.testing.assert_allclose(network.logits(IMAGES), logits, atol=1e-6)
    random = network.randomized(0)
    assert random.logits(IMAGES).isfinite().all()
    assert not random.logits(IMAGES).allclose(logits, atol=0.01)
    copy = network.trainable()
    copy.training_logits(IMAGES).square().sum().backward()
    reached = [one for one in copy.module.parameters() if one.grad is not None and one.grad.any()]
    assert len(reached) == len(model.weights) - 2  # all but the batch norm's statistics
    torch.optim.SGD(reached, 0.1).step()
    assert copy.logits(IMAGES).square().sum() < logits.square().sum()
    assert state_of(model) == before
    assert all(one.value.grad is None for one in model.weights)


def test_one_of_several_outputs_is_chosen_by_its_name_or_position():
    pooled = layers.GlobalAveragePooling2D()(images := keras.Input(SHAPE))
    heads = [layers.Dense(2, name=name)(pooled) for name in ("quality", "disease")]
    model = keras.Model(images, heads)
    for output in ("disease", 1):
        assert as_model(model, output).logits(IMAGES).allclose(model(PIXELS)[1], atol=1e-6)
    remedy = r"quality.*disease.* --model-output quality"
    with how_to.advising(how_to.Door.COMMAND), pytest.raises(FovealError, match=remedy):
        as_model(model).logits(IMAGES)
    with pytest.raises(FovealError, match=r"\(3, 16, 24\).*channels first"):
        as_model(model, 1).logits(PIXELS)


def test_the_first_batch_norm_is_seen_behind_the_rescaling():
    model = classifier(layers.Rescaling(1 / 255))
    convolution, norm = model.layers[1].layers[:2]
    network = as_model(model)
    first = replace(network, spec=network.settle_input({}, network.declared())).first_batch_norm()
    np.testing.assert_allclose(first.mean, norm.moving_mean.value)
    expected = convolution(PIXELS / 255).permute(0, 3, 1, 2).detach()
    np.testing.assert_allclose(first.receives(IMAGES), expected, atol=1e-6)


def test_gray_images_without_an_axis_of_channels():
    model = classifier(layers.Reshape((16, 24, 1)), shape=(16, 24), ending=None)
    assert as_model(model).fixed_shape == (1, 16, 24)
    expected = model(IMAGES[:, 0]).detach()
    np.testing.assert_allclose(as_model(model).logits(IMAGES[:, :1]), expected, atol=1e-6)


def test_without_torch_beneath_it_a_model_gives_its_scores_and_the_way_to_more():
    model = classifier()
    scores = KerasScores.adapt(model, None, None, None)
    np.testing.assert_allclose(scores.logits(IMAGES).softmax(1), model(PIXELS).detach(), atol=1e-6)
    assert ".keras file" in scores.why_not(Needs.GRADIENTS)
    assert not scores.why_not(Needs.NOTHING)


class InTraining(keras.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x):
        return self.inner(x, training=True)


def test_models_that_cannot_be_tested_get_the_cause():
    images, age = keras.Input(SHAPE), keras.Input((1,), name="age")
    pooled = layers.GlobalAveragePooling2D()(images)
    learning = layers.Dense(2)(InTraining(layers.BatchNormalization())(pooled))
    random = InTraining(layers.Dropout(0.5))(images)
    patched = classifier()
    patched.layers[-1].call = lambda x, training: x[:, :3]
    for model, message in [
        (keras.Model([images, age], layers.Dense(2)(pooled * age)), "several inputs .*age"),
        (
            keras.Model(images, layers.Dense(2)(layers.Flatten()(random))),
            "random",
        ),
        (keras.Model(images, learning), "A pass changes the Keras model.*training=True"),
        (keras.Sequential([layers.Dense(2)]), "has no weights yet"),
        (classifier(shape=(16, 24, 4)), "no batch of images with one or three channels"),
        (patched, "other outputs than the model"),
    ]:
        with pytest.raises(FovealError, match=message):
            as_model(model)


def test_a_cam_follows_a_crop_within_the_model():
    inner, whole = classifier(shape=(8, 12, 3)), classifier(layers.CenterCrop(8, 12))
    part = foveal.explain(inner, IMAGES[:, :, 4:12, 6:18], target=0)["grad-cam"]
    found = foveal.explain(whole, IMAGES, target=0)["grad-cam"]
    assert not found[:, :2].any()
    assert np.corrcoef(found[:, 4:12, 6:18].ravel(), part.ravel())[0, 1] > 0.9
