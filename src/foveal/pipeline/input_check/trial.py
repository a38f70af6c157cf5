"""Run a model on a sample of images, which are prepared in the assumed way and in others."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from foveal.data.decoded import Decoded
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.models.inputs import InputSpec
from foveal.models.memory import ShrinkingBatch
from foveal.models.model import Model, finite
from foveal.pipeline.input_check.labels import Fit, fit_of
from foveal.progress import Reporter
from foveal.stats.arrays import Array

#: How many images are tried first.
FIRST = 32
#: So many standard errors make a gain in a sample sure, although several rivals are tried.
SURE = 3
_AT_ONCE = 8


class Trial:
    """The images come in a fixed order, so that a larger sample only adds to a smaller one."""

    def __init__(self, model: Model, records: Sequence[Record], labels: Sequence[str]) -> None:
        """The kinds of label take turns, and images without one come last."""
        images = pd.DataFrame({"record": records, "label": labels or ""})
        images = images.iloc[np.argsort([fingerprint(one.image) for one in records], kind="stable")]
        turns = images.groupby(model.purpose.label_groups(images.label)).cumcount()
        images = images.iloc[np.lexsort([turns, images.label == ""])].reset_index(drop=True)
        self.model, self._records = model, list(images.record)
        self.count = len(records)
        self.labels = images.label[images.label != ""]
        self._logits: dict[str, list[list[float]]] = {}
        self._last: tuple[object, Array] = None, np.empty(0)

    def pictures(self, steps: Preprocessing, start: int, stop: int) -> Array:
        """Return these images' pictures. The last are kept, since normalizations share them."""
        if self._last[0] != (wanted := (steps, start, stop)):
            some = self._records[start:stop]
            made = read_all(Reporter(), "", some, lambda i: Decoded(some[i]).prepared(steps)[0])
            self._last = wanted, np.stack(list(made))
        return self._last[1]

    def has_color(self, count: int) -> bool:
        """Say whether red and blue differ anywhere in the first labeled images' pictures."""
        if not (count := len(self.labels[:count])):
            return False
        pictures = self.pictures(self.model.spec.steps, 0, count)
        return not np.array_equal(pictures[..., 0], pictures[..., -1])

    def fit(self, spec: InputSpec, count: int) -> Fit | None:
        """Return how well the first images' labels are met. None if they cannot tell."""
        if (labels := self.labels[:count]).nunique() < 2:
            return None
        logits = self._logits_of(spec, len(labels))  # first, since a pass tells what they are
        return fit_of(self.model.task, logits, labels)

    def rival_fit(self, spec: InputSpec, count: int) -> Fit | None:
        """Return the same, and also None if the model fails on such an input."""
        with suppress(FovealError):
            return self.fit(spec, count)
        return None

    def _logits_of(self, spec: InputSpec, count: int) -> Tensor:
        made = self._logits.setdefault(repr((spec.steps, spec.normalization)), [])
        more = self.pictures(spec.steps, len(made), count) if len(made) < count else np.empty(0)

        def run(part: slice) -> list[list[float]]:
            return finite(self.model.logits(spec.images(more[part], self.model.device))).tolist()

        with self.model.running():
            made += (row for part in ShrinkingBatch(_AT_ONCE).run(run, len(more)) for row in part)
        return torch.tensor(made[:count], dtype=torch.float64)
