"""If a map shows what the model uses, its top pixels alone carry the model's answer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foveal.evidence.design.patients import Patients
from foveal.evidence.focus.measure import FOCUS, copies_among
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.known_answer.evidence import KnownAnswer
from foveal.evidence.margin.leads import MarginTest
from foveal.evidence.margin.patients import planned_images
from foveal.evidence.margin.stopping import LEAST_CHANCE, looks
from foveal.evidence.margin.tables import (
    MARGIN,
    MARGIN_CONTROLS,
    MARGIN_IMAGES,
    MARGIN_PAIRS,
    MEASURED,
    SHARES,
    MarginSettings,
)
from foveal.evidence.probe_sample import IMAGE_CONTROLS, AcrossFolds, probed_together
from foveal.evidence.rounds import EARLY, FIRST_ROUND, RoundSettings, rounds
from foveal.evidence.sanity.evidence import Sanity
from foveal.evidence.stored import StoredStudy
from foveal.evidence.wording import named_controls
from foveal.report.figures import Figures
from foveal.report.view import View, aligned, corrected_p, decimals, methods
from foveal.report.wording import listed, percent
from foveal.stats.significance import ALPHA
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import AllFolds


class Margin(AcrossFolds):
    name, title, controls = "margin", "Margin test", IMAGE_CONTROLS
    version = 4
    options, after = (MarginSettings, RoundSettings), (Sanity, KnownAnswer)
    question, purpose = "method", "Do a map's top pixels carry the model's answer?"
    tables, probe_tables = (MARGIN, MARGIN_CONTROLS, MARGIN_PAIRS, MARGIN_IMAGES), (MEASURED,)

    def measure(self, folds: "AllFolds", folder: Path, show: Callable[[float], None]) -> None:
        from foveal.evidence.margin.measure import tested_margins

        MEASURED.write(tested_margins(folds, show), folder)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        """About a third of the maps go on after the first round."""
        images = np.where(planned_images(model)["round"], 1 / 3, 1).sum()
        return 2 * len(SHARES) * len(methods) * images

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        images, planned = pd.concat(f.images for f in results.folds), planned_images(results.model)
        margins = images.merge(results.folds[-1].probed[MEASURED], on=["fold", "row"])
        tables.add(MARGIN_IMAGES, margins.drop(columns="row"))
        compared = probed_together(results, margins)
        for evaluation in results.model.evaluations:
            test = MarginTest(evaluation.of(margins), compared, looks(evaluation.of(planned)))
            if test.methods:  # trust.skip may have named them all
                add = partial(tables.add, **evaluation.keys)
                add(MARGIN, test.summary())
                add(MARGIN_CONTROLS, test.against_controls())
                add(MARGIN_PAIRS, test.pairs())

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.margin.figures import margin_figure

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
        widened = ", widened where the test ended early" if any(rows.get("stopped", ())) else ""
        return self.name, (
            f"Each map's margin over {tested_on(rows)} {Patients(study).word(model, dataset)}"
            f", with its 95% interval{widened}. A method beats the controls (gray) if its line in "
            "the right panel lies right of zero. Identical maps are shown once."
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
        if model["trust"].get("stop_early") and _had_rounds(study, model):
            yield (
                f"Maps were tested in rounds that began with {FIRST_ROUND} and doubled. A method "
                "got no further round if another test had ruled it out, or if its predictive "
                "probability of beating a control, or of ending clearly ahead of the leading "
                f"method, was under {LEAST_CHANCE:.0%}. "
                f"Each early look spent {(1 - EARLY) / ALPHA:.0%} of the error rate and the last "
                "the rest, and the p-values and intervals allow for that. Comparisons were paired "
                "on the images that both maps had. A map that ended early was given the margin of "
                "the best method tested longest, plus its paired difference from that method."
            )


def _had_rounds(study: StoredStudy, model: dict[str, Any]) -> bool:
    rows = study.table(MARGIN, model=model["name"])
    images = study.table(MARGIN_IMAGES, model=model["name"]).groupby(["dataset", "method"]).size()
    return rows.stopped.any() or len(rounds(images.max())) > 1


def tested_on(rows: pd.DataFrame) -> str:
    """Say on how many patients these maps were tested, such as "24 to 68"."""
    return " to ".join(map(str, sorted({rows.n_patients.min(), rows.n_patients.max()})))


def closest(leads: pd.DataFrame) -> pd.DataFrame:
    """Return each method's smallest lead among these rows of MARGIN_CONTROLS."""
    return leads.sort_values("difference", kind="stable").drop_duplicates("method")
