"""Did the remedy work? The plain model and the remedied one, on the same patients."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.base import Evidence
from foveal.evidence.inputs import StudyResults
from foveal.evidence.mask_source import marked
from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.remedies.measure import BeforeAndAfter
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, counts, decimals, words
from foveal.store.columns import number, optional, text, with_interval
from foveal.store.common_columns import DATASET, MASK_SOURCE, MODEL, N_PATIENTS, TRAINED_FOR
from foveal.store.tables import Table, Tables

REMEDIES = Table(
    "remedies",
    "remedied model, data set and measure",
    *(MODEL, DATASET, text("plain", "The model without the remedy")),
    text("remedy", "The settings in which the two differ, joined by commas"),
    text("measure", "A metric, `reliance`, `outside_share`, `activation_ratio` or `occlusion`"),
    *(text("about", "The cue or the structure"), text("method", "The heatmap method, if any")),
    number("before", "the measure's", "For the plain model"),
    number("after", "the measure's", "For the remedied model"),
    *with_interval(number("difference", "the measure's", "`after` less `before`")),
    *(N_PATIENTS, TRAINED_FOR, *optional(MASK_SOURCE)),
)
FALL_IS_EXPECTED = (
    "Accuracy can fall, because a shortcut also flatters the plain model on these images. The gain "
    "shows on images where the cue no longer goes with the label."
)


def _measure_name(measure: str, about: str, method: str) -> str:
    names = {
        "reliance": f"Reliance on the {about}",
        "outside_share": f"Focus outside the valid area ({method})",
        "activation_ratio": f"Focus on the {about} ({method})",
        "occlusion": f"Extra fall when the {about} is hidden",
    }
    return names.get(measure) or METRIC_NAMES[measure]


class Remedies(Evidence):
    name, title, tables = "remedies", "Before and after a remedy", (REMEDIES,)
    question, purpose = "shortcut", "Is the shortcut gone, and at what cost?"

    def tabulate_study(self, study: StudyResults, tables: Tables) -> None:
        tested = {results.model.name: results for results in study.models if results.folds}
        pairs = math.comb(len(study.models), 2)
        for remedied in tested.values():
            if not (remedy := remedied.model.remedy) or remedy.plain not in tested:
                continue
            for evaluation in (one for one in remedied.model.evaluations if one.role != "part"):
                both = tested[remedy.plain], remedied
                rows = BeforeAndAfter(*both, evaluation, tables, pairs).rows()
                about = {"plain": remedy.plain, "remedy": ", ".join(remedy.settings)}
                ordered = pd.DataFrame(rows, columns=list(REMEDIES.columns)[4:])
                tables.add(REMEDIES, ordered, **evaluation.keys, **about)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(REMEDIES, model=model, dataset=dataset)
        about = marked(rows, "about")
        measures = words("Measure", map(_measure_name, rows.measure, about, rows.method))
        warnings = ("trained for, so no proof" if own else "" for own in rows.trained_for)
        change = decimals("Change", rows.difference, rows.low, rows.high)
        is_clear = ((rows.low > 0) | (rows.high < 0)) & ~rows.trained_for
        yield View(
            "Before and after the remedy",
            [
                measures.with_small(warnings).with_style("control", rows.trained_for),
                decimals("Before", rows.before),
                decimals("After", rows.after),
                change.with_style("strong", is_clear),
                counts("Patients", rows.n_patients),
            ],
            remark=f"Before: {rows.plain.iloc[0]}. After: {model}. They differ in "
            f"{rows.remedy.iloc[0] or 'no setting'}.",
            note=FALL_IS_EXPECTED,
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        plain = study.table(REMEDIES, model=model["name"]).plain.iloc[0]
        yield f"It was compared with {plain} on the same patients, with paired 95% intervals."
