"""The synthetic weights of the network that the ONNX and TFLite files of the tests hold.

It has two convolutions of stride 2, a batch norm after the first, a mean and a linear layer.
"""

import numpy as np

SHAPE = 32, 48


def weights(seed=0, colors=3):
    rng = np.random.default_rng(seed)
    drawn = {
        "conv1": rng.normal(0, 0.4, (6, colors, 3, 3)),
        "scale": rng.uniform(0.8, 1.2, 6),
        "shift": rng.normal(0, 0.2, 6),
        "mean": rng.normal(0, 0.2, 6),
        "variance": rng.uniform(0.5, 1.5, 6),
        "conv2": rng.normal(0, 0.3, (8, 6, 3, 3)),
        "linear": rng.normal(0, 0.4, (2, 8)),
        "bias": rng.normal(0, 0.2, 2),
    }
    return {name: values.astype(np.float32) for name, values in drawn.items()}
