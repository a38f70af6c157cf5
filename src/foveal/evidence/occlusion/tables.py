"""What the occlusion test stores."""

import pandas as pd

from foveal.evidence.inputs import ModelResults
from foveal.evidence.mask_source import overall
from foveal.evidence.occlusion.together import members
from foveal.heatmaps.settings import HeatmapSettings
from foveal.store.columns import (
    flag,
    integer,
    number,
    optional,
    p_values,
    share,
    text,
    with_interval,
)
from foveal.store.common_columns import (
    DATASET,
    MASK_SOURCE,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    ROW,
    STRUCTURE,
)
from foveal.store.tables import Table

_FALL = number(
    "fall", "probability", "How far the target's probability falls without the structure"
)
HIDDEN = Table(
    "occlusion_scores",
    "probed image, structure and target",
    *(ROW, text("fold", "The fold whose model scored it"), STRUCTURE),
    integer("target", "", "The target's place among the model's targets"),
    flag("has_mask", "False in an eye without the lesion, where nothing is hidden"),
    number("own", "log-odds", "The target's score"),
    number("hidden", "log-odds", "The same without the structure"),
    number("sham", "log-odds", "The same with its shams. Empty if its shape fits nowhere else"),
    *(_FALL, number("sham_fall", "probability", "The same with the shams")),
)
OCCLUSION = Table(
    "occlusion",
    "model, data set and structure, or several that are hidden together",
    *(MODEL, DATASET, STRUCTURE),
    integer("n_without_room", "images", "Left out, because the shape fits nowhere else"),
    _FALL,
    number("fall_elsewhere", "probability", "The same for the structure's shape in other places"),
    *(N_IMAGES, N_PATIENTS),
    *with_interval(number("difference", "probability", "`fall` less `fall_elsewhere`")),
    *p_values("p", "A paired t-test of `difference`, which the verdict does not use"),
    *optional(
        MASK_SOURCE,
        share("lost", "How much of the differences between the images' scores hiding takes away"),
        share("carried", "`lost`, less the same for the shams"),
        share("carried_low", "Lower end of its 95% interval"),
        share("carried_high", "Its upper end"),
        text("verdict", "`needed`, `not-needed`, `unspecific` or `undetermined`"),
        integer("patients_needed", "patients", "How many would give a verdict, at 80% power"),
    ),
)


def described(scores: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `HIDDEN` that belong to these images, with their data set and patient."""
    return scores.join(images[["dataset", "patient"]], on="row", how="inner")


def stored_scores(results: ModelResults) -> pd.DataFrame:
    return described(results.folds[-1].probed.get(HIDDEN, HIDDEN.empty()), results.model.images)


def falls(results: ModelResults) -> pd.DataFrame:
    """Return a row for each image and hidden structure, for the target that its maps explain."""
    task, which = results.model.task, results.model.options(HeatmapSettings).target
    explained = pd.concat(
        fold.images[["row", "fold", "image"]].assign(
            target=task.target_numbers(task.targets(fold.predictions, which))
        )
        for fold in results.folds
    )
    rows, masks = stored_scores(results).query("has_mask").merge(explained), results.prepared.masks

    def source(row: int, hidden: str) -> str:
        return overall(
            masks.source(row, one) for one in members(hidden) if one in masks.positions[row]
        )

    return rows.assign(mask_source=list(map(source, rows.row, rows.structure)))
