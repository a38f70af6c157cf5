"""If a map shows what the model uses, its top pixels alone carry the model's answer."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from foveal.data.folds import Fold
from foveal.evidence.design.patients import Patients
from foveal.evidence.focus.measure import FOCUS, copies_among
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.margin.figures import margin_figure
from foveal.evidence.margin.tables import (
    MARGIN,
    MARGIN_CONTROLS,
    MARGIN_IMAGES,
    MARGIN_PAIRS,
    MEASURED,
    SHARES,
    MarginSettings,
    MarginTest,
)
from foveal.evidence.probe_sample import (
    IMAGE_CONTROLS,
    ProbeRows,
    Probing,
    part_of,
    probed_together,
)
from foveal.evidence.stored import StoredStudy
from foveal.evidence.wording import named_controls
from foveal.heatmaps.settings import HeatmapSettings
from foveal.report.figures import Figures
from foveal.report.view import View, aligned, corrected_p, decimals, methods
from foveal.report.wording import listed, percent
from foveal.stats.arrays import Array
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import ProbeBatch


class Margin(Probing):
    name, title, controls = "margin", "Margin test", IMAGE_CONTROLS
    version = 2
    question, purpose = "method", "Do a map's top pixels carry the model's answer?"
    tables, probe_tables = (MARGIN, MARGIN_CONTROLS, MARGIN_PAIRS, MARGIN_IMAGES), (MEASURED,)

    def rows(self, model: StudiedModel, fold: Fold) -> Array:
        """Return one image of each patient, among those that the study explains."""
        explained = model.sample(model.options(HeatmapSettings).sample or len(model.tested))
        firsts = model.images.loc[explained].drop_duplicates(["dataset", "patient"])
        chosen = firsts.groupby("dataset").head(model.options(MarginSettings).patients)
        return part_of(fold, chosen.index.to_numpy(), model)

    def probe(self, batch: "ProbeBatch") -> ProbeRows:
        from foveal.evidence.margin.measure import batch_margins

        return ((MEASURED, row) for row in batch_margins(batch))

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        return 2 * len(SHARES) * len(methods)

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        margins = results.probed(MEASURED)
        tables.add(MARGIN_IMAGES, margins.drop(columns="row"))
        for evaluation in results.model.evaluations:
            test = MarginTest(evaluation.of(margins), probed_together(results, margins))
            if test.methods:  # trust.skip may have named them all
                add = partial(tables.add, **evaluation.keys)
                add(MARGIN, test.summary())
                add(MARGIN_CONTROLS, test.against_controls())
                add(MARGIN_PAIRS, test.pairs())

    def figures(self, study: StoredStudy) -> Figures:
        for model, dataset in study.tested(MARGIN):
            table = partial(study.table, model=model, dataset=dataset)
            copies = list(copies_among(table(MARGIN).method, table(FOCUS)))
            margins = table(MARGIN)[~table(MARGIN).method.isin(copies)]
            yield (
                (self.name, model, dataset),
                margin_figure(margins, closest(table(MARGIN_CONTROLS)), study.words.unit),
            )

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if (rows := study.table(MARGIN, model=model, dataset=dataset)).empty:
            return None
        return self.name, (
            f"Each map's margin over {rows.n_patients.max()} {Patients(study).word(model, dataset)}"
            ", with its 95% interval. A method beats the controls (gray) if its line in the right "
            "panel lies right of zero. Identical maps are shown once."
        )

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(MARGIN, model=model, dataset=dataset, kind="method")
        leads = study.table(MARGIN_CONTROLS, model=model, dataset=dataset)
        columns = [methods(rows)]
        for control, own in aligned(rows, leads, ["method"], "control").items():
            columns.append(decimals(f"Over {control}", own.difference, own.low, own.high))
            columns.append(corrected_p("p", own))
        yield View(
            "Margins less each control's",
            [*columns, corrected_p("p, all four", rows)],
            remark=f"In {study.words.unit}. The p-values are one-sided, with Holm's correction.",
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        images = study.table(MARGIN_IMAGES, model=model["name"])[["dataset", "image"]]
        each = ", one for each patient" if Patients(study).units == "patients" else ""
        yield (
            f"The margin test took {len(images.drop_duplicates())} images{each}. A "
            f"map's margin was the explained score, in {study.words.unit}, with only the map's "
            "top pixels kept, less that with only those pixels removed. Removed pixels were "
            "blurred, and the "
            f"margin was averaged over the top {listed(percent(s, 0) for s in SHARES)}. A method "
            f"counted as faithful if its margin exceeded those of "
            f"{named_controls(IMAGE_CONTROLS, 'and')} (the largest p-value of four "
            "one-sided paired t-tests, with Holm's correction). Margins have t intervals."
        )


def closest(leads: pd.DataFrame) -> pd.DataFrame:
    """Return each method's smallest lead among these rows of MARGIN_CONTROLS."""
    return leads.sort_values("difference", kind="stable").drop_duplicates("method")
