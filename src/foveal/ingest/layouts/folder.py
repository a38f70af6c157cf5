"""A folder's images and tables, for the layouts to look through."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foveal.data.formats import header_of
from foveal.data.manifest.paths import folded
from foveal.data.records import EYE_NAMES, SPLIT_NAMES, Record
from foveal.ingest.files import check_names, is_image, visible_files

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_OTHER_FORMATS = {
    *(".jfif", ".jp2", ".pgm", ".avif", ".heic"),
    *(".img", ".oct", ".nii", ".mha", ".mhd", ".nrrd"),
}
#: The words that may stand beside a split's name, as in "a. Training Set" and "test_images".
_BESIDE_SPLIT = re.compile(r".|sets?|data|dataset|split|images?|imgs?|photos?|scans?")


class Folder:
    """`images` start at `root`, and hold the masks too."""

    def __init__(self, root: Path, dataset: str) -> None:
        self.root, self.dataset = root, dataset
        files = list(visible_files(root))
        self.images = [path.relative_to(root) for path in files if is_image(path)]
        by_init = {path.with_name("manifest.csv") for path in files if path.name == "study.toml"}
        self.tables = [p for p in files if p.suffix.lower() in _TABLES and p not in by_init]
        #: Pictures that the layouts do not take, because of their extension.
        self.unread = [p.relative_to(root) for p in files if p.suffix.lower() in _OTHER_FORMATS]
        check_names([*self.images, *self.tables, *self.unread])

    def eye(self, image: Path) -> str:
        """Return the eye that the header names, or else a word of the path."""
        if (header := header_of(self.root / image)) and header.eye:
            return header.eye
        said = {EYE_NAMES[word] for word in words_of(str(image)) if word in EYE_NAMES}
        return said.pop() if len(said) == 1 else ""

    def frames_of(self, image: Path, eye: str) -> list[int]:
        """Return the frames that show this eye, if the file holds both eyes."""
        eyes = header.eyes() if (header := header_of(self.root / image)) else []
        return [n for n, own in enumerate(eyes, 1) if own == eye] if len(set(eyes)) > 1 else []

    def nearest(self, namesakes: list[Path], sheet: Path, split: str) -> list[Path]:
        """Of images with one name, return those of a row's split that lie nearest to its sheet."""
        root, place = self.root.absolute(), sheet.absolute()
        inner = place.relative_to(root) if place.is_relative_to(root) else Path(place.name)
        split = split or mentioned_split(sheet.stem) or split_of(inner)
        own = [image for image in namesakes if not split or split_of(image) in ("", split)]
        homes = ([image for image in own if home in image.parents] for home in inner.parents)
        return next(filter(None, homes), [])

    def table(self, pattern: str) -> Path | None:
        return next(iter(self.tables_named(pattern)), None)

    def tables_named(self, pattern: str) -> list[Path]:
        return [table for table in self.tables if re.fullmatch(pattern, folded(table.name))]

    def find(self, pattern: str) -> dict[tuple[str, ...], Path]:
        """Return the images whose path ends in the pattern, by the pattern's groups.

        Paths are taken in lower case and without their extension.
        """
        ending = re.compile(f"(?:^|/){pattern}$")
        found = ((ending.search(folded(p.with_suffix("").as_posix())), p) for p in self.images)
        return {match.groups(): path for match, path in found if match}

    def record(
        self,
        image: Path,
        label: str,
        masks: Mapping[str, Path | None],
        valid_area: Path | None = None,
        **fields: Any,
    ) -> Record:
        root = self.root.absolute()
        usual: dict[str, Any] = {
            "dataset": self.dataset,
            "origin": str(self.root),
            "split": split_of(image),
        }
        return Record(
            image=image.as_posix(),
            path=root / image,
            label=label,
            masks={structure: root / path for structure, path in masks.items() if path},
            valid_area=valid_area and root / valid_area,
            **usual | {name: value for name, value in fields.items() if value},
        )


def split_of(image: Path) -> str:
    """Return the split that an image's folders name.

    A folder named just `test` outranks an outer one named `Training data`.
    """
    folders = image.parts[:-1]
    named = [*(SPLIT_NAMES.get(folded(name), "") for name in folders), *map(named_split, folders)]
    return next(filter(None, named), "")


def named_split(name: str) -> str:
    """Return the split, if a folder's name says that and nothing more."""
    rest = [word for word in words_of(name) if not _BESIDE_SPLIT.fullmatch(word)]
    return SPLIT_NAMES.get(folded(name)) or (mentioned_split(name) if len(rest) == 1 else "")


def mentioned_split(name: str) -> str:
    said = {SPLIT_NAMES.get(word) for word in words_of(name)} - {None, "external"}
    return str(said.pop()) if len(said) == 1 else ""


def words_of(name: str) -> list[str]:
    """Return a name's words, in lower case and without numbers. `TrainSet` is two words."""
    return re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", name)))
