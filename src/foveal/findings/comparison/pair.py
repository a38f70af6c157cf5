"""The one judge of which model is better, for `foveal compare` and for the first screen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.evidence.performance.paired import between_models, key_metrics, too_few_to_compare
from foveal.evidence.robustness.tables import FRAGILE, ROBUSTNESS
from foveal.evidence.robustness.wording import ADJECTIVES
from foveal.findings.comparison.entrant import Entrant
from foveal.findings.comparison.matching import matched
from foveal.findings.scores import Score
from foveal.report.finding import YES
from foveal.report.sentences import Sentences
from foveal.report.wording import digits_for, estimate
from foveal.stats.intervals import Interval, difference
from foveal.stats.significance import ALPHA
from foveal.tasks import Multilabel, Ordinal, Regression, Task
from foveal.tasks.labels import ALL_CLASSES


@dataclass(frozen=True)
class SharedSet:
    """Two models' predictions for the same images of one data set."""

    a: pd.DataFrame
    b: pd.DataFrame
    task: Task
    #: How many pairs of models the verdict allows for, by Bonferroni's rule.
    pairs: int = 1
    #: Its name in the tables and in sentences.
    dataset: str = ""
    name: str = ""
    #: For how many of the two models it is an external set.
    external: int = 0

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Return the metrics, with `a` less `b`. The two `key_metrics` come first."""
        metrics = key_metrics(self.task)
        if isinstance(self.task, Ordinal | Regression):
            metrics.append((ALL_CLASSES, "mae"))
        elif disease := ALL_CLASSES if isinstance(self.task, Multilabel) else self.task.positive:
            metrics += [(disease, "sensitivity"), (disease, "specificity")]
        rows = between_models(self.b, self.a, self.task, metrics, pairs=self.pairs)
        return rows.rename(columns={"after": "a", "before": "b"})

    @property
    def main(self) -> pd.Series:
        return self.differences.iloc[0]

    @property
    def better(self) -> str | None:
        return self.ahead_in(self.main)

    def ahead_in(self, metric: pd.Series) -> str | None:
        """Return "a" or "b", if its value of this metric is clearly the higher one."""
        if not metric.p < ALPHA:
            return None
        return "a" if metric.difference > 0 else "b"

    @property
    def n_patients(self) -> int:
        return int(self.a.patient.nunique())

    @cached_property
    def are_too_few(self) -> bool:
        return too_few_to_compare(self.a, self.task)

    @property
    def metric(self) -> str:
        name = Score(self.main.metric).name
        return f"mean {name}" if isinstance(self.task, Multilabel) else name

    @property
    def gap(self) -> str:
        """Word the size of the main difference. Near zero, it has a third decimal."""
        sign = -1 if self.main.difference < 0 else 1
        low, high = sorted([sign * self.main.low, sign * self.main.high])
        digits = min(3, max(digits_for(low), digits_for(self.main.difference)))
        return estimate(abs(self.main.difference), low, high, digits)


class Pair(Sentences):
    """Two models on every data set that they share. The first of the `sets` decides."""

    min_patients, min_in_a_class = MIN_PATIENTS, MIN_IN_A_CLASS

    def __init__(self, a: Entrant, b: Entrant) -> None:
        self.a, self.b, self.matched = a, b, matched(a, b)
        models = len(a.study.settings["models"]) if a.study is b.study else 2
        self.pairs = max(models * (models - 1) // 2, 1)  # a model may be set against itself
        groups = self.matched.images.groupby(["tested_on_a", "tested_on_b"])
        #: Internal sets come first, and larger ones. No prediction has a say in this order.
        self.sets = sorted(
            (self._shared_set(images) for _, images in groups),
            key=lambda one: (one.are_too_few, one.external, -one.n_patients, one.a.shared.min()),
        )
        self.deciding = self.sets[0]

    @property
    def better(self) -> str | None:
        return self.deciding.better

    def verdict(self, on: SharedSet) -> str:
        winner, loser = self.ranked(on)
        if on.are_too_few:
            name = "too_few"
        elif np.isnan(on.main.p):
            name = "unmeasured"
        elif on.better:
            name = "better"
        else:
            name = "unclear"
        return self.say(name, on=on, winner=winner, loser=loser)

    def ranked(self, on: SharedSet) -> tuple[Entrant, Entrant]:
        """Return the model with the higher main metric, and then the other."""
        return (self.b, self.a) if on.main.difference < 0 else (self.a, self.b)

    @cached_property
    def warnings(self) -> list[str]:
        """Return what speaks against the winner. Without one, there is nothing."""
        if not self.better:
            return []
        winner, loser = self.ranked(self.deciding)
        names, said = {"winner": winner, "loser": loser}, []
        for other in self.sets[1:]:
            if other.better not in (None, self.better):
                said.append(self.say("loses", on=other, **names))
        if YES in winner.answers("shortcut"):
            said.append(self.say("shortcut", **names))
        more, alone = _fragile_under(winner, loser)
        if more or alone:
            said.append(self.say("fragile", more=more, alone=alone, **names))
        # A threshold can fail at another clinic while the ranking holds.
        for on in (one for one in self.sets if one.better in (None, self.better)):
            if on.ahead_in(on.differences.iloc[1]) not in (None, self.better):
                said.append(self.say("wrong_more_often", on=on, **names))
        return said

    def _shared_set(self, images: pd.DataFrame) -> SharedSet:
        first, everything = images.iloc[0], self.matched.images
        a, b = (rows[rows.shared.isin(images.index)] for rows in (self.matched.a, self.matched.b))
        dataset, name = first.tested_on_a, self.a.study.shown_dataset(first.tested_on_a)
        if (everything.tested_on_a == dataset).sum() > len(images):  # `b` has it as several sets
            dataset += f" / {first.tested_on_b}"
            name += f" / {self.b.study.shown_dataset(first.tested_on_b)}"
        external = int(first.external_a) + int(first.external_b)
        return SharedSet(a, b, self.a.task, self.pairs, dataset, name, external)


def _fragile_under(winner: Entrant, loser: Entrant) -> tuple[list[str], list[str]]:
    """Name the edits that cost the winner clearly more, and others that only it is fragile under.

    The two tests are taken as independent. Where they share patients, that errs toward silence.
    """
    more, alone = [], []
    for row in winner.table(ROBUSTNESS, verdict=FRAGILE).itertuples():
        alike = loser.table(ROBUSTNESS, edit=row.edit, metric=row.metric)
        if row.dataset in set(alike.dataset):
            alike = alike[alike.dataset == row.dataset]
        own = Interval(row.change, row.low, row.high)
        changes = [Interval(*one) for one in alike[["change", "low", "high"]].to_numpy()]
        if changes and all(difference(own, other).high < 0 for other in changes):
            more.append(ADJECTIVES.get(row.edit, row.edit))
        elif FRAGILE not in set(alike.verdict):
            alone.append(ADJECTIVES.get(row.edit, row.edit))
    return more, [edit for edit in alone if edit not in more]
