"""The shortcut tests' part of a paper's methods."""

from dataclasses import dataclass

import pandas as pd

from foveal.evidence.rounds import FIRST_ROUND
from foveal.evidence.shortcuts.tables import (
    LARGE_MOVES,
    LEAST_OF_GAP,
    LEAST_RELIANCE,
    LEVELS,
    MUCH_SWAY,
    MUCH_SWAY_ON_RETINA,
    SMALL_OF_GAP,
    SWAP,
)
from foveal.evidence.shortcuts.verdict import TO_STOP
from foveal.evidence.shortcuts.wording import cue_results
from foveal.report.sentences import Sentences


@dataclass(frozen=True)
class MethodsText(Sentences):
    """It names the cues and the limits that gave these rows of `shortcuts.csv`."""

    rows: pd.DataFrame
    unit: str
    least, least_of_gap, first_look = LEAST_RELIANCE, LEAST_OF_GAP, FIRST_ROUND
    small_of_gap, large_moves = SMALL_OF_GAP, LARGE_MOVES
    much, much_on_retina, to_stop = MUCH_SWAY, MUCH_SWAY_ON_RETINA, TO_STOP

    @property
    def text(self) -> str:
        return self.say("methods")

    @property
    def swapped(self) -> list[str]:
        cues = cue_results(self.rows[self.rows.test == SWAP])
        return ["fixed places" if cue.box else str(cue) for cue in cues]

    @property
    def has_sway(self) -> bool:
        return "sway" in self.rows

    @property
    def has_signs(self) -> bool:
        return any(cue.sign for cue in cue_results(self.rows))

    @property
    def has_columns(self) -> bool:
        return bool((self.rows.test == LEVELS).any())
