"""The stage in which edits are drawn on the original files, and scored."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from foveal.data.reading import read_all
from foveal.digests import fingerprint
from foveal.edits.edit import Edit, score_together
from foveal.evidence.editing import Drawing
from foveal.evidence.originals import Drawn, Original, usual_kinds
from foveal.evidence.probe_sample import ProbeRows, part_of
from foveal.evidence.rounds import GENTLY, RoundSettings, rounds
from foveal.models.function_state import state_digest
from foveal.pipeline.stage import Speed
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.pipeline.stages.probes import EvidenceStage
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.tables import Table

#: So many originals are in memory at once, each with all its versions.
_AT_ONCE = 8


class DrawingStage(EvidenceStage):
    """The changed pictures are never stored, except for a cluster's worker while it needs them."""

    kind: Drawing

    def __init__(self, kind: Drawing, predictions: Sequence[PredictionsStage]) -> None:
        """`predictions` are the stages of every tested fold."""
        model, after = predictions[-1].model, [*predictions, *(p.precision for p in predictions)]
        super().__init__(kind, f"probes/{model.plan.name}/{kind.name}", model, *after)
        self.predictions, self.rows = predictions, kind.sample(model.plan).tolist()
        self._handed_over = self.folder.scratch / fingerprint(self.name)[:16]

    def inputs(self) -> Mapping[str, Sequence[object]]:
        if not self.rows:
            return {}
        plan, images = self.plan, self.plan.images.loc[self.rows]
        edits = [list(map(_described, own)) for own in self._edits.values()]
        seen = identities(images), self.rows, edits, list(self._shown.items())
        folds = [(p.model.identity, p.digests, p.precision.rounds) for p in self.predictions]
        judged = images[["patient", "group", "label"]].to_numpy().tolist(), plan.draws
        how = self.kind.settled(plan), plan.settings.heatmaps.precision, plan.seed
        return {self.name: (folds, self.model.masks.digests, how, seen, judged)}

    def hand_over(self, reporter: Reporter) -> None:
        self._handed_over.mkdir()
        for drawn in self._drawn(self.rows, ()):
            drawn.save(self._handed_over)

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        found: dict[Table, list[dict[str, object]]] = {t: [] for t in self.kind.probe_tables}
        turns, ended, done = self._turns(), set[str](), 0
        count, stops = turns.turn.max() + 1, self.plan.options(RoundSettings).stop_early
        with reporter.task(f"{self.kind.title}: {self.plan.name}", len(self.rows)) as show:
            for part in rounds(count, GENTLY) if stops else [slice(0, count)]:
                due = turns.row[turns.turn.between(part.start, part.stop - 1)].unique()
                for entries in self._scored(due, ended, draft):
                    for table, entry in entries:
                        found[table].append(entry)
                    show(done := done + 1)
                scores, left_out = (pd.DataFrame(found[t], columns=[*t.columns]) for t in found)
                tried = {*scores.edit, *left_out.edit} - {""}
                later = turns[(turns.turn >= part.stop) & turns.edit.isin(tried - ended)]
                if not (still_open := self._open(scores, left_out, later)) and tried:
                    break
                ended = tried - still_open
        for table, rows in found.items():
            table.write(rows, draft)

    def finish(self) -> None:
        shutil.rmtree(self._handed_over, ignore_errors=True)

    def seconds(self, speed: Speed) -> float:
        return len(self.rows) * super().seconds(speed)

    @property
    def _edits(self) -> dict[int, Sequence[Edit]]:
        return {row: self.kind.edits(self.plan, row) for row in self.rows}

    @cached_property
    def _shown(self) -> Mapping[int, Collection[str]]:
        return self.kind.shown(self.plan)

    def _turns(self) -> pd.DataFrame:
        """List each image's edits. All are drawn at once, in the earliest turn of any."""
        pairs = dict.fromkeys((row, edit.name) for row, own in self._edits.items() for edit in own)
        turns = pd.DataFrame(list(pairs), columns=["row", "edit"])
        turns = turns.join(self.plan.images.dataset, on="row")
        own = turns.groupby(["dataset", "edit"]).cumcount()
        return turns.assign(turn=own.groupby(turns.row).transform("min"))

    def _open(self, scores: pd.DataFrame, left_out: pd.DataFrame, later: pd.DataFrame) -> set[str]:
        """Name the edits that are not certain in some data set that has `later` images for them."""
        tables, found = {stage.fold.name: stage.table for stage in self.predictions}, set[str]()
        datasets = self.plan.images.dataset
        scores, left_out = (rows.join(datasets, on="row") for rows in (scores, left_out))
        for evaluation in self.plan.evaluations:
            own, tried = evaluation.of(scores), {*evaluation.of(left_out).edit}
            edits = {*evaluation.of(later).edit} & (tried | {*own.edit}) - found
            if len(asked := own[own.edit.isin(["", *edits])]) and edits:
                edits -= {*self.kind.certain(self.plan, asked, tables)}
            found |= edits
        return found

    def _scored(self, rows: Array, ended: Collection[str], draft: Path) -> Iterator[ProbeRows]:
        """Yield each image's entries, and write its pictures."""
        targets, place = self.plan.task.target_names, self.path.relative_to(self.folder.root)
        for stage in self.predictions:
            if not (own := part_of(stage.fold, rows, self.plan).tolist()):
                continue
            every = self._drawn(own, ended)
            if self._handed_over.is_dir():
                every = (Drawn.load(self._handed_over, row).without(ended) for row in own)
            groups = ((drawn, list(drawn.pictures.values())) for drawn in every)
            network = stage.precision.network()
            with network.running():
                for drawn, outputs in score_together(groups, network.log_odds_and_probabilities):
                    for version, file in drawn.file_names().items():
                        (draft / file).write_bytes(drawn.shown[version])
                    yield self.kind.entries(
                        drawn, stage.fold.name, outputs, targets, place.as_posix()
                    )

    def _drawn(self, rows: Sequence[int], ended: Collection[str]) -> Iterator[Drawn]:
        masks, edits, shown = self.model.masks, self._edits, self._shown
        kinds, records = usual_kinds(masks.prepared), masks.cohort.records

        def draw(row: int) -> Drawn:
            files = masks.opened(row), masks.structures(row), masks.pictures.steps, masks.prepared
            how = self.plan.seed, kinds.get(records[row].dataset, ""), self.kind.is_broad
            wanted = [edit for edit in edits[row] if edit.name not in ended]
            return Original(row, *files, *how).drawn(wanted, shown.get(row, ()))

        for start in range(0, len(rows), _AT_ONCE):
            part = rows[start : start + _AT_ONCE]
            own = [records[row] for row in part]
            yield from list(read_all(Reporter(), "", own, lambda i: draw(part[i])))  # noqa: B023


def _described(edit: Edit) -> tuple[object, ...]:
    """Return what tells an edit from another: the version of Foveal's own, or a user's code."""
    if not type(edit).__module__.startswith("foveal."):
        return edit.name, state_digest(edit)
    amounts = getattr(edit, "amounts", edit.amount)
    return type(edit).__qualname__, edit.name, amounts, getattr(edit, "version", 1)
