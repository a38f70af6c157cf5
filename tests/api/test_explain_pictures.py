"""`foveal.explain` draws the same maps of pictures as of the tensors that are made from them."""

import numpy as np
import pytest
import torch
from builders import small_cnn
from PIL import Image
from torch import nn

import foveal

PICTURES = np.random.default_rng(0).integers(0, 256, (2, 16, 32, 3), np.uint8)
GRAYS = np.stack([Image.fromarray(one).convert("L") for one in PICTURES])[..., None]


@pytest.mark.parametrize(
    ("channels", "seen", "shown"),
    [("rgb", PICTURES, PICTURES), ("bgr", PICTURES[..., ::-1], PICTURES), ("gray", GRAYS, GRAYS)],
    ids=["rgb", "bgr", "gray"],
)
def test_pictures_and_prepared_arrays_give_the_same_maps_and_true_colors(channels, seen, shown):
    model = small_cnn()
    if channels == "gray":
        model[0] = nn.Conv2d(1, 8, 3, 2, 1)
    given = {"size": (16, 32), "channels": channels, "mean": 0.5, "std": 0.25}
    prepared = ((seen / 255 - 0.5) / 0.25).astype(np.float32)
    first = torch.tensor(prepared).movedim(3, 1)
    expected = foveal.explain(model, first, methods="layer-cam")
    for images in PICTURES, list(map(Image.fromarray, PICTURES)), prepared, first:
        maps = foveal.explain(model, images, methods="layer-cam", **given)
        assert maps["layer-cam"] == pytest.approx(expected["layer-cam"], abs=1e-4)
        assert (maps.pictures == shown).all()


def test_prepared_images_are_never_resized():
    with pytest.raises(foveal.FovealError, match="prepared already, at 16 x 32 pixels"):
        foveal.explain(small_cnn(), torch.zeros(1, 3, 16, 32), size=64)
