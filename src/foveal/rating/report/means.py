"""Which means a form is shown with. Its conclusion, first table and figure all take these."""

from dataclasses import dataclass

import pandas as pd

from foveal.rating.analysis.descriptive import (
    DISTRIBUTION,
    SHARED_DISTRIBUTION,
    SHARED_SUMMARY,
    SUMMARY,
)
from foveal.rating.analysis.differences import CONTROLS, PAIRWISE
from foveal.store.results import Results


@dataclass(frozen=True)
class ShownMeans:
    summary: pd.DataFrame
    distribution: pd.DataFrame
    #: Whether the methods' own scores are of different raters or cases.
    uneven: bool
    #: Whether these means are of the scores that all methods share.
    shared: bool

    @property
    def comparable(self) -> bool:
        return self.shared or not self.uneven

    @property
    def qualifier(self) -> str:
        return " on shared cases" if self.shared else ""

    @property
    def caption(self) -> str:
        if self.shared:
            return "A score counts here only if its rater scored every method for that case."
        return "" if self.comparable else "Do not compare these means: their cases differ."


def shown_means(results: Results, form: str) -> ShownMeans:
    if len(summary := results.table(SHARED_SUMMARY, form=form)):
        distribution = results.table(SHARED_DISTRIBUTION, form=form)
        return ShownMeans(summary, distribution, uneven=True, shared=True)
    summary = results.table(SUMMARY, form=form).query("ranked")
    counts = summary.set_index("method").n
    uneven = any(
        shared_count(pair) < max(counts[pair.method_a], counts[pair.method_b])
        for table in (PAIRWISE, CONTROLS)
        for _, pair in results.table(table, form=form).iterrows()
        if pair.method_a in counts and pair.method_b in counts
    )
    return ShownMeans(summary, results.table(DISTRIBUTION, form=form), uneven, shared=False)


def shared_count(pair: pd.Series) -> int:
    """Return how often one rater scored both methods of a pair for one case."""
    return int(pair.n_raters * pair.n_cases - pair.n_missing)
