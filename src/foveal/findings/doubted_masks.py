"""The user's masks that do not fit their pictures. No answer may rest on them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.mask_check.evidence import MASK_CHECKS
from foveal.findings.facts import Facts
from foveal.report.sentences import Sentences


@dataclass(frozen=True)
class DoubtedMasks(Sentences):
    facts: Facts
    #: The structures that matter to the question, if not all do. A join stands for its parts.
    among: Collection[str] | None = None

    @property
    def structures(self) -> list[str]:
        return list(self._rows.structure)

    @property
    def headline(self) -> str:
        return self.say("do_not_fit")

    @property
    def certainty(self) -> str:
        row = self._rows.iloc[0]
        return self.say("measured", row=row, was_segmented=pd.notna(row.agreement))

    @property
    def next_step(self) -> str:
        return self.say("mend")

    @cached_property
    def _rows(self) -> pd.DataFrame:
        rows = self.facts.table(MASK_CHECKS, verdict="doubted")
        if self.among is None:
            return rows
        return rows[rows.structure.isin(self.facts.study.unjoined(self.among))]
