"""Does the accuracy hold on slightly worse pictures?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.performance.paired import key_metrics
from foveal.evidence.robustness.evidence import Robustness
from foveal.evidence.robustness.tables import FRAGILE, HOLDS, ROBUSTNESS, UNDETERMINED
from foveal.evidence.robustness.verdict import (
    TOLERATED_FALL,
    has_little_to_lose,
    patients_to_settle,
)
from foveal.evidence.robustness.wording import ADJECTIVES
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.scores import Score
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.report.wording import decimal, estimate, percent
from foveal.stats.significance import ALPHA


@dataclass(frozen=True)
class Cost:
    """What one change does to one metric, in words."""

    row: pd.Series

    def __str__(self) -> str:
        return ADJECTIVES[self.row.edit]

    @property
    def metric(self) -> str:
        name = METRIC_NAMES[self.row.metric]
        return name if name.isupper() else name.lower()

    @property
    def ends(self) -> str:
        is_percent = self.row.metric in ("balanced_accuracy", "mae_gain")
        ends = (
            percent(one, 0) if is_percent else decimal(one, 2)
            for one in self.row[["before", "after"]]
        )
        return "from {} to {}".format(*ends)

    @property
    def change(self) -> str:
        return estimate(self.row.change, self.row.low, self.row.high)


class HoldsUp(ModelQuestion):
    name, title = "robustness", "Does it hold on worse pictures?"
    tolerated_fall = TOLERATED_FALL

    def rules(self) -> list[Rule]:
        return [
            Rule("no-test", NOT_TESTED, lambda: self._rows.empty),
            Rule("no-labels", UNCLEAR, lambda: self._rows.change.isna().all()),
            Rule("at-chance", NOT_TESTED, lambda: self.facts.chance.is_unbeaten),
            Rule("fragile", NO, lambda: self.fragile),
            Rule("little-to-lose", NOT_TESTED, lambda: self.has_little_to_lose),
            Rule("undetermined", UNCLEAR, lambda: (self._rows.verdict != HOLDS).any()),
            Rule("holds", YES),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name not in ("fragile", "undetermined"):
            return
        yield from (self.say("cost", cost=cost) for cost in self.fragile)
        yield self.say("in_doubt")
        yield self.say("held")

    @property
    def of_answers(self) -> Score:
        """Return the metric of the model's answers, as opposed to its ranking, on the whole set."""
        return self.facts.scores.of(key_metrics(self.facts.task)[1][1])

    @property
    def has_little_to_lose(self) -> bool:
        n_labels = len(self.facts.scores.each("sensitivity"))
        return has_little_to_lose(self.facts.task, self.of_answers.value, n_labels)

    @property
    def fragile(self) -> list[Cost]:
        return self._costs(FRAGILE, "change")

    @property
    def undetermined(self) -> list[Cost]:
        return self._costs(UNDETERMINED, "low")

    @property
    def holding(self) -> list[Cost]:
        return self._costs(HOLDS, "change")

    @property
    def cost_at_worst(self) -> Cost:
        return (self.fragile or self.undetermined or self.holding)[0]

    @property
    def most_flips(self) -> Cost:
        return Cost(self._rows.loc[self._rows.flipped.idxmax()])

    @property
    def only_the_threshold(self) -> bool:
        """Say whether the ranking holds under every change that the model is fragile to."""
        rows = self._rows[self._rows.verdict == FRAGILE].drop_duplicates("edit")
        return bool((rows.metric == "auroc").all() and (rows.low > -TOLERATED_FALL).all())

    @property
    def n_changes(self) -> int:
        return self._rows.edit.nunique()

    @property
    def n_patients(self) -> int:
        return int(self._rows.n_patients.max())

    @property
    def some_ended_early(self) -> bool:
        return self._rows.n_patients.nunique() > 1

    @cached_property
    def needed(self) -> int:
        return patients_to_settle(self._rows)

    @property
    def has_enough_patients(self) -> bool:
        return bool(self.needed <= self.facts.table(EVALUATIONS).n_patients.max())

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Robustness.name)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self.facts.table(ROBUSTNESS)

    def _costs(self, verdict: str, worst_by: str) -> list[Cost]:
        """Return the worse metric of each change with this verdict, the worst change first."""
        rows = self._rows[(self._rows.verdict == verdict) & self._rows.change.notna()]
        if verdict == FRAGILE:
            rows = rows[(rows.high < 0) & (rows.p_holm < ALPHA)]
        rows = rows.sort_values(worst_by, kind="stable").drop_duplicates("edit")
        return [Cost(row) for _, row in rows.iterrows()]
