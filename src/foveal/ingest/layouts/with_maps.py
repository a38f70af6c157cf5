"""Images in `images/CLASS/NAME`, with heatmaps that were drawn elsewhere in `maps/METHOD/NAME`."""

from collections import Counter
from pathlib import Path

from foveal.data.records import Record
from foveal.ingest.files import check_names, image_files
from foveal.ingest.listing import Listing


def images_with_maps(root: Path, dataset: str) -> Listing:
    """List the images with their maps.

    A map is at METHOD/CLASS/NAME, or at METHOD/NAME if no other image has that name.
    """
    images = {path: path.relative_to(root / "images") for path in image_files(root / "images")}
    check_names(images)
    stems = Counter(relative.stem for relative in images.values())
    maps: dict[Path, dict[str, Path]] = {path: {} for path in images}
    for method in sorted(path for path in (root / "maps").glob("[!.]*") if path.is_dir()):
        files = [*image_files(method), *method.rglob("[!.]*.npy")]
        named = {file.relative_to(method).with_suffix(""): file for file in files}
        for path, relative in images.items():
            bare = Path(relative.stem) if stems[relative.stem] == 1 else None
            if file := named.get(relative.with_suffix("")) or (bare and named.get(bare)):
                maps[path][method.name] = file
    records = [
        Record(dataset, relative.as_posix(), path, relative.parent.name, str(root), maps=maps[path])
        for path, relative in images.items()
    ]
    problems = [
        f"{path} is not directly inside a class folder, and a folder's name is shown to raters. "
        "Arrange them as CLASS/NAME, or list them in a manifest.csv."
        for path, relative in images.items()
        if len(relative.parts) > 2
    ]
    return Listing("images with their maps", records, problems[:1])
