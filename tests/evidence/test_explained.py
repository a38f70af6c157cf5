"""Which images get maps. All of them here are rows of a planted table."""

from dataclasses import fields

import numpy as np
import pandas as pd

from foveal.data.folds import Fold
from foveal.evidence.explained import explained
from foveal.evidence.inputs import StudiedModel
from foveal.heatmaps.selection import chosen_methods
from foveal.heatmaps.settings import HeatmapSettings

ROWS = np.arange(1000)
IMAGES = pd.DataFrame({"dataset": "a", "patient": ROWS, "label_group": ROWS % 2, "masks": ""})


def drawn(images=IMAGES, rated=(), **keys):
    """Return the rows of each method and control."""
    settings = HeatmapSettings(methods=["grad-cam"], **keys)
    fold = Fold(**dict.fromkeys(field.name for field in fields(Fold)) | {"test": ROWS})
    known = {"images": images, "folds": [fold], "has_network": True, "seed": 0}
    known |= {"sections": (settings,), "ratings": pd.DataFrame({"row": rated})}
    model = StudiedModel(**dict.fromkeys(field.name for field in fields(StudiedModel)) | known)
    return {one.key: set(explained(model, one.explained)) for one in chosen_methods(settings, 0)}


def test_by_default_the_maps_do_not_grow_with_the_images():
    rows = drawn()
    assert (len(rows["grad-cam"]), len(rows["untrained"])) == (200, 24)
    assert rows["untrained"] < rows["grad-cam"] == rows["center"]


def test_a_number_or_all_holds_for_every_method():
    assert {len(rows) for rows in drawn(sample=50, rated=ROWS).values()} == {50}
    assert {len(rows) for rows in drawn(sample="all").values()} == {1000}


def test_the_default_sample_keeps_scarce_masks_and_rated_images():
    images = IMAGES.assign(masks=np.where(ROWS < 40, "disc+spots", "disc"))
    rows, scarce = drawn(images, rated=[998, 999]), set(range(40))
    assert rows["grad-cam"] >= scarce | {998, 999} and len(rows["grad-cam"]) <= 242
    assert len(rows["untrained"] & scarce) == 24
