"""How often does a model that lies exactly at a requirement pass it? The target is at most 5%.

    python benchmarks/requirements.py [RUNS] [DATA ...]

All scores are synthetic. Each patient has two eyes, or 20 B-scans, whose scores correlate at 0.8.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import norm

from foveal.evidence.performance.by_task import metric_names
from foveal.evidence.performance.doubt import patients_behind, with_intervals
from foveal.evidence.performance.metrics import over_rounds
from foveal.stats.bootstrap import bootstrap
from foveal.tasks import Classes, Multilabel, Ordinal, Regression

ALIKE, DRAWS = 0.8, 200
TWO = Classes(("normal", "sick"), "sick")
GRADES = Ordinal(tuple("0123"), grades=tuple("0123"))
FOUR = Classes(("a", "b", "c", "normal"))
FINDINGS = Multilabel(tuple("xyz"), findings=tuple("xyz"))


def noise(rng, patients, each):
    shared = rng.normal(size=(patients, 1))
    return (ALIKE**0.5 * shared + (1 - ALIKE) ** 0.5 * rng.normal(size=(patients, each))).ravel()


def two_classes(rng, patients, level, each=2):
    """Sensitivity and specificity both equal `level`. A third of the patients are sick."""
    sick = np.repeat(np.arange(patients) % 3 == 0, each)
    z = noise(rng, patients, each) + norm.ppf(level) * np.where(sick, 1, -1)
    names = np.array(TWO.outputs)
    cells = {"label": names[1 * sick], "predicted": names[1 * (z > 0)]}
    return pd.DataFrame(cells | {"p_sick": expit(z), "p_normal": expit(-z)})


def scans(rng, patients, level):
    return two_classes(rng, patients, level, each=20)


def grades(rng, patients, spread):
    truth = np.repeat(rng.choice(4, patients, p=[0.55, 0.2, 0.15, 0.1]), 2)
    chances = expit((truth + spread * noise(rng, patients, 2))[:, None] - [0.5, 1.5, 2.5])
    table = pd.DataFrame(chances, columns=GRADES.columns)
    return table.assign(label=truth.astype(str), predicted=GRADES.predict(chances))


def four_classes(rng, patients, gap):
    """Half of the patients are healthy."""
    truth = np.repeat(np.minimum(np.arange(patients) % 6, 3), 2)
    z = gap * np.eye(4)[truth] + np.column_stack([noise(rng, patients, 2) for _ in range(4)])
    table = pd.DataFrame(softmax(z, axis=1), columns=FOUR.columns)
    return table.assign(label=np.array(FOUR.outputs)[truth], predicted=FOUR.predict(z))


def findings(rng, patients, gap):
    """A third of the patients have each finding."""
    has = np.column_stack([rng.permutation(patients) % 3 == 0 for _ in range(3)]).repeat(2, axis=0)
    z = gap * (has - 0.5) + np.column_stack([noise(rng, patients, 2) for _ in range(3)])
    table = pd.DataFrame(expit(z), columns=FINDINGS.columns)
    return table.assign(label=FINDINGS.predict(1.0 * has), predicted=FINDINGS.predict(expit(z)))


def numbers(rng, patients, spread):
    truth = np.repeat(rng.normal(size=patients), 2)
    return pd.DataFrame({"label": truth, "predicted": truth + spread * noise(rng, patients, 2)})


OF_TWO = "auroc", "balanced_accuracy", "sensitivity", "specificity", "ppv"
CASES = [
    (TWO, two_classes, (0.65, 0.88, 0.95), (*OF_TWO, "sensitivity_at_95_specificity")),
    (TWO, scans, (0.95,), OF_TWO[:4]),
    (FOUR, four_classes, (0.7, 2.2), OF_TWO[:2]),
    (FINDINGS, findings, (0.75, 2.3), OF_TWO[:2]),
    (GRADES, grades, (1.8, 0.3), ("kappa_quadratic",)),
    (Regression(), numbers, (0.9, 0.2), ("mae_gain", "correlation", "mae")),
]


def measured(task, table, patients, seed=None):
    """Return the table of metrics. Without a seed, it has only their values."""
    table = table.assign(patient=np.arange(len(table)) // (len(table) // patients), round="")
    rows = pd.DataFrame(metric_names(task), columns=["class", "metric"])
    measure = over_rounds(table, task, task.questions)
    if seed is None:
        return rows.assign(value=measure(np.ones((1, len(table))))[0])
    found = bootstrap(measure, table.patient.to_numpy(), draws=DRAWS, seed=seed)
    behind = patients_behind(task, table, task.questions)
    return with_intervals(rows.assign(**vars(found), n_patients=behind))


def main(runs, only):
    print("| Data | Metric | True value | Patients: passed, failed |\n| --- | --- | --- | --- |")
    for task, draw, levels, metrics in CASES:
        if only and draw.__name__ not in only:
            continue
        for level in levels:
            rng = np.random.default_rng(0)
            many = 15_000 if draw is scans else 60_000
            truth = measured(task, draw(rng, many, level), many)
            wanted = truth[truth.metric.isin(metrics) & truth["class"].isin(["all", "sick"])]
            wanted, cells = wanted.drop_duplicates("metric"), {}
            for patients in (15, 45) if draw is scans else (15, 45, 210):
                tables = (draw(rng, patients, level) for _ in range(runs))
                found = [measured(task, t, patients, n) for n, t in enumerate(tables)]
                above = np.mean([one.low > truth.value for one in found], axis=0)
                below = np.mean([one.high < truth.value for one in found], axis=0)
                for place, metric in wanted.metric.items():
                    passed, failed = (below, above) if metric == "mae" else (above, below)
                    cell = f"{patients}: {passed[place]:.1%}, {failed[place]:.1%}"
                    cells.setdefault(place, []).append(cell)
            for place, row in wanted.iterrows():
                said = "; ".join(cells[place])
                print(f"| {draw.__name__} | {row.metric} | {row.value:.3f} | {said} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300, sys.argv[2:])
