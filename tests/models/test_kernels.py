import architectures
import pytest
import torch
from builders import noise
from torch.nn.functional import conv2d, linear, scaled_dot_product_attention

from foveal.models.borrow import borrowed
from foveal.models.families import adapt
from foveal.models.hardware import has_bfloat16, is_quicker_with_onednn
from foveal.models.kernels import Kernels, RoundingKernels
from foveal.models.streamline import streamlined

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def converted(monkeypatch):
    """The calls of oneDNN's linear layer."""
    seen, layer = [], torch.ops.mkldnn._linear_pointwise
    monkeypatch.setattr(
        torch.ops.mkldnn, "_linear_pointwise", lambda *a: seen.append(a) or layer(*a)
    )
    return seen


@pytest.mark.parametrize("name", [*architectures.TRANSFORMERS, *architectures.CONVOLUTIONAL])
def test_no_logit_changes(name):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    with borrowed(model):
        expected = adapt(model).logits(images)
        with Kernels():
            assert adapt(model).logits(images) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("shape", [(2, 8, 3, 5), (2, 8, 1, 2, 3, 2)])
@torch.no_grad()
def test_tensors_with_gaps_and_turned_axes_give_the_plain_product(converted, shape):
    tokens, weight, bias = noise(*shape).movedim(1, -1), noise(8, 6).T, noise(12)[::2]
    with Kernels():
        found = linear(tokens, weight, bias)
    assert len(converted) == 1
    assert found == pytest.approx(tokens @ weight.T + bias, abs=1e-5)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@torch.no_grad()
def test_what_onednn_refuses_is_left_to_torch():
    tokens, weight = noise(2, 3, 4, 8), noise(6, 8)
    with Kernels():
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
    with Kernels():
        assert linear(tokens, weight).requires_grad
        with torch.no_grad():
            assert linear(tokens.double(), weight.double()).dtype == torch.float64
            assert linear(tokens[:0], weight).shape == (0, 3, 5)
            with torch.autocast("cpu", torch.bfloat16):
                assert linear(tokens, weight).dtype == torch.bfloat16
    assert not converted


@torch.no_grad()
def test_packed_weights_follow_a_change_and_the_layout_stays():
    layer, images, kernels = torch.nn.Conv2d(4, 6, 3, 2, 1, groups=2), noise(2, 4, 9, 9), Kernels()
    for _ in range(2):
        with kernels:
            found = layer(images)
        assert found.is_contiguous() and found == pytest.approx(layer(images), abs=1e-5)
        layer.weight *= 2


@pytest.mark.parametrize(
    "load", [lambda w, new: setattr(w, "data", new), lambda w, new: w.data.copy_(new)]
)
@torch.no_grad()
def test_an_ensemble_may_load_each_members_weights_into_one_layer(load):
    layer, images, kernels = torch.nn.Conv2d(4, 6, 3), noise(2, 4, 9, 9), Kernels()
    for member in noise(2, 6, 4, 3, 3):
        load(layer.weight, member)
        with kernels:
            found = layer(images)
        assert found == pytest.approx(conv2d(images, member, layer.bias), abs=1e-5)


@pytest.mark.skipif(not has_bfloat16(CPU), reason="needs bfloat16")
@torch.no_grad()
def test_rounding_keeps_the_first_layer_the_head_and_the_sum_over_a_kernel():
    first, inner, head = torch.nn.Conv2d(3, 16, 3), torch.nn.Conv2d(16, 64, 3), noise(16, 16)
    inner.bias, flat = None, torch.ones(1, 16, 4, 4)
    inner.weight -= inner.weight.mean(dim=(2, 3), keepdim=True)  # it gives 0 on a flat image
    with RoundingKernels():
        assert first(flat[:, :3]).dtype == linear(head.bfloat16(), head).dtype == torch.float32
        found = inner(flat)
    plainly = conv2d(flat, inner.weight.bfloat16().float())
    assert found.dtype == torch.bfloat16 and found.float().norm() < plainly.norm() / 2


@pytest.mark.parametrize("size", [(33, 38), (4, 7), (300, 401)])
@pytest.mark.parametrize("name", ["torchvision/resnet", "transformers/resnet"])
def test_pooling_before_the_first_relu_changes_no_logit(name, size):
    model, images = architectures.fresh(name), noise(3, 3, *size)
    with borrowed(model):
        fast, expected = streamlined(adapt(model), images[:1]), adapt(model).logits(images)
        assert fast.logits(images) == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert not any(isinstance(module, torch.nn.MaxPool2d) for module in fast.model.modules())


def test_a_rounded_sum_in_place_changes_only_its_first_term():
    total, shortcut = torch.ones(3, dtype=torch.bfloat16), torch.full((3,), 1.001)
    with RoundingKernels():
        same = total
        same += shortcut
        same += 1
        shortcut += total
    assert total.tolist() == [3, 3, 3] and shortcut.tolist() == pytest.approx([4.001] * 3)


@pytest.mark.parametrize("offset", [0, 50, 84, 100, -50, -90, -120])
def test_attention_is_right_at_any_size_of_its_scores_and_in_any_batch(offset):
    query, key, value = torch.ones(2, 1, 3, 4), torch.zeros(2, 1, 5, 4), 100 * noise(2, 1, 5, 4)
    key[..., 0] = 2 * torch.arange(5)
    key[0, ..., 1] = 2 * offset
    short = [one.bfloat16() for one in (query, key, value)]
    with RoundingKernels():
        found = scaled_dot_product_attention(*short)
        assert found[1:].equal(scaled_dot_product_attention(*(one[1:] for one in short)))
    expected = torch.arange(5.0).softmax(0).expand(3, 5) @ value
    assert (found - expected).abs().max() < 0.02 * expected.abs().max()
