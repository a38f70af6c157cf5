"""Which maps were drawn, and does their focus stay in the valid area? This needs no mask."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.base import Evidence
from foveal.evidence.design.sentences import stored_sentences
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.focus.measure import (
    FOCUS,
    FOCUS_GROUPS,
    FOCUS_IMAGES,
    focus_rows,
    measure_outside,
    straying,
)
from foveal.evidence.groups import by_group, grouping
from foveal.evidence.inputs import ModelResults
from foveal.evidence.stored import StoredStudy
from foveal.evidence.wording import SOURCES, control_name, explained_class, named_controls
from foveal.report.view import View, counts, methods, percents, words
from foveal.report.wording import listed, percent_range
from foveal.store.tables import Tables


class Focus(Evidence):
    name, title = "maps", "Straying maps"
    question, purpose = "anatomy", "Do the maps stay inside the eye?"
    tables = FOCUS, FOCUS_GROUPS, FOCUS_IMAGES

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        outside = pd.concat(r for fold in results.folds for r in measure_outside(results, fold))
        tables.add(FOCUS_IMAGES, outside[list(FOCUS_IMAGES.columns)])
        same, compared = results.same_as, results.compared
        for evaluation in results.model.evaluations:
            if (rows := evaluation.of(outside)).empty:
                continue
            focus = pd.DataFrame(focus_rows(rows, compared)).assign(**evaluation.keys)
            focus["uses_class"] = [results.maps[key].uses_class for key in focus.method]
            tables.add(FOCUS, focus.assign(same_as=focus.method.map(same))[list(FOCUS.columns)])
            groups = compared.groups(rows, "outside_share", "outside_area")
            tables.add(FOCUS_GROUPS, groups, **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(FOCUS, model=model, dataset=dataset)
        area = study.valid_area_name(dataset)
        columns = [
            methods(rows),
            words("Layer", rows.layer),
            counts("Images", rows.n),
            counts("Empty", rows.n_empty),
            counts("Sign unsure", rows.n_ambiguous),
            percents("Focus outside", rows.outside_share, rows.low, rows.high),
            percents("Area outside", rows.outside_area),
            words("Remarks", _remarks(rows)),
        ]
        yield View(f"Layers, empty maps, and focus outside {area}", columns, folded=True)
        groups = study.table(FOCUS_GROUPS, model=model, dataset=dataset)
        title = f"Focus outside {area}, {grouping(study.task(model))}"
        yield by_group(title, groups, "outside_share", "outside_area")

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        return {"overview": _overview}

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        focus, heatmaps = study.table(FOCUS, model=model["name"]), model["heatmaps"]
        entries = {e["key"] or e["name"]: e for e in heatmaps["methods"] if not model["given_maps"]}
        methods = focus[focus.kind == "method"].drop_duplicates("method").itertuples()
        drawn = listed(_described(m.method, m.layer, entries.get(m.method, {})) for m in methods)
        if model["given_maps"]:
            yield f"Heatmaps from {drawn} were supplied."
        else:
            limit = _sampled(study, model)
            yield f"Heatmaps of {explained_class(model)} were drawn with {drawn}{limit}."
            yield from stored_sentences(study, model["name"], "heatmap precision", "approximation")
        twins = focus[(focus.kind == "method") & (focus.same_as != "")].drop_duplicates("method")
        for first, rows in twins.groupby("same_as"):
            yield f"The maps of {listed([first, *rows.method])} were identical."
        if controls := list(focus.method[focus.kind == "control"].unique()):
            yield f"The controls were {named_controls(controls, 'and')}."
        counts = _explained(study, model)
        for key, count in counts[counts < counts.max()].items():
            yield f"The maps of {key} were drawn for only {count:,} of those images."


def _explained(study: StoredStudy, model: dict[str, Any]) -> pd.Series:
    """Return for how many images each method was drawn."""
    maps = study.table(FOCUS_IMAGES, model=model["name"])
    return maps.drop_duplicates(["dataset", "image", "method"]).groupby("method").size()


def _sampled(study: StoredStudy, model: dict[str, Any]) -> str:
    tested = study.table(PREDICTIONS, model=model["name"]).drop_duplicates(["dataset", "image"])
    if (count := _explained(study, model).max()) < len(tested):
        even = ", as even over the labels as their numbers allowed" if any(tested.label) else ""
        return f", for a seeded sample of {count:,} of the {len(tested):,} tested images{even}"
    return ""


def _described(key: str, layer: str, entry: dict[str, Any]) -> str:
    """Return a method's name, with its source, its layer and its options."""
    options = [
        f"{k} {v}" for k, v in entry.items() if v is not None and k not in ("name", "key", "layer")
    ]
    about = [SOURCES.get(entry.get("name", "")), layer and f"at {layer}", *options]
    return key + (f" ({'; '.join(filter(None, about))})" if any(about) else "")


def _remarks(focus: pd.DataFrame) -> Iterator[str]:
    for row in focus.itertuples():
        remarks = []
        if row.kind == "control":
            remarks.append(f"Control: {control_name(row.method)}.")
        elif not row.uses_class:
            remarks.append("Never uses the class.")
        if row.same_as:
            remarks.append(f"The same maps as {row.same_as}.")
        yield " ".join(remarks)


def _overview(focus: pd.DataFrame, area: str) -> Iterator[str]:
    if focus.outside_area.any():
        yield (
            f"Outside {area} lie {percent_range(focus.outside_share)} of the focus, and "
            f"{percent_range(focus.outside_area)} of the image."
        )
    if 0 < len(strays := focus[straying(focus)]) < len(focus):
        yield f"The focus of {listed(strays.method)} lies there more than by chance."
    for first, rows in focus[focus.same_as != ""].groupby("same_as"):
        yield f"The maps of {listed([first, *rows.method])} are identical: one piece of evidence."
