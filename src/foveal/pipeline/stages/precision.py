"""The stage that settles in which precision a fold's network scores changed pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from foveal.models.model import Model
from foveal.models.rounding import CHECKED, MOST_ERROR, MOST_SHARE, Rounding, rounding_of
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.models import ModelStage
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.columns import number
from foveal.store.tables import Table

ROUNDING = Table(
    "rounding",
    "fold on which bfloat16 was tried",
    number("error", "log-odds", "How far it moved an edit's effect, as a root mean square"),
    number("share", "standard deviations", "The same, over the spread of the pictures' log-odds"),
)
#: The networks that were used last stay ready, while their weights take fewer bytes than this.
_MOST_KEPT = 150e6
_ready: dict[tuple[Path, str, str], tuple[Model, float]] = {}


class PrecisionStage(Stage):
    """Its verdict is stored, so that it holds for every later stage, run and worker."""

    on_workers = True

    def __init__(self, model: ModelStage) -> None:
        super().__init__(model.folder, f"probes/{model.place}/precision", model)
        self.model, self.plan = model, model.plan

    def inputs(self) -> Mapping[str, Sequence[object]]:
        if not self.plan.has_network:
            return {}
        how = self.plan.settings.heatmaps.precision, self.plan.task.stored()
        return {self.name: (self.model.identity, identities(self.plan.images.loc[self._rows]), how)}

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        if found := rounding_of(self._plain(), self.model.prepared.stored.pictures[self._rows]):
            ROUNDING.write([asdict(found)], draft)

    @property
    def rounding(self) -> Rounding | None:
        """Return what the check found, if bfloat16 was tried."""
        if self.outdated() or not (self.path / str(ROUNDING)).exists():
            return None
        return Rounding(*ROUNDING.read(self.path).iloc[0])

    @property
    def rounds(self) -> bool:
        return bool((found := self.rounding) and found.is_harmless)

    def network(self) -> Model:
        """Return the network for evidence. All stages share it, and the scores that it has seen."""
        plain = self._plain()
        if not self.rounds:
            return plain
        first = self.model.prepared.stored.pictures[self._rows[:1]]
        return plain.rounding(plain.images(first)) or plain

    def _plain(self) -> Model:
        key = self.path, self.digests.get(self.name, ""), self.folder.scratch.name
        if key not in _ready:
            network = self.model.network()
            size = sum(getattr(weight, "nbytes", 0) for weight in network.weights().values())
            _ready[key] = network, size or _MOST_KEPT  # another runtime does not tell
        _ready[key] = _ready.pop(key)
        while len(_ready) > 1 and sum(size for _, size in _ready.values()) > _MOST_KEPT:
            del _ready[next(iter(_ready))]
        return _ready[key][0]

    @property
    def _rows(self) -> Array:
        """Return a few of the fold's test images, spread evenly over the labels."""
        images = self.plan.images.loc[self.model.fold.test].sort_values(["label", "sha256"])
        return images.index.to_numpy()[
            np.unique(np.linspace(0, len(images) - 1, CHECKED, dtype=int))
        ]


def forget_networks() -> None:
    _ready.clear()


def precision_sentence(stages: Sequence[PrecisionStage]) -> str:
    """Say how these folds scored changed pictures, unless bfloat16 was tried on none."""
    if not (tried := [found for stage in stages if (found := stage.rounding)]):
        return ""
    passed = [found for found in tried if found.is_harmless]
    used = "bfloat16 mixed precision" if passed else "float32"
    if 0 < len(passed) < len(stages):
        used += f" in {len(passed)} of {len(stages)} folds, and in float32 in the others"
    error, share = (max(asdict(one)[key] for one in passed or tried) for key in ("error", "share"))
    return (
        f"Changed pictures were scored in {used}. On {CHECKED} test images, bfloat16 moved the "
        f"effect of an edit by {error:.3f} in log-odds, or {share:.1%} of the scores' standard "
        f"deviation. The limits are {MOST_ERROR} and {MOST_SHARE:.0%}."
    )
