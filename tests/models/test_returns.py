"""Outputs that fit two readings are asked about, and the line in the message gives the truth."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from builders import command
from PIL import Image
from torch import nn

import foveal

GRADES = np.arange(12) % 4
PICTURES = [
    np.dstack(
        [np.random.default_rng(n).integers(0, 255, (16, 16, 2)), np.full((16, 16), 20 * g)]
    ).astype("u1")
    for n, g in enumerate(GRADES)
]
IMAGES = torch.tensor(np.stack(PICTURES)).permute(0, 3, 1, 2) / 255
CUTS = [-3.0, -9, -15, -21]
QUICK = {"bootstrap_draws": 100, "trust": {"sample": 0}, "heatmaps": {"controls": ["center"]}}


def of_grade(gain, biases, *ending):
    """Return a network whose outputs are gain times the planted grade, plus each bias."""
    convolution = nn.Conv2d(3, len(biases), 1)
    convolution.weight.data[:] = torch.tensor([0, 0, gain * 255 / 20]).view(3, 1, 1)
    convolution.bias.data = torch.tensor(biases)
    return nn.Sequential(convolution, nn.AdaptiveAvgPool2d(1), nn.Flatten(), *ending).eval()


def audited(model, labels, out, model_settings=None, **options):
    options |= {"settings": QUICK | {"model": model_settings or {}}, "methods": "grad-cam"}
    audit = foveal.audit(
        model, PICTURES, labels, size=16, mean=0, std=1, out=out, progress=False, **options
    )
    return audit.tables["predictions"].sort_values("image"), audit.report.read_text()


@pytest.mark.usefixtures("without_figures")
def test_cuts_are_asked_about_unless_the_classes_or_a_sigmoid_show_them(tmp_path):
    coral, sigmoids = of_grade(6, CUTS), of_grade(6, CUTS, nn.Sigmoid())
    own = sigmoids(IMAGES).detach().numpy()
    with pytest.raises(foveal.FovealError, match=r'5 grades, as in CORAL:\s+returns="cuts"'):
        audited(coral, GRADES, tmp_path / "a", task="ordinal")
    with pytest.raises(foveal.FovealError, match='returns="logits"'):
        foveal.explain(coral, IMAGES, task="ordinal")
    for model, options in (coral, {"returns": "cuts"}), (sigmoids, {"task": "ordinal"}):
        assert foveal.explain(model, IMAGES, **options).probabilities == pytest.approx(
            own, abs=1e-5
        )
        rows, page = audited(model, GRADES, tmp_path / next(iter(options)), **options)
        assert rows.filter(regex="^p_").to_numpy() == pytest.approx(own, abs=1e-5)
        assert "one logit for each cut" in page


@pytest.mark.usefixtures("without_figures")
def test_a_grade_may_be_the_rounded_output_less_two(tmp_path):
    model = of_grade(1, [2.3])
    rows, page = audited(model, GRADES, tmp_path, {"label_mean": -2}, task="ordinal")
    assert rows.predicted.tolist() == rows.label.tolist() == list(map(str, GRADES))
    assert "the grade is -2 + 1 times it" in page


def test_pressures_are_not_taken_for_logits(tmp_path):
    pressure = of_grade(2, [12.0])
    with pytest.raises(foveal.FovealError, match=r'measurement:\s+returns="value"'):
        audited(pressure, None, tmp_path)
    with pytest.raises(foveal.FovealError, match="measured value"):
        foveal.explain(pressure, IMAGES[:1])
    values = foveal.explain(pressure, IMAGES, returns="value")
    assert values.outputs[:, 0] == pytest.approx(12 + 2 * GRADES)
    assert np.isnan(values.probabilities).all()
    for said in ({"returns": "logits"}, {"task": "classes"}):
        assert foveal.explain(pressure, IMAGES, **said).probabilities[:, 1].min() > 0.9999


@pytest.mark.parametrize(
    ("model", "options", "said"),
    [
        (of_grade(6, CUTS), {"returns": "cut"}, "Did you mean 'cuts'"),
        (of_grade(6, CUTS), {"returns": "cuts", "task": "multilabel"}, "does not fit the task"),
        (of_grade(6, CUTS), {"returns": "probabilities"}, "values from -21 to 15"),
        (of_grade(6, CUTS), {"returns": "value", "task": "ordinal"}, "is one number"),
        (of_grade(6, CUTS, nn.Softmax(1)), {"returns": "cuts"}, "sum to 1"),
        (lambda x: np.full((len(x), 2), 0.5), {"returns": "logits"}, "sum to 1"),
    ],
)
def test_a_reading_that_the_outputs_contradict_is_refused(model, options, said):
    with pytest.raises(foveal.FovealError, match=said):
        foveal.explain(model, IMAGES, methods="occlusion", **options)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_command_asks_with_options_that_work(tmp_path, capsys):
    Image.fromarray(PICTURES[3]).save(tmp_path / "eye.png")
    line = ["explain", tmp_path / "eye.png", "--size", 16, "--mean", 0, "--std", 1]
    line += ["--method", "grad-cam", "--out", tmp_path / "maps", "--model", tmp_path / "model.pt"]

    def predicted(*options):
        assert command(*line, *options) == 0
        return pd.read_csv(tmp_path / "maps/maps/index.csv").predicted[0]

    torch.jit.script(of_grade(6, CUTS)).save(tmp_path / "model.pt")
    assert command(*line, "--task", "ordinal") == 2
    assert predicted(*re.search(r"CORAL:\s+(\S+) (\S+)", capsys.readouterr().err).groups()) == 3
    torch.jit.script(of_grade(1, [2.3])).save(tmp_path / "model.pt")
    assert predicted("--returns", "value", "--classes", "0,1,2,3,4", "--label-mean", -2) == 3


@pytest.mark.parametrize(("biases", "returns"), [(CUTS[:3], "cuts"), ([0.0], "value")])
def test_fewer_outputs_than_classes_get_the_line_that_fits(biases, returns, tmp_path):
    with pytest.raises(foveal.FovealError, match=f'add returns="{returns}"'):
        audited(of_grade(1, biases), GRADES, tmp_path, classes=list("0123"))
