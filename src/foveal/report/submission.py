"""The main tables as Word and LaTeX, the methods as Word and plain text, and BibTeX."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from foveal.report import latex
from foveal.report.references import bibtex, cited_in, reference
from foveal.report.terms import definitions
from foveal.report.view import Cell, View
from foveal.report.word import WordFile
from foveal.report.wording import p_value, with_interval

#: Tables for a journal, each after its caption.
Captioned = Iterator[tuple[str, pd.DataFrame]]
_ABBREVIATIONS = ("auroc", "auprc", "ppv", "npv", "road")
#: The columns whose cells are verdicts, which the footnotes define.
_VERDICTS = "Verdict", "Advice", "Anatomy"


def write_submission(
    folder: Path,
    paragraphs: list[str],
    tables: Iterable[View | tuple[str, pd.DataFrame]],
    *,
    synthetic: bool,
) -> None:
    worded = [
        _on_paper(one, synthetic=synthetic)
        if isinstance(one, View)
        else (one[0] + " Synthetic data." * synthetic, _rows(one[1]), _notes(one[1]))
        for one in tables
        if not isinstance(one, View) or (one.in_paper and one.rows)
    ]
    cited = cited_in(" ".join([*paragraphs, *(note for *_, notes in worded for note in notes)]))
    references, word = [reference(name) for name in cited], WordFile()
    word.section("Methods", paragraphs)
    word.section("References", references)
    for number, (caption, rows, notes) in enumerate(worded, start=1):
        word.table(f"Table {number}. {caption}", rows, " ".join(notes))
    word.save(folder / "tables.docx")
    texts = {
        "methods.txt": "\n\n".join([*paragraphs, "References", *references]) + "\n",
        "references.bib": "\n".join(map(bibtex, cited)),
        "tables.tex": latex.joined([part for table in worded for part in latex.floats(*table)]),
        "document.tex": latex.DOCUMENT,
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")


def _on_paper(view: View, *, synthetic: bool) -> tuple[str, list[list[str]], list[str]]:
    """Return its caption, its rows of plain text after the header, and its notes."""
    caption = f"{view.title}. {view.remark}".strip()
    if synthetic:
        caption += " Synthetic data."
    header = [
        Cell(f"{column.group}: {column.heading}" if column.group else column.heading, column.hint)
        for column in view.shown_columns
    ]
    rows = [[" ".join(str(cell).split()) for cell in row] for row in [header, *view.rows]]
    notes = [view.footnote, *(f"{term}: {meaning}" for term, meaning in view.terms)]
    return caption, rows, list(filter(None, notes))


def noted(table: pd.DataFrame, note: str) -> pd.DataFrame:
    """The table with a footnote beyond the definitions of its headings."""
    table.attrs["note"] = note
    return table


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(str(c).split()) for c in row] for row in [table.columns, *table.to_numpy()]]


def _notes(table: pd.DataFrame) -> list[str]:
    verdicts = (cell.partition(" ")[0] for name in _VERDICTS for cell in table.get(name, ()))
    defined = definitions(map(str, table.columns), verdicts)
    return [
        *filter(None, [table.attrs.get("note")]),
        *(f"{t}: {meaning}" for t, meaning in defined),
    ]


def tests_table(columns: dict[str, pd.Series], rows: pd.DataFrame) -> pd.DataFrame:
    """These columns, and then each row's difference and its corrected p."""
    p = rows.p_holm.fillna(rows.p).map(p_value)
    return pd.DataFrame(columns | {"Difference (95%)": _intervals(rows, "difference"), "p": p})


def _intervals(rows: pd.DataFrame, column: str) -> list[str]:
    return [
        with_interval(*cells, 3) for cells in zip(rows[column], rows.low, rows.high, strict=True)
    ]


def _heading(name: str) -> str:
    short = name in _ABBREVIATIONS
    return name.upper() if short else name[:1].upper() + name[1:].replace("_", " ")


def values_table(rows: pd.DataFrame, down: str, across: str) -> pd.DataFrame:
    """Each row's value and interval, laid out by two of its columns."""
    wide = rows.assign(text=_intervals(rows, "value")).pivot(
        index=down, columns=across, values="text"
    )
    wide = wide.loc[rows[down].unique(), rows[across].unique()].fillna("")
    return wide.reset_index().rename(columns=_heading)
