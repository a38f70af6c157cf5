"""Write the tests' TFLite files, whose weights are synthetic.

Run it in an environment with tensorflow==2.15 and tflite-support==0.4.4.
"""

from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from synthetic import SHAPE, weights
from tensorflow_lite_support.metadata import metadata_schema_py_generated as meta
from tensorflow_lite_support.metadata import schema_py_generated as schema

layers, W = tf.keras.layers, weights()


def network(first=None, ending="softmax", batch=None, with_features=False):
    image = tf.keras.Input((*SHAPE, 3), batch)
    x = first(image) if first else image
    for name in ("conv1", "conv2"):
        kernel = W[name].transpose(2, 3, 1, 0)
        conv = layers.Conv2D(len(W[name]), 3, 2, use_bias=False, weights=[kernel], name=name)
        x = conv(layers.ZeroPadding2D()(x))
        if name == "conv1":
            stored = [W[key] for key in ("scale", "shift", "mean", "variance")]
            x = layers.BatchNormalization(epsilon=1e-5, weights=stored)(x)
        x = layers.ReLU(name=f"relu{name[-1]}")(x)
    features = layers.GlobalAveragePooling2D(name="features")(x)
    scores = layers.Dense(2, ending, weights=[W["linear"].T, W["bias"]], name="scores")(features)
    return tf.keras.Model(image, [scores, features] if with_features else scores)


def converted(model, **options):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    for name, value in options.items():
        setattr(converter, name, value)
    return converter.convert()


def packed(table, identifier):
    builder = flatbuffers.Builder(0)
    builder.Finish(table.Pack(builder), identifier)
    return bytes(builder.Output())


def filled(table, **fields):
    vars(table).update(fields)
    return table


def with_normalization(content, mean, std):
    options = filled(meta.NormalizationOptionsT(), mean=mean, std=std)
    kind = meta.ProcessUnitOptions.NormalizationOptions
    step = filled(meta.ProcessUnitT(), optionsType=kind, options=options)
    image = filled(meta.TensorMetadataT(), processUnits=[step])
    graph = filled(meta.SubGraphMetadataT(), inputTensorMetadata=[image])
    said = packed(filled(meta.ModelMetadataT(), subgraphMetadata=[graph]), b"M001")
    model = schema.ModelT.InitFromObj(schema.Model.GetRootAsModel(content, 0))
    model.metadata.append(
        filled(schema.MetadataT(), name="TFLITE_METADATA", buffer=len(model.buffers))
    )
    model.buffers.append(filled(schema.BufferT(), data=np.frombuffer(said, np.uint8)))
    return packed(model, b"TFL3")


def calibration():
    rng = np.random.default_rng(0)
    for gain in (0.2, 0.5, 1, 1):
        yield [(gain * rng.random((1, *SHAPE, 3))).astype(np.float32)]
    yield [np.ones((1, *SHAPE, 3), np.float32)]


QUANTIZED = {"optimizations": [tf.lite.Optimize.DEFAULT], "representative_dataset": calibration}
WITH_TENSORFLOW = tf.lite.TargetSpec({tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS})
FILES = {
    "softmax": with_normalization(converted(network()), [102, 51, 25.5], [51]),
    "uint8": converted(
        network(), **QUANTIZED, inference_input_type=tf.uint8, inference_output_type=tf.uint8
    ),
    "int8": converted(
        network(), **QUANTIZED, inference_input_type=tf.int8, inference_output_type=tf.int8
    ),
    "rescaling": converted(network(layers.Rescaling(1 / 255), "sigmoid", 3, with_features=True)),
    "cropping": converted(network(layers.Cropping2D(((0, 8), (16, 0))))),
    "custom": converted(network(layers.Lambda(tf.math.erf)), target_spec=WITH_TENSORFLOW),
}
for name, content in FILES.items():
    Path(__file__).with_name(f"{name}.tflite").write_bytes(content)
