"""Write the Keras 2 files beside this script. Run it with TensorFlow 2.15.

All weights are synthetic. `expected.npz` holds the images, and what TensorFlow gives for them.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

FOLDER = Path(__file__).parent
SHAPE = 24, 40, 3


def backbone():
    """Only its last layers are trainable, which changes the order of the weights in a .h5 file."""
    images = keras.Input((None, None, 3))
    x = layers.Conv2D(4, 3, strides=2, padding="same", name="stem/conv")(images)
    x = layers.BatchNormalization(name="stem/bn")(x)
    x = layers.Conv2D(4, 3, padding="same", activation="swish")(x * (tf.nn.relu6(x + 3) / 6))
    x = layers.DepthwiseConv2D(3, padding="same")(layers.LeakyReLU(alpha=0.1)(x))
    x = layers.Conv2D(4, 3, padding="same", kernel_regularizer="l2")(x)
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    x = layers.Multiply()([x, layers.Conv2D(4, 1, activation="hard_sigmoid")(gate)])
    x = layers.SeparableConv2D(4, 3, strides=2, padding="same")(x)
    x = layers.ReLU(6, name="features")(layers.BatchNormalization(scale=False)(x))
    model = keras.Model(images, x, name="backbone")
    for layer in model.layers[:9]:
        layer.trainable = False
    return model


def transfer():
    """The usual recipe of transfer learning."""
    images = keras.Input(SHAPE)
    x = keras.Sequential([layers.RandomFlip(), layers.RandomRotation(0.1)])(images)
    x = backbone()(keras.applications.mobilenet.preprocess_input(x), training=False)
    x = layers.Dropout(0.2)(layers.GlobalAveragePooling2D()(x))
    return keras.Model(images, layers.Dense(3, activation="softmax")(x))


def sequential():
    return keras.Sequential(
        [
            layers.Rescaling(1 / 255, input_shape=SHAPE),
            layers.Normalization(),
            layers.RandomCrop(12, 20),
            layers.Conv2D(4, 3, activation="relu"),
            layers.AveragePooling2D(3, 2, padding="same"),
            layers.Flatten(),
            layers.Dense(1, activation="sigmoid"),
        ]
    )


def transformer():
    images = keras.Input(SHAPE)
    x = layers.Reshape((15, 4))(layers.Conv2D(4, 8, strides=8)(images / 255))
    norm = layers.LayerNormalization()
    x = x + layers.MultiHeadAttention(2, 2)(norm(x), norm(2 * x))
    return keras.Model(images, layers.Dense(2)(tf.reduce_mean(tf.nn.gelu(x), axis=1)))


def caffe():
    images = keras.Input(SHAPE)
    x = layers.Resizing(17, 29, "nearest")(keras.applications.resnet.preprocess_input(images))
    x = layers.Conv2D(2, 3, activation=layers.LeakyReLU())(x)
    return keras.Model(images, layers.GlobalMaxPooling2D()(x) / 100)


def with_lambda():
    double = layers.Lambda(lambda x: 2 * x, input_shape=SHAPE, name="double")
    return keras.Sequential([double, layers.GlobalAveragePooling2D(), layers.Dense(2)])


def stacked():
    """Its backbone was frozen, and then only a layer within it thawed. All kernels look alike."""
    base = keras.Sequential([layers.Conv2D(3, 3, activation="tanh") for _ in range(3)])
    base.trainable = False
    base.layers[1].trainable = True
    images = keras.Input(SHAPE)
    x = layers.RandomWidth(0.1)(layers.Rescaling(1 / 255)(images))
    x = keras.Sequential([base, layers.Conv2D(3, 3), layers.SpatialDropout2D(0.1)])(x)
    x = layers.Reshape((8, 3))(layers.AveragePooling2D(8)(x))
    x = layers.Bidirectional(layers.LSTM(2, recurrent_activation="hard_sigmoid"))(x)
    return keras.Model(images, layers.Dense(2)(x))


random = np.random.default_rng(0)
expected = {"images": random.integers(0, 256, (2, *SHAPE), dtype=np.uint8)}
for make in (transfer, sequential, transformer, caffe, with_lambda, stacked):
    model = make()
    for weight in model.weights:
        values = random.normal(0, 0.3, weight.shape)
        is_positive = "variance" in weight.name or "gamma" in weight.name
        weight.assign(np.asarray(values + is_positive * 1.2, weight.dtype.as_numpy_dtype))
    model.save(path := FOLDER / f"{make.__name__}.h5")
    if make not in (caffe, with_lambda):  # Keras 2 cannot write Caffe's slice to a .keras file
        model.save(path.with_suffix(".keras"))
    loaded = keras.models.load_model(path, compile=False)
    expected[make.__name__] = loaded.predict(expected["images"].astype("float32"), verbose=0)
np.savez_compressed(FOLDER / "expected.npz", **expected)
