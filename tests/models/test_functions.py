"""A plain function, as people write one, gives the numbers of the network behind it, or a cause."""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from builders import command, noise, small_cnn, write_dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import foveal
from foveal.data.preprocessing import Preprocessing
from foveal.models.adapters import as_model
from foveal.models.card import ModelCard
from foveal.models.function_state import state_digest
from foveal.models.model_file import function_model
from foveal.models.probabilities import Probabilities

IMAGES = noise(3, 3, 16, 24)
NETWORKS = {outputs: small_cnn(outputs) for outputs in (1, 3)}
OCCLUSION = foveal.Occlusion(cells=3, window=1)
QUICK = {"bootstrap_draws": 100, "trust": {"sample": 0}, "heatmaps": {"controls": ["center"]}}


def logits(pixels, outputs=3):
    assert pixels.dtype == np.float32 and pixels.shape[1:] == (16, 24, 3)
    return 20 * NETWORKS[outputs](torch.from_numpy(pixels).permute(0, 3, 1, 2)).detach().numpy()


def overwriting(pixels):
    answer = logits(pixels)
    pixels *= 0
    return answer


def explained(function, images=IMAGES, **options):
    return foveal.explain(function, images, methods=OCCLUSION, **options)


ARRAY = IMAGES.permute(0, 2, 3, 1).numpy()
EXPECTED = {n: explained(partial(logits, outputs=n), returns="logits") for n in NETWORKS}
PACKINGS = [
    lambda a: a,
    np.float64,
    np.squeeze,
    np.ndarray.tolist,
    torch.from_numpy,
    pd.DataFrame,
    lambda a: list(torch.from_numpy(a)),
    lambda a: a[:, :, None, None],
    lambda a: {"scores": a},
    lambda a: {"features": a[:, :1], "logits": a},
    lambda a: (a,),
]


@settings(max_examples=40, deadline=None)
@given(
    pack=st.sampled_from(PACKINGS),
    outputs=st.sampled_from([1, 3]),
    squash=st.booleans(),
    batch_size=st.sampled_from([1, 16]),
)
def test_any_packing_gives_the_functions_own_probabilities(pack, outputs, squash, batch_size):
    end = expit if outputs == 1 else partial(softmax, axis=1)
    own = end(logits(ARRAY, outputs))

    def function(pixels):
        return pack(end(logits(pixels, outputs)) if squash else logits(pixels, outputs))

    found = explained(function, batch_size=batch_size)
    assert found.probabilities[:, -outputs:] == pytest.approx(own, abs=1e-5)
    if outputs == 1 or not squash:  # a softmax hides what all logits share
        assert found["occlusion"] == pytest.approx(EXPECTED[outputs]["occlusion"], abs=1e-2)


def test_separate_sigmoids_stay_separate_and_small_logits_stay_logits():
    found = explained(lambda pixels: expit(logits(pixels)))
    assert found.probabilities == pytest.approx(expit(logits(ARRAY)), abs=1e-6)
    small = 0.3 + logits(ARRAY) / 100
    assert 0 < small.min() < small.max() < 1
    found = explained(lambda pixels: 0.3 + logits(pixels) / 100 + (pixels.mean() < -9))
    assert found.probabilities == pytest.approx(softmax(small, axis=1), abs=1e-6)


def test_a_function_may_overwrite_its_input():
    images = IMAGES.clone().contiguous(memory_format=torch.channels_last)
    assert explained(overwriting, images)["occlusion"] == pytest.approx(EXPECTED[3]["occlusion"])
    assert images.equal(IMAGES)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: logits(x) + np.random.default_rng().normal(size=3), "other outputs each time"),
        (lambda x: softmax(logits(x), axis=0), "depends on the other images"),
        (lambda x: logits(x) - logits(x).mean(axis=0), "depends on the other images"),
        (lambda x: logits(x).argmax(axis=1), "whole numbers"),
        (lambda x: 100 * softmax(logits(x), axis=1), "percentages"),
        (lambda x: logits(x)[:1], r"shape \(images, outputs\)"),
        (lambda x: x.mean(axis=3), r"shape \(images, outputs\)"),
        (lambda x: ["sick"] * len(x), "must return numbers"),
        (lambda x: None, "must return numbers"),
        (lambda x: logits(x) * np.nan, "NaN"),
        (lambda x: (logits(x), logits(x)), "several outputs.*output=0"),
        (lambda x: x.convert("RGB"), r"AttributeError.*\(3, 16, 24, 3\)"),
        (dict, "is the class dict"),
        ({}, "or a function, not dict"),
    ],
)
def test_a_function_that_cannot_be_read_stops_with_the_cause(function, said):
    with pytest.raises(foveal.FovealError, match=said):
        explained(function)


@given(
    gap=st.floats(-200, 200),
    rounding=st.sampled_from(
        [torch.Tensor.half, torch.Tensor.float, lambda p: p.round(decimals=3)]
    ),
    columns=st.sampled_from([slice(None), slice(1, None)]),
)
def test_logits_from_rounded_probabilities_keep_them_and_their_order(gap, rounding, columns):
    gaps = torch.tensor([-1.3, 0.4, 2.1, gap]).sort().values
    values = rounding(torch.stack([0 * gaps, gaps], dim=1).softmax(dim=1))[:, columns]
    reading = Probabilities.seen_in(values)
    found = reading.logits(values).double()
    again = found.softmax(dim=1) if reading.exclusive else found.sigmoid()
    assert found.isfinite().all() and again.numpy() == pytest.approx(values.numpy(), abs=1e-3)
    assert (found[:, -1].diff() >= 0).all()
    assert reading.rounded(found).tolist() == ((values == 0) | (values == 1)).any(dim=1).tolist()


def test_a_probability_rounded_to_zero_is_half_a_step_from_it():
    model = as_model(lambda x: expit(x[:, 0, 0, 0] * 3).round(2))
    far = torch.full((1, 3, 4, 4), -9.0)
    assert model.logits(torch.cat([far, noise(3, 3, 4, 4)]))[0] == pytest.approx(np.log(0.005))
    assert (
        "For 1 of 1 images"
        in explained(model.function, -9 + 0 * IMAGES[:1]).assumptions["rounded probabilities"]
    )


CUTOFF = 1


class Holder:
    def __init__(self, value):
        self.value = value

    def predict(self, pixels):
        return pixels * self.value.weights * CUTOFF


def test_the_digest_follows_code_closures_attributes_weights_and_globals(monkeypatch):
    def closing(value):
        return lambda pixels: pixels * value

    def all_of(value):
        network = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
        network.weight.fill_(value)
        held = Holder(SimpleNamespace(weights=np.full(3, value)))
        return [closing(value), closing(network), partial(logits, outputs=value), held.predict]

    first, again, other = ([state_digest(one) for one in all_of(n)] for n in (1, 1, 2))
    assert first == again and len({*first, *other}) == 8
    assert state_digest(lambda x: x + 1) != state_digest(lambda x: x - 1)
    monkeypatch.setitem(globals(), "CUTOFF", 2)
    assert state_digest(all_of(1)[-1]) != first[-1]


VENDOR = """
import numpy as np
from vendor_settings import GAIN

def predict(images):
    area = (images.mean(axis=3) > 0.7).mean(axis=(1, 2))
    return (1 / (1 + np.exp(-GAIN * (area - 0.05)))).round(3)
"""


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize(
    ("pack", "output"),
    [
        (lambda p: pd.DataFrame({"Sick": 1 - p, "Normal": p}), None),
        (lambda p: {"normal": p, "sick": 1 - p}, "normal"),
    ],
)
def test_names_that_a_function_gives_its_scores_must_fit_the_order_of_the_classes(pack, output):
    def function(pixels):
        return pack(expit(logits(pixels, 1)[:, 0]))

    def opened(*classes):
        steps = Preprocessing(size=(16, 24))
        said = ModelCard(architecture={"backbone": "any"}, classes=classes, preprocessing=steps)
        return function_model(function, said, output)[0]

    with pytest.raises(foveal.FovealError, match="--classes sick,normal"):
        opened("normal", "sick")
    model = opened("sick", "normal")
    found = model.task.probabilities(model.logits(IMAGES))[:, 1]
    assert found.tolist() == pytest.approx(expit(logits(ARRAY, 1)[:, 0]), abs=1e-5)


def test_a_function_in_a_file_runs_only_if_the_command_names_it_and_is_never_stale(
    tmp_path, capsys, monkeypatch
):
    manifest = write_dataset(tmp_path / "data", patients=8, per_patient=1)
    (vendor := tmp_path / "vendor.py").write_text(VENDOR)
    (study := tmp_path / "study.toml").write_text(
        f"""bootstrap_draws = 100
        datasets = [{{source = "{manifest.as_posix()}"}}]
        trust = {{sample = 0}}
        heatmaps = {{methods = [{{name = "occlusion", cells = 2, window = 1}}], controls = []}}
        [[models]]
        checkpoint = "vendor.py:predict"
        classes = ["normal", "sick"]
        mean = 0
        std = 1
        size = 32"""
    )
    monkeypatch.setattr(sys, "path", [*sys.path])
    line, found = ["run", study, "--out", tmp_path / "out"], []
    assert command(*line) == 2 and "vendor" not in sys.modules
    assert "--plugin" in capsys.readouterr().err
    for gain, trusting in (1000, ["--plugin", vendor]), (9, ["--model", f"{vendor}:predict"]):
        monkeypatch.setitem(sys.modules, "vendor_settings", SimpleNamespace(GAIN=gain))
        assert command(*line, *trusting) == 0
        results = foveal.open_results(tmp_path / "out")
        found.append((results.tables["predictions"].p_sick, results.report.read_text()))
    (sure, sure_page), (soft, soft_page) = found
    assert ((sure < 0.001) | (sure > 0.999)).all() and soft.between(0.1, 0.9).all()
    assert "For 8 of 8 images, the model rounded" in sure_page and "model rounded" not in soft_page
    assert any((tmp_path / "out/earlier").iterdir())
    line = ["explain", manifest.parent / "00-0.png", "--method", "occlusion", "--size", 32]
    line += ["--mean", 0, "--std", 1, "--out", tmp_path / "maps"]
    assert command(*line, "--model", vendor) == command(*line, "--model", f"{vendor}:predct") == 2
    assert "Did you mean 'predict'" in capsys.readouterr().err
    assert command(*line, "--model", f"{vendor}:predict") == 0
    assert pd.read_csv(tmp_path / "maps/maps/index.csv").p_1[0] == pytest.approx(soft[0])
    del sys.modules["vendor"]
