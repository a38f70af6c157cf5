"""A form's conclusion in plain words. It follows from the stored tables alone."""

from collections.abc import Iterator

import pandas as pd

from foveal.rating.analysis.descriptive import COUNTS
from foveal.rating.analysis.differences import CONTROLS, OMNIBUS
from foveal.rating.analysis.ranking import LEAVE_ONE_OUT
from foveal.rating.analysis.raters import AGREEMENT, LAYOUT
from foveal.rating.report.gaps import gap_sentences
from foveal.rating.report.headline import MOST_NAMED, Headline, above, below
from foveal.rating.report.means import shared_count
from foveal.report.sentences import Sentences
from foveal.report.wording import decimal
from foveal.stats.significance import ALPHA
from foveal.store.results import Results

_LOW_AGREEMENT = 0.4


def conclusions(results: Results) -> list["Conclusion"]:
    return [Conclusion(results, form) for form in results.table(COUNTS).form]


class Conclusion(Sentences):
    def __init__(self, results: Results, form: str) -> None:
        self._results, self.form, self._judged = results, form, Headline(results, form)
        self.headline, self.tone = self._judged.text_and_tone()
        self.means = self._judged.means
        self.sentences = [*self._means(), *self._lead(), *self._controls(), *self._checks()]
        #: Where the paper's tests and the reader-and-case test part ways.
        self.disagreements = list(self._disagreements())
        #: Who and what is left out.
        self.gaps = list(gap_sentences(results, form))

    def _means(self) -> Iterator[str]:
        if len(methods := self.means.summary[self.means.summary.kind == "method"]):
            shown = methods.nlargest(MOST_NAMED, "mean")
            each = [self.say("mean", row=row) for row in shown.itertuples()]
            are_many = len(methods) > MOST_NAMED
            yield self.say("all_means", each=each, are_many=are_many, n=methods.n.iloc[0])

    def _lead(self) -> Iterator[str]:
        if self._judged.pairs.empty or not self._judged.leaders:
            return
        pair = self._judged.leads.iloc[0]
        if not self.means.comparable:
            yield self.say("shared_means", pair=pair, n=shared_count(pair))
        if pd.notna(pair.low):
            yield self.say("lead", pair=pair)
        if pair.smallest_p_wilcoxon >= ALPHA:
            yield self.say("few_raters", pair=pair)
        without_one = self._results.table(LEAVE_ONE_OUT, form=self.form)
        if len(without_one) and not self._judged.is_lead_shared:
            changed = (without_one.best != self._judged.leader).sum()
            yield self.say("without_one", changed=changed, n=len(without_one))

    def _controls(self) -> Iterator[str]:
        for control, rows in self._results.table(CONTROLS, form=self.form).groupby("method_b"):
            if rows.difference.isna().all():
                yield self.say("control_unshared", control=control)
            elif rows.p_reader_case.isna().all():
                ends = dict.fromkeys(decimal(end, 2) for end in rows.difference.agg(["min", "max"]))
                yield self.say("control_untested", control=control, amount=" to ".join(ends))
            elif above(rows).all():
                yield self.say("control_beaten", control=control)
            if rows.p_reader_case.notna().any():
                if len(names := rows.method_a[below(rows)]):
                    yield self.say("control_better", control=control, names=names)
                if len(names := rows.method_a[~above(rows) & ~below(rows)]):
                    yield self.say("control_level", control=control, names=names)

    def _checks(self) -> Iterator[str]:
        alpha = self._results.table(AGREEMENT, form=self.form, statistic="alpha").value.max()
        if alpha < _LOW_AGREEMENT:
            yield self.say("low_agreement", alpha=alpha)
        layout = self._results.table(LAYOUT, form=self.form)
        for row in layout[layout.p < ALPHA].drop_duplicates("by").itertuples():
            yield self.say("swayed", row=row)
        if self._judged.may_be_1_to_5:
            yield self.say("assumed_scale")

    def _disagreements(self) -> Iterator[str]:
        p = self._results.table(OMNIBUS, form=self.form).set_index("test").p
        paper, sound, pairs = p["friedman"], p["reader_case"], self._judged.pairs
        if paper < ALPHA and not sound < ALPHA:
            yield self.say("only_friedman", paper=paper, sound=sound, was_run=pd.notna(sound))
        elif sound < ALPHA <= paper:
            yield self.say("not_friedman", paper=paper, sound=sound)
        if sound >= ALPHA and (pairs.p_reader_case_holm < ALPHA).any():
            yield self.say("only_a_pair")
        both = pairs.dropna(subset=["p_wilcoxon_holm", "p_reader_case_holm"])
        by_paper, by_sound = both.p_wilcoxon_holm < ALPHA, both.p_reader_case_holm < ALPHA
        could_reject = ~(both.smallest_p_wilcoxon >= ALPHA)
        for sentence, rows in (
            ("only_wilcoxon", both[by_paper & ~by_sound]),
            ("not_wilcoxon", both[by_sound & ~by_paper & could_reject]),
        ):
            if names := [self.say("one_pair", row=row) for row in rows.itertuples()]:
                yield self.say(sentence, names=names, n=len(rows), are_many=len(rows) > MOST_NAMED)
