"""If the model reads a mark in the corner, then another patient's corner changes its answer."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foveal.data.preprocessing import Preprocessing
from foveal.data.records import Record
from foveal.evidence.base import LABELS, Need
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.probe_sample import AcrossFolds
from foveal.evidence.shortcuts.columns import column_test, stored_log_odds
from foveal.evidence.shortcuts.donors import SwapPlan, swap_plans
from foveal.evidence.shortcuts.estimates import reliance
from foveal.evidence.shortcuts.examples import examples_file, means_figure, pairs_figure
from foveal.evidence.shortcuts.methods_text import MethodsText
from foveal.evidence.shortcuts.remedy import remedies
from foveal.evidence.shortcuts.resized import write_resized
from foveal.evidence.shortcuts.tables import (
    CUES,
    LEVELS,
    SHORTCUT_SWAPS,
    SHORTCUTS,
    SWAP,
    SWAPPED,
    ShortcutSettings,
)
from foveal.evidence.shortcuts.verdict import CONVICTIONS, patients_needed, verdict
from foveal.evidence.shortcuts.views import shortcut_views
from foveal.evidence.stored import StoredStudy
from foveal.progress import Reporter
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.store.pictures import PreparedImages
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import AllFolds

_WANTED = Need(
    lambda model: model.options(ShortcutSettings).swaps > 0,
    "trust.swaps is 0. Remove that setting.",
)
_DONORS = Need(
    lambda model: any(swap_plans(model)),
    "Cues are swapped between patients of different classes, and too few were tested together. Add "
    "patients of each class.",
)
PAIRS_CAPTION = (
    "A typical image for each of the cues that matter most. Above, it has the cue of another "
    "patient of its own class. Below, it has that of a patient of another class. If the model's "
    "answer changes, it uses the cue. These images are altered."
)
#: A smaller fall of the AUROC within groups raises no suspicion.
_LEAST_GAP = 0.01
#: The cells of a row that only some cues fill.
_BLANK = {
    name: {"text": "", "flag": False}.get(column.type, np.nan)
    for name, column in SHORTCUTS.columns.items()
    if name not in ("model", "dataset")
}


class Shortcuts(AcrossFolds):
    name, title, version = "shortcuts", "Shortcuts", 7
    question, purpose = "shortcut", "Does the answer follow the camera, the framing or a mark?"
    needs, options = (*AcrossFolds.needs, _WANTED, LABELS, _DONORS), (ShortcutSettings, FocusRule)
    tables, probe_tables = (SHORTCUTS, SHORTCUT_SWAPS), (CUES, SWAPPED)

    def read_originals(
        self,
        model: StudiedModel,
        prepared: PreparedImages,
        records: Sequence[Record],
        steps: Preprocessing,
        folder: Path,
        reporter: Reporter,
    ) -> None:
        write_resized(swap_plans(model), prepared.stored, records, steps, folder, reporter)

    def measure(self, folds: "AllFolds", folder: Path, show: Callable[[float], None]) -> None:
        from foveal.evidence.shortcuts.measure import measure

        measure(folds, folder, show)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        """Most cues are settled in the first round, and a few take all."""
        rounds = (list(map(len, plan.rounds())) for plan in swap_plans(model))
        return sum(18 * first + 10 * sum(later) for first, *later in rounds)

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, images = results.model, results.model.images
        for plan in swap_plans(model):
            cues, swaps = (results.across_folds(t, plan.evaluation) for t in self.probe_tables)
            found = [*_swapped_rows(cues, swaps, images), *_column_rows(results, plan)]
            rows = pd.DataFrame(_BLANK | row for row in found)
            rows["remedy"] = remedies(rows, results, plan)
            tables.add(SHORTCUTS, rows, **plan.evaluation.keys)
            names = {"image": images.image[swaps.row], "patient": images.patient[swaps.row]}
            names |= {f"{role}_patient": images.patient[swaps[role]] for role in ("same", "other")}
            named = swaps.assign(**{key: own.to_numpy() for key, own in names.items()})
            tables.add(
                SHORTCUT_SWAPS, named[list(SHORTCUT_SWAPS.columns)[2:]], **plan.evaluation.keys
            )

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        return {"convictions": CONVICTIONS, "pairs_caption": PAIRS_CAPTION}

    def figures(self, study: StoredStudy) -> Figures:
        for model, dataset in study.tested(SHORTCUTS):
            stored_model, stored_dataset = study.stored_names(model, dataset)
            path = study.root / "gallery" / f"{stored_model}-{examples_file(stored_dataset)}"
            if not path.exists():
                continue
            rows = study.table(SHORTCUTS, model=model, dataset=dataset, test=SWAP)
            verdicts = dict(zip(rows.cue, rows.verdict, strict=True))
            pairs = pairs_figure(
                path, verdicts, are_probabilities=study.task(model).has_probabilities
            )
            yield ("swaps", model, dataset), pairs
            if means := means_figure(path, study.settings["colormap"]):
                yield ("mean-maps", model, dataset), means

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        verdicts = study.table(SHORTCUTS, model=model, dataset=dataset).verdict
        return ("swaps", PAIRS_CAPTION) if verdicts.isin(CONVICTIONS).any() else None

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        return shortcut_views(
            study.table(SHORTCUTS, model=model, dataset=dataset), study.words.unit
        )

    def study_sentences(self, study: StoredStudy) -> Iterator[str]:
        if len(rows := study.table(SHORTCUTS)):
            yield MethodsText(rows, study.words.unit).text


def _swapped_rows(
    cues: pd.DataFrame, swaps: pd.DataFrame, images: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    for cue in cues.drop(columns="dataset").to_dict("records"):
        row = cue | reliance(swaps[swaps.cue == cue["cue"]], images) | {"test": SWAP}
        yield _judged(row)


def _judged(row: dict[str, Any]) -> dict[str, Any]:
    row = row | verdict(row)
    return row | {
        "patients_needed": patients_needed(row) if row["verdict"] == "undetermined" else np.nan
    }


def _column_rows(results: ModelResults, plan: SwapPlan) -> Iterator[dict[str, Any]]:
    """Test the columns that form subgroups, and the data set where several are pooled."""
    model, log_odds = results.model, stored_log_odds(results.predictions, results.model.task)
    for name, levels in ({"dataset": model.images.dataset} | dict(model.subgroups.items())).items():
        if levels[plan.surveyed.index].nunique() > 1:
            tested = column_test(levels, plan, log_odds, draws=model.draws, seed=model.seed)
            row = _judged(_BLANK | tested | {"cue": name, "test": LEVELS})
            is_flattered = row["verdict"] == "undetermined" and row["gap_low"] > _LEAST_GAP
            yield row | {"suspect": bool(row["suspect"] or is_flattered)}
