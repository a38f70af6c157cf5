"""A synthetic rater's random histories, in every phase: tabs, devices, files, outages and locks.

The page's own scripts run in Chromium, and call the study without HTTP in between. What must hold
is worked out from the rater's side alone: what was on screen, what was confirmed, what was told.
"""

import json
import re
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from reader_studies import create

from foveal.errors import FovealError
from foveal.rating import page
from foveal.rating.database import Database
from foveal.rating.keeping import unkept_answers, unlock
from foveal.rating.offline import merge_answers, offline_session

#: In each of the four designs.
HISTORIES, AT_ONCE, STEPS = 150, 50, 32
DECIDE = "decide", "--positive", "CNV"
STUDIES = {
    "screen": ("screen", "--cases", 1, "--methods", "trast,grad-cam,el-gwaa"),
    "compare": ("compare", "--cases", 2),
    "sequential": (*DECIDE, "--cases", 2),
    "crossed": (*DECIDE, "--cases", 2, "--design", "crossed", "--washout-days", 1),
}


class Study:
    """A fresh copy of a study, with a clock of its own."""

    def __init__(self, template, folder):
        folder.mkdir()
        shutil.copy(template / "study.sqlite", folder)
        self.database, self.time = Database(folder), datetime(2030, 1, 1, tzinfo=UTC)
        self.database._rows("PRAGMA synchronous = OFF")
        (self.rater,) = self.database.raters()
        #: For each page, its scores at the moment when a browser was first given more to see.
        self.at_release = {}

    def do(self, what, *values):
        Study.running = self
        return getattr(self, what)(*values)

    def page(self):
        return self.sent(page.session(self.database, self.rater, self.texts))

    def changes(self, since):
        return self.sent(page.changes(self.database, 0, since, self.texts))

    def answer(self, body):
        given = self.database.phase.answer_type.model_validate_json(body)
        return page.reply_to(self.database, 0, given)

    def offline_page(self):
        try:
            return self.sent(offline_session(self.database, self.rater))
        except FovealError:  # locked, or between two sittings
            return None

    def merge(self, text, replace):
        """Returns the answers of which the organizer is told that they were not kept."""
        (file := self.database.folder / "answers.json").write_text(text)
        if self.database.locked or not merge_answers(self.database, file, replace=replace).unkept:
            return []
        return [one.answer.id for one in unkept_answers(self.database, 0) if one.answer.id in text]

    def lock(self, locked):
        self.database.set_locked(True) if locked else unlock(self.database)

    def wait(self, hours):
        self.time += timedelta(hours=hours)

    def sent(self, data):
        if self.database.design.decisions:
            items = self.database.items_of(0)
            advised = {item["id"] for item in data["items"] if "diagnosis" in item}
            for later in items:
                has_map = later.methods and self.database.image(0, later.id, 1)
                if later.id in advised or has_map:
                    for earlier in items[: later.place]:
                        if earlier.case == later.case:
                            assert earlier.done, "more was shown before the answer was stored"
                            self.at_release.setdefault(earlier.id, earlier.answer.scores)
        return data


def parts_of(answer, whole):
    """The things that a rater can give: a score or a whole decision, and each comment's words."""
    scores = {("decision", *answer["scores"])} if whole else set(enumerate(answer["scores"]))
    words = {("word", word) for word in re.findall(r"<\d+>", answer["comment"])}
    return {(answer["item"], *part) for part in scores | words if None not in part}


def check(study, confirmed, told):
    """Returns the events of the log, to show that the histories reach the hard cases."""
    database, whole = study.database, study.database.phase.one_answer
    stored = {item.id: item.answer for item in database.items_of(0) if item.answer}
    exported = set().union(*(parts_of(one.model_dump(), whole) for one in stored.values()))
    log = [(row["event"], json.loads(row["detail"])) for row in database.audit_log()]
    logged = {detail["id"]: detail for event, detail in log if "answer" in event}

    arrival = {name: place for place, name in enumerate(logged)}
    given, withdrawn = [], defaultdict(list)
    for time, step in enumerate(confirmed):
        answer = step["answer"]
        assert parts_of(logged[answer["id"]], whole) == parts_of(answer, whole)
        before, after = (parts_of(one, whole) for one in (answer | step["seen"], answer))
        given += [(part, time, arrival[answer["id"]]) for part in after - before]
        for part in before - after:
            withdrawn[part].append((time, arrival[answer["id"]]))
    assert exported <= {part for part, *_ in given}, "the export has an answer that nobody gave"
    was_told = set().union(*(parts_of(logged[name], whole) for name in told))
    for part, time, place in given:
        is_corrected = any(later > time or after > place for later, after in withdrawn[part])
        assert is_corrected or part in exported | was_told, "an answer was dropped in silence"

    for item, scores in study.at_release.items():
        assert stored[item].scores == scores, "an answer changed after its reader could see more"
    return [detail.get("reason", event) for event, detail in log if "answer" in event]


@pytest.mark.parametrize(
    ("design", "reached"),
    [
        ("screen", ["conflict", "replaced", "locked", "answer to combine"]),
        ("compare", ["conflict", "replaced", "locked", "answer to combine"]),
        ("sequential", ["final", "conflict", "locked"]),
        ("crossed", ["sitting_over", "conflict", "locked", "offline answer"]),
    ],
)
def test_no_confirmed_answer_is_lost_or_given_after_seeing_more(
    tmp_path, browser, monkeypatch, design, reached
):
    template = create(tmp_path, *STUDIES[design], raters=["Ada"])
    with Database(template) as database:
        Study.texts = page.current_texts(database)
    monkeypatch.setattr("foveal.rating.offline.current_texts", lambda _: Study.texts)
    monkeypatch.setattr("foveal.rating.database.now", lambda: Study.running.time)
    sources = [(page.WEB / name).read_text("utf-8") for name in ("state.js", "saving.js")]
    events = Counter()
    with browser.new_page() as tab:
        tab.evaluate("(all) => (window.sources = all)", sources)
        tab.add_script_tag(path=Path(__file__).with_name("histories.js"), type="module")
        tab.wait_for_function("() => window.advance")
        for first in range(0, HISTORIES, AT_ONCE):
            seeds = map(str, range(first, first + AT_ONCE))
            studies = {seed: Study(template, tmp_path / seed) for seed in seeds}
            replies = dict.fromkeys(studies)
            while replies:
                turn = json.dumps([replies, STEPS, design != "sequential"])
                requests, replies = tab.evaluate("(all) => advance(...JSON.parse(all))", turn), {}
                for seed, (what, *values) in json.loads(requests).items():
                    if what != "end":
                        replies[seed] = studies[seed].do(what, *values)
                        continue
                    print("seed", seed)
                    with studies[seed].database:
                        events.update(check(studies[seed], **values[0]))
    assert all(events[name] >= 5 for name in reached), events
