"""Does the model take a shortcut? Only a swap can say yes."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.edits.swaps.scene import EVERYWHERE
from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.design.tables import NOTES
from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.remedies.evidence import FALL_IS_EXPECTED, REMEDIES
from foveal.evidence.shortcuts.evidence import Shortcuts
from foveal.evidence.shortcuts.tables import BACKGROUND, REST, SHORTCUTS, SIZE
from foveal.evidence.shortcuts.wording import CueResult, cue_results
from foveal.evidence.stored import EVALUATIONS, is_trained_elsewhere
from foveal.findings.doubted_masks import DoubtedMasks
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.right_anatomy import RightAnatomy
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, Rule
from foveal.report.wording import estimate
from foveal.segmentation.names import standard_name

#: The cue that tests each thing of which the check of the data can warn.
_CONFOUNDS = {"image size": SIZE, "white borders": BACKGROUND, "source": "dataset"}


class Shortcut(ModelQuestion):
    name, title = "shortcut", "Does it take a shortcut?"
    bad_answer = YES

    def rules(self) -> list[Rule]:
        return [
            Rule("at-chance", NOT_TESTED, lambda: self.facts.chance.is_unbeaten),
            Rule("no-test", NOT_TESTED, lambda: not self.cues),
            Rule("wrong-masks", UNCLEAR, lambda: self._rests_on_wrong_masks),
            Rule("used", YES, lambda: self.used),
            Rule("suspect", UNCLEAR, lambda: self.suspects),
            Rule("look-at-place", UNCLEAR, lambda: self.may_be_anatomy),
            Rule("too-wide", UNCLEAR, lambda: self.not_cleared),
            Rule("cured", NO, lambda: self.cured),
            Rule("none-used", NO),
        ]

    def details(self) -> Iterator[str]:
        if self.rule.name == "at-chance":
            return
        others = [cue for cue in self.cues if not cue.is_shortcut]
        yield from (cue.sentence(self.unit) for cue in self.used + others)
        if any(cue.cue == BACKGROUND for cue in self.used):
            yield self.say("background")
        yield from map(self._change_of_reliance, self.remedied)
        for _, row in self._main_metric.iterrows():
            yield f"{self._change(row, METRIC_NAMES[row.measure])} {FALL_IS_EXPECTED}"

    @cached_property
    def cues(self) -> list[CueResult]:
        """Return every tested cue, the strongest first."""
        rows = self.facts.table(SHORTCUTS)
        cues = cue_results(rows.sort_values("reliance", ascending=False, kind="stable"))
        return [cue for cue in cues if cue.cue != REST or self._disease_is_outlined]

    @cached_property
    def _disease_is_outlined(self) -> bool:
        """If it is not, the picture outside the masks holds the disease, and a model needs it."""
        counted = RightAnatomy(self.facts).of(self.facts.table(ALIGNMENT)).structure
        return any(standard_name(name) not in EVERYWHERE for name in counted)

    @cached_property
    def doubted(self) -> DoubtedMasks:
        """Return the wrong masks among those that the swaps leave out."""
        names = DoubtedMasks(self.facts).structures
        return DoubtedMasks(self.facts, [n for n in names if standard_name(n) not in EVERYWHERE])

    @property
    def _rests_on_wrong_masks(self) -> bool:
        """No mask can make a shortcut of the background or the size."""
        is_sure = any(cue.cue in (BACKGROUND, SIZE) for cue in self.used)
        return bool(self.doubted.structures) and not is_sure

    @property
    def used(self) -> list[CueResult]:
        """A named cue comes before the place that shows it."""
        return sorted((c for c in self.cues if c.is_shortcut), key=lambda cue: len(cue.box))

    @property
    def not_cleared(self) -> list[CueResult]:
        return [cue for cue in self.cues if not cue.is_harmless]

    @property
    def suspects(self) -> list[CueResult]:
        """The model's score follows these cues, which no swap has convicted or cleared."""
        return [cue for cue in self.not_cleared if cue.suspect and not cue.may_be_anatomy]

    @property
    def may_be_anatomy(self) -> list[CueResult]:
        return [cue for cue in self.not_cleared if cue.suspect and cue.may_be_anatomy]

    @property
    def without_remedy(self) -> list[CueResult]:
        return [cue for cue in self.used if not cue.remedy]

    @property
    def is_users_own(self) -> bool:
        return is_trained_elsewhere(self.facts.settings)

    @property
    def has_remedy(self) -> bool:
        return any(cue.remedy for cue in self.used)

    @property
    def effect_of_swap(self) -> str:
        return self.used[0].effect_of_swap(self.unit)

    @property
    def cleared_confounds(self) -> list[CueResult]:
        """These go with the label, which the check of the data may have warned of."""
        named = (cue for cue in self.cues if not cue.may_be_anatomy)
        return [cue for cue in named if cue.clearly_predicts or cue.cue in self._warned]

    @property
    def despite_warning(self) -> str:
        """Say why the answer can be no beside a warning that the labels are confounded."""
        return self.say("cleared") if self._warned and self.rule.answer == NO else ""

    @property
    def _warned(self) -> list[str]:
        notes = " ".join(self.facts.study.table(NOTES).note)
        return [cue for kind, cue in _CONFOUNDS.items() if f"confounded with {kind}" in notes]

    # What would settle it

    @cached_property
    def doubt(self) -> CueResult:
        """Return the open cue that is hardest to settle."""
        open_cues = self.suspects or self.may_be_anatomy or self.not_cleared
        return max(open_cues, key=lambda cue: np.nan_to_num(cue.patients_needed, nan=np.inf))

    @property
    def strongest_doubt(self) -> str:
        if self.doubt.is_column or self.doubt.lacks_interval:
            return self.doubt.sentence(self.unit)
        return self.say("reliance", its_sway=self.doubt.say("its_sway", unit=self.unit))

    @property
    def patients_needed(self) -> int:
        return int(np.nan_to_num(self.doubt.patients_needed))

    @property
    def swaps_needed(self) -> int:
        """Return the value of `trust.swaps` that reaches so many patients, if it is higher."""
        images = math.ceil(max(self.patients_needed, 30) * self.doubt.n / self.doubt.n_patients)
        limit = self.facts.settings["trust"]["swaps"]
        return images if images > limit and not self.doubt.is_column else 0

    @property
    def has_those_patients(self) -> bool:
        """Tell whether only `trust.swaps` kept enough patients from being swapped."""
        tested = self.facts.table(EVALUATIONS).n_patients.sum()
        is_known = self.patients_needed or self.doubt.lacks_interval
        return bool(is_known and self.swaps_needed and tested >= max(self.patients_needed, 30))

    @property
    def why_untested(self) -> str:
        return self.facts.why_left_out(Shortcuts.name)

    @property
    def unit(self) -> str:
        return self.facts.words.unit

    # Remedies

    @property
    def remedied_models(self) -> pd.Series:
        return self.facts.study.table(REMEDIES, plain=self.facts.model).model

    @cached_property
    def remedied(self) -> list[CueResult]:
        """If this model is a remedy, return the cues that the plain model used."""
        before = []
        for cue, plain in self._reliances.plain.items():
            keys = {"model": plain, "dataset": self.facts.dataset, "cue": cue}
            before += cue_results(self.facts.study.table(SHORTCUTS, **keys))
        return [cue for cue in before if cue.is_shortcut]

    @cached_property
    def cured(self) -> list[CueResult]:
        """The reliance on these has clearly fallen, and what is left is clearly small."""
        fallen = (cue for cue in self.remedied if self._reliances.high[cue.cue] < 0)
        return list(filter(self._is_gone, fallen))

    @property
    def fall_in_reliance(self) -> str:
        return self._change_of_reliance(self.cured[0])

    @property
    def fall_in_accuracy(self) -> str:
        rows = self._main_metric[self._main_metric.high < 0]
        return " ".join(self._change(row, METRIC_NAMES[row.measure]) for _, row in rows.iterrows())

    @cached_property
    def _reliances(self) -> pd.DataFrame:
        return self.facts.table(REMEDIES, measure="reliance").set_index("about")

    @cached_property
    def _main_metric(self) -> pd.DataFrame:
        rows = self.facts.table(REMEDIES)
        return rows[rows.measure.isin(METRIC_NAMES)].head(1)

    def _is_gone(self, was: CueResult) -> bool:
        """A place is known by its box, since its name can differ between two models."""
        same = (cue for cue in self.cues if cue.box == was.box and (was.box or cue.cue == was.cue))
        return all(cue.is_small for cue in same)

    def _change_of_reliance(self, cue: CueResult) -> str:
        return self._change(self._reliances.loc[cue.cue], self.say("reliance_on", cue=cue))

    def _change(self, row: pd.Series, measured: str) -> str:
        amount = estimate(row.difference, row.low, row.high)
        return self.say("change", row=row, measured=measured, amount=amount)
