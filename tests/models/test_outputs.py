"""A model wrapped in any ordinary way gives the bare model's maps, or a refusal with a remedy."""

from collections import namedtuple
from dataclasses import dataclass, replace

import architectures
import numpy as np
import pytest
import timm
import torch
from builders import TINY, TINY_MODEL, command, noise, run, small_cnn, tiny_study, write_dataset
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import foveal
from foveal.models.adapters import as_model

IMAGES = noise(3, 3, 16, 24)
Pair = namedtuple("Pair", "embedding scores")


@dataclass
class Record:
    features: torch.Tensor
    prediction: torch.Tensor


class Wrapped(nn.Module):
    """`small_cnn` with its head defined first, and a second head that is defined last."""

    def __init__(self, outputs=3, end=lambda z: z, pack=lambda z, f, other: z):
        super().__init__()
        bare = small_cnn(outputs)
        self.head, self.body, self.pool = bare[8], bare[:6], bare[6:8]
        self.other, self.end, self.pack = nn.Linear(12, 5), end, pack

    def forward(self, images):
        features = self.pool(self.body(images))
        return self.pack(self.end(self.head(features)), features, self.other)


class Around(nn.Module):
    def __init__(self, net, call):
        super().__init__()
        self.net, self.call = net, call

    def forward(self, images):
        return self.call(self.net, images)


ENDINGS = {
    "logits": lambda z: z,
    "squeezed": torch.squeeze,
    "sigmoid": torch.sigmoid,
    "sigmoid in place": lambda z: z.sigmoid_().squeeze(1),
    "sigmoid by hand": lambda z: 1 / (1 + (-z).exp()),
    "log-sigmoid": nn.LogSigmoid(),
    "softmax": nn.Softmax(dim=1),
    "softmax by hand": lambda z: z.exp() / z.exp().sum(dim=1, keepdim=True),
    "log of softmax": lambda z: z.softmax(-1).log(),
    "log-softmax": lambda z: functional.log_softmax(z, dim=1),
    "softmax twice": lambda z: z.log_softmax(1).softmax(1),
}
PACKINGS = {
    "alone": lambda z, f, other: z,
    "features first": lambda z, f, other: (f, z),
    "features last": lambda z, f, other: [z, functional.normalize(f)],
    "with a loss and a class": lambda z, f, other: (f.mean(), z, f.argmax(1)),
    "dictionary": lambda z, f, other: {"features": f, "out": z},
    "named logits": lambda z, f, other: {"aux": other(f), "logits": z},
    "named tuple": lambda z, f, other: Pair(f, z),
    "record": lambda z, f, other: Record(f, z),
    "nested": lambda z, f, other: ({"hidden": [f]}, (z,)),
}
SHELLS = [lambda model: model, nn.DataParallel, nn.Sequential, nn.Module.train]
METHODS = ["layer-cam", foveal.IntegratedGradients(steps=2), foveal.ScoreCAM(channels=3)]
OPTIONS = {"methods": METHODS, "precision": "fp32"}
BARE = {outputs: foveal.explain(small_cnn(outputs), IMAGES, **OPTIONS) for outputs in (1, 3)}


def assert_same_maps(found, expected):
    assert found.targets.tolist() == expected.targets.tolist()
    for method in expected:
        assert found[method] == pytest.approx(expected[method], abs=1e-3)


@settings(max_examples=50)
@given(
    ending=st.sampled_from(list(ENDINGS)),
    packing=st.sampled_from(list(PACKINGS)),
    shell=st.sampled_from(SHELLS),
    outputs=st.sampled_from([1, 3]),
    batch_size=st.sampled_from([1, 2, 16]),
)
@example(ending="squeezed", packing="alone", shell=SHELLS[0], outputs=3, batch_size=1)
def test_a_wrapped_model_gives_the_bare_models_maps(ending, packing, shell, outputs, batch_size):
    squeezed_beside_loss = ending == "squeezed" and "loss" in packing  # two scalars are ambiguous
    outputs = 3 if "softmax" in ending or squeezed_beside_loss else outputs
    model = shell(Wrapped(outputs, ENDINGS[ending], PACKINGS[packing]))
    found = foveal.explain(model, IMAGES, batch_size=batch_size, **OPTIONS)
    assert_same_maps(found, BARE[outputs])
    z = small_cnn(outputs)(IMAGES).detach()
    expected = z.sigmoid() if "sigmoid" in ending or outputs == 1 else z.softmax(1)
    assert found.probabilities[:, -outputs:] == pytest.approx(expected.numpy(), abs=1e-5)


def test_a_temperature_and_a_saturated_sigmoid_keep_the_models_own_probabilities():
    far = torch.tensor([40.0, -40, -40])
    for end, name in [
        (lambda z: (z / 3).softmax(1), "softmax"),
        (lambda z: (z + far).sigmoid(), "sigmoid"),
    ]:
        model = Wrapped(end=end).eval()
        found = foveal.explain(model, IMAGES, methods="layer-cam")
        assert found.probabilities == pytest.approx(model(IMAGES).detach().numpy(), abs=1e-6)
        assert f"ends in a {name}" in found.assumptions["output"]


def test_faithfulness_follows_the_sigmoid_of_the_named_output():
    model = Wrapped(end=torch.sigmoid, pack=lambda z, f, other: (other(f), z)).eval()
    table = foveal.faithfulness(model, IMAGES, BARE[3]["layer-cam"], target=2, steps=2, output=1)
    assert table.probability.tolist() == pytest.approx(model(IMAGES)[1][:, 2].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("pack", "output"),
    [
        (lambda z, f, other: (other(f), z), 1),
        (lambda z, f, other: {"grade": z, "edema": other(f)}, "grade"),
        (lambda z, f, other: (z, other(torch.cat([z] * 4, 1))), 0),
        (lambda z, f, other: (z, other(torch.cat([z] * 4, 1))[:, :1]), 0),
        (lambda z, f, other: {"p": z.softmax(1), "confidence": z.amax(1)}, "p"),
    ],
)
def test_two_heads_are_refused_until_one_is_named(pack, output):
    model = Wrapped(pack=pack)
    with pytest.raises(foveal.FovealError, match=r"several tensors .* output="):
        foveal.explain(model, IMAGES)
    with pytest.raises(foveal.FovealError, match="Choose from"):
        foveal.explain(model, IMAGES, output="typo")
    assert_same_maps(foveal.explain(model, IMAGES, output=output, **OPTIONS), BARE[3])


@pytest.mark.parametrize(
    "pack",
    [
        lambda z, f, other: (f, z.argmax(1)),
        lambda z, f, other: (f, z[:, None]),
        lambda z, f, other: (f, (f @ torch.eye(12, 3)).softmax(1)),
    ],
)
def test_features_are_not_taken_for_the_scores_of_a_head_that_is_not_read(pack):
    with pytest.raises(foveal.FovealError, match=r"must return logits|several tensors"):
        foveal.explain(Wrapped(pack=pack), IMAGES)


@pytest.mark.filterwarnings("ignore")
def test_a_sigmoid_that_torchscript_hides_is_refused():
    bare = small_cnn()
    logits, sigmoids = (nn.Sequential(bare[8], last) for last in (nn.Identity(), nn.Sigmoid()))
    found = foveal.explain(nn.Sequential(bare[:8], torch.jit.script(logits)), IMAGES)
    assert found.probabilities == pytest.approx(BARE[3].probabilities, abs=1e-5)
    with pytest.raises(foveal.FovealError, match="may be probabilities"):
        foveal.explain(nn.Sequential(bare[:8], torch.jit.script(sigmoids)), IMAGES)


def test_logits_beside_their_probabilities():
    for pack in (lambda z, *_: (z, z.softmax(1)), lambda z, *_: (z.softmax(1), z)):
        assert_same_maps(foveal.explain(Wrapped(pack=pack), IMAGES, **OPTIONS), BARE[3])


def test_a_head_that_computes_with_its_weights_itself():
    def cosine(_z, features, other):
        return features, features @ functional.normalize(other.weight).T

    assert foveal.explain(Wrapped(pack=cosine), IMAGES).probabilities.shape == (3, 5)


def test_probabilities_that_are_worked_on_stay_the_models_own_unless_they_are_scaled():
    def mean(z):
        return (z.softmax(1) + (2 * z).softmax(1)) / 2

    def by_hand(z):
        return 1 / (1 + (-z / 2).exp())

    for end in (mean, by_hand, lambda z: z.softmax(1)[:, 1:2], lambda z: (z.sigmoid() + 0.5) / 2):
        found = foveal.explain(Wrapped(end=end), IMAGES, **OPTIONS)
        own = end(small_cnn()(IMAGES)).detach().numpy()
        assert found.probabilities[:, -own.shape[1] :] == pytest.approx(own, abs=1e-6)
        assert found["layer-cam"].any()
    with pytest.raises(foveal.FovealError, match="scales its probabilities"):
        foveal.explain(Wrapped(end=lambda z: 100 * z.sigmoid()), IMAGES)
    found = foveal.explain(Wrapped(end=lambda z: mean(z).log()), IMAGES).probabilities
    assert found == pytest.approx(mean(small_cnn()(IMAGES)).detach().numpy(), abs=1e-6)


def test_a_regressor_is_refused_and_a_confident_classifier_is_not():
    age = Wrapped(1, end=lambda z: z + 60)
    with pytest.raises(foveal.FovealError, match=r"measured value.*regression"):
        foveal.explain(age, IMAGES)
    with pytest.raises(foveal.FovealError, match="measured value"):
        foveal.faithfulness(age, IMAGES, BARE[1]["layer-cam"])
    found, expected = (foveal.explain(m, IMAGES, target=1, **OPTIONS) for m in (age, small_cnn(1)))
    assert_same_maps(found, expected)
    assert "If it is a measured value" in found.assumptions["output"]
    blank = small_cnn(1)(0 * IMAGES[:1]).item()
    sure = Wrapped(1, end=lambda z: 1e4 * (z - blank)).eval()
    assert sure(IMAGES).abs().min() > 60 and foveal.explain(sure, IMAGES)


def test_a_regressors_checkpoint_is_refused_with_a_remedy_that_works(tmp_path, capsys):
    data = write_dataset(tmp_path / "data", patients=4, per_patient=1)
    weights = timm.create_model("resnet10t", num_classes=1, **TINY).state_dict()
    torch.save(weights | {"fc.bias": torch.tensor([60.0])}, tmp_path / "age.pth")
    own = {"checkpoint": str(tmp_path / "age.pth"), "classes": ["normal", "sick"]}
    own |= {"mean": 0, "std": 1}
    with pytest.raises(foveal.FovealError, match="measured value"):
        run(tiny_study(data, models=[TINY_MODEL | own]), tmp_path / "results")
    line = ["explain", data.parent / "00-0.png", "--model", tmp_path / "age.pth", "--size", 32]
    line += ["--backbone", "resnet10t", "--backbone-option", "channels=[8,8,8,8]"]
    line += ["--mean", 0, "--std", 1]
    line += [
        "--backbone-option",
        "output_stride=8",
        "--method",
        "grad-cam",
        "--out",
        tmp_path / "maps",
    ]
    assert command(*line) == command(*line, "--classes", "age") == 2
    assert capsys.readouterr().err.count("--task regression") == 2
    assert command(*line, "--target", 1) == command(*line, "--task", "regression") == 0


def test_a_transformers_model_is_read_as_it_declares():
    model = architectures.fresh("transformers/resnet")
    model.config.problem_type = "multi_label_classification"
    expected = model(IMAGES).logits.sigmoid().detach().numpy()
    assert foveal.explain(model, IMAGES).probabilities == pytest.approx(expected, abs=1e-5)
    model.config.problem_type = "regression"
    with pytest.raises(foveal.FovealError, match="declares itself a regressor"):
        foveal.explain(model, IMAGES)
    assert "measured value" in foveal.explain(model, IMAGES, target=0).assumptions["output"]


def test_steps_that_keep_each_pixels_place_are_allowed():
    def prepare(x):
        return functional.pad(functional.interpolate(x.flip(1)[:, [2, 1, 0]], (16, 24)), [0] * 4)

    model = Around(small_cnn(), lambda net, x: net(prepare(x)))
    assert_same_maps(foveal.explain(model, IMAGES, **OPTIONS), BARE[3])


def test_a_relu_that_is_used_at_several_depths_gives_the_last_feature_map():
    bare = small_cnn()
    hidden, relu = nn.Linear(12, 12), nn.ReLU()
    own = nn.Sequential(*bare[:8], hidden, nn.ReLU(), bare[8])
    shared = nn.Sequential(*(relu if isinstance(m, nn.ReLU) else m for m in own))
    assert_same_maps(*(foveal.explain(model, IMAGES, **OPTIONS) for model in (shared, own)))


def test_a_second_input_is_refused_with_a_remedy_that_works():
    class Clinical(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = small_cnn()

        def forward(self, images, values):
            return self.net(images) + values

    values = torch.zeros(3, 3)
    for model, images in [(Clinical(), IMAGES), (Clinical(), (IMAGES, values))]:
        with pytest.raises(foveal.FovealError, match=r"expand\(len\(images\), -1\)"):
            foveal.explain(model, images)
    with pytest.raises(foveal.FovealError):  # three rows are broadcast over one image
        foveal.explain(Around(Clinical(), lambda net, x: net(x, values)), IMAGES)
    model = Around(Clinical(), lambda net, x: net(x, values[0].expand(len(x), -1)))
    assert_same_maps(foveal.explain(model, IMAGES, **OPTIONS), BARE[3])


def test_a_network_whose_head_was_removed_is_refused():
    model = architectures.fresh("torchvision/resnet")
    model.fc = nn.Identity()
    with pytest.raises(foveal.FovealError, match="without its head"):
        foveal.explain(model, IMAGES)


def test_the_normalization_is_stated():
    assert "were assumed" in BARE[3].assumptions["normalization"]
    given = foveal.explain(small_cnn(), IMAGES, mean=[0.5] * 3, std=np.ones(3)).assumptions
    assert "deviation (1, 1, 1). These values were given" in given["normalization"]


def levels(net, images):
    """Return two logits that are the mean red and green of each image, through a layer each."""
    return (layer(images.mean((2, 3))) for layer in net)


#: In each, one sigmoid or softmax alone gives the result for some images, but not for all.
COINCIDING = {
    "mean": lambda a, b: (a.sigmoid() + b.sigmoid()) / 2,
    "mean in place": lambda a, b: b.sigmoid().clone().add_(a.sigmoid()).div_(2),
    "mean of softmaxes": lambda a, b: (pair(a).softmax(1) + pair(b).softmax(1)) / 2,
    "maximum": lambda a, b: torch.maximum(a.sigmoid(), b.sigmoid()),
    "temperature": lambda a, b: (2 * a).sigmoid(),
    "clipped": lambda a, b: a.sigmoid().clamp(min=0.3),
    "one by one": lambda a, b: torch.cat([pair(one).softmax(1) for one in a.split(1)]),
}


def pair(logits):
    return torch.cat([-logits, logits], dim=1)


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("name", COINCIDING)
def test_the_first_images_numbers_do_not_decide_how_the_others_are_read(name, is_traced):
    net = nn.ModuleList([nn.Linear(3, 1, bias=False) for _ in range(2)])
    net[0].weight.data, net[1].weight.data = torch.eye(3)[:2].split(1)
    model = Around(net, lambda net, images: COINCIDING[name](*levels(net, images))).eval()
    colors = torch.tensor([[30.0, 30, 0], [1, -2, 0], [-2, 1, 0]])
    images = colors[..., None, None].repeat(1, 1, 4, 4)
    reader = as_model(torch.jit.trace(model, images[:1]) if is_traced else model)
    reader = replace(reader, returns="probabilities" if is_traced else None)
    reader.logits(images[:1])
    found = reader.task.probabilities(reader.logits(images))[:, -1]
    assert found.tolist() == pytest.approx(model(images)[:, -1].tolist(), abs=1e-5)


def test_both_members_are_mapped_where_both_are_sure():
    nets = nn.ModuleList([small_cnn(1), small_cnn(1)])
    model = Around(nets, lambda nets, x: sum((net(x) + 30).sigmoid() for net in nets) / 2)
    assert as_model(model).find_layer(None, IMAGES).count("net.") == 2
