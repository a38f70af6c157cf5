"""Where does a whole run spend its time? For each stage: all of it, and that in the models.

python benchmarks/whole_run.py MANIFEST_OR_STUDY NEW_FOLDER [DEVICE]

Targets, on Drishti-GS: the shortcut tests add at most 15%, and at least 85% of the time is in the
models' forward and backward passes. On a GPU, only the totals can be trusted.

Targets for what such runs predict, out of fold: on IDRiD, a quadratic kappa of 0.77, with 0.82 as
the aim. On ODIR's five findings, a mean AUROC of 0.85, and 0.88 with `frozen`. On ODIR's ages, an
error 5% under that of guessing, with `frozen`. For `examples/oct-short.toml`, an AUROC of 0.95.
"""

import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

STARTED = time.perf_counter()  # the imports count too
REST = "outside the stages"


class Clock:
    def __init__(self):
        self.stage, self.depth = REST, 0
        self.whole, self.in_models = Counter(), Counter()

    def of_passes(self, function):
        """Only the outermost call counts."""

        def timed(*arguments, **options):
            if self.depth:
                return function(*arguments, **options)
            self.depth, started = 1, time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                self.depth = 0
                self.in_models[self.stage] += time.perf_counter() - started

        return timed

    @contextmanager
    def in_stage(self, name):
        self.stage, started = name, time.perf_counter()
        yield
        self.whole[name] += time.perf_counter() - started
        self.stage = REST


def main(source, out, device="cpu"):
    import torch
    from timing import describe_machine
    from torchvision.transforms.v2 import Transform

    from foveal.config.study_file import load_study
    from foveal.pipeline.run import run_study
    from foveal.pipeline.stage import Stage
    from foveal.pipeline.stages.images import ImageStages
    from foveal.progress import Reporter

    clock, make = Clock(), Stage.make
    Transform.__call__ = torch.nn.Module.__call__  # augmentation is no work of the model
    torch.nn.Module.__call__ = clock.of_passes(torch.nn.Module.__call__)
    torch.autograd.backward = clock.of_passes(torch.autograd.backward)
    torch.autograd.grad = clock.of_passes(torch.autograd.grad)

    def timed_make(stage, reporter):
        with clock.in_stage(stage.kind.name if hasattr(stage, "kind") else type(stage).__name__):
            make(stage, reporter)

    Stage.make = timed_make
    ImageStages.make = clock.in_stage("reading the files")(ImageStages.make)
    run_study(load_study(Path(source)).model_copy(update={"device": device}), Path(out), Reporter())
    total = time.perf_counter() - STARTED
    clock.whole[REST] = total - clock.whole.total()
    describe_machine()
    for name, seconds in clock.whole.most_common():
        print(f"{name:20} {seconds:6.1f} s, of which {clock.in_models[name]:6.1f} in the models")
    print(f"{total:.0f} s, and {clock.in_models.total() / total:.1%} of it in the models.")
    shortcuts = clock.whole["shortcuts"]
    print(f"The stages of the shortcut tests add {shortcuts / (total - shortcuts):.1%}.")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or Path(sys.argv[2]).exists():
        sys.exit(__doc__)
    main(*sys.argv[1:])
