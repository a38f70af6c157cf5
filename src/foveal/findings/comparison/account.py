"""A comparison in full: its tables, and its words for the terminal and the notebook."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.findings.comparison.pair import Pair, SharedSet
from foveal.findings.scores import Score
from foveal.report.finding import NO, NOT_TESTED
from foveal.report.sentences import Sentences
from foveal.report.wording import decimal, digits_for, with_interval
from foveal.store.columns import flag, integer, number, p_value, text
from foveal.store.columns import with_interval as with_ends
from foveal.store.common_columns import LABEL, N_IMAGES, N_PATIENTS
from foveal.store.tables import Table

_DATASET = text("dataset", "The data set, as the first folder names it")
DIFFERENCES = Table(
    "differences",
    "shared data set and metric",
    *(_DATASET, text("metric", "Such as `auroc`"), text("class", "The disease, or `all`")),
    *(number(side, "the metric's", "That model's metric on the shared images") for side in "ab"),
    *with_ends(number("difference", "the metric's", "`a` less `b`")),
    p_value("p", "A paired test over patients. Like the interval, it allows for a study's pairs"),
    *(N_IMAGES, N_PATIENTS, flag("decides", "This row gives the verdict")),
)
DISAGREEMENTS = Table(
    "disagreements",
    "shared image on which the two models disagree",
    _DATASET,
    *(integer(f"case_{side}", "", "Its number in that model's report") for side in "ab"),
    *(text(f"image_{side}", "Its name in that model's folder") for side in "ab"),
    LABEL,
    *(text(f"predicted_{side}", "That model's commonest or mean prediction") for side in "ab"),
    text("right", "`a` or `b`, if only it is right. For a number, the nearer one"),
)
_MOST_CASES = 10
_TESTS = {"robustness": "worse pictures", "shortcut": "shortcuts"}


class Account(Sentences):
    def __init__(self, pair: Pair) -> None:
        self.pair, self.a, self.b = pair, pair.a, pair.b

    @cached_property
    def differences(self) -> pd.DataFrame:
        each = [
            on.differences.assign(
                dataset=on.dataset,
                n=on.a.shared.nunique(),
                n_patients=on.n_patients,
                decides=(on.differences.index == 0) & (on is self.pair.deciding),
            )
            for on in self.pair.sets
        ]
        return pd.concat(each, ignore_index=True)[list(DIFFERENCES.columns)]

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        rows = pd.concat(map(self._disagreements, self.pair.sets), ignore_index=True)
        return rows[list(DISAGREEMENTS.columns)]

    @property
    def lead(self) -> list[str]:
        """Return the verdict, then what speaks against the winner, then what it rests on."""
        pair, said = self.pair, [self.pair.verdict(self.pair.deciding)]
        said += [f"Warning: {warning}" for warning in pair.warnings]
        for one in self.a, self.b:
            if NO in one.answers("accuracy"):
                said.append(self.say("not_accurate", one=one))
        winner = pair.ranked(pair.deciding)[0]
        untested = [name for key, name in _TESTS.items() if winner.answers(key) <= {NOT_TESTED}]
        if pair.better and untested:
            said.append(self.say("untested", winner=winner, tests=untested))
        shared = len(pair.matched.images)
        left_a, left_b = (len(one.images) - shared for one in (self.a, self.b))
        counts = {"shared": shared, "left_a": left_a, "left_b": left_b, "left": left_a + left_b}
        return [*said, self.say("matching", several=len(pair.sets) > 1, **counts)]

    def sections(self) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
        """Yield each data set's heading, its numbers as text, and the sentences under them."""
        for on in self.pair.sets:
            n = on.a.shared.nunique()
            heading = self.say("heading", on=on, n=n, has_ids=on.n_patients < n)
            said = [] if on is self.pair.deciding else [self.pair.verdict(on)]
            rows = self.disagreements[self.disagreements.dataset == on.dataset]
            said.append(self.say("disagree", count=len(rows), n=n))
            for side, one in ("a", self.a), ("b", self.b):
                if cases := sorted(rows[f"case_{side}"][rows.right == side]):
                    shown = [*cases[:_MOST_CASES]]
                    if len(cases) > _MOST_CASES:
                        shown.append(f"{len(cases) - _MOST_CASES} more")
                    said.append(self.say("right", one=one, count=len(cases), cases=shown))
            yield heading, self._numbers(on), said

    def _numbers(self, on: SharedSet) -> pd.DataFrame:
        cells = {}
        for row in on.differences.itertuples():
            score, digits = Score(row.metric), min(4, digits_for(row.high - row.low))
            name = self.texts["plain"].get(row.metric, score.name[0].upper() + score.name[1:])
            gap = with_interval(row.difference, row.low, row.high, digits)
            cells[name] = decimal(row.a, digits), decimal(row.b, digits), gap
        columns = [self.a.name, self.b.name, "Difference (95% interval)"]
        return pd.DataFrame(cells.values(), list(cells), columns)

    def _disagreements(self, on: SharedSet) -> pd.DataFrame:
        """Numbers disagree if they lie more than half the labels' standard deviation apart."""
        rows = self.pair.matched.images.loc[on.a.shared.unique()]
        rows = rows.assign(dataset=on.dataset, label=rows.label_a)
        if on.task.has_probabilities:
            a, b = (_commonest(own).loc[rows.index] for own in (on.a, on.b))
            of_a, of_b = (on.task.outcomes(rows.assign(predicted=x)) == "correct" for x in (a, b))
            differ, right = a != b, np.select([of_a & ~of_b, of_b & ~of_a], ["a", "b"], "")
        else:
            a, b = (
                own.predicted.astype(float).groupby(own.shared).mean().loc[rows.index]
                for own in (on.a, on.b)
            )
            truth = rows.label.astype(float)
            of_a, of_b = abs(a - truth), abs(b - truth)
            differ = abs(a - b) > truth.std() / 2
            right = np.select([of_a < of_b, of_b < of_a], ["a", "b"], "")
            a, b = a.map("{:g}".format), b.map("{:g}".format)
        for side, one in ("a", self.a), ("b", self.b):
            images = zip(rows[f"dataset_{side}"], rows[f"image_{side}"], strict=True)
            rows[f"case_{side}"] = [one.study.cases[image] for image in images]
        return rows.assign(predicted_a=a, predicted_b=b, right=right)[differ].sort_values("case_a")


def _commonest(rows: pd.DataFrame) -> pd.Series:
    """Return each image's commonest prediction, where several trained models saw it."""
    counts = rows.groupby(["shared", "predicted"]).size().sort_values(kind="stable")
    return counts.reset_index().groupby("shared").predicted.last()
