"""The files of Keras 2 are from real TensorFlow 2.15. `files/make.py` wrote them."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import foveal
from foveal.errors import FovealError
from foveal.models.adapters import as_model, read_model_file
from foveal.models.keras.library import keras

FILES = Path(__file__).with_name("files")
EXPECTED = dict(np.load(FILES / "expected.npz"))
PIXELS = EXPECTED["images"].astype("float32")
IMAGES = torch.from_numpy(PIXELS).permute(0, 3, 1, 2)
layers = keras.layers
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def outputs_of(path):
    return read_model_file(path)(PIXELS, training=False).detach().numpy()


def edited(name, folder, edit):
    """Return a copy of a .h5 file, whose description of the model went through `edit`."""
    with h5py.File(path := Path(shutil.copy(FILES / name, folder)), "r+") as file:
        edit(described := json.loads(file.attrs["model_config"]))
        file.attrs["model_config"] = json.dumps(described)
    return path


@pytest.mark.parametrize("path", sorted(FILES.glob("[cst]*.*")), ids=lambda path: path.name)
def test_a_file_of_keras_2_gives_tensorflows_numbers_from_its_own_pixels(path):
    model = as_model(path)
    logits = model.logits(model.images(EXPECTED["images"]))
    if path.stem == "transfer":
        logits = logits.softmax(dim=1)
    elif path.stem == "sequential":
        logits = logits.sigmoid()
    np.testing.assert_allclose(logits, EXPECTED[path.stem], atol=1e-5)
    assert model.fixed_shape == (3, 24, 40)


def test_a_cam_reads_within_a_nested_backbone_and_takes_keras_names():
    path = FILES / "transfer.h5"
    model = read_model_file(path)
    features = model.get_layer("backbone")(torch.from_numpy(PIXELS) / 127.5 - 1).detach()
    expected = (features @ model.layers[-1].kernel.value.detach()[:, 0]).relu()
    found = foveal.explain(path, IMAGES, target=0, layer="features")
    default = foveal.explain(path, IMAGES, target=0)
    np.testing.assert_allclose(found["grad-cam"], default["grad-cam"], atol=1e-6)
    assert expected.std() > 0
    for cam, truth in zip(found.raw["grad-cam"][:, 0], expected, strict=True):
        np.testing.assert_allclose(cam / cam.max(), truth / truth.max(), atol=1e-4)
    assert as_model(path).find_layer("stem/conv", IMAGES) == "backbone.stem_conv"


def test_older_descriptions_give_the_same_numbers(tmp_path):
    def as_keras_2_1(described):
        described["config"] = described["config"]["layers"][1:]

    def counting_from_zero(described):
        described["class_name"] = "Model"
        for layer in described["config"]["layers"]:
            if layer["class_name"] == "GlobalAveragePooling2D":
                layer["inbound_nodes"][0][0][1] = 0

    for name, edit in (("sequential", as_keras_2_1), ("transfer", counting_from_zero)):
        path = edited(f"{name}.h5", tmp_path, edit).rename(tmp_path / f"{name}.keras")
        np.testing.assert_allclose(outputs_of(path), EXPECTED[name], atol=1e-5)


def test_an_archive_from_windows_gives_the_same_numbers(tmp_path):
    with zipfile.ZipFile(FILES / "transfer.keras") as archive:
        archive.extractall(folder := tmp_path / "parts")
    with h5py.File(folder / "model.weights.h5", "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"_layer_checkpoint_dependencies\\{name}")
    path = Path(shutil.make_archive(tmp_path / "model", "zip", folder)).rename(tmp_path / "m.keras")
    np.testing.assert_allclose(outputs_of(path), EXPECTED["transfer"], atol=1e-5)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_file_of_keras_3_gives_the_numbers_of_the_model_that_was_saved(suffix, tmp_path):
    class Penalty(keras.regularizers.Regularizer):
        def __call__(self, weights):
            return weights.sum()

        def get_config(self):
            return {}

    def frozen():
        x = layers.Conv2D(3, 3, padding="same")(inner := keras.Input((None, None, 3)))
        x = layers.Conv2D(3, 1, activation="hard_sigmoid")(layers.BatchNormalization()(x))
        model = keras.Model(inner, x)
        model.layers[1].trainable = False
        return model

    images, shared = keras.Input(PIXELS.shape[1:]), frozen()
    x = layers.RandomFlip()(images)[:, 2:, ..., :3] / 255
    x = keras.ops.mean(shared(x) + shared(keras.ops.flip(x, axis=2)), axis=(1, 2))
    head = keras.Sequential([layers.Dropout(0.1), layers.Dense(2, kernel_regularizer=Penalty())])
    model = keras.Model(images, head(x))
    rng = np.random.default_rng(0)
    model.set_weights([rng.uniform(0.1, 1, one.shape) / 4 for one in model.weights])
    model.save(path := tmp_path / f"model{suffix}")
    np.testing.assert_allclose(outputs_of(path), model(PIXELS, training=False).detach(), rtol=1e-6)


def test_a_lambda_is_refused_with_lines_that_load_the_model(tmp_path, monkeypatch):
    parts = [keras.Input(PIXELS.shape[1:]), layers.Lambda(lambda x: 2 * x, name="double")]
    saved = keras.Sequential([*parts, layers.Conv2D(2, 3), layers.GlobalAveragePooling2D()])
    saved.save(path := tmp_path / "model.keras")
    for file in (FILES / "with_lambda.h5", path):
        with pytest.raises(FovealError, match="Lambda layer 'double', which Foveal does") as error:
            as_model(file)
    monkeypatch.setenv("KERAS_BACKEND", "")
    names = {"os": os, "keras": keras}
    exec("\n".join(line[4:] for line in str(error.value).splitlines() if line[0] == " "), names)
    found = as_model(names["model"]).logits(IMAGES)
    np.testing.assert_allclose(found, saved(PIXELS).detach(), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class_name": "Custom>Block"}, "the custom Custom>Block 'dense"),
        ({"class_name": "TorchModuleWrapper"}, "the custom TorchModuleWrapper"),
        ({"module": "my_layers"}, "the custom Dense"),
        ({"activation": "my_sigmoid"}, "the custom activation 'my_sigmoid'"),
        ({"activation": {"class_name": "function", "config": "mine"}}, "the custom function mine"),
        ({"class_name": "TFOpLambda", "function": "signal.fft2d"}, "tf.signal.fft2d, which needs"),
        ({"units": 2}, "the stored weights do not fit the layer 'dense"),
    ],
)
def test_what_cannot_be_built_is_named(change, message, tmp_path):
    def edit(described):
        last = described["config"]["layers"][-1]
        for key, value in change.items():
            (last if key in ("class_name", "module") else last["config"])[key] = value

    with pytest.raises(FovealError, match=f"(?s){message}.*load_model"):
        as_model(edited("sequential.h5", tmp_path, edit))


def test_weights_alone_and_a_file_that_is_cut_short_are_named(tmp_path):
    read_model_file(FILES / "sequential.h5").save_weights(path := tmp_path / "model.weights.h5")
    with pytest.raises(FovealError, match=r"at most the weights.*load_weights"):
        as_model(path)
    path.write_bytes((FILES / "sequential.h5").read_bytes()[:9000])
    with pytest.raises(FovealError, match="not a whole Keras file"):
        as_model(path)
