"""What keeps further patients out of a test: a setting, missing masks, or the data set's size."""

from dataclasses import dataclass

from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.facts import Facts
from foveal.heatmaps.settings import AUTO_SAMPLE
from foveal.report.sentences import Sentences


@dataclass(frozen=True)
class MorePatients(Sentences):
    facts: Facts
    #: How many patients the test would need.
    needed: float
    #: The key under `[trust]` that caps the test, if any does.
    limit: str = "patients"
    #: The structure whose masks the test needs, and the share of the explained patients with one.
    structure: str = ""
    usable: float = 1

    @property
    def step(self) -> str:
        """Return the next step, without "and run again"."""
        return self.say("to_do")

    @property
    def settings(self) -> list[str]:
        """Return the settings that keep out patients whom the study has, and the test needs."""
        found, wanted = [], min(self.needed, self._available * self.usable)
        if self.limit and self.facts.settings["trust"].get(self.limit, wanted) < wanted:
            found.append(f"`trust.{self.limit}`")
        if self._is_sampled and self._explained * self.usable < wanted:
            found.append("`heatmaps.sample`")
        return found

    @property
    def has_enough(self) -> bool:
        return self._available * self.usable >= self.needed

    @property
    def lacks_masks(self) -> bool:
        return self.usable < 1

    @property
    def _is_sampled(self) -> bool:
        sample = self.facts.settings["heatmaps"]["sample"]
        if sample == "auto":
            return self.facts.table(FOCUS).n.max() >= AUTO_SAMPLE
        return sample not in (None, "all")

    @property
    def _available(self) -> int:
        return int(self.facts.table(EVALUATIONS).n_patients.iloc[0])

    @property
    def _explained(self) -> int:
        return int(self.facts.table(FOCUS).n_patients.max())
