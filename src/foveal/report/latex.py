"""Tables for LaTeX that compile with any engine, in one or two columns, whatever their text."""

import math
import re
import unicodedata
from collections.abc import Iterator

PREAMBLE = r"""% Needs \usepackage{array,booktabs,graphicx}. Then write \input{tables}.
% A letter that the font lacks is printed as its code, such as [U+9752]. To print Chinese or other
% scripts, use XeLaTeX or LuaLaTeX and name a font as \fovealfont, as document.tex does.
\providecommand{\fovealfont}{}
\providecommand{\fovealchar}[1]{\leavevmode\ifdefined\Umathchar
  \iffontchar\font"#1 \char"#1 \else
  {\fovealfont\iffontchar\font"#1 \char"#1 \else\normalfont[U+#1]\fi}\fi
  \else[U+#1]\fi\hspace{0pt}}
\ifdefined\fovealtable\else\newsavebox{\fovealtable}\fi
"""
DOCUMENT = r"""% The tables as a document. Compile it with xelatex, lualatex or pdflatex.
\documentclass[a4paper]{article}
\usepackage{array,booktabs,graphicx}
\usepackage[margin=2cm]{geometry}
\ifdefined\Umathchar
  \usepackage{fontspec}
  \newcommand{\tryfont}[1]{\ifdefined\fovealfont\else
    \IfFontExistsTF{#1}{\newfontfamily\fovealfont{#1}}{}\fi}
  \tryfont{Noto Serif CJK SC}\tryfont{Songti SC}\tryfont{SimSun}\tryfont{WenQuanYi Micro Hei}
\fi
\begin{document}
\input{tables}
\end{document}
"""
_GREEK_NAMES = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi chi psi omega
"""
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK_NAMES.split(), strict=True))
_MATH = _GREEK | {
    "µ": "mu",
    "Δ": "Delta",
    "≥": "geq",
    "≤": "leq",
    "±": "pm",
    "×": "times",
    "≈": "approx",
}
_LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "œ": "oe", "ł": "l", "Ł": "L"}
_SIGNS = {
    **{sign: rf"$\{name}$" for sign, name in _MATH.items()},
    **{letter: rf"{{\{name}}}" for letter, name in _LETTERS.items()},
    **{sign: rf"\{sign}" for sign in "&%$#_"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a line's end, LaTeX would read these
    **{"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}", '"': "''"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "–": "--", "²": "$^2$"},
    **{"°": r"$^\circ$", "`": r"\`{}", "\u2019": "'", "…": r"\dots{}"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_WIDTH, _LETTER = 17, 0.125
#: The lines of one float, and the letters of a line of its notes. A longer table goes on in the
#: next.
_LINES, _NOTE_LINE = 48, 110
#: LaTeX holds only so many floats back.
_FLOATS = 12


def escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    if character.isascii() or character in _SIGNS:
        return _SIGNS.get(character, character if character.isprintable() else " ")
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"{{\{_ACCENTS[marks[0]]}{{{base}}}}}"
    return rf"\protect\fovealchar{{{ord(character):04X}}}"


def floats(caption: str, rows: list[list[str]], notes: list[str]) -> Iterator[str]:
    """Yield the table as one or more floats.

    The first row is the header. Each float spans both columns, and shrinks if it is too wide.
    """
    from foveal.report.word import column_widths

    widths = column_widths(rows, _WIDTH, _LETTER)
    columns = "".join(rf">{{\raggedright\arraybackslash}}p{{{width:.2f}cm}}" for width in widths)
    parts, room = [list[list[str]]()], _LINES - len(" ".join(notes)) // _NOTE_LINE
    lines = 0
    for row in rows[1:]:
        height = max(
            math.ceil((len(cell) + 2) * _LETTER / w) for cell, w in zip(row, widths, strict=True)
        )
        if parts[-1] and lines + height > room:
            parts, lines = [*parts, []], 0
        parts[-1].append(row)
        lines += height
    for number, part in enumerate(parts):
        opening, title = r"\begin{table*}[tp]", _text(caption)
        if number:
            opening += r"\addtocounter{table}{-1}"
            title += " Continued."
        yield "\n".join(
            [
                opening,
                rf"\caption{{{title}}}\smallskip",
                rf"\sbox{{\fovealtable}}{{\scriptsize\setlength{{\tabcolsep}}{{3pt}}\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", _row(rows[0]), r"\midrule", *map(_row, part), r"\bottomrule"),
                r"\end{tabular}}",
                r"\centerline{\ifdim\wd\fovealtable>\linewidth\resizebox{\linewidth}{!}{\usebox{\fovealtable}}\else\usebox{\fovealtable}\fi}",
                rf"\smallskip{{\scriptsize\raggedright {_text(' '.join(notes))}\par}}",
                r"\end{table*}",
            ]
        )


def joined(tables: list[str]) -> str:
    groups = ("\n\n".join(tables[i : i + _FLOATS]) for i in range(0, len(tables), _FLOATS))
    return PREAMBLE + "\n" + "\n\\clearpage\n".join(groups) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(map(_text, cells)) + r" \\"


def _text(text: str) -> str:
    """Escape the text, and let a very long word break so that it stays in its cell."""
    pieces = re.split(r"(?<=\S{24})(?=\S)", unicodedata.normalize("NFC", text))
    return r"\hspace{0pt}".join(map(escaped, pieces))
