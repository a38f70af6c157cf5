"""Save the twin network's weights in Keras's formats: python twins_keras.py FOLDER

`twins_make.py` runs this twice: with Keras 3, and with TensorFlow 2.15, which also writes TFLite.
Beside each file go the probabilities that its own runtime gives once the file is loaded again.
"""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(sys.argv[1])
WEIGHTS, IMAGES = np.load(FOLDER / "weights.npz"), np.load(FOLDER / "inputs.npy")


def features(x):
    for block in range(sum(name.endswith("running_mean") for name in WEIGHTS)):
        kernel = WEIGHTS[f"features.{block}.0.weight"].transpose(2, 3, 1, 0)
        names = "weight", "bias", "running_mean", "running_var"
        convolution = layers.Conv2D(kernel.shape[-1], 3, strides=2, use_bias=False)
        norm = layers.BatchNormalization(epsilon=1e-5)
        x = layers.ReLU()(norm(convolution(layers.ZeroPadding2D(1)(x))))
        convolution.set_weights([kernel])
        norm.set_weights([WEIGHTS[f"features.{block}.1.{name}"] for name in names])
    return x


def twin(*, nested):
    images, inner = keras.Input(IMAGES.shape[1:]), keras.Input(IMAGES.shape[1:])
    x = keras.Model(inner, features(inner), name="backbone")(images) if nested else features(images)
    head = layers.Dense(len(WEIGHTS["head.bias"]), activation="softmax")
    model = keras.Model(images, head(layers.GlobalAveragePooling2D()(x)), name="twin")
    head.set_weights([WEIGHTS["head.weight"].T, WEIGHTS["head.bias"]])
    return model


def save_tflite(model, name):
    import tensorflow as tf

    (FOLDER / name).write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    runtime = tf.lite.Interpreter(str(FOLDER / name))
    runtime.allocate_tensors()
    rows = []
    for image in IMAGES:
        runtime.set_tensor(runtime.get_input_details()[0]["index"], image[None])
        runtime.invoke()
        rows.append(runtime.get_tensor(runtime.get_output_details()[0]["index"])[0])
    np.save(FOLDER / "own" / f"{name}.npy", rows)


major = keras.__version__[0]
for suffix, nested in (("h5", major == "2"), ("keras", major == "3")):
    name = f"keras{major}.{suffix}"
    twin(nested=nested).save(FOLDER / name)
    loaded = keras.models.load_model(FOLDER / name, compile=False)
    np.save(FOLDER / "own" / f"{name}.npy", loaded.predict(IMAGES, verbose=0))
if major == "2":
    save_tflite(twin(nested=False), "twin.tflite")
