"""A short document of tables in words, which authors complete. It is saved as Word and Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_MARKUP = re.compile(r"[\\`*_<>\[\]|&#~$!]")


@dataclass(frozen=True)
class Page:
    """It starts a new page, with a title, an introduction and one table."""

    title: str
    introduction: str
    #: The heading of each column, with its share of the page's width.
    columns: dict[str, float]
    rows: Sequence[Sequence[str]]


def write_handout(path: Path, pages: Sequence[Page]) -> None:
    """Write `path` with the suffixes .docx and .md."""
    from foveal.report.word import WordFile

    word = WordFile(is_upright=True)
    for number, page in enumerate(pages):
        word.section(page.title, [page.introduction], on_new_page=number > 0)
        word.table_of_words([list(page.columns), *page.rows], list(page.columns.values()))
    word.save(path.with_suffix(".docx"))
    text = "\n".join(line for page in pages for line in _markdown(page))
    path.with_suffix(".md").write_text(text, "utf-8")


def _markdown(page: Page) -> Iterator[str]:
    yield from (f"# {_escaped(page.title)}", "", _escaped(page.introduction), "")
    for row in list(page.columns), ["---"] * len(page.columns), *page.rows:
        yield f"| {' | '.join(map(_escaped, row))} |"
    yield ""


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
