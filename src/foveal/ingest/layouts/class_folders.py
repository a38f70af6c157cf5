"""Take the classes from the folders' names, unless those are something else."""

import os
import re
from collections import defaultdict
from pathlib import Path

from foveal.data.manifest.paths import folded
from foveal.ingest.layouts.folder import Folder, mentioned_split, named_split, words_of
from foveal.ingest.layouts.masks import is_about_files, is_drawn
from foveal.ingest.path_ids import named_patient

_GROUP = re.compile(
    r"(patient|subject|participant|person|case|visit|fold|part|batch|site|center|centre)[\W_]*\d+"
    r"|(p|pt|id)[\W_]*\d{2,}"
)
_VERSION = re.compile(
    r".|images?|imgs?|data|raw|originals?|cropped|resized|square|(pre)?processed|enhanced|clahe"
    r"|augmented|thumbnails?"
)


def class_folders(images: list[Path]) -> dict[Path, str]:
    """Give the one folder of each image that names no split or patient, and that not all share."""
    outer = len(Path(os.path.commonpath([image.parent for image in images] or [Path()])).parts)
    names = {name for image in images for name in image.parts[outer:-1]}
    possible = {name for name in names if not named_split(name) and not is_about_files(name)}
    places = {image: [p for p in image.parts[outer:-1] if p in possible] for image in images}
    patients = set(filter(named_patient, possible))
    places = {image: [p for p in own if p not in patients] or own for image, own in places.items()}
    return {image: own[0] for image, own in places.items() if len(own) == 1}


def why_not_classes(folder: Folder, classes: dict[Path, str]) -> str:
    """Return what speaks against these folders as the classes, as a sentence, or nothing."""
    names = sorted(set(classes.values()))
    listed = ", ".join(f"'{name}'" for name in names[:4]) + (", ..." if len(names) > 4 else "")
    kinds = {
        "splits": len(set(map(mentioned_split, names)) - {""}) > 1,
        "patients, sites or parts": all(_GROUP.fullmatch(folded(name)) for name in names),
        "versions of the same images": all(map(_is_version, names)),
    }
    for kind in (kind for kind, applies in kinds.items() if applies):
        return f"The folders {listed} seem to name {kind}, so they are not taken as classes."
    if masks := _folder_of_masks(folder, classes):
        return f"The folder '{masks}' seems to hold masks, so it is not taken as a class."
    return ""


def _is_version(name: str) -> bool:
    words = words_of(name)
    return any(len(word) > 1 for word in words) and all(map(_VERSION.fullmatch, words))


def _folder_of_masks(folder: Folder, classes: dict[Path, str]) -> str:
    """Name a folder whose pictures are drawn, and are named like photographs in another folder."""
    namesakes = defaultdict(list)
    for image in classes:
        namesakes[folded(image.stem)].append(image)
    shared = [own for own in namesakes.values() if len({classes[image] for image in own}) > 1]
    found = []
    for own in shared[:3]:  # several, since a single image may just be blank
        drawn = {classes[image] for image in own if is_drawn(folder.root / image)}
        found.append(drawn if drawn != {classes[image] for image in own} else set())
    return min(set.intersection(*found), default="") if found else ""
