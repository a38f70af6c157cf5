"""Small synthetic reader studies, and a server for them on the loopback address."""

import io
import json
import re
import secrets
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
import uvicorn
from builders import command
from PIL import Image

from foveal.rating.database import Database
from foveal.rating.pictures import MAP_SIDE
from foveal.rating.raters import write_links
from foveal.rating.server import make_app

#: Each method lights up a column of its own, so a picture tells which one was really shown.
METHODS = ["grad-cam", "trast", "el-gwaa", "score-cam"]
MARKUP = "<img src=x onerror=\"document.title='run'\"></script>"


def write_source(
    folder, *, patients=12, labels=("CNV", "DME"), methods=METHODS, wrong=(), picture=None
):
    """The model is wrong on the patients `wrong`."""
    folder.mkdir(parents=True, exist_ok=True)
    for column, method in enumerate(methods):
        np.save(folder / f"{method}.npy", np.eye(len(methods))[[column] * 2])
    rows = []
    for patient in range(patients):
        for visit in range(2):
            name = f"secret-scan-{patient}-{visit}.png"
            (picture or Image.new("L", (96, 64), 20 + 4 * patient)).save(folder / name)
            label = labels[patient % len(labels)]
            said = labels[(patient + (patient in wrong)) % len(labels)]
            row = {"image": name, "label": label, "predicted": said, "patient": f"PID{patient}"}
            rows.append(row | {f"map_{method}": f"{method}.npy" for method in methods})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder


def create(root, phase, *options, raters=("Ada", "Ben"), name="study", **source):
    """Returns the study's folder. Small pictures are not enlarged as far as usual, to save time."""
    pd.DataFrame({"rater": raters, "group": "resident"}).to_csv(root / "raters.csv", index=False)
    arguments = "--phase", phase, "--raters", root / "raters.csv", "--out", root / name
    folder = write_source(root / "source", **source)
    with patch("foveal.rating.pictures.MAP_SIDE", MAP_SIDE if source.get("picture") else 192):
        assert command("rate", "create", folder, *arguments, *options) == 0
    return root / name


def links(study):
    return pd.read_csv(study / "links.csv").url.tolist()


def exported(study):
    assert command("rate", "export", study, "--out", study.parent / "ratings.csv") == 0
    return pd.read_csv(study.parent / "ratings.csv")


def queried(study, query, *values):
    """Rows of the study's database, read without Foveal."""
    with closing(sqlite3.connect(study / "study.sqlite")) as connection:
        return pd.read_sql(query, connection, params=values)


def method_in(picture):
    """The method that a JPEG or a screenshot shows."""
    red = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"))[..., 0]
    columns = [part.mean() for part in np.array_split(red, len(METHODS), axis=1)]
    return METHODS[np.argmax(columns)]


def items_on(page):
    return json.loads(re.search(r'id="session">(.*?)</script>', page)[1])["items"]


def answer(item, scores, previous=None, **more):
    """`item` is from a page or from the database."""
    name = item["id"] if isinstance(item, dict) else item.id
    whole = {"item": name, "id": secrets.token_hex(12), "previous": previous}
    return whole | {"scores": scores, "seconds": 1.5} | more


@contextmanager
def serving(study, *options, port=0):
    """Yields the process and its address."""
    arguments = ["rate", "serve", study, "--port", port, *options]
    line = [sys.executable, "-m", "foveal", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, re.search(r"Serving on (\S+)\. ", server.stdout.readline())[1]
        finally:
            server.kill()


@contextmanager
def served(study):
    """The same in a thread, which starts at once. Yields the raters' links."""
    with Database(study) as database, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        write_links(database, f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(uvicorn.Config(make_app(database), log_config=None))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield links(study)
        finally:
            server.should_exit = True
            thread.join()
