"""Tell masks from images by their names, and find the image of each."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high

from foveal.data.checks.looks import looks_drawn
from foveal.data.images import read_image
from foveal.data.manifest.paths import folded
from foveal.data.records import SPLIT_NAMES, UNNAMED
from foveal.errors import FovealError, counted
from foveal.ingest.headings import FEWEST_IDS
from foveal.ingest.layouts.folder import Folder
from foveal.private import private

VALID_AREA = "valid area"
_MASK = re.compile(
    r"masks?|gt|ground|truths?|groundtruths?|segs?|segmentations?|annotations?|manual\d?|labels?"
)
#: These can also name a class or an eye, so such a file must look like a mask too.
_STRUCTURES = {
    **dict.fromkeys(["disc", "discs", "disk", "od"], "disc"),
    **dict.fromkeys(["cup", "cups", "oc"], "cup"),
    **dict.fromkeys(["vessel", "vessels", "bv"], "vessels"),
    **dict.fromkeys(["lesion", "lesions"], "lesion"),
    **{"fluid": "fluid", "fovea": "fovea", "macula": "macula", "fov": VALID_AREA},
}
#: The same holds for these. The structure is named by all its words, as in hard_exudates.
_PARTS = re.compile(r"arter(y|ies)|veins?|exudates?|ha?emorrhages?|microaneurysms?")
_IMAGE = re.compile(r"images?|imgs?|originals?|photos?|scans?")
_REMEDY = "Rename one, or write a manifest."
_Words = tuple[str, ...]


@dataclass
class Pairs:
    #: Each image's masks, by structure.
    masks: dict[Path, dict[str, Path]]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def examples(self) -> list[str]:
        """Describe a pair of each structure, for the user to confirm."""
        pairs = {s: (mask, image) for image, own in self.masks.items() for s, mask in own.items()}
        return [
            f"Masks of '{structure}': paired by name, as {private(mask)} with {private(image)}"
            for structure, (mask, image) in sorted(pairs.items())
        ]


def is_about_files(folder_name: str) -> bool:
    """Return whether it says `images` or the like, and so is no class."""
    return bool(_IMAGE.fullmatch(folded(folder_name)))


def pair_masks(folder: Folder) -> Pairs:
    masks = _masks(folder)
    pairs = Pairs({path: {} for path in folder.images if path not in masks})
    by_name, strays = defaultdict[_Words, dict[Path, list[Path]]](lambda: defaultdict(list)), []
    for image in pairs.masks:
        by_name[_plain(_words(image.stem))][image.parent].append(image)
    places = {path.parent: _places(path) for path in folder.images}
    # Folders that sort the images, such as each patient's. A mask in one is of an image in it.
    sorting = {name for image in pairs.masks for name in _folders(image)}
    depth = median_high([len(_folders(mask) & sorting) for mask in masks] or [0])
    masks_of = defaultdict(list)
    for mask in sorted(masks):
        words, own = _plain(_words(mask.stem)), _folders(mask) & sorting
        if len(own) < depth:  # its other folder is likely that of a patient without images
            own = _folders(mask)
        # The longest run of its words that names an image: 01_left_cup is of 01_left, not of 01.
        runs = [words[:end] for end in range(len(words), 0, -1)] + [words[1:]]
        homes = next((by_name[run] for run in runs if run in by_name), {})
        near = [mask.parent] if mask.parent in homes else homes
        shared = {home: len(places[home] & places[mask.parent]) for home in near}
        most = max(shared.values(), default=0)
        nearest = (image for home in shared if shared[home] == most for image in homes[home])
        match [image for image in nearest if own <= _folders(image)]:
            case []:
                strays.append(mask)
            case [image]:
                masks_of[image, _structure(mask, image)].append(mask)
            case [image, rival, *_]:
                pairs.problems.append(f"The mask {mask} could be of {image} or {rival}. {_REMEDY}")
    for (image, structure), (mask, *others) in masks_of.items():
        if others:
            pairs.problems.append(f"{mask} and {others[0]} are both masks of {image}. {_REMEDY}")
        else:
            pairs.masks[image][structure] = mask
    structures = sorted({structure for _, structure in masks_of})
    if len(structures) >= max(FEWEST_IDS, 3 * max(map(len, pairs.masks.values()), default=0)):
        pairs.problems.append(
            f"The masks' paths name {len(structures)} structures, such as '{structures[0]}', which "
            "may rather be patients. Put the masks into one folder for each structure, or write a "
            "manifest."
        )
    pairs.notes = counted(strays, "masks have no image of the same name, and are left out")
    return pairs


def _masks(folder: Folder) -> set[Path]:
    """Find the files that are masks.

    Words that all files share, such as those of an outer folder, tell nothing.
    """
    said = {path: set(_words(path.with_suffix("").as_posix())) for path in folder.images}
    common, kinds = set.intersection(*said.values()), defaultdict(list)
    for path, words in said.items():
        own = words - common
        marks = {w for w in own if _MASK.fullmatch(w) or w in _STRUCTURES or _PARTS.fullmatch(w)}
        kinds[frozenset(marks)].append(path)
    return {
        path
        for marks, paths in kinds.items()
        if any(_MASK.fullmatch(mark) for mark in marks)
        or (marks and is_drawn(folder.root / paths[0]))
        for path in paths
    }


def is_drawn(path: Path) -> bool:
    try:
        return looks_drawn(read_image(path, 1))
    except FovealError:
        return False


def _structure(mask: Path, image: Path) -> str:
    """Name the structure by what the mask's path says and the image's does not."""
    words = list(_words(mask.with_suffix("").as_posix()))
    for word in _words(image.with_suffix("").as_posix()):
        if word in words:
            words.remove(word)
    if known := dict.fromkeys(_STRUCTURES[word] for word in words if word in _STRUCTURES):
        return "_".join(known)
    rest = [word for word in _plain(tuple(words)) if word not in SPLIT_NAMES]
    return "_".join(dict.fromkeys(rest)) or UNNAMED


def _words(text: str) -> _Words:
    return tuple(re.findall(r"[^\W_]+", folded(text)))


def _plain(words: _Words) -> _Words:
    return tuple(word for word in words if not (_MASK.fullmatch(word) or _IMAGE.fullmatch(word)))


def _places(path: Path) -> set[str]:
    return set(_words(path.parent.as_posix()))


def _folders(path: Path) -> set[_Words]:
    """Return the names of its folders, without the words that tell a kind of file."""
    names = (tuple(w for w in _plain(_words(p)) if w not in _STRUCTURES) for p in path.parts[:-1])
    return {(SPLIT_NAMES.get(name[0], name[0]), *name[1:]) for name in names if name}
