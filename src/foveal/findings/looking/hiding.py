"""What hiding some structures has shown."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.occlusion.evidence import UNHIDDEN, Occlusion
from foveal.evidence.occlusion.share import LEAST_SHARE, LEEWAY, NEEDED, NOT_NEEDED, UNSPECIFIC
from foveal.evidence.occlusion.tables import OCCLUSION
from foveal.evidence.occlusion.together import members
from foveal.findings.facts import Facts
from foveal.report.sentences import Sentences

#: A fall in probability that is clearly larger, beyond that of the shams, is not "hardly any".
_CLEAR_FALL = 0.05


@dataclass(frozen=True)
class Hiding(Sentences):
    facts: Facts
    structures: list[str]
    min_patients = MIN_PATIENTS

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the tested structures, from the largest share on."""
        rows = self._tried.dropna(subset="carried")
        return rows.sort_values("carried", ascending=False, kind="stable")

    @property
    def tested(self) -> list[str]:
        return list(self.rows.structure)

    @property
    def needed(self) -> list[str]:
        """Name the structures that are needed alone, or else those that are needed together."""
        found = [members(name) for name in self._with_verdict(NEEDED)]
        alone = [names[0] for names in found if len(names) == 1]
        return alone or [self.say("as_one", names=names) for names in found]

    @property
    def not_needed(self) -> list[str]:
        """Return the structures that are needed neither alone nor together with others."""
        rows = self._tried
        uncleared = _members_of(rows.structure[rows.verdict != NOT_NEEDED])
        return [name for name in self._with_verdict(NOT_NEEDED) if name not in uncleared]

    @property
    def unspecific(self) -> list[str]:
        return self._with_verdict(UNSPECIFIC)

    @property
    def likely(self) -> list[str]:
        """Return the structures that may well be needed, so that no map can rule them out."""
        rows = self.rows
        may_be = (rows.carried >= LEAST_SHARE) | (rows.verdict == UNSPECIFIC)
        return _members_of(rows.structure[may_be])

    @property
    def add_up(self) -> bool:
        """Return whether structures that are not needed alone might be needed together."""
        shares = self._apart.carried[self._apart.verdict == NOT_NEEDED]
        return bool(shares.clip(lower=0).sum() >= LEAST_SHARE + LEEWAY)

    @property
    def join(self) -> str:
        """Return the setting that would hide them all at once, if that may change the answer."""
        if len(self._apart) < 2 or not (self.add_up or self.felt):
            return ""
        parts = self.facts.study.unjoined(_members_of(self._apart.structure))
        return f"{{ {'_and_'.join(parts)} = {json.dumps(parts, ensure_ascii=False)} }}"

    @property
    def felt(self) -> list[str]:
        """Return the structures whose hiding clearly lowers the answer, whatever their share.

        Outlined lesions carry little as long as others stay in the picture.
        """
        return list(self.rows.structure[self.rows.low > _CLEAR_FALL])

    @property
    def nearest(self) -> pd.DataFrame:
        """Return the row, if there is one, that the fewest patients would settle."""
        rows = self.rows.dropna(subset="patients_needed")
        return rows.nsmallest(1, "patients_needed") if len(rows) else rows

    @property
    def without_room(self) -> list[str]:
        """Return the structures whose shape has no room for a sham."""
        rows = self._tried
        cramped = rows.carried.isna() & (rows.n + rows.n_without_room >= MIN_PATIENTS)
        return list(rows.structure[cramped & (rows.n_without_room > 0)])

    @property
    def has_run(self) -> bool:
        return bool(self._tried.verdict.notna().any())

    @property
    def found_no_spread(self) -> bool:
        """Return whether enough patients gave no share, as when their scores are all the same."""
        rows = self._tried.dropna(subset="verdict")
        return bool((rows.carried.isna() & (rows.n_patients >= MIN_PATIENTS)).any())

    @property
    def why_left_out(self) -> str:
        return self.facts.why_left_out(Occlusion.name)

    @property
    def clearest(self) -> str:
        rows = self.rows[self.rows.verdict == NEEDED] if self.needed else self.rows
        return self._share(rows.iloc[0])

    def sentences(self) -> list[str]:
        untested = [name for name in self.structures if name not in self.tested]
        passed_over = UNHIDDEN.difference(self._tried.structure) if self.has_run else ()
        return [
            *(self._share(row) for _, row in self.rows.iterrows()),
            self.say("not_hidden", names=[name for name in untested if name not in passed_over]),
            self.say("passed_over", names=[name for name in untested if name in passed_over]),
        ]

    @cached_property
    def _tried(self) -> pd.DataFrame:
        """The folders of earlier releases lack the shares, and count as not tested."""
        rows = self.facts.table(OCCLUSION).reindex(columns=list(OCCLUSION.columns))
        counted = [name for name in rows.structure if {*members(name)} & {*self.structures}]
        return rows[rows.structure.isin(counted)]

    @cached_property
    def _apart(self) -> pd.DataFrame:
        """Return the tested structures that were not also hidden as a part of a larger one."""
        wholes = (self.facts.study.joins.get(name) or members(name) for name in self.tested)
        parts = [part for whole in wholes if len(whole) > 1 for part in whole]
        return self.rows[~self.rows.structure.isin(parts)]

    def _with_verdict(self, verdict: str) -> list[str]:
        return list(self.rows.structure[self.rows.verdict == verdict])

    def _share(self, row: pd.Series) -> str:
        return self.say("share", row=row, is_positive=row.carried >= 0.005)


def _members_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(member for name in names for member in members(name)))
