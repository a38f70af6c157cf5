"""What `foveal.explain` returns."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from PIL import Image

from foveal.errors import FovealError, suggest
from foveal.stats.arrays import Array, same_maps

_MOST_SHOWN = 8
_BY_METHOD = "color_layers", "raw", "empty", "ambiguous", "layer", "passes", "estimated_error"


@dataclass(frozen=True, eq=False, repr=False)
class Heatmaps(Mapping[str, Array]):
    """Maps by method, each a float32 array (N, H, W) in [0, 1]."""

    #: (N, 1 or 2, H, W): the color layers. A map with two counts as their maximum.
    color_layers: dict[str, Array]
    #: (N, 1 or 2, h, w): before resizing and scaling.
    raw: dict[str, Array]
    #: (N,): the map was constant, and is returned as zeros.
    empty: dict[str, Array]
    #: (N,): the map's sign is a guess. Only Eigen-CAM has such maps.
    ambiguous: dict[str, Array]
    #: The module that each method read, for the methods that read one.
    layer: dict[str, str]
    targets: Array
    #: (N, targets). A regressor has none, and gives NaN.
    probabilities: Array
    #: (N, H, W, 3) bytes: the images without their normalization.
    pictures: Array
    #: What was assumed, such as how the model's output was read: a sentence for each topic.
    assumptions: dict[str, str] = field(default_factory=dict)
    #: (N, outputs): the logits, or a regressor's values.
    outputs: Array = field(default_factory=lambda: np.empty((0, 0)))
    #: For each image, what its maps explain, such as "grade 2 or worse".
    explains: list[str] = field(default_factory=list)
    #: Of a results folder's maps: each image's name, label and prediction, and the controls' keys.
    captions: list[str] = field(default_factory=list)
    controls: frozenset[str] = frozenset()
    #: (N,), for approximations such as `score-cam-fast`: the masked passes that each map took, and
    #: the share of the exact map's top-5% pixels that it lacks at most, with 95% certainty.
    passes: dict[str, Array] = field(default_factory=dict)
    estimated_error: dict[str, Array] = field(default_factory=dict)

    def __getitem__(self, method: str) -> Array:
        if method not in self.color_layers:
            raise KeyError(f"There is no map '{method}'. {suggest(str(method), self)}")
        layers = self.color_layers[method]
        return layers[:, 0] if layers.shape[1] == 1 else layers.max(axis=1)

    def __iter__(self) -> Iterator[str]:
        return iter(self.color_layers)

    def __len__(self) -> int:
        return len(self.color_layers)

    def __repr__(self) -> str:
        return f"Heatmaps of {len(self.targets)} images: {', '.join(self)}"

    def with_maps(self, more: Mapping[str, Mapping[str, Any]], order: Sequence[str]) -> Self:
        """Add further methods' maps of the same images, each given by its attributes."""
        joined = {}
        for name in _BY_METHOD:
            found = getattr(self, name) | {key: parts.get(name) for key, parts in more.items()}
            joined[name] = {key: found[key] for key in order if found.get(key) is not None}
        return replace(self, **joined)  # type: ignore[arg-type]

    def show(
        self, images: Iterable[int] | int | None = None, *, methods: Iterable[str] | None = None
    ) -> None:
        """Show images beside their overlays: in a notebook, or else in a Matplotlib window.

        Args:
            images: Their positions. By default the first 8.
            methods: By default all, without a results folder's controls and identical maps.
        """
        from matplotlib import pyplot

        page = self._sheet(images, methods)
        figure = pyplot.figure(figsize=(page.width / 100, page.height / 100), dpi=100)
        figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[]).imshow(page)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        self._sheet(None, None).save(file := io.BytesIO(), "png")
        return file.getvalue()

    def _sheet(
        self, images: Iterable[int] | int | None, methods: Iterable[str] | None
    ) -> Image.Image:
        from foveal.render.sheet import Case, sheet  # Matplotlib is slow to import

        count = len(self.targets)
        if images is None:
            images = range(min(count, _MOST_SHOWN))
        chosen = np.ravel(list(images) if isinstance(images, Iterable) else images)
        are_numbers = len(chosen) and chosen.dtype.kind in "iu"
        if not (are_numbers and all(-count <= i < count for i in chosen)):
            raise FovealError(f"images must be positions from 0 to {count - 1}.")
        hidden = {*self.controls, *(copy for _, copy in self.identical)} if self.captions else set()
        usual = (key for key in self if key not in hidden)
        keys = [methods] if isinstance(methods, str) else list(methods or usual)
        for key in (key for key in keys if key not in self):
            raise FovealError(f"There is no map '{key}'. {suggest(str(key), self)}")
        titles = self.captions or [
            f"Image {i + 1} of {count}: {self.caption(i)}" for i in range(count)
        ]
        layers = {i: {key: self.color_layers[key][i] for key in keys} for i in chosen}
        return sheet([Case(titles[i], self.pictures[i], layers[i]) for i in chosen])

    def caption(self, i: int) -> str:
        """Say what one image's maps explain, and what the model says of that."""
        if self.captions:
            return self.captions[i]
        target = self.targets[i]
        name = self.explains[i] if self.explains else f"class {target}"
        if np.isnan(probability := self.probabilities[i, target]):
            return f"{name} (predicted: {self.outputs[i, target % self.outputs.shape[1]]:.4g})"
        return f"{name} (probability {probability:.2f})"

    @property
    def identical(self) -> list[tuple[str, str]]:
        """Return the pairs of methods that drew the same maps, and so are one piece of evidence."""
        drawn = [method for method in self if not self.empty[method].all()]
        return [(a, b) for a, b in combinations(drawn, 2) if same_maps(self[a], self[b])]
