"""`foveal.analyze_ratings`: every table of a reader study."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from foveal.options import validated
from foveal.rating.analysis import descriptive, differences, ranking, raters
from foveal.rating.analysis.form import Form
from foveal.rating.analysis.long_table import POOLED, checked_ratings
from foveal.rating.analysis.settings import Settings
from foveal.store.tables import Rows, Table

Pieces = Iterator[tuple[Table, Rows]]
_MODULES = descriptive, differences, ranking, raters
#: Every table of an analysis.
TABLES = [t for module in _MODULES for t in vars(module).values() if isinstance(t, Table)]
#: Those that every analysis has, even without rows.
_ALWAYS = [descriptive.SUMMARY, differences.OMNIBUS, differences.PAIRWISE]
_ALWAYS += [raters.AGREEMENT, raters.RATER_CORRELATION]


@dataclass(frozen=True)
class RatingAnalysis:
    """`tables` holds the same tables that `foveal analyze` writes. Each has a `form` column."""

    tables: dict[str, pd.DataFrame]


def analyze_ratings(
    frame: pd.DataFrame,
    *,
    scale: tuple[int, int] = (0, 4),
    wilcoxon: str = "exact",
    top: int = 3,
    draws: int = 2000,
    seed: int = 0,
) -> RatingAnalysis:
    """Analyze a long table of ratings. Where a statistic is undefined, its row's `note` says why.

    Args:
        frame: The columns rater, case, method and rating, and optionally group, form, diagnosis,
            patient, cannot_assess, control, repeat, position and order.
        scale: The lowest and the highest score.
        wilcoxon: "exact" counts sign flips for up to 25 raters. "normal" always approximates.
        top: For each method's chance of ranking among this many.
        draws, seed: Of the bootstraps.
    """
    given = {"scale": scale, "wilcoxon": wilcoxon, "top": top, "draws": draws, "seed": seed}
    settings = validated(Settings, given)
    tables = analyze(checked_ratings(frame, settings.scale), settings)
    return RatingAnalysis({table.name: rows for table, rows in tables.items()})


def analyze(ratings: pd.DataFrame, settings: Settings) -> dict[Table, pd.DataFrame]:
    """Return every table of the analysis. `ratings` must have been checked."""
    first = ratings[~ratings.repeat]
    parts = defaultdict[Table, list[pd.DataFrame]](list, {table: [] for table in _ALWAYS})
    sizes = first.dropna(subset="rating").groupby("form").rater.nunique()
    names = list(sizes.sort_values(ascending=False, kind="stable").index)
    for name in [*names, POOLED] if len(names) > 1 else names:
        pieces = _pooled(first, settings) if name == POOLED else _one_form(ratings, name, settings)
        for table, piece in pieces:
            if len(rows := pd.DataFrame(piece)):
                parts[table].append(rows.assign(form=name))
    if len(names) > 1:
        parts[descriptive.EXTENDED].append(descriptive.extended(first, names[0]))
    return {table: _joined(table, frames) for table, frames in parts.items()}


def _one_form(ratings: pd.DataFrame, name: str, settings: Settings) -> Pieces:
    rows, again = (ratings[(ratings.form == name) & (ratings.repeat == r)] for r in (False, True))
    everything = Form.of(rows)
    form = everything.without(everything.controls)
    yield descriptive.COUNTS, [descriptive.counts(rows)]
    yield from _described(rows, everything, settings, pooled=False)
    if shared := everything.shared():
        yield descriptive.SHARED_SUMMARY, descriptive.shared_summary(shared, settings)
        yield descriptive.SHARED_DISTRIBUTION, descriptive.distribution(shared, settings)
    yield descriptive.CASE_MEANS, descriptive.means_by(rows, ["case", "diagnosis"], everything)
    yield raters.AGREEMENT, raters.agreement(everything, settings)
    yield raters.REPEATS, raters.repeats(rows, again, settings)
    yield raters.LAYOUT, raters.layout_effects(rows)
    yield from _compared(form, settings, differences.OMNIBUS, differences.PAIRWISE)
    if not form.methods:
        return
    yield raters.RATER_CORRELATION, raters.rater_correlation(form)
    for control in (method for method in everything.methods if method in everything.controls):
        pairs = [(method, control) for method in form.methods]
        yield differences.CONTROLS, differences.pairwise(everything, pairs, settings)
    if (rows.group != "").any():
        groups = dict(zip(rows.rater, rows.group, strict=True))
        yield differences.GROUP_TESTS, differences.group_tests(form, groups)
    if len(form.methods) > 1:
        yield differences.CASE_TESTS, differences.case_tests(form)
        ranked = form.without(form.sparse)
        yield ranking.RANKING, ranking.rank_chances(ranked, settings)
        if len(form.raters) > 1:
            yield ranking.LEAVE_ONE_OUT, ranking.leave_one_out(ranked)
        tables = differences.DIAGNOSIS_OMNIBUS, differences.DIAGNOSIS_PAIRWISE
        for diagnosis, own in descriptive.by_diagnosis(rows[~rows.control]):
            for table, piece in _compared(Form.of(own), settings, *tables):
                yield table, pd.DataFrame(piece).assign(diagnosis=diagnosis)


def _compared(form: Form, settings: Settings, omnibus: Table, pairwise: Table) -> Pieces:
    yield omnibus, differences.omnibus(form)
    yield pairwise, differences.pairwise(form, combinations(form.methods, 2), settings)


def _pooled(rows: pd.DataFrame, settings: Settings) -> Pieces:
    rows = rows.assign(case=rows.groupby(["form", "case"]).ngroup())  # forms may reuse a name
    yield from _described(rows, Form.of(rows), settings, pooled=True)


def _described(rows: pd.DataFrame, form: Form, settings: Settings, *, pooled: bool) -> Pieces:
    yield descriptive.SUMMARY, descriptive.summary(rows, form, settings, pooled=pooled)
    yield descriptive.DISTRIBUTION, descriptive.distribution(form, settings)
    by_rater = descriptive.means_by(rows, ["rater", "group"], form)
    yield descriptive.RATER_MEANS, by_rater
    yield descriptive.GROUP_MEANS, descriptive.group_means(by_rater)
    yield descriptive.DIAGNOSIS_SUMMARY, descriptive.diagnosis_summary(rows, form, settings)


def _joined(table: Table, pieces: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the pieces in the declared order.

    A text that a row lacks stays NaN, for Python's users.
    """
    if not pieces:
        return pd.DataFrame(columns=table.empty_header)
    rows = pd.concat(pieces, ignore_index=True)
    table.checked(rows := rows.reindex(columns=rows.columns.union(table.empty_header)))
    return rows[list(table.columns)]
