"""Can a class be told from where an image comes from, or from its size, without any retina?"""

from collections.abc import Iterator

import pandas as pd

from foveal.data.cohort import Note
from foveal.private import private
from foveal.stats.ranks import rank_sum

_TELLING, _ALPHA = 0.75, 0.01
_COMMON_SIZES = 10


def confound_notes(images: pd.DataFrame) -> Iterator[Note]:
    """Warn of confounds within the images that train, and within each external set."""
    internal, external = images[~images.external], images[images.external]
    for part in (internal, *(own for _, own in external.groupby("dataset"))):
        about, labels = ", ".join(part.dataset.unique()), sorted(part.label_group.unique())
        for kind, traits in _traits(part).items() if len(labels) > 1 else ():
            found = [
                told
                for label in labels
                for name, values in traits.items()
                if (told := _told(label, part.label_group == label, name, values))
            ]
            if found:
                _, text = max(found)
                yield about, f"Class is confounded with {kind}: {text}. A model can learn that."


def _traits(images: pd.DataFrame) -> dict[str, dict[str, pd.Series]]:
    sizes = images.width.astype(str) + " x " + images.height.astype(str)
    return {
        "source": {f"come from {private(n)}": images.dataset == n for n in images.dataset.unique()},
        "image size": {
            **{f"are {size}": sizes == size for size in sizes.value_counts().index[:_COMMON_SIZES]},
            "the number of pixels": images.width * images.height,
            "the aspect ratio": images.width / images.height,
        },
        "white borders": {"have one": images.white_border},
    }


def _told(label: str, own: pd.Series, name: str, values: pd.Series) -> tuple[float, str] | None:
    """Return how well the trait tells the class from the others, as an AUROC, if that is well."""
    if values.nunique() < 2:
        return None
    auroc, p = rank_sum(values.to_numpy(float), own.to_numpy())
    if values.dtype != bool:
        auroc = max(auroc, 1 - auroc)
        text = f"{name} alone tells '{label}' from the others with an AUROC of {auroc:.2f}"
        # Just below a named size of the same strength, which says more.
        return (auroc - 1e-9, text) if auroc >= _TELLING and p < _ALPHA else None
    shares = values[own].mean(), values[~own].mean()
    text = f"{shares[0]:.0%} of the '{label}' images {name}, and {shares[1]:.0%} of the others"
    telling = auroc >= _TELLING or shares[0] == 1
    return (auroc, text) if telling and p < _ALPHA else None
