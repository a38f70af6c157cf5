"""Give any number of images to a saved graph that takes only a fixed number."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map


class InParts(nn.Module):
    #: How many images each pass must have, or 0 for any number.
    batch = 0

    def forward(self, images: Tensor) -> Any:
        return self._run(images) if self.batch in (0, len(images)) else self._in_parts(images)

    def free_batch(self, shape: Sequence[int], like: Tensor) -> bool:
        """Take any number of images from now on, if a larger batch gives what its parts give.

        Return False if it does not run on images of this shape at all.
        """
        noise = torch.rand(self.batch + 1, *shape, generator=torch.Generator().manual_seed(0))
        images, parts = (noise * torch.arange(1, self.batch + 2).view(-1, 1, 1, 1)).to(like), None
        with torch.no_grad(), suppress(RuntimeError, IndexError, ValueError):
            parts = _tensors(self._in_parts(images))
            pairs = zip(_tensors(self._run(images)), parts, strict=True)
            if all(a.reshape(b.shape).allclose(b, 1e-4, 1e-5, equal_nan=True) for a, b in pairs):
                self.batch = 0
        return parts is not None

    def _run(self, images: Tensor) -> Any:
        raise NotImplementedError

    def _in_parts(self, images: Tensor) -> Any:
        filled = torch.cat([images, *[images[-1:].detach()] * (-len(images) % self.batch)])
        parts = [self._run(part) for part in filled.split(self.batch)]

        def joined(*own: Any) -> Any:
            if not isinstance(own[0], Tensor):
                return own[0]
            return torch.stack(own).reshape(len(filled), -1)[: len(images)]

        return tree_map(joined, *parts)


def _tensors(returned: Any) -> list[Tensor]:
    return [one for one in tree_leaves(returned) if isinstance(one, Tensor)]
