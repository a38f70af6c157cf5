"""Plan the remedies for shortcuts: which model mends which, and what its training needs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from foveal.config.settings import ModelSettings
from foveal.data.cohort.subgroups import SubgroupSettings, subgroups
from foveal.data.folds import Fold
from foveal.data.records import Record
from foveal.errors import FovealError, prefixing
from foveal.evidence.inputs import Remedy, StudiedModel
from foveal.private import private
from foveal.store import migrate

_REMEDIES = (
    *(f"preprocessing.{key}" for key in ("crop", "crop_to_field", "remove_white_borders")),
    *(f"preprocessing.{key}" for key in ("blank_background", "blank_boxes", "oval")),
    *("preprocessing.normalize_color", "preprocessing.graham"),
    *("training.guidance", "training.balance_within"),
)
#: These change what is done with a model, and not the model.
_BESIDE = {"name", "remedy_for", "heatmaps", "trust", "ratings", "ratings_scale", "decisions"}


def remedy_of(model: ModelSettings, models: Sequence[ModelSettings]) -> Remedy | None:
    """Find the model that `remedy_for` names, or else the first that lacks only our remedies."""
    for other in (other for other in models if other.name != model.name):
        ours, theirs = _flat(model), _flat(other)
        changed = tuple(key for key in ours if ours[key] != theirs[key])
        is_plain = changed and all(key in _REMEDIES and not theirs[key] for key in changed)
        if other.name == model.remedy_for or (is_plain and not model.remedy_for):
            return Remedy(other.name, changed)
    return None


def _flat(model: ModelSettings) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in (pair for pair in model if pair[0] not in _BESIDE):
        is_section = key in ("preprocessing", "splits", "training")
        found |= {f"{key}.{name}": own for name, own in value} if is_section else {key: value}
    return found


def balanced_levels(
    model: ModelSettings, records: Sequence[Record], bands: SubgroupSettings
) -> pd.Series:
    """Return each image's group in the column `training.balance_within`, if that is set."""
    if not (column := model.training.balance_within):
        return pd.Series()
    named = bands.model_copy(update={"columns": (column,)})
    with prefixing(f"Model '{model.name}', training.balance_within: "):
        return subgroups(records, named)[0].iloc[:, 0].astype(str)


def independent_weights(levels: pd.Series, groups: pd.Series) -> pd.Series:
    """Return P(level) P(group) / P(level and group), the weights that make the two independent."""
    ones = pd.Series(1.0, levels.index)
    of_level, of_group, of_both = (
        ones.groupby(by).transform("sum") for by in (levels, groups, [levels, groups])
    )
    return of_level * of_group / of_both / len(ones)


def training_classes(plan: StudiedModel, fold: Fold) -> pd.Series:
    """Return the training images' classes or grades. Other labels are sorted into a few classes."""
    labels = plan.images.label[fold.train]
    if plan.task.diagnoses:
        return labels
    return pd.Series([one.name for one in plan.task.as_classes(labels)], labels.index)


def remedy_notes(plan: StudiedModel, model: ModelSettings, levels: pd.Series) -> Iterator[str]:
    """Yield warnings about the remedies, and refuse one that cannot work at all."""
    if model.training.guidance:
        yield migrate.NO_GUIDANCE
    if len(levels):
        column, tables = model.training.balance_within, []
        for fold in plan.folds:
            tables.append(pd.crosstab(levels[fold.train], training_classes(plan, fold)))
            if ((tables[-1] > 0).sum(axis=1) == 1).all():
                raise FovealError(
                    f"Model '{model.name}': each {column} has training images of only one class, "
                    f"so no weights can balance them. Add other classes to each {column}."
                )
        if lacking := sorted(
            {n for table in tables for n in table.index[(table == 0).any(axis=1)]}
        ):
            yield (
                f"training.balance_within cannot fully balance {', '.join(map(private, lacking))}, "
                f"because a class has no training image there. The {column} still predicts the "
                "label."
            )
