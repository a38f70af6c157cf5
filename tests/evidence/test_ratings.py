"""Ratings that are attached to a run. They are synthetic."""

import numpy as np
import pandas as pd
import pytest
from builders import command, for_paper
from PIL import Image


def test_another_scale_is_taken_and_means_are_over_the_shared_cases(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng, images = np.random.default_rng(0), [f"{number}.png" for number in range(4)]
    for image in images:
        Image.fromarray(rng.integers(60, 256, (32, 32, 3), dtype=np.uint8)).save(image)
    for method in "ab":
        np.save(f"{method}.npy", rng.random((4, 4)))
    manifest = {"image": images, "label": ["x", "y"] * 2, "map_a": "a.npy", "map_b": "b.npy"}
    pd.DataFrame(manifest).to_csv("manifest.csv", index=False)
    # Over all of its cases, a has the lower mean. Where both were rated, it has the higher one.
    rows = [("0.png", "a", 5), ("0.png", "b", 4), ("1.png", "a", 5), ("1.png", "b", 3)]
    rows += [("2.png", "a", 1), ("3.png", "a", 1)]
    ratings = pd.DataFrame(rows, columns=["case", "method", "rating"])
    ratings.assign(rater="script", synthetic=1).to_csv("ratings.csv", index=False)
    run = "run", "manifest.csv", "--preset", "own-maps", "--ratings", "ratings.csv", "--out", "out"
    assert command(*run) == 2 and "--scale 1 5" in capsys.readouterr().err
    assert command(*run, "--scale", 1, 5) == 0
    means = pd.read_csv("out/tables/rating_means.csv")
    assert means[["rating", "n_cases", "middle"]].to_numpy() == pytest.approx(
        np.array([[5, 2, 3], [3.5, 2, 3]])
    )
    assert "on a scale from 1 to 5" in for_paper(tmp_path / "out").read_text()

    ratings.iloc[[1, 3, 4, 5]].assign(rater="script", synthetic=1).to_csv(
        "ratings.csv", index=False
    )
    assert command(*run, "--scale", 1, 5) == 0  # no case has both maps rated now
    found = pd.read_csv("out/tables/findings.csv").set_index("question").details["clinicians"]
    assert "do not rank the methods" in found and "highest" not in found
