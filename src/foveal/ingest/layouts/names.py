"""Which images a cell of a label sheet stands for."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from foveal.data.formats import IMAGE_SUFFIXES
from foveal.data.manifest.paths import folded
from foveal.spelling import spelling_key


class Names:
    """Finds them by path, by name, by folder, or at last by number."""

    def __init__(self, images: Sequence[Path]) -> None:
        self.files: dict[str, list[Path]] = defaultdict(list)
        self.folders: dict[str, list[Path]] = defaultdict(list)
        self.numbers: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            parts = self._key(image.as_posix()).split("/")
            for start in range(len(parts)):
                self.files["/".join(parts[start:])].append(image)
            for part in set(parts[:-1]):
                self.folders[part].append(image)
            for number in {part.lstrip("0") or "0" for part in parts if part.isdecimal()}:
                self.numbers[number].append(image)

    def file(self, cell: str) -> list[Path]:
        parts = self._key(cell).split("/")  # the path may be from another computer
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next((self.files[ending] for ending in endings if ending in self.files), [])
        exact = [image for image in found if folded(cell).endswith(folded(image.name))]
        return exact or found

    def __call__(self, cell: str) -> list[Path]:
        key = self._key(cell)  # a spreadsheet turns 007 into 7
        digits = spelling_key(key)
        number = digits.lstrip("0") or digits[:1]
        return self.file(cell) or self.folders.get(key) or self.numbers.get(number, [])

    def is_ambiguous(self, cell: str) -> bool:
        """Return whether it names several things, and not one folder of several images."""
        images, key = self(cell), self._key(cell).lstrip("0")
        if len(images) < 2 or self.file(cell):
            return len(images) > 1
        owners = {
            next((f for f in image.parents if folded(f.name).lstrip("0") == key), image)
            for image in images
        }
        return len({o.name if o not in images else o for o in owners}) > 1

    def is_elsewhere(self, cell: str) -> bool:
        """Return whether it names a file, but in a folder of another name."""
        *folders, _ = self._key(cell).split("/")
        parents = {folded(image.parent.name) for image in self.file(cell)} - {""}
        return bool(folders and parents) and folders[-1] not in {*parents, ".", ".."}

    @staticmethod
    def _key(text: str) -> str:
        text = folded(text).replace("\\", "/").strip("'/")
        stem, dot, suffix = text.rpartition(".")
        return stem if dot + suffix in (*IMAGE_SUFFIXES, ".0") else text
