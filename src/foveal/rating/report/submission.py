"""The methods text and the main tables of a rating analysis."""

from collections.abc import Iterator
from pathlib import Path

from foveal.rating.analysis.descriptive import COUNTS
from foveal.rating.analysis.differences import CONTROLS, OMNIBUS, PAIRWISE
from foveal.rating.analysis.raters import AGREEMENT
from foveal.rating.report.gaps import gap_sentences
from foveal.rating.report.views import comparison_views, score_views
from foveal.report.submission import write_submission
from foveal.report.view import View
from foveal.report.wording import counted, listed
from foveal.store.results import Results


def write_for_submission(results: Results, folder: Path) -> None:
    paragraphs = [" ".join(_design(results)), " ".join(_statistics(results))]
    write_submission(folder, paragraphs, _views(results), synthetic=results.settings["synthetic"])


def _design(results: Results) -> Iterator[str]:
    lowest, highest = results.settings["scale"]
    for row in results.table(COUNTS).itertuples():
        yield (
            f"On the form '{row.form}', {counted(row.n_raters, 'rater')} scored "
            f"{counted(row.n_methods, 'kind')} of map for {counted(row.n_cases, 'case')}, "
            f"on a scale from {lowest} to {highest}. There were "
            f"{row.n} scores, {row.n_cannot_assess} answers 'cannot assess' and {row.n_missing} "
            "missing answers."
        )
        yield from gap_sentences(results, row.form)
        if len(controls := results.table(CONTROLS, form=row.form).method_b.unique()):
            yield f"The maps included {listed(controls)} as a control."
    if results.settings["synthetic"]:
        yield "The data were synthetic."
    yield f"The ratings were analyzed with Foveal {results.versions['foveal']}."


def _statistics(results: Results) -> Iterator[str]:
    pairs, overall = results.table(PAIRWISE), results.table(OMNIBUS).dropna(subset="p")
    if pairs.p_reader_case.notna().any():
        yield (
            "Two methods were compared by the mean of their differences, with both raters and "
            "cases as random effects (the reader-and-case test). Its variance came from the mean "
            "squares of the rater-by-case table, with approximate degrees of freedom "
            "(Satterthwaite, 1946), which were never fewer than one less than the smaller of the "
            "numbers of raters and cases. The conclusions rest on this test."
        )
    elif len(pairs):
        yield "There were too few raters or cases for a test that treats both as random."
    if "reader_case" in overall.test.to_numpy():
        yield "The matching quasi-F test compared all methods."
    if "friedman" in overall.test.to_numpy():
        yield "Friedman's test (Friedman, 1937), corrected for ties, compared the raters' means."
    if pairs.p_wilcoxon.notna().any():
        exact = results.settings["wilcoxon"] == "exact"
        how = "exact for up to 25 raters" if exact else "with the normal approximation"
        yield (
            f"Signed-rank tests (Wilcoxon, 1945; {how}, zeros dropped) compared the raters' means "
            "in pairs. Rank tests take the cases as fixed."
        )
    if pairs[["p_wilcoxon", "p_reader_case"]].notna().any(axis=None):
        yield "Within each form, p-values were corrected over the pairs (Holm, 1979)."
    if results.table(AGREEMENT).value.notna().any():
        yield (
            "Agreement was measured with ordinal alpha (Krippendorff, 2011), AC2 with quadratic "
            "weights (Gwet, 2014) and ICC(2,1) (Shrout and Fleiss, 1979)."
        )


def _views(results: Results) -> Iterator[View]:
    for form in results.table(COUNTS).form:
        for view in [*score_views(results, form), *comparison_views(results, form)]:
            yield view.about(f"the form '{form}'")
