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
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.found import FoundStage
from foveal.pipeline.stages.from_files import FromFiles, Storing, read_together
from foveal.progress import Reporter
from foveal.segmentation.mask_files import mark_of
from foveal.stats.arrays import Array
from foveal.store.display import DISPLAY, StoredDisplay, for_explorer
from foveal.store.folder import ResultsFolder
from foveal.store.pictures import (
    ALL_MASKS,
    GIVEN_MASKS,
    MASK_INDEX,
    PICTURE_INDEX,
    PreparedImages,
    StoredMasks,
    StoredPictures,
    geometry_cells,
)

#: A mask on the model's input, and its certainty if it is automatic, or else NaN.
_Placed = tuple[Array, float]


class CheckStage(FromFiles):
    """Keeps the warnings of `foveal check`, so that a rerun decodes no image."""

    version = 4

    def __init__(
        self,
        folder: ResultsFolder,
        cohort: Cohort,
        *,
        keeps_borders: bool,
        filled: list[str] | None,
    ) -> None:
        super().__init__(folder, "check", cohort)
        self.keeps_borders, self.filled = keeps_borders, filled

    def inputs(self) -> Mapping[str, Sequence[object]]:
        cohort = self.cohort
        paths = ((r.valid_area, *r.masks.values(), *r.maps.values()) for r in cohort.records)
        files = [[path and cohort.hashes[path] for path in own] for own in paths]
        codes = [(s.mask_codes, s.soft_masks, s.allow_burned_in_text) for s in cohort.sources]
        how = self.keeps_borders, self.filled
        return {self.name: (cohort.images.to_numpy().tolist(), files, codes, how)}

    def read(self, row: int, files: Decoded) -> Seen:
        return look(row, files, self.cohort.sources[row])

    @contextmanager
    def storing(self, draft: Path) -> Storing:
        looks: list[Seen] = []
        yield looks.append
        survey = survey_of(self.cohort, looks)
        copies, notes = examine(
            self.cohort, survey, keeps_borders=self.keeps_borders, filled=self.filled
        )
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
        return for_explorer(files.image())

    def storing(self, draft: Path) -> AbstractContextManager[Callable[[Any], None]]:
        return StoredDisplay(draft).writing()


class MasksStage(FromFiles):
    """Apart from the pictures, so that mending a mask decodes no image again."""

    folder_name = GIVEN_MASKS

    def __init__(self, pictures: PicturesStage, anatomy: AnatomySettings, *after: Stage) -> None:
        name = pictures.name.removesuffix("pictures") + self.folder_name
        super().__init__(pictures.folder, name, pictures.cohort, pictures, *after)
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

    def structures(self, row: int) -> dict[str, Sequence[str]]:
        """Return an image's structures with their parts."""
        return self.anatomy.parts_of(self.cohort.records[row].annotated)

    def opened(self, row: int) -> Decoded:
        """Return an image's files, from which each of its `structures` can be read."""
        return Decoded(self.cohort.records[row], self.cohort.sources[row].mask_codes)

    def read(self, row: int, files: Decoded) -> list[_Placed]:
        marks = {name: mark_of(path) for name, path in files.record.masks.items()}
        automatic = {name: mark.certainty for name, mark in marks.items() if mark}
        return [
            self._placed(row, files, parts, automatic) for parts in self.structures(row).values()
        ]

    def _placed(
        self, row: int, files: Decoded, parts: Sequence[str], automatic: Mapping[str, float]
    ) -> _Placed:
        geometry = files.geometry(self.pictures.steps) or self.prepared.stored.geometry(row)
        coverage, threshold = files.joint_coverage(parts, geometry), self.anatomy.mask_threshold
        certainty = min((automatic[part] for part in parts if part in automatic), default=np.nan)
        return (coverage if threshold is None else coverage > threshold).astype(
            np.float16
        ), certainty

    @contextmanager
    def storing(self, draft: Path) -> Storing:
        wanted = [(row, name) for row in self.cohort.images.index for name in self.structures(row)]
        stored, empty, certainties = StoredMasks(draft), [], []

        def add(masks: list[_Placed]) -> None:
            for coverage, certainty in masks:
                stored.coverage.append(coverage[None], total=len(wanted))
                empty.append(not coverage.any())
                certainties.append(certainty)

        yield add
        index = pd.DataFrame(wanted, columns=["row", "structure"])
        MASK_INDEX.write(index.assign(empty=empty, certainty=certainties), draft)


class AllMasksStage(MasksStage):
    """The user's masks and those that were found. Later stages read it in place of `given`."""

    folder_name, title = ALL_MASKS, "Fitting the masks to the model's input"

    def __init__(self, given: MasksStage, found: FoundStage) -> None:
        super().__init__(given.pictures, given.anatomy, given, found)
        self.given, self.found = given, found
        self._certainties = {row: one.certainty for row, one in found.outcomes.items()}

    def inputs(self) -> Mapping[str, Sequence[object]]:
        marked = [(row, own) for row, own in self._certainties.items() if own]
        return {self.name: (self.given.digests, self.found.digests, marked)}

    def structures(self, row: int) -> dict[str, Sequence[str]]:
        found = self._certainties.get(row, {})
        return self.anatomy.parts_of(sorted([*self.cohort.records[row].annotated, *found]))

    def opened(self, row: int) -> Decoded:
        return self._with_found(row, super().opened(row))

    def _with_found(self, row: int, files: Decoded) -> Decoded:
        for name, mask in self.found.masks(row).items() if self._certainties.get(row) else ():
            files.add_mask(name, mask)
        return files

    def read(self, row: int, files: Decoded) -> list[_Placed]:
        stored, found = self.given.prepared.masks, self._certainties.get(row, {})
        files = self._with_found(row, files)
        automatic, placed = stored.automatic.get(row, {}) | found, []
        for name, parts in self.structures(row).items():
            if (position := stored.positions.get(row, {}).get(name)) is None:
                placed.append(self._placed(row, files, parts, automatic))
            else:
                placed.append((stored.coverage[position], automatic.get(name, np.nan)))
        return placed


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
        filled = anatomy.filled(cohort.structures)
        self.check = CheckStage(folder, cohort, keeps_borders=keeps_borders, filled=filled)
        self.masks = {
            steps: MasksStage(PicturesStage(folder, cohort, steps, anatomy.valid_area), anatomy)
            for steps in preprocessings
        }
        self.display = DisplayStage(folder, cohort)
        prepared = (stage for masks in self.masks.values() for stage in (masks.pictures, masks))
        self._together = [self.check, *prepared, self.display]
        self._later = list[Stage]()
        #: The stages that were outdated, and have been made here.
        self.made = list[Stage]()

    def __iter__(self) -> Iterator[Stage]:
        return iter([*self._together, *self._later])

    def make(self, reporter: Reporter) -> None:
        if outdated := [stage for stage in self._together if stage.outdated()]:
            read_together(outdated, reporter, list(self.masks))
        self.made += outdated

    def add_found(self, found: FoundStage, reporter: Reporter) -> None:
        """Make the segmenter's stage. If it marks anything, `masks` then have that too."""
        self.made += [found] if found.outdated() else []
        found.make(reporter)
        self._later.append(found)
        if any(outcome.certainty for outcome in found.outcomes.values()):
            self.masks = {steps: AllMasksStage(own, found) for steps, own in self.masks.items()}
            self._later += self.masks.values()


def identities(images: pd.DataFrame) -> list[list[str]]:
    """Return what tells these images from any others, for a stage's inputs."""
    return images[["dataset", "image", "sha256"]].to_numpy().tolist()
