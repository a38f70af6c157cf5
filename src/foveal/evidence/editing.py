"""Evidence from edits that are drawn on the original files of a sample of patients."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import ClassVar

import pandas as pd

from foveal.edits.edit import Edit
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.originals import Drawn
from foveal.evidence.probe_sample import ProbeRows, ProbeSample, RunsModel
from foveal.evidence.rounds import RoundSettings
from foveal.stats.arrays import Array
from foveal.store.columns import number, text
from foveal.store.common_columns import ROW
from foveal.store.tables import Table

_IMAGE = ROW, text("fold", "The fold whose model scored it")
_EDIT = text("edit", "The edit's name"), number("amount", "the edit's", "How strong it is")


def drawn_tables(kind: str) -> tuple[Table, Table]:
    """Return the tables that the stage of a `Drawing` stores: its scores, and what it left out."""
    scores = Table(
        f"{kind}_scores",
        "image, edit, amount, sham and target. The untouched picture has no edit",
        *(*_IMAGE, *_EDIT, text("sham", "The sham's name, or nothing for the edit itself")),
        text("target", "The class, cut, finding or direction that is scored"),
        number("log_odds", "log-odds", "For a number, in the label's standard deviations"),
        number("probability", "probability", "For a number, the same as `log_odds`"),
        text("picture", "The changed picture, if it is kept: its path in the results folder"),
    )
    reason = text("reason", "Why the edit has no place in it")
    return scores, Table(f"{kind}_left_out", "image and edit", *_IMAGE, _EDIT[0], reason)


class Drawing(RunsModel):
    """Scores edits that are drawn on the original files, and keeps every output of the model.

    Give it `edits`, and `drawn_tables` as its `probe_tables`. It has one stage for a model, which
    takes the sample in rounds, and whose rows `stored` gives back.
    """

    #: Broad edits change the whole picture. They need no anatomy, and not every pixel of a file.
    is_broad: ClassVar[bool] = False
    controls, options = (), (RoundSettings,)

    def edits(self, model: StudiedModel, row: int) -> Sequence[Edit]:
        """Return the edits to try on an image. Those for another kind of picture are skipped."""
        raise NotImplementedError

    def sample(self, model: StudiedModel) -> Array:
        """Return the rows in the order of their test. It is asked before anatomy is found too."""
        return model.sample(model.options(ProbeSample).sample)

    def shown(self, model: StudiedModel) -> Mapping[int, Collection[str]]:
        """Name the edits whose pictures are kept for the screen, for some of the first rows."""
        return {}

    def certain(
        self, model: StudiedModel, scores: pd.DataFrame, predictions: Mapping[str, pd.DataFrame]
    ) -> Iterator[str]:
        """Name the edits that need no more patients, given some of their scores in one data set.

        `predictions` has each fold's table of them.
        """
        yield from ()

    def stored(self, results: ModelResults, table: Table) -> pd.DataFrame:
        """Return the rows of one of its `probe_tables`, after the columns that name their image."""
        images = pd.concat(fold.images for fold in results.folds)
        rows = results.folds[-1].probed.get(table, table.empty())
        return rows.merge(images, on=["row", "fold"])

    def entries(
        self, drawn: Drawn, fold: str, outputs: Array, targets: Sequence[str], place: str
    ) -> ProbeRows:
        """Yield one image's rows. Its kept pictures are in the folder `place` of the results."""
        (scores, left_out), image = self.probe_tables, {"row": drawn.row, "fold": fold}
        for edit, reason in drawn.left_out.items():
            yield left_out, image | {"edit": edit, "reason": reason}
        if len(drawn.pictures) == 1:
            return
        files = {version: f"{place}/{file}" for version, file in drawn.file_names().items()}
        for version, own in zip(drawn.pictures, outputs, strict=True):
            about = image | version._asdict() | {"picture": files.get(version, "")}
            for target, (log_odds, chance) in zip(targets, own, strict=True):
                said = {"target": target, "log_odds": log_odds, "probability": chance}
                yield scores, about | said
