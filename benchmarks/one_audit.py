"""Audit one of the networks of `fine_tuned.py` with the defaults, as a user's script would.

python benchmarks/one_audit.py DATA MODELS resnet|vit photographs|scans OUT [SEED]
"""

import sys

from fine_tuned import audit

data, models, network, kind, out, *seed = sys.argv[1:]
audit(data, models, network, kind, {"seed": int(seed[0])} if seed else {}, out)
