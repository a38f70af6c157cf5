"""The pictures of the report's contact sheet of automatic masks."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from foveal.evidence.automatic.evidence import AUTOMATIC_MASKS
from foveal.findings.explorer.cases import ExplainedCases
from foveal.render.overlay import outlined

_TILE = 320


def save_least_certain(cases: ExplainedCases, folder: Path) -> None:
    shown = cases.study.table(AUTOMATIC_MASKS).query("picture != ''").drop_duplicates("picture")
    for case in shown.merge(cases.rows).itertuples():
        image = Image.open(io.BytesIO(cases.originals.for_display(case.row))).convert("RGB")
        lies = cases.geometry(case)
        lies = replace(lies, original_width=image.width, original_height=image.height)
        restored = {
            cases.outline_colors[name]: lies.restore(mask.astype(np.float32))
            for name, mask in cases.masks(case).items()
        }
        tile = outlined(np.asarray(image), restored, _TILE)
        tile.save(folder / case.picture, quality=85, subsampling=0)
