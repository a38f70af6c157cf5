"""Files for a paper, with names that LaTeX and the usual font do not know."""

import shutil
import subprocess

import pytest
from docx import Document
from matplotlib.figure import Figure
from PIL import Image

from foveal.evidence.wording import SOURCES
from foveal.render import fonts
from foveal.report.figures import save_figures
from foveal.report.references import WORKS, reference
from foveal.report.submission import write_submission
from foveal.report.view import View, verdicts, words

NAMES = [
    "青光眼",
    "≥ 65 µm, μ",
    "Łódź Müller façade Việt",
    r"[a] *50%_&\x{#$~^}`",
    "😀 Ωж",
    "x" * 90,
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("submission")
    values = [words(name, ["0.812 (0.681 to 0.912)"] * len(NAMES)) for name in [*NAMES, "AUROC"]]
    tables = [View(name, [words("Class", NAMES), *values]) for name in NAMES * 4]
    long = [
        words("Map", (f"row{n}" for n in range(150))),
        verdicts("Verdict", ["location-only"] * 150, {}),
    ]
    tables.append(View("Long", long))
    write_submission(folder, [f"See {'; '.join(WORKS)}."], iter(tables), synthetic=True)
    return folder


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_the_tables_and_references_compile_and_fit(engine, columns, folder):
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"needs {engine} and poppler-utils")
    (folder / "paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{array,booktabs,graphicx}}\begin{{document}}"
        r"\input{tables}\clearpage\nocite{*}\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    compile_it = [engine, "-halt-on-error", "-interaction=batchmode", "paper"]
    for step in (compile_it, ["bibtex", "paper"], compile_it, ["pdftotext", "paper.pdf"]):
        subprocess.run(step, cwd=folder, check=True, capture_output=True)
    log, text = ((folder / f"paper.{end}").read_text(errors="replace") for end in ("log", "txt"))
    assert "Missing character" not in log and "Float too large" not in log
    assert "row149" in text and "[U+9752]" in text and "Ramprasaath" in text


def test_footnotes_define_headings_and_verdicts_and_citations_are_whole(folder):
    notes = " ".join(part.text for part in Document(folder / "tables.docx").paragraphs)
    assert "AUROC: Area under the ROC curve" in notes and "location-only: The map lies" in notes
    assert reference("Holm, 1979").startswith("Holm S (1979). A Simple Sequentially Rejective")
    assert all(one in WORKS or one.startswith("Foveal's own") for one in SOURCES.values())


def drawn(name, folder):
    figure = Figure(figsize=(3, 1))
    figure.subplots().set_yticks([0], [name])
    save_figures([(("one",), figure)], folder, synthetic=False, for_print=True)
    return Image.open(folder / "one.png").tobytes()


@pytest.mark.filterwarnings("error:Glyph")
def test_figures_draw_chinese_names_or_their_codes_and_never_boxes(tmp_path, monkeypatch):
    if fonts.other_fonts("青"):
        assert drawn("青光眼 é", tmp_path) != drawn("白内障 é", tmp_path)
    monkeypatch.setattr(fonts, "_font_with", lambda letter: None)
    with pytest.warns(UserWarning, match="Install a font"):
        assert drawn("青 é", tmp_path) == drawn("[U+9752] é", tmp_path)
