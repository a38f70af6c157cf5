"""Which structures would a clinician look at? That depends on the disease."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.mask_source import AUTOMATIC, MASK_SOURCES, sources
from foveal.findings.facts import Facts
from foveal.segmentation.names import STRUCTURES, standard_name
from foveal.spelling import spelled_like
from foveal.tasks.diseases import CENTER, NERVE_HEAD, Disease, disease_named


@dataclass(frozen=True)
class RightAnatomy:
    facts: Facts

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows about a structure that a clinician would look at."""
        counting = [name for name in rows.structure.unique() if self._counts(standard_name(name))]
        return rows[rows.structure.isin(counting)]

    @property
    def named(self) -> list[str]:
        """Name the structures to outline. There are none if the disease has no place of its own."""
        return self.expected or [name for name in ("disc", "macula") if self._shows_in(name)]

    @property
    def expected(self) -> list[str]:
        """Return the structures that the user named."""
        return self.facts.study.settings["anatomy"].get("expected", [])

    @cached_property
    def diseases(self) -> list[Disease]:
        """Read the diseases from the explained class, else all labels, else the masks' names."""
        facts = self.facts
        column = facts.study.settings.get("task", {}).get("label", "")
        target = str(facts.settings["heatmaps"]["target"])
        # Of two classes, the healthy one is about the same disease. Of more, it may be another.
        labels = facts.task.outputs
        if len(labels) > 2 and spelled_like([target], labels)[0] in labels:
            labels = ()
        lesions = {*facts.table(ALIGNMENT).structure} & {"microaneurysms", "drusen"}
        for names in ([target], labels, [column], sorted(lesions)):
            if found := list(dict.fromkeys(filter(None, map(disease_named, names)))):
                return found
        return []

    def _counts(self, structure: str) -> bool:
        if self.expected:
            return structure in map(standard_name, self.expected)
        if self._shows_in(structure) or structure in self._chosen:
            return True
        # Nearly any model needs the retina, which must not outvote the lesions in it.
        judged = self.facts.table(ALIGNMENT).query("verdict != 'undetermined'").structure
        return structure == "retina" and self._chosen.isdisjoint(map(standard_name, judged))

    @cached_property
    def _chosen(self) -> set[str]:
        """Return the structures that the user chose to outline. To correct a mask is no choice."""
        rows, counted = self.facts.table(ALIGNMENT), self.facts.table(MASK_SOURCES)
        found = {*rows.structure[sources(rows) == AUTOMATIC]}
        found |= {*counted.structure[counted.n_given == counted.n_corrected]}
        chosen = {*map(standard_name, rows.structure)}
        chosen -= {*map(standard_name, found)} & {*STRUCTURES}
        # Whoever outlines a lesion or the vessels means them, but discs come with many data sets.
        return chosen - NERVE_HEAD - CENTER if self.diseases else chosen

    def _shows_in(self, structure: str) -> bool:
        return bool(self.diseases) and all(structure in one.structures for one in self.diseases)
