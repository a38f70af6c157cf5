"""Which of a study's models is the best: for the first screen, a table and the methods text."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.errors import FovealError
from foveal.evidence.performance.paired import DRAWS
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.comparison.entrant import Entrant
from foveal.findings.comparison.matching import OtherClassesError, OtherImagesError
from foveal.findings.comparison.pair import Pair
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.scores import Scores
from foveal.report.sentences import Sentences
from foveal.report.view import View, decimals, significance, words
from foveal.report.wording import MISSING

_MOST_SENTENCES = 4


class Standings(Sentences):
    """It sets the model with the highest main metric against each other one.

    Those that cannot be compared with it are named, and get a leader of their own.
    """

    draws = DRAWS

    def __init__(self, study: MailedStudy) -> None:
        #: The pairs of each leader, and the sentences on the models that were not compared.
        self.groups: list[list[Pair]] = []
        self.apart: list[str] = []
        left = _by_main_metric(study)
        while len(left) > 1:
            (leader, *others), pairs, causes = left, [], dict[Entrant, str]()
            for other in others:
                try:
                    pairs.append(Pair(leader, other))
                except OtherImagesError:
                    causes[other] = self.say("other_images")
                except OtherClassesError:
                    causes[other] = self.say("other_classes")
                except FovealError:
                    causes[other] = self.say("other_cause")
            for cause in dict.fromkeys(causes.values()):
                names = [other.name for other, own in causes.items() if own == cause]
                self.apart.append(self.say("apart", leader=leader, names=names, why=cause))
            if pairs:
                self.groups.append(pairs)
            left = list(causes)

    @cached_property
    def leads(self) -> list[str]:
        """Return the first screen's sentences."""
        said = [one for pairs in self.groups for one in self._lead(pairs)[:_MOST_SENTENCES]]
        return said + self.apart

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.groups for pair in pairs]

    def views(self) -> Iterator[View]:
        if not (each := [(pair, on) for pair in self.pairs for on in pair.sets]):
            return
        rows, first = pd.DataFrame(on.main for _, on in each), self.pairs[0]
        winners = [{"a": pair.a.name, "b": pair.b.name}.get(on.better or "") for pair, on in each]
        unsettled = [MISSING if pd.isna(p) else "neither" for p in rows.p]
        yield View(
            "The models compared",
            [
                words("Model A", (pair.a.name for pair, _ in each)),
                words("Model B", (pair.b.name for pair, _ in each)),
                words("Data set", (on.name for _, on in each)),
                *(decimals("A", rows.a), decimals("B", rows.b)),
                decimals("Difference", rows.difference, rows.low, rows.high),
                significance("p", rows.p),
                words(
                    "Better", (one or other for one, other in zip(winners, unsettled, strict=True))
                ),
            ],
            remark=self.say("remark", pair=first),
            note=" ".join([self.say("luck"), *self.apart]),
        )

    def methods_sentences(self) -> Iterator[str]:
        if self.pairs:
            yield self.say("method", pair=self.pairs[0])

    def _lead(self, pairs: list[Pair]) -> list[str]:
        """The leader's closest rival decides."""
        if rivals := [pair for pair in pairs if pair.better != "a"]:
            rival = min(rivals, key=lambda pair: pair.better != "b")
            said = [rival.verdict(rival.deciding), *(f"Warning: {one}" for one in rival.warnings)]
            if not rival.better:
                if beaten := [pair.b.name for pair in pairs if pair.better == "a"]:
                    said.append(self.say("beats", leader=rival.a, names=beaten))
                said += [rival.verdict(on) for on in rival.sets[1:] if on.better]
            return said
        also = self.say("also", names=[pair.b.name for pair in pairs[1:]])
        warnings = dict.fromkeys(warning for pair in pairs for warning in pair.warnings)
        said = [f"{pairs[0].verdict(pairs[0].deciding)} {also}".strip()]
        return [*said, *(f"Warning: {warning}" for warning in warnings)]


def _by_main_metric(study: MailedStudy) -> list[Entrant]:
    """Rank the models that have a main metric, by the first data set on which they have one.

    Internal sets come first.
    """
    tested = study.stored.table(EVALUATIONS).query("role != 'part'")
    tested, ranked = tested.sort_values("role", ascending=False, kind="stable"), list[str]()
    for dataset, rows in tested.groupby("dataset", sort=False):
        scores = {model: Scores(study.stored, model, dataset).main for model in rows.model}
        models = (model for model, score in scores.items() if score and model not in ranked)
        ranked += sorted(models, key=lambda model: -scores[model].value)
    return [Entrant(study, model, study.shown_model(model)) for model in ranked]
