"""Find files as people name them."""

import os
import unicodedata
from pathlib import Path


def folded(text: str) -> str:
    """Remove from a name the differences that Windows and macOS ignore, or that nobody sees."""
    return unicodedata.normalize("NFC", text).casefold().replace("\xa0", " ")


class Locator:
    """Finds the paths of a table that was written on any system."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self._listed: dict[Path, dict[str, list[str]]] = {}

    def __call__(self, text: str) -> Path | None:
        """Return the path as the disk spells it, from the base unless it is absolute."""
        written = Path(text.replace("\\", "/"))
        if os.path.isfile(self.base / written):  # noqa: PTH113, Path raises for a very long name
            return written
        found = Path(written.anchor)
        for part in written.parts[bool(written.anchor) :]:
            names = [part] if part == ".." else self._names(self.base / found).get(folded(part), [])
            if len(names) != 1 and part not in names:
                return None
            found /= part if part in names else names[0]
        return found if (self.base / found).is_file() else None

    def _names(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listed:
            self._listed[folder] = {}
            for entry in folder.iterdir() if folder.is_dir() else []:
                self._listed[folder].setdefault(folded(entry.name), []).append(entry.name)
        return self._listed[folder]
