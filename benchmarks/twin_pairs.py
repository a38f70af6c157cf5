"""How much does the known-answer test vary from one pair of twins to the next?

python benchmarks/twin_pairs.py DATA MODELS resnet|vit photographs|scans [PAIRS]

MODELS is from `fine_tuned.py`. A method fails only if two pairs in a row put it under the limit.
Target: that happens in at most 5% of the draws for a method whose mean is over the limit.
"""

import sys
import tempfile
from math import comb
from unittest.mock import patch

import numpy as np
import pandas as pd
from fine_tuned import audit

from foveal.evidence.known_answer import measure
from foveal.evidence.known_answer.tables import LEAST_RIGHT

data, models, network, kind, *more = sys.argv[1:]
PAIRS = int(more[0]) if more else 12


def many_pairs(bench, *_):
    """Take the test's place in an audit, and end that."""
    rights = []
    for seed in range(PAIRS):
        rng = np.random.default_rng(seed)
        pair = measure._tested_pair(bench, *measure.divide(bench.model.images, rng), rng, 1)
        rights.append(pair.found.groupby("method", sort=False).right.mean())
    table = pd.DataFrame(rights)
    under = (table < LEAST_RIGHT).sum()
    summary = table.agg(["mean", "min", "max"]).T.assign(under=under)
    print(summary.assign(both=under.map(lambda n: comb(n, 2)) / comb(PAIRS, 2)).round(2))
    sys.exit()


settings = {"trust": {"robustness": 0, "swaps": 0}, "anatomy": {"find": False}}
with tempfile.TemporaryDirectory() as out, patch.object(measure, "conduct", many_pairs):
    audit(data, models, network, kind, settings, out)
