"""A question, the table of rules that answers it, and the finding that results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foveal.report.sentences import Sentences, holds

YES, NO, UNCLEAR, NOT_TESTED = "yes", "no", "unclear", "not-tested"


@dataclass(frozen=True)
class Finding:
    question: str
    answer: str
    #: The answer and its reason, as a question's own section has them.
    sentence: str
    #: The evidence and what was left out, with one point a line.
    details: str
    rule: str
    #: The answer in one plain sentence, and the numbers that say how sure it is.
    headline: str
    certainty: str
    next_step: str


@dataclass(frozen=True)
class Rule:
    """Its sentences stand under `[rules.NAME]`. Without a condition it always fits."""

    name: str
    answer: str
    condition: Callable[[], object] = lambda: True

    def fits(self) -> bool:
        return holds(self.condition())


def first_fitting(rules: Iterable[Rule]) -> Rule:
    return next(rule for rule in rules if rule.fits())


class Question(Sentences, ABC):
    """A subclass has the rules and the numbers. The text file beside it has the words."""

    #: What the tables call it.
    name: str

    @abstractmethod
    def rules(self) -> list[Rule]:
        """List the rules in order. The first that fits gives the answer."""

    def details(self) -> Iterator[str]:
        """Yield further sentences. Empty ones are dropped."""
        yield from ()

    @cached_property
    def rule(self) -> Rule:
        return first_fitting(self.rules())

    @property
    def texts(self) -> Mapping[str, Any]:
        """The deciding rule's own sentences take the place of the shared ones."""
        shared = super().texts
        return {**shared, **shared["rules"][self.rule.name]}

    def finding(self) -> Finding:
        return Finding(
            question=self.name,
            answer=self.rule.answer,
            sentence=self.say("sentence"),
            details="\n".join(filter(None, self.details())),
            rule=self.rule.name,
            headline=self.say("headline"),
            certainty=self.say("certainty"),
            next_step=self.say("next_step"),
        )


def tone_of(answer: str, bad_answer: str = NO) -> str:
    """Return whether an answer is `good`, `bad`, `mixed` or `neutral` news, for its color."""
    if answer == NOT_TESTED:
        return "neutral"
    if answer == UNCLEAR:
        return "mixed"
    return "bad" if answer == bad_answer else "good"


def word_for(answer: str) -> str:
    return answer.replace("-", " ").capitalize()
