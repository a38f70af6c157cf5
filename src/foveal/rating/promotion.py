"""Which methods of a screening go on to the comparison, by the rule that it was created with."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import mean

import pandas as pd

from foveal.errors import FovealError
from foveal.rating.analysis.form import standings
from foveal.rating.database import Database
from foveal.rating.export import answers_table, progress_table
from foveal.rating.screened import Screened


@dataclass(frozen=True)
class Promotion:
    screening: str
    model: str
    methods: tuple[str, ...]
    screened: Screened
    #: A line for each method, best first, and then any remark.
    ranking: list[str]


def promote(folder: Path) -> Promotion:
    """Rank by the mean of the raters' means. Ties go to fewer scores of 0 or 1, then to the lot.

    With gaps, two methods are first compared on the cases that a rater scored for both.
    """
    with Database(folder) as database:
        design, ratings = database.design, answers_table(database)
        if not database.phase.promotes:
            raise FovealError(f"{folder} is a {database.phase.noun}. Promote from a screening.")
        progress = progress_table(database)
        if not database.locked and (progress.done < progress.total).any():
            raise FovealError(
                f"The screening is unfinished. Wait for it, or end it: foveal rate lock {folder}"
            )
        screened = Screened.of(database)
    scored = ratings[ratings.rating.notna() & ~ratings.repeat.astype(bool)]
    means, lows = {}, {}
    for method in design.methods:
        by_rater = scored[scored.method == method].groupby("rater").rating
        raters = [list(map(int, own)) for _, own in by_rater]
        if not raters:
            raise FovealError(f"Nobody has scored '{method}' yet, so the methods cannot be ranked.")
        means[method] = mean(Fraction(sum(own), len(own)) for own in raters)
        lows[method] = mean(Fraction(sum(score <= 1 for score in own), len(own)) for own in raters)
    ahead = _standings(scored[scored.method.isin(design.methods)])
    places = {method: (-ahead.get(method, 0), -means[method]) for method in design.methods}
    ranked = sorted(design.methods, key=lambda m: (places[m], lows[m], design.lot.index(m)))
    chosen = ranked[: design.top]
    if design.ties == "all":
        chosen = [method for method in ranked if places[method] <= places[chosen[-1]]]
    marks = dict.fromkeys(chosen, "promoted")
    ranking = [
        f"{marks.get(m, ''):9}{float(means[m]):.2f}  {float(lows[m]):4.0%} low  {m}" for m in ranked
    ]
    if ahead:
        ranking.append("Some scores are missing, so methods are ranked on the cases they share.")
    return Promotion(design.id, design.model, tuple(chosen), screened, ranking)


def _standings(scored: pd.DataFrame) -> dict[str, float]:
    """Rank so that no method gains by lacking the hard cases. Without gaps, this is empty."""
    table = scored.pivot(index=["rater", "case"], columns="method", values="rating").astype(float)
    if not table.isna().any(axis=None):
        return {}
    ahead = standings(table.to_numpy().T[:, None], lambda scores: scores.sum(keepdims=True)[0])
    return dict(zip(table.columns, ahead[0], strict=True))
