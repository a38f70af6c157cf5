"""Networks whose weights are set by hand, so that the true explanation is known."""

import numpy as np
import pytest
import torch
from torch import nn

import foveal
from foveal.errors import FovealError
from foveal.tasks import Multilabel, Ordinal, Regression
from foveal.training.losses import losses
from foveal.training.recipe import Recipe

RED, GREEN, BLUE = np.s_[4:10, 4:10], np.s_[20:26, 6:12], np.s_[12:18, 22:28]
METHODS = ["grad-cam", "hires-cam", "integrated-gradients"]


def marked():
    image = torch.zeros(1, 3, 32, 32)
    for channel, place in enumerate((RED, GREEN, BLUE)):
        image[0, channel][place] = 1
    return image


def counter(weights, bias, *ending):
    """Each feature is the number of marks of one color."""
    features, head = nn.Conv2d(3, 3, 1, bias=False), nn.Linear(3, len(weights))
    features.weight.data = torch.eye(3)[..., None, None] * 32 * 32 / 36
    head.weight.data, head.bias.data = torch.tensor(weights).float(), torch.tensor(bias).float()
    return nn.Sequential(features, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head, *ending)


def lies_on(maps, place):
    return all(one[0][place].sum() > 0.99 * one[0].sum() > 0 for one in maps.values())


@pytest.mark.parametrize("ending", [(), (nn.Sigmoid(),)])
@pytest.mark.parametrize(("finding", "place"), list(enumerate((RED, GREEN, BLUE))))
def test_each_findings_map_lies_on_its_own_mark(finding, place, ending):
    model = counter(np.diag([3, 2, 1]).tolist(), [0, 0, -2], *ending)
    maps = foveal.explain(model, marked(), methods=METHODS, task="multilabel", target=finding)
    assert lies_on(maps, place)
    assert maps.probabilities[0] == pytest.approx(1 / (1 + np.exp([-3, -2, 1])), abs=1e-5)
    assert maps.explains == [f"finding {finding}"]


def test_a_grades_map_lies_on_the_marks_that_are_counted():
    """Blue raises every grade alike, so it says nothing, though a class's map would show it."""
    model = counter([[4 * k, 0, 5] for k in range(4)], [0, 0, -2, -9])
    maps = foveal.explain(model, marked(), methods=METHODS, task="ordinal", returns="logits")
    assert lies_on(maps, RED)
    assert maps.explains == ["grade 2 or worse"]
    grades = torch.tensor([0.0, 4, 6, 3]).softmax(0).numpy()
    assert maps.probabilities[0] == pytest.approx(1 - grades.cumsum()[:-1], abs=1e-5)
    assert not lies_on(foveal.explain(model, marked()), RED)


def test_a_model_that_ends_in_sigmoids_gives_the_cuts_themselves():
    model = counter([[1, 0, 0]] * 3, [1, 0, -3], nn.Sigmoid())
    maps = foveal.explain(model, marked(), task="ordinal")
    assert maps.probabilities[0] == pytest.approx(model(marked())[0].tolist(), abs=1e-5)
    assert maps.explains == ["grade 2 or worse"]


def test_a_regressors_map_lies_on_the_mark_that_sets_the_value():
    model = counter([[-4, 9, 0]], [55])
    higher = foveal.explain(model, marked(), methods=METHODS, task="regression")
    lower = foveal.explain(model, marked(), methods=METHODS, task="regression", target=1)
    assert lies_on(higher, GREEN)
    assert lies_on(lower, RED)
    assert higher.outputs == pytest.approx(np.array([[60]]))
    assert np.isnan(higher.probabilities).all()
    assert (higher.caption(0), lower.explains) == ("higher value (predicted: 60)", ["lower value"])
    whole = foveal.faithfulness(model, marked(), higher["grad-cam"], task="regression")
    assert whole.probability[0] == pytest.approx(60)


def test_a_regressor_that_ends_in_a_sigmoid_keeps_its_own_values():
    model = counter([[0, 1, 0]], [0], nn.Sigmoid())
    maps = foveal.explain(model, marked(), task="regression")
    assert maps.outputs[0, 0] == pytest.approx(1 / (1 + np.exp(-1)))


@pytest.mark.parametrize(
    ("model", "task", "said"),
    [
        (counter([[1, 0, 0]] * 2, [0, 1], nn.Softmax(1)), "multilabel", "exclude each other"),
        (counter([[1, 0, 0]], [0]), "ordinal", "task='regression'"),
        (counter([[1, 0, 0]] * 2, [0, 0]), "regression", "target=0"),
        (counter([[1, 0, 0]], [0]), "ordinl", "Did you mean 'ordinal'"),
    ],
)
def test_a_model_that_does_not_fit_the_task_is_refused(model, task, said):
    with pytest.raises(FovealError, match=said):
        foveal.explain(model, marked(), task=task)


def test_the_three_heads_for_grades_agree_on_a_clear_case():
    grades = "0", "1", "2", "3"
    heads = {grades: [[0, 0, 9, 0], [9, 9, -9], [2.2]], ("2", "0", "3", "1"): [[9, 0, 0, 0]]}
    for outputs, examples in heads.items():
        task = Ordinal(outputs, grades=grades)
        for logits in examples:
            chances = task.probabilities(torch.tensor([logits], dtype=torch.float64))
            assert task.predict(chances.numpy()).tolist() == ["2"]


def test_the_losses_are_their_formulas():
    plain = Recipe(label_smoothing=0, focal_gamma=0)
    logits = torch.tensor([[0.5, -1.0, 2.0]])
    p = logits.softmax(1)[0]
    by_cut = -((p[1] + p[2]).log() + (p[0] + p[1]).log()) / 2
    grades = Ordinal(("0", "1", "2"), grades=("0", "1", "2"))
    assert losses(grades, logits, torch.tensor([1]), plain).item() == pytest.approx(by_cut.item())

    logits.requires_grad_()
    loss = losses(Multilabel(), logits, torch.tensor([[1, np.nan, 0]]), plain)
    assert loss.item() == pytest.approx((np.log1p(np.exp(-0.5)) + np.log1p(np.exp(2))) / 3)
    assert torch.autograd.grad(loss.sum(), logits)[0][0, 1] == 0

    ages = Regression(offset=60, scale=10, center=60, spread=10)
    huber = losses(ages, torch.tensor([[0.5], [3.0]]), torch.zeros(2), plain)
    assert huber.tolist() == pytest.approx([0.125, 2.5])
