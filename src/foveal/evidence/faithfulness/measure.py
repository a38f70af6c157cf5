"""`foveal.faithfulness`: remove pixels in a map's order, and follow the prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from foveal.edits.imputation import imputed
from foveal.errors import FovealError
from foveal.evidence.curve_settings import Removal
from foveal.evidence.probe_batch import ImageProbe, ProbeBatch
from foveal.heatmaps.arguments import checked_images, checked_targets
from foveal.how_to import Door, advising
from foveal.models.adapters import as_model, for_task
from foveal.options import validated
from foveal.stats.arrays import Array, same_maps

_ROAD_NOISE = 0.01


@advising(Door.PYTHON)
def faithfulness(
    model: nn.Module,
    images: Tensor,
    maps: ArrayLike,
    *,
    target: int | ArrayLike | None = None,
    steps: int = 20,
    fill: str = "mean",
    road: Sequence[float] = (),
    seed: int = 0,
    precision: str = "auto",
    batch_size: int | None = None,
    output: str | int | None = None,
    task: str | None = None,
    returns: str | None = None,
) -> pd.DataFrame:
    """Return a row for each image, with the areas under its `deletion` and `insertion` curves.

    A faithful map has a low deletion area and a high insertion area. They mean little alone, so
    compare them with those of the controls `random` and `center`.

    Args:
        images: (N, C, H, W), normalized as the model expects.
        maps: (N, H, W). Only the order of a map's pixels matters.
        target: The class whose probability is followed. By default the predicted one.
        steps: The curves' intervals.
        fill: "mean" or "blur": what stands in for a removed pixel.
        road: Shares of pixels to impute, such as (0.2, 0.4, 0.6, 0.8), for a column `road`.
        seed: Of the order among tied pixels, and of ROAD's noise.
        precision: "auto" and "fp32" run in float32. Or "bf16".
        batch_size: How many changed images share a pass. By default what suits the device.
        output: Where the model returns several tensors, the position or key of the logits.
        task, returns: As for `explain`. For a regressor, the curves follow its output.
    """
    images = checked_images(images)
    heatmaps = np.asarray(maps.cpu() if isinstance(maps, Tensor) else maps, np.float64)
    if heatmaps.shape != (len(images), *images.shape[2:]) or not np.isfinite(heatmaps).all():
        raise FovealError(
            f"maps must be finite numbers of the shape {(len(images), *images.shape[2:])}, "
            f"and have the shape {heatmaps.shape}."
        )
    given = {"steps": steps, "fill": fill, "road": road}
    if batch_size is not None and batch_size < 1:
        raise FovealError("batch_size must be 1 or more.")
    removal, targets, rows = validated(Removal, given), checked_targets(target, len(images)), []
    network = for_task(as_model(model, output), task, returns, precision)
    with network.running():
        for i, (image, heatmap) in enumerate(zip(images, heatmaps, strict=True)):
            own = None if targets is None else int(targets[i])
            probe = ImageProbe(network, image, own, seed, removal.fill, batch_size)
            whole = {"target": probe.target, "probability": probe.whole}
            rows.append(whole | _curves(probe, heatmap, removal).areas)
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class Curves:
    """The target's probability as pixels go or come, the highest first, in equal steps."""

    deletion: Array
    insertion: Array
    road: float | None

    @property
    def areas(self) -> dict[str, float]:
        step = 1 / (len(self.deletion) - 1)
        areas = {
            name: np.trapezoid(getattr(self, name), dx=step) for name in ("deletion", "insertion")
        }
        return areas if self.road is None else areas | {"road": self.road}


def batch_curves(batch: ProbeBatch) -> Iterator[tuple[int, dict[str, Curves]]]:
    """Yield each image's row, and its curves by method.

    Methods that drew the same map share passes.

    Beside ROAD, the curves decide nothing, and so may run in bfloat16.
    """
    removal, maps = batch.model.options(Removal), batch.maps
    curves = partial(_curves, removal=removal, fine=not removal.road)
    for i, row in enumerate(batch.rows):
        found: dict[str, Curves] = {}
        with batch.network.running():
            probe = batch.image_probe(i, removal.fill)
            for key in maps:
                twin = next((k for k in found if same_maps(maps[k][i], maps[key][i])), None)
                found[key] = found[twin] if twin else curves(probe, maps[key][i])
        yield row, found


def _curves(probe: ImageProbe, heatmap: Array, removal: Removal, *, fine: bool = True) -> Curves:
    places, steps = probe.order.ranks(heatmap), removal.steps
    cuts = (torch.arange(1, steps, device=places.device) * places.numel() // steps).repeat(2)
    inserting = torch.arange(len(cuts), device=places.device) >= steps - 1

    def changed(part: slice) -> Tensor:
        gone = (places < cuts[part, None, None, None]) ^ inserting[part, None, None, None]
        return torch.where(gone, probe.blank, probe.image)

    deleted, inserted = np.split(probe.follow(changed, len(cuts), fine=fine), 2)
    return Curves(
        np.r_[probe.whole, deleted, probe.emptied],
        np.r_[probe.emptied, inserted, probe.whole],
        _road(probe, places.cpu().numpy(), removal) if removal.road else None,
    )


def _road(probe: ImageProbe, places: Array, removal: Removal) -> float:
    """Return half the gap between removing the lowest pixels and removing the highest."""
    rng, pixels = np.random.default_rng(probe.seed), probe.image.cpu().numpy()
    counts = np.clip(np.round(np.array(removal.road) * places.size), 1, places.size - 1)
    masks = [order < count for order in (places.size - 1 - places, places) for count in counts]

    def changed(part: slice) -> Tensor:
        noisy = [
            imputed(pixels, mask)
            + _ROAD_NOISE * mask * rng.standard_normal(pixels.shape, np.float32)
            for mask in masks[part]
        ]
        return torch.from_numpy(np.stack(noisy)).to(probe.image)

    lowest, highest = np.split(probe.follow(changed, len(masks)), 2)
    return float((lowest - highest).mean() / 2)
