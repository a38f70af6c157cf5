"""Is the model accurate?"""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.means import ALPHA
from foveal.evidence.performance.curves import CONFUSION
from foveal.evidence.performance.metrics import CLASSIFICATION, METRIC_NAMES
from foveal.evidence.stored import EVALUATIONS, is_trained_elsewhere
from foveal.evidence.subgroups.evidence import SUBGROUP_TESTS
from foveal.findings.questions.base import INTERVAL, Question
from foveal.report.bars import Bar, Bars
from foveal.report.wording import listed, percent, with_interval
from foveal.tasks.multilabel import FEWEST_PATIENTS as FEWEST

_VERDICTS = {
    "no-interval": "Too few patients were tested to judge the model",
    "above-chance": "The model is better than chance",
    "no-smaller-error": "The model's answers follow the labels",
    "below-chance": "The model is clearly worse than chance",
    "at-chance": "The model is no better than chance",
    "near-chance": "The model is not clearly better than chance",
}
_MAIN = {"auroc": "AUROC", "kappa_quadratic": "quadratic kappa", "correlation": "correlation"}
_NEXT = {
    "no-model": "To score the model, give it to `foveal.audit`.",
    "no-labels": "To measure accuracy, add a label to each image.",
    "one-class": "Add images with other labels, and run again.",
    "no-interval": "Test more patients, and run again.",
    "below-chance": "Check the labels, and the order of the model's outputs.",
    "at-chance": "Check the preprocessing under Assumptions. If it is right, train on more images.",
    "near-chance": "Check the preprocessing under Assumptions. Then add patients, and run again.",
    "no-smaller-error": "Check the scale of the model's output under Assumptions.",
}
#: A gain over guessing the mean that is clearly under this is called small.
_SMALL_GAIN = 0.25


class Accuracy(Question):
    name, title = "accuracy", "Is it accurate?"

    @property
    def is_at_chance(self) -> bool:
        return self.decide()[1] in ("at-chance", "near-chance")

    def decide(self) -> tuple[str, str]:
        if self.facts.table(CLASSIFICATION).empty:
            return "not-tested", "no-model" if self.facts.settings["given_maps"] else "no-labels"
        main, (chance, useless) = self._main, self.facts.task.chance
        if pd.isna(main.value):
            return "not-tested", "one-class"
        if pd.isna(main.low):
            return "unclear", "no-interval"
        if main.low > chance:
            # The median has a smaller error than the mean, so the error alone cannot decide.
            gains = self._rows("mae_gain")
            return (
                ("yes", "above-chance") if all(gains.low > 0) else ("unclear", "no-smaller-error")
            )
        if main.high < chance:
            return "no", "below-chance"
        return ("no", "at-chance") if main.high < useless else ("unclear", "near-chance")

    def sentence(self, rule: str) -> str:
        if rule == "no-model":
            return "The maps came without a model, so there are no predictions to score."
        if rule == "no-labels":
            return "The images have no labels, so accuracy was left out. All other tests need none."
        if rule == "one-class":
            alike = "one class" if self.facts.task.needs_every_group else "the same label"
            return f"Accuracy cannot be measured, because the images tested together have {alike}."
        main = self._main
        name = "mean " * self._has_findings + _MAIN[main.metric]
        return f"{_VERDICTS[rule]}: its {name} is {_valued(main)}. {self._baseline()}".strip()

    def headline(self, rule: str) -> str:
        if rule not in _VERDICTS:
            return super().headline(rule)
        tested = f"{self.facts.table(EVALUATIONS).n.item():,} images"
        if self._has_findings:
            return f"{_VERDICTS[rule]}, on average over {len(self._findings)} findings in {tested}."
        if len(self._rows("accuracy")):
            right = percent(self._overall("accuracy").value, 0)
            exactly = "exactly " * (self.facts.task.kind == "ordinal")
            return f"{_VERDICTS[rule]}. It is {exactly}right on {right} of {tested}."
        return f"{_VERDICTS[rule]}. Its mean error is {self._overall('mae').value:.3g} on {tested}."

    def certainty(self, rule: str) -> str:
        if rule not in _VERDICTS:
            return super().certainty(rule)
        main, chance = self._main, self.facts.task.chance[0]
        name = "mean " * self._has_findings + _MAIN[main.metric]
        return (
            f"That rests on its {name}, which is {_valued(main)}. Guessing gives {chance:g}, and "
            "1 is perfect."
        )

    def next_step(self, rule: str) -> str:
        if rule in _NEXT:
            return _NEXT[rule]
        tests = self.facts.table(SUBGROUP_TESTS)
        if len(differing := tests.column[tests.p_holm < ALPHA].unique()):
            return f"Its accuracy differs by {listed(differing)}. Study its mistakes in each group."
        if self.facts.table(EVALUATIONS).role.item() == "external":
            return "Study its mistakes, and look for what they share."
        return "Study its mistakes. Then test it on images from another clinic."

    def bars(self) -> Bars | None:
        if self.decide()[1] not in _VERDICTS:
            return None
        if len(counts := self.facts.table(CONFUSION).groupby("label").n.sum()):
            right = self._overall("accuracy")
            own = Bar("The model", right.value, right.low, right.high, is_main=True)
            usual = Bar(f"Always '{counts.idxmax()}'", counts.max() / counts.sum())
            return Bars("Right answers", [own, usual], are_shares=True, most=1)
        if self._has_findings:
            each = self._findings.dropna(subset="value").nsmallest(3, "value")
            rows = [Bar(r["class"], r.value, r.low, r.high, True) for _, r in each.iterrows()]
            return Bars("AUROC of the weakest findings", rows, most=1)
        error = self._overall("mae")
        own = Bar("The model", error.value, error.low, error.high, is_main=True)
        return Bars(
            "Mean error", [own, Bar("Guessing the mean", self._overall("mae_guessing").value)]
        )

    def _baseline(self) -> str:
        if len(counts := self.facts.table(CONFUSION).groupby("label").n.sum()):
            return (
                f"Its accuracy is {percent(self._overall('accuracy').value, 0)}, and always "
                f"answering '{counts.idxmax()}' would give "
                f"{percent(counts.max() / counts.sum(), 0)}."
            )
        if self._has_findings:
            each = self._findings.dropna(subset="value").sort_values("value")
            low, high = (f"{r.value:.2f} ({r['class']})" for r in (each.iloc[0], each.iloc[-1]))
            return f"The findings range from {low} to {high}." if len(each) > 1 else ""
        mae, guessing, gain = map(self._overall, ("mae", "mae_guessing", "mae_gain"))
        said = f"Its mean absolute error is {mae.value:.3g}, and guessing the mean gives "
        said += f"{guessing.value:.3g}"
        if gain.value <= 0:
            return f"{said}, which is no worse."
        points = with_interval(100 * gain.value, 100 * gain.low, 100 * gain.high, 1, INTERVAL)
        small = "a small" if gain.high < _SMALL_GAIN else "a"
        return f"{said}: {small} gain of {points} percent."

    def details(self, rule: str) -> Iterator[str]:
        cells = self.facts.table(CONFUSION)
        if rule == "one-class" and len(cells):
            called = percent(cells.n[cells.label == cells.predicted].sum() / cells.n.sum(), 0)
            yield f"The model gives {called} of them their label. Add images of the other classes."
        elif rule == "below-chance":
            yield (
                "Check the labels, and the order of the model's classes."
                if self.facts.task.has_probabilities
                else "Check the labels, and the sign of the model's output."
            )
        elif rule == "near-chance":
            yield "More patients would narrow the interval."
        elif rule == "no-smaller-error":
            yield "Its error is not clearly smaller than that of guessing the mean."
        is_far_off = rule in _VERDICTS and (self._rows("mae_gain").low <= 0).any()
        if is_far_off and is_trained_elsewhere(self.facts.settings):
            yield "If the model gives standardized values, set label_mean and label_std."
        if self._has_findings and rule != "no-labels":
            each = self._findings
            rare = each["class"][each.low.isna()]
            for text, names in (
                ("Not clearly better than chance for", each["class"][each.low <= 0.5]),
                (f"Under {FEWEST} patients have or lack these, so they have no interval:", rare),
            ):
                yield from [f"{text} {listed(names)}."] if len(names) else []
            if 0 < len(rare) < len(each):
                yield "The mean leaves them out."
        if len(tests := self.facts.table(SUBGROUP_TESTS)):
            yield from _subgroup_sentences(tests)

    @property
    def _has_findings(self) -> bool:
        return self.facts.task.kind == "multilabel"

    @property
    def _findings(self) -> pd.DataFrame:
        rows = self.facts.table(CLASSIFICATION, metric="auroc")
        return rows[rows["class"] != "all"]

    @property
    def _main(self) -> pd.Series:
        return self._overall(self.facts.task.main_metrics[0])

    def _rows(self, metric: str) -> pd.DataFrame:
        return self.facts.table(CLASSIFICATION, metric=metric, **{"class": "all"})

    def _overall(self, metric: str) -> pd.Series:
        return self._rows(metric).iloc[0]


def _valued(row: pd.Series) -> str:
    return with_interval(row.value, row.low, row.high, 2, INTERVAL)


def _subgroup_sentences(tests: pd.DataFrame) -> Iterator[str]:
    """The clearest difference in each column."""
    clearest = tests.sort_values("p", kind="stable").drop_duplicates("column")
    for row in clearest[clearest.p_holm < ALPHA].itertuples():
        name = "mean " * (";" in row.over) + _MAIN.get(row.metric, METRIC_NAMES[row.metric].lower())
        yield (
            f"It differs by {row.column}: the {name} is {row.value_a:.2f} for '{row.group_a}' and "
            f"{row.value_b:.2f} for '{row.group_b}'."
        )
    if len(rest := clearest.column[clearest.p_holm >= ALPHA]):
        yield f"No difference by {listed(rest, 'or')} was shown, which does not rule one out."
