"""Every row of a user's table is read, or the refusal names it. All tables are synthetic."""

import csv
import io
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from foveal import FovealError
from foveal.data.tables import grids, read_table
from foveal.ingest.sources import list_source, read_source
from foveal.private import with_names
from foveal.rating.analysis.long_table import read_ratings
from foveal.rating.raters import read_raters
from foveal.rating.surveys.survey import read_survey

HEADER = ["rater", "comment", "group", "note"]
TEXT = st.text("ab é1,;|\t\"'\n", max_size=12).map(str.strip)
DIALECT = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
ENCODING = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def cells(path):
    return [list(row.cells.values()) for row in read_table(path, required=["rater", "group"])]


def workbook(path, hidden=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.create_sheet("Empty")
    book.save(path)
    return path


@settings(max_examples=100)
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), max_size=6), DIALECT, ENCODING, st.booleans())
def test_a_table_reads_back_whole_or_is_refused_with_the_row(file, texts, dialect, encoding, title):
    rows = [[f"r{n}", *own] for n, own in enumerate(texts)]
    above = [["My study"], []] * title
    csv.writer(text := io.StringIO(), **dialect).writerows([*above, HEADER, *rows, []])
    file.write_bytes(text.getvalue().encode(encoding))
    try:
        assert cells(file) == rows
    except FovealError as error:  # only where a line of a cell could be a row
        number = int(str(error).partition(", row ")[2].split()[0].rstrip(":"))
        lines = [line for cell in rows[number - len(above) - 2] for line in cell.split("\n")[1:]]
        assert any(dialect["delimiter"] in line for line in lines)


@settings(max_examples=100)
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 5), st.integers(0, 3)),
        st.sampled_from(['"open', 'shut"', '"', '"both" ', '"a" b']),
        max_size=3,
    ),
    st.sampled_from([",", ";", "\t", ", "]),
)
def test_stray_quotes_lose_no_row(file, strays, separator):
    rows = [[strays.get((r, c), f"r{r}") for c in range(4)] for r in range(6)]
    file.write_text("".join(separator.join(row) + "\n" for row in [HEADER, *rows]))
    try:
        assert len(cells(file)) == 6
    except FovealError as error:
        assert any(re.search(rf"(row|line) {row + 2}\b", str(error)) for row, _ in strays)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rater,group\n"a\nb",x\nc,"y\nd,z\n', r"row 3 \(line 4 of the file\).*quote"),
        ('rater,group\na,"\nb,"\nc,x\n', "row 2: one cell contains the next"),
        ('rater,group\na,x\n"b,x\n', "row 3: one cell contains the rest"),
        ('rater,group\na,"x\n' + "b,y\n" * 40_000, "row 2: a cell has over.*quote"),
        ("Ann,retina\nrater,group\nSam,retina\n", "row 1 looks like a row of the table"),
        ("R1,a,b\nrater,group,note\nR2,c\n", "row 1 looks like a row of the table"),
    ],
    ids=range(6),
)
def test_rows_that_would_vanish_are_named(file, text, message):
    file.write_text(text)
    with pytest.raises(FovealError, match=message):
        cells(file)


def test_a_comment_of_several_lines_a_title_and_a_repeated_header_are_no_fault(file):
    first = 'Group:,x\nrater,group,note\na,x,"one\ntwo, three, four" \n'
    file.write_text(first + "\ufeffrater,group,note\nb,x,\n---\n", "utf-8")
    assert cells(file) == [["a", "x", "one\ntwo, three, four"], ["b", "x", ""]]


RATINGS = [["rater", "case", "method", "rating"], ["a", "c", "m", 1], ["b", "c", "m", 2]]
LABELS = [["image", "label"], ["a.png", "sick"], ["b.png", "well"]]
READERS = {
    "manifest": (LABELS, lambda path: read_source(path, dataset="d")),
    "sheet": (LABELS, lambda path: read_source(path.parent, dataset="d")),
    "raters": (RATINGS, read_raters),
    "ratings": (RATINGS, lambda path: read_ratings(path, (0, 4))),
    "survey": (RATINGS, lambda path: read_survey(path).submissions),
}


@pytest.fixture
def images(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.png").touch()
    return tmp_path


@pytest.mark.parametrize("reader", READERS)
def test_no_reader_passes_over_a_sheet_or_a_quote(images, reader):
    (header, one, two), read = READERS[reader]
    path = images / "table.xlsx"
    for hidden in [(), ["Athens"], ["Leeds"]]:
        with pytest.raises(FovealError, match=r"(?=.*'Athens')(?=.*'Leeds').*two sheets"):
            read(workbook(path, hidden, Athens=[header, one], Leeds=[header, two]))
    with pytest.raises(FovealError, match="hidden sheet 'Old'"):
        read(workbook(path, ["Old"], Old=[header, one, two]))
    sheets = {"Old": [header, one], "Notes": [["Read me"]], "All": [header, one, two]}
    assert len(read(workbook(path, ["Old"], **sheets))) == 2
    path.unlink()
    lines = [",".join(map(str, row)) for row in (header, one, two)]
    (path := images / "table.csv").write_text('{}\n{}\n"{}\nmore,rows\n'.format(*lines))
    with pytest.raises(FovealError, match=r"row 3.*quote"):
        read(path)


@pytest.mark.parametrize("header", [[["rater", "case", "method", "score"]], []])
def test_a_second_sheet_with_another_header_or_none_is_noticed(tmp_path, header):
    means = [["rater", "mean", "lowest", "highest"], ["a", 1, 1, 1]]
    assert len(read_ratings(workbook(tmp_path / "r.xlsx", A=RATINGS, B=means), (0, 4))) == 2
    other = [*header, RATINGS[2]]
    with pytest.raises(FovealError, match="two sheets"):
        read_ratings(workbook(tmp_path / "r.xlsx", A=RATINGS[:2], B=other), (0, 4))


def test_rows_that_go_on_in_another_sheet_may_leave_the_last_column_empty(tmp_path):
    path = workbook(tmp_path / "r.xlsx", A=[[*RATINGS[0], "comment"], RATINGS[1]], B=RATINGS[2:])
    with pytest.raises(FovealError, match="two sheets"):
        read_ratings(path, (0, 4))


def test_a_workbook_that_understates_its_size_is_read_whole(tmp_path):
    honest = zipfile.ZipFile(workbook(tmp_path / "a.xlsx", A=RATINGS))
    assert b'ref="A1:D3"' in honest.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed:
        for name in honest.namelist():
            changed.writestr(name, honest.read(name).replace(b'ref="A1:D3"', b'ref="A1:D2"'))
    assert read_ratings(tmp_path / "b.xlsx", (0, 4)).rating.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\nb.png,DR, severe\n", "row 2: more cells"),
        ('image,label\nb.png,well\nx,"y\nz,z\n', "row 3: one cell"),
    ],
)
def test_a_broken_label_sheet_beside_a_sound_one_is_a_problem(images, text, message):
    (images / "train.csv").write_text("image,label\na.png,sick\n")
    (images / "test.csv").write_text(text)
    assert f"test.csv, {message}" in list_source(images, dataset="d").problems[0]


def test_a_label_with_decimals_is_held_against_its_class_folder(tmp_path):
    for name in ("0/a.png", "1/b.png", "1/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "x.csv").write_text("image,label\na,0.0\nb,1.0\nc,0.0\n")
    assert "row 4: the label is '0.0'" in list_source(tmp_path, dataset="d").problems[0]


@pytest.mark.parametrize("name", ["Total", "TOTAL:", "Grand Total", "Mean", "Average (n = 2)"])
@pytest.mark.parametrize(
    ("reader", "row"),
    [("raters", "{}"), ("ratings", "{},c,m,3"), ("ratings", "a,{},m,3"), ("survey", "{},,,3")],
)
def test_a_row_of_totals_is_no_rater_and_no_case(file, name, reader, row):
    file.write_text("rater,case,method,rating\na,c,m,1\n" + row.format(name))
    with pytest.raises(FovealError, match=r"row 3: .* totals or means"):
        READERS[reader][1](file)


@pytest.mark.parametrize("row", ["#REF!,c,m,1", "a,NaN,m,1", "a,c,#N/A,1"])
def test_the_mark_of_a_gap_is_no_name(file, row):
    file.write_text(f"rater,case,method,rating\nNA,c,m,1\n{row}")
    with pytest.raises(FovealError, match=r"^[^\n]*row 3: .* Fill it in"):
        read_ratings(file, (0, 4))


def test_names_in_two_forms_are_one(file):
    rows = [
        "Zoé,1,Grad-CAM,1",
        "Zoe\u0301,2,grad\u2013cam,2",
        "ZOÉ\u200b,1.0,x y,3",
        "b,01,x\xa0 y,4",
    ]
    file.write_text("\n".join(["rater,case,method,rating", *rows]), "utf-8")
    table = read_ratings(file, (0, 4))
    assert table.case.tolist() == ["1", "2", "1", "01"]
    assert (table.rater.nunique(), table.method.nunique()) == (2, 2)
    with pytest.raises(FovealError, match=r"row 3: .* is also in row 2"):
        read_raters(file)


@pytest.mark.parametrize(("limit", "most"), [("ROWS", 3), ("CELLS", 8), ("BYTES", 27)])
def test_a_table_may_reach_each_limit_but_not_pass_it(file, monkeypatch, limit, most):
    monkeypatch.setattr(grids, f"MAX_{limit}", most)
    file.write_bytes(b"rater,group\n" + b"a,x\n" * 3)
    assert len(cells(file)) == 3
    file.write_bytes(b"rater,group\n" + b"a,x\n" * 4)
    with pytest.raises(FovealError, match="which is the limit"):
        cells(file)


def one_sheet(path, rows, merged=(), change=(b"", b"")):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as plain, zipfile.ZipFile(path, "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, re.sub(*change, plain.read(name)))
    return path


@pytest.mark.parametrize("name", ["manifest.xlsx", "labels.xlsx"])
def test_a_merged_cell_holds_for_all_its_rows(images, name):
    (images / "c.png").touch()
    rows = [["Study"], ["patient", "image", "label"], ["P1", "a.png", "sick"], [None, "b.png"]]
    rows += [[], [None, "c.png", "well"]]
    one_sheet(images / name, rows, ["A1:C1", "A3:A5", "C3:C4"])
    found = [(r.patient, r.label) for r in read_source(images, dataset="d")]
    assert found == [("P1", "sick"), ("P1", "sick"), ("", "well")]


def test_a_merged_heading_is_no_rater(tmp_path):
    rows = [["rater", "years"], [None, "in clinic"], ["Ann", 3]]
    path = one_sheet(tmp_path / "r.xlsx", rows, ["A1:A2"])
    assert [row.cells["rater"] for row in read_table(path, required=["rater"])] == ["", "Ann"]


NO_VALUE = rb"<v ?/>|<v></v>"


@pytest.mark.parametrize("stored", [b"", b"<v/>", b"<v>0</v>"])  # XlsxWriter stores the last
@pytest.mark.parametrize("name", ["manifest.xlsx", "labels.xlsx"])
def test_a_formula_without_its_value_is_refused_where_it_is_read(images, name, stored):
    rows = [["image", "label", "patient"], ["a.png", "sick", "a"], ["b.png", "well", "=A3"]]
    one_sheet(images / name, rows, change=(NO_VALUE, stored))
    with pytest.raises(FovealError, match="row 3: 'patient' is a formula that was saved without"):
        read_source(images, dataset="d")
    rows[0][2] = "link"
    one_sheet(images / name, rows, change=(NO_VALUE, stored))
    assert len(read_source(images, dataset="d")) == 2


@pytest.mark.parametrize(("kind", "value"), [("n", "7"), ("str", "x"), ("str", "")])
def test_a_formula_gives_its_stored_value(tmp_path, kind, value):
    change = rb"><f>A1</f>(%b)" % NO_VALUE, f' t="{kind}"><f>A1</f><v>{value}</v>'.encode()
    path = one_sheet(tmp_path / "r.xlsx", [["rater", "group"], ["a", "=A1"]], change=change)
    assert cells(path) == [["a", value]]


def test_a_patient_id_too_long_for_a_workbooks_numbers_is_refused(images):
    rows = [["image", "label", "patient"], ["a.png", "sick", 1.1010119900307e17]]
    one_sheet(images / "manifest.xlsx", rows)
    with pytest.raises(FovealError, match=r"row 2: .* rounded a long id"):
        read_source(images, dataset="d")


def test_a_workbook_is_read_under_any_name_and_is_named_beside_its_csv(images):
    one_sheet(images / "manifest.xlsx", LABELS)
    one_sheet(images / "manifest.csv", LABELS[:2])
    listing = list_source(images, dataset="d")
    assert len(listing.records) == 1 and "manifest.xlsx is not" in with_names(listing.notes[0])
    listing = list_source(images / "manifest.xlsx", dataset="d")
    assert len(listing.records) == 2 and not listing.notes
