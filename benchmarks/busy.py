"""Score and train while other programs keep every core busy.

python benchmarks/busy.py [RIVALS FOR EACH CORE]

Target: beside the rivals, all threads take at most 1.5 times as long as one thread does.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from functools import partial

import timm
import torch
from timing import describe_machine

from foveal.models.adapters import as_model
from foveal.models.hardware import has_bfloat16
from foveal.models.threads import sharing_cores

CORES, ROUNDS = len(os.sched_getaffinity(0)), 3
images = torch.randn(16, 3, 224, 224)


def scoring(name):
    model = as_model(timm.create_model(name, num_classes=2))
    return partial((model.rounding(images[:1]) or model).probe_logits, images)


def training(name):
    model = as_model(timm.create_model(name, num_classes=2))
    model.lay_out_for(images.device)

    def step():
        with torch.autocast("cpu", torch.bfloat16, has_bfloat16(images.device)):
            logits = model.training_logits(images)
        logits.sum().backward()

    return step


def seconds(work, threads):
    with threads:
        work()
        started = time.perf_counter()
        for _ in range(ROUNDS):
            work()
        return (time.perf_counter() - started) / ROUNDS


def compare(title):
    for name, work in jobs.items():
        one, ours = (seconds(work, sharing_cores(threads)) for threads in (1, CORES))
        plain = seconds(work, nullcontext())
        print(
            f"{title}, {name}: {one:.2f} s with one thread. With {CORES}, Foveal takes "
            f"{ours / one:.2f} times that, and torch's own threads {plain / one:.2f}",
            flush=True,
        )


torch.set_num_threads(CORES)
describe_machine()
jobs = {
    "scoring with ResNet-18": scoring("resnet18"),
    "scoring with DeiT-Tiny": scoring("deit_tiny_patch16_224"),
    "training ResNet-18": training("resnet18"),
}
compare("Without rivals")
if rivals := CORES * int(sys.argv[1] if sys.argv[1:] else 2):
    with ExitStack() as stack:
        for _ in range(rivals):
            rival = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", "while True: pass"])
            )
            stack.callback(rival.kill)
        compare(f"Beside {rivals} rivals")
