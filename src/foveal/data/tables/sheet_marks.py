"""What a workbook's sheet holds beside its values: merged cells, and formulas without a value.

openpyxl gives both as empty cells when it reads values row by row, so they are sought in the XML.
"""

import re
from dataclasses import dataclass, field
from typing import Any

_MERGED = re.compile(
    rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}):[A-Z]{1,3}(\d{1,7})["']"""
)
_FORMULA = re.compile(
    rb"<(?:\w+:)?c(\s[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?\s*"
    rb"(?:<(?:\w+:)?(v|is)>([^<]*))?"
)
_ADDRESS = re.compile(rb"""\sr=["']([A-Z]{1,3}\d{1,7})["']""")
_IS_TEXT = re.compile(rb"""\st=["'](str|inlineStr)["']""")
_NEVER_COMPUTED = re.compile(rb"""fullCalcOnLoad=["'](1|true)["']""")
#: A row's number as a spreadsheet shows it, and a column's place from 0.
Cell = tuple[int, int]


@dataclass(frozen=True)
class Marks:
    #: The first cell of each merged area, and the area's last row.
    merged: dict[Cell, int] = field(default_factory=dict)
    uncomputed: list[Cell] = field(default_factory=list)


def marks_of(sheet: Any, workbook_xml: bytes) -> Marks:
    with sheet._get_source() as source:
        xml = source.read()
    # XlsxWriter, and so pandas, stores 0 for every formula and asks for a computation on opening.
    no_value = (b"", b"0") if _NEVER_COMPUTED.search(workbook_xml) else (b"",)
    uncomputed = [
        _cell(address[1])
        for about, stored, value in map(re.Match.groups, _FORMULA.finditer(xml))
        if not (stored and _IS_TEXT.search(about))  # a text may be empty
        and (value or b"") in no_value
        and (address := _ADDRESS.search(about))
    ]
    return Marks({_cell(first): int(last) for first, last in _MERGED.findall(xml)}, uncomputed)


def _cell(address: bytes) -> Cell:
    from openpyxl.utils.cell import coordinate_to_tuple

    row, column = coordinate_to_tuple(address.decode())
    return row, column - 1
