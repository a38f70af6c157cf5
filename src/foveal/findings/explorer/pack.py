"""Pack cases for the browser: a small entry to sort and filter by, and blobs to draw from.

A picture's blob is WebP or JPEG. A case's is zlib: a line of JSON, and the grids that it lists.
A grid is bytes, each stored as its difference from the byte before. `draw.js` reads both.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import cv2
import numpy as np
import pandas as pd

from foveal.data.geometry import size_of
from foveal.evidence.anatomy.tables import ALIGNMENT_IMAGES
from foveal.evidence.automatic.evidence import AUTOMATIC_MASKS
from foveal.evidence.design.tables import IMAGE_GROUPS, PREDICTIONS
from foveal.evidence.focus.measure import FOCUS_IMAGES
from foveal.findings.explorer.cases import CASE_KEYS, CaseRow, ExplainedCases
from foveal.findings.explorer.signs import packed_signs
from foveal.render import overlay
from foveal.stats.arrays import Array

#: A case's entry, and the blobs that no earlier case has brought.
Packed = tuple[dict[str, Any], dict[str, str]]


def described(cases: ExplainedCases) -> dict[str, Any]:
    """Describe what holds for all cases."""
    from matplotlib import colormaps

    study, table = cases.study, cases.table
    ramp = colormaps[study.settings["colormap"]](np.arange(256))[:, :3] * 255
    groups, tested = study.table(IMAGE_GROUPS), len(study.table(PREDICTIONS))
    return {
        "version": 1,
        "synthetic": study.settings["synthetic"],
        "total": {"cases": len(table), "mistakes": int(table.mistake.sum()), "tested": tested},
        "look": {
            "ramp": ramp.round().astype(int).tolist(),
            "layers": list(zip(overlay.LAYER_COLORS, overlay.LAYER_MEANINGS, strict=True)),
            "opacity": overlay.OPACITY,
            "dimmed": overlay.DIMMED,
        },
        "outlines": list(cases.outline_colors.items()),
        "columns": list(groups.column.unique()),
        "areas": [(name, study.valid_area_name(name)) for name in table.dataset.unique()],
        "models": [
            {"name": name, "methods": cases.methods(name).reset_index().to_dict("records")}
            for name in (model["name"] for model in study.settings["models"])
            if name in table.model.to_numpy()
        ],
    }


def packed(cases: ExplainedCases, first: Collection[str] = ()) -> Iterator[Packed]:
    """Pack the cases whose ids are `first`, and then the others in the order of their table."""
    study, shown = cases.study, set[int]()
    methods = {model: cases.methods(model) for model in cases.table.model.unique()}
    outside = _by_case(study.table(FOCUS_IMAGES), ["method", "outside_share"])
    shares = _by_case(study.table(ALIGNMENT_IMAGES), ["method", "structure", "activation_ratio"])
    groups = study.table(IMAGE_GROUPS).groupby(["dataset", "image"]).group.agg(list).to_dict()
    unmarked = study.table(AUTOMATIC_MASKS).query("reason != ''")
    unmarked = unmarked.drop_duplicates(["dataset", "image", "structure"])
    declined = _by_case(unmarked, ["structure", "reason"], ["dataset", "image"])
    table = cases.table.assign(place=range(len(cases.table)))
    table = table.sort_values("id", key=lambda ids: ~ids.isin(first), kind="stable")
    repeated = table.duplicated(["model", "row"], keep=False)
    for case, has_others in zip(table.itertuples(), repeated, strict=True):
        key = case.model, case.fold, case.dataset, case.image
        strays, own = dict(outside.get(key, ())), methods[case.model]
        texts = "id", "model", "dataset", "image", "label", "group", "predicted", "target"
        entry = {name: getattr(case, name) for name in texts} | {
            "fold": case.fold if has_others else "",
            "place": case.place,
            "mistake": case.mistake,
            "confidence": _rounded(case.confidence),
            "columns": groups.get(key[2:], []),
            "strays": [_rounded(strays.get(method)) for method in own.index],
            "certainty": _rounded(min(cases.automatic(case).values(), default=None)),
            "picture": f"picture-{case.row}",
        }
        reasons = declined.get((case.dataset, case.image), [])
        blobs = {case.id: _drawing(cases, case, own, shares.get(key, []), reasons)}
        entry["signs"], pictures = packed_signs(cases, case) if case.has_signs else ([], {})
        blobs |= pictures
        if case.row not in shown:
            shown.add(case.row)
            blobs[entry["picture"]] = cases.originals.for_display(case.row)
        yield entry, {name: base64.b64encode(blob).decode() for name, blob in blobs.items()}


def _drawing(
    cases: ExplainedCases,
    case: CaseRow,
    methods: pd.DataFrame,
    shares: list[Any],
    declined: list[Any],
) -> bytes:
    maps, masks = cases.maps(case), cases.masks(case)
    copies = methods.same_as[methods.same_as != ""]
    grids = [("map", key, _as_bytes(one.raw)) for key, one in maps.items() if key not in copies]
    grids += [("mask", name, _outlinable(mask)[None]) for name, mask in masks.items()]
    steps = cases.study.model(case.model)["preprocessing"]
    if any(steps.get(name) for name in ("blank_background", "blank_boxes", "oval")):
        is_black = cases.seen(case).max(axis=2) == 0
        grids.append(("hidden", "", 255 * is_black.astype(np.uint8)[None]))
    lies = cases.geometry(case)
    header = {
        "geometry": (size_of(lies.shape), lies.left, lies.top, lies.width, lies.height),
        "grids": [(kind, name, *grid.shape) for kind, name, grid in grids],
        "thin": [name for name, mask in masks.items() if overlay.is_thin(mask)],
        "automatic": list(cases.automatic(case)),
        "declined": declined,
        "shares": [(method, structure, _rounded(share)) for method, structure, share in shares],
    }
    parts = (np.diff(grid.ravel(), prepend=np.uint8(0)).tobytes() for _, _, grid in grids)
    return zlib.compress(b"".join([json.dumps(header).encode(), b"\n", *parts]))


def _as_bytes(raw: Array) -> Array:
    """Put each color layer on its own scale, as the overlay has it."""
    low, spread = raw.min(axis=(1, 2), keepdims=True), np.ptp(raw, axis=(1, 2), keepdims=True)
    return np.rint(255 * ((raw - low) / np.where(spread > 0, spread, 1))).astype(np.uint8)


def _outlinable(coverage: Array) -> Array:
    """Each separate part reaches 255, so that a lesion smaller than a pixel is outlined too."""
    drawn = (coverage := coverage.astype(np.float32)) > 0
    count, numbered = cv2.connectedComponents(drawn.astype(np.uint8))
    parts, covered = np.asarray(numbered)[drawn].astype(np.intp), coverage[drawn]
    peaks, levels = np.zeros(count, np.float32), np.zeros(coverage.shape, np.uint8)
    np.maximum.at(peaks, parts, covered)
    levels[drawn] = np.rint(15 * covered / peaks[parts]) * 17
    return levels


def _by_case(
    rows: pd.DataFrame, columns: list[str], keys: list[str] = CASE_KEYS
) -> dict[tuple[str, ...], list[Any]]:
    found = defaultdict(list)
    for row in rows[keys + columns].itertuples(index=False, name=None):
        found[row[: len(keys)]].append(row[len(keys) :])
    return found


def _rounded(value: float | None) -> float | None:
    return None if pd.isna(value) else round(float(value), 6)  # type: ignore[arg-type]
