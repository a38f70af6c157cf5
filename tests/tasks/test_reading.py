"""Labels as people write them, for each kind."""

import pytest
from PIL import Image

from foveal.data.cohort import DatasetSettings
from foveal.errors import FovealError, raise_all
from foveal.ingest.gather import gather
from foveal.tasks.settings import TaskSettings


def read(folder, header, rows, leave_out=None, classes=(), **task):
    lines = [f"image;{header}", *(f"{i}.png;{row}" for i, row in enumerate(rows))]
    for i in range(len(rows)):
        Image.new("L", (4, 4), i).save(folder / f"{i}.png")
    (folder / "manifest.csv").write_text("\n".join(lines))
    settings = TaskSettings(**task)
    source = DatasetSettings(source=folder / "manifest.csv", name="d", leave_out=leave_out)
    cohort = gather([source], settings.task, settings.label, classes=classes)
    raise_all(cohort.problems)
    return cohort, list(cohort.images.label), " ".join(note for _, note in cohort.notes)


def test_numbers_are_never_silently_classes(tmp_path):
    rows = ["0", "2", "10", "1"]
    cohort, _, notes = read(tmp_path, "label", rows)
    assert cohort.task.kind == "classes"
    assert "--task ordinal" in notes
    assert not read(tmp_path, "label", rows, kind="classes")[2]
    grades = read(tmp_path, "label", ["8", "10", "9"], kind="ordinal")[0].task.grades
    assert grades == ("8", "9", "10")


def test_a_gap_among_grades_stops_until_the_scale_is_known(tmp_path):
    rows = ["0", "1", "2", "4"]
    with pytest.raises(FovealError, match=r"between the grades 2 and 4.*grades = \[0, 1, 2, 4\]"):
        read(tmp_path, "label", rows, kind="ordinal")
    for grades, places in (([0, 1, 2, 4], [0, 1, 2, 3]), ([0, 1, 2, 3, 4], [0, 1, 2, 4])):
        cohort, labels, _ = read(tmp_path, "label", rows, kind="ordinal", grades=grades)
        assert cohort.task.encode(labels).tolist() == places
    assert read(tmp_path, "label", rows, kind="ordinal", classes=list("01234"))[1] == rows


def test_ungradable_stops_until_it_is_left_out(tmp_path):
    rows = ["0", "Ungradable", "2.0", "1", "2"]
    with pytest.raises(FovealError, match=r"'Ungradable' is not a number.*leave_out"):
        read(tmp_path, "label", rows, kind="ordinal")
    _, labels, notes = read(tmp_path, "label", rows, ("ungradable",), kind="ordinal")
    assert labels == ["0", "2", "1", "2"]
    assert "1 images of 'ungradable' are left out" in notes


def test_grades_in_words_take_the_given_order(tmp_path):
    order = ["none", "mild", "severe"]
    cohort, labels, _ = read(tmp_path, "label", ["Severe", "NONE"], kind="ordinal", grades=order)
    assert cohort.task.encode(labels).tolist() == [2, 0]
    with pytest.raises(FovealError, match="'moderate' is not one of the grades"):
        read(tmp_path, "label", ["moderate"], kind="ordinal", grades=order)


def test_a_decimal_comma_is_a_decimal_point(tmp_path):
    rows = ["x;61,5", "x;−0,25", "x;70", "x;1,125", "x;"]
    cohort, labels, notes = read(tmp_path, "label;Age", rows, kind="regression", label="age")
    assert labels == ["61.5", "-0.25", "70", "1.125"]
    assert "1 image has no age, and is left out" in notes
    assert cohort.task.target_names == ("higher age", "lower age")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (["1,250", "980"], "could be 1.250 or 1250"),
        (["1,250", "3,5", "2.5"], "could be 1.250 or 1250"),
        (["61 years", "70"], "without a unit"),
        (["inf", "70"], "is not a number"),
        (["none", "70"], "leave_out"),
    ],
)
def test_an_unclear_number_is_refused(tmp_path, rows, said):
    with pytest.raises(FovealError, match=said):
        read(tmp_path, "label", rows, kind="regression")


@pytest.mark.parametrize("code", ["999", "-1", "-99"])
def test_a_code_among_values_stops_until_the_user_says_what_it_is(tmp_path, code):
    ages = list(map(str, range(50, 58)))
    with pytest.raises(FovealError, match=f"{code} lies far from all others.* as {code}.0001"):
        read(tmp_path, "label", [*ages, code], kind="regression")
    assert read(tmp_path, "label", [*ages, code], (code,), kind="regression")[1] == ages
    notes = read(tmp_path, "label", [*ages, f"{code}.0001"], kind="regression")[2]
    assert f"such as {code}.0001" in notes


@pytest.mark.parametrize("grades", [["-1", "0", "1", "2"], ["0", "1", "2", "9"]])
def test_a_code_among_grades_stops_until_the_user_says_what_it_is(tmp_path, grades):
    (code,) = set(grades) - set("012")
    with pytest.raises(FovealError, match=f"{code} may be a code for 'ungradable'"):
        read(tmp_path, "label", grades, kind="ordinal")
    assert read(tmp_path, "label", grades, (code,), kind="ordinal")[1] == list("012")
    assert read(tmp_path, "label", grades, kind="ordinal", grades=grades)[1] == grades


@pytest.mark.parametrize("missing", ["NA", "n/a", "NaN", "?", "-", "Unknown", "not available"])
@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["normal", "sick"], {}),
        (["0", "1", "2"], {"kind": "ordinal"}),
        (["None", "mild", "severe"], {"kind": "ordinal", "grades": ["None", "mild", "severe"]}),
        (["61", "70"], {"kind": "regression"}),
    ],
)
def test_a_missing_label_is_no_label(tmp_path, missing, labels, task):
    _, found, notes = read(tmp_path, "label", [missing, *labels, missing], **task)
    assert found == labels and f"2 images have '{missing}' for a label, and are left out" in notes


def test_what_looks_missing_can_be_a_class(tmp_path):
    assert read(tmp_path, "label", ["+", "-", "NA"])[1] == ["+", "-"]
    assert read(tmp_path, "label", ["None", "amd"])[1] == ["None", "amd"]
    assert read(tmp_path, "label", ["NA", "amd"], classes=["na", "amd"])[1] == ["NA", "amd"]


@pytest.mark.parametrize("rows", [["NA", "amd"], ["-", "amd", "cnv"]])
def test_a_label_that_may_be_missing_or_healthy_is_asked_about(tmp_path, rows):
    with pytest.raises(FovealError, match="could mean a missing label, or an eye without"):
        read(tmp_path, "label", rows)
    assert read(tmp_path, "label", rows, rows[:1])[1] == rows[1:]


def test_na_is_an_empty_cell_in_every_other_column(tmp_path):
    header = "label;patient;eye;split;frame;mask_disc;map_cam;valid_area"
    cohort, labels, _ = read(tmp_path, header, [";".join(["NA"] * 8)])
    (one,) = cohort.records
    assert labels == [""] and "has no labels" in cohort.unlabeled["d"]
    assert not any(
        [one.patient, one.eye, one.split, one.frame, one.masks, one.maps, one.valid_area]
    )


def test_na_is_no_finding(tmp_path):
    rows = ["amd|cnv", "NA", "none"]
    assert read(tmp_path, "label", rows, kind="multilabel")[1] == ["amd; cnv", "none"]
    with pytest.raises(FovealError, match="lists 'NA' among its findings"):
        read(tmp_path, "label", ["amd|NA", "cnv"], kind="multilabel")


@pytest.mark.parametrize(
    ("rows", "kind"), [(["0.3", "0.45", "0.7"], "regression"), (["a|b", "a", "b"], "multilabel")]
)
def test_labels_that_are_hardly_classes_need_a_task(tmp_path, rows, kind):
    with pytest.raises(FovealError, match=f"--task {kind}.*--task classes"):
        read(tmp_path, "label", rows)
    assert read(tmp_path, "label", rows, kind=kind)[0].task.kind == kind
    assert read(tmp_path, "label", rows, kind="classes")[1] == rows


def test_an_empty_finding_is_unknown_and_not_absent(tmp_path):
    rows = ["1;0", "0;", "Yes;1.0", "no;FALSE"]
    cohort, labels, notes = read(tmp_path, "label_amd;Label Macular hole", rows)
    assert labels == ["amd", "none; macular_hole?", "amd; macular_hole", "none"]
    assert "an empty cell for macular_hole (1)" in notes
    assert list(cohort.images.label_group) == ["amd", "none", "macular_hole", "none"]


@pytest.mark.parametrize(
    ("rows", "task", "said"),
    [
        (["1;0", ";1"], {}, "label_a has cells without a value, but no 0"),
        (["2;0", "0;1"], {}, "row 2: label_a is '2'"),
        (["1;0", "0;1"], {"kind": "classes"}, "as in --label a"),
        (["1;0", "0;1"], {"label": "c"}, "has no column 'c'"),
    ],
)
def test_unclear_findings_are_refused(tmp_path, rows, task, said):
    with pytest.raises(FovealError, match=said):
        read(tmp_path, "label_a;label_b", rows, **task)


def test_one_finding_can_be_the_label(tmp_path):
    cohort, labels, _ = read(tmp_path, "label_a;label_b", ["1;0", "0;1"], label="b")
    assert (cohort.task.kind, labels) == ("classes", ["negative", "b"])


def test_findings_can_be_listed_in_one_cell(tmp_path):
    rows = ["myopia|AMD", "Normal", "AMD", "amd, myopia"]
    cohort, labels, _ = read(tmp_path, "label", rows, kind="multilabel")
    assert cohort.task.findings == ("AMD", "myopia")
    assert labels == ["AMD; myopia", "none", "AMD", "AMD; myopia"]


def test_a_manifest_without_labels_names_its_other_columns(tmp_path):
    cohort, labels, _ = read(tmp_path, "diagnosis;patient", ["a;1", "b;2"])
    assert labels == ["", ""]
    assert "name it with --label: diagnosis." in cohort.unlabeled["d"]
