"""Places on the images, and the frames that grids of them fill.

A place is the complex number x + iy, where both run from -1 to 1 between the image's edges. The
batch's images lie side by side, `APART` from each other, so a place also tells its image.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

APART = 1024
#: A frame is fitted to this many cells along each side.
_SAMPLED = 24
#: A cell may lie this far from its frame's place for it, in cells. Rounding indices moves it so.
_STRAY = 0.75


@dataclass(frozen=True)
class Frames:
    """For each row of a tensor, the place of its grid: center + u x across + v x down.

    u and v run from -1 to 1 between the grid's edges. That holds any crop, pad, resize, mirroring
    and rotation. A row that shows no image has NaN.
    """

    center: Tensor
    across: Tensor
    down: Tensor

    @classmethod
    def of_images(cls, count: int) -> Self:
        ones = torch.ones(count, dtype=torch.complex128)
        return cls(APART * torch.arange(count) * ones, ones, 1j * ones)

    @classmethod
    def fitted(cls, places: Tensor) -> Self | None:
        """Return the frames of (rows, height, width) places, or None if they fill no frame."""
        height, width = places.shape[1:]
        rows, columns = (
            torch.linspace(0, side - 1, min(side, _SAMPLED)).round().long()
            for side in (height, width)
        )
        sample = places[:, rows[:, None], columns].flatten(1)
        v, u = torch.meshgrid(centers(height)[rows], centers(width)[columns], indexing="ij")
        terms = torch.stack([torch.ones_like(u), u, v], dim=2).view(-1, 3)
        known = ~sample.isnan()
        terms, sample = (terms * known[..., None]).to(sample.dtype), sample.where(known, 0)
        solution = torch.linalg.pinv(terms.mT @ terms, rtol=1e-9) @ (terms.mT @ sample[..., None])
        center, across, down = solution[..., 0].unbind(dim=1)
        cell = 2 * torch.maximum(across.abs() / width, down.abs() / height)
        strays = ((terms @ solution)[..., 0] - sample).abs().amax(dim=1) > _STRAY * cell + 1e-6
        if strays.any() or torch.maximum(across.abs(), down.abs()).max() > APART / 8:
            return None
        # A single line of cells stands for the whole of the other side.
        across = torch.ones_like(across) if width == 1 else across
        down = 1j * torch.ones_like(down) if height == 1 else down
        return cls(center.where(known.any(dim=1), torch.nan), across, down)

    def at(self, u: Tensor, v: Tensor) -> Tensor:
        """Return the places of points of each grid. u and v broadcast to (rows, height, width)."""
        center, across, down = (x[:, None, None] for x in (self.center, self.across, self.down))
        return center + across * u + down * v

    def cells(self, height: int, width: int) -> Tensor:
        """Return the places of a grid of this size that fills each frame."""
        return self.at(centers(width), centers(height)[:, None])

    def points(self, places: Tensor) -> Tensor:
        """Undo `at`: return (rows, height, width, 2) values of u and v."""
        across, down, area = (x[:, None, None] for x in (self.across, self.down, self.area))
        offset = places - self.center[:, None, None]
        u, v = (offset.conj() * down).imag / area, (across.conj() * offset).imag / area
        return torch.stack([u, v], dim=3)

    @property
    def area(self) -> Tensor:
        """Return each frame's share of its image, which is negative if the frame is mirrored."""
        return (self.across.conj() * self.down).imag

    @property
    def images(self) -> Tensor:
        """Return the number of the image that each row shows, or -1."""
        return (self.center.real / APART).round().nan_to_num(-1).long()


def centers(cells: int) -> Tensor:
    return (2 * torch.arange(cells, dtype=torch.float64) + 1) / cells - 1
