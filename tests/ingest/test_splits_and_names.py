"""A column of splits is used under any heading, and no patient becomes a structure."""

import pandas as pd
import pytest
from PIL import Image

from foveal import FovealError
from foveal.ingest.sources import list_source


def listed(root, table, heading, cells):
    for number in range(len(cells)):
        (root / f"{number}.png").write_text(str(number))
    rows = {"image": [f"{n}.png" for n in range(len(cells))], "label": "a", heading: cells}
    pd.DataFrame(rows).to_csv(root / table, index=False)
    listing = list_source(root, dataset="d")
    if listing.problems:
        raise FovealError(" ".join(listing.problems))
    return [record.split for record in sorted(listing.records, key=lambda one: one.image)]


@pytest.mark.parametrize("table", ["manifest.csv", "labels.csv"])
@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Set", ["train", "holdout"]),
        ("Set", ["Training set", "Test set"]),
        ("Dataset", ["train", "test"]),
    ],
)
def test_splits_are_read_under_other_headings_and_names(tmp_path, table, heading, cells):
    assert listed(tmp_path, table, heading, cells) == ["train", "test"]


@pytest.mark.parametrize("table", ["manifest.csv", "labels.csv"])
def test_one_odd_cell_does_not_hide_the_splits(tmp_path, table):
    with pytest.raises(FovealError, match="is 'excluded'"):
        listed(tmp_path, table, "Set", ["train", "test", "excluded"])
    assert listed(tmp_path, table, "Set", ["train", "test", ""]) == ["train", "test", ""]


def test_masks_in_patients_folders_are_not_taken_for_structures(tmp_path):
    for number, letter in enumerate("bcdfghjk"):
        for folder in "images", f"masks/{letter}oakes":
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), 255).save(tmp_path / folder / f"IMG{number}.png")
    assert "may rather be patients" in " ".join(list_source(tmp_path, dataset="d").problems)
