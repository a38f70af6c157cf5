"""Evidence from edits: on a sample of patients, how far does each edit lower the model's answer?"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from foveal.edits.edit import Edit, score_edits
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.means import ComparedMethods, by_patient
from foveal.evidence.probe_sample import ProbeRows, Probing
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, corrected_p, counts, decimals, words
from foveal.stats.significance import holm
from foveal.store.columns import integer, number, p_values, text, with_interval
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, N_PATIENTS, ROW
from foveal.store.tables import Table, Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import ProbeBatch

_EDIT = text("edit", "The edit's name"), number("amount", "the edit's", "How strong it is")
_FALLS = (
    number("fall", "probability", "How far the target's probability falls with the edit"),
    number("sham_fall", "probability", "The same with its shams"),
)


def falls_table(kind: str) -> Table:
    """Return the table that the stage of this kind of evidence stores."""
    return Table(f"{kind}_falls", "probed image, edit and amount", ROW, *_EDIT, *_FALLS)


def effects_table(kind: str) -> Table:
    """Return the table of results for this kind of evidence."""
    return Table(
        kind,
        "model, data set, edit and amount",
        *(MODEL, DATASET, *_EDIT),
        integer("n_without_sham", "images", "Left out, because the edit has no sham for them"),
        *(*_FALLS, N_IMAGES, N_PATIENTS),
        *with_interval(number("difference", "probability", "`fall` less `sham_fall`")),
        *p_values("p", "A paired t-test"),
    )


class Editing(Probing):
    """Give it `edits`, an `effects_table` as `tables` and a `falls_table` as `probe_tables`."""

    def edits(self, model: StudiedModel) -> Sequence[Edit]:
        raise NotImplementedError

    def probe(self, batch: "ProbeBatch") -> ProbeRows:
        edits = self.edits(batch.model)
        for picture, probability in batch.pictures_to_edit():
            for edit, (own, edited, sham) in score_edits(picture, edits, probability):
                about = {"row": picture.row, "edit": edit.name, "amount": edit.amount}
                yield self.probe_tables[0], about | {"fall": own - edited, "sham_fall": own - sham}

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        return 1 + 5 * len(self.edits(model))

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        falls = results.probed(self.probe_tables[0])
        for evaluation in results.model.evaluations:
            if len(rows := evaluation.of(falls)):
                tables.add(self.tables[0], self.effects(rows, results), **evaluation.keys)

    def effects(self, falls: pd.DataFrame, results: ModelResults) -> pd.DataFrame:
        """Return one data set's rows of this evidence's table, which is an `effects_table`."""
        effects = pd.DataFrame(_paired_effects(falls, results.compared))
        return effects.assign(p_holm=holm(effects.p))

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(self.tables[0], model=model, dataset=dataset)
        columns = [
            words("Edit", rows.edit),
            counts("Amount", rows.amount),
            counts("Images", rows.n),
            decimals("Fall", rows.fall),
            decimals("Fall with shams", rows.sham_fall),
            decimals("Difference", rows.difference, rows.low, rows.high),
            corrected_p("p", rows),
        ]
        title = f"The fall in {study.words.answer} with each edit"
        yield View(title, columns, remark="The p-values have Holm's correction.")


def _paired_effects(falls: pd.DataFrame, compared: ComparedMethods) -> Iterator[dict[str, object]]:
    for (edit, amount), rows in falls.groupby(["edit", "amount"]):
        paired = rows.dropna(subset="sham_fall")
        without_sham = rows["row"].nunique() - paired["row"].nunique()
        means = by_patient(paired, ["fall", "sham_fall"]).mean().to_dict()
        test = compared.test(paired.assign(excess=paired.fall - paired.sham_fall), "excess")
        yield {"edit": edit, "amount": amount, "n_without_sham": without_sham} | means | test
