"""The methods that another test rules out, whatever their margins."""

import pandas as pd

from foveal.evidence.known_answer.tables import LEAST_RIGHT
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.sanity.tables import ALIKE


def not_sane(sanity: pd.DataFrame) -> set[str]:
    """Return the methods that fail, given one data set's rows of `sanity.csv`."""
    rows = sanity[sanity.measure == "randomized_all"]
    return set(rows.method[(rows.value >= ALIKE) & (rows.n_patients >= MIN_PATIENTS)])


def wrong_mark(known: pd.DataFrame) -> set[str]:
    """Return the methods that fail, given one model's rows of `known_answer.csv`."""
    return set(known.method[(known.measure == "right") & known.counts & (known.high < LEAST_RIGHT)])
