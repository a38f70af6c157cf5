"""Join a reader study's ratings to the images of a model."""

from pathlib import Path

import pandas as pd

from foveal.errors import FovealError, raise_all, suggest
from foveal.rating.database import Database
from foveal.spelling import spelled_like


def attached_ratings(
    source: Path, scale: tuple[int, int], model: str, images: pd.DataFrame, known: list[str]
) -> pd.DataFrame:
    """Return the mean score of each rated map, with its image's `row`.

    `known` names the model's maps.
    """
    from foveal.rating.analysis.long_table import read_ratings

    if source.is_dir():
        with Database(source) as database:
            if database.design.model not in ("", model):
                raise FovealError(
                    f"{source} rates the maps of '{database.design.model}', not of "
                    f"'{model}'. Put ratings under that model's own [[models]]."
                )
    ratings = read_ratings(source, scale)
    scored = ratings[~ratings.repeat].dropna(subset="rating")
    spelled = pd.Series(spelled_like(scored.method, known), scored.index)
    raise_all(
        [
            f"{source} rates '{name}', which '{model}' does not draw. {suggest(name, known)}"
            for name in scored.method[~spelled.isin(known)].unique()
        ]
    )
    scored = scored.assign(method=spelled)
    means = (
        scored.groupby(["case", "method"]).rating.agg(rating="mean", n_raters="size").reset_index()
    )
    rows = rows_by_name(images)
    means["case"] = spelled_like(means.case, list(rows))
    if unknown := sorted(set(means.case) - set(rows)):
        raise FovealError(
            f"{source}: the case '{unknown[0]}' is no image of the model '{model}'. "
            "Name each case as the manifest names its image."
        )
    means = means.assign(row=means.case.map(rows), synthetic=ratings.synthetic.any())
    return means.assign(middle=sum(scale) / 2)


def rows_by_name(images: pd.DataFrame) -> dict[str, int]:
    """Return each image's row under the names that a reader study can give it."""
    unique = images[~images.image.duplicated(keep=False)]
    rows = dict(zip(unique.image, unique.index, strict=True))
    return rows | dict(zip(images.dataset + "/" + images.image, images.index, strict=True))
