"""Which masks did Foveal find itself, which did it decline, and which should a person check?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.tables import ALIGNMENT_IMAGES
from foveal.evidence.base import Evidence
from foveal.evidence.design.views import outline_colors
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.mask_source import AUTOMATIC, GIVEN, MASK_SOURCES, overall
from foveal.evidence.stored import StoredStudy
from foveal.report.html import embedded
from foveal.report.view import View, counts, words
from foveal.report.wording import listed
from foveal.store.columns import share, text
from foveal.store.common_columns import DATASET, IMAGE, LABEL, MODEL, STRUCTURE
from foveal.store.tables import Table, Tables

AUTOMATIC_MASKS = Table(
    "automatic_masks",
    "model, image and structure that Foveal looked for",
    *(MODEL, DATASET, IMAGE, LABEL, STRUCTURE, text("outcome", "`automatic` or `declined`")),
    share("certainty", "It orders the masks for a check, and is no probability"),
    text("reason", "Why it was declined"),
    text("picture", "For the least certain images, a file in `gallery/`"),
)
_DECLINED = "declined"
#: The report shows so many of the least certain images, and so many in which nothing is marked.
_LEAST_CERTAIN, _UNMARKED = 12, 6


class AutomaticMasks(Evidence):
    name, title, tables = "automatic", "Automatic masks", (MASK_SOURCES, AUTOMATIC_MASKS)
    question, purpose = "anatomy", "Which outlines did Foveal draw itself, and are they right?"

    def why_left_out(self, model: StudiedModel) -> str:
        return ""

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, rows = results.model, pd.DataFrame(_outcomes(results))
        if rows.empty or ((rows.outcome == GIVEN).all() and not model.automatic.eyes):
            return
        images = model.images[["dataset", "image", "label_group"]]
        rows = rows.join(images.rename(columns={"label_group": "label"}), on="row")
        found = _with_pictures(rows[rows.outcome != GIVEN]).assign(model=model.name)
        tables.add(AUTOMATIC_MASKS, found[list(AUTOMATIC_MASKS.columns)])
        for evaluation in model.evaluations:
            for structure, own in evaluation.of(rows).groupby("structure"):
                tables.add(MASK_SOURCES, [_counted(own)], **evaluation.keys, structure=structure)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(MASK_SOURCES, model=model, dataset=dataset)
        declined = _of(study, model, dataset).query("outcome == @_DECLINED")
        by_label = (_by_label(declined[declined.structure == name]) for name in rows.structure)
        columns = [
            words("Structure", rows.structure),
            counts("Given", rows.n_given),
            counts("Automatic", rows.n_automatic),
            counts("Declined", rows.n_declined),
            words("Declined, by label", by_label),
        ]
        yield View("Where the masks come from", columns, remark="Among the images with a map.")
        groups = declined.groupby("reason")
        columns = [
            words("Reason", groups.groups),
            words("Structure", (", ".join(names) for names in groups.structure.unique())),
            counts("Images", (len(own.drop_duplicates(["dataset", "image"])) for _, own in groups)),
        ]
        yield View("Why Foveal declined to mark a structure", columns, in_paper=False)

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        def sheet(model: str, dataset: str) -> list[dict[str, str]]:
            rows = _of(study, model, dataset).query("picture != ''")
            pictures = rows.sort_values("certainty", kind="stable").groupby("picture", sort=False)
            return [
                {"source": source, "image": own.image.iloc[0], "caption": _caption(own)}
                for file, own in pictures
                if (source := embedded(study.root / "gallery" / str(file)))
            ]

        return {"sheet": sheet, "colors": outline_colors(study)}

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        rows = study.table(AUTOMATIC_MASKS, model=model["name"])
        if len(found := rows[rows.outcome == AUTOMATIC]):
            yield (
                f"Masks of the {_with_counts(found)} were automatic: Foveal made them, and nobody "
                "drew or corrected them."
            )
        if len(declined := rows[rows.outcome == _DECLINED]):
            yield (
                f"Foveal declined to mark the {_with_counts(declined)}, and these images were left "
                "out of that structure's tests."
            )
        tested = study.table(ALIGNMENT_IMAGES, model=model["name"])
        sides = tested[tested.reindex(columns=["eye_source"]).eye_source == AUTOMATIC]
        if count := len(sides.drop_duplicates(["dataset", "image"])):
            yield f"The eye's side was found automatically in {_images(count)}."


def _outcomes(results: ModelResults) -> Iterator[dict[str, Any]]:
    """Yield an entry for each mask that the model's tests use, and for each that was declined."""
    automatic, masks = results.model.automatic, results.prepared.masks
    for mask in masks.index[masks.index.row.isin(automatic.rows)].itertuples():
        about = {"row": mask.row, "structure": mask.structure, "reason": ""}
        about["is_added"] = mask.structure in automatic.added.get(mask.row, ())
        certainty = masks.automatic.get(mask.row, {}).get(mask.structure, np.nan)
        yield about | {"outcome": masks.source(mask.row, mask.structure), "certainty": certainty}
    for row, declined in automatic.declined.items():
        for structure, reason in declined.items():
            about = {"row": row, "structure": structure, "reason": reason, "is_added": False}
            yield about | {"outcome": _DECLINED, "certainty": np.nan}


def _with_pictures(rows: pd.DataFrame) -> pd.DataFrame:
    """Name a picture for each data set's least certain images, and for some without any mask."""
    shown = []
    for _, own in rows.groupby("dataset"):
        least = own.groupby("row").certainty.min()
        shown += [*least.dropna().nsmallest(_LEAST_CERTAIN).index]
        shown += [*least.index[least.isna()][:_UNMARKED]] if least.notna().any() else []
    pictures = [f"automatic-{row}.jpg" if row in shown else "" for row in rows.row]
    return rows.assign(picture=pictures).sort_values(["row", "structure"])


def _counted(rows: pd.DataFrame) -> dict[str, object]:
    declined = rows.outcome == _DECLINED
    return {
        "mask_source": AUTOMATIC if declined.all() else overall(rows.outcome[~declined]),
        **{f"n_{name}": (rows.outcome == name).sum() for name in (GIVEN, AUTOMATIC, _DECLINED)},
        "n_corrected": (rows.is_added & (rows.outcome == GIVEN)).sum(),
        "reason": min(rows.reason[declined].mode(), default=""),
    }


def _of(study: StoredStudy, model: str, dataset: str) -> pd.DataFrame:
    rows = study.table(AUTOMATIC_MASKS, model=model)
    return rows[rows.dataset.isin(study.members(model, dataset))]


def _by_label(rows: pd.DataFrame) -> str:
    labels = rows.label[rows.label != ""].value_counts().sort_index()
    return ", ".join(f"{label}: {count}" for label, count in labels.items())


def _caption(rows: pd.DataFrame) -> str:
    """`rows` are one image's, from its least certain mask on."""
    first = rows.iloc[0]
    if first.outcome == _DECLINED:
        return f"Declined. {first.reason}"
    missing = "".join(f" No {name}." for name in rows.structure[rows.outcome == _DECLINED])
    return f"Automatic {first.structure}: certainty {first.certainty:.2f}.{missing}"


def _with_counts(rows: pd.DataFrame) -> str:
    return listed(f"{name} ({_images(n)})" for name, n in rows.groupby("structure").size().items())


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"
