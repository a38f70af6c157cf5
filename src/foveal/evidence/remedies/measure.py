"""Paired differences between a plain model and its remedied one, in one data set."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
import pandas as pd

from foveal.data.preprocessing import Preprocessing
from foveal.evidence.anatomy.tables import ALIGNMENT_IMAGES
from foveal.evidence.focus.measure import FOCUS_IMAGES
from foveal.evidence.inputs import Evaluation, ModelResults
from foveal.evidence.mask_source import overall
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.occlusion.tables import falls
from foveal.evidence.performance.by_task import MAIN_METRICS
from foveal.evidence.performance.paired import between_models
from foveal.evidence.shortcuts.estimates import swap_interval
from foveal.evidence.shortcuts.tables import CUES, LEVELS, SHORTCUTS, SWAPPED, box_in, is_place
from foveal.stats.bootstrap import bootstrap_means
from foveal.store.tables import Tables
from foveal.tasks.labels import ALL_CLASSES

Row = dict[str, object]
_FRAMING = "resize", "resize_to", "crop", "crop_to_field"
_COMPARED = "auroc", "accuracy", "balanced_accuracy", "kappa_quadratic", "correlation", "mae"


@dataclass(frozen=True)
class BeforeAndAfter:
    plain: ModelResults
    remedied: ModelResults
    evaluation: Evaluation
    tables: Tables
    #: How many pairs of models the study has.
    pairs: int = 1

    @property
    def _both(self) -> tuple[ModelResults, ModelResults]:
        return self.plain, self.remedied

    def rows(self) -> Iterator[Row]:
        usual = {"about": "", "method": "", "trained_for": False}
        parts = self._accuracy(), self._reliance(), self._columns(), self._maps(), self._occlusion()
        return (usual | row for part in parts for row in part)

    def _accuracy(self) -> Iterator[Row]:
        first, second = (self.evaluation.of(one.labeled) for one in self._both)
        first = first[first.index.isin(second.index)]
        second = second[second.index.isin(first.index)]
        if first.empty:
            return
        task = self.remedied.model.task
        metrics = [(ALL_CLASSES, name) for name in MAIN_METRICS[task.kind] if name in _COMPARED]
        for row in between_models(first, second, task, metrics, pairs=self.pairs).itertuples():
            numbers = row.before, row.after, row.difference, row.low, row.high
            yield {"measure": row.metric} | _cells(*numbers, first.patient.nunique())

    def _reliance(self) -> Iterator[Row]:
        """Only swaps with the same donors are paired. A place is the same, or is gone."""
        swaps = [one.across_folds(SWAPPED, self.evaluation) for one in self._both]
        cues = [one.across_folds(CUES, self.evaluation) for one in self._both]
        images = self.remedied.model.images
        for cue in cues[0].itertuples() if len(cues[1]) else ():
            alike = cues[1].box == cue.box if is_place(cue.cue) else cues[1].cue == cue.cue
            own = swaps[0][swaps[0].cue == cue.cue], swaps[1][swaps[1].cue.isin(cues[1].cue[alike])]
            changes = [one.assign(change=one.with_same - one.with_other) for one in own]
            if cue.box and changes[1].empty and self._has_removed(*box_in(cue.box)):
                changes[1] = changes[0].assign(change=0.0)
            pairs = changes[0].merge(changes[1], on=["row", "same", "other", "side"])
            if len(pairs):
                interval, each = swap_interval(pairs, images), pairs[["change_x", "change_y"]]
                before, after = (interval(values)[0] for values in each.to_numpy().T)
                change = interval((pairs.change_y - pairs.change_x).to_numpy())
                count = images.group[pairs.row].nunique()
                cells = _cells(before, after, *change, count)
                yield {"measure": "reliance", "about": cue.cue} | cells

    def _has_removed(self, left: float, top: float, right: float, bottom: float) -> bool:
        """Tell whether the remedied model sees nothing of this place, so that no swap moves it."""
        before, after = (one.model.options(Preprocessing) for one in self._both)
        if any(getattr(before, key) != getattr(after, key) for key in _FRAMING):
            x, y, width, height = after.crop.kept
            gaps = x - right, y - bottom, left - x - width, top - y - height
            return before.fills_input and not after.crop_to_field and max(gaps) >= 0
        (rows, columns), pictures = after.shape, self.remedied.prepared.stored.pictures
        place = np.s_[
            floor(top * rows) : ceil(bottom * rows), floor(left * columns) : ceil(right * columns)
        ]
        first, *others = self.evaluation.of(self.remedied.model.images).index
        return all(np.array_equal(pictures[row][place], pictures[first][place]) for row in others)

    def _columns(self) -> Iterator[Row]:
        """A column is not swapped, so its change has no interval."""
        keys = {"dataset": self.evaluation.name, "test": LEVELS}
        before, after = (
            self.tables.table(SHORTCUTS, model=m.model.name, **keys) for m in self._both
        )
        for row in before.merge(after, on="cue").itertuples():
            if np.isfinite(change := row.reliance_y - row.reliance_x):
                cells = row.reliance_x, row.reliance_y, change, np.nan, np.nan, row.n_patients_y
                yield {"measure": "reliance", "about": row.cue} | _cells(*cells)

    def _maps(self) -> Iterator[Row]:
        """Compare the first method that both have. Guidance moves every map, so all are marked."""
        shared = [key for key, maps in self.remedied.maps.items() if not maps.is_control]
        if not (shared := [key for key in shared if key in self.plain.maps]):
            return
        about: Row = {"method": shared[0], "trained_for": bool(self.remedied.model.guided)}
        focus, overlap = (
            [
                self.evaluation.of(self.tables.table(table, model=one.model.name, method=shared[0]))
                for one in self._both
            ]
            for table in (FOCUS_IMAGES, ALIGNMENT_IMAGES)
        )
        for cells in self._paired(focus, "outside_share"):
            yield {"measure": "outside_share"} | about | cells
        for structure in overlap[0].structure.unique():
            both = [rows[rows.structure == structure] for rows in overlap]
            for cells in self._paired(both, "activation_ratio"):
                named = {"about": structure, "mask_source": overall(both[0].mask_source)}
                yield {"measure": "activation_ratio"} | named | about | cells

    def _occlusion(self) -> Iterator[Row]:
        each = [self.evaluation.of(falls(one)) for one in self._both]
        each = [rows.assign(excess=rows.fall - rows.sham_fall) for rows in each]
        for structure in sorted(each[0].structure.unique()):
            both = [rows[rows.structure == structure] for rows in each]
            source = overall(both[0].mask_source)
            for cells in self._paired(both, "excess"):
                yield {"measure": "occlusion", "about": structure, "mask_source": source} | cells

    def _paired(self, both: list[pd.DataFrame], column: str) -> Iterator[Row]:
        """Yield one row, if the two models share an image with a value."""
        each = [rows.groupby(["patient", "dataset", "image"])[column].mean() for rows in both]
        patients = pd.concat(each, axis=1).dropna().groupby(level="patient").mean().to_numpy(float)
        if len(patients):
            model, values = self.remedied.model, np.column_stack([patients, np.diff(patients)])
            found = bootstrap_means(values, draws=model.draws, seed=model.seed)
            ends = (found.low[2], found.high[2]) if len(patients) >= MIN_PATIENTS else (np.nan,) * 2
            yield _cells(*found.value, *ends, len(patients))


def _cells(*values: float) -> Row:
    names = "before", "after", "difference", "low", "high", "n_patients"
    return dict(zip(names, values, strict=True))
