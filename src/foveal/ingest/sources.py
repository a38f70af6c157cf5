"""Turn what the user points at into records."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foveal.data.manifest.label_columns import UnknownLabel
from foveal.data.manifest.paths import folded
from foveal.data.records import Record
from foveal.errors import FovealError, raise_all
from foveal.ingest.files import check_names
from foveal.ingest.layouts import read_folder
from foveal.ingest.layouts.sheet import Hints
from foveal.ingest.layouts.with_maps import images_with_maps
from foveal.ingest.listing import Listing
from foveal.ingest.manifests import list_manifest
from foveal.ingest.patients import IN_PATHS, with_named_patients


def default_name(source: Path) -> str:
    """Name a data set after its file, or after its folder if the file is just 'manifest'."""
    source = source.resolve()
    if source.is_dir():
        return source.name
    return source.parent.name if source.stem.lower() == "manifest" else source.stem


def manifest_in(source: Path) -> Path | None:
    if not source.is_dir():
        return source if source.is_file() else None
    files = {folded(path.name): path for path in source.iterdir()}
    return files.get("manifest.csv") or files.get("manifest.xlsx")


def list_source(
    source: Path,
    *,
    dataset: str,
    hints: Hints | None = None,
    maps: bool = False,
    label: str = "",
    kind: str = "",
) -> Listing:
    """Read a manifest, a folder that holds one, or any other folder of images.

    With `maps`, such a folder must hold heatmaps too, in `maps/METHOD` beside `images`.
    `label` names the column of labels, in the manifest or in the folder's sheet. A `kind` of
    label can stand for it, where a public set has only one of that kind.
    """
    if not source.exists():
        raise FovealError(f"{source} does not exist. Give a manifest or a folder of images.")
    check_names([source.resolve()])
    answer = hints.columns.get("patient") if hints else None
    if hints and answer == IN_PATHS:
        hints = replace(hints, columns=hints.columns | {"patient": ""})
    if manifest := None if hints else manifest_in(source):
        try:
            listing = list_manifest(manifest, dataset, label)
        except UnknownLabel:  # a public set's own layout may still offer it
            if not source.is_dir() or not (offered := _offered(source, dataset, label)):
                raise
            listing, manifest = offered, None
    elif maps:
        listing = images_with_maps(source, dataset)
    else:
        listing = read_folder(source, dataset=dataset, hints=hints, label=label, kind=kind)
    listing.patients_declared |= answer is not None
    return with_named_patients(listing, is_manifest=bool(manifest), in_paths=answer == IN_PATHS)


def _offered(folder: Path, dataset: str, label: str) -> Listing | None:
    with suppress(FovealError):
        if (listing := read_folder(folder, dataset=dataset, label=label)).chosen:
            listing.notes.append(f"The folder's manifest has no '{label}', and is not used.")
            return listing
    return None


def read_source(source: Path, *, dataset: str, maps: bool = False) -> list[Record]:
    """Return the records, if there is no problem."""
    listing = list_source(source, dataset=dataset, maps=maps)
    raise_all([*listing.problems, *filter(None, [listing.patient_question])])
    return listing.records
