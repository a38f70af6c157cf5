"""The stage in which the segmenter looks at the images, for a run and for `foveal segment`."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from foveal.data.decoded import Decoded
from foveal.data.images import NUMPY_FILES, read_image
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.digests import fingerprint
from foveal.pipeline.stage import Stage
from foveal.progress import Reporter
from foveal.segmentation import find
from foveal.segmentation.anatomy import BSCAN_STRUCTURES, PHOTOGRAPH_STRUCTURES, Anatomy
from foveal.segmentation.names import Spellings, lacking
from foveal.stats.arrays import Array
from foveal.store.folder import UNFINISHED, ResultsFolder

_OF_KIND = {"photograph": PHOTOGRAPH_STRUCTURES, "b-scan": BSCAN_STRUCTURES}
_OTHER_KIND = {
    "photograph": "The picture is a photograph among B-scans.",
    "b-scan": "The picture is a B-scan among photographs.",
}
#: A kind of picture with a smaller share of its data set has strayed in, or was mistaken.
_STRAYS = 0.1
_WAITING = f"{UNFINISHED}/found"


@dataclass(frozen=True)
class Search:
    """One image, and the structures that it lacks, by their standard names."""

    record: Record
    #: It changes with the picture's pixels.
    picture_id: str
    structures: tuple[str, ...]

    @cached_property
    def file(self) -> str:
        return f"{fingerprint(self.picture_id, self.structures, find.VERSION)[:32]}.npz"


@dataclass(frozen=True)
class Outcome:
    """What was found in one image, under the user's names for the structures."""

    #: For each structure that is marked.
    certainty: dict[str, float]
    declined: dict[str, str]
    eye: str
    is_photograph: bool


class FoundStage(Stage):
    """It has a file for each image. So neither a stop nor a further image repeats any work."""

    def __init__(
        self,
        folder: ResultsFolder,
        records: Sequence[Record],
        searches: Mapping[int, Search],
        names: Collection[str] = (),
    ) -> None:
        """`searches` are for some rows of `records`. `names` are structures in the settings."""
        super().__init__(folder, "images/found")
        self.searches, self._records, self._spellings = searches, records, Spellings(records, names)

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return {self.name: sorted({search.file for search in self.searches.values()})}

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        by_file = {search.file: search for search in self.searches.values()}
        new = [search for file, search in by_file.items() if not self._earlier(file)]
        (self.folder.root / _WAITING).mkdir(parents=True, exist_ok=True)

        def look(place: int) -> None:
            finder = partial(find.find_anatomy, structures=new[place].structures)
            with self.folder.replacing(f"{_WAITING}/{new[place].file}") as path:
                _save(found_in(new[place].record, finder), path)

        with one_thread_each():
            list(read_all(reporter, "Finding the anatomy", [one.record for one in new], look))
        for file in by_file:
            shutil.copyfile(self._earlier(file)[0], draft / file)

    def finish(self) -> None:
        shutil.rmtree(self.folder.root / _WAITING, ignore_errors=True)

    @cached_property
    def outcomes(self) -> dict[int, Outcome]:
        """Return each image's outcome, for the structures that its data set's pictures can show."""
        found = {row: _load(self.path / one.file) for row, one in self.searches.items()}
        kinds = defaultdict[str, Counter[str]](Counter)
        for row, record in enumerate(self._records):
            kinds[record.dataset][found[row].kind if row in found else _kind_of_masks(record)] += 1
        outcomes = {}
        for row, anatomy in found.items():
            search, dataset = self.searches[row], self.searches[row].record.dataset
            certainty, declined = {}, {}
            for structure in (
                s for s in _shown_by(kinds[dataset], anatomy) if s in search.structures
            ):
                name = self._spellings.of(structure, dataset)
                if structure in anatomy.masks:
                    certainty[name] = anatomy.certainty[structure]
                else:
                    declined[name] = anatomy.declined.get(structure) or _why_not(anatomy)
            is_photograph = anatomy.kind == "photograph"
            outcomes[row] = Outcome(certainty, declined, anatomy.eye or "", is_photograph)
        return outcomes

    def masks(self, row: int) -> dict[str, Array]:
        """Return the masks of an image's outcome. They cover the whole file, before any crop."""
        search, marked, masks = self.searches[row], self.outcomes[row].certainty, {}
        with NUMPY_FILES, np.load(self.path / search.file) as stored:
            for structure in json.loads(stored["about"].item())["masks"]:
                name = self._spellings.of(structure, search.record.dataset)
                if name in marked:
                    bits = np.unpackbits(stored[structure], axis=1, count=stored["width"].item())
                    masks[name] = bits.astype(bool)
        return masks

    def _earlier(self, file: str) -> list[Path]:
        places = self.path / file, self.folder.root / _WAITING / file
        return [path for path in places if path.exists()]


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Keep torch from starting threads of its own, while images are looked at side by side."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def found_in(record: Record, finder: Callable[[Array], Anatomy]) -> Anatomy:
    """Look at what the data set's crop leaves, and return masks that cover the whole file.

    A large JPEG file is decoded at a reduced size, which its masks then have.
    """
    if not record.crop:
        return finder(np.asarray(Decoded(record).image()))
    whole = read_image(record.path, record.frame, record.pixel_range)
    found = finder(np.asarray(record.crop.of_image(whole)))
    masks = {name: record.crop.padded(mask, whole.size) for name, mask in found.masks.items()}
    return replace(found, masks=masks, fovea=None)


def _kind_of_masks(record: Record) -> str:
    """Tell the kind of a picture that was not looked at from the structures that it has."""
    fitting = (kind for kind, own in _OF_KIND.items() if lacking(own, record.masks) != own)
    return next(fitting, "other")


def _shown_by(kinds: Counter[str], anatomy: Anatomy) -> Iterator[str]:
    """Yield the structures to expect in a picture, given the kinds of its data set's pictures."""
    known = sum(kinds[kind] for kind in _OF_KIND)
    usual = [kind for kind in _OF_KIND if kinds[kind] > _STRAYS * known] or ["photograph"]
    for kind in [anatomy.kind] if anatomy.kind in usual else usual:
        yield from _OF_KIND[kind]


def _why_not(anatomy: Anatomy) -> str:
    """Give a reason where the segmenter has given none for the structure itself."""
    return _OTHER_KIND.get(anatomy.kind) or next(iter(anatomy.declined.values()))


def _save(anatomy: Anatomy, path: Path) -> None:
    about = {"kind": anatomy.kind, "eye": anatomy.eye, "declined": anatomy.declined}
    certainty = {name: float(value) for name, value in anatomy.certainty.items()}
    note = json.dumps(about | {"certainty": certainty, "masks": list(anatomy.masks)})
    width = max((mask.shape[1] for mask in anatomy.masks.values()), default=0)
    bits = {name: np.packbits(mask, axis=1) for name, mask in anatomy.masks.items()}
    with path.open("wb") as file:
        np.savez_compressed(file, about=note, width=width, **bits)  # type: ignore[arg-type]


def _load(path: Path) -> Anatomy:
    """Read all but the masks' pixels."""
    with NUMPY_FILES, np.load(path) as stored:
        about = json.loads(stored["about"].item())
    return Anatomy(**about | {"masks": dict.fromkeys(about["masks"], np.empty(0))})
