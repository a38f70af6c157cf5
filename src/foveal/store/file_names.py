"""Names of files that every system takes, whatever a user called a method, a layer or a model."""

import re
from pathlib import Path

from foveal.store import migrate

#: What Windows refuses: some characters, a last dot or space, and the names of its devices.
_FORBIDDEN = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).', re.IGNORECASE
)


def file_name(name: str) -> str:
    """Return the name with each forbidden character written as in a URL, such as %3A for `:`."""
    return _FORBIDDEN.sub(lambda found: f"%{ord(found[0]):02X}", name)


def stage_path(root: Path, name: str) -> Path:
    """Return the folder of the stage with this name."""
    for part in name.split("/"):
        root = migrate.stage_folder(root, part, file_name(part))
    return root
