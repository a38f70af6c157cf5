"""Does the model look where a clinician would? From the recommended method and from occlusion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.evidence import Anatomy
from foveal.evidence.anatomy.sentences import better_controls
from foveal.evidence.anatomy.tables import ALIGNMENT, CONTROL_TESTS
from foveal.evidence.focus.measure import FOCUS, straying
from foveal.evidence.mask_source import GIVEN, MASK_SOURCES, sources
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.occlusion.evidence import OCCLUSION, Occlusion
from foveal.evidence.wording import control_name, explained_class
from foveal.findings.doubted_masks import DoubtedMasks
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.ranking import RANKING, recommended
from foveal.findings.right_anatomy import RightAnatomy
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule, first_fitting
from foveal.report.wording import estimate
from foveal.stats.significance import ALPHA
from foveal.store.tables import Table

#: "No effect" needs a whole interval under these: a fall in probability, and a multiple of chance.
_SMALL_FALL = 0.02
_SMALL_ENRICHMENT = 1.5
#: A structure is small if even a perfect map has under this share of its focus there.
_LOW_CEILING = 0.5
_ENRICHED = ("follows-anatomy", "location-only")


@dataclass(frozen=True)
class WhereItLooks(ModelQuestion):
    #: Whether all structures count, and not only those where the disease shows.
    any_structure: bool = False

    name, title = "anatomy", "Does it look where a clinician would?"
    min_patients = MIN_PATIENTS

    def rules(self) -> list[Rule]:
        return [
            Rule("at-chance", NOT_TESTED, lambda: Accuracy(self.facts).is_at_chance),
            Rule("doubted-masks", UNCLEAR, lambda: self.doubted.structures),
            # A guided model's maps were rewarded, so only hiding can give a yes.
            Rule("guided-needed", YES, lambda: self._is_guided_to_yes and self.needed),
            Rule("trained-for", UNCLEAR, lambda: self._is_guided_to_yes),
            *self._rules_without_guidance(),
        ]

    def _rules_without_guidance(self) -> list[Rule]:
        return [
            Rule("strays-but-needed", UNCLEAR, lambda: self._strays and self.needed),
            Rule("strays-but-seen", UNCLEAR, lambda: self._strays and self.seen),
            Rule("strays", NO, lambda: self._strays),
            Rule("needed", YES, lambda: not self.best and self.needed),
            Rule("no-one-place", NOT_TESTED, lambda: self._lacks_masks and self._has_no_place),
            Rule("which-disease", UNCLEAR, lambda: self._lacks_masks and self._lacks_disease),
            Rule("no-masks", NOT_TESTED, lambda: self._lacks_masks),
            Rule("too-little", NOT_TESTED, lambda: not self.judged),
            # With a recommended method
            Rule("seen-and-needed", YES, lambda: self.best and self.seen_and_needed),
            Rule("follows", YES, lambda: self.best and set(self.followed) - set(self._unneeded)),
            Rule("needed-not-seen", UNCLEAR, lambda: self.best and self.needed),
            Rule("seen-not-needed", UNCLEAR, lambda: self.best and self.seen),
            Rule("looks-elsewhere", NO, lambda: self.best and self._maps_lie_elsewhere),
            Rule("too-wide", UNCLEAR, lambda: self.best),
            # Maps that were not tested against a model give an answer only about themselves.
            Rule("maps-follow", YES, lambda: self._is_unranked and self.followed),
            Rule("maps-elsewhere", NO, lambda: self._is_unranked and self._maps_lie_elsewhere),
            Rule("maps-unclear", UNCLEAR, lambda: self._is_unranked),
            # Where no method is recommended, only hiding counts.
            Rule("not-needed", NO, lambda: self._needs_none),
            Rule("no-trusted-map", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name == "at-chance":
            return
        yield self.guided
        every = self._with_any_structure
        others = [name for name in every.judged if name not in self.judged]
        yield self.say("what_counts", others=others)
        yield every.say("found_masks")
        yield from (self.say("not_marked", row=row) for _, row in self.declined.iterrows())
        if self.best:
            yield from (self._share_on(row) for _, row in every.maps.iterrows())
        if self.best and not self.judged:
            yield self.say("outside", rows=self._focus)
        else:
            yield self.say("outside", rows=self._focus[straying(self._focus)])
        yield from (self._effect(row) for _, row in every._hidden.iterrows())
        untested = [name for name in self.judged if name not in set(self._hidden.structure)]
        yield self.say("not_hidden", names=untested, why=self.facts.why_left_out(Occlusion.name))
        yield self.say("hint")
        if self.judged and Accuracy(self.facts).rule.answer == NOT_TESTED:
            yield self.say("no_accuracy")

    # Which structures count

    @cached_property
    def right(self) -> RightAnatomy:
        return RightAnatomy(self.facts)

    @property
    def doubted(self) -> DoubtedMasks:
        return DoubtedMasks(self.facts, self._that_count(ALIGNMENT).structure)

    @property
    def diseases(self) -> list[str]:
        return [disease.name for disease in self.right.diseases]

    @property
    def has_several_diseases(self) -> bool:
        return len(self.diseases) > 1

    @property
    def automatic(self) -> list[str]:
        """Return the structures in the answer whose masks Foveal made, in all images or some."""
        rows = self._that_count(ALIGNMENT)
        return list(rows.structure[sources(rows) != GIVEN])

    @property
    def declined(self) -> pd.DataFrame:
        rows = self._that_count(MASK_SOURCES)
        return rows[rows.n_declined > 0]

    @property
    def why_declined(self) -> str:
        return " ".join(self.say("not_marked", row=row) for _, row in self.declined.iterrows())

    @property
    def headline_for_any(self) -> str:
        """Say what the model does look at. What it ignores is no news while the disease is open."""
        every = self._with_any_structure
        return every.say("headline") if every.rule.answer == YES else ""

    @cached_property
    def _with_any_structure(self) -> "WhereItLooks":
        return replace(self, any_structure=True)

    def _that_count(self, table: Table) -> pd.DataFrame:
        rows = self.facts.table(table)
        return rows if self.any_structure else self.right.of(rows)

    @property
    def _lacks_masks(self) -> bool:
        return self._that_count(ALIGNMENT).empty

    @property
    def _has_no_place(self) -> bool:
        return bool(self.diseases) and not self.right.named and self.declined.empty

    @property
    def _lacks_disease(self) -> bool:
        is_known = bool(self.right.named) or not self.declined.empty
        return not is_known and bool(self._with_any_structure.judged)

    # What the maps show. Without a recommended method, all methods' maps count.

    @cached_property
    def best(self) -> str | None:
        return recommended(self.facts)

    @cached_property
    def judged(self) -> list[str]:
        """Return the structures for which the anatomy test gave a verdict."""
        return list(self.maps.structure)

    @property
    def seen(self) -> list[str]:
        return list(self.maps.structure[self.maps.verdict.isin(_ENRICHED)])

    @property
    def followed(self) -> list[str]:
        return list(self.following_maps.structure)

    @property
    def following_maps(self) -> pd.DataFrame:
        maps = self.maps
        return maps[(maps.verdict == "follows-anatomy") & (maps.unbeaten_controls == "")]

    @property
    def why_no_masks(self) -> str:
        return self.facts.why_left_out(Anatomy.name)

    @property
    def share_outside(self) -> str:
        row = self._focus.iloc[0]
        share = estimate(100 * row.outside_share, 100 * row.low, 100 * row.high, 0)
        return self.say("lie_there", row=row, share=share)

    @property
    def largest_share(self) -> str:
        row = self.maps.nlargest(1, "activation_ratio").iloc[0]
        value, low, high = (100 * row[f"activation_{end}"] for end in ("ratio", "low", "high"))
        return self.say("holds_pixels", row=row, share=estimate(value, low, high, 0))

    @cached_property
    def maps(self) -> pd.DataFrame:
        rows = self._of_methods(self._that_count(ALIGNMENT))
        return rows[rows.verdict != "undetermined"]

    @cached_property
    def _focus(self) -> pd.DataFrame:
        return self._of_methods(self.facts.table(FOCUS))

    @cached_property
    def _strays(self) -> bool:
        return bool(self.best and straying(self._focus).any())

    @property
    def _is_unranked(self) -> bool:
        return self.facts.table(RANKING).empty

    @property
    def _maps_lie_elsewhere(self) -> bool:
        maps = self.maps
        small = maps.activation_high < _SMALL_ENRICHMENT * maps.valid_area_ratio
        return all((maps.verdict == "avoids-anatomy") | small & (maps.verdict == "no-evidence"))

    def _of_methods(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.method == self.best] if self.best else rows[rows.kind == "method"]

    def _share_on(self, row: pd.Series) -> str:
        better, tied = [], []
        if row.verdict in _ENRICHED and row.unbeaten_controls:
            better = better_controls(self.facts.table(CONTROL_TESTS), row.method, row.structure)
            tied = [key for key in row.unbeaten_controls.split(";") if key not in better]
        return self.say(
            "share_on",
            row=row,
            low=100 * row.activation_low,
            high=100 * row.activation_high,
            is_small=row.get("ceiling", 1) < _LOW_CEILING,
            better=[control_name(key) for key in better],
            tied=[control_name(key) for key in tied],
        )

    # What hiding a structure shows

    @cached_property
    def needed(self) -> list[str]:
        rows = self._hidden[~self._hidden.structure.isin(self._unneeded)]
        falls = (rows.difference > 0) & (rows.fall > 0)
        return list(rows.structure[(rows.p_holm < ALPHA) & (falls | rows.rises)])

    @property
    def rests_on_hiding(self) -> bool:
        rests_on_maps = self.rule.name in ("follows", "looks-elsewhere") and not self.guided
        return len(self._hidden) > 0 and not rests_on_maps

    @property
    def clearest_effect(self) -> str:
        rows = self._hidden
        rows = rows[rows.structure.isin(self.needed)] if self.needed else rows
        return self._effect(rows.nsmallest(1, "p").iloc[0])

    @cached_property
    def _hidden(self) -> pd.DataFrame:
        """`rises` says that hiding raises the answer, by more than other areas move it."""
        rows = self._that_count(OCCLUSION)
        rows = rows[rows.n_patients >= MIN_PATIENTS]
        return rows.assign(rises=-rows.fall > abs(rows.fall - rows.difference))

    @cached_property
    def _unneeded(self) -> list[str]:
        """Return the structures whose hiding clearly changes the answer little, either way."""
        rows = self._hidden
        lowest = np.maximum(rows.low, rows.fall + rows.low - rows.difference)
        return list(rows.structure[(rows.high < _SMALL_FALL) & (lowest > -_SMALL_FALL)])

    def _effect(self, row: pd.Series) -> str:
        factor, digits = (100, 1) if self.facts.task.has_probabilities else (1, 2)
        factor = -factor if row.rises else factor
        low, high = sorted(factor * end for end in (row.low, row.high))
        amount = estimate(factor * row.difference, low, high, digits)
        target = explained_class(self.facts.settings)
        return self.say("hiding", row=row, target=target, amount=amount)

    # Both together

    @property
    def seen_and_needed(self) -> list[str]:
        return [name for name in self.seen if name in self.needed]

    @property
    def is_ruled_out(self) -> bool:
        return len(self.judged) > 0 and (self._maps_lie_elsewhere or self._needs_none)

    @property
    def guided(self) -> str:
        return self.facts.trained_for

    @property
    def _needs_none(self) -> bool:
        return set(self.judged) <= set(self._unneeded)

    @property
    def _is_guided_to_yes(self) -> bool:
        return bool(self.guided) and first_fitting(self._rules_without_guidance()).answer == YES
