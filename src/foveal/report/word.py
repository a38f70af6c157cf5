"""A Word document in a journal's plain look."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from docx import Document
from docx.enum.section import WD_ORIENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from docx.table import Table, _Row

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f]")  # Word refuses these
#: In centimeters. It leaves room for the wider font that stands in where Times is missing.
_LETTER = 0.2


class WordFile:
    def __init__(self, *, is_upright: bool = False) -> None:
        self._document = Document()
        page = self._document.sections[0]
        page.orientation = WD_ORIENT.PORTRAIT if is_upright else WD_ORIENT.LANDSCAPE
        width, height = (21, 29.7) if is_upright else (29.7, 21)
        margin = 1.3 if is_upright else 2  # a model card must fit one page
        page.page_width, page.page_height = Cm(width), Cm(height)
        self._text_width = width - 2 * margin
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(margin)
        self._document.styles["Normal"].font.name = "Times New Roman"
        for style in ("Caption", "Heading 1"):
            self._document.styles[style].font.color.rgb = RGBColor(0, 0, 0)

    def section(self, title: str, paragraphs: list[str], *, on_new_page: bool = False) -> None:
        heading = self._document.add_heading(_UNPRINTABLE.sub(" ", title), 1)
        heading.paragraph_format.page_break_before = on_new_page
        for text in paragraphs:
            self._document.add_paragraph(_UNPRINTABLE.sub(" ", text))

    def table(self, caption: str, rows: list[list[str]], notes: str) -> None:
        """Add a table with three rules and a repeating header. It breaks only if it is too long."""
        title = self._document.add_paragraph(_UNPRINTABLE.sub(" ", caption), "Caption")
        title.paragraph_format.keep_with_next, title.paragraph_format.space_before = True, Pt(18)
        grid = self._grid(rows, column_widths(rows, self._text_width))
        for cell in (cell for row in grid.rows[:-1] for cell in row.cells):
            cell.paragraphs[0].paragraph_format.keep_with_next = True
        self._document.add_paragraph().add_run(_UNPRINTABLE.sub(" ", notes)).font.size = Pt(8)

    def table_of_words(self, rows: Sequence[Sequence[str]], shares: list[float]) -> None:
        """Add a table as wide as the page, with a rule under each row. It breaks between rows."""
        grid = self._grid(rows, [share * self._text_width for share in shares])
        for row in grid.rows[1:-1]:
            _rule(row, "bottom", eighths=2)

    def _grid(self, rows: Sequence[Sequence[str]], widths: list[float]) -> Table:
        grid = self._document.add_table(0, len(widths))
        grid.autofit = False
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = Cm(width)
        for number, texts in enumerate(rows):
            row = grid.add_row()
            row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
            for cell, text in zip(row.cells, texts, strict=True):
                look = cell.paragraphs[0].paragraph_format
                look.space_before = look.space_after = Pt(1)
                look.line_spacing = 1
                run = cell.paragraphs[0].add_run(_UNPRINTABLE.sub(" ", text))
                run.font.size, run.bold = Pt(9), number == 0
        grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        _rule(grid.rows[0], "top", "bottom")
        _rule(grid.rows[-1], "bottom")
        return grid

    def save(self, path: Path) -> None:
        self._document.save(str(path))


def column_widths(rows: list[list[str]], most: float, letter: float = _LETTER) -> list[float]:
    """Return centimeters, by each column's longest cell. Where room is short, words stay whole."""
    columns = list(zip(*rows, strict=True))
    cells = np.array([_room([*heading.split(), *body]) for heading, *body in columns])
    words = np.array([_room(" ".join(column).split()) for column in columns])
    spare = (most / letter - words.sum()) / max(1, (cells - words).sum())
    lengths = words + np.clip(spare, 0, 1) * (cells - words)
    return list(lengths * min(letter, most / lengths.sum()))


def _room(texts: Iterable[str]) -> int:
    # A letter beyond Latin is about twice as wide.
    return 3 + min(30, max((len(t) + sum(c > "\u2e7f" for c in t) for t in texts), default=0))


def _rule(row: _Row, *sides: str, eighths: int = 6) -> None:
    for cell in row.cells:
        borders = OxmlElement("w:tcBorders")
        borders.extend(
            OxmlElement(f"w:{s}", {qn("w:val"): "single", qn("w:sz"): str(eighths)}) for s in sides
        )
        cell._tc.get_or_add_tcPr().append(borders)
