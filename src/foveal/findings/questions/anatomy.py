"""Does the model look where a clinician would? Hiding decides, and where it cannot, the maps do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from foveal.evidence.anatomy.evidence import Anatomy
from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.mask_source import GIVEN, MASK_SOURCES, PARTLY, sources
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.occlusion.together import members
from foveal.findings.doubted_masks import DoubtedMasks
from foveal.findings.looking.hiding import Hiding
from foveal.findings.looking.maps import Maps
from foveal.findings.more_patients import MorePatients
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.questions.method import WhichMethod
from foveal.findings.questions.shortcut import Shortcut
from foveal.findings.right_anatomy import RightAnatomy
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.store.tables import Table


@dataclass(frozen=True)
class WhereItLooks(ModelQuestion):
    #: Whether all structures count, and not only those where the disease shows.
    any_structure: bool = False

    name, title = "anatomy", "Does it look where a clinician would?"
    min_patients = MIN_PATIENTS

    def rules(self) -> list[Rule]:
        maps, hiding = self.maps, self.hiding
        return [
            Rule("at-chance", NOT_TESTED, lambda: self.facts.chance.is_unbeaten),
            Rule("doubted-masks", UNCLEAR, lambda: self.doubted.structures),
            Rule("needed", YES, lambda: hiding.needed),
            Rule("strays", NO, lambda: maps.stray and maps.can_decide and not self._has_support),
            Rule("strays-unconfirmed", UNCLEAR, lambda: maps.stray and not self.tested),
            Rule("no-one-place", NOT_TESTED, lambda: not self.structures and self._has_no_place),
            Rule("which-disease", UNCLEAR, lambda: not self.structures and self._lacks_disease),
            Rule("no-masks", NOT_TESTED, lambda: not self.structures),
            Rule("too-little", NOT_TESTED, lambda: not self.tested),
            Rule("follows", YES, lambda: self.followed and not (maps.stray or self.guided)),
            Rule("partly-hidden", UNCLEAR, lambda: self._may_be_partly_hidden),
            Rule("looks-elsewhere", NO, lambda: self.is_ruled_out),
            Rule("unsettled", UNCLEAR),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name == "at-chance":
            return
        yield self.guided
        every = self._with_any_structure
        yield self.say("what_counts", others=[s for s in every.tested if s not in self.structures])
        yield every.say("found_masks")
        yield from (self.say("not_marked", row=row) for _, row in self.declined.iterrows())
        if every.doubted.structures and not self.doubted.structures:
            yield every.doubted.headline
        yield from every.hiding.sentences()
        yield from every.maps.sentences()
        if self.maps.judged and self.maps.are_untested:
            yield self.say("only_the_maps")
        if self.tested and self.facts.chance.is_unmeasured:
            yield self.say("no_accuracy")

    # The evidence

    @cached_property
    def maps(self) -> Maps:
        return Maps(self.facts, self.structures, self.shortcut.rule.answer == NO)

    @cached_property
    def shortcut(self) -> Shortcut:
        return Shortcut(self.facts)

    @cached_property
    def hiding(self) -> Hiding:
        return Hiding(self.facts, self.structures)

    @cached_property
    def doubted(self) -> DoubtedMasks:
        return DoubtedMasks(self.facts, self.structures)

    @property
    def tested(self) -> list[str]:
        return [name for name in self.structures if name in self.hiding.tested + self.maps.judged]

    @property
    def unsettled(self) -> list[str]:
        return [name for name in self.tested if name not in self.hiding.not_needed]

    @property
    def guided(self) -> str:
        """A guided model's maps were rewarded, so only hiding can give it a yes."""
        return self.facts.trained_for

    @property
    def followed(self) -> list[str]:
        """Return the structures that the maps follow, unless hiding speaks against them."""
        against = set(self.hiding.tested) - set(self.hiding.likely)
        return [name for name in self.maps.followed if name not in against]

    @property
    def is_shown(self) -> bool:
        return not self.guided and set(self.hiding.needed) <= set(self.maps.followed)

    @property
    def is_ruled_out(self) -> bool:
        missed = set(self.maps.missed) - set(self.hiding.likely)
        return bool(self.tested) and set(self.tested) <= missed.union(self.hiding.not_needed)

    @property
    def is_ruled_out_by_hiding(self) -> bool:
        return set(self.tested) <= set(self.hiding.not_needed)

    @property
    def _has_support(self) -> bool:
        return bool(self.hiding.likely or set(self.maps.seen) - set(self.hiding.not_needed))

    @property
    def _may_be_partly_hidden(self) -> bool:
        followed = [] if self.guided else self.maps.followed
        return self.is_ruled_out and bool(followed or self.hiding.add_up or self.hiding.felt)

    # What would settle it

    @cached_property
    def more_patients(self) -> MorePatients | None:
        """Return what hiding needs for a verdict, or what any test needs to begin."""
        masked = self._that_count(ALIGNMENT).groupby("structure").n_patients.max()
        if len(rows := self.hiding.nearest):
            name = masked.reindex(members(rows.structure.iloc[0])).idxmax()
            needed = rows.patients_needed.iloc[0]
        elif masked.max() < MIN_PATIENTS or self._is_capped:
            name, needed = masked.idxmax(), MIN_PATIENTS
        else:
            return None
        usable = masked[name] / self.facts.table(FOCUS).n_patients.max()
        return MorePatients(self.facts, needed, structure=name, usable=usable)

    @property
    def _is_capped(self) -> bool:
        return self.facts.settings["trust"].get("patients", MIN_PATIENTS) < MIN_PATIENTS

    @property
    def method_step(self) -> str:
        return WhichMethod(self.facts).say("next_step")

    # Which structures count

    @cached_property
    def right(self) -> RightAnatomy:
        return RightAnatomy(self.facts)

    @cached_property
    def structures(self) -> list[str]:
        return list(self._that_count(ALIGNMENT).structure.unique())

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
    def has_own_outlines(self) -> bool:
        """Return whether the user gave some of the masks of those structures."""
        return bool((sources(self._that_count(ALIGNMENT)) == PARTLY).any())

    @property
    def declined(self) -> pd.DataFrame:
        rows = self._that_count(MASK_SOURCES)
        return rows[rows.n_declined > 0]

    @property
    def why_declined(self) -> str:
        return " ".join(self.say("not_marked", row=row) for _, row in self.declined.iterrows())

    @property
    def why_no_masks(self) -> str:
        return self.facts.why_left_out(Anatomy.name)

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
    def _has_no_place(self) -> bool:
        return bool(self.diseases) and not self.right.named and self.declined.empty

    @property
    def _lacks_disease(self) -> bool:
        is_known = bool(self.right.named) or not self.declined.empty
        return not is_known and bool(self._with_any_structure.tested)
