"""The mechanism of rules and sentences, and that every question's text file fits its rules."""

import ast
import inspect
import re
import tomllib
from pathlib import Path
from string import Formatter
from types import MappingProxyType
from unittest.mock import MagicMock

import pytest

import foveal.findings.decide
import foveal.findings.page
import foveal.rating.decisions.analyze
import foveal.rating.report.conclusions
from foveal.findings.questions.base import ModelQuestion
from foveal.report.finding import NO, UNCLEAR, YES, Question, Rule
from foveal.report.sentences import Sentences, texts_of


def descendants(kind):
    return [one for child in kind.__subclasses__() for one in (child, *descendants(child))]


KINDS = [kind for kind in descendants(Sentences) if kind.__module__.startswith("foveal.")]
SPEAKERS = [kind for kind in KINDS if not inspect.isabstract(kind)]
QUESTIONS = [kind for kind in SPEAKERS if issubclass(kind, Question)]
PARTS = "headline", "certainty", "sentence", "next_step"


def rules_of(kind):
    """A rule's condition is not evaluated here, so the question needs no facts."""
    return (
        kind.rules(MagicMock()) if issubclass(kind, ModelQuestion) else object.__new__(kind).rules()
    )


def names_in(text):
    """The first name in each slot and condition of a sentence."""
    if isinstance(text, list):  # entries that name their sentences
        return set(re.findall(r"'(\w+)'", str(text)))
    if isinstance(text, dict):
        conditions = {re.split("[. ]", when)[0] for when in text} - {"otherwise"}
        return conditions.union(*map(names_in, text.values()))
    return {path.split(".")[0] for _, path, *_ in Formatter().parse(text) if path}


def code_of(kind):
    bases = (base for base in kind.__mro__ if base in KINDS)
    return [node for base in bases for node in ast.walk(ast.parse(inspect.getsource(base)))]


def keys_of(node):
    return [node.slice] if isinstance(node, ast.Subscript) else getattr(node, "keys", [])


def known_to(kind):
    """Its attributes, and the numbers that its code names."""
    code = code_of(kind)
    known = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
    known |= {node.arg for node in code if isinstance(node, ast.keyword)}
    known |= {node.attr for node in code if isinstance(node, ast.Attribute)}
    known |= {key.value for node in code for key in keys_of(node) if isinstance(key, ast.Constant)}
    return known | {"row", "title", "value_a", "value_b", "change"}  # of `Comparison.in_words`


def reached(texts, names):
    """These names, and all that their sentences name in turn."""
    more = set(names).union(*(names_in(texts[name]) for name in names if name in texts))
    return more if more == set(names) else reached(texts, more)


def test_all_questions_are_found():
    assert {*foveal.findings.decide.QUESTIONS} < {*QUESTIONS} and len(QUESTIONS) >= 10


@pytest.mark.parametrize("kind", QUESTIONS)
def test_every_rule_has_its_sentences_and_each_slot_a_number(kind):
    shared, known = texts_of(kind), known_to(kind)
    for rule in rules_of(kind):
        texts = shared | shared["rules"][rule.name]
        assert reached(texts, PARTS) - set(texts) - (known - set(PARTS)) == set(), rule.name
    assert rules_of(kind)[-1].fits(), "the last rule must have no condition"


@pytest.mark.parametrize("kind", SPEAKERS)
def test_every_sentence_that_the_code_says_is_there(kind):
    shared = texts_of(kind)
    texts = {
        name: text for part in (*shared["rules"].values(), shared) for name, text in part.items()
    }
    calls = (node for node in code_of(kind) if isinstance(node, ast.Call))
    said = [call.args[0] for call in calls if ast.unparse(call.func) == "self.say"]
    names = {node.value for node in said if isinstance(node, ast.Constant)}
    if hasattr(kind, "caveats"):
        names |= {rule.name for rule in object.__new__(kind).caveats()}
    assert names <= set(texts)
    assert reached(texts, names) - set(texts) <= known_to(kind)


@pytest.mark.parametrize("path", sorted({Path(inspect.getfile(kind)) for kind in KINDS}), ids=str)
def test_every_sentence_has_a_rule_or_a_use(path):
    if not (file := path.with_suffix(".toml")).exists():
        return
    own = tomllib.loads(file.read_text(encoding="utf-8"))
    rules, used = set(), set()
    for kind in SPEAKERS:
        if path in {Path(inspect.getfile(base)) for base in kind.__mro__ if base in KINDS}:
            shared = texts_of(kind)
            quoted = {node.value for node in code_of(kind) if isinstance(node, ast.Constant)}
            for rule_texts in shared["rules"].values() or [{}]:
                texts = shared | rule_texts
                used |= reached(texts, (quoted & set(texts)) - {"rules"})
            if kind in QUESTIONS:
                rules |= {rule.name for rule in rules_of(kind)}
    of_rules = own.pop("rules", {})
    assert set(of_rules) <= rules
    assert set(own).union(*of_rules.values()) <= used


class Weather(Question):
    name = "weather"

    def __init__(self, rain, towns=()):
        self.rain, self.towns = rain, towns

    def rules(self):
        return [
            Rule("unknown", UNCLEAR, lambda: self.rain is None),
            Rule("wet", NO, lambda: self.rain > 0.5),
            Rule("dry", YES),
        ]

    def details(self):
        yield self.say("where")
        yield self.say("count", n=1200)


@pytest.fixture
def weather(monkeypatch):
    texts = tomllib.loads("""
        headline = "Rain: {rain:percent}. {where} Go out."
        where.towns = "Mostly in {towns:and}."
        count."n is 1" = "One station."
        count.otherwise = "{n:,} stations."
        rules.unknown.headline = "Nobody knows."
        rules.wet.next_step = "Take a coat."
        rules.dry = {}
    """)
    monkeypatch.setattr("foveal.report.sentences.texts_of", lambda _: texts_of(Question) | texts)
    return lambda *facts: Weather(*facts).finding()


def test_the_first_rule_that_fits_decides_and_later_ones_are_not_tried(weather):
    found = [weather(rain) for rain in (None, 0.8, 0.2)]
    assert [(one.answer, one.rule, one.headline, one.next_step) for one in found] == [
        ("unclear", "unknown", "Nobody knows.", ""),
        ("no", "wet", "Rain: 80%. Go out.", "Take a coat."),
        ("yes", "dry", "Rain: 20%. Go out.", ""),
    ]
    assert found[2].details == "1,200 stations." and found[2].sentence == found[2].headline


def test_a_users_name_is_never_read_as_a_slot(weather):
    found = weather(0.2, ["{rain}", "a  b", "{rain}"])
    assert found.details == "Mostly in {rain} and a  b.\n1,200 stations."


def test_a_count_of_one_takes_the_singular():
    class Few(Sentences):
        texts = MappingProxyType({"few": "Only {n:,} {units} are there, on {n} images."})

    assert Few().say("few", n=1, units="patients") == "Only 1 patient is there, on 1 image."
    assert Few().say("few", n=11, units="patients") == "Only 11 patients are there, on 11 images."
