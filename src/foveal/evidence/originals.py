"""Draw edits into the original files, and take them through a model's preprocessing."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from foveal.data.decoded import Decoded
from foveal.data.patches import Preparer, whole
from foveal.data.preprocessing import Preprocessing
from foveal.edits.edit import UNTOUCHED, Edit, Picture, Unfit, Version
from foveal.edits.original import kind_of, original_picture
from foveal.edits.signs.common_shams import CommonShams
from foveal.edits.signs.sign import Sign
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.display import for_display
from foveal.store.pictures import PreparedImages


@dataclass
class Drawn:
    """All versions of one image, as the model will see them."""

    row: int
    pictures: dict[Version, Array] = field(default_factory=dict)
    #: The reason for each edit that has no place in it.
    left_out: dict[str, str] = field(default_factory=dict)
    #: WebP files for people to look at, if they were asked for.
    shown: dict[Version, bytes] = field(default_factory=dict)
    #: Whatever the evidence measured in the original: a row for each of some tables, by name.
    measured: dict[str, dict[str, object]] = field(default_factory=dict)

    def file_names(self) -> dict[Version, str]:
        return {
            version: f"{self.row}-{f'synthetic-{place}' if version.edit else 'real'}.webp"
            for place, version in enumerate(self.shown)
        }

    def save(self, folder: Path) -> None:
        """Hand it to a worker, which cannot read the original files."""
        about = json.dumps([[*self.pictures], [*self.shown], self.left_out, self.measured])
        files = (np.frombuffer(file, np.uint8) for file in self.shown.values())
        np.savez(folder / f"{self.row}.npz", about, *self.pictures.values(), *files)

    @classmethod
    def load(cls, folder: Path, row: int) -> "Drawn":
        with np.load(folder / f"{row}.npz") as stored:
            arrays = (stored[f"arr_{place}"] for place in range(len(stored)))
            drawn, shown, left_out, measured = json.loads(next(arrays).item())
            pictures = {Version(*version): next(arrays) for version in drawn}
            files = {Version(*version): next(arrays).tobytes() for version in shown}
        return cls(row, pictures, left_out, files, measured)


@dataclass(frozen=True)
class Original:
    """One image's files, with the masks that were found, and how one model sees them."""

    row: int
    files: Decoded
    #: The parts of each structure that has a mask.
    structures: Mapping[str, Sequence[str]]
    steps: Preprocessing
    prepared: PreparedImages
    seed: int

    def picture(self) -> Picture:
        """Return the image at the resolution at which the model's preprocessing starts.

        It has only the masks of which the model sees a part.
        """
        pixels = np.asarray(self.files.image(self.steps))
        seen = self.prepared.masks.positions.get(self.row, {})
        parts: dict[str, list[str]] = {}
        for name in (one for one in self.structures if one in seen):
            parts.setdefault(standard_name(name), []).extend(self.structures[name])
        readers = {name: partial(self._mask, own, pixels.shape[:2]) for name, own in parts.items()}
        return original_picture(self.row, pixels, _OnDemand(readers), self.seed, self._usual_kind())

    def drawn(self, picture: Picture, edits: Sequence[Edit], *, show: bool = False) -> Drawn:
        stored, image = self.prepared.stored, self.files.image(self.steps)
        own, valid = stored.pictures[self.row], stored.valid[self.row]
        preparer = Preparer(image, picture.pixels, self.steps, stored.geometry(self.row))
        drawn, common = Drawn(self.row, {UNTOUCHED: own}), cache(lambda: CommonShams(own, valid))
        for edit in (one for one in edits if one.kind in (picture.kind, "")):
            try:
                versions = dict(edit.versions(picture))
            except Unfit as reason:
                drawn.left_out[edit.name] = str(reason)
                continue
            drawn.pictures |= {name: preparer.picture(one) for name, one in versions.items()}
            if isinstance(edit, Sign):
                drawn.pictures |= dict(common().of(edit, drawn.pictures))
            for version in (one for one in versions if show and not one.sham):
                changed = whole(picture.pixels, versions[version])
                drawn.shown[version] = for_display(Image.fromarray(changed))
        if drawn.shown:
            drawn.shown[UNTOUCHED] = for_display(image)
        return drawn

    def _usual_kind(self) -> str:
        """Return the kind that the masks of its data set show, since looks alone can deceive."""
        masks, datasets = self.prepared.masks.index, self.prepared.stored.index.dataset.to_numpy()
        own = masks.structure[datasets[masks.row.to_numpy(int)] == datasets[self.row]]
        return kind_of({standard_name(name) for name in own.unique()})

    def _mask(self, parts: Collection[str], shape: tuple[int, ...]) -> Array:
        record, joined = self.files.record, np.zeros(shape, bool)
        for part in (one for one in parts if one not in record.absent):
            mask = record.crop.of_array(self.files.mask(part))
            how = cv2.INTER_AREA if len(mask) > shape[0] else cv2.INTER_LINEAR
            coverage = cv2.resize(mask, shape[::-1], interpolation=how)
            threshold = self.prepared.mask_threshold
            joined |= coverage >= 0.5 if threshold is None else coverage > threshold
        return joined


class _OnDemand(Mapping[str, Array]):
    """Masks that are read when an edit first asks, since a large one costs several passes."""

    def __init__(self, readers: Mapping[str, Callable[[], Array]]) -> None:
        self._readers, self._read = readers, dict[str, Array]()

    def __getitem__(self, name: str) -> Array:
        if name not in self._read:
            self._read[name] = self._readers[name]()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
