"""A made-up surname in names, ids and headers reaches no rater."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from builders import command
from fastapi.testclient import TestClient
from medical_files import write_dicom
from PIL import Image
from reader_studies import answer, items_on, links

from foveal.rating.database import Database
from foveal.rating.server import make_app

SURNAME = "Quillfeather"
CROSSED = "--design", "crossed", "--washout-days", 1


def write_source(folder):
    """DICOM files, and JPEG files with the name in their EXIF data and comment."""
    rows, rng = [], np.random.default_rng(0)
    for number in range(4):
        pixels, name = rng.integers(0, 255, (48, 64), np.uint8), f"{SURNAME}-{number}"
        file = folder / name / f"{name}.{'dcm' if number % 2 else 'jpg'}"
        write_dicom(file, pixels, PatientName=SURNAME, PatientID=name, ImageComments=SURNAME)
        if file.suffix == ".jpg":
            (exif := Image.Exif())[0x010E] = SURNAME
            Image.fromarray(pixels).save(file, exif=exif, comment=SURNAME)
        row = {"image": file, "patient": name, "label": "ab"[number % 2], "predicted": "a"}
        for method in "one", "two":
            row[f"map_{method}"] = file.with_name(f"{name}-{method}.npy")
            np.save(row[f"map_{method}"], rng.random((4, 4)))
        rows.append(row)
    pd.DataFrame(rows).to_csv(folder / f"{SURNAME}.csv", index=False)
    return folder / f"{SURNAME}.csv"


@pytest.mark.parametrize(
    ("options", "scores"),
    [(["screen"], [1]), (["compare"], [1, 2]), (["decide", "--positive", "a", *CROSSED], [0, 3])],
    ids=["screen", "compare", "decide"],
)
def test_the_surname_is_in_nothing_that_a_browser_gets(tmp_path, options, scores):
    (raters := tmp_path / "raters.csv").write_text("rater\nAda")
    source, study = write_source(tmp_path / SURNAME), tmp_path / f"{SURNAME}-study"
    line = "--phase", *options, "--cases", 4, "--raters", raters, "--out", study
    assert command("rate", "create", source, *line) == 0
    assert command("rate", "offline", study) == 0
    with Database(study) as database:
        client, (link,) = TestClient(make_app(database)), links(study)
        replies = [client.get(link)]
        for item in items_on(replies[0].text):
            for panel in range(item["panels"] + 1):
                address = f"{link}/images/{item['id']}/{panel}"
                replies += [client.get(address + query) for query in ("", "?detail=1")]
            replies.append(client.post(f"{link}/answers", json=answer(item, scores)))
        replies.append(client.get(f"{link}/changes?since=0"))
    assert all(reply.is_success for reply in replies)
    received = [f"{reply.url}{reply.headers}".encode() + reply.content for reply in replies]
    (offline,) = (study / "offline").iterdir()
    received += [offline.name.encode(), page := offline.read_bytes()]
    received += map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", page))
    assert not [one for one in received if SURNAME.lower().encode() in one.lower()]
