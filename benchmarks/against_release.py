"""Time whole jobs with this source and an earlier one, each with its own defaults.

git archive 0ddd47e src | tar -x -C EARLIER
python benchmarks/fine_tuned.py DATA MODELS
python benchmarks/against_release.py DATA MODELS EARLIER/src NEW_FOLDER [JOB ...]

Each job is a process of its own, timed up to its report. All take 45 minutes on two cores.
Targets, against 0ddd47e: audits and the demo are 3 times as fast, and runs 2 times. An audit shows
its answer on accuracy within 10 seconds.
"""

import sys
from pathlib import Path

from fine_tuned import BACKBONES, CLASSES
from timing import describe_machine, timed_process

HERE = Path(__file__).parent
ACCURACY = "Is it accurate? "


def jobs(data: Path, models: Path) -> dict[str, list[object]]:
    """Return each job's arguments to Python. They lack only the results folder."""
    audits = {
        f"{network}-{kind}": [HERE / "one_audit.py", data, models, network, kind]
        for network in BACKBONES
        for kind in CLASSES
    }
    run = ["-m", "foveal", "run"]
    return audits | {
        "demo": ["-m", "foveal", "demo", "--out"],
        "drishti-gs": [*run, data / "drishti-gs/manifest.csv", "--out"],
        "idrid": [*run, data / "idrid/manifest.csv", "--task", "ordinal", "--out"],
    }


if __name__ == "__main__":
    data, models, earlier, out = map(Path, sys.argv[1:5])
    every = jobs(data, models)
    out.mkdir()
    describe_machine()
    for name in sys.argv[5:] or every:
        now, before = (
            timed_process([*every[name], out / f"{name}-{side}"], source)
            for side, source in {"now": HERE.parent / "src", "before": earlier}.items()
        )
        first = next(second for second, line in now.lines if ACCURACY in line)
        print(
            f"{name}: {before.seconds:.0f} s before and {now.seconds:.0f} s now, "
            f"{before.seconds / now.seconds:.1f} times as fast. Accuracy after {first:.1f} s.",
            flush=True,
        )
