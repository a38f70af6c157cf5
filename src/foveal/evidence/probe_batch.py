"""What a probe is given: a network, a few images, and their maps."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from foveal.edits.edit import Picture
from foveal.errors import FovealError, raise_all, suggest
from foveal.evidence.inputs import MapSet, StudiedModel
from foveal.evidence.removal import Fill, PixelOrder, filling
from foveal.heatmaps.controls import Brightness, Center, Edges, Random
from foveal.heatmaps.engine import Explainer
from foveal.heatmaps.method import Method
from foveal.heatmaps.result import Heatmaps
from foveal.heatmaps.runner import ModelRunner
from foveal.heatmaps.selection import ChosenMethod
from foveal.heatmaps.settings import HeatmapSettings
from foveal.models.borrow import borrowed
from foveal.models.families import adapt
from foveal.models.inputs import Normalization, as_tensor
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages
from foveal.tasks import Task


def probed_methods(
    chosen: list[ChosenMethod], skip: Sequence[str], seed: int, controls: Sequence[str] = ()
) -> list[Method]:
    """The study's methods and its `brightness` control, and then `controls` with their defaults."""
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
    network: nn.Module
    methods: list[Method]
    prepared: PreparedImages

    def explainer_for(self, network: nn.Module, task: Task | None = None) -> Explainer:
        precision = self.model.options(HeatmapSettings).precision
        return Explainer(network, self.methods, task=task or self.model.task, precision=precision)


@dataclass(frozen=True)
class AllFolds:
    """Every tested fold's network and maps, and all images of the study."""

    model: StudiedModel
    prepared: PreparedImages
    #: By the fold's name. Only one is loaded at a time.
    networks: Mapping[str, Callable[[], nn.Module]]
    maps: Sequence[MapSet]
    #: The folder that `read_originals` wrote.
    from_originals: Path

    @contextmanager
    def scorer(self, fold: str) -> Iterator[Callable[[Array], Array]]:
        """From pictures in bytes to the log-odds of every target."""
        network, precision = self.networks[fold](), self.model.options(HeatmapSettings).precision
        runner = ModelRunner(adapt(network), Normalization.of(network), precision, self.model.task)

        def log_odds(pictures: Array) -> Array:
            return runner.task.log_odds(_logits(runner, pictures)).numpy()

        with borrowed(network):
            yield log_odds


@dataclass(frozen=True)
class ProbeBatch(Bench):
    """The same with a few of the images, their targets, and the maps that the fold has stored."""

    rows: Array
    targets: Array
    stored: Sequence[MapSet] = ()

    @cached_property
    def explainer(self) -> Explainer:
        return self.explainer_for(self.network)

    @cached_property
    def images(self) -> Tensor:
        pictures = as_tensor(self.prepared.stored.pictures[self.rows], self.explainer.runner.device)
        return Normalization.of(self.network).apply(pictures)

    @cached_property
    def maps(self) -> Heatmaps:
        """Stored maps are not drawn again, if that takes more than the shared pass."""
        return self.maps_reusing([method for method in self.methods if method.has_own_passes])

    def maps_reusing(self, methods: Sequence[Method]) -> Heatmaps:
        """Every method's maps. Those of `methods` are read from the fold, if it has them all."""
        keys, wanted = [str(m.key) for m in self.methods], {method.key for method in methods}
        stored = [m for m in self.stored if m.key in wanted and np.isin(self.rows, m.rows).all()]
        rest = [m for m in self.methods if m.key not in {one.key for one in stored}]
        if not stored or not rest:
            return self.explainer.explain(self.images, self.targets)
        drawn = replace(self, methods=rest).explainer.explain(self.images, self.targets)
        return drawn.with_maps({one.key: one.parts(self.rows) for one in stored}, order=keys)

    def outputs(self, images: Tensor) -> Tensor:
        """The network's logits for these normalized images, whichever library it is from."""
        with borrowed(self.network):
            return self.explainer.runner.logits(images, fine=True)

    def pictures_to_edit(self) -> Iterator[tuple[Picture, Callable[[Array], Array]]]:
        """Yield each picture, and what gives its target's probability for edited versions."""
        stored, masks, runner = self.prepared.stored, self.prepared.masks, self.explainer.runner

        def probability(target: int, pictures: Array) -> Array:
            with borrowed(self.network):
                logits = _logits(runner, pictures)
            return runner.task.probabilities(logits).numpy()[:, target]

        for row, image, target in zip(self.rows, self.images, self.targets, strict=True):
            own = {name: masks.coverage[at] for name, at in masks.positions.get(row, {}).items()}
            lot = {"seed": self.model.seed, "checksum": zlib.crc32(image.cpu().numpy().tobytes())}
            picture = Picture(row, stored.pictures[row], stored.valid[row], own, None, **lot)
            yield picture, partial(probability, target)

    def image_probe(self, i: int, fill: Fill = "mean") -> "ImageProbe":
        target = int(self.targets[i])
        return ImageProbe(self.explainer.runner, self.images[i], target, self.model.seed, fill)


class ImageProbe:
    """Follows one target's probability as an image is changed. The model must be `borrowed`."""

    def __init__(
        self,
        runner: ModelRunner,
        image: Tensor,
        target: int | None,
        seed: int,
        fill: Fill = "mean",
        batch_size: int | None = None,
    ) -> None:
        self.batch_size = batch_size or runner.chunk((image.shape[1], image.shape[2]))
        self.runner, self.seed = runner, seed
        self.image = image.detach().to(runner.device, torch.float32)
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
        """The target's probability for `count` images, which `changed` makes a few at a time.

        Passes that need not be `fine` may run in bfloat16.
        """
        return self._of_target(self.outputs(changed, count, fine=fine))

    def outputs(
        self, changed: Callable[[slice], Tensor], count: int, *, fine: bool = True
    ) -> Tensor:
        parts = (slice(i, i + self.batch_size) for i in range(0, count, self.batch_size))
        return _finite(torch.cat([self.runner.logits(changed(part), fine=fine) for part in parts]))

    @cached_property
    def _ends(self) -> Tensor:
        """The logits of the whole image and of the blank one."""
        return _finite(self.runner.logits(torch.stack([self.image, self.blank]), fine=True))

    def _predicted(self) -> int:
        logits = self._ends
        self.runner.family.output_reader.refuse_regressor(logits[:1], lambda: logits[1])
        return int(self.runner.task.usual_targets(self.runner.task.scores(logits))[0])

    def _of_target(self, logits: Tensor) -> Array:
        task = self.runner.task
        count = task.scores(logits).shape[1]
        if not 0 <= self.target < count:
            raise FovealError(f"target must be {task.words.target} from 0 to {count - 1}.")
        return task.probabilities(logits).numpy()[:, self.target]


def _logits(runner: ModelRunner, pictures: Array) -> Tensor:
    """Return the logits for pictures with values from 0 to 255."""
    images = runner.normalization.apply(as_tensor(pictures, runner.device))
    parts = runner.chunks(len(images), (images.shape[2], images.shape[3]))
    return _finite(torch.cat([runner.logits(images[part], fine=True) for part in parts]))


def _finite(logits: Tensor) -> Tensor:
    """On the processor, in float64."""
    if not logits.isfinite().all():
        raise FovealError("The model's output is NaN or infinite. Check its weights and input.")
    return logits.cpu().double()
