"""Check the images and the targets that a caller gives."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from foveal.errors import FovealError
from foveal.models.failures import ONE_INPUT


def checked_images(images: Tensor) -> Tensor:
    try:
        images = torch.as_tensor(images)
    except (TypeError, ValueError, RuntimeError):
        raise FovealError(
            f"images must be one tensor, not a {type(images).__name__}. Join single images with "
            f"torch.stack. If the model needs more inputs: {ONE_INPUT}"
        ) from None
    if images.ndim != 4 or images.numel() == 0 or not images.is_floating_point():
        raise FovealError(
            "images must be floating-point numbers of the shape (N, channels, height, width), "
            f"not {images.dtype} of the shape {tuple(images.shape)}. For one, use image[None]."
        )
    has_colors_last = images.shape[3] in (1, 3) and images.shape[1] > 4  # as Keras has them
    return images.movedim(3, 1).contiguous() if has_colors_last else images


def checked_targets(target: int | ArrayLike | None, count: int) -> Tensor | None:
    if target is None:
        return None
    values = np.asarray(target.cpu() if isinstance(target, Tensor) else target)
    if values.dtype.kind not in "iub" or values.shape not in ((), (1,), (count,)):
        raise FovealError(f"target must be a class's number, or one for each of {count} images.")
    return torch.tensor(np.broadcast_to(values, count).astype(np.int64))
