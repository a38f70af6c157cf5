"""Do a form's ratings speak for one method? Its headline has the answer and every caveat."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.rating.analysis.descriptive import DISTRIBUTION, SUMMARY
from foveal.rating.analysis.differences import CONTROLS, OMNIBUS, PAIRWISE
from foveal.rating.report.means import ShownMeans, shown_means
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Question, Rule, tone_of
from foveal.report.wording import listed
from foveal.stats.significance import ALPHA
from foveal.store.results import Results

MOST_NAMED = 4
_ROUNDING = 1e-9
_WORST_FIRST = (NO, UNCLEAR, NOT_TESTED, YES)


@dataclass(frozen=True)
class Headline(Question):
    results: Results
    form: str
    name = "ratings"

    def rules(self) -> list[Rule]:
        return [
            Rule("no-pair", NOT_TESTED, lambda: self.pairs.empty),
            Rule("no-shared-case", NOT_TESTED, lambda: self.pairs.difference.isna().any()),
            Rule("no-test", NOT_TESTED, lambda: pd.isna(self.test.p)),
            Rule("not-shown", UNCLEAR, lambda: self.test.p >= ALPHA),
            # The overall test alone rejects too often where some methods are near copies of others.
            Rule("no-pair-apart", UNCLEAR, lambda: not any(self.pairs.p_reader_case_holm < ALPHA)),
            Rule("no-leader", UNCLEAR, lambda: not self.leaders),
            Rule("shared-lead", UNCLEAR, lambda: self.level_methods),
            Rule("clear-lead", YES),
        ]

    def caveats(self) -> list[Rule]:
        """List what is said about the best method besides. Each that fits is added."""
        return [
            Rule("lacks_scores", YES, lambda: len(self.pairs) and self._lacks_a_tenth),
            Rule("below_control", NO, lambda: self.better_controls),
            Rule("like_control", UNCLEAR, lambda: not self.better_controls and self.level_controls),
            Rule("untested_rival", UNCLEAR, lambda: self.untested_rivals),
            Rule("disliked", NO, lambda: self._is_disliked),
            Rule("not_liked", UNCLEAR, lambda: not self._is_liked and not self._is_disliked),
            Rule("unknown_scale", UNCLEAR, lambda: self.may_be_1_to_5 and 2 < self.best_mean <= 3),
        ]

    def text_and_tone(self) -> tuple[str, str]:
        """Join the answer and its caveats, in the worst tone. Bad news comes first."""
        caveats = [rule for rule in self.caveats() if len(self._ranked) and rule.fits()]
        parts = [(self.rule.answer, self.say("headline"))]
        parts += [(rule.answer, self.say(rule.name)) for rule in caveats]
        worst = min((answer for answer, _ in parts), key=_WORST_FIRST.index)
        texts = [text for _, text in sorted(parts, key=lambda part: part[0] != NO)]
        return " ".join([*texts, self.say("not_ranked")]).strip(), tone_of(worst)

    # The methods

    @cached_property
    def means(self) -> ShownMeans:
        return shown_means(self.results, self.form)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        pairs, ranked = self.results.table(PAIRWISE, form=self.form), self._ranked.method
        return pairs[pairs.method_a.isin(ranked) & pairs.method_b.isin(ranked)]

    @property
    def test(self) -> pd.Series:
        return self.results.table(OMNIBUS, form=self.form, test="reader_case").iloc[0]

    @cached_property
    def leaders(self) -> list[str]:
        """Return the methods that are behind no other, by any of the means that the report shows.

        Without gaps, those with the highest mean. With gaps, there may be none.
        """
        pairs, methods = self.pairs, self.means.summary[self.means.summary.kind == "method"]
        if pairs.difference.isna().any():
            return []
        behind: set[str] = set()
        for lead in (pairs.difference, pairs.mean_a - pairs.mean_b):
            behind |= {*pairs.method_a[lead < -_ROUNDING], *pairs.method_b[lead > _ROUNDING]}
        for column in ("mean", "adjusted_mean") if self.means.comparable else ():
            behind |= set(methods.method[methods[column] < methods[column].max() - _ROUNDING])
        return [method for method in methods.method if method not in behind]

    @property
    def leader(self) -> str:
        return self.leaders[0]

    @property
    def is_lead_shared(self) -> bool:
        return len(self.leaders) > 1

    @cached_property
    def leads(self) -> pd.DataFrame:
        """Return the leader's pairs, each turned so that it is method A."""
        pairs = self.pairs
        turned = pairs.assign(
            **{f"{name}_a": pairs[f"{name}_b"] for name in ("method", "mean")},
            **{f"{name}_b": pairs[f"{name}_a"] for name in ("method", "mean")},
            difference=-pairs.difference,
            low=-pairs.high,
            high=-pairs.low,
        )
        both = pd.concat([turned, pairs], ignore_index=True)
        return both[both.method_a == self.leader]

    @property
    def has_many_leads(self) -> bool:
        return len(self.leads) > MOST_NAMED

    @property
    def level_methods(self) -> pd.Series:
        return self.leads.method_b[~above(self.leads)]

    @property
    def unshared_pair(self) -> pd.Series:
        return self.pairs[self.pairs.difference.isna()].iloc[0]

    @property
    def unranked(self) -> pd.Series:
        methods = self.results.table(SUMMARY, form=self.form, kind="method")
        return methods.method[~methods.ranked]

    @property
    def least_scored(self) -> pd.Series:
        return self._ranked.nsmallest(1, "n").iloc[0]

    @property
    def most_scores(self) -> int:
        return self._ranked.n.max()

    @property
    def _lacks_a_tenth(self) -> bool:
        return self.means.uneven and self.least_scored.n < 0.9 * self.most_scores

    @cached_property
    def _ranked(self) -> pd.DataFrame:
        methods = self.results.table(SUMMARY, form=self.form, kind="method")
        return methods[methods.ranked]

    # The best method, against the hidden controls and the scale

    @cached_property
    def best(self) -> pd.Series:
        rows = self._ranked
        rows = rows[rows.method.isin(self.leaders)] if self.leaders else rows
        return rows.nlargest(1, "mean").iloc[0]

    @property
    def best_mean(self) -> float:
        return self.best["mean"]

    @property
    def better_controls(self) -> str:
        return self._named_controls(self._controls.method_b[below(self._controls)], "and")

    @property
    def level_controls(self) -> str:
        rows = self._controls.dropna(subset="difference")
        is_level = ~above(rows) & (rows.p_reader_case.notna() | (rows.difference <= 0))
        return self._named_controls(rows.method_b[is_level], "or")

    @property
    def untested_rivals(self) -> list[str]:
        """Return the maps that it could not be tested against, and whose mean is as high."""
        maps = self.results.table(SUMMARY, form=self.form)
        unshared = self._controls.method_b[self._controls.difference.isna()]
        rivals = maps[maps.method.isin([*self.unranked, *unshared])]
        rivals = rivals[rivals["mean"] >= self.best_mean]
        return [self.say("rival", row=row) for row in rivals.itertuples()]

    @property
    def scale(self) -> str:
        return "{} to {}".format(*self.results.settings["scale"])

    @property
    def may_be_1_to_5(self) -> bool:
        """Scores from 1 to 5 pass as scores from 0 to 4 if nobody gave a 5."""
        settings, counts = self.results.settings, self.results.table(DISTRIBUTION)
        is_assumed = settings["scale"] == [0, 4] and not settings.get("scale_is_known")
        return is_assumed and not counts.n[counts.rating == 0].any()

    @property
    def _is_liked(self) -> bool:
        return self.best_mean > sum(self.results.settings["scale"]) / 2

    @property
    def _is_disliked(self) -> bool:
        return not self._is_liked and self.best.high < sum(self.results.settings["scale"]) / 2

    @cached_property
    def _controls(self) -> pd.DataFrame:
        return self.results.table(CONTROLS, form=self.form, method_a=self.best.method)

    def _named_controls(self, names: pd.Series, last: str) -> str:
        if names.empty:
            return ""
        return self.say("controls", names=listed(names, last), are_several=len(names) > 1)


def above(pairs: pd.DataFrame) -> pd.Series:
    return (pairs.p_reader_case_holm < ALPHA) & (pairs.difference > 0)


def below(pairs: pd.DataFrame) -> pd.Series:
    return (pairs.p_reader_case_holm < ALPHA) & (pairs.difference < 0)
