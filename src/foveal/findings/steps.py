"""Make each table once, as soon as all that it reads is there.

No step declares what it reads. It is tried, and whatever is not there yet raises `Unfinished`.
So a table or an answer that comes early has read exactly what it would read at the end.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd

from foveal.evidence.inputs import Unfinished
from foveal.evidence.stored import StoredStudy
from foveal.store.tables import Table, TableError


@dataclass(frozen=True)
class Step:
    """It adds one model's rows to its `tables`, or with an empty `model`, anyone's."""

    name: str
    model: str
    tables: Collection[Table] = field(compare=False)
    work: Callable[[StoredStudy], object] = field(compare=False)


class Steps:
    """The rows of the steps that are done. Their order never depends on when they were made."""

    def __init__(self) -> None:
        self._rows: dict[Step, dict[Table, pd.DataFrame]] = {}
        self._stopped_by: dict[Step, object] = {}

    def advance(
        self, steps: Sequence[Step], study: StoredStudy, waiting: Collection[object] = ()
    ) -> None:
        """Do all that can be done. `study` gives the settings, and `waiting` the open stages."""
        while left := [step for step in steps if step not in self._rows]:
            still_open: set[object] = {*left, *waiting}
            for step in left:
                if self._stopped_by.get(step) in still_open:
                    continue
                try:
                    step.work(own := _SoFar(study, steps, self._rows, step))
                    self._rows[step] = own.frames
                    still_open.remove(step)
                except Unfinished as stop:
                    self._stopped_by[step] = stop.cause
            if not any(step in self._rows for step in left):
                return

    def finish(self, steps: Sequence[Step], study: StoredStudy) -> None:
        """Do the rest, and add all rows to `study`."""
        self.advance(steps, study)
        for step in steps:
            if step not in self._rows:
                raise TableError(f"{step} waits for {self._stopped_by[step]}, which waits too.")
            for table, rows in self._rows[step].items():
                earlier = [study.frames[table]] if table in study.frames else []
                study.frames[table] = pd.concat([*earlier, rows], ignore_index=True)


class _SoFar(StoredStudy):
    """The study as one step sees it. `frames` has only the rows that this step has added."""

    def __init__(
        self,
        study: StoredStudy,
        steps: Sequence[Step],
        done: dict[Step, dict[Table, pd.DataFrame]],
        own: Step,
    ) -> None:
        super().__init__(study.root, study.settings, study.versions, study.run)
        self._parts = [done[step] for step in steps if step in done]
        self._open = [step for step in steps if step not in done and step != own]

    def table(self, table: Table, /, **equal: str) -> pd.DataFrame:
        for step in self._open:
            if table in step.tables and step.model in ("", equal.get("model", step.model)):
                raise Unfinished(step)
        return super().table(table, **equal)

    def _whole(self, table: Table) -> pd.DataFrame:
        parts = [frames[table] for frames in (*self._parts, self.frames) if table in frames]
        if len(parts) > 1:
            return pd.concat(parts, ignore_index=True)
        return parts[0] if parts else table.empty()
