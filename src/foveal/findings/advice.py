"""Should a method be used? From the margin, sanity and the known answer, and never from anatomy."""

from dataclasses import dataclass

import pandas as pd

from foveal.evidence.known_answer.tables import LEAST_RIGHT
from foveal.evidence.margin.tables import MARGIN_CONTROLS, MARGIN_PAIRS, SMALL_LEAD
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.sanity.tables import ALIKE
from foveal.evidence.wording import control_name
from foveal.findings.facts import Facts
from foveal.report.finding import Question, Rule

PASSED, FAILED, UNSETTLED = "passed", "failed", "unsettled"


@dataclass(frozen=True)
class Advice(Question):
    facts: Facts
    #: The method's row of `margin.csv`, with its numbers from the other tests.
    row: pd.Series
    #: The method to use, once that is known.
    best: str | None = None
    name = "advice"
    alike, min_patients = ALIKE, MIN_PATIENTS

    def rules(self) -> list[Rule]:
        """Too little data never gives "avoid"."""
        return [
            Rule("control", "control", lambda: self.row.kind == "control"),
            Rule("not-sane", "avoid", lambda: self.sanity_test == FAILED),
            Rule("wrong-mark", "avoid", lambda: self.known_answer_test == FAILED),
            Rule("below-control", "avoid", lambda: self._leads_by_under(0)),
            Rule("sanity-unsettled", "too-few", lambda: self._is_faithful and self._is_alike),
            Rule("faithful", "use", lambda: self._is_faithful and self.row.method == self.best),
            Rule("faithful", "as-good", lambda: self._is_faithful and self._is_as_good),
            Rule("faithful", "behind", lambda: self._is_faithful and not self._ties_with_best),
            Rule("small-lead", "no-gain", lambda: self.margin_test == FAILED),
            Rule("dropped", "dropped", lambda: self._was_dropped),
            Rule("lead-in-sight", "too-few", lambda: pd.notna(self.row.patients_needed)),
            Rule("no-lead-in-sight", "too-few"),
        ]

    def reason_for(self, method: str) -> str:
        """Return why a method has this advice: the method itself, or a copy of it."""
        return self.say("headline") if method == self.row.method else self.say("same_maps")

    @property
    def margin_test(self) -> str:
        if self._is_faithful:
            return PASSED
        return FAILED if self._leads_by_under(SMALL_LEAD) else UNSETTLED

    @property
    def known_answer_test(self) -> str:
        if pd.isna(self.row.right):
            return ""
        if self.row.has_wrong_mark:
            return FAILED
        return UNSETTLED if self.row.right < LEAST_RIGHT else PASSED

    @property
    def sanity_test(self) -> str:
        if pd.isna(self.row.sanity):
            return ""
        if not self._is_alike:
            return PASSED
        return FAILED if self.row.is_not_sane else UNSETTLED

    @property
    def better_controls(self) -> list[str]:
        return self._controls_led_by_under(0)

    @property
    def tied_controls(self) -> list[str]:
        return self._controls_led_by_under(SMALL_LEAD)

    @property
    def unbeaten_controls(self) -> list[str]:
        return [control_name(key) for key in self.row.unbeaten_controls.split(";")]

    @property
    def _is_faithful(self) -> bool:
        return self.row.faithful

    @property
    def _is_alike(self) -> bool:
        return self.row.sanity >= ALIKE

    @property
    def _ties_with_best(self) -> bool:
        return any(self._best_lead.low <= 0)

    @property
    def _is_as_good(self) -> bool:
        """A comparison that ended early hides much, so a tie then needs a narrow interval."""
        lead = self._best_lead
        is_close = (lead.low > -SMALL_LEAD) & (lead.high < SMALL_LEAD)
        return self._ties_with_best and (any(is_close) or not any(lead.get("stopped", ())))

    @property
    def _was_dropped(self) -> bool:
        return any(self._best_lead.get("stopped", ()))

    @property
    def _best_lead(self) -> pd.DataFrame:
        return self.facts.table(MARGIN_PAIRS, method=self.best or "", other=self.row.method)

    def _leads_by_under(self, lead: float) -> bool:
        """Return whether its lead over some control is clearly under this."""
        return self.row.n_patients >= MIN_PATIENTS and self.row.weakest_lead < lead

    def _controls_led_by_under(self, lead: float) -> list[str]:
        leads = self.facts.table(MARGIN_CONTROLS, method=self.row.method)
        return [control_name(key) for key in leads.control[leads.high < lead]]
