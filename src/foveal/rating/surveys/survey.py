"""A survey as Google Forms, Microsoft Forms, REDCap or Qualtrics exports it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from foveal.data.tables import NUMBER, column_name, is_summary, summary_problem, whole_table
from foveal.data.tables.grids import Grid, Line, read_grids
from foveal.errors import FovealError
from foveal.spelling import spelling_key

# An anonymized export has ten of these.
_QUALTRICS_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration.*|finished|responseid"
    r"|recipient(lastname|firstname|email)|external(data)?reference|location(latitude|longitude)"
    r"|distributionchannel|userlanguage"
)
# In which order a question's rows were shown, and what its timer counted.
_QUALTRICS_RECORDS = re.compile(
    r'_DO(_|"|$)|_((FIRST|LAST)[_ ]CLICK|PAGE[_ ]SUBMIT|CLICK[_ ]COUNT)("|$)', re.IGNORECASE
)
_PREVIEWS = "1", "survey preview", "2", "survey test", "17", "offline survey preview"
_MICROSOFT = ["id", "start_time", "completion_time"]
_REDCAP_PARTS = re.compile(r"(redcap_)?(repeat_instance|event_name|repeat_instrument)")
_ENDS_INSTRUMENT = re.compile(r".*_complete|complete\?", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"id|(start|completion|last modified) time|timestamp|score|total points|record.id|redcap_.*"
    r"|.*_(complete|timestamp)|complete\?|survey (identifier|timestamp)"
    r"|repeat (instance|instrument)|event name",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Submission:
    """One row of the export."""

    number: int
    cells: list[str]
    #: The respondent's first row, with its gaps filled from later rows. Only REDCap has those.
    record: Line
    #: The columns of a form that was not finished, and of one that this row is not about.
    unfinished: frozenset[int] = frozenset()
    elsewhere: frozenset[int] = frozenset()
    preview: bool = False

    def about(self, column: int) -> str:
        return self.cells[column] or self.record[1][column]


@dataclass(frozen=True)
class Survey:
    source: str
    headers: list[str]
    #: The columns that hold respondents' answers, not the service's own records.
    questions: list[int]
    submissions: list[Submission]
    #: The columns of display orders and timers, whose numbers look like ratings.
    recorded: list[int] = field(default_factory=list)
    #: The columns that tell a REDCap record's rows apart, and the columns of each instrument.
    parts: list[int] = field(default_factory=list)
    instruments: list[range] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def values(self, column: int) -> list[str]:
        return [s.cells[column] for s in self.submissions if s.cells[column]]


def read_survey(path: Path) -> Survey:
    grids = read_grids(path)
    grid = max(grids, key=_size, default=None)
    if not grid or not _size(grid)[0]:
        raise FovealError((grid and grid.fault) or f"{path} holds no table.")
    filled = [sum(map(bool, cells)) for _, cells in grid.head]
    start = next(place for place, count in enumerate(filled) if count > 0.6 * max(filled))
    (_, headers), *body = whole_table(grids, {grid: start})
    for number, cells in body:
        first, *others = filter(None, cells)
        if is_summary(first) and all(map(NUMBER.fullmatch, others)):
            raise FovealError(summary_problem(f"{path}, row {number}", first))
    survey = _by_service(headers, body)
    if not survey.submissions:
        raise FovealError(f"{path} has a header but no submissions.")
    if grid.sheet is not None and any(g.head and not g.hidden for g in grids if g is not grid):
        survey.notes.append(f"Of the workbook's sheets, only '{grid.sheet}' is read.")
    return survey


def _size(grid: Grid) -> tuple[bool, bool, int]:
    """Rate a grid by its cells, since the separator or sheet with the most holds the export."""
    filled = [sum(map(bool, cells)) for _, cells in grid.head]
    return max(filled, default=0) > 1, not grid.hidden, sum(len(cells) for _, cells in grid.head)


def _by_service(headers: list[str], body: list[Line]) -> Survey:
    names = [column_name(header) for header in headers]
    questions = [c for c, header in enumerate(headers) if not _BOOKKEEPING.fullmatch(header)]
    rows = [Submission(number, cells, (number, cells)) for number, cells in body]
    survey = Survey("a form", headers, questions, rows)
    if any(map(_is_import_ids, rows[:2])) or {"startdate", "finished"} <= set(names):
        return _qualtrics(names, survey)
    ends = [c for c, header in enumerate(headers) if _ENDS_INSTRUMENT.fullmatch(header)]
    if not ends and any(name.endswith(("record_id", "repeat_instance")) for name in names):
        ends = [c for c, name in enumerate(names) if _ENDS_INSTRUMENT.fullmatch(name)]
    first = next(c for c, name in enumerate(headers) if name)
    if ends or any(name.endswith("repeat_instance") for name in names):
        return _redcap(
            names, survey, ends, names.index("record_id") if "record_id" in names else first
        )
    if names[first : first + 3] == _MICROSOFT:
        return replace(survey, source="Microsoft Forms")
    if any(header.endswith("]") for header in headers):
        # The first column is the time, under a localized name.
        asked = [c for c in questions if c != first or headers[c].endswith("]")]
        return replace(survey, source="Google Forms", questions=asked)
    return survey


def _is_import_ids(row: Submission) -> bool:
    return any(cell.startswith('{"ImportId"') for cell in row.cells)


def _qualtrics(names: list[str], survey: Survey) -> Survey:
    """Read an export of Qualtrics.

    Below the names come the questions' texts and then their ids, unless someone cut them.
    """
    rows, headers, every = survey.submissions, survey.headers, range(len(names))
    ids = next(filter(_is_import_ids, rows[:2]), None)

    def cell(row: Submission, name: str, default: str) -> str:
        return spelling_key(row.cells[names.index(name)]) if name in names else default

    if ids:
        texts, rows = rows[: rows.index(ids)], rows[rows.index(ids) + 1 :]
        asked = [c for c in every if re.search(r"QID\d", ids.cells[c])]  # in a loop: 1_QID10_1
    else:
        texts = [row for row in rows[:1] if re.fullmatch(r"\D+", cell(row, "startdate", ""))]
        texts = [
            row for row in texts if cell(row, "finished", "") not in ("0", "1", "true", "false")
        ]
        rows = rows[len(texts) :]
        asked = [c for c in every if not _QUALTRICS_OWN.fullmatch(names[c])]
    recorded = [c for c in every if _QUALTRICS_RECORDS.search((ids.cells if ids else headers)[c])]
    everything = frozenset(every)
    submissions = [
        replace(
            row,
            unfinished=frozenset() if cell(row, "finished", "1") in ("1", "true") else everything,
            preview=cell(row, "status", "") in _PREVIEWS,
        )
        for row in rows
    ]
    questions = sorted(set(asked) - set(recorded))
    return Survey(
        "Qualtrics", texts[0].cells if texts else headers, questions, submissions, recorded
    )


def _redcap(names: list[str], survey: Survey, ends: list[int], identity: int) -> Survey:
    """Read an export of REDCap.

    With events or repeating instruments, a record has several rows, each about some forms.
    """
    instruments = [range(a + 1, b + 1) for a, b in zip([-1, *ends], ends, strict=False)]
    parts = [
        c for c, name in enumerate(names) if _REDCAP_PARTS.fullmatch(name) and survey.values(c)
    ]
    records: dict[object, Line] = {}
    asked, submissions = set(survey.questions) - {*ends, *parts}, []
    if parts or names[identity].endswith("id"):
        asked.discard(identity)
    for row in survey.submissions:
        key = spelling_key(row.cells[identity]) if parts and row.cells[identity] else row.number
        _, merged = record = records.setdefault(key, (row.number, list(row.cells)))
        merged[:] = [ours or theirs for ours, theirs in zip(merged, row.cells, strict=True)]
        unfinished, elsewhere = set[int](), set[int]()
        for own in instruments:
            state = spelling_key(row.cells[own[-1]])
            if parts and not state and not any(row.cells[c] for c in own if c in asked):
                elsewhere.update(own)
            elif state not in ("2", "complete"):
                unfinished.update(own)
        row = replace(row, unfinished=frozenset(unfinished), elsewhere=frozenset(elsewhere))
        submissions.append(replace(row, record=record))
    return Survey("REDCap", survey.headers, sorted(asked), submissions, [], parts, instruments)
