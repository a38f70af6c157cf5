import architectures
import pytest
import torch
from builders import noise
from torch.nn.functional import linear

from foveal.models.borrow import borrowed
from foveal.models.families import adapt
from foveal.models.hardware import is_quicker_with_onednn
from foveal.models.linear_layers import quick_linear_layers

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture(autouse=True)
def converted(monkeypatch):
    """The results that came back from oneDNN, which is switched on for any processor."""
    seen, convert = [], torch.Tensor.to_dense
    monkeypatch.setattr("foveal.models.linear_layers.is_quicker_with_onednn", lambda _: True)
    monkeypatch.setattr(torch.Tensor, "to_dense", lambda one: seen.append(one) or convert(one))
    return seen


@pytest.mark.parametrize("name", architectures.TRANSFORMERS)
def test_no_logit_changes(name):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    with borrowed(model):
        expected = adapt(model).logits(images)
        with quick_linear_layers(CPU):
            assert adapt(model).logits(images) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("shape", [(2, 8, 3, 5), (2, 8, 1, 2, 3, 2)])
@torch.no_grad()
def test_tensors_with_gaps_and_turned_axes_give_the_plain_product(converted, shape):
    tokens, weight, bias = noise(*shape).movedim(1, -1), noise(8, 6).T, noise(12)[::2]
    with quick_linear_layers(CPU):
        found = linear(tokens, weight, bias)
    assert len(converted) == 1
    assert found == pytest.approx(tokens @ weight.T + bias, abs=1e-5)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@torch.no_grad()
def test_what_onednn_refuses_is_left_to_torch():
    tokens, weight = noise(2, 3, 4, 8), noise(6, 8)
    with quick_linear_layers(CPU):
        found = torch.vmap(lambda one: linear(one, weight))(tokens)
        with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
            linear(tokens, weight.T)
    assert found == pytest.approx(tokens @ weight.T, abs=1e-5)


def test_torchs_own_switch_turns_it_off(monkeypatch):
    monkeypatch.setattr("foveal.models.hardware.has_bfloat16", lambda _: True)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    assert is_quicker_with_onednn(CPU)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert not is_quicker_with_onednn(CPU)


def test_gradients_and_other_precisions_are_left_alone(converted):
    tokens, weight = noise(2, 3, 4), noise(5, 4).requires_grad_()
    with quick_linear_layers(CPU):
        assert linear(tokens, weight).requires_grad
        with torch.no_grad():
            assert linear(tokens.double(), weight.double()).dtype == torch.float64
            assert linear(tokens[:0], weight).shape == (0, 3, 5)
            with torch.autocast("cpu", torch.bfloat16):
                assert linear(tokens, weight).dtype == torch.bfloat16
    assert not converted
