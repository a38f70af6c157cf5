"""What a probe is given: a network, a few images, and their maps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foveal.errors import FovealError, raise_all, suggest
from foveal.evidence.inputs import MapSet, ModelResults, StudiedModel
from foveal.evidence.removal import Fill, PixelOrder, filling
from foveal.heatmaps.controls import Brightness, Center, Control, Edges, Random
from foveal.heatmaps.engine import Explainer, drawn_alone
from foveal.heatmaps.method import Method
from foveal.heatmaps.result import Heatmaps
from foveal.heatmaps.selection import ChosenMethod
from foveal.models.model import Model, finite
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages
from foveal.store.tables import Tables


def probed_methods(
    chosen: list[ChosenMethod], skip: Sequence[str], seed: int, controls: Sequence[str] = ()
) -> list[Method]:
    """Return the study's methods and its `brightness` control, and then the `controls`."""
    keys = [one.key for one in chosen]
    raise_all([f"trust.skip names '{k}'. {suggest(k, keys)}" for k in skip if k not in keys])
    if taken := [one.key for one in chosen if one.key in controls and not one.is_control]:
        raise FovealError(f"'{taken[0]}' is the name of a control. Give the method another key.")
    own = [Center(), Brightness(), Edges(), Random(seed=seed)]
    kept = [c for c in chosen if not c.is_control or c.key == "brightness"]
    return [
        *(one.method for one in kept if one.key not in (*skip, *controls)),
        *(replace(control, key=control.name) for control in own if control.name in controls),
    ]


@dataclass(frozen=True)
class Bench:
    """A trained network, the methods to test on it, and all images of the study."""

    model: StudiedModel
    network: Model
    methods: list[Method]
    prepared: PreparedImages


@dataclass(frozen=True)
class AllFolds:
    """Every tested fold's network and maps, and all images of the study."""

    model: StudiedModel
    prepared: PreparedImages
    #: By the fold's name. Only one is loaded at a time.
    networks: Mapping[str, Callable[[], Model]]
    maps: Sequence[MapSet]
    #: The folder that `read_originals` wrote.
    from_originals: Path
    methods: list[Method]
    #: The predictions and the maps, fold by fold.
    results: ModelResults
    #: The tables of the kinds of evidence that this one comes `after`.
    earlier: Tables


@dataclass(frozen=True)
class ProbeBatch(Bench):
    """The same with a few of the images, their targets, and the maps that the fold has stored."""

    rows: Array
    targets: Array
    stored: Sequence[MapSet] = ()

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.network, self.methods)

    @cached_property
    def images(self) -> Tensor:
        return self.network.images(self.prepared.stored.pictures[self.rows])

    @cached_property
    def maps(self) -> Heatmaps:
        """Return every method's maps. The model runs only for those that are not stored."""
        keys = [str(method.key) for method in self.methods]
        own = {method.key for method in self.methods if not isinstance(method, Control)}
        stored = [m for m in self.stored if m.key in own and np.isin(self.rows, m.rows).all()]
        rest = [m for m in self.methods if m.key not in {one.key for one in stored}]
        parts = {one.key: one.parts(self.rows) for one in stored}
        if any(method.needs or not isinstance(method, Control) for method in rest):
            drawn = Explainer(self.network, rest).explain(self.images, self.targets)
            return drawn.with_maps(parts, order=keys)
        parts |= {str(one.key): drawn_alone(one, self.network, self.images) for one in rest}
        unknown = np.full((len(self.rows), 0), np.nan)
        pictures = self.prepared.stored.pictures[self.rows]
        return Heatmaps({}, {}, {}, {}, {}, self.targets, unknown, pictures).with_maps(parts, keys)

    def outputs(self, images: Tensor) -> Tensor:
        """Return the network's logits for these normalized images."""
        return self.network.quick_logits(images, fine=True)

    def image_probe(self, i: int, fill: Fill = "mean") -> "ImageProbe":
        target = int(self.targets[i])
        return ImageProbe(self.network, self.images[i], target, self.model.seed, fill)


class ImageProbe:
    """Follows one target's probability as an image is changed."""

    def __init__(
        self,
        network: Model,
        image: Tensor,
        target: int | None,
        seed: int,
        fill: Fill = "mean",
        batch_size: int | None = None,
    ) -> None:
        self.batch_size = batch_size or network.chunk(image.shape[1:])
        self.network, self.seed = network, seed
        self.image = image.detach().to(network.device, torch.float32)
        self.blank = filling(self.image, fill)
        self.target = self._predicted() if target is None else target

    @property
    def whole(self) -> float:
        return float(self._of_target(self._ends)[0])

    @property
    def emptied(self) -> float:
        return float(self._of_target(self._ends)[1])

    @cached_property
    def order(self) -> PixelOrder:
        return PixelOrder(self.image, self.seed)

    def follow(self, changed: Callable[[slice], Tensor], count: int, *, fine: bool = True) -> Array:
        """Return the target's probability for `count` images, which `changed` makes in parts.

        Passes that need not be `fine` may run in bfloat16.
        """
        return self._of_target(self.outputs(changed, count, fine=fine))

    def outputs(
        self, changed: Callable[[slice], Tensor], count: int, *, fine: bool = True
    ) -> Tensor:
        parts = (slice(i, i + self.batch_size) for i in range(0, count, self.batch_size))
        with self.network.running():
            logits = torch.cat([self.network.quick_logits(changed(p), fine=fine) for p in parts])
        return finite(logits).cpu().double()

    @cached_property
    def _ends(self) -> Tensor:
        """Return the logits of the whole image and of the blank one."""
        both = torch.stack([self.image, self.blank])
        return finite(self.network.quick_logits(both, fine=True)).cpu().double()

    def _predicted(self) -> int:
        self.network.refuse_regressor(self._ends[:1], self.blank)
        return int(self.network.targets_for(self._ends, None)[0])

    def _of_target(self, logits: Tensor) -> Array:
        self.network.targets_for(logits, torch.full((1,), self.target))  # to refuse a wrong one
        return self.network.task.probabilities(logits).numpy()[:, self.target]
