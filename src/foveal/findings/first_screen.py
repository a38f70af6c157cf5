"""What the report's first screen says: the worst answers first, in words for a clinician."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import urlencode

import pandas as pd

from foveal.digests import fingerprint
from foveal.evidence.design.patients import Patients
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.shortcuts.tables import SHORTCUTS
from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import FINDINGS, QUESTIONS
from foveal.findings.facts import Facts
from foveal.findings.gate import DEFAULT, REQUIREMENTS
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.questions.accuracy import Accuracy
from foveal.findings.questions.shortcut import Shortcut
from foveal.findings.scores import Score
from foveal.findings.sign_strips import stored_strip
from foveal.findings.typical import TYPICAL
from foveal.report.bars import Bars
from foveal.report.finding import NO, NOT_TESTED, UNCLEAR, YES, tone_of, word_for
from foveal.report.html import embedded
from foveal.report.wording import listed

_KINDS = {question.name: question for question in QUESTIONS}
_TONES = "bad", "mixed", "good", "neutral"
#: The questions in the report's order, each with the heading of its column.
SHORT_TITLES = {
    "requirements": "Your requirements",
    "accuracy": "Accurate?",
    "robustness": "Holds on worse pictures?",
    "anatomy": "Looks at the right place?",
    "signs": "Responds to the signs?",
    "shortcut": "Takes a shortcut?",
    "method": "Heatmap to use",
    "clinicians": "Helps clinicians?",
}
_SUBJECTS = {"robustness": "worse pictures", "method": "heatmaps", "shortcut": "shortcuts"}
_SUBJECTS |= {"signs": "signs of disease", "clinicians": "help to clinicians"}
_MET = {NO: "Failed", UNCLEAR: "Unclear", NOT_TESTED: "Not tested", YES: "Met"}
#: With several models, three to six answers are explained, as the table leaves room for them.
_FEWEST_REASONS, _MOST_REASONS, _ROWS_AND_REASONS = 3, 6, 9
_MOST_PLACES = 3


def worded(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each question's `title`, and each answer's `word` and `tone`."""
    named = rows.rule == "recommended"  # a method may have any name
    kinds = [_KINDS[name] for name in rows.question]
    return rows.assign(
        title=[kind.title for kind in kinds],
        word=rows.answer.where(named, rows.answer.map(word_for)),
        tone=list(map(tone_of, rows.answer.mask(named, YES), (kind.bad_answer for kind in kinds))),
    )


def urgency(tone: str, question: str) -> tuple[int, int]:
    """Return a key that sorts bad news first, then accuracy, and what was not tested last."""
    if (question, tone) == ("accuracy", "good"):
        tone = "mixed"
    return _TONES.index(tone), list(SHORT_TITLES).index(question)


def remedy_of(study: StoredStudy, model: str, dataset: str) -> str:
    return max(study.table(SHORTCUTS, model=model, dataset=dataset).remedy, default="")


@dataclass(frozen=True)
class Line:
    """One answer as the first screen has it."""

    question: str
    title: str
    word: str
    tone: str
    headline: str
    certainty: str = ""
    next_step: str = ""

    @property
    def subject(self) -> str:
        """Name the question in a list of what was not tested."""
        return _SUBJECTS.get(self.question, self.question)


@dataclass(frozen=True)
class Number:
    """One cell of the table of models, with the interval or the range's meaning in `small`."""

    text: str
    small: str = ""


class Answers:
    """It holds the findings on one model and data set, and what the summary shows beside them."""

    def __init__(self, study: MailedStudy, model: str, dataset: str) -> None:
        self.model, self.dataset, self._facts = model, dataset, Facts(study, model, dataset)
        found = {row.question: row for row in worded(self._facts.table(FINDINGS)).itertuples()}
        self.rows = {name: found[name] for name in SHORT_TITLES if name in found}
        tested = self._facts.scores.tested
        self.counted = Patients(study).counted(tested.n, tested.n_patients, model, dataset)
        self.is_external = tested.role == "external"
        self.remedy = remedy_of(study, model, dataset)
        self.typical = next(_typical(study, model, dataset).itertuples(), None)
        self.strip = stored_strip(study, model, dataset).to_dict("records")
        self._gallery = study.root / "gallery"
        self._is_pooled = study.members(model, dataset) != [dataset]

    @cached_property
    def lines(self) -> dict[str, Line]:
        """Return the answers by question, from the worst to those that were not tested."""
        lines = list(self._requirements())
        for row in self.rows.values():
            said = (self.plain(text) for text in (row.headline, row.certainty))
            line = Line(row.question, row.title, self.plain(row.word), row.tone, *said)
            is_settled = row.tone == "good" and row.question != "accuracy"
            if not (is_settled or _is_technical(row.next_step)):
                line = replace(line, next_step=self.plain(row.next_step))
            lines.append(line)
        lines.sort(key=lambda line: urgency(line.tone, line.question))
        return {line.question: line for line in lines}

    def plain(self, text: str) -> str:
        """Leave the sentences for engineers, and the names of layers, to the chapters."""
        for key in self._at_a_layer:
            text = text.replace(key, f"{key.partition('@')[0]} (variant)")
        return " ".join(one for one in re.split(r"(?<=\.) ", text) if not _is_technical(one))

    @cached_property
    def numbers(self) -> dict[str, Number]:
        """Return the measures that a clinician knows, by their headings."""
        scores, numbers = self._facts.scores, {}
        for name, own in ("Sensitivity", scores.found), ("Specificity", scores.cleared):
            if own:
                numbers[name] = _number(own)
        for name, score in (scores.error.name, scores.error), (scores.main_name, scores.main):
            if score:
                numbers[name[0].upper() + name[1:]] = _number([score])
        return numbers

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy(self._facts)

    @property
    def cleared(self) -> Line | None:
        """Return a good answer on shortcuts that a warning seems to contradict, with its reason."""
        if (line := self.lines.get("shortcut")) is None or line.tone != "good":
            return None
        why = Shortcut(self._facts).despite_warning
        return replace(line, headline=why) if why else None

    @property
    def why_untested(self) -> str:
        """Say why the model's own results left some questions without an answer, if they did."""
        rules = {row.rule for row in self.rows.values() if row.answer == NOT_TESTED}
        if "at-chance" not in rules:
            return "the model has little accuracy to lose" if "little-to-lose" in rules else ""
        if self._facts.scores.are_too_few:
            return f"the {self._facts.patients} are too few"
        return "the model is not clearly better than chance"

    @property
    def bars(self) -> Bars | None:
        bars = self.accuracy.bars()
        return bars if bars and bars.rows else None

    @property
    def has_mistakes(self) -> bool:
        return self.rows["accuracy"].answer != NOT_TESTED and self.accuracy.has_mistakes

    @property
    def typical_picture(self) -> str:
        return embedded(self._gallery / self.typical.file) if self.typical else ""

    def anchor(self, question: str) -> str:
        """Return the id of the full answer in its chapter."""
        return f"{question}-{fingerprint(self.model, self.dataset)[:8]}"

    def cases(self, **state: object) -> str:
        """Return the address of these cases in the explorer."""
        own = {"model": self.model} | ({} if self._is_pooled else {"dataset": self.dataset})
        return f"#cases?{urlencode(own | state)}"

    @cached_property
    def requirements(self) -> pd.DataFrame:
        """Return the user's requirements, each with its `word` and `tone`, the failed first."""
        rows = self._facts.table(REQUIREMENTS)
        rows = rows.assign(word=rows.met.map(_MET), tone=rows.met.map(tone_of))
        return rows.sort_values("met", key=lambda met: met.map(list(_MET).index), kind="stable")

    @property
    def required(self) -> list[str]:
        return [name for name in self.requirements.requirement.unique() if name != DEFAULT]

    def _requirements(self) -> Iterator[Line]:
        if (rows := self.requirements).empty:
            return
        groups = rows.drop_duplicates("requirement").groupby("word", sort=False).requirement
        headline = " ".join(f"{word}: {listed(list(names))}." for word, names in groups)
        worst = rows.iloc[0]
        # What was not tested does not pass, so it must not be folded away.
        tone = "mixed" if worst.met == NOT_TESTED else worst.tone
        is_metric = worst.requirement.partition("=")[0] not in _KINDS
        why = self.plain(worst.sentence) if is_metric and worst.met != YES else ""
        title = "Does it meet your requirements?"
        yield Line("requirements", title, worst.word, tone, headline, why)

    @cached_property
    def _at_a_layer(self) -> list[str]:
        keys = {key for key in self._facts.table(FOCUS).method if "@" in key}
        return sorted(keys, key=len, reverse=True)


def reasons(answers: Sequence[Answers]) -> list[tuple[list[Answers], Line]]:
    """Choose the answers to explain under the table: the bad ones, then the other clinics'.

    Models with the same answer on a data set share it. A confound that was cleared comes last.
    """

    def place(own: Answers, line: Line) -> tuple[bool, bool, tuple[int, int]]:
        is_outside = own.is_external and line.question == "accuracy"
        return line.tone != "bad", not is_outside, urgency(line.tone, line.question)

    pairs = [
        (own, line)
        for own in answers
        for line in own.lines.values()
        if line.question != "requirements"  # the answer that one rests on says why
        if line.tone in ("bad", "mixed") or (own.is_external and line is own.lines["accuracy"])
    ]
    room = min(_MOST_REASONS, max(_FEWEST_REASONS, _ROWS_AND_REASONS - len(answers)))
    cleared = _shared([(own, line) for own in answers if (line := own.cleared)])[:1]
    return _shared(sorted(pairs, key=lambda pair: place(*pair)))[:room] + cleared


def gaps(answers: Sequence[Answers]) -> Iterator[str]:
    """Yield a sentence for each reason why a row of the table has cells that were not tested."""
    for why in dict.fromkeys(own.why_untested for own in answers if own.why_untested):
        places = []
        for dataset in dict.fromkeys(own.dataset for own in answers):
            rows = [own for own in answers if own.dataset == dataset]
            models = [own.model for own in rows if own.why_untested == why]
            is_all = len(models) == len(rows)
            places += [dataset] if is_all else [f"{dataset} with {model}" for model in models]
        if len(places) > _MOST_PLACES:
            places[_MOST_PLACES - 1 :] = [f"{len(places) - _MOST_PLACES + 1} more"]
        yield f"The gray cells of {listed(places)}, because {why} there."


def _shared(pairs: list[tuple[Answers, Line]]) -> list[tuple[list[Answers], Line]]:
    shared: dict[tuple[str, ...], tuple[list[Answers], Line]] = {}
    for own, line in pairs:
        certainty = line.certainty if line.question == "accuracy" else ""
        key = own.dataset, line.question, line.word, line.headline, certainty
        shared.setdefault(key, ([], line))[0].append(own)
    return list(shared.values())


def _is_technical(text: str) -> bool:
    return "`" in text or "log-odds" in text


def _number(scores: list[Score]) -> Number:
    least, most = (end(scores, key=lambda score: score.value) for end in (min, max))
    if len(scores) > 1:
        return Number(f"{least.plain} to {most.plain}", f"lowest: {least.target}")
    ends = "" if pd.isna(least.low) else f"{least.worded(least.low)} to {least.worded(least.high)}"
    return Number(least.plain, ends)


def _typical(study: MailedStudy, model: str, dataset: str) -> pd.DataFrame:
    folder = study.root / "gallery"
    rows = TYPICAL.read(folder) if (folder / str(TYPICAL)).exists() else TYPICAL.empty()
    rows = study.shown(rows).assign(case=rows.case.map(study.shown_id))
    return rows[(rows.model == model) & (rows.dataset == dataset)]
