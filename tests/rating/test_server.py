import json
import shutil
import sqlite3
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pandas as pd
import pytest
from builders import command
from fastapi.testclient import TestClient
from reader_studies import answer, create, exported, items_on, links, queried, serving

from foveal.rating.database import Database
from foveal.rating.server import make_app


@pytest.fixture
def study(tmp_path):
    return create(tmp_path, "compare", "--cases", 4, raters=["=Ada()", "Ben"])


@pytest.fixture
def client(study):
    with Database(study) as database:
        yield TestClient(make_app(database))


@pytest.fixture
def ada(study, client):
    """Her link, and her first item."""
    return links(study)[0], items_on(client.get(links(study)[0]).text)[0]


@pytest.mark.parametrize("letter", ["\U0001f441", "\x01"], ids=["four bytes", "six bytes"])
def test_the_longest_comment_fits_into_a_request(client, ada, letter):
    link, item = ada
    sent = json.dumps(answer(item, [1, 1, 1], comment=letter * 2000), ensure_ascii=False)
    assert client.post(link + "/answers", content=sent).status_code == 200


def test_bad_requests_are_refused_and_store_nothing(study, client, ada):
    (link, item), bens = ada, items_on(client.get(links(study)[1]).text)[0]
    assert client.get(link + "0").status_code == 403
    assert client.post(link + "0/answers", json=answer(item, [1, 1, 1])).status_code == 403
    assert client.post(link + "/answers", json=answer(bens, [1, 1, 1])).status_code == 404
    assert client.get(f"{link}/images/{bens['id']}/0").status_code == 404
    for scores in ([5, 1, 1], [-1, 1, 1], [1.5, 1, 1], [True, 1, 1], ["1", 1, 1], [1, 1]):
        assert client.post(link + "/answers", json=answer(item, scores)).status_code == 422
    assert client.post(link + "/answers", content=b"{").status_code == 422
    assert client.post(link + "/answers", content=b" " * 300_000).status_code == 413
    for path in (
        f"{item['id']}/4",
        f"{item['id']}/-1",
        "..%2F..%2Fstudy.sqlite/0",
        "../../links.csv",
    ):
        assert client.get(f"{link}/images/{path}").status_code in (403, 404)
    for path in ("/scripts/..%2Fschema.sql", "/study.sqlite", "/docs"):
        assert client.get(path).status_code == 404
    assert exported(study).empty
    assert len(queried(study, "SELECT * FROM audit WHERE event = 'unreadable answer'")) == 9


def test_a_retry_is_harmless_and_a_stale_tab_is_told(study, client, ada):
    link, item = ada
    first, stale = answer(item, [1, None, None]), answer(item, [4, 4, 4])
    second = answer(item, [1, 0, "cannot-assess"], first["id"], comment="=1+1\r@x")
    assert [client.post(link + "/answers", json=a).status_code for a in (first, second, first)] == [
        200
    ] * 3
    refused = client.post(link + "/answers", json=stale)
    assert (refused.status_code, refused.json()["current"]["id"]) == (409, second["id"])
    table = exported(study)
    assert table.rating.fillna(-1).tolist() == [1, 0, -1]
    assert table.cannot_assess.tolist() == [0, 0, 1]
    assert (table.rater[0], table.comment[0]) == ("'=Ada()", "'=1+1\r@x")
    assert command("rate", "audit", study, "--out", study / "audit.csv") == 0
    changes = pd.read_csv(study / "audit.csv").query("event == 'answer'").detail.map(json.loads)
    assert [change["id"] for change in changes] == [first["id"], second["id"]]
    with (
        closing(sqlite3.connect(study / "study.sqlite")) as sql,
        pytest.raises(sqlite3.IntegrityError),
    ):
        sql.execute("DELETE FROM audit")


def test_revoking_renewing_and_locking_work_while_serving(study, client, ada, capsys):
    link, item = ada
    client.post(link + "/answers", json=answer(item, [3, 3, 3]))
    assert command("rate", "links", study, "--revoke", "=ada()") == 0
    assert client.get(link).status_code == 403 and len(links(study)) == 1
    assert command("rate", "links", study, "--renew", "=Ada()") == 0
    items = items_on(client.get(links(study)[0]).text)
    assert items[0]["answer"]["scores"] == [3, 3, 3] and client.get(link).status_code == 403
    for options, status in (([], 409), (["--undo"], 200)):
        command("rate", "lock", study, *options)
        sent = client.post(links(study)[0] + "/answers", json=answer(items[1], [0, 0, 0]))
        assert sent.status_code == status
    capsys.readouterr()
    assert command("rate", "status", study) == 0
    printed = capsys.readouterr().out
    assert "2 / 4" in printed and "0 / 4" in printed and "trast" not in printed


def test_an_export_overwrites_no_other_file(study, capsys):
    assert command("rate", "export", study, "--out", study / "links.csv") == 2
    assert len(links(study)) == 2


@pytest.mark.parametrize(
    ("phase", "scores"),
    [
        ("screen", lambda n: [n % 5]),
        ("compare", lambda n: [n % 5, 1, 2]),
        ("decide", lambda n: [n % 2, 1 + n % 5]),
    ],
    ids=["screen", "compare", "decide"],
)
def test_a_killed_server_loses_no_acknowledged_answer(tmp_path, phase, scores):
    options = ["--positive", "CNV"] * (phase == "decide")
    study = create(tmp_path, phase, "--cases", 12, *options, raters=list("abcdef"))
    acknowledged, enough = [], threading.Event()

    def rate(link):
        with httpx.Client(trust_env=False) as client:
            try:
                for number, item in enumerate(items_on(client.get(link).text)):
                    given = answer(item, scores(number))
                    client.post(link + "/answers", json=given).raise_for_status()
                    acknowledged.append(given)
                    if len(acknowledged) > 40:
                        enough.set()
            except httpx.TransportError:
                return

    with serving(study) as (server, _), ThreadPoolExecutor(6) as raters:
        running = [raters.submit(rate, link) for link in links(study)]
        assert enough.wait(60)
        server.kill()
    assert [future.result() for future in running] == [None] * 6
    with Database(study) as database:
        assert [database.item(a["item"]).answer.scores for a in acknowledged] == [
            a["scores"] for a in acknowledged
        ]


def test_a_network_needs_tls(study, capsys, monkeypatch):
    monkeypatch.delattr("foveal.rating.server.serve")
    monkeypatch.setattr("foveal.rating.server.is_loopback", lambda _: False)
    assert command("rate", "serve", study) == 2
    assert "--certfile" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl to make a certificate")
def test_serving_over_tls(study, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    with serving(study, "--certfile", certificate, "--keyfile", key) as (_, address):
        assert command("rate", "links", study, "--base-url", address) == 0
        trusted = ssl.create_default_context(cafile=certificate)
        page = httpx.get(links(study)[0], verify=trusted, trust_env=False, timeout=30)
    assert address.startswith("https://") and len(items_on(page.text)) == 4


def test_the_audit_log_joins_the_export(study, client, ada):
    link, item = ada
    client.post(link + "/answers", json=answer(item, [1, 2, 3]))
    log = study / "audit.csv"
    assert command("rate", "audit", study, "--out", log) == 0
    joined = exported(study).merge(pd.read_csv(log), on=["rater", "order", "case"])
    assert joined.rating.tolist() == [1, 2, 3]
    assert set(joined.method_y) == {",".join(joined.method_x)}
