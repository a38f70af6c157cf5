"""If the model needs the disc, painting it over takes away what tells one eye from another."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from foveal.edits.hiding import COPIES, MARGIN, MOST_MARGIN
from foveal.evidence.anatomy.settings import ExpectedAnatomy
from foveal.evidence.base import MASKS
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.joins import Joins
from foveal.evidence.margin.tables import MarginSettings
from foveal.evidence.mask_source import marked, overall
from foveal.evidence.means import by_patient
from foveal.evidence.occlusion.share import LEAST_SHARE, LEEWAY, NEEDED, UNDETERMINED, Share
from foveal.evidence.occlusion.tables import HIDDEN, OCCLUSION, falls, stored_scores
from foveal.evidence.occlusion.together import members, together
from foveal.evidence.probe_sample import AcrossFolds
from foveal.evidence.rounds import EARLY, FIRST_ROUND
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, counts, decimals, percents, verdicts, words
from foveal.report.wording import listed
from foveal.segmentation.names import standard_name
from foveal.stats.significance import holm
from foveal.store.tables import Tables
from foveal.tasks.diseases import disease_named
from foveal.tasks.settings import TaskSettings

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import AllFolds

#: Automatic masks of these are hidden only if the user expects them.
UNHIDDEN = frozenset({"vitreous", "choroid", "vessels"})
_NONE_COUNTS = (
    "Only automatic masks are there, and hiding them would enter no answer. To test one, name it "
    "in `anatomy.expected`."
)


class Occlusion(AcrossFolds):
    name, title, needs = "occlusion", "Hiding structures", (*AcrossFolds.needs, MASKS)
    question, purpose = "anatomy", "Does the answer change when a structure is painted over?"
    tables, probe_tables, version = (OCCLUSION,), (HIDDEN,), 8
    options = MarginSettings, ExpectedAnatomy, Joins

    def why_left_out(self, model: StudiedModel) -> str:
        if reason := super().why_left_out(model):
            return reason
        return "" if any(self.structures(model).values()) else _NONE_COUNTS

    def structures(self, model: StudiedModel) -> dict[str, bool]:
        """Return what to hide, and whether it gets more than one round.

        The shapes of a found vitreous and choroid fit nowhere else. Found vessels enter no answer
        unless the user expects them, nor does a found disc or macula in which no disease shows.
        """
        own = set("+".join(model.tested.masks).split("+"))
        chosen = own.difference(*model.automatic.added.values()).union(model.options(Joins).join)
        chosen |= set(map(standard_name, model.options(ExpectedAnatomy).expected))
        unhidden = UNHIDDEN - chosen
        names = *model.task.outputs, model.options(TaskSettings).label
        homes = [disease.structures for disease in map(disease_named, names) if disease]
        aside = {"disc", "macula"}.difference(chosen, *homes) if homes else set()
        alone = [name for name in model.structures if name not in unhidden]
        return {name: name not in aside for name in (*alone, *together(model, alone))}

    def measure(self, folds: "AllFolds", folder: Path, show: Callable[[float], None]) -> None:
        from foveal.evidence.occlusion.measure import hidden_scores

        HIDDEN.write(hidden_scores(folds, self.structures(folds.model), show), folder)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        """Count two rounds."""
        images = len(model.sample(2 * FIRST_ROUND))
        return images * (1 + (1 + COPIES) * len(self.structures(model)))

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        scores, explained = stored_scores(results), falls(results)
        for evaluation in results.model.evaluations:
            rows = pd.DataFrame(
                {"structure": name}
                | _falls(own, results)
                | _carried(Share.of(evaluation.of(scores[scores.structure == name])))
                for name, own in evaluation.of(explained).groupby("structure")
            )
            if len(rows):
                tables.add(OCCLUSION, rows.assign(p_holm=holm(rows.p)), **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(OCCLUSION, model=model, dataset=dataset)
        columns = [
            words("Hidden", marked(rows)),
            counts("Images", rows.n),
            counts("No room elsewhere", rows.n_without_room),
            decimals("Fall", rows.fall),
            decimals("Fall, same shape elsewhere", rows.fall_elsewhere),
            decimals("Difference", rows.difference, rows.low, rows.high),
        ]
        if "verdict" in rows:  # The folders of earlier releases have none.
            ends = rows.carried_low, rows.carried_high
            columns.append(percents("Share carried", rows.carried, *ends, digits=0))
            columns.append(
                verdicts("Verdict", rows.verdict, {NEEDED: "good", UNDETERMINED: "mixed"})
            )
        title = f"The fall in {study.words.answer} when a structure is painted over"
        yield View(title, columns, remark="No heatmap enters this test.")

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        yield (
            "Painting over each structure, with every pixel that it partly covers, was compared "
            "with painting over that shape elsewhere."
        )
        for name in study.table(OCCLUSION, model=model["name"]).structure.unique():
            if len(several := members(name)) > 1:
                yield f"The {listed(several)} were also painted over all at once."
        if "verdict" in study.table(OCCLUSION):
            yield (
                f"The shape had a margin of {MARGIN:.0%} of its radius, and at most "
                f"{MOST_MARGIN:.0%} of the picture's side. "
                "Both kept the picture's mean color, and lost as much fine contrast. The share of "
                "the answer that a structure carried was the slope of the difference between the "
                f"two on the unchanged score, in {study.words.unit}, within each fold, with a "
                f"jackknife interval. It counted as needed from {LEAST_SHARE:.0%} on, if the "
                f"interval lay above {LEAST_SHARE - LEEWAY:.0%}."
            )
            if (most := model["trust"]["patients"]) > FIRST_ROUND:
                yield (
                    f"The sample began at {FIRST_ROUND} and grew in rounds, up to {most}, until a "
                    f"{EARLY:.1%} interval gave a verdict. Automatic structures in which the "
                    "disease does not show got one round."
                )


def _falls(rows: pd.DataFrame, results: ModelResults) -> dict[str, object]:
    """Sum up how far hiding one structure lowers the explained target's probability."""
    paired = rows.dropna(subset="sham_fall")
    fall, elsewhere = by_patient(paired, ["fall", "sham_fall"]).mean()
    cells = {"n_without_room": len(rows) - len(paired), "mask_source": overall(rows.mask_source)}
    cells |= {"fall": fall, "fall_elsewhere": elsewhere}
    excess = paired.assign(excess=paired.fall - paired.sham_fall)
    return cells | results.compared.test(excess, "excess")


def _carried(share: Share) -> dict[str, object]:
    low, high = share.interval()
    cells = {"lost": share.lost, "carried": share.value, "carried_low": low, "carried_high": high}
    return cells | {"verdict": share.verdict(), "patients_needed": share.patients_needed}
