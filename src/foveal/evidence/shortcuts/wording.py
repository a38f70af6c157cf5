"""A row of `shortcuts.csv` in plain words."""

import math
from dataclasses import dataclass, fields

import pandas as pd

from foveal.evidence.mask_source import marked
from foveal.evidence.shortcuts.tables import (
    LEVELS,
    VAGUE,
    box_in,
)
from foveal.evidence.shortcuts.verdict import CONVICTIONS, Limits
from foveal.report.sentences import Sentences
from foveal.report.wording import estimate, percent_range, with_interval


@dataclass(frozen=True)
class CueResult(Sentences):
    """Its fields are the table's columns. As text, it is the cue's name."""

    cue: str
    test: str
    verdict: str
    suspect: bool
    #: A place's left, top, right and bottom. It is empty for other cues.
    box: tuple[float, ...]
    fixed: bool
    structure: str
    predicts_label: float
    predicts_low: float
    predicts_high: float
    reliance: float
    low: float
    high: float
    shift: float
    right_with_same: float
    right_with_other: float
    auroc_pooled: float
    auroc_within: float
    remedy: str
    n: int
    n_patients: int
    #: Earlier releases stored none of these.
    foreign: bool
    sign: bool
    n_large: int
    gap: float
    sway: float
    sway_low: float
    sway_high: float
    patients_needed: float

    def __str__(self) -> str:
        return self.say("name")

    def sentence(self, unit: str) -> str:
        said = self.say("sentence", unit=unit)
        return said[0].upper() + said[1:]

    def effect_of_swap(self, unit: str) -> str:
        return self.say("swap", unit=unit)

    @property
    def where(self) -> str:
        left, top, right, bottom = self.box
        down = ("top", "", "bottom")[min(2, int(1.5 * (top + bottom)))]
        across = ("left", "", "right")[min(2, int(1.5 * (left + right)))]
        return f"{down} {across}".strip()

    @property
    def auroc(self) -> str:
        return with_interval(self.predicts_label, self.predicts_low, self.predicts_high)

    @property
    def reliance_with_interval(self) -> str:
        return estimate(self.reliance, self.low, self.high)

    @property
    def sway_with_interval(self) -> str:
        return "" if math.isnan(self.sway_low) else percent_range((self.sway_low, self.sway_high))

    @property
    def limits(self) -> Limits:
        return Limits.of(vars(self))

    @property
    def is_shortcut(self) -> bool:
        return self.verdict in CONVICTIONS

    @property
    def may_sway(self) -> bool:
        is_rare_mark = self.limits.is_foreign and self.n_large > 0
        return is_rare_mark or self.sway_high >= self.limits.much_sway

    @property
    def is_column(self) -> bool:
        return self.test == LEVELS

    @property
    def has_too_few(self) -> bool:
        return math.isnan(self.predicts_low)

    @property
    def clearly_predicts(self) -> bool:
        return self.predicts_low > 0.5

    @property
    def has_no_effect(self) -> bool:
        return self.shift == 0

    @property
    def lacks_interval(self) -> bool:
        return math.isnan(self.low)

    @property
    def groups_share_no_class(self) -> bool:
        return math.isnan(self.auroc_within)

    @property
    def moves_the_score(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def misleads(self) -> bool:
        return self.high < -self.limits.least

    @property
    def is_small(self) -> bool:
        """Return whether the whole interval of the reliance is near zero, with little sway."""
        small = self.limits.small
        return self.low > -small and self.high < small and not self.may_sway

    @property
    def is_anatomy(self) -> bool:
        return self.structure != "" and not self.fixed

    @property
    def may_be_anatomy(self) -> bool:
        return self.limits.is_vague

    @property
    def is_harmless(self) -> bool:
        """Return whether it is no cue, is anatomy, or clearly changes little when swapped."""
        if self.may_be_anatomy:
            is_open = self.suspect or (self.cue in VAGUE and self.may_sway)
            return self.is_anatomy or not is_open
        is_cleared = self.verdict in ("no-cue", "not-used") or self.is_small
        return is_cleared and not self.is_shortcut


def cue_results(rows: pd.DataFrame) -> list[CueResult]:
    lacking = {flag: False for flag in ("foreign", "sign") if flag not in rows}
    rows = rows.assign(structure=marked(rows), **lacking).reindex(
        columns=[f.name for f in fields(CueResult)]
    )
    return [CueResult(**row | {"box": box_in(row["box"])}) for row in rows.to_dict("records")]
