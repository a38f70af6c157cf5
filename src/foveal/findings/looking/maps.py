"""Where the maps lie: the recommended method's, or else those of all that are not to be avoided."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.focus.measure import FOCUS, straying
from foveal.evidence.wording import control_name
from foveal.findings.facts import Facts
from foveal.findings.ranking import RANKING, recommended
from foveal.report.sentences import Sentences
from foveal.report.wording import estimate

#: A map lies elsewhere if its share on a structure is clearly under this multiple of chance.
_SMALL_ENRICHMENT = 1.5
#: A structure is small if even a perfect map has under this share of its focus there.
_LOW_CEILING = 0.5
_ENRICHED = ("follows-anatomy", "location-only")


@dataclass(frozen=True)
class Maps(Sentences):
    facts: Facts
    structures: list[str]
    #: Whether the swaps have cleared every cue.
    are_cues_cleared: bool

    @cached_property
    def best(self) -> str | None:
        return recommended(self.facts)

    @property
    def are_untested(self) -> bool:
        """Return whether no margin test ran. An answer from such maps describes only them."""
        return self.facts.table(RANKING).empty

    @property
    def can_decide(self) -> bool:
        return bool(self.best) or self.are_untested

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the verdicts that an answer may rest on."""
        rows = self._of_methods(self.facts.table(ALIGNMENT))
        counts = rows.structure.isin(self.structures) & (rows.verdict != "undetermined")
        return rows[counts & self.can_decide]

    @property
    def judged(self) -> list[str]:
        return list(self.rows.structure.unique())

    @property
    def seen(self) -> list[str]:
        return list(self.rows.structure[self.rows.verdict.isin(_ENRICHED)].unique())

    @property
    def following(self) -> pd.DataFrame:
        """Return the maps that follow a structure, and better than every control."""
        rows = self.rows
        return rows[(rows.verdict == "follows-anatomy") & (rows.unbeaten_controls == "")]

    @property
    def followed(self) -> list[str]:
        return list(self.following.structure.unique())

    @property
    def missed(self) -> list[str]:
        """Return the structures on which the maps clearly lie hardly more than by chance."""
        rows = self.rows
        small = rows.activation_high < _SMALL_ENRICHMENT * rows.valid_area_ratio
        off = (rows.verdict == "avoids-anatomy") | small & (rows.verdict == "no-evidence")
        return [name for name in self.judged if off[rows.structure == name].all()]

    @cached_property
    def focus(self) -> pd.DataFrame:
        """Leave out the methods whose maps are mostly empty."""
        rows = self._of_methods(self.facts.table(FOCUS))
        return rows[rows.n_empty <= rows.n / 2]

    @cached_property
    def stray(self) -> bool:
        """A healthy eye's map may lie on the black border only because no sign shows there.

        So it is no sign of a shortcut once the swaps have cleared every cue.
        """
        lie_outside = len(self.focus) > 0 and straying(self.focus).all()
        return bool(lie_outside) and not self.are_cues_cleared

    @property
    def straying(self) -> str:
        """Return a clause that says so."""
        return self.say("lies_outside")

    @property
    def share_outside(self) -> str:
        row = self.focus.iloc[0]
        share = estimate(100 * row.outside_share, 100 * row.low, 100 * row.high, 0)
        return self.say("lie_there", row=row, share=share)

    @property
    def largest_share(self) -> str:
        row = self.rows.nlargest(1, "activation_ratio").iloc[0]
        value, low, high = (100 * row[f"activation_{end}"] for end in ("ratio", "low", "high"))
        return self.say("holds_pixels", row=row, share=estimate(value, low, high, 0))

    def sentences(self) -> Iterator[str]:
        if self.best:
            yield from (self._share_on(row) for _, row in self.rows.iterrows())
        is_all_there_is = self.best and not self.judged
        yield self.say("outside", rows=self.focus[straying(self.focus) | bool(is_all_there_is)])

    def _of_methods(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.best:
            return rows[rows.method == self.best]
        avoided = self.facts.table(RANKING, advice="avoid").method
        return rows[(rows.kind == "method") & ~rows.method.isin(avoided)]

    def _share_on(self, row: pd.Series) -> str:
        unbeaten = row.unbeaten_controls.split(";") if row.verdict in _ENRICHED else []
        return self.say(
            "share_on",
            row=row,
            low=100 * row.activation_low,
            high=100 * row.activation_high,
            is_small=row.get("ceiling", 1) < _LOW_CEILING,
            rivals=[control_name(key) for key in unbeaten if key],
        )
