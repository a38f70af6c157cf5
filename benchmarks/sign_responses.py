"""Do the default models respond to the drawn signs, and does a model at the limit not?

    python benchmarks/sign_responses.py null
    python benchmarks/sign_responses.py rounds
    python benchmarks/sign_responses.py models FOLDER [drishti-gs-0 oct-kermany-2 ...]

`null` simulates models whose true effect lies just at the limit. Target: at most 5% get `responds`.
`rounds` does so with and without the early stop. Target: it adds under 1 point to each error.
`models` trains the default model with three seeds on each set in FOVEAL_TEST_DATA, and draws the
signs with automatic anatomy. To save time, it trains and tests only the first of the three folds.
Target: every expected sign gets `responds`. `benchmarks/answers` has the models that must not.
"""

import os
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from foveal.evidence.rounds import GENTLY, rounds
from foveal.evidence.signs.verdict import LEAST_EFFECT, NO_RESPONSE, RESPONDS, Response, interval

SETS = {"drishti-gs": {}, "oct-kermany": {}, "idrid": {"task": {"kind": "ordinal"}}}
#: These leave out the other tests, and change neither the training nor the signs.
ONLY_SIGNS = {
    "heatmaps": {"methods": ["grad-cam"], "controls": ["center"], "sample": 2},
    "trust": {"sample": 1, "patients": 2, "known_answer": False, "swaps": 0},
}
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
    "long upper tail": lambda rng, size: rng.gamma(4, 0.5, size) - 2,
    "long lower tail": lambda rng, size: 2 - rng.gamma(4, 0.5, size),
}


def null(trials=1000):
    """Either the effect is 0.2, or it is 0.2 above one sham's. The other shams do nothing."""
    rng, rows = np.random.default_rng(0), []
    for (shape, noise), patients, sham in product(SHAPES.items(), (10, 30, 100), (0, 2)):
        effects = sham + LEAST_EFFECT + noise(rng, (trials, patients))
        shams = sham + (0.3 if sham else 0) * rng.normal(size=effects.shape)
        verdicts = [Response(a, {"sham": b}).verdict for a, b in zip(effects, shams, strict=True)]
        rows.append((shape, sham, patients, verdicts.count(RESPONDS) / trials))
    rows = pd.DataFrame(rows, columns=["shape", "sham", "patients", "responds"])
    print(rows.pivot(index=["shape", "sham"], columns="patients"))
    print(f"False `responds`: {rows.responds.mean():.1%}, and at most {rows.responds.max():.1%}.")


def in_rounds(trials=1000):
    """The effect is 0.2, so that `responds` and `no-response` are both wrong.

    It varies so little that either verdict is within reach. Each trial is judged both ways.
    """
    rng, rows = np.random.default_rng(0), []
    for (shape, noise), patients in product(SHAPES.items(), (30, 100)):
        for effects in LEAST_EFFECT + 0.2 * noise(rng, (trials, patients)):
            looks = [
                Response(effects[: part.stop], {"sham": np.zeros(part.stop)})
                for part in rounds(patients, GENTLY)
            ]
            ended = next((look for look in looks[:-1] if look.is_settled), looks[-1])
            for how, verdict in ("in rounds", ended.verdict), ("in full", looks[-1].verdict):
                rows.append((shape, patients, how, verdict == RESPONDS, verdict == NO_RESPONSE))
    rows = pd.DataFrame(rows, columns=["shape", "patients", "how", RESPONDS, NO_RESPONSE])
    print(rows.pivot_table(index=["shape", "patients"], columns="how"))
    print(rows.pivot_table([RESPONDS, NO_RESPONSE], index="patients", columns="how"))


def models(folder, *names):
    Path(folder).mkdir(exist_ok=True)
    for name in names or [f"{dataset}-{seed}" for dataset in SETS for seed in range(3)]:
        dataset, _, seed = name.rpartition("-")
        tables = _run(dataset, int(seed), Path(folder).resolve() / name)
        signs, found = tables["signs"], tables["findings"].set_index("question").loc["signs"]
        columns = "sign target effect low high sham sham_name lead lead_low n_patients verdict"
        print(f"\n{name}: {found.answer}. {found.sentence}")
        print(signs[signs.expected != ""][columns.split()].round(2).to_string(), flush=True)
        if dataset == "oct-kermany":
            _own_over_other(tables["sign_images"])


def _run(dataset, seed, out):
    import foveal
    from foveal.config.study_file import resolve
    from foveal.pipeline import run
    from foveal.progress import Reporter

    data, manifest = Path(os.environ["FOVEAL_TEST_DATA"]) / dataset, out.parent / f"{dataset}.csv"
    rows = pd.read_csv(data / "manifest.csv", dtype=str)
    rows = rows.drop(columns=["mask_disc", "mask_cup"], errors="ignore")
    for column in ["image", *rows.filter(like="mask_")]:
        is_file = rows[column].notna() & (rows[column] != "none")
        rows.loc[is_file, column] = f"{data}/" + rows[column][is_file]
    rows.to_csv(manifest, index=False)
    written = {"datasets": [{"name": dataset, "source": manifest}], "seed": seed, "report": False}
    with_all_folds = run.with_final_splits

    def with_first_fold(*arguments):
        planned = with_all_folds(*arguments)
        return replace(planned, plans=[replace(p, folds=p.folds[:1]) for p in planned.plans])

    with patch.object(run, "with_final_splits", with_first_fold):
        run.run_study(resolve(written | SETS[dataset] | ONLY_SIGNS, Path()), out, Reporter())
    return foveal.open_results(out).tables


def _own_over_other(images):
    """Print how much more each class rises with its own sign than with the other's."""
    most = images[(images.sham == "") & (images.amount == 1)]
    wide = most.pivot(index="image", columns=["target", "sign"], values="log_odds")
    for target, own, other in (("DRUSEN", "drusen", "fluid"), ("DME", "fluid", "drusen")):
        more = interval((wide[target, own] - wide[target, other]).to_numpy())
        print(f"{target}, {own} less {other}:", "{:.2f} ({:.2f} to {:.2f})".format(*more))


if __name__ == "__main__":
    {"null": null, "rounds": in_rounds, "models": models}[sys.argv[1]](*sys.argv[2:])
