"""Guess what a survey's columns and answers mean, and write the guess for its owner to review."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from foveal.rating.records import CANNOT_ASSESS
from foveal.rating.surveys.survey import Survey
from foveal.spelling import spelling_key, usual_spellings

UNDECIDED = "?"
_WORDS = {"none": 0, "no": 0, "very low": 0, "low": 1, "moderate": 2, "medium": 2}
_WORDS |= {"high": 3, "very high": 4}
_CANNOT = re.compile(r"(cannot|can't|unable to) (assess|judge|say)")
_PERSONAL = re.compile(
    r"\b((user)?name|e-?mail|address|phone|latitude|longitude|age|years?|comments?|remarks?)\b",
    re.IGNORECASE,
)
_GROUP = re.compile(r"group|profession|special|\brole\b", re.IGNORECASE)
#: In the order of how well each tells respondents apart.
_IDENTITIES = (
    r"e-?mail",
    r"^user.?name$",
    r"^(record.id|rater|participant)",
    r"^(your |full )?name\b",
)
_CASE = re.compile(r"(case|image|scan|photo)[ _]?(id|no\.?|nr\.?|number|name|code)?", re.IGNORECASE)
_PARTS = (r"(.*?)\s*\[(.+)\]", r"(.*)\s[-\u2013]\s(.+)", r"(.*?\d+)[_:. ]+(.+)", r"()(.+)")


def propose(survey: Survey) -> str:
    """Return the text of a mapping file.

    It holds headers and the scale's answers, and no person.
    """
    columns, cases = rating_columns(survey), _case_columns(survey)
    others = [c for c in range(len(survey.headers)) if c not in columns and survey.values(c)]
    groups = [
        c
        for c in others
        if c in survey.questions
        and _GROUP.search(survey.headers[c])
        and not _PERSONAL.search(survey.headers[c].replace("_", " "))
        and len(set(survey.values(c))) < len(survey.values(c))
    ]
    identities = [
        c
        for pattern in _IDENTITIES
        for c in others
        if re.search(pattern, survey.headers[c], re.IGNORECASE) and len(set(survey.values(c))) > 1
    ]
    answers = usual_spellings(value for c in columns for value in survey.values(c))
    scores = _scores(sorted(set(answers.values())))
    several_rows = [
        "# A record has several rows. The column that tells which case a row is about, or 0.",
        "# An instance's number names a case only if all raters saw the cases in one order.",
        _column_line("case_column", cases, survey),
    ]
    lines = [
        f"# How to read this export of {survey.source}. All is a guess. Columns count from 1.",
        "version = 1",
        "reviewed = false  # set this to true when you have checked the file",
        'form = "main"',
        "",
        "# The column that tells respondents apart, or 0. The secret turns each into a code.",
        "# Use one secret for forms with the same raters, and keep this file private.",
        _column_line("identity_column", identities, survey),
        f'secret = "{secrets.token_hex(8)}"',
        _column_line("group_column", groups, survey),
        *(several_rows if survey.parts else []),
        'repeated = "refuse"  # of several submissions, keep the "first" or "last" whole one',
        'partial = "keep"  # submissions that are unfinished or have gaps: "keep" or "drop"',
        "",
        "# One line for each column of ratings. If raters saw letters, put in the real methods.",
        '# A line may add diagnosis = "...". Remove any column that is no rating.',
        "columns = [",
        *(f"    {{ {entry} }}," for entry in _entries(survey, columns, bool(cases))),
        "]",
        *(f"# Not used: column {c + 1}, {_quoted(survey.headers[c])}" for c in others),
        "",
        f'# The score of each answer, from 0 to 4, or "{CANNOT_ASSESS}" or "missing".',
        f'# Replace every "{UNDECIDED}". Codes often start at 1, so look at the form itself.',
        "[answers]",
        *(f"{_quoted(text)} = {_quoted(score)}" for text, score in scores),
    ]
    return "\n".join(lines) + "\n"


def _case_columns(survey: Survey) -> list[int]:
    """Find what names a case where a record has a row for each: a field, or else the row's name."""
    named = [c for c in survey.questions if _CASE.fullmatch(survey.headers[c]) and survey.values(c)]
    own = [c for c in reversed(survey.parts) if "instrument" not in survey.headers[c].lower()]
    own = [c for c in own if len(set(survey.values(c))) > 1]
    return (named if len(named) == 1 else own)[:1] if survey.parts else []


def rating_columns(survey: Survey) -> list[int]:
    """Find the columns with small numbers, known anchors, or answers that two others share."""
    asked = [c for c in survey.questions if not _is_personal(survey.headers[c])]
    asked = [c for c in asked if not (survey.parts and _CASE.fullmatch(survey.headers[c]))]
    values = {c: [spelling_key(value) for value in survey.values(c)] for c in asked}
    shared = Counter(value for own in values.values() for value in set(own))

    def on_scale(value: str) -> bool:
        known = _word(value) is not None or bool(re.fullmatch(r"\d", value))
        return known or shared[value] >= 3

    found = {c for c in asked if 2 * sum(map(on_scale, values[c])) > len(values[c])}
    # A row of a grid of ratings is one too, even if most of its answers are unusual.
    grids = {_question_and_method(survey.headers[c])[0] for c in found} - {""}
    for column in asked:
        question, method = _question_and_method(survey.headers[column])
        if (
            question in grids
            and not _PERSONAL.search(method)
            and any(map(on_scale, values[column]))
        ):
            found.add(column)
    # A column that nobody answered still belongs to its case.
    between = range(min(found), max(found)) if found else ()
    return [c for c in asked if c in found or (c in between and not values[c])]


def _is_personal(header: str) -> bool:
    plain = header.replace("_", " ")
    of_a_case = header.endswith("]") or " - " in header or re.search(r"[^\W\d]\s?\d", header)
    return not of_a_case and bool(_PERSONAL.search(plain) or _GROUP.search(plain))


def _question_and_method(header: str) -> tuple[str, str]:
    parts = next(filter(None, (re.fullmatch(p, header, re.DOTALL) for p in _PARTS)), None)
    return (parts[1], parts[2]) if parts else ("", "")


def _entries(survey: Survey, columns: list[int], by_row: bool) -> Iterator[str]:
    """Yield the mapping's entries for these columns.

    A new case starts where the question changes, or where a method comes again.
    """
    cases: list[tuple[str, dict[str, int]]] = []
    # Instruments that repeat apart are different cases, whatever their fields are called.
    instrument = {c: own for own in survey.instruments for c in own} if survey.parts else {}
    for before, column in pairwise([-1, *columns]):
        question, method = _question_and_method(survey.headers[column])
        bare = method.rstrip("0123456789").rstrip()  # Excel numbers a header that repeats
        numbered = survey.source == "Microsoft Forms"
        method = bare if numbered and any(bare in methods for _, methods in cases) else method
        same = cases and instrument.get(before) == instrument.get(column)
        if not same or cases[-1][0] != question or method in cases[-1][1]:
            cases.append((question, {}))
        cases[-1][1][method] = column
    questions = [question for question, _ in cases]
    named = all(0 < len(q) <= 40 for q in questions) and len(set(questions)) == len(questions)
    for number, (question, methods) in enumerate(cases, start=1):
        for method, column in methods.items():
            entry = {"column": column + 1, "case": question if named else f"case {number}"}
            if by_row and len(cases) == 1:
                del entry["case"]
            entry |= {"method": method, "header": survey.headers[column]}
            yield ", ".join(f"{key} = {_quoted(value)}" for key, value in entry.items())


def _scores(answers: list[str]) -> list[tuple[str, int | str]]:
    """Propose a score for each answer.

    Codes count as scores only if they span 0 to 4, and words only if no two share a score.
    """
    codes = {answer: key for answer in answers if (key := spelling_key(answer)).isdigit()}
    found: dict[str, int | str | None] = {answer: _word(answer) for answer in answers}
    if {"0", "4"} <= set(codes.values()) <= set("01234"):
        found |= {answer: int(code) for answer, code in codes.items()}
    scores = [score for score in found.values() if isinstance(score, int)]
    if len(set(scores)) < len(scores):
        found |= {answer: None for answer, score in found.items() if isinstance(score, int)}
    listed = [(answer, UNDECIDED if score is None else score) for answer, score in found.items()]
    return sorted(listed, key=lambda pair: str(pair[1]))


def _word(answer: str) -> int | str | None:
    """Return the score of a known label.

    Only whole labels match, as "high" is inside "very high".
    """
    label = spelling_key(answer)
    if _CANNOT.fullmatch(label):
        return CANNOT_ASSESS
    return None if label == "no" else _WORDS.get(label.removesuffix(" agreement"))


def _column_line(key: str, found: list[int], survey: Survey) -> str:
    if not found:
        return f"{key} = 0"
    return f"{key} = {found[0] + 1}  # {_quoted(survey.headers[found[0]])}"


def _quoted(value: object) -> str:
    # A JSON string is a TOML string too, but for the character DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
