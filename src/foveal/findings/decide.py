"""Answer each question about a model from the tables alone."""

from foveal.findings.facts import Facts
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.questions.anatomy import WhereItLooks
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.questions.clinicians import Clinicians
from foveal.findings.questions.method import WhichMethod
from foveal.findings.questions.robustness import HoldsUp
from foveal.findings.questions.shortcut import Shortcut
from foveal.findings.questions.signs import RespondsToSigns
from foveal.report.finding import Finding
from foveal.store.columns import optional, text
from foveal.store.common_columns import DATASET, MODEL
from foveal.store.tables import Table

QUESTIONS: list[type[ModelQuestion]] = [
    Accuracy,
    HoldsUp,
    WhichMethod,
    WhereItLooks,
    RespondsToSigns,
    Shortcut,
    Clinicians,
]
FINDINGS = Table(
    "findings",
    "model, data set and question",
    *(MODEL, DATASET, text("question", ", ".join(f"`{one.name}`" for one in QUESTIONS))),
    text(
        "answer", "`yes`, `no`, `unclear` or `not-tested`. For `method`, its name in place of `yes`"
    ),
    text("sentence", "The answer in words, with its certainty"),
    text("details", "The evidence and what was left out, with one point a line"),
    text("rule", "The rule that gave the answer, such as `no-masks`"),
    *optional(
        text("headline", "The answer in one plain sentence, as the report's first screen has it"),
        text("certainty", "How sure that is"),
        text("next_step", "What to do now"),
    ),
)


def findings(facts: Facts) -> list[Finding]:
    return [question(facts).finding() for question in QUESTIONS]
