"""What all questions about a model share."""

from dataclasses import dataclass
from typing import ClassVar

from foveal.findings.facts import Facts
from foveal.report.bars import Bars
from foveal.report.finding import NO, Question


@dataclass(frozen=True)
class ModelQuestion(Question):
    facts: Facts
    #: The question as the report asks it.
    title: ClassVar[str]
    #: The answer that is bad news.
    bad_answer: ClassVar[str] = NO

    def bars(self) -> Bars | None:
        """Return a small picture of the answer, if there is one."""
        return None
