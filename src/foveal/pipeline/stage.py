"""A stage is one step of a run. What it writes appears whole, stamped with its inputs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from foveal.digests import fingerprint
from foveal.progress import Reporter
from foveal.store.file_names import stage_path
from foveal.store.folder import ResultsFolder


@dataclass(frozen=True)
class Speed:
    """For one model: the seconds that an image takes, and each method's further passes."""

    #: In float32, and in the precision of the passes on masked images.
    forward: float
    masked: float
    training_step: float
    passes: Mapping[str, int]


class Stage(ABC):
    #: Raise it when a correction changes what the stage writes. It is then made again, and so is
    #: every stage after it.
    version: ClassVar[int] = 1
    #: Whether a cluster's worker can make it. Workers cannot read the original images.
    on_workers: ClassVar[bool] = False

    def __init__(self, folder: ResultsFolder, name: str, *after: "Stage") -> None:
        self.folder, self.name, self.after = folder, name, after
        self.path = stage_path(folder.root, name)

    @abstractmethod
    def inputs(self) -> Mapping[str, Sequence[object]]:
        """Return each folder that it writes, with all that it depends on.

        It may read earlier stages.
        """

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        """Fill the draft of one of these folders."""
        raise NotImplementedError

    def jobs(self) -> list[Any]:
        """Return the work that is left, in pieces that can run side by side."""
        return list(self.outdated())

    def hand_over(self, reporter: Reporter) -> None:  # noqa: B027, most stages have nothing to add
        """Put what a worker needs of the original images into the shared folder."""

    def do(self, jobs: list[Any], reporter: Reporter) -> None:
        for name in jobs:
            with self.folder.stage(name, self.digests[name]) as draft:
                self.write(name, draft, reporter)

    def finish(self) -> None:  # noqa: B027, most stages have nothing to add
        """Finish the stage. This is called once, after all jobs."""

    def make(self, reporter: Reporter) -> None:
        """Do here whatever is left."""
        if jobs := self.jobs():
            self.do(jobs, reporter)
        self.finish()

    def seconds(self, speed: Speed) -> float:
        """Estimate how long the stage will take."""
        return 0

    @property
    def work(self) -> str:
        """Name the kind of work. Stages of the same work correct each other's time estimates."""
        return f"{type(self).__name__} of {self.name.rpartition('/')[0]}"

    def was_begun(self) -> bool:
        """Return whether an earlier run has done a part of it."""
        return len(self.outdated()) < len(self.digests)

    def own_versions(self) -> dict[str, int]:
        return {type(self).__name__: self.version}

    @cached_property
    def lineage(self) -> set["Stage"]:
        """Return this stage, and all that it builds on."""
        return {self}.union(*(stage.lineage for stage in self.after))

    @cached_property
    def digests(self) -> dict[str, str]:
        raised = {k: v for stage in self.lineage for k, v in stage.own_versions().items() if v > 1}
        versions = [raised] if raised else []
        return {name: fingerprint(*inputs, *versions) for name, inputs in self.inputs().items()}

    def outdated(self) -> list[str]:
        return [n for n, digest in self.digests.items() if not self.folder.is_current(n, digest)]
