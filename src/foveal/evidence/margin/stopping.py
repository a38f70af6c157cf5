"""Which maps get further patients: only those that can still change the advice.

These rules save passes and decide nothing. The test's error rates hold whenever a map is stopped.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from foveal.evidence.margin.leads import Lead, MarginTest
from foveal.evidence.margin.tables import SMALL_LEAD
from foveal.evidence.means import ComparedMethods
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.stats.significance import ALPHA

#: A method is given up if its chance to beat some control with all patients is under this, or its
#: chance to end clearly ahead of the leader.
LEAST_CHANCE = 0.01
Pair = tuple[str, str]


def in_rounds(
    planned: pd.DataFrame,
    rankings: Sequence[tuple[pd.DataFrame, Collection[str]]],
    compared: ComparedMethods,
    measure: Callable[[pd.Index, list[str]], pd.DataFrame],
) -> pd.DataFrame:
    """Test round after round until no comparison is open, and return all that `measure` found.

    `planned` gives each image's `patient` and `round`, by its row. Each ranking has its own part
    of these images, and the methods that other tests rule out there. A map that was left behind
    catches up if it matters again.
    """
    first_of = {key: compared.same_as.get(key, key) for key in compared.keys}
    done, found = dict.fromkeys(compared.keys, 0), list[pd.DataFrame]()
    number, keys = 0, list(compared.keys)
    while True:
        found.append(measure(planned.index[planned["round"] == number], keys))
        done |= dict.fromkeys(keys, number + 1)
        rows = (measured := pd.concat(found)).join(planned.patient, on="row")
        pairs = [
            pair
            for own, ruled_out in rankings
            for pair in open_pairs(
                MarginTest(rows[rows["row"].isin(own.index)], compared, looks(own)), ruled_out
            )
        ]
        if not pairs:
            return measured
        number = min(done[key] for pair in pairs for key in pair)
        wanted = {first_of[key] for pair in pairs for key in pair if done[key] == number}
        keys = [key for key in compared.keys if first_of[key] in wanted]


def looks(planned: pd.DataFrame) -> list[int]:
    """Return how many of the images have been tested after each round."""
    return planned.groupby("round").size().cumsum().tolist()


def open_pairs(test: MarginTest, ruled_out: Collection[str]) -> list[Pair]:
    """Return the comparisons that need another round.

    The leader is compared with the controls that it has yet to beat, and with each method that may
    yet overtake it. So are those methods with their controls.
    """
    methods = [key for key in test.methods if key not in ruled_out]
    methods.sort(key=lambda key: -test.margin(key)[0])
    if hopeful := [key for key in methods if test.is_faithful(key) or _may_win(test, key)]:
        leader, *others = hopeful
        rivals = [key for key in others if _is_rival(test.lead(key, leader))]
        with_leader = [(leader, key) for key in rivals if not _is_tie(test.lead(leader, key))]
        return with_leader + [pair for key in (leader, *rivals) for pair in _unbeaten(test, key)]
    # No method will be faithful. What remains is whether all fail, or patients are too few.
    unsettled = [list(_unbeaten(test, key)) for key in methods if not _fails(test, key)]
    return unsettled[0] if unsettled and all(unsettled) else []


def _unbeaten(test: MarginTest, key: str) -> Iterator[Pair]:
    """Yield the method with each control that it has not beaten, and that has patients left."""
    for control in () if test.is_faithful(key) else IMAGE_CONTROLS:
        lead = test.lead(key, control)
        if lead.done < 1 and not lead.p < ALPHA / test.distinct:
            yield key, control


def _may_win(test: MarginTest, key: str) -> bool:
    chances = (_chance(test.lead(key, control), ALPHA) for control in IMAGE_CONTROLS)
    return any(_unbeaten(test, key)) and min(chances) >= LEAST_CHANCE


def _chance(lead: Lead, alpha: float) -> float:
    """Return the predictive probability, under a flat prior, that all patients confirm the lead."""
    if lead.done == 1:
        return float(lead.p < alpha)
    beyond = special.ndtri(alpha) * np.sqrt(lead.done) - special.ndtri(lead.plain_p)
    return float(special.ndtr(beyond / np.sqrt(1 - lead.done)))


def _is_rival(over_leader: Lead) -> bool:
    if _is_tie(over_leader):
        return over_leader.high >= 0
    return _chance(over_leader, ALPHA / 2) >= LEAST_CHANCE


def _is_tie(lead: Lead) -> bool:
    """Return whether no patient is left, or the two clearly differ by too little to matter."""
    return lead.done == 1 or max(-lead.low, lead.high) < SMALL_LEAD


def _fails(test: MarginTest, key: str) -> bool:
    return any(test.lead(key, control).high < SMALL_LEAD for control in IMAGE_CONTROLS)
