"""What the questions of a decision study share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

from foveal.rating.decisions.comparisons import STRICT_ALPHA
from foveal.rating.decisions.measures import NAMES
from foveal.rating.decisions.questions.comparison import DOUBTS, Analyzed, Comparison
from foveal.rating.decisions.tables import COMPARISONS
from foveal.report.finding import NOT_TESTED, UNCLEAR, Question, Rule


@dataclass(frozen=True)
class ArmsQuestion(Question):
    analyzed: Analyzed
    strict_alpha = STRICT_ALPHA

    @property
    @abstractmethod
    def shown(self) -> Comparison:
        """Return the comparison on which the answer rests."""

    @property
    def measure(self) -> str:
        return NAMES[self.analyzed.study.measure]

    def doubts(self) -> list[Rule]:
        return [Rule(name, UNCLEAR, partial(self._is_doubted, name)) for name in DOUBTS]

    def _is_doubted(self, name: str) -> bool:
        return self.shown.doubt == name


class RolesQuestion(ArmsQuestion):
    """It needs to know what readers saw in each arm."""

    @property
    @abstractmethod
    def roles(self) -> list[str]:
        """Return the roles of the arms that it compares."""

    def missing_arms(self) -> list[Rule]:
        return [
            Rule("no-arm", NOT_TESTED, lambda: self._absent and self._all_roles_are_known),
            Rule("unknown-arm", NOT_TESTED, lambda: self._absent),
        ]

    def compare(self, measure: str, more: str, less: str) -> list[Comparison]:
        """Return the comparison of the arms with these roles, or none if it was not made."""
        arms = self.analyzed.study.roles
        rows = self.analyzed.tables.table(
            COMPARISONS, measure=measure, arm_a=arms[more], arm_b=arms[less]
        )
        return [Comparison(self.analyzed, row) for _, row in rows.iterrows()]

    def role_of(self, arm: str) -> str:
        return next(role for role, own in self.analyzed.study.roles.items() if own == arm)

    def seen_in(self, arm: str) -> str:
        return self.say("seen", role=self.role_of(arm))

    def numbers_of(self, one: Comparison) -> str:
        seen_a, seen_b = map(self.seen_in, one.arms)
        return self.say("values", seen_a=seen_a, seen_b=seen_b, **one.in_words)

    @property
    def numbers(self) -> str:
        return self.numbers_of(self.shown)

    @property
    def absent_arms(self) -> list[str]:
        return [self.say("arm", role=role) for role in self._absent]

    @property
    def absent_options(self) -> list[str]:
        return [self.say("option", role=role) for role in self._absent]

    @property
    def _absent(self) -> list[str]:
        return [role for role in self.roles if role not in self.analyzed.study.roles]

    @property
    def _all_roles_are_known(self) -> bool:
        return len(self.analyzed.study.roles) == len(self.analyzed.study.arms)
