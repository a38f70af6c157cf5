"""A form's conclusion in plain words. It follows from the stored tables alone."""

from dataclasses import astuple, dataclass

import pandas as pd

from foveal.rating.analysis.descriptive import COUNTS, DISTRIBUTION, SUMMARY
from foveal.rating.analysis.differences import CONTROLS, OMNIBUS, PAIRWISE
from foveal.rating.analysis.ranking import LEAVE_ONE_OUT
from foveal.rating.analysis.raters import AGREEMENT, LAYOUT
from foveal.rating.report import headline
from foveal.rating.report.gaps import gap_sentences
from foveal.rating.report.headline import ALPHA, MOST_NAMED, Statement
from foveal.rating.report.means import ShownMeans, shared_count, shown_means
from foveal.report.wording import decimal, listed, p_equals, percent
from foveal.store.results import Results


@dataclass(frozen=True)
class Conclusion:
    form: str
    headline: str
    tone: str
    sentences: list[str]
    #: Where the paper's tests and the reader-and-case test part ways.
    disagreements: list[str]
    means: ShownMeans
    #: Who and what is left out.
    gaps: list[str]


def conclusions(results: Results) -> list[Conclusion]:
    return [_conclusion(results, form) for form in results.table(COUNTS).form]


def _conclusion(results: Results, form: str) -> Conclusion:
    means = shown_means(results, form)
    methods = results.table(SUMMARY, form=form, kind="method")
    ranked, sparse = methods[methods.ranked], methods.method[~methods.ranked]
    tests = results.table(OMNIBUS, form=form).set_index("test")
    pairs = results.table(PAIRWISE, form=form)
    pairs = pairs[pairs.method_a.isin(ranked.method) & pairs.method_b.isin(ranked.method)]
    leading = headline.leaders(means, pairs)
    statements = [Statement("There are no two methods to compare.", "neutral")]
    sentences = _means(means)
    if len(pairs):
        statements = [headline.of_methods(leading, tests.loc["reader_case"], pairs)]
        statements += headline.of_gaps(ranked, means)
        sentences += _lead(leading, pairs, means) + _fragility(results, form, leading)
    if len(ranked):
        best = (ranked[ranked.method.isin(leading)] if leading else ranked).nlargest(1, "mean")
        controls, summary = (results.table(table, form=form) for table in (CONTROLS, SUMMARY))
        statements += headline.of_controls(best.method.item(), controls)
        statements += headline.of_unmatched(best.iloc[0], summary, controls)
        statements += headline.of_level(best.iloc[0], results.settings["scale"])
        if _scale(results, form) and 2 < best["mean"].item() <= 3:
            doubt = "Whether the scores are favorable depends on the scale: state it with --scale."
            statements.append(Statement(doubt, "mixed"))
    text, tone = astuple(headline.joined(statements))
    if len(sparse):
        text += f" Not ranked, with too few scores: {listed(sparse)}."
    for check in (_controls, _agreement, _layout, _scale):
        sentences += check(results, form)
    gaps = list(gap_sentences(results, form))
    return Conclusion(form, text, tone, sentences, _disagreements(tests, pairs), means, gaps)


def _means(means: ShownMeans) -> list[str]:
    methods = means.summary[means.summary.kind == "method"]
    if methods.empty:
        return []
    if not means.comparable:
        return [
            "The methods were scored on different cases, so their plain means do not rank them."
        ]
    parts = [
        f"{row.method} {decimal(row.mean, 2)} ({percent(row.favorable, 0)} favorable)"
        for row in methods.nlargest(MOST_NAMED, "mean").itertuples()
    ]
    which = f"{'highest ' * (len(methods) > MOST_NAMED)}mean scores are {listed(parts)}."
    if not means.shared:
        return [f"The {which}"]
    return [
        "The methods were scored on different cases. On the shared cases "
        f"({methods.n.iloc[0]} scores of each method), the {which}"
    ]


def _lead(leading: list[str], pairs: pd.DataFrame, means: ShownMeans) -> list[str]:
    if not leading:
        return []
    pair, sentences = headline.against_others(leading[0], pairs).iloc[0], []
    if not means.comparable:
        sentences.append(
            f"On their shared cases ({shared_count(pair)} scores of each), {pair.method_a} has a "
            f"mean of {decimal(pair.mean_a, 2)} and {pair.method_b} of {decimal(pair.mean_b, 2)}."
        )
    if pd.notna(pair.low):
        sentences.append(
            f"The lead of {pair.method_a} over {pair.method_b} is {decimal(pair.difference, 2)} "
            f"points (95% interval {decimal(pair.low, 2)} to {decimal(pair.high, 2)}; corrected "
            f"{p_equals(pair.p_reader_case_holm)})."
        )
    if (least := pair.smallest_p_wilcoxon) >= ALPHA:
        sentences.append(f"With so few raters, Wilcoxon's exact p is at least {least:g}.")
    return sentences


def _disagreements(tests: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    paper, sound = tests.p["friedman"], tests.p["reader_case"]
    found = []
    if paper < ALPHA and not sound < ALPHA:
        verdict = "cannot be run" if pd.isna(sound) else f"does not ({p_equals(sound)})"
        found.append(
            f"Friedman's test finds a difference ({p_equals(paper)}), and the "
            f"reader-and-case test {verdict}. Friedman's speaks only of these very cases."
        )
    elif sound < ALPHA <= paper:
        found.append(
            f"The reader-and-case test finds a difference ({p_equals(sound)}), and "
            f"Friedman's test, which uses only ranks, does not ({p_equals(paper)})."
        )
    if sound >= ALPHA and (pairs.p_reader_case_holm < ALPHA).any():
        found.append(
            "The reader-and-case test separates a pair of methods, but its overall form finds no "
            "difference. Take that pair as a hint only."
        )
    both = pairs.dropna(subset=["p_wilcoxon_holm", "p_reader_case_holm"])
    by_paper, by_sound = both.p_wilcoxon_holm < ALPHA, both.p_reader_case_holm < ALPHA
    could_reject = ~(both.smallest_p_wilcoxon >= ALPHA)
    for test, rows in (
        ("Wilcoxon's test", both[by_paper & ~by_sound]),
        ("the reader-and-case test", both[by_sound & ~by_paper & could_reject]),
    ):
        names = [f"{row.method_a} from {row.method_b}" for row in rows.itertuples()]
        if names:
            which = listed(names) if len(names) <= MOST_NAMED else f"{len(names)} pairs"
            found.append(f"Only {test} separates {which}.")
    return found


def _controls(results: Results, form: str) -> list[str]:
    sentences = []
    for control, rows in results.table(CONTROLS, form=form).groupby("method_b"):
        name, above, below = (
            f"the hidden control {control}",
            headline.above(rows),
            headline.below(rows),
        )
        if rows.difference.isna().all():
            sentences.append(f"No method has a rater and case in common with {name}.")
        elif rows.p_reader_case.isna().all():
            ends = dict.fromkeys(decimal(end, 2) for end in rows.difference.agg(["min", "max"]))
            sentences.append(f"Methods differ from {name} by {' to '.join(ends)} points, untested.")
        elif above.all():
            sentences.append(f"Every method is above {name}.")
        else:
            groups = {"Clearly below": below, "Not clearly above": ~above & ~below}
            sentences += [
                f"{words} {name}: {listed(rows.method_a[which])}."
                for words, which in groups.items()
                if which.any()
            ]
    return sentences


def _fragility(results: Results, form: str, leading: list[str]) -> list[str]:
    table = results.table(LEAVE_ONE_OUT, form=form)
    if table.empty or len(leading) != 1:
        return []
    if changed := (table.best != leading[0]).sum():
        return [f"For {changed} of {len(table)} raters, the lead changes or ties without that one."]
    return ["The same method leads whichever rater is left out."]


def _agreement(results: Results, form: str) -> list[str]:
    alphas = results.table(AGREEMENT, form=form, statistic="alpha").value.dropna()
    if alphas.empty or alphas.max() >= 0.4:
        return []
    return [f"Raters agree little on single cases (alpha at most {decimal(alphas.max(), 2)})."]


def _layout(results: Results, form: str) -> list[str]:
    table = results.table(LAYOUT, form=form)
    words = {
        "position": "Scores depend on a panel's place",
        "order": "Scores drift as raters go on",
    }
    swayed = table[table.p < ALPHA].drop_duplicates("by")
    return [f"{words[row.by]} ({p_equals(row.p)})." for row in swayed.itertuples()]


def _scale(results: Results, form: str) -> list[str]:
    """Scores from 1 to 5 pass as scores from 0 to 4 if nobody gave a 5."""
    assumed = results.settings["scale"] == [0, 4] and not results.settings.get("scale_is_known")
    if not assumed or results.table(DISTRIBUTION).query("rating == 0").n.any():
        return []
    return [
        "The scale is taken to run from 0 to 4, but nobody gave a 0. If it ran from 1 to 5, "
        "add --scale 1 5."
    ]
