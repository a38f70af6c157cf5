"""Evidence that runs the model again, on a sample of the tested images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from foveal.data.folds import Fold
from foveal.data.preprocessing import Preprocessing
from foveal.data.records import Record
from foveal.digests import derived_seed
from foveal.evidence.base import NETWORK, Evidence, Need
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.means import ComparedMethods
from foveal.heatmaps.settings import HeatmapSettings
from foveal.options import Options
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages
from foveal.store.tables import Table

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import AllFolds, Bench, ProbeBatch

#: Rows for the tables of a probe's stage. Each names its image by `row`.
ProbeRows = Iterator[tuple[Table, dict[str, object]]]
#: The controls that are always probed.
BASELINES = ("random", "center")
#: The controls that see only the image.
IMAGE_CONTROLS = ("center", "brightness", "edges", "random")


class ProbeSample(Options):
    #: Images of each data set, for the curves and sanity. 0 turns off all that runs
    #: the model again: the margin test, the twins, occlusion and the shortcut tests too.
    sample: NonNegativeInt = 24
    #: Keys of methods to leave out, such as a slow one.
    skip: tuple[str, ...] = ()


SAMPLE = Need(
    lambda model: model.options(ProbeSample).sample > 0,
    "trust.sample is 0. Raise that setting.",
)


class RunsModel(Evidence):
    """Evidence with a stage of its own, in which the network runs."""

    needs: ClassVar[tuple[Need, ...]] = (NETWORK, SAMPLE)
    #: What its stage stores.
    probe_tables: ClassVar[tuple[Table, ...]]
    #: The settings on which its stage depends.
    options: ClassVar[tuple[type[Options], ...]] = ()
    #: The controls that it draws beside the methods, whatever the study lists.
    controls: ClassVar[tuple[str, ...]] = BASELINES

    def settled(self, model: StudiedModel) -> list[object]:
        """Return the settings on which its stage depends, as they apply to this model.

        A section can join several groups of settings, and only this kind's count.
        """
        return [model.options(o).model_dump(include=set(o.model_fields)) for o in self.options]

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        """Estimate an image's forward passes, given each method's extra ones."""
        return 1


class Probing(RunsModel):
    """It has a stage for each fold, whose rows `ModelResults.probed` gives back."""

    def probe(self, batch: "ProbeBatch") -> ProbeRows:
        """Measure a few images. Import torch only from here, since the report works without."""
        raise NotImplementedError

    def rows(self, model: StudiedModel, fold: Fold) -> Array:
        """Return the fold's part of the sample, and every rated image that it tested."""
        size = model.options(ProbeSample).sample
        sample = model.sample(min(size, model.options(HeatmapSettings).explained.size or size))
        rated = np.intersect1d(fold.test, np.array(model.ratings.get("row", []), np.int64))
        return np.union1d(part_of(fold, sample, model), rated)


class Experiment(RunsModel):
    """It has one stage for a model, with the network of the first fold that is tested."""

    def conduct(self, bench: "Bench", folder: Path, show: Callable[[float], None]) -> None:
        """Write `probe_tables` and any other files. `show` is told the share that is done."""
        raise NotImplementedError

    def stage_name(self, model: str) -> str:
        return f"probes/{model}/{self.name}"


class AcrossFolds(RunsModel):
    """It has one stage for a model, which sees every fold's network and maps."""

    #: The kinds whose tables it reads. Their stages are made first.
    after: ClassVar[tuple[type[RunsModel], ...]] = ()

    def read_originals(
        self,
        model: StudiedModel,
        prepared: PreparedImages,
        records: Sequence[Record],
        steps: Preprocessing,
        folder: Path,
        reporter: Reporter,
    ) -> None:
        """Store what `measure` needs of the original files. Workers cannot read them."""

    def measure(self, folds: "AllFolds", folder: Path, show: Callable[[float], None]) -> None:
        """Write `probe_tables` and any other files. `show` is told the share that is done."""
        raise NotImplementedError


def part_of(fold: Fold, rows: Array, model: StudiedModel) -> Array:
    """Return the fold's part of the rows. Each goes to one of the folds that tested it."""
    own = []
    for row in np.intersect1d(fold.test, rows):
        testers = [one for one in model.folds if row in one.test]
        lot = derived_seed(model.seed, "probe", model.images.sha256[row])
        if testers[lot % len(testers)] is fold:
            own.append(row)
    return np.array(own, np.int64)


def probed_together(results: ModelResults, rows: pd.DataFrame) -> ComparedMethods:
    """Return the methods in a probe's rows, with the controls that only probes draw."""
    controls = {*results.compared.controls, *IMAGE_CONTROLS}
    return replace(results.compared, keys=list(rows.method.unique()), controls=controls)
