"""The stages that read the user's files: the checks, the pictures and the masks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foveal.data import valid_area
from foveal.data.checks.examine import examine
from foveal.data.checks.survey import Seen, look, survey_of
from foveal.data.cohort import Cohort, Note
from foveal.data.decoded import Decoded
from foveal.data.preprocessing import Preprocessing
from foveal.digests import fingerprint
from foveal.errors import raise_all
from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.design.tables import NOTES, note_rows, notes_in
from foveal.pipeline.check import DUPLICATES
from foveal.pipeline.stages.from_files import FromFiles, Storing, read_together
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.display import DISPLAY, StoredDisplay, for_display
from foveal.store.folder import ResultsFolder
from foveal.store.pictures import (
    MASK_INDEX,
    PICTURE_INDEX,
    PreparedImages,
    StoredMasks,
    StoredPictures,
    geometry_cells,
)


class CheckStage(FromFiles):
    """Keeps the warnings of `foveal check`, so that a rerun decodes no image."""

    version = 4

    def __init__(self, folder: ResultsFolder, cohort: Cohort, *, keeps_borders: bool) -> None:
        super().__init__(folder, "check", cohort)
        self.keeps_borders = keeps_borders

    def inputs(self) -> Mapping[str, Sequence[object]]:
        cohort = self.cohort
        paths = ((r.valid_area, *r.masks.values(), *r.maps.values()) for r in cohort.records)
        files = [[path and cohort.hashes[path] for path in own] for own in paths]
        codes = [(s.mask_codes, s.soft_masks, s.allow_burned_in_text) for s in cohort.sources]
        return {self.name: (cohort.images.to_numpy().tolist(), files, codes, self.keeps_borders)}

    def read(self, row: int, files: Decoded) -> Seen:
        return look(row, files, self.cohort.sources[row])

    @contextmanager
    def storing(self, draft: Path) -> Storing:
        looks: list[Seen] = []
        yield looks.append
        survey = survey_of(self.cohort, looks)
        copies, notes = examine(self.cohort, survey, keeps_borders=self.keeps_borders)
        raise_all(survey.problems)
        NOTES.write(note_rows(notes), draft)
        DUPLICATES.write(copies, draft)

    def notes(self) -> list[Note]:
        return notes_in(NOTES.read(self.path))


class PicturesStage(FromFiles):
    """Every image as the model will see it, with its valid area."""

    version = 2

    def __init__(
        self, folder: ResultsFolder, cohort: Cohort, steps: Preprocessing, area: str
    ) -> None:
        size = "x".join(map(str, np.atleast_1d(steps.size)))
        super().__init__(folder, f"images/{size}px-{fingerprint(steps)[:6]}/pictures", cohort)
        self.steps, self.area = steps, area

    def inputs(self) -> Mapping[str, Sequence[object]]:
        cohort = self.cohort
        areas = [r.valid_area and cohort.hashes[r.valid_area] for r in cohort.records]
        codes = [(source.mask_codes or {}).get("valid_area") for source in cohort.sources]
        files = identities(cohort.images)
        return {self.name: (files, areas, codes, self.steps, self.area)}

    def read(self, row: int, files: Decoded) -> tuple[Array, Array, dict[str, object]]:
        picture, geometry = files.prepared(self.steps)
        if files.record.valid_area:
            kind, valid = "given", files.placed(None, geometry) > 0.5
        else:
            kind, valid = valid_area.estimate(files.image(self.steps), geometry, self.area)
        crop = {f"crop_{side}": share for side, share in files.record.crop}
        how = {"valid_area": kind, "reduction": files.reduction(self.steps)}
        ends = dict(zip(("black", "white"), files.record.pixel_range or (), strict=False))
        return picture, valid, how | geometry_cells(geometry) | crop | ends

    @contextmanager
    def storing(self, draft: Path) -> Storing:
        stored, index, total = StoredPictures(draft), [], len(self.cohort.records)

        def add(found: tuple[Array, Array, dict[str, object]]) -> None:
            picture, valid, entry = found
            stored.pictures.append(picture[None], total=total)
            stored.valid.append(valid[None], total=total)
            index.append(entry)

        yield add
        names = self.cohort.images[["dataset", "image", "file_sha256", "frame"]]
        PICTURE_INDEX.write(names.join(pd.DataFrame(index)), draft)


class DisplayStage(FromFiles):
    """The originals at a size for the screen, for the case explorer."""

    version = 2

    def __init__(self, folder: ResultsFolder, cohort: Cohort) -> None:
        super().__init__(folder, DISPLAY, cohort)

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {self.name: (identities(self.cohort.images),)}

    def read(self, row: int, files: Decoded) -> bytes:
        return for_display(files.image())

    def storing(self, draft: Path) -> AbstractContextManager[Callable[[Any], None]]:
        return StoredDisplay(draft).writing()


class MasksStage(FromFiles):
    """Apart from the pictures, so that mending a mask decodes no image again."""

    def __init__(self, pictures: PicturesStage, anatomy: AnatomySettings) -> None:
        name = pictures.name.removesuffix("pictures") + "masks"
        super().__init__(pictures.folder, name, pictures.cohort, pictures)
        self.pictures, self.anatomy = pictures, anatomy
        stored = StoredPictures(pictures.path), StoredMasks(self.path)
        self.prepared = PreparedImages(*stored, pictures.steps.shape, anatomy.mask_threshold)

    def inputs(self) -> Mapping[str, Sequence[object]]:
        cohort, pictures = self.cohort, self.pictures.digests[self.pictures.name]
        masks = [
            {s: cohort.hashes[path] for s, path in r.masks.items()} | dict.fromkeys(r.absent)
            for r in cohort.records
        ]
        codes = [source.mask_codes or {} for source in cohort.sources]
        later = filter(None, [self.anatomy.join])
        return {self.name: (pictures, masks, codes, self.anatomy.mask_threshold, *later)}

    def read(self, row: int, files: Decoded) -> list[Array]:
        if not (structures := self.anatomy.parts_of(files.record.annotated)):
            return []
        steps, threshold = self.pictures.steps, self.anatomy.mask_threshold
        geometry = files.geometry(steps) or self.prepared.stored.geometry(row)
        masks = [files.joint_coverage(parts, geometry) for parts in structures.values()]
        return [(one if threshold is None else one > threshold).astype(np.float16) for one in masks]

    @contextmanager
    def storing(self, draft: Path) -> Storing:
        parts = [self.anatomy.parts_of(record.annotated) for record in self.cohort.records]
        wanted = [(row, name) for row, own in enumerate(parts) for name in own]
        stored, empty = StoredMasks(draft), []

        def add(masks: list[Array]) -> None:
            for coverage in masks:
                stored.coverage.append(coverage[None], total=len(wanted))
                empty.append(not coverage.any())

        yield add
        index = pd.DataFrame(wanted, columns=["row", "structure"]).assign(empty=empty)
        MASK_INDEX.write(index, draft)


class ImageStages:
    """All stages of a study that read the files."""

    def __init__(
        self,
        folder: ResultsFolder,
        cohort: Cohort,
        preprocessings: Sequence[Preprocessing],
        anatomy: AnatomySettings,
        keeps_borders: bool,
    ) -> None:
        self.check = CheckStage(folder, cohort, keeps_borders=keeps_borders)
        self.masks = {
            steps: MasksStage(PicturesStage(folder, cohort, steps, anatomy.valid_area), anatomy)
            for steps in preprocessings
        }
        self.display = DisplayStage(folder, cohort)

    def __iter__(self) -> Iterator[FromFiles]:
        prepared = (stage for masks in self.masks.values() for stage in (masks.pictures, masks))
        return iter([self.check, *prepared, self.display])

    def make(self, reporter: Reporter) -> list[FromFiles]:
        """Returns the stages that were outdated."""
        if outdated := [stage for stage in self if stage.outdated()]:
            read_together(outdated, reporter, list(self.masks))
        return outdated


def identities(images: pd.DataFrame) -> list[list[str]]:
    """Return what tells these images from any others, for a stage's inputs."""
    return images[["dataset", "image", "sha256"]].to_numpy().tolist()
