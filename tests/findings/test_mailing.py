"""A made-up surname in files, folders, ids and headers reaches nothing that is made for mailing."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from builders import command, disc, small_cnn
from mailed import files_with, mailed_files_with
from medical_files import write_dicom
from PIL import Image
from playwright.sync_api import expect

import foveal
from foveal.api.notebook import NotebookReporter
from foveal.errors import FovealError, counted
from foveal.evidence.design.tables import IMAGE_GROUPS, SPLITS
from foveal.evidence.stored import StoredStudy
from foveal.findings.mailing.identifying import Identifying
from foveal.findings.mailing.messages import Messages
from foveal.private import parts_of, private, with_names, without_names
from foveal.report.key import Key

NAME = "Quillfeather"
RELEASED = Path(__file__).parents[1] / "stored/v1.zip"
STUDY = f"""
bootstrap_draws = 100
device = "cpu"
datasets = [{{ source = "Dr {NAME}" }}]
models = [{{ checkpoint = "{NAME} models/{NAME}.safetensors" }}]
heatmaps = {{ methods = ["layer-cam"], controls = ["center"] }}
trust = {{ sample = 0 }}
"""


def write_clinic(folder):
    """It has a copy, files that cannot be used and a row without a file, to provoke warnings."""
    (folder / "images").mkdir(parents=True)
    (folder / "disc masks").mkdir()
    rng, rows, exif = np.random.default_rng(0), [], Image.Exif()
    exif[0x013B] = NAME  # the artist
    for number in range(10):
        spot, stem = disc(48, *rng.integers(12, 36, 2), 6), f"{NAME} {number}"
        pixels = (rng.integers(60, 100, (48, 48, 3)) + 150 * spot[..., None]).astype(np.uint8)
        if number < 2:
            file = folder / f"images/{stem}.dcm"
            write_dicom(file, pixels, "RGB", PatientName=NAME, PatientID=f"{NAME}-header")
        else:
            Image.fromarray(pixels).save(file := folder / f"images/{stem}.jpg", exif=exif)
        if number < 8:
            Image.fromarray(spot).save(folder / f"disc masks/{stem}.png")
        label = ("normal", "sick")[number % 2]
        rows.append(
            [file.name, label, f"{NAME}-{number}", f"{NAME}-{number % 2}", "FM"[number % 2]]
        )
    shutil.copy(file, folder / f"images/{NAME} copy.jpg")
    shutil.copy(file, folder / f"images/{NAME} unlisted.jpg")
    Image.fromarray(spot).save(folder / f"disc masks/{NAME} stray.png")
    (folder / f"images/{NAME}.heic").write_bytes(b"")
    rows += [[f"{NAME} copy.jpg", *rows[-1][1:]], [f"{NAME} lost.jpg", *rows[-1][1:]]]
    sheet = pd.DataFrame(rows, columns=["image", "label", "patient", "device", "sex"])
    sheet.to_csv(folder / f"labels_{NAME}.csv", index=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    shutil.unpack_archive(RELEASED, released := tmp_path_factory.mktemp("released"))
    home = tmp_path_factory.mktemp("home") / NAME
    write_clinic(home / f"Dr {NAME}")
    (models := home / f"{NAME} models").mkdir()
    (model,) = released.glob("results/models/tiny/fold-1/*.safetensors")
    shutil.copy(model, models / f"{NAME}.safetensors")
    (home / "study.toml").write_text(STUDY)
    assert command("run", home / "study.toml", "--out", home / "results") == 0
    assert command("report", home / "results") == 0
    return home / "results"


def test_the_surname_is_in_the_key_and_the_tables_and_nowhere_in_the_mail(results):
    assert mailed_files_with(NAME, results) == []
    assert mailed_files_with("labels_", results) == []
    assert mailed_files_with(results.parents[1].name, results) == []
    notes = pd.read_csv(results / "tables/notes.csv").note
    assert notes.str.contains(NAME).sum() >= 6 and notes.map(str.isascii).all()
    key = pd.read_csv(results / "report-key.csv")
    assert set(key.kind) == {"case", "dataset", "model", "group"}
    cases = key[key.kind == "case"].set_index("name")
    assert list(cases.number) == list(range(1, 12))
    assert all(Path(case.file).is_file() and case.file.endswith(n) for n, case in cases.iterrows())
    assert cases.patient[f"images/{NAME} 3.jpg"] == f"{NAME}-3"
    page = (results / "report.html").read_text()
    assert "model-1 on dataset-1" in page and "report-key.csv" in page and "sex: F" in page
    assert "have no disc mask: case 9, case 10, case 11." in page
    assert page.count('src="data:image/png') >= 2 and "Not for mailing" not in page


def test_a_notebook_and_the_whole_explorer_have_numbers_too(results, tmp_path):
    audit = foveal.open_results(results)
    assert NAME not in audit._repr_html_() + repr(audit)
    assert audit.maps(4).captions == audit.maps(f"{NAME} 3.jpg").captions
    assert audit.maps(4).captions[0].startswith("Case 4: label sick")
    with pytest.raises(FovealError, match=r"case 99\. Choose one"):
        audit.maps(99)
    assert NAME in foveal.open_results(results, show_names=True).maps(4).captions[0]
    assert command("explore", results, "--out", tmp_path / "cases") == 0
    assert files_with(NAME, tmp_path / "cases") == []


def test_a_case_is_found_by_its_number_and_the_typical_case_opens(results, visit):
    page = visit((results / "report.html").as_uri())
    page.get_by_label("Case number", exact=True).fill("case 1, 4")
    expect(page.locator("#case-list li")).to_have_count(2)
    page.get_by_text("Open a typical case").click()
    expect(page.locator("#case-name")).to_contain_text("Case ")


def test_names_are_shown_when_asked_for_and_a_rerun_hides_them_again(results, tmp_path):
    out = shutil.copytree(results, tmp_path / "results")
    assert command("report", out, "--show-names") == 0
    page = (out / "report.html").read_text()
    assert "Not for mailing" in page and f"{NAME} 3.jpg" in page and f"{NAME}.safetensors" in page
    found = mailed_files_with(NAME, out)
    assert {"tables.docx", "methods.txt"} < set(found) and any(n.endswith(".pdf") for n in found)
    assert command("run", results.parent / "study.toml", "--out", out) == 0
    assert mailed_files_with(NAME, out) == []
    assert (out / "report-key.csv").read_bytes() == (results / "report-key.csv").read_bytes()


def test_the_folder_of_a_release_is_rebuilt_without_its_names(tmp_path, without_figures):
    shutil.unpack_archive(RELEASED, tmp_path)
    out, run = tmp_path / "results", json.loads((tmp_path / "results/run.json").read_text())
    run["settings"]["models"][0]["weights"] = f"/home/{NAME}/start.pth"
    (out / "run.json").write_text(json.dumps(run))
    notes = [
        f"2 of 24 images have white borders: {NAME}.png, b.png. A setting blackens those.",
        f"3 rows of {NAME}.csv name no image: row 2, row 3, row 4.",
        f"1 image has no label in {NAME}.xlsx, and is left out: a.png.",
    ]
    pd.DataFrame({"about": "data", "note": notes}).to_csv(out / "tables/notes.csv", index=False)
    assert command("report", out) == 0
    assert mailed_files_with(NAME, out) == []
    page, key = (out / "report.html").read_text(), pd.read_csv(out / "report-key.csv")
    assert "2 of 24 images have white borders. The rest is in" in page
    assert len(key) and not any(name in page for name in [*key.name, *key.file])


def test_a_number_keeps_its_meaning_when_images_come_and_go(tmp_path):
    first = Key(tmp_path)
    assert [first.number("case", name, "clinic") for name in ("=b", "c")] == [1, 2]
    first.save()
    (second := Key(tmp_path)).number("case", "a", "clinic")
    second.save()
    third = Key(tmp_path)
    assert [third.number("case", name, "clinic") for name in ("a", "=b", "d")] == [3, 1, 4]
    assert third.stand_in("model", NAME, taken=["model-1"]) == "model-2"


def test_a_message_keeps_its_names_apart():
    (examples,) = counted(["a. b.png", "c.png"], f"images are not in {private('x.csv')}")
    message = f"{examples} Add them."
    assert with_names(message) == "2 images are not in x.csv: a. b.png, c.png. Add them."
    assert str(FovealError(message)) == with_names(message)
    assert without_names(parts_of(message)) == "2 images are not in [name]. Add them."


def test_a_known_name_is_replaced_without_a_mark_but_a_count_is_not():
    messages = Messages({"112": "case 1", "a": "case 2", f"{NAME}.png": "case 3"})
    said = messages.said([f"112 images lack a mask, as {NAME}.png and ", "112", " do."], {})
    assert said == "112 images lack a mask, as case 3 and case 1 do."


@pytest.mark.parametrize("show_names", [False, True])
def test_an_audit_and_its_messages_in_a_notebook_follow_the_option(
    results, tmp_path, monkeypatch, without_figures, show_names
):
    reporter = Mock()
    monkeypatch.setattr("IPython.display.display", lambda *_, **__: reporter)
    monkeypatch.setattr("foveal.api.audit.reporter_for_python", NotebookReporter)
    images = sorted(results.parent.glob(f"*/images/{NAME} [2-7].jpg"))
    audit = foveal.audit(
        small_cnn(2),
        images,
        ["normal", "sick"] * 2 + ["sick", None],
        classes=["normal", "sick"],
        size=32,
        mean=0,
        std=1,
        methods="grad-cam",
        settings={"bootstrap_draws": 100, "trust": {"sample": 0}},
        out=tmp_path / NAME,
        show_names=show_names,
    )
    for shown in (str(reporter.update.call_args), repr(audit), audit.report.read_text()):
        assert (NAME in shown) == show_names


@pytest.mark.parametrize(
    ("column", "values", "hidden"),
    [
        ("visit", ["1954-02-01", "1960-11-23"], 2),
        ("visit", ["1.2.1954", "3.4.1960"], 2),
        ("visit", ["1 Feb 1954", "3 Apr 1960"], 2),
        ("device", ["SN-448812", "SN-448813"], 2),
        ("mrn", ["1", "2"], 2),
        ("surname", ["Abara", "Voss"], 2),
        ("who", [NAME, "Voss"], 2),
        ("doctor", ["Abara"] * 11 + ["Voss"], 1),
        ("camera", ["Topcon OCT-2000", "Cirrus 5000"], 0),
        ("age", ["under 55.123456", "55.123456 and over"], 0),
        ("sex", ["F"] * 11 + ["M"], 0),
    ],
)
def test_subgroups_that_are_ids_or_dates_get_numbers(tmp_path, column, values, hidden):
    study = StoredStudy(tmp_path, {"datasets": []}, {})
    images = pd.DataFrame({"dataset": "data", "image": [f"{NAME}-{n}.png" for n in range(12)]})
    split = {"model": "m", "fold": "1", "part": "test"}
    study.add(SPLITS, images.assign(patient=images.image, label="sick"), **split)
    study.add(IMAGE_GROUPS, images.assign(column=column, group=np.resize(values, 12)))
    assert len(list(Identifying(study).groups())) == hidden


@pytest.mark.parametrize("name", [r"D:\Export\Quillfeather", "/srv/export/Quillfeather"])
def test_a_path_in_place_of_a_data_sets_name_is_hidden(name):
    study = SimpleNamespace(table=lambda _: pd.DataFrame({"label": ["sick"]}))
    identifying = Identifying(study)
    identifying._file_names = set()
    assert identifying.names_a_file(name) and not identifying.names_a_file("Northgate/Westfield")
