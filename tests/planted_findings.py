"""Tables with planted results, for the advice and the findings. All numbers here are synthetic."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import zscore

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.base import LEFT_OUT
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.known_answer.tables import KNOWN_ANSWER
from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.tables import MARGIN, MARGIN_CONTROLS, MARGIN_PAIRS
from foveal.evidence.means import ComparedMethods
from foveal.evidence.occlusion.share import Share
from foveal.evidence.occlusion.tables import OCCLUSION
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.performance.metrics import CLASSIFICATION
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.sanity.tables import SANITY
from foveal.evidence.stored import DATASETS, EVALUATIONS, StoredStudy
from foveal.findings.decide import findings
from foveal.findings.facts import Facts
from foveal.findings.ranking import RANKING, ranking

METHOD = {"lead": 2, "spread": 1, "sanity": 0.1, "right_high": 1, "same_as": ""}
METHOD |= {"outside_share": 0.05, "verdict": "follows-anatomy", "unbeaten_controls": "brightness"}
METHOD |= {"activation_high": 0.4, "right": 0.7}
SETTINGS = {"name": "m", "trust": {"patients": 200, "skip": []}, "positive_class": "sick"}
SETTINGS["given_maps"] = None
SETTINGS["heatmaps"] = {"sample": None, "target": "predicted"}


def hidden(low, high, lost=0):
    """Return the occlusion test's cells for a share with this interval."""
    share = Share((low + high) / 2, lost, (high - low) / 3.92, df=10**6, n_patients=24)
    cells = {"carried": share.value, "carried_low": low, "carried_high": high, "n_without_room": 0}
    return cells | {"verdict": share.verdict(), "patients_needed": share.patients_needed}


def study(patients=40, probed=24, counts=True, auroc=(0.7, 0.9), carried=(0.3, 0.5), **methods):
    """Each method leads all controls by exactly `lead`, with the standard deviation `spread`."""
    stored = StoredStudy(Path("nowhere"), {"models": [SETTINGS], "anatomy": {}}, {})
    rows = pd.DataFrame([METHOD | own | {"method": name} for name, own in methods.items()])
    rng = np.random.default_rng(0)
    wide = {
        row.method: row.lead + row.spread * zscore(rng.normal(size=patients), ddof=1)
        for row in rows.itertuples()
    }
    wide = pd.DataFrame(wide | dict.fromkeys(IMAGE_CONTROLS, 0.0))
    long = wide.reset_index(names="row").melt("row", var_name="method", value_name="margin")
    test = MarginTest(
        long.assign(patient=long["row"]), ComparedMethods([*wide], IMAGE_CONTROLS, 0, 0)
    )
    rows = rows.assign(kind="method", structure="disc", n=patients, n_patients=patients, n_empty=0)
    planted = {
        MARGIN: test.summary(),
        MARGIN_CONTROLS: test.against_controls(),
        MARGIN_PAIRS: list(test.pairs()) or MARGIN_PAIRS.empty(),
        FOCUS: rows.assign(low=rows.outside_share, outside_area=0.15, uses_class=True),
        SANITY: rows.assign(measure="randomized_all", value=rows.sanity, n_patients=probed),
        KNOWN_ANSWER: rows.assign(
            measure="right", value=rows.right, high=rows.right_high, counts=True
        )[: None if counts else 0],
        ALIGNMENT: rows.assign(
            activation_ratio=0.03, activation_low=0.01, structure_ratio=0.03, valid_area_ratio=0.04
        ),
        OCCLUSION: [{"structure": "disc", "n": probed, "n_patients": probed} | hidden(*carried)]
        if carried
        else OCCLUSION.empty(),
        CLASSIFICATION: pd.DataFrame({"metric": ["auroc", "accuracy"], "class": "all"}).assign(
            value=np.mean(auroc), low=auroc[0], high=auroc[1]
        ),
        CONFUSION: {"label": ["sick", "normal"], "n": [69, 31]},
        DATASETS: [{"valid_area": "field-of-view", "n": patients, "n_without_patient": 0}],
        EVALUATIONS: [{"n": patients, "n_patients": patients, "role": "internal"}],
        LEFT_OUT: [{"evidence": "known-answer", "reason": "It is too costly."}],
    }
    for table, content in planted.items():
        frame = pd.DataFrame(content).assign(model="m", dataset="d")
        stored.frames[table] = frame.reindex(columns=list(table.columns))
    stored.add(RANKING, ranking(facts := Facts(stored, "m", "d")))
    return facts


def answer(facts, question):
    return next(asdict(one) for one in findings(facts) if one.question == question)
