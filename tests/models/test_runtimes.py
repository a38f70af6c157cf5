"""ONNX and TFLite files give their runtime's probabilities, and the maps of their PyTorch twin."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime_files.networks import Graph, pixels, tflite, twin, write_onnx
from runtime_files.synthetic import SHAPE, weights

import foveal
from foveal.models.adapters import as_model
from foveal.models.declared import Source
from foveal.models.needs import CannotGive
from foveal.models.recording import Taps
from foveal.tasks import Regression

CAMS = "score-cam", "score-cam-fast", "eigen-cam"
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def by_litert(path, images):
    """Run the file as LiteRT's own examples do, and return the real values of each output."""
    interpreter = Interpreter(str(path))
    runner = interpreter.get_signature_runner()
    ((name, takes),) = runner.get_input_details().items()
    fed, (scale, zero) = images.permute(TO_LAST).numpy(), takes["quantization"]
    fed = (np.rint(fed / np.float32(scale)) + zero if scale else fed).astype(takes["dtype"])
    parts = [runner(**{name: part}) for part in np.split(fed, len(fed) // takes["shape"][0])]
    scale, zero = runner.get_output_details()["scores"]["quantization"]
    found = np.concatenate([part["scores"] for part in parts]).astype(np.float32)
    return (found - zero) * scale if scale else found


def activations(model, images, layer=None):
    name = model.find_layer(layer, images)
    return model.record(images, Taps({name: False}), None).layers[name].activations


def assert_is_twin(path, module, images, **options):
    found = foveal.explain(path, images, methods=CAMS, **options)
    expected = foveal.explain(module, images, methods=CAMS, precision="fp32", layer="4")
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    for method in CAMS:
        assert found[method].any()
        assert np.abs(found[method] - expected[method]).max() < 1e-3
    return found


@pytest.mark.parametrize(
    ("shape", "ending"),
    [
        (("n", 3, *SHAPE), "Softmax"),
        (("n", 3, "h", "w"), "LogSoftmax"),
        (("n", "c", "h", "w"), "Identity"),
        (("n", 1, *SHAPE), "Squeeze"),
        ((1, *SHAPE, 3), "Softmax"),
        ((3, *SHAPE, 1), "Softmax"),
        ((2, 1, *SHAPE), "Identity"),
    ],
)
def test_an_onnx_file_is_its_twin_in_any_layout_and_batch(tmp_path, shape, ending):
    graph, is_last = Graph(shape), shape[3] in (1, 3)
    colors = 1 if shape[3 if is_last else 1] == 1 else 3
    x = graph("Transpose", "image", perm=TO_FIRST) if is_last else "image"
    path = graph.save(tmp_path / "m.onnx", graph(ending, graph.logits(x, colors=colors)))
    images = pixels(6, colors)
    found = assert_is_twin(path, twin(colors=colors), images[:5])
    session, fed = (
        onnxruntime.InferenceSession(path),
        images.permute(TO_LAST) if is_last else images,
    )
    parts = fed.split(shape[0] if isinstance(shape[0], int) else 6)
    own = torch.cat([torch.tensor(session.run(None, {"image": p.numpy()})[0]) for p in parts])
    own = own if ending == "Softmax" else own.softmax(dim=1)
    assert found.probabilities == pytest.approx(own[:5].numpy(), abs=1e-6)


def test_a_tflite_file_is_its_twin():
    found = assert_is_twin(tflite("softmax"), twin(), pixels())
    assert found.probabilities == pytest.approx(by_litert(tflite("softmax"), pixels()), abs=1e-6)
    assert "ends in a softmax" in found.assumptions["output"]


def test_a_tflite_file_with_a_batch_of_three_sigmoids_and_two_outputs():
    path, images = tflite("rescaling"), 255 * pixels(6)
    with pytest.raises(foveal.FovealError, match=r"several outputs: .*scores"):
        foveal.explain(path, images, methods="eigen-cam")
    found = foveal.explain(path, images[:4], methods="eigen-cam", output="scores")
    assert found.probabilities == pytest.approx(by_litert(path, images)[:4], abs=1e-6)
    logits = as_model(path, "scores").logits(images[:4])
    assert logits.numpy() == pytest.approx(twin()(pixels(6)[:4]).detach().numpy(), abs=1e-5)


@pytest.mark.parametrize("name", ["uint8", "int8"])
def test_a_quantized_file_gives_its_probabilities_before_their_last_rounding(name):
    found = foveal.explain(tflite(name), pixels(), methods="score-cam")
    assert found.probabilities == pytest.approx(by_litert(tflite(name), pixels()), abs=0.51 / 256)
    assert "before the file rounds them to steps of 0.0039" in found.assumptions["output"]
    plain = as_model(tflite(name)).logits(pixels()).softmax(dim=1)
    assert found.probabilities.tolist() == plain.tolist()
    exact = twin()[:5](pixels()).detach()
    assert (activations(as_model(tflite(name)), pixels()) - exact).abs().max() < 0.03 * exact.max()


def test_a_quantized_onnx_file_takes_and_returns_integers(tmp_path):
    graph, scale, zero = Graph(dtype=onnx.TensorProto.UINT8), np.float32(2 / 255), np.uint8(128)
    logits = graph.logits(graph("DequantizeLinear", "image", scale, zero))
    path = graph.save(tmp_path / "m.onnx", graph("QuantizeLinear", logits, np.float32(0.05), zero))
    content = onnx.load(path)
    content.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(content, path)
    model, images = as_model(path), 2 * pixels() - 1
    fed = (images.numpy() / scale + 128).round().clip(0, 255).astype(np.uint8)
    (own,) = onnxruntime.InferenceSession(path).run(None, {"image": fed})
    assert model.logits(images).numpy() == pytest.approx((own - 128.0) * 0.05, abs=1e-6)
    assert model.settle_input({}).normalization.std == (0.5,) * 3


def test_logits_survive_where_the_probabilities_round_to_one(tmp_path):
    graph = Graph()
    sure = graph("Softmax", graph("Mul", graph.logits(), np.float32(500)))
    path = graph.save(tmp_path / "m.onnx", graph("Reshape", graph("Identity", sure), [-1, 2]))
    expected = 500 * twin()(pixels()).detach()
    assert expected.softmax(dim=1).max() == 1
    assert as_model(path).logits(pixels()).numpy() == pytest.approx(expected.numpy(), abs=1e-2)


def test_a_softmax_that_is_not_the_last_step_is_not_cut_off(tmp_path):
    graph = Graph()
    swapped = graph("Gather", graph("Softmax", graph.logits()), [1, 0], axis=1)
    found = foveal.explain(graph.save(tmp_path / "m.onnx", swapped), pixels(), methods="eigen-cam")
    expected = twin()(pixels()).softmax(dim=1).flip(1).detach().numpy()
    assert found.probabilities == pytest.approx(expected, abs=1e-5)


def test_a_value_is_read_after_its_sigmoid(tmp_path):
    graph = Graph()
    value = graph("Sigmoid", graph("Gather", graph.logits(), [0], axis=1))
    model = as_model(graph.save(tmp_path / "m.onnx", value))
    logits = twin()(pixels())[:, :1].detach()
    assert model.logits(pixels()).allclose(logits, atol=1e-5)
    assert model.using(Regression()).logits(pixels()).allclose(logits.sigmoid(), atol=1e-5)


@pytest.mark.parametrize("flaw", ["built in", "mixed"])
def test_a_file_that_only_promises_any_batch_gets_one_image_at_a_time(tmp_path, flaw):
    graph = Graph()
    if flaw == "built in":
        x = graph("Reshape", "image", [1, 3, *SHAPE])
    else:
        x = graph("Div", graph("Add", "image", graph("ReduceMean", "image", [0])), np.float32(2))
    model = as_model(graph.save(tmp_path / "m.onnx", graph.logits(x)))
    assert model.logits(pixels()).allclose(twin()(pixels()), atol=1e-5)


@pytest.mark.parametrize(
    "move",
    [
        lambda g: g("Slice", "image", [16], [48], [3]),
        lambda g: g("Slice", "image", [-1], [-99], [3], [-1]),
        lambda g: g("Transpose", "image", perm=[0, 1, 3, 2]),
        lambda g: g("Pad", "image", [0, 0, 0, 0, 0, 0, 0, 16]),
        lambda g: g("Pad", "image", [0, 0, 0, 4, 0, 0, 0, -4]),
        lambda g: g("Concat", "image", "image", axis=3),
        lambda g: g("Reshape", "image", [-1, 3, 48, 32]),
        lambda g: g("Trilu", "image"),
    ],
    ids=["crop", "mirror", "turn", "frame", "shift", "tile", "scramble", "unknown"],
)
def test_a_moved_picture_gives_no_layer_or_one_that_lies_right(tmp_path, move, request):
    graph = Graph((1, 3, *SHAPE))
    model = as_model(graph.save(tmp_path / "m.onnx", graph.logits(move(graph))))
    if "turn" in request.node.name:
        expected = twin()[:5](pixels().mT).mT
        assert activations(model, pixels()).allclose(expected, atol=1e-5)
    else:
        with pytest.raises(CannotGive, match="known to lie on the picture"):
            model.find_layer(None, pixels())


def test_a_cropping_tflite_file_gives_scores_and_no_layer():
    model = as_model(tflite("cropping"))
    assert model.logits(pixels()).allclose(twin()(pixels()[..., :-8, 16:]), atol=1e-5)
    with pytest.raises(CannotGive):
        model.find_layer(None, pixels())


def test_an_ensemble_is_joined_unless_a_branch_is_mirrored(tmp_path):
    graph = Graph()
    both = graph("Add", graph.logits(), graph.logits(seed=1))
    graph.nodes.insert(7, graph.nodes.pop())  # the runtime takes them in any order
    found = activations(as_model(graph.save(tmp_path / "m.onnx", both)), pixels())
    assert found.allclose(torch.cat([twin(s)[:5](pixels()) for s in (0, 1)], 1), atol=1e-5)
    flipped = graph("Add", both, graph.logits(graph("Slice", "image", [-1], [-99], [3], [-1])))
    with pytest.raises(CannotGive):
        as_model(graph.save(tmp_path / "m.onnx", flipped)).find_layer(None, pixels())


@settings(max_examples=6)
@given(st.permutations([1, 2, 3]))
def test_a_layer_lies_on_the_picture_in_any_order_of_its_axes(tmp_path_factory, order):
    graph = Graph(("n", 3, 32, 32))  # the grid is 8 x 8 x 8, so its shape tells nothing
    moved = graph("Relu", graph("Transpose", graph.features(), perm=[0, *order]), name="moved")
    back = graph("Transpose", moved, perm=np.argsort([0, *order]).tolist())
    model = as_model(graph.save(tmp_path_factory.mktemp("m") / "m.onnx", graph.head(back)))
    images = pixels()[..., :32]
    assert activations(model, images, "moved").allclose(twin()[:5](images), atol=1e-5)


def test_layers_have_their_own_names_and_a_finer_one():
    model = as_model(tflite("softmax"))
    finer = model.cost_and_finer_layer(SHAPE)[1]
    assert finer == model.find_layer("relu1", pixels())
    assert activations(model, pixels(), finer).allclose(twin()[:3](pixels()), atol=1e-5)
    with pytest.raises(foveal.FovealError, match=r"no layer 'block9'.*The last ones .*relu2"):
        model.find_layer("block9", pixels())


def test_the_first_batch_norm_is_read_where_the_file_has_it(tmp_path):
    norm = as_model(write_onnx(tmp_path / "m.onnx")).first_batch_norm()
    assert norm.mean.tolist() == weights()["mean"].tolist()
    assert norm.variance.tolist() == weights()["variance"].tolist()
    assert norm.receives(pixels()).allclose(twin()[0](pixels()), atol=1e-5)
    assert as_model(tflite("softmax")).first_batch_norm() is None
    graph = Graph()
    deeper = graph.logits(graph("MatMul", "image", np.eye(48, dtype=np.float32)))
    assert as_model(graph.save(tmp_path / "m.onnx", deeper)).first_batch_norm() is None


@pytest.mark.parametrize(
    ("name", "mean", "std"),
    [("softmax", (0.4, 0.2, 0.1), 0.2), ("uint8", (0,) * 3, 1), ("rescaling", (0,) * 3, 1 / 255)],
)
def test_a_tflite_file_tells_its_input(name, mean, std):
    spec = as_model(tflite(name)).settle_input({})
    assert spec.shape == (3, *SHAPE)
    assert spec.normalization.mean == pytest.approx(mean)
    assert spec.normalization.std == pytest.approx((std,) * 3)
    assert spec.source("mean") is (Source.STORED if name == "softmax" else Source.INFERRED)
    assert as_model(tflite("cropping")).settle_input({}).source("mean") is Source.ASSUMED


def test_an_onnx_file_tells_its_input(tmp_path):
    said = {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"}
    found = as_model(write_onnx(tmp_path / "m.onnx", metadata=said)).settle_input({}).normalization
    assert (found.channels, found.mean[0], found.std[0]) == ("bgr", 0, 1 / 255)
    for divisor, source in ((127.5, Source.INFERRED), (0.25, Source.ASSUMED)):
        graph = Graph()
        logits = graph.logits(graph("Div", "image", np.float32(divisor)))
        spec = as_model(graph.save(tmp_path / "m.onnx", logits)).settle_input({})
        assert spec.source("std") is source


def test_a_normalization_that_the_quantized_input_would_clip_is_refused():
    with pytest.raises(foveal.FovealError, match=r"stand for 0 to 1, .* give 0 to 255\. Only 2 of"):
        as_model(tflite("int8")).settle_input({"mean": 0, "std": 1 / 255})


def test_weights_in_a_second_file_are_read_or_named(tmp_path, tmp_path_factory):
    (tmp_path / "parts").mkdir()
    path, second = write_onnx(tmp_path / "m.onnx", weights_in="parts/w.bin"), tmp_path / "w.bin"
    assert_is_twin(path, twin(), pixels(2))
    content = (tmp_path / "parts/w.bin").read_bytes()
    (tmp_path / "parts/w.bin").unlink()
    with pytest.raises(foveal.FovealError, match=r"second file, w\.bin, which is missing"):
        as_model(path)
    second.write_bytes(content[:-9])
    with pytest.raises(foveal.FovealError, match=r"w\.bin, with the weights of .* is cut short"):
        as_model(path)
    (stored := tmp_path_factory.mktemp("blobs") / "blob").write_bytes(content)
    second.unlink()
    second.symlink_to(stored)
    with pytest.raises(foveal.FovealError, match="a link to another folder"):
        as_model(path)
    path.symlink_to(path.rename(stored.with_name("graph")))  # as in the cache of a model hub
    assert as_model(path).logits(pixels()).allclose(twin()(pixels()), atol=1e-5)


def test_no_weights_are_read_from_outside_the_models_folder(tmp_path):
    content = onnx.load(
        write_onnx(tmp_path / "m.onnx", weights_in="w.bin"), load_external_data=False
    )
    for entry in (e for t in content.graph.initializer for e in t.external_data):
        entry.value = "../w.bin" if entry.key == "location" else entry.value
    (tmp_path / "inner").mkdir()
    (path := tmp_path / "inner/m.onnx").write_bytes(content.SerializeToString())
    with pytest.raises(foveal.FovealError, match=r"w\.bin, which is missing"):
        as_model(path)


def test_custom_operators_are_named_and_not_loaded(tmp_path):
    with pytest.raises(foveal.FovealError, match=r"FlexErf.*Give the Keras file"):
        as_model(tflite("custom"))
    graph = Graph()
    path = graph.save(tmp_path / "m.onnx", graph.logits(graph("Sharpen", "image", domain="own")))
    with pytest.raises(foveal.FovealError, match=r"Sharpen.*loads no custom operators"):
        as_model(path).logits(pixels())


@settings(max_examples=15)
@given(st.sampled_from(["onnx", "tflite"]), st.floats(0.001, 0.98))
def test_a_file_that_is_cut_anywhere_says_so(tmp_path_factory, suffix, share):
    path = tmp_path_factory.mktemp("m") / f"m.{suffix}"
    whole = (write_onnx(path) if suffix == "onnx" else tflite("softmax")).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(foveal.FovealError, match="is cut short"):
        as_model(path)


def test_inputs_that_do_not_fit_are_refused_with_the_files_own_shape(tmp_path):
    with pytest.raises(foveal.FovealError, match=r"shape \(3, 32, 48\).*These have \(3, 48, 32\)"):
        foveal.explain(tflite("softmax"), pixels().mT, methods="eigen-cam")
    graph = Graph(("n", 5, 16, 32, 48))
    with pytest.raises(foveal.FovealError, match=r"\(any, 5, 16, 32, 48\), which is no batch"):
        as_model(graph.save(tmp_path / "m.onnx", graph("Flatten", "image")))
