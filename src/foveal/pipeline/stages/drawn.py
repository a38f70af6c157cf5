"""The stage in which edits are drawn on the original files, and scored."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from foveal.data.reading import read_all
from foveal.digests import fingerprint
from foveal.edits.edit import Edit
from foveal.evidence.editing import Drawing
from foveal.evidence.originals import Drawn, Original
from foveal.models.function_state import state_digest
from foveal.pipeline.stage import Speed
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.pipeline.stages.probes import EvidenceStage, options_of
from foveal.progress import Reporter
from foveal.store.tables import Table

#: So many originals are in memory at once, each with all its versions.
_AT_ONCE = 8


class DrawingStage(EvidenceStage):
    """The changed pictures are never stored, except for a cluster's worker while it needs them."""

    kind: Drawing

    def __init__(self, kind: Drawing, predictions: PredictionsStage) -> None:
        model = predictions.model
        super().__init__(kind, f"probes/{model.place}/{kind.name}", model, predictions)
        self.rows = kind.rows(model.plan, model.fold).tolist()
        self._handed_over = self.folder.scratch / fingerprint(self.name)[:16]

    def inputs(self) -> Mapping[str, Sequence[object]]:
        if not self.rows:
            return {}
        plan, model = self.plan, self.model
        edits = [list(map(_described, own)) for own in self._edits.values()]
        seen = identities(plan.images.loc[self.rows]), self.rows, edits, self._shown
        how = options_of(self.kind, plan), plan.settings.heatmaps.precision, plan.seed
        return {self.name: (model.identity, model.masks.digests, how, seen)}

    def hand_over(self, reporter: Reporter) -> None:
        self._handed_over.mkdir()
        for drawn in self._drawn():
            drawn.save(self._handed_over)

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        every = self._drawn()
        if self._handed_over.is_dir():
            every = (Drawn.load(self._handed_over, row) for row in self.rows)
        score = self.model.network().log_odds_and_probabilities
        targets, place = self.plan.task.target_names, self.path.relative_to(self.folder.root)
        found: dict[Table, list[dict[str, object]]] = {t: [] for t in self.kind.probe_tables}
        with reporter.task(f"{self.kind.title}: {self.model.title}", len(self.rows)) as show:
            for done, drawn in enumerate(every, 1):
                for version, file in drawn.file_names().items():
                    (draft / file).write_bytes(drawn.shown[version])
                for table, entry in self.kind.scored(drawn, targets, score, place.as_posix()):
                    found[table].append(entry)
                show(done)
        for table, entries in found.items():
            table.write(entries, draft)

    def finish(self) -> None:
        shutil.rmtree(self._handed_over, ignore_errors=True)

    def seconds(self, speed: Speed) -> float:
        return len(self.rows) * super().seconds(speed)

    @property
    def _edits(self) -> dict[int, Sequence[Edit]]:
        return {row: self.kind.edits(self.plan, row) for row in self.rows}

    @cached_property
    def _shown(self) -> list[int]:
        return sorted(set(self.rows).intersection(self.kind.shown(self.plan)))

    def _drawn(self) -> Iterator[Drawn]:
        masks, edits, shown = self.model.masks, self._edits, self._shown

        def draw(row: int) -> Drawn:
            files = masks.opened(row), masks.structures(row)
            original = Original(row, *files, masks.pictures.steps, masks.prepared, self.plan.seed)
            drawn = original.drawn(picture := original.picture(), edits[row], show=row in shown)
            drawn.measured = self.kind.measure(picture)
            return drawn

        for start in range(0, len(self.rows), _AT_ONCE):
            rows = self.rows[start : start + _AT_ONCE]
            records = [masks.cohort.records[row] for row in rows]
            yield from list(read_all(Reporter(), "", records, lambda i: draw(rows[i])))  # noqa: B023


def _described(edit: Edit) -> tuple[object, ...]:
    """Return what tells an edit from another: the version of Foveal's own, or a user's code."""
    if not type(edit).__module__.startswith("foveal."):
        return edit.name, state_digest(edit)
    amounts = getattr(edit, "amounts", edit.amount)
    return type(edit).__qualname__, edit.name, amounts, getattr(edit, "version", 1)
