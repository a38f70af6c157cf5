"""Who and what is left out of a form's results. The page and the methods text both say it."""

from collections.abc import Iterator

from foveal.rating.analysis.descriptive import COUNTS, SUMMARY
from foveal.rating.analysis.differences import OMNIBUS
from foveal.rating.analysis.raters import REPEATS
from foveal.rating.report.means import shown_means
from foveal.report.wording import counted, listed
from foveal.store.results import Results


def gap_sentences(results: Results, form: str) -> Iterator[str]:
    counts = results.table(COUNTS, form=form).iloc[0]
    if silent := counts.n_raters_without_scores:
        yield f"Of {counts.n_raters + silent} raters, {silent} gave no score and did not count."
    if counts.n_missing:
        yield (
            f"The missing answers were of {counted(counts.n_raters_with_gaps, 'rater')}, "
            "whose other scores were kept."
        )
    if (means := shown_means(results, form)).uneven:
        yield "Two methods were compared only where one rater scored both for one case."
    if means.shared:
        yield (
            f"The means are of the {means.summary.n.iloc[0]} scores of each method for which the "
            "rater scored every method on that case."
        )
    if len(sparse := results.table(SUMMARY, form=form).query("not ranked").method):
        yield f"The ranking and the overall test left out {listed(sparse)}, with too few scores."
    friedman = results.table(OMNIBUS, form=form, test="friedman").dropna(subset="p")
    if lacking := (counts.n_raters - friedman.n_raters).sum():
        raters = counted(lacking, "rater")
        yield f"Friedman's test left out {raters} who did not score every method."
    if repeats := results.table(REPEATS, form=form, rater="").n.sum():
        yield f"Another {repeats} scores were hidden repeats, and only measured consistency."
    empty = results.settings.get("forms_without_scores")
    if empty and form == results.table(COUNTS).form.iloc[-1]:  # said once
        yield from (f"The form {name!r} had no score, and was left out." for name in empty)
    if counts.n_patients < counts.n_cases:
        yield (
            f"The cases were of {counts.n_patients} patients. The reader-and-case test and its "
            "intervals took the mean of each patient's cases as one case."
        )
