"""The typical case of each model and data set, as a small picture for the report's summary."""

from pathlib import Path

import numpy as np
from PIL import Image

from foveal.evidence.anatomy.tables import ALIGNMENT_IMAGES
from foveal.evidence.focus.measure import FOCUS, FOCUS_IMAGES
from foveal.findings.explorer.cases import CASE_KEYS, CaseRow, ExplainedCases
from foveal.findings.facts import Facts
from foveal.findings.ranking import recommended
from foveal.findings.right_anatomy import RightAnatomy
from foveal.render.overlay import is_thin, outlined, overlay
from foveal.report.figures import figure_name
from foveal.stats.arrays import Array
from foveal.store.columns import optional, text
from foveal.store.common_columns import DATASET, IMAGE, METHOD, MODEL
from foveal.store.tables import Table

TYPICAL = Table(
    "typical",
    "model and data set: the case with the median share of its focus on anatomy, or outside",
    *(MODEL, DATASET, IMAGE, METHOD, text("case", "Its id in the case explorer")),
    text("file", "The image beside its map, in `gallery/`"),
    *optional(text("automatic", "The structures in it whose outlines Foveal made")),
)
_TILE = 280


def save_typical_cases(cases: ExplainedCases, folder: Path) -> None:
    study, rows = cases.study, []
    for model, dataset in study.tested(FOCUS):
        facts = Facts(study, model, dataset)
        method = recommended(facts) or cases.methods(model).index[0]
        own = cases.table[cases.table.dataset.isin(study.members(model, dataset))]
        on_anatomy = study.table(ALIGNMENT_IMAGES, model=model, method=method).merge(own[CASE_KEYS])
        shares = (
            RightAnatomy(facts)
            .of(on_anatomy)
            .groupby(CASE_KEYS)
            .activation_ratio.max()
            .rename("share")
        )
        if shares.empty:
            outside = study.table(FOCUS_IMAGES, model=model, method=method)
            shares = outside.set_index(CASE_KEYS).outside_share.rename("share")
        if (ranked := own.merge(shares.reset_index()).sort_values(["share", "id"])).empty:
            continue
        case = next(ranked.iloc[len(ranked) // 2 :].itertuples())
        file = figure_name("typical", model, dataset).removesuffix("png") + "jpg"
        _picture(cases, case, method, study.settings["colormap"]).save(
            folder / file, quality=85, subsampling=0
        )
        names = {"model": model, "dataset": dataset, "image": case.image, "method": method}
        found = ", ".join(name for name in _outlined(cases, case) if name in cases.automatic(case))
        rows.append(names | {"case": case.id, "file": file, "automatic": found})
    TYPICAL.write(rows, folder)


def _outlined(cases: ExplainedCases, case: CaseRow) -> dict[str, Array]:
    return {name: mask for name, mask in cases.masks(case).items() if not is_thin(mask)}


def _picture(cases: ExplainedCases, case: CaseRow, method: str, colormap: str) -> Image.Image:
    seen, colors = cases.seen(case), cases.outline_colors
    masks = {colors[name]: mask for name, mask in _outlined(cases, case).items()}
    layers = cases.maps(case)[method].layers(seen.shape[:2])
    colored = overlay(seen, layers, colormap)
    tiles = [np.asarray(outlined(one, masks, _TILE)) for one in (seen, colored)]
    both, lies = Image.fromarray(np.hstack(tiles)), cases.geometry(case)
    # The model's input may be squeezed, but a clinician knows the eye in its own shape.
    stretch = (lies.original_width / lies.original_height) / (lies.width / lies.height)
    return both.resize((round(both.width * stretch), both.height), Image.Resampling.LANCZOS)
