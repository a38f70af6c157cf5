"""A map from a model's scores alone, in a fixed number of passes."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from foveal.data.geometry import scaled_to
from foveal.heatmaps.blur import blurred
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method
from foveal.models.model import finite

#: The share of the masks that survey the whole image, and the rounds that share the rest.
_SURVEY, _ROUNDS = 0.4, 5
#: The share of the image that a later mask keeps.
_KEPT = 0.25
#: Neighboring cells are expected to be alike over these distances, in cells.
_REACHES = (0.8, 2.0)
#: A network is no sum over cells, so the fit may miss each answer by about this share.
_MISFIT = 0.2
#: How much more the fit expects of a cell in which it has already found something.
_SHARPENING = 0.6
#: Beside a trough, the fit leaves ripples of up to this share of its depth.
_RIPPLE = 0.2


@dataclass(frozen=True, kw_only=True)
class MaskSearch(Method):
    """Search with masks for the places that carry the answer, in at most `budget` passes.

    Each mask m costs two passes: one on the image blurred outside it, and one blurred inside it.
    log_odds(only m) - log_odds(all but m) = sum_cell (2 m(cell) - 1) L(cell)

    L is the fit of these equations by a Gaussian process, on a grid with `cells` along the longer
    side. The first masks are the coarsest cosines. Each later one keeps the top quarter of a map
    that the answers so far make plausible (Thompson sampling), so the passes go where they matter.

    A model may take any blur for the target. If the first masks show that, the search starts again
    with the image's darkest color in place of the blur. The map is empty if that also speaks for
    the target more than the image does, or if no mask changes the answer.
    """

    name: ClassVar[str] = "mask-search"

    budget: Annotated[int, Field(ge=8, le=2000)] = 56
    cells: Annotated[int, Field(ge=2, le=48)] = 14

    def passes(self, seen: Capture) -> int:
        return self.budget // 2 * 2

    def __call__(self, seen: Capture) -> Tensor:
        grid = scaled_to(seen.size, min(self.cells, max(seen.size)))
        blanks = torch.stack([blurred(image) for image in seen.images])
        masks, answers = _survey(seen, blanks, grid, self.budget // 2)
        left = self.budget // 2 - masks.shape[1]
        is_against = _Fit(grid, masks, answers).is_against
        maps = torch.zeros(len(masks), masks.shape[2], dtype=torch.float64)
        if (rows := ~is_against).any():
            fit = _Fit(grid, masks[rows], answers[rows])
            maps[rows] = _search(_only(seen, rows), blanks[rows], fit, left)
        if is_against.any():
            # Darkness, unlike gray, leaves the black round a retina as it is.
            own = _only(seen, is_against)
            blanks = own.images.amin(dim=(2, 3), keepdim=True)
            masks, answers = _survey(own, blanks, grid, left)
            maps[is_against] = _search(
                own, blanks, _Fit(grid, masks, answers), left - masks.shape[1]
            )
        return maps.unflatten(1, grid).float().to(seen.images.device)


def _only(seen: Capture, rows: Tensor) -> Capture:
    return replace(seen, images=seen.images[rows], targets=seen.targets[rows])


def _survey(
    seen: Capture, blanks: Tensor, grid: tuple[int, int], count: int
) -> tuple[Tensor, Tensor]:
    """Return the first of `count` masks, as (images, masks, cells), and their answers."""
    masks = _cosines(grid, math.ceil(_SURVEY * count)).expand(len(blanks), -1, -1)
    return masks, _answers(seen, blanks, masks.unflatten(2, grid))


def _search(seen: Capture, blanks: Tensor, fit: "_Fit", count: int) -> Tensor:
    """Return the maps after `count` further masks, each chosen from the answers before it."""
    # The same draws for every image, so that a map depends on nothing but the answers.
    draws = torch.Generator().manual_seed(0)
    for part in torch.arange(count).tensor_split(_ROUNDS):
        if len(part):
            masks = _tops(fit.plausible(len(part), draws))
            fit.add(masks, _answers(seen, blanks, masks.unflatten(2, fit.grid)))
    return fit.maps * ~fit.is_against[:, None]


def _answers(seen: Capture, blanks: Tensor, masks: Tensor) -> Tensor:
    """Return (images, masks): the target's log-odds with only a mask, less that without it."""
    both = torch.stack([masks, 1 - masks], dim=2).flatten(1, 2).float().to(blanks.device)
    count, parts = both.shape[1], []
    # Several images share a pass only where it holds all their masks, which keeps the order.
    together = max(1, seen.model.chunk(seen.size) // count)
    for start, part in product(range(0, len(both), together), seen.model.chunks(count, seen.size)):
        own = slice(start, start + together)
        kept = functional.interpolate(both[own, part], seen.size, mode="bilinear")[:, :, None]
        changed = blanks[own, None].lerp(seen.images[own, None], kept)
        parts.append(seen.model.quick_logits(changed.flatten(0, 1), fine=True))
    logits = finite(torch.cat(parts)).cpu().double()
    targets = seen.targets.cpu().repeat_interleave(count)
    odds = seen.model.task.log_odds(logits).gather(1, targets[:, None])
    with_only, without = odds.view(len(masks), -1, 2).unbind(dim=2)
    answers = with_only - without
    # Scaled from 0 to 1, rounding errors would look like a map.
    rounding = 1e-5 * logits.reshape(len(masks), -1).abs().amax(dim=1, keepdim=True)
    return answers * (answers.abs().amax(dim=1, keepdim=True) > rounding)


class _Fit:
    """What the answers so far say of each image's map. Cells are flat, and in float64."""

    def __init__(self, grid: tuple[int, int], masks: Tensor, answers: Tensor) -> None:
        self.grid = grid
        self._prior, self._root = _prior(grid)
        self.maps = torch.zeros(len(masks), len(self._prior), dtype=torch.float64)
        self._spread = torch.ones_like(self.maps)[:, None]
        self._signs, self._answers = self._spread[:, :0], self.maps[:, :0, None]
        self.add(masks, answers)

    @property
    def is_against(self) -> Tensor:
        """Say for each image whether all that it shows, but for ripples, is against the target."""
        low, high = self.maps.aminmax(dim=1)
        return high < -_RIPPLE * low

    def add(self, masks: Tensor, answers: Tensor) -> None:
        signs = self._signs = torch.cat([self._signs, 2 * masks - 1], dim=1)
        self._answers = torch.cat([self._answers, answers[..., None]], dim=1)
        # A network also answers to how much is blurred. Masks of one area share that offset.
        areas = signs.mean(dim=2, keepdim=True)
        offsets = torch.exp(-((areas - areas.mT) ** 2) / 0.18)
        for _ in range(3):
            with_cells = (signs * self._spread) @ self._prior * self._spread
            with_answers = with_cells @ signs.mT
            usual = with_answers.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None]
            self._misfit = _MISFIT * usual.sqrt()
            with_answers += usual * (offsets + _MISFIT**2 * torch.eye(signs.shape[1]))
            self._inverse = torch.linalg.inv(with_answers)
            self._gain = self._inverse @ with_cells
            self.maps = (self._answers.mT @ self._gain)[:, 0]
            found = self.maps.abs() / self.maps.abs().amax(dim=1, keepdim=True).clamp(min=1e-30)
            self._spread = (1 - _SHARPENING + _SHARPENING * found)[:, None]

    def plausible(self, count: int, draws: torch.Generator) -> Tensor:
        """Return (images, count, cells): maps drawn from among those that fit the answers."""
        asked, cells = self._signs.shape[1:]
        noise = torch.randn(count, cells + asked, generator=draws).double()
        maps = noise[:, :cells] @ self._root.T * self._spread
        maps -= (maps @ self._signs.mT + self._misfit * noise[:, cells:]) @ self._gain
        size = (self._answers.mT @ self._inverse @ self._answers / asked).sqrt()
        return self.maps[:, None] + torch.where(size > 0, size, 1) * maps


@lru_cache(maxsize=1)
def _prior(grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return the covariance of the cells before any answer, and its Cholesky factor."""
    places = torch.cartesian_prod(*map(torch.arange, grid)).double()
    squares = torch.cdist(places, places) ** 2
    alike = torch.stack([torch.exp(-squares / (2 * reach**2)) for reach in _REACHES]).mean(dim=0)
    prior = alike + 1e-3 * torch.eye(len(places))
    return prior, torch.linalg.cholesky(prior)


def _cosines(grid: tuple[int, int], count: int) -> Tensor:
    """Return the coarsest cosines as masks, the whole image first. They favor no place."""
    rows, columns = grid
    waves = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    fineness = (waves[:, 0] * columns) ** 2 + (waves[:, 1] * rows) ** 2
    down, across = (
        torch.cos(math.pi * wave[:, None] * (torch.arange(side).double() + 0.5) / side)
        for wave, side in zip(waves[fineness.argsort(stable=True)[:count]].T, grid, strict=True)
    )
    return (20 * down[:, :, None] * across[:, None]).flatten(1).sigmoid()


def _tops(maps: Tensor) -> Tensor:
    """Return masks of the maps' tops. Their edges are soft, so that rounding changes no mask."""
    above = maps - maps.quantile(1 - _KEPT, dim=2, keepdim=True)
    return (10 * above / maps.std(dim=2, keepdim=True)).sigmoid()
