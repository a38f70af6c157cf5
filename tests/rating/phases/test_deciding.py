"""A study of decisions, through the server. The readers are scripts."""

import json
import re
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from builders import command, run, tiny_study, write_dataset
from fastapi.testclient import TestClient
from reader_studies import answer, create, exported, items_on, links, queried, write_source

from foveal.rating.database import Database
from foveal.rating.server import make_app

ARMS = ["unaided", "advice", "advice-and-map"]
CROSSED = "--design", "crossed", "--washout-days", 14


def deciding(root, *options, **source):
    return create(root, "decide", "--positive", "CNV", *options, **source)


@contextmanager
def reading(study):
    with Database(study) as database:
        yield TestClient(make_app(database)), links(study)[0]


def reason(reply):
    assert reply.status_code == 409
    return reply.json()["unkept"][-1]["reason"]


def test_advice_and_map_each_wait_for_the_answer_before_which_is_then_final(tmp_path):
    study = deciding(tmp_path, "--cases", 2, wrong=range(12))
    with reading(study) as (client, link):

        def send(item, scores, previous=None, **more):
            return client.post(f"{link}/answers", json=answer(item, scores, previous, **more))

        items = items_on(client.get(link).text)
        alone, advised, mapped = items[:3]
        assert not any(item.get("diagnosis") for item in items)
        for query in "", "?detail=1":
            assert client.get(f"{link}/images/{mapped['id']}/1{query}").status_code == 404
        assert reason(send(advised, [0, 3])) == "too_early"
        noted = send(alone, [None, None], comment="blurred").json()["current"]
        assert client.get(f"{link}/images/{mapped['id']}/1").status_code == 404
        first = send(alone, [0, 3], noted["id"]).json()["current"]
        for scores in [1, 3], [0, 4], [None, None]:
            assert reason(send(alone, scores, first["id"])) == "final"
        assert send(alone, [0, 3], first["id"], comment="sharp").status_code == 200

        news = client.get(f"{link}/changes?since=0").json()["items"]
        assert [item["id"] for item in news] == [item["id"] for item in items[:3]]
        assert client.get(f"{link}/images/{mapped['id']}/1").status_code == 404
        assert reason(send(mapped, [1, 5])) == "too_early"
        assert send(advised, ["cannot-assess"] * 2).status_code == 200
        assert client.get(f"{link}/images/{mapped['id']}/1").status_code == 200
        assert client.get(f"{link}/images/{items[5]['id']}/1").status_code == 404
        assert send(mapped, [1, 5]).status_code == 200
    table = exported(study).astype(object).fillna("")
    assert table.arm.tolist() == ARMS and table.decision.tolist() == ["CNV", "", "DME"]
    assert table.score.tolist() == [2.5, "", -4.5] and table.cannot_assess.tolist() == [0, 1, 0]
    assert news[1]["diagnosis"] == table.advice[0] != table.truth[0]


@pytest.mark.parametrize("scores", [[2, 3], [0, 0], [0, 6], [0, None], ["cannot-assess", 1], [0]])
def test_only_a_whole_decision_is_taken(tmp_path, scores):
    with reading(deciding(tmp_path, "--cases", 2)) as (client, link):
        sent = answer(items_on(client.get(link).text)[0], scores)
        assert client.post(f"{link}/answers", json=sent).status_code == 422


@pytest.mark.parametrize("design", [(), CROSSED], ids=["sequential", "crossed"])
def test_what_the_browser_gets_does_not_depend_on_the_truth(tmp_path, design):
    study = deciding(tmp_path, "--cases", 4, *design, wrong=range(6))

    def everything():
        with reading(study) as (client, link):
            page = re.sub(r"nonce(-|=.)\w+", "", client.get(link).text)
            return page, client.get(f"{link}/changes?since=0").text

    with reading(study) as (client, link):
        for item in items_on(client.get(link).text)[:-1]:
            client.post(f"{link}/answers", json=answer(item, [0, 3])).raise_for_status()
    before = everything()
    with Database(study) as database:
        database._rows("UPDATE cases SET label = 'hidden'")
    assert everything() == before and set(exported(study).truth) == {"hidden"}


def test_a_sitting_closes_and_the_next_opens_after_the_washout(tmp_path, monkeypatch, capsys):
    clock = [datetime(2030, 1, 1, tzinfo=UTC)]
    monkeypatch.setattr("foveal.rating.database.now", lambda: clock[0])
    study = deciding(tmp_path, "--cases", 3, *CROSSED)
    later = queried(study, "SELECT id FROM items WHERE rater = 0 AND sitting = 2").id[0]
    with reading(study) as (client, link):

        def send(item, previous=None):
            given = answer(item, [1, 4] if previous else [0, 2], previous)
            return client.post(f"{link}/answers", json=given)

        assert reason(send({"id": later})) == "too_early"
        assert client.get(f"{link}/images/{later}/0").status_code == 404
        for _ in range(3):
            items = items_on(client.get(link).text)
            given = [send(item).json()["current"] for item in items]
            assert len(items) == 3 and send(items[0], given[0]["id"]).status_code == 200
            clock[0] += timedelta(days=14, minutes=-1)
            assert reason(send(items[1], given[1]["id"])) == "sitting_over"
            assert not items_on(between := client.get(link).text)
            if clock[0].month == 1 and clock[0].day == 14:
                assert '"opens": "2030-01-15T00:00:00.000+00:00"' in between
                assert command("rate", "offline", study, "--rater", "Ada") == 2
                assert "opens on 2030-01-1" in capsys.readouterr().err
            clock[0] += timedelta(minutes=1)
    table = exported(study)
    assert (pd.crosstab(table.case, table.arm) == 1).all(axis=None) and len(table) == 9
    assert set(table.washout_days) == {14}


def test_the_crossed_order_is_balanced(tmp_path):
    options = "--cases", 12, "--practice", 1, "--mistakes", 0.5, *CROSSED
    study = deciding(tmp_path, *options, raters=list("abcdef"), patients=20, wrong=range(8))
    pages = queried(
        study,
        "SELECT rater, case_id, arm, sitting, label, label = diagnosis AS is_right FROM items "
        "JOIN cases ON cases.id = case_id WHERE kind != 'practice' ORDER BY sitting",
    )
    for others in ["rater", "sitting"], ["case_id", "sitting"], ["rater", "case_id"]:
        assert pages.groupby([*others, "arm"]).size().nunique() == 1
    for kind in "label", "is_right":
        assert pages.groupby(["rater", "sitting", kind, "arm"]).size().min() == 2
    orders = Counter(pages.groupby(["rater", "case_id"]).arm.agg(tuple))
    assert list(orders.values()) == [12] * 6


@pytest.mark.parametrize(("share", "wrong"), [(0, 0), (0.25, 2), (0.5, 4)])
def test_the_share_of_mistakes_is_set_and_reported(tmp_path, capsys, share, wrong):
    study = deciding(tmp_path, "--cases", 8, "--mistakes", share, wrong=range(4))
    cases = queried(study, "SELECT * FROM cases")
    assert (cases.label != cases.diagnosis).sum() == wrong and cases.patient.nunique() == 8
    assert f"wrong in {wrong} of the 8 cases ({share:.0%}), and in 33%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Name it with --positive"),
        (["--positive", "CNW"], "CNV"),
        (["--design", "crossed"], "--washout-days 28"),
        (["--washout-days", 3], "Add --design crossed"),
        (["--correct-only"], "mistakes included"),
        (["--methods", "trast,grad-cam"], "one map"),
        (["--mistakes", 0.5], "need 2 patients on whom the model is wrong"),
    ],
)
def test_a_design_that_cannot_work_is_refused(tmp_path, capsys, options, message):
    (raters := tmp_path / "raters.csv").write_text("rater\nAda")
    line = "--phase", "decide", "--raters", raters, "--out", tmp_path / "study", "--cases", 4
    assert command("rate", "create", write_source(tmp_path / "source"), *line, *options) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "study").exists()


def test_the_sequential_design_never_goes_offline(tmp_path, capsys):
    study = deciding(tmp_path, "--cases", 2)
    (file := tmp_path / "answers.json").write_text(json.dumps({}))
    for line in ["offline", study], ["merge", study, file]:
        assert command("rate", *line) == 2
        assert "could see it before the unaided answer" in capsys.readouterr().err
    assert not (study / "offline").exists()


@pytest.mark.usefixtures("without_figures")
def test_from_a_results_folder_to_the_analysis_and_to_other_tools(tmp_path):
    results = run(tiny_study(write_dataset(tmp_path / "data")), tmp_path / "results")
    (raters := tmp_path / "raters.csv").write_text("rater\nAda\nBen")
    line = "--phase", "decide", "--raters", raters, "--out", (study := tmp_path / "study")
    assert command("rate", "create", tmp_path / "results", *line, "--cases", 4) == 0
    with reading(study) as (client, _):
        for link in links(study):
            for item in items_on(client.get(link).text):
                client.post(f"{link}/answers", json=answer(item, [1, 4])).raise_for_status()
    table, known = exported(study), results.table("predictions").set_index("image")
    assert table.advice.tolist() == known.predicted[table.case].tolist()
    assert table.truth.tolist() == known.label[table.case].tolist()
    for name in "mrmcaov", "imrmc":
        out = tmp_path / f"{name}.csv"
        assert command("rate", "export", study, "--out", out, "--format", name) == 0
    assert pd.read_csv(tmp_path / "mrmcaov.csv").rating.sum() == table.score.sum() != 0
    assert "NM: 3" in (tmp_path / "imrmc.csv").read_text()
