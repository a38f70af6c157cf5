"""Audit models whose truth is known, and count the right, unclear and wrong answers.

    python -m benchmarks.answers run mended answers.csv [--kinds ...] [--patients 30 70]
    python -m benchmarks.answers table answers.csv
    python -m benchmarks.answers truths mended

Run it from the repository's root, with FOVEAL_TEST_DATA naming the folder of real pictures.
`run` adds the cells that the CSV file lacks, so it resumes. `truths` checks the models themselves.

Targets for the held-out half: at most 2% of the answers are wrong, and with 70 patients or more
at least 80% are right.

To add a question, give its true answer in the `truths` of some kinds, in `mended.py` and
`held_out.py`. Land them before you run them. The kinds for the signs of disease are in `signs.py`,
which runs as a half does.
"""

import argparse
import os
import tempfile
import tomllib
from importlib import import_module
from pathlib import Path

import pandas as pd

_HALVES = "mended", "held_out", "signs"


def run(asked) -> None:
    from .cells import answers, grid

    stored = pd.read_csv(asked.csv) if asked.csv.exists() else pd.DataFrame()
    pools, kinds = _pools(asked), import_module(f".{asked.half}", __package__).KINDS
    questions = asked.questions or {question for kind in kinds for question in kind.truths}
    for cell in grid(kinds, asked.seed, is_whole=bool(asked.masks)):
        chosen = zip((asked.kinds, asked.patients, asked.masks), cell.keys.values(), strict=False)
        if any(wanted and value not in wanted for wanted, value in chosen):
            continue
        done = (
            stored.question[stored[[*cell.keys]].eq(cell.keys).all(axis=1)] if len(stored) else []
        )
        if not {*questions} & {*cell.kind.truths} - {*done}:
            continue
        name = "-".join(map(str, cell.keys.values()))
        with tempfile.TemporaryDirectory() as scratch:
            out = (asked.keep or Path(scratch)) / name
            rows = pd.DataFrame(answers(cell, pools, out, questions, tomllib.loads(asked.set)))
        rows = rows[~rows.question.isin(done)]
        rows.to_csv(asked.csv, mode="a", header=not asked.csv.exists(), index=False)
        said = (f"{r.question} {r.answer} ({r.rule}): {r.grade}" for r in rows.itertuples())
        print(f"{name}, {rows.seconds.max()} s.", "; ".join(said), flush=True)
    table(asked)


def table(asked) -> None:
    rows = pd.read_csv(asked.csv)
    for by in (["question", "patients"], ["masks"], ["patients"]):
        counts = pd.crosstab([rows[name] for name in by], rows.grade)
        print(counts.reindex(columns=["right", "unclear", "wrong"], fill_value=0), end="\n\n")
    wrong, right = rows.grade == "wrong", rows.grade[rows.patients >= 70] == "right"
    print(f"Of {len(rows)} answers, {wrong.mean():.1%} are wrong.")
    print(f"Of the {len(right)} with 70 patients or more, {right.mean():.1%} are right.")


def truths(asked) -> None:
    from .truths import measured

    kinds = import_module(f".{asked.half}", __package__).KINDS
    rows = {kind.name: measured(kind, _pools(asked)) for kind in kinds}
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())


def _pools(asked):
    from .eyes import Pools

    return Pools(Path(os.environ["FOVEAL_TEST_DATA"]), asked.cache)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
commands = parser.add_subparsers(required=True)
for command in (run, table, truths):
    own = commands.add_parser(command.__name__)
    own.set_defaults(command=command)
    if command is not table:
        own.add_argument("half", choices=_HALVES)
        own.add_argument(
            "--cache",
            type=Path,
            default=Path(tempfile.gettempdir()) / "foveal-answers",
            help="for the small pictures, their masks and the trained networks",
        )
    if command is not truths:
        own.add_argument("csv", type=Path)
    if command is run:
        own.add_argument("--kinds", nargs="+")
        own.add_argument("--patients", nargs="+", type=int, choices=(30, 70, 200))
        own.add_argument(
            "--masks",
            nargs="+",
            choices=("given", "automatic", "wrong"),
            help="by default, each size of a kind gets one of them",
        )
        own.add_argument("--questions", nargs="+", help="fewer questions take less time")
        own.add_argument("--seed", type=int, default=0, help="deals labels and masks anew")
        own.add_argument("--set", default="", help="settings in TOML, such as trust.sample=48")
        own.add_argument("--keep", type=Path, help="a folder for each cell's results")
arguments = parser.parse_args()
arguments.command(arguments)
