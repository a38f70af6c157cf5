"""How many raters and cases a comparison needs, by simulating the reader-and-case test."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from foveal.errors import FovealError
from foveal.options import Options
from foveal.rating.analysis.form import Form
from foveal.stats.reader_case import MeanSquares, mean_squares, p_of_mean
from foveal.stats.significance import ALPHA
from foveal.stats.undefined import Undefined
from foveal.store.columns import integer, share
from foveal.store.tables import Table

RATERS = (4, 5, 6, 7, 8, 10, 12, 15, 18, 21, 25, 30, 40, 60)
# With fewer cases, the test is too liberal at corrected levels.
CASES = (6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150)
POWER = Table(
    "power",
    "design, in `foveal rate power`",
    *(integer("raters", "raters", "How many raters"), integer("cases", "cases", "How many cases")),
    integer("ratings_per_method", "scores", "Raters times cases, for each method or arm"),
    share("power", "The chance that the test finds the difference"),
)


class Assumptions(Options):
    """The variances are those of the difference between two methods' scores."""

    difference: NonNegativeFloat
    reader_variance: NonNegativeFloat
    case_variance: NonNegativeFloat
    residual_variance: PositiveFloat
    #: The level is 0.05 divided by this, which is the strictest step of Holm's correction.
    comparisons: PositiveInt = 1
    goal: float = Field(0.8, gt=0, lt=1)
    simulations: int = Field(4000, ge=100, le=100_000)
    seed: NonNegativeInt = 0


def from_pilot(ratings: pd.DataFrame) -> dict[str, float]:
    """Return the largest form's variances, averaged over pairs, and its best method's lead."""
    rows = ratings[~ratings.repeat & ~ratings.control].dropna(subset="rating")
    if rows.method.nunique() < 2:
        raise FovealError("The pilot needs two methods.")
    form = Form.of(rows[rows.form == rows.form.mode()[0]])
    try:
        pairs = [mean_squares(form.by_patient(a - b)) for a, b in combinations(form.scores, 2)]
    except Undefined as reason:
        raise FovealError(f"The pilot gives no variances. {reason}") from None
    reader, case, residual = np.mean([pair.components for pair in pairs], axis=0).clip(min=0)
    found = {"reader_variance": reader, "case_variance": case, "residual_variance": residual}
    return found | {"difference": abs(pairs[0].mean), "comparisons": len(pairs)}


def power_table(assumed: Assumptions) -> pd.DataFrame:
    rng = np.random.default_rng(assumed.seed)
    rows = [(r, c, r * c, simulated_power(r, c, assumed, rng)) for r, c in product(RATERS, CASES)]
    return pd.DataFrame(rows, columns=list(POWER.columns))


def simulated_power(
    raters: int, cases: int, assumed: Assumptions, rng: np.random.Generator
) -> float:
    """With normal effects, a study's mean and mean squares can be drawn without its table."""
    count, residual = assumed.simulations, assumed.residual_variance
    by_reader, by_case = cases * assumed.reader_variance, raters * assumed.case_variance
    dfs = raters - 1, cases - 1, (raters - 1) * (cases - 1)
    expected = by_reader + residual, by_case + residual, residual
    reader, case, rest = (
        e * rng.chisquare(df, count) / df for e, df in zip(expected, dfs, strict=True)
    )
    error = np.sqrt((by_reader + by_case + residual) / (raters * cases))
    mean = rng.normal(assumed.difference, error, count)
    p = p_of_mean(MeanSquares(raters, cases, mean, reader, case, rest, dfs[2]))
    return float((p < ALPHA / assumed.comparisons).mean())


def smallest_design(table: pd.DataFrame, goal: float) -> pd.Series | None:
    """Return the design that reaches the goal with the fewest ratings, then the fewest raters."""
    enough = table[table.power >= goal].sort_values(["ratings_per_method", "raters"])
    return enough.iloc[0] if len(enough) else None
