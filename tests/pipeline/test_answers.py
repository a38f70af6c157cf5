"""Answers are shown as soon as they are known, and are those of the report."""

import shutil
from collections import Counter

import pandas as pd
import pytest
from builders import TINY_MODEL, run, tiny_study, write_dataset

from foveal.evidence.inputs import Unfinished
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import FINDINGS
from foveal.findings.first_screen import worded
from foveal.findings.steps import Step, Steps
from foveal.pipeline.run import run_study
from foveal.private import with_names
from foveal.progress import Reporter
from foveal.store.common_columns import MODEL
from foveal.store.tables import Table, TableError


class Listener(Reporter):
    is_heard = True

    def __init__(self):
        super().__init__()
        self.events, self.answers = [], {}

    def say(self, text):
        self.events.append(text.partition(": done in")[0])

    def answer(self, verdict, reason):
        self.events.append(with_names(verdict))
        self.answers[with_names(verdict)] = reason

    def first(self, start):
        return next(place for place, event in enumerate(self.events) if event.startswith(start))


def test_early_answers_are_the_reports_and_no_table_is_made_twice(tmp_path, monkeypatch):
    models = [TINY_MODEL | {"name": name} for name in "ab"]
    study = tiny_study(write_dataset(tmp_path / "eyes"), models=models, report=False)
    made, out = Counter(), tmp_path / "out"
    for kind in KINDS:

        def counted(results, tables, kind=kind, tabulate=kind.tabulate):
            tabulate(results, tables)
            made[kind.name, results.model.name] += 1

        monkeypatch.setattr(kind, "tabulate", counted)
    stored = run_study(study, out, heard := Listener())
    assert set(made.values()) == {1}

    rows = worded(stored.table(FINDINGS).query("answer != 'not-tested'")).itertuples()
    wanted = {f"{r.model} on {r.dataset}: {r.title} {r.word}.": r.headline for r in rows}
    assert heard.answers == wanted and len(wanted) >= 2
    assert all(heard.events.count(line) == 1 for line in wanted)
    assert heard.first("a on eyes: Is it accurate?") < heard.first("Training b")
    assert heard.first("b on eyes: Is it accurate?") < heard.first("Explaining")

    early = {path.name: path.read_bytes() for path in (out / "tables").glob("*.csv")}
    run_study(study, out, again := Listener())
    assert not again.answers
    shutil.rmtree(out / "tables")
    run(study, out)
    assert early == {path.name: path.read_bytes() for path in (out / "tables").glob("*.csv")}


def test_a_step_waits_for_what_it_reads_and_the_rows_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(Table, "declared", [])
    first, second = (Table(name, "row", MODEL) for name in ("first", "second"))
    waiting, tries, study = {"stage"}, [], StoredStudy(tmp_path, {}, {})

    def slow(own):
        tries.append(own.add(first, [{"model": "a"}]))
        if waiting:
            raise Unfinished("stage")

    steps = [
        Step("copy", "", [second], lambda own: own.add(second, own.table(first))),
        Step("slow", "a", [first], slow),
        Step("quick", "b", [first], lambda own: own.add(first, [{"model": "b"}])),
    ]
    (made := Steps()).advance(steps, study, waiting)
    made.advance(steps, study, waiting)
    waiting.clear()
    made.finish(steps, study)
    assert len(tries) == 2
    pd.testing.assert_frame_equal(study.table(second), pd.DataFrame({"model": ["a", "b"]}))

    circle = [steps[0], Step("back", "", [first], lambda own: own.table(second))]
    with pytest.raises(TableError, match="waits too"):
        Steps().finish(circle, study)
