"""Evidence from edits: on a sample of patients, how far does each edit lower the model's answer?"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from foveal.data.folds import Fold
from foveal.edits.edit import Edit, Picture, score_edits, score_once
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.means import ComparedMethods, by_patient
from foveal.evidence.originals import Drawn
from foveal.evidence.probe_sample import ProbeRows, ProbeSample, Probing, RunsModel, part_of
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, corrected_p, counts, decimals, words
from foveal.stats.arrays import Array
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


def drawn_tables(kind: str) -> tuple[Table, Table]:
    """Return the tables that the stage of a `Drawing` stores: its scores, and what it left out."""
    scores = Table(
        f"{kind}_scores",
        "image, edit, amount, sham and target. The untouched picture has no edit",
        *(ROW, *_EDIT, text("sham", "The sham's name, or nothing for the edit itself")),
        text("target", "The class, cut, finding or direction that is scored"),
        number("log_odds", "log-odds", "For a number, in the label's standard deviations"),
        number("probability", "probability", "For a number, the same as `log_odds`"),
        text("picture", "The changed picture, if it is kept: its path in the results folder"),
    )
    reason = text("reason", "Why the edit has no place in it")
    return scores, Table(f"{kind}_left_out", "image and edit", ROW, _EDIT[0], reason)


class Drawing(RunsModel):
    """Scores edits that are drawn on the original files, and keeps every output of the model.

    Give it `edits`, and `drawn_tables` as the first two `probe_tables`. It has a stage for each
    fold, whose rows `ModelResults.probed` gives back.
    """

    #: Whether Foveal must find the anatomy in its sample.
    uses_masks: ClassVar[bool] = True
    controls = ()

    def edits(self, model: StudiedModel, row: int) -> Sequence[Edit]:
        """Return the edits to try on an image. Those for another kind of picture are skipped."""
        raise NotImplementedError

    def sample(self, model: StudiedModel) -> Array:
        """Return the rows to edit. It is asked before any anatomy is found, and again after."""
        return model.sample(model.options(ProbeSample).sample)

    def shown(self, model: StudiedModel) -> Collection[int]:
        """Return the rows whose changed pictures are kept, at a size for the screen."""
        return ()

    def measure(self, picture: Picture) -> dict[str, dict[str, object]]:
        """Return a row of plain values for any further `probe_tables`, by the table's name."""
        return {}

    def rows(self, model: StudiedModel, fold: Fold) -> Array:
        return part_of(fold, self.sample(model), model)

    def scored(
        self, drawn: Drawn, targets: Sequence[str], score: Callable[[Array], Array], place: str
    ) -> ProbeRows:
        """Yield one image's rows. Its kept pictures are in the folder `place` of the results."""
        scores, left_out, *others = self.probe_tables
        for edit, reason in drawn.left_out.items():
            yield left_out, {"row": drawn.row, "edit": edit, "reason": reason}
        for table in (one for one in others if one.name in drawn.measured):
            yield table, {"row": drawn.row} | drawn.measured[table.name]
        if len(drawn.pictures) == 1:
            return
        files = {version: f"{place}/{file}" for version, file in drawn.file_names().items()}
        outputs = score_once(list(drawn.pictures.values()), score)
        for version, own in zip(drawn.pictures, outputs, strict=True):
            about = {"row": drawn.row, **version._asdict(), "picture": files.get(version, "")}
            for target, (log_odds, chance) in zip(targets, own, strict=True):
                said = {"target": target, "log_odds": log_odds, "probability": chance}
                yield scores, about | said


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
