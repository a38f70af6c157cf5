"""Does the model beat chance? The questions other than accuracy need no more of it than that."""

from dataclasses import dataclass

from foveal.evidence.means import MIN_IN_A_CLASS, MIN_PATIENTS
from foveal.findings.scores import Scores
from foveal.report.sentences import Sentences

#: For each main metric: its value for guessing, and that under which a model is of no use.
_GUESSING = {"auroc": 0.5, "kappa_quadratic": 0, "correlation": 0}
_USELESS = {"auroc": 0.6, "kappa_quadratic": 0.2, "correlation": 0.2}


@dataclass(frozen=True)
class Chance(Sentences):
    scores: Scores
    min_patients, min_in_a_class = MIN_PATIENTS, MIN_IN_A_CLASS

    @property
    def is_unbeaten(self) -> bool:
        """Say whether the labels fail to show that it beats chance. Without them, it is false."""
        if self.is_unmeasured:
            return False
        return self.scores.are_too_few or not self.scores.main.low > self.guessing

    @property
    def is_unmeasured(self) -> bool:
        return not self.scores.main

    @property
    def is_worse(self) -> bool:
        return not self.scores.are_too_few and self.scores.main.high < self.guessing

    @property
    def is_useless(self) -> bool:
        """Say whether it is clearly no more than a little better than chance."""
        main = self.scores.main
        return (
            self.is_unbeaten and not self.scores.are_too_few and main.high < _USELESS[main.metric]
        )

    @property
    def guessing(self) -> float:
        return _GUESSING[self.scores.main.metric]

    @property
    def has_few_in_all(self) -> bool:
        return self.scores.tested.n_patients < MIN_PATIENTS

    @property
    def reason(self) -> str:
        """Say why chance is unbeaten, in a sentence without its full stop."""
        return self.say("why")

    @property
    def next_step(self) -> str:
        return self.say("what_to_do")
