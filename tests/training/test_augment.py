import numpy as np
import pytest
import torch
from builders import disc

from foveal.training.augment import _grid, augment
from foveal.training.recipe import Augmentation


@pytest.mark.parametrize("shape", [(48, 48), (48, 128), (128, 48)])
def test_a_rotation_keeps_a_spot_round_and_as_far_from_the_center(shape):
    center = (np.array(shape) - 1) / 2
    spot = torch.tensor(disc(128, center[0], center[1] + 14, 5)[: shape[0], : shape[1]]).float()
    torch.manual_seed(0)
    turned = augment(spot.expand(8, 3, *shape), Augmentation(rotation=90))
    places = [np.argwhere(picture[0].numpy() > 0.5) for picture in turned]
    assert np.ptp([pixels[:, 0].mean() for pixels in places]) > 10
    for pixels in places:
        assert np.linalg.norm(pixels.mean(axis=0) - center) == pytest.approx(14, abs=0.5)
        assert np.linalg.eigvalsh(np.cov(pixels.T)) == pytest.approx([6.3, 6.3], rel=0.2)


def test_the_sampling_grid_is_torchs():
    matrix = torch.randn(4, 2, 3, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.affine_grid(matrix, [4, 3, 9, 14], align_corners=False)
    torch.testing.assert_close(_grid(matrix, 9, 14), expected)
