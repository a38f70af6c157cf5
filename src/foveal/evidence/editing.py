"""Evidence from edits that are drawn on the original files of a sample of patients."""

from collections.abc import Callable, Collection, Sequence
from typing import ClassVar

from foveal.data.folds import Fold
from foveal.edits.edit import Edit, Picture, score_once
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.originals import Drawn
from foveal.evidence.probe_sample import ProbeRows, ProbeSample, RunsModel, part_of
from foveal.stats.arrays import Array
from foveal.store.columns import number, text
from foveal.store.common_columns import ROW
from foveal.store.tables import Table

_EDIT = text("edit", "The edit's name"), number("amount", "the edit's", "How strong it is")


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
