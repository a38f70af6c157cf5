"""Read a finished folder: all that a report needs, without the images or the models."""

from pathlib import Path
from typing import Any, Self

import pandas as pd

from foveal.errors import FovealError
from foveal.store import migrate
from foveal.store.folder import read_run
from foveal.store.tables import Table, Tables


class Results(Tables):
    """The tables of the folder's `tables/`, each read when it is first asked for."""

    #: Whether a page that is made from these results must say that it is not for mailing.
    shows_names = False

    def __init__(
        self,
        root: Path,
        settings: dict[str, Any],
        versions: dict[str, str],
        run: dict[str, Any] | None = None,
    ) -> None:
        """`run` is what is known of `run.json`, such as the paths of the input files."""
        super().__init__()
        self.root, self.settings, self.versions, self.run = root, settings, versions, run or {}

    @classmethod
    def open(cls, root: Path) -> Self:
        run = read_run(root)
        if not run.get("complete"):
            state = "is unfinished. Run its command again" if run else "is not a results folder"
            raise FovealError(f"{root} {state}.")
        return cls(root, migrate.settings(run["settings"], root), run["versions"], run)

    def _whole(self, table: Table) -> pd.DataFrame:
        if table not in self.frames and (self.root / "tables" / str(table)).exists():
            folder = self.root / "tables"
            self.frames[table] = migrate.table(table.name, table.read(folder), folder)
        return super()._whole(table)
