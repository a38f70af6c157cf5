"""Is the model accurate?"""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from foveal.evidence.performance.by_task import MAIN_METRICS
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.performance.metrics import CLASSIFICATION, METRIC_NAMES
from foveal.evidence.stored import EVALUATIONS, is_trained_elsewhere
from foveal.evidence.subgroups.evidence import SUBGROUP_TESTS
from foveal.findings.questions.base import ModelQuestion
from foveal.report.bars import Bar, Bars
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.report.wording import estimate
from foveal.stats.significance import ALPHA
from foveal.tasks.multilabel import FEWEST_PATIENTS

_MAIN = {"auroc": "AUROC", "kappa_quadratic": "quadratic kappa", "correlation": "correlation"}
#: A gain over guessing the mean that is clearly under this is called small.
_SMALL_GAIN = 0.25

#: For each metric that decides: its value for guessing, and that under which a model is of no use.
_CHANCE = {"auroc": 0.5, "kappa_quadratic": 0, "correlation": 0}
_USELESS = {"auroc": 0.6, "kappa_quadratic": 0.2, "correlation": 0.2}


class Accuracy(ModelQuestion):
    name, title = "accuracy", "Is it accurate?"

    def rules(self) -> list[Rule]:
        return [
            Rule("no-model", NOT_TESTED, lambda: self.scores.empty and self.facts.has_given_maps),
            Rule("no-labels", NOT_TESTED, lambda: self.scores.empty),
            Rule("one-class", NOT_TESTED, lambda: pd.isna(self.main.value)),
            Rule("no-interval", UNCLEAR, lambda: pd.isna(self.main.low)),
            Rule("above-chance", YES, lambda: self.main.low > self.chance and self.beats_the_mean),
            Rule("no-smaller-error", UNCLEAR, lambda: self.main.low > self.chance),
            Rule("below-chance", NO, lambda: self.main.high < self.chance),
            Rule("at-chance", NO, lambda: self.main.high < _USELESS[self.main.metric]),
            Rule("near-chance", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        yield self.say("hint")
        is_far_off = self.rule.answer != NOT_TESTED and (self._overall("mae_gain").low <= 0).any()
        if is_far_off and is_trained_elsewhere(self.facts.settings):
            yield self.say("may_be_standardized")
        each = self.findings
        yield self.say("weak_findings", names=each["class"][each.low <= 0.5])
        yield self.say(
            "rare_findings", names=each["class"][each.low.isna()], fewest=FEWEST_PATIENTS
        )
        if 0 < each.low.isna().sum() < len(each):
            yield self.say("mean_without_rare")
        clearest = self._subgroup_tests.sort_values("p", kind="stable").drop_duplicates("column")
        for row in clearest[clearest.p_holm < ALPHA].itertuples():
            metric = _metric_name(row.metric, is_mean=";" in row.over)
            yield self.say("groups_differ", row=row, metric=metric)
        yield self.say("groups_alike", columns=clearest.column[clearest.p_holm >= ALPHA])

    def bars(self) -> Bars | None:
        if self.rule.answer == NOT_TESTED:
            return None
        if len(self.label_shares):
            usual = Bar(f"Always '{self.commonest_label}'", self.commonest_share)
            own = _bar("The model", self.accuracy)
            return Bars("Right answers", [own, usual], are_shares=True, most=1)
        if len(self.findings):
            weakest = self.findings.dropna(subset="value").nsmallest(3, "value")
            rows = [_bar(row["class"], row) for _, row in weakest.iterrows()]
            return Bars("AUROC of the weakest findings", rows, most=1)
        guessing = Bar("Guessing the mean", self.guessing_error.value)
        return Bars("Mean error", [_bar("The model", self.error), guessing])

    @property
    def is_at_chance(self) -> bool:
        return self.rule.name in ("at-chance", "near-chance")

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.facts.table(CLASSIFICATION)

    @cached_property
    def main(self) -> pd.Series:
        """Return the metric that says whether a model beats chance."""
        return self._overall(MAIN_METRICS[self.facts.task.kind][0]).iloc[0]

    @property
    def main_name(self) -> str:
        return _metric_name(self.main.metric, is_mean=len(self.findings) > 0)

    @property
    def main_value(self) -> str:
        return estimate(self.main.value, self.main.low, self.main.high)

    @property
    def chance(self) -> float:
        return _CHANCE[self.main.metric]

    @property
    def tested(self) -> pd.Series:
        return self.facts.table(EVALUATIONS).iloc[0]

    # Classes and grades

    @property
    def accuracy(self) -> pd.Series:
        return self._overall("accuracy").iloc[0]

    @cached_property
    def label_shares(self) -> pd.Series:
        counts = self.facts.table(CONFUSION).groupby("label").n.sum()
        return counts / counts.sum()

    @property
    def commonest_label(self) -> str:
        return self.label_shares.idxmax()

    @property
    def commonest_share(self) -> float:
        return self.label_shares.max()

    @property
    def right_share(self) -> float:
        cells = self.facts.table(CONFUSION)
        return cells.n[cells.label == cells.predicted].sum() / cells.n.sum()

    # Several findings

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Return the AUROC of each finding. Other kinds of label have none."""
        rows = self.scores[(self.scores.metric == "auroc") & (self.scores["class"] != "all")]
        return rows if self.facts.task.kind == "multilabel" else rows.head(0)

    @property
    def n_findings(self) -> int:
        return len(self.findings)

    @property
    def range_of_findings(self) -> str:
        if len(each := self.findings.dropna(subset="value").sort_values("value")) < 2:
            return ""
        low, high = (f"{row.value:.2f} ({row['class']})" for row in (each.iloc[0], each.iloc[-1]))
        return f"{low} to {high}"

    # A number

    @property
    def beats_the_mean(self) -> bool:
        """The median has a smaller error than the mean, so the error alone cannot give a yes."""
        return all(self._overall("mae_gain").low > 0)

    @property
    def error(self) -> pd.Series:
        return self._overall("mae").iloc[0]

    @property
    def guessing_error(self) -> pd.Series:
        return self._overall("mae_guessing").iloc[0]

    @property
    def gain_in_percent(self) -> str:
        """Return the gain over guessing the mean, or nothing if there is none."""
        gain = self._overall("mae_gain").iloc[0]
        if gain.value <= 0:
            return ""
        return estimate(100 * gain.value, 100 * gain.low, 100 * gain.high, 1)

    @property
    def is_gain_small(self) -> bool:
        return self._overall("mae_gain").high.item() < _SMALL_GAIN

    # Subgroups

    @property
    def differing_columns(self) -> pd.Series:
        return self._subgroup_tests.column[self._subgroup_tests.p_holm < ALPHA]

    @cached_property
    def _subgroup_tests(self) -> pd.DataFrame:
        return self.facts.table(SUBGROUP_TESTS)

    def _overall(self, metric: str) -> pd.DataFrame:
        return self.scores[(self.scores.metric == metric) & (self.scores["class"] == "all")]


def _metric_name(metric: str, *, is_mean: bool) -> str:
    name = _MAIN.get(metric) or METRIC_NAMES[metric].lower()
    return f"mean {name}" if is_mean else name


def _bar(label: str, row: pd.Series) -> Bar:
    return Bar(label, row.value, row.low, row.high, is_main=True)
