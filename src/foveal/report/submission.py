"""The main tables as Word and LaTeX, the methods as Word and plain text, and BibTeX."""

from collections.abc import Iterable
from pathlib import Path

from foveal.report import latex
from foveal.report.references import bibtex, cited_in, reference
from foveal.report.view import Cell, View


def write_submission(
    folder: Path,
    paragraphs: list[str],
    views: Iterable[View],
    *,
    synthetic: bool,
) -> None:
    from foveal.report.word import WordFile

    worded = [_on_paper(view, synthetic=synthetic) for view in views if view.in_paper and view.rows]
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
