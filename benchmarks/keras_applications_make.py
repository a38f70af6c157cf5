"""Save the common `keras.applications` with TensorFlow 2.15: python THIS_FILE FOLDER

The weights are synthetic. `keras_applications.py` then opens each file.
"""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import applications, layers

FOLDER = Path(sys.argv[1])
NETWORKS = (
    *("VGG16", "ResNet50", "ResNet50V2", "DenseNet121", "InceptionV3", "InceptionResNetV2"),
    *("Xception", "MobileNetV2", "MobileNetV3Small", "EfficientNetB0", "EfficientNetV2B0"),
    "ConvNeXtTiny",
)
images = np.random.default_rng(0).uniform(0, 255, (4, 128, 128, 3)).astype("float32")
np.save(FOLDER / "images.npy", images)
for number, name in enumerate(NETWORKS):
    keras.utils.set_random_seed(0)
    build = getattr(applications, name)
    backbone = build(include_top=False, weights=None, input_shape=images.shape[1:])
    given = keras.Input(images.shape[1:])
    x = backbone(sys.modules[build.__module__].preprocess_input(given))
    x = layers.Dense(3, activation="softmax")(layers.GlobalAveragePooling2D()(x))
    model = keras.Model(given, x)
    for layer in backbone.layers:
        layer.momentum = 0.0
    model(images, training=True)  # without statistics that fit, the signal would fade away
    for layer in backbone.layers[:-10]:
        layer.trainable = False
    model.save(FOLDER / f"{name}.{'keras' if number % 3 == 2 else 'h5'}")
    np.save(FOLDER / f"{name}.npy", model(images))
