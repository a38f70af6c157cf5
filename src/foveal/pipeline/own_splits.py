"""Which images a model that was trained elsewhere has learned from, as far as that is known."""

from pathlib import Path

import pandas as pd

from foveal import how_to
from foveal.errors import FovealError
from foveal.evidence.design.tables import SPLITS
from foveal.evidence.stored import is_trained_elsewhere
from foveal.store.folder import read_run
from foveal.store.pictures import StoredPictures

LEARNED = ["train", "validation"]


def with_known_splits(images: pd.DataFrame, name: str, checkpoint: Path | None) -> pd.DataFrame:
    """Return the images with the split `test` wherever nothing says that the model learned."""
    known = images.file_sha256.map(_stored_parts(checkpoint) if checkpoint else {})
    if len(seen := images[images.external & known.isin(LEARNED)]):
        raise FovealError(
            f"Model '{name}' learned from {len(seen)} images of the external data set "
            f"'{seen.dataset.iloc[0]}', such as {seen.image.iloc[0]}. Make that data set internal. "
            "Foveal then tests only its other images."
        )
    split = images.split.where(known.isna() | images.external, known.astype(object))
    learned = split.isin(LEARNED) & ~images.external
    if not learned.any():
        return images.assign(split=split)
    # A data set that marks some rows as learned must say what its other rows are.
    is_marked = images.split.isin(LEARNED).groupby(images.dataset).transform("any")
    split = split.mask((split == "") & ~is_marked & ~images.external, "test")
    if not (images.external | ~learned).any():
        raise FovealError(
            f"Model '{name}' has no image to be tested on: the split of every image is train or "
            "validation. Add images that it did not learn from. If these splits are a published "
            "data set's, and the model never saw it, "
            + how_to.worded(
                'set role = "external" under [[datasets]].',
                in_python='give columns={"split": ["test"] * len(images)}.',
            )
        )
    return images.assign(split=split)


def overlap_warnings(images: pd.DataFrame, checkpoint: Path | None) -> list[str]:
    """Say what is not known of whether the model learned from the tested images."""
    parts = _stored_parts(checkpoint) if checkpoint and _was_trained_there(checkpoint) else {}
    if not parts:
        return [
            "Foveal has no record of this model's training. If it learned from the tested images "
            "or their patients, the results are too optimistic."
        ]
    if not (new := (~images.file_sha256.isin(list(parts))).sum()):
        return []
    return [
        "Foveal trained this model, and tests no file that it learned from. That study lacked "
        f"{new} of these images. If they show its patients, the results are too optimistic."
    ]


def _place(checkpoint: Path) -> tuple[Path, str, str] | None:
    """Return the results folder, the model and the fold, if the model lies in such a folder."""
    folder = (checkpoint if checkpoint.is_dir() else checkpoint.parent).resolve()
    if folder.parent.parent.name != "models":
        return None
    return folder.parents[2], folder.parent.name, folder.name.removeprefix("fold-")


def _was_trained_there(checkpoint: Path) -> bool:
    """A results folder also keeps a copy of a model that was only audited."""
    if not (place := _place(checkpoint)):
        return False
    models = read_run(place[0]).get("settings", {}).get("models", [])
    return any(one["name"] == place[1] and not is_trained_elsewhere(one) for one in models)


def _stored_parts(checkpoint: Path) -> dict[str, str]:
    """Return each file's part by its digest, if the model lies where Foveal trained it."""
    if not (place := _place(checkpoint)):
        return {}
    root, model, fold = place
    pictures = read_run(root).get("pictures", {}).get(model)
    if not pictures or not (root / pictures).exists() or not (root / "tables").exists():
        return {}
    splits = SPLITS.read(root / "tables")
    own = splits[(splits.model == model) & (splits.fold == fold)]
    own = own.merge(StoredPictures(root / pictures).index, on=["dataset", "image"])
    return dict(zip(own.file_sha256, own.part.replace("refit", "test"), strict=True))
