"""A map that knows only its image's site does not follow the anatomy. The images are synthetic."""

import numpy as np
import pandas as pd
import pytest
from builders import command, disc
from PIL import Image


@pytest.mark.usefixtures("without_figures")
def test_maps_are_compared_within_their_site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), []
    for number in range(24):
        site, column = ("north", 12) if number % 2 else ("south", 36)
        mask = disc(48, *(np.array([24, column]) + rng.integers(-3, 4, 2)), 6)
        Image.fromarray(rng.integers(60, 256, (48, 48, 3), np.uint8)).save(f"{number}.png")
        Image.fromarray(mask).save(f"mask-{number}.png")
        np.save(f"{site}.npy", disc(48, 24, column, 6).astype(float))
        np.save(f"{number}.npy", mask.astype(float))
        row = {"image": f"{number}.png", "patient": f"P{number}", "label": "sick", "site": site}
        row |= {"eye": "left", "mask_disc": f"mask-{number}.png"}
        rows.append(row | {"map_fixed": f"{site}.npy", "map_own": f"{number}.npy"})
    pd.DataFrame(rows).to_csv("manifest.csv", index=False)
    assert command("run", "manifest.csv", "--preset", "own-maps", "--out", "out") == 0
    verdicts = pd.read_csv("out/tables/alignment.csv").set_index("method").verdict
    assert (verdicts["fixed"], verdicts["own"]) == ("location-only", "follows-anatomy")
