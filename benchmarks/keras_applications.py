"""Open the common `keras.applications` as TensorFlow 2.15 saved them, and time Foveal's passes.

    ENVIRONMENT/bin/python benchmarks/keras_applications_make.py FOLDER
    python benchmarks/keras_applications.py FOLDER [FILE ...]

Targets: probabilities within 1e-4 of TensorFlow's, a Grad-CAM for each network, and float32 passes
in at most 1.15 times the time of Keras's own on torch.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

import foveal
from foveal.models.adapters import as_model, read_model_file


def seconds(work, repeats=2):
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return time.process_time() - start


@torch.no_grad()
def measure(path, pixels):
    """Print the file's row, and return whether it meets the targets."""
    network = read_model_file(path)
    model, images = as_model(network), torch.from_numpy(pixels).permute(0, 3, 1, 2)
    logits = model.quick_logits(images, fine=True)
    error = np.abs(logits.softmax(dim=1).numpy() - np.load(path.with_suffix(".npy"))).max()
    has_map = foveal.explain(network, images[:1], methods=["grad-cam"])["grad-cam"].any()
    batch, own_batch = images.repeat(2, 1, 1, 1), np.concatenate([pixels] * 2)
    with model.running():  # as in a run
        ratio = seconds(lambda: model.quick_logits(batch, fine=True))
    ratio /= seconds(lambda: network(own_batch, training=False))
    layer = model.find_layer(None, images)
    print(f"{path.name:26} error {error:.1e}  time {ratio:.2f} of Keras's  CAM at {layer}")
    return error <= 1e-4 and has_map and ratio <= 1.15


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = [folder / name for name in sys.argv[2:]] or sorted(
        [*folder.glob("*.h5"), *folder.glob("*.keras")]
    )
    met = [measure(path, np.load(folder / "images.npy")) for path in files]
    sys.exit(not all(met))
