"""The stages that read the user's files do so together, so that each file is decoded once."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from foveal.data.cohort import Cohort
from foveal.data.decoded import Decoded
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.pipeline.stage import Stage
from foveal.progress import Reporter
from foveal.store.folder import ResultsFolder

Storing = Iterator[Callable[[Any], None]]


class FromFiles(Stage):
    title = "Reading and checking the images"

    def __init__(self, folder: ResultsFolder, name: str, cohort: Cohort, *after: Stage) -> None:
        super().__init__(folder, name, *after)
        self.cohort = cohort

    @abstractmethod
    def read(self, row: int, files: Decoded) -> object:
        """Return what it keeps of one record. Several threads call it."""

    @abstractmethod
    def storing(self, draft: Path) -> AbstractContextManager[Callable[[Any], None]]:
        """Yield a function that is handed each result of `read`, in the order of the rows."""

    def do(self, jobs: list[Any], reporter: Reporter) -> None:
        read_together([self], reporter)


def read_together(
    stages: Sequence[FromFiles], reporter: Reporter, steps: Sequence[Preprocessing] = ()
) -> None:
    """Make these stages in one pass over the files.

    The check comes first, if it is among them. If it finds a problem, nothing is stored.
    """
    cohort = stages[0].cohort

    def read(row: int) -> list[object]:
        files = Decoded(cohort.records[row], cohort.sources[row].mask_codes, steps)
        return [stage.read(row, files) for stage in stages if not files.problems]

    with ExitStack() as stack:
        adders = {}
        for stage in reversed(stages):  # the last that is entered is the first to finish
            draft = stack.enter_context(stage.folder.stage(stage.name, stage.digests[stage.name]))
            adders[stage] = stack.enter_context(stage.storing(draft))
        for results in read_all(reporter, stages[0].title, cohort.records, read):
            for stage, result in zip(stages, results, strict=False):
                adders[stage](result)
