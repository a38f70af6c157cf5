"""Give each table of a page its definitions, its row names, and a name for screen readers."""

from bs4 import BeautifulSoup, Tag
from markupsafe import Markup

from foveal.report.terms import definitions

_DEFINITION = Markup("<div><dt>{}</dt><dd>{}</dd></div>")


def with_explained_tables(html: str) -> Markup:
    """Of several tables in a row with the same definitions, the first gets them."""
    page, previous = BeautifulSoup(html, "html.parser"), None
    for frame in page.select("div.scroll:not([role])"):
        headings = [heading_of(cell) for cell in frame.select("thead th")]
        for cell in frame.select("tbody tr > :first-child"):
            cell.name, cell["scope"] = "th", "row"
        frame.attrs |= {"tabindex": "0", "role": "group", "aria-label": f"Table: {headings[0]}"}
        found = definitions(headings, (one.get_text() for one in frame.select(".verdict")))
        if found and (found, id(frame.parent)) != previous:
            listed = Markup().join(_DEFINITION.format(*pair) for pair in found)
            frame.insert_after(BeautifulSoup(f'<dl class="terms">{listed}</dl>', "html.parser"))
        previous = found, id(frame.parent)
    return Markup(page.decode())


def heading_of(cell: Tag) -> str:
    """Without the small print under it."""
    return " ".join(" ".join(cell.find_all(string=True, recursive=False)).split())
