"""A user's script gets its accuracy first, and waits for no import that its job does not use."""

import json
import subprocess
import sys

import pandas as pd
from builders import write_dataset

SCRIPT = """
import json, sys
import pandas as pd, torch, foveal
from foveal.progress import Reporter
from foveal.segmentation import find

loaded, answer = [], Reporter.answer
Reporter.answer = lambda *said: (loaded.append(list(sys.modules)), answer(*said))
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 4, 1), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(),
    torch.nn.Linear(4, 2),
)
for layer, weight, bias in (model[0], 1.0, -1.5), (model[4], torch.tensor([[0], [50.0]]), 0):
    layer.weight.data[:], layer.bias.data[:] = weight, bias
model[4].bias.data[0] = 11
find.find_anatomy = lambda picture, structures: find.Anatomy(
    kind="photograph", masks={"disc": picture[..., 0] > 150}, certainty={"disc": 1.0},
    declined={"macula": "None.", "vessels": "None."},
)
rows = pd.read_csv("eyes/manifest.csv")
foveal.audit(
    model, "eyes/" + rows.image, rows.label, classes=["normal", "sick"], patients=rows.patient,
    size=32, mean=0, std=1, methods="grad-cam", out="out",
    settings={"bootstrap_draws": 100, "trust": {"known_answer": False}},
)
json.dump([loaded[0], list(sys.modules)], open("loaded.json", "w"))
"""
NEVER = {
    *("sklearn", "scipy.stats", "scipy.optimize", "scipy.interpolate", "docx", "fastapi"),
    *("timm", "torchvision", "transformers", "keras", "onnx", "h5py"),
    *("pydicom", "openpyxl", "distributed", "matplotlib.pyplot"),
}


def test_accuracy_comes_first_and_nothing_needless_is_imported(tmp_path):
    write_dataset(tmp_path / "eyes", patients=16, per_patient=1)
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    at_first, at_last = json.loads((tmp_path / "loaded.json").read_text())
    assert NEVER.intersection(at_last) == set() and "matplotlib" not in at_first

    found = pd.read_csv(tmp_path / "out/tables/findings.csv").query("answer != 'not-tested'")
    early, _, last = said.rpartition("\nSequential on eyes\n")
    assert {"accuracy", "robustness", "anatomy", "method"} <= {*found.question}
    assert all(early.count(f". {headline}\n") == 1 for headline in found.headline)
    assert early.index("\nIs it accurate? ") < early.index("Finding the anatomy")
    assert early.index("\nDoes it hold") < early.index("Explaining")
    assert "Is it accurate?" in last and last.endswith("report.html\n")
