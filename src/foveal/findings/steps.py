"""Make each table once, as soon as all that it reads is there.

No step declares what it reads. It is tried, and whatever is not there yet raises `Unfinished`.
So a table or an answer that comes early has read exactly what it would read at the end.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from foveal.evidence.inputs import Unfinished
from foveal.evidence.stored import StoredStudy
from foveal.store.tables import Table, TableError


@dataclass(frozen=True)
class Step:
    """It adds one model's rows to its `tables`, or with an empty `model`, anyone's."""

    name: str
    model: str
    tables: Collection[Table]
    work: Callable[[StoredStudy], object]

    @property
    def key(self) -> str:
        return f"{self.name}/{self.model}"


class Steps:
    """The rows of the steps that are done. Their order never depends on when they were made."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[Table, pd.DataFrame]] = {}
        self._stopped_by: dict[str, object] = {}

    def advance(
        self, steps: Sequence[Step], study: StoredStudy, waiting: Collection[object] = ()
    ) -> None:
        """Do all that can be done. `study` gives the settings, and `waiting` the open stages."""
        while left := [step for step in steps if step.key not in self._rows]:
            still_open: set[object] = {*(step.key for step in left), *waiting}
            for step in left:
                if self._stopped_by.get(step.key) in still_open:
                    continue
                try:
                    step.work(own := _SoFar(study, steps, self._rows, step))
                    self._rows[step.key] = own.frames
                    still_open.remove(step.key)
                except Unfinished as stop:
                    self._stopped_by[step.key] = stop.cause
            if not any(step.key in self._rows for step in left):
                return

    def finish(self, steps: Sequence[Step], study: StoredStudy) -> None:
        """Do the rest, and add all rows to `study`."""
        self.advance(steps, study)
        for step in steps:
            if step.key not in self._rows:
                raise TableError(
                    f"{step.key} waits for {self._stopped_by[step.key]}, which waits too."
                )
            for table, rows in self._rows[step.key].items():
                earlier = [study.frames[table]] if table in study.frames else []
                study.frames[table] = pd.concat([*earlier, rows], ignore_index=True)


class _SoFar(StoredStudy):
    """The study as one step sees it. `frames` has only the rows that this step has added."""

    def __init__(
        self,
        study: StoredStudy,
        steps: Sequence[Step],
        done: dict[str, dict[Table, pd.DataFrame]],
        own: Step,
    ) -> None:
        super().__init__(study.root, study.settings, study.versions, study.run)
        self._parts = [done[step.key] for step in steps if step.key in done]
        self._open = [step for step in steps if step.key not in done and step is not own]

    def table(self, table: Table, /, **equal: str) -> pd.DataFrame:
        for step in self._open:
            if table in step.tables and step.model in ("", equal.get("model", step.model)):
                raise Unfinished(step.key)
        return super().table(table, **equal)

    def _whole(self, table: Table) -> pd.DataFrame:
        parts = [frames[table] for frames in (*self._parts, self.frames) if table in frames]
        if len(parts) > 1:
            return pd.concat(parts, ignore_index=True)
        return parts[0] if parts else table.empty()
