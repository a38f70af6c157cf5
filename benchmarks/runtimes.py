"""Foveal's passes through ONNX and TFLite files, against the runtime's own. The target is 1.15.

    python benchmarks/runtimes.py [FILE ...]

Without files it exports a ResNet-18 with random weights. The runtime gets its input ready in its
own layout and type, and is timed at the better of one image and the whole batch to a pass.
Foveal starts from its usual tensor of floats.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import timm
import torch
from timing import describe_machine

from foveal.models.adapters import as_model
from foveal.models.needs import CannotGive
from foveal.models.recording import Taps

TARGET, IMAGES, ROUNDS = 1.15, 8, 7


def own_passes(path, network, images):
    """Return the ways in which a user would run the images through the runtime."""
    singles = [network.feed(one[None]) for one in images.numpy()[:: network.batch or 1]]
    threads = torch.get_num_threads()
    if network.format == "ONNX":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session, name = onnxruntime.InferenceSession(path, options), network.input.name
        ways = [singles] if network.batch else [singles, [np.concatenate(singles)]]
        return [lambda way=way: [session.run(None, {name: x})[0] for x in way] for way in ways]
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    takes, gives = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

    def run(feed):
        interpreter.set_tensor(takes["index"], feed)
        interpreter.invoke()
        return interpreter.get_tensor(gives["index"])

    return [lambda: [run(feed) for feed in singles]]


def seconds(work):
    """One thread's processor time is not moved by other programs."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    started = clock()
    work()
    return clock() - started


def measure(path):
    model = as_model(path)
    spec = model.settle_input({})
    count = max(IMAGES, model.chunk(spec.steps.shape))
    pictures = np.random.default_rng(0).integers(0, 256, (count, *spec.steps.shape, 3), np.uint8)
    images = spec.images(pictures, model.device)
    taps = Taps()
    with suppress(CannotGive):
        taps.add_layers([model.find_layer(None, images)])
    rivals = [
        lambda: model.quick_logits(images),
        lambda: model.record(images, taps, None),
        *own_passes(path, model.network, images),
    ]
    times = np.array([[seconds(work) for work in rivals] for _ in range(ROUNDS)]).min(axis=0)
    own = times[2:].min()
    print(
        f"{path.name}: the runtime takes {1000 * own / count:.2f} ms an image. Foveal takes "
        f"{times[0] / own:.2f} times that for scores, and {times[1] / own:.2f} with activations."
    )
    return times[0] / own


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        if not (paths := list(map(Path, sys.argv[1:]))):
            paths = [Path(folder, "resnet18.onnx")]
            module, image = timm.create_model("resnet18").eval(), torch.zeros(2, 3, 224, 224)
            torch.onnx.export(module, (image,), paths[0], dynamic_shapes=({0: "n"},), verbose=False)
        sys.exit(int(max([measure(path) for path in paths]) > TARGET))
