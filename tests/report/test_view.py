"""One view, drawn in three ways."""

import math
from dataclasses import replace

import pandas as pd
from bs4 import BeautifulSoup
from docx import Document

from foveal.report.html import PageTables
from foveal.report.submission import write_submission
from foveal.report.view import (
    View,
    corrected_p,
    counts,
    decimals,
    estimates,
    methods,
    percents,
    pivoted,
    under,
    verdicts,
)

NAME = r"<b>&50%\x"
ROWS = pd.DataFrame(
    {
        "method": [NAME, "center"],
        "kind": ["method", "control"],
        "value": [0.8126, -0.25],
        "low": [0.7, math.nan],
        "high": [0.9, math.nan],
        "p": [0.001, 0.3],
        "p_holm": [0.002, math.nan],
    }
)
VIEW = View(
    f"Of {NAME}",
    [
        methods(ROWS),
        *under(NAME, decimals("AUROC", ROWS.value, ROWS.low, ROWS.high), corrected_p("p", ROWS)),
        percents("Accuracy", ROWS.low, digits=0).with_hint(NAME),
        counts("Images", [1234567, 2.5]),
        verdicts("Verdict", ["location-only", "undetermined"], {"location-only": "mixed"}),
    ],
    remark=NAME,
    note=f"See {NAME}.",
    row_notes=["", "Too few."],
)
CELLS = [
    [NAME, "0.813 (0.700 to 0.900)", "0.002", "70%", "1234567", "location-only", ""],
    ["center (control)", "−0.250", "0.300", "–", "2.5", "undetermined", "[1]"],
]


def drawn(*views):
    return BeautifulSoup(PageTables()(views), "html.parser")


def test_the_page_word_and_latex_hold_the_same_cells_and_notes_as_text(tmp_path):
    page = drawn(VIEW)
    for small in page.select("small"):
        small.string = f" ({small.text})"
    assert [[c.text for c in row.select("th, td")] for row in page.select("tbody tr")] == CELLS
    assert [one.text for one in page.select("b")] == [f"{VIEW.title}."]
    assert page.select_one(".span")["colspan"] == "2" and page.select(".verdict.mixed")
    assert page.select_one("tr.control th[scope=row]").text == "center (control)"

    write_submission(tmp_path, [], [VIEW.about("tiny")], synthetic=True)
    word = Document(tmp_path / "tables.docx")
    header, *rows = ([cell.text for cell in row.cells] for row in word.tables[0].rows)
    assert rows == CELLS and header[1:4] == [f"{NAME}: AUROC", f"{NAME}: p", f"Accuracy ({NAME})"]
    caption, notes = (part.text for part in word.paragraphs[-2:])
    assert caption == f"Table 1. Of {NAME}, for tiny. {NAME} Synthetic data."
    for text in (notes, page.text):
        assert f"[1] Too few. See {NAME}." in text
        assert "Area under the ROC curve" in text and "The map lies where" in text

    latex = (tmp_path / "tables.tex").read_text()
    assert r"\textless{}b\textgreater{}\&50\%\textbackslash{}x & 0.813 (0.700 to 0.900)" in latex
    assert NAME not in latex


def test_views_without_rows_or_only_for_the_page_stay_out_of_the_paper(tmp_path):
    empty = View("Nothing", [methods(ROWS[:0])])
    write_submission(tmp_path, [], [empty, replace(VIEW, in_paper=False)], synthetic=False)
    assert not Document(tmp_path / "tables.docx").tables and not drawn(empty).text


def test_the_page_defines_terms_once_but_never_only_inside_a_fold():
    page = drawn(replace(VIEW, folded=True), VIEW, VIEW)
    assert [one.parent.name for one in page.select(".terms:not([hidden])")] == [
        "details",
        "[document]",
    ]


def test_the_page_says_how_many_rows_it_leaves_out():
    page = drawn(View("Long", [counts("Images", range(250))]))
    assert len(page.select("tbody tr")) == 200 and "The first 200 of 250 rows" in page.text


def test_a_pivot_keeps_each_value_in_its_row_where_others_are_missing():
    rows = pd.DataFrame({"method": [*"baa"], "measure": [*"xxy"], "value": [1.0, 2.0, 3.0]})
    firsts, parts = pivoted(rows.assign(low=math.nan, high=math.nan), ["method"], "measure")
    cells = [[cell.text for cell in one.cells] for one in estimates(parts, {"x": "X", "y": "Y"})]
    assert list(firsts.method) == ["b", "a"] and cells == [["1.000", "2.000"], ["–", "3.000"]]
