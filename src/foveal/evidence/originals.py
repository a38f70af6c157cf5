"""Draw edits into the original files, and take them through a model's preprocessing."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from foveal.data.decoded import Decoded, reduction_of
from foveal.data.patches import Preparer, whole
from foveal.data.preprocessing import Preprocessing
from foveal.edits.edit import UNTOUCHED, Edit, Picture, Unfit, Version
from foveal.edits.original import kind_of, original_picture
from foveal.edits.signs.common_shams import CommonShams
from foveal.edits.signs.sign import Sign
from foveal.errors import FovealError
from foveal.report.wording import listed
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.display import for_explorer
from foveal.store.pictures import PreparedImages


@dataclass
class Drawn:
    """All versions of one image, as the model will see them."""

    row: int
    pictures: dict[Version, Array] = field(default_factory=dict)
    #: The reason for each edit that has no place in it.
    left_out: dict[str, str] = field(default_factory=dict)
    #: WebP or JPEG files for people to look at, if they were asked for.
    shown: dict[Version, bytes] = field(default_factory=dict)

    def without(self, edits: Collection[str]) -> "Drawn":
        pictures = {key: one for key, one in self.pictures.items() if key.edit not in edits}
        left_out = {edit: why for edit, why in self.left_out.items() if edit not in edits}
        return replace(self, pictures=pictures, left_out=left_out)

    def file_names(self) -> dict[Version, str]:
        names = {}
        for place, (version, file) in enumerate(self.shown.items()):
            stem = f"synthetic-{place}" if version.edit else "real"
            names[version] = f"{self.row}-{stem}.{'webp' if file.startswith(b'RIFF') else 'jpg'}"
        return names

    def save(self, folder: Path) -> None:
        """Hand it to a worker, which cannot read the original files."""
        about = json.dumps([[*self.pictures], [*self.shown], self.left_out])
        files = (np.frombuffer(file, np.uint8) for file in self.shown.values())
        np.savez(folder / f"{self.row}.npz", about, *self.pictures.values(), *files)

    @classmethod
    def load(cls, folder: Path, row: int) -> "Drawn":
        with np.load(folder / f"{row}.npz") as stored:
            arrays = (stored[f"arr_{place}"] for place in range(len(stored)))
            drawn, shown, left_out = json.loads(next(arrays).item())
            pictures = {Version(*version): next(arrays) for version in drawn}
            files = {Version(*version): next(arrays).tobytes() for version in shown}
        return cls(row, pictures, left_out, files)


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
    #: The kind that the masks of its data set show, if any, since looks alone can deceive.
    usual_kind: str
    #: The edits are broad ones, which need neither every pixel nor the user's masks.
    is_broad: bool

    def drawn(self, edits: Sequence[Edit], shown: Collection[str] = ()) -> Drawn:
        """Draw the edits that are for its kind, and keep the pictures of those that are `shown`."""
        stored = self.prepared.stored
        own, valid = stored.pictures[self.row], stored.valid[self.row]
        if self._kind and not any(edit.kind in (self._kind, "") for edit in edits):
            return Drawn(self.row, {UNTOUCHED: own})
        picture, image, geometry = self._picture(), self._image, stored.geometry(self.row)
        if self.is_broad and image.width < geometry.original_width:
            own = self.steps.picture(image)  # so that the reduction counts as no part of an edit
        preparer = Preparer(image, picture.pixels, self.steps, geometry)
        drawn, common = Drawn(self.row, {UNTOUCHED: own}), cache(lambda: CommonShams(own, valid))
        for edit in (one for one in edits if one.kind in (picture.kind, "")):
            try:
                versions = dict(edit.versions(picture, shown=edit.name in shown))
            except Unfit as reason:
                drawn.left_out[edit.name] = str(reason)
                continue
            except _NoMask as error:
                raise FovealError(
                    f"The sign '{edit.name}' reads the mask {error}, and this image has "
                    f"{listed(picture.masks or ['none'])}. Name each mask that it reads in its "
                    "`needs`, so that images without one are left out."
                ) from error
            drawn.pictures |= {name: preparer.picture(one) for name, one in versions.items()}
            if isinstance(edit, Sign):
                drawn.pictures |= dict(common().of(edit, drawn.pictures))
            for version in (one for one in versions if one.edit in shown and not one.sham):
                changed = whole(picture.pixels, versions[version])
                drawn.shown[version] = for_explorer(Image.fromarray(changed))
        if drawn.shown:
            drawn.shown[UNTOUCHED] = for_explorer(image)
        return drawn

    @cached_property
    def _seen(self) -> list[str]:
        """Name the structures of which the model sees a part."""
        seen = self.prepared.masks.positions.get(self.row, {})
        return [name for name in self.structures if name in seen]

    @cached_property
    def _kind(self) -> str:
        return kind_of(set(map(standard_name, self._seen))) or self.usual_kind

    @cached_property
    def _image(self) -> Image.Image:
        """Return the image from which the model's preprocessing starts.

        For broad edits, a large one is first reduced as `reduce_jpeg` would, whatever its format.
        """
        if not self.is_broad or self.steps.interpolation == "nearest":
            return self.files.image(self.steps)
        steps = self.steps.model_copy(update={"reduce_jpeg": True})
        width, height = (image := self.files.image(steps)).size
        factor = reduction_of((width - width % 8, height - height % 8), steps)
        return image.reduce(factor) if factor > 1 else image

    def _picture(self) -> Picture:
        pixels, parts = np.asarray(self._image), dict[str, list[str]]()
        automatic = self.prepared.masks.automatic.get(self.row, {})
        for name in (one for one in self._seen if one in automatic or not self.is_broad):
            parts.setdefault(standard_name(name), []).extend(self.structures[name])
        readers = {name: partial(self._mask, own, pixels.shape[:2]) for name, own in parts.items()}
        return original_picture(self.row, pixels, _OnDemand(readers), self.seed, self._kind)

    def _mask(self, parts: Collection[str], shape: tuple[int, ...]) -> Array:
        record, joined = self.files.record, np.zeros(shape, bool)
        for part in (one for one in parts if one not in record.absent):
            mask = record.crop.of_array(self.files.mask(part))
            how = cv2.INTER_AREA if len(mask) > shape[0] else cv2.INTER_LINEAR
            coverage = cv2.resize(mask, shape[::-1], interpolation=how)
            threshold = self.prepared.mask_threshold
            joined |= coverage >= 0.5 if threshold is None else coverage > threshold
        return joined


def usual_kinds(prepared: PreparedImages) -> dict[str, str]:
    """Return the kind of picture that each data set's masks show."""
    masks, datasets = prepared.masks.index, prepared.stored.index.dataset.to_numpy()
    names = masks.structure.groupby(datasets[masks.row.to_numpy(int)]).unique()
    return {str(key): kind_of(set(map(standard_name, own))) for key, own in names.items()}


class _NoMask(KeyError):
    """An edit asked for a mask that the image lacks."""


class _OnDemand(Mapping[str, Array]):
    """Masks that are read when an edit first asks, since a large one costs several passes."""

    def __init__(self, readers: Mapping[str, Callable[[], Array]]) -> None:
        self._readers, self._read = readers, dict[str, Array]()

    def __getitem__(self, name: str) -> Array:
        if name not in self._readers:
            raise _NoMask(name)
        if name not in self._read:
            self._read[name] = self._readers[name]()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
