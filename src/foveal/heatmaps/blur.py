"""The blurred copy that stands in for an image's removed pixels."""

import cv2
import numpy as np
import torch
from torch import Tensor

_SIGMA = 0.08


def blurred(image: Tensor) -> Tensor:
    """Return a (channels, height, width) image, blurred over 8% of its longer side."""
    sigma = _SIGMA * max(image.shape[1:])
    planes = [cv2.GaussianBlur(plane, (0, 0), sigma) for plane in image.cpu().numpy()]
    return torch.from_numpy(np.stack(planes)).to(image.device)
