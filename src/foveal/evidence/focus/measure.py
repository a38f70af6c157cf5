"""Measure how much of each map's focus lies outside the valid area."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import FoldResults, ModelResults
from foveal.evidence.means import GROUP_COLUMNS, ComparedMethods
from foveal.store.columns import flag, integer, p_value, share, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    KIND,
    METHOD,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    TESTED_IMAGE,
)
from foveal.store.maps import LAYER
from foveal.store.tables import Table

_MUCH = 0.25
N_EMPTY = integer("n_empty", "images", "How many maps are constant")
OUTSIDE = share("outside_share", "The share of the focus that lies outside the valid area")
USES_CLASS = flag("uses_class", "The method's formula depends on the explained class")
SAME_AS = text("same_as", "An earlier method that drew the same maps")
_AREA = share("outside_area", "The share of the image that lies outside the valid area")
FOCUS = Table(
    "focus",
    "model, data set and method",
    *(MODEL, DATASET, METHOD, KIND, LAYER, N_IMAGES, N_PATIENTS, N_EMPTY),
    integer("n_ambiguous", "images", "How many maps' signs are a guess"),
    *(*with_interval(OUTSIDE), _AREA, USES_CLASS, SAME_AS),
)
FOCUS_GROUPS = Table(
    "focus_groups",
    "method and group of images",
    *(MODEL, DATASET, METHOD, KIND, *GROUP_COLUMNS, N_IMAGES, N_PATIENTS, *with_interval(OUTSIDE)),
    *(_AREA, p_value("p_paired_t", "A paired t-test of the two shares")),
)
FOCUS_IMAGES = Table("focus_images", "map", *TESTED_IMAGE, METHOD, OUTSIDE, _AREA)


def measure_outside(results: ModelResults, fold: FoldResults) -> Iterator[pd.DataFrame]:
    """Yield rows for each image and method."""
    rule = results.model.options(FocusRule)
    for sets in fold.by_coverage():
        shares, areas = [], []
        for row in sets[0].rows:
            outside = ~results.prepared.stored.valid[row].ravel()
            shares.append([rule.share_on(maps.map(row).ravel(), outside) for maps in sets])
            areas.append(outside.mean())
        measured = pd.concat(maps.flags for maps in sets).assign(
            outside_share=np.array(shares).T.ravel(), outside_area=np.tile(areas, len(sets))
        )
        yield measured.merge(results.grouped(fold))


def focus_rows(rows: pd.DataFrame, compared: ComparedMethods) -> Iterator[dict[str, object]]:
    for key, own in compared.split(rows).items():
        flagged = (own.groupby("row")[["empty", "ambiguous"]].mean() >= 0.5).sum()
        counts = {"n_empty": flagged["empty"], "n_ambiguous": flagged["ambiguous"]}
        outside = compared.mean(own, "outside_share", "outside_share", "outside_area")
        yield compared.named(key) | {"layer": own.layer.iloc[0]} | counts | outside


def straying(focus: pd.DataFrame) -> pd.Series:
    """Return whether much of a map's focus lies outside the valid area, and more than by chance."""
    beyond_chance = (focus.outside_share >= _MUCH) & (focus.low > focus.outside_area)
    return beyond_chance & (focus.n_empty <= focus.n / 2)


def copies_among(tested: pd.Series, focus: pd.DataFrame) -> dict[str, str]:
    """Map each tested method with the maps of an earlier tested one to the first such method."""
    own = focus[focus.method.isin(tested)].drop_duplicates("method")
    heads = own.method.groupby(own.same_as.where(own.same_as != "", own.method)).transform("first")
    return {key: head for key, head in zip(own.method, heads, strict=True) if key != head}
