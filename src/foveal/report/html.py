"""Fill a page's template. Users' text is escaped, and an unknown name is an error."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from foveal.report import wording
from foveal.report.terms import Defined, terms_in
from foveal.report.view import View
from foveal.store.tables import Table

_TEMPLATES = Environment(
    loader=PackageLoader("foveal.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": wording.percent, "decimal": wording.decimal, "p": wording.p_value}
_TEMPLATES.filters |= {
    "terms": terms_in,
    "with_code": lambda text: Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text)))),
    "sha256": lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
}
_MOST_ROWS = 200


class PageTables:
    """Draws views as HTML. Of several in a row with the same definitions, the first gets them."""

    def __init__(self) -> None:
        self._defined: Defined = []

    def __call__(self, views: Iterable[View], *, synthetic: bool = False) -> Markup:
        return Markup().join(self._drawn(view, synthetic) for view in views if view.rows)

    def _drawn(self, view: View, synthetic: bool) -> Markup:
        terms = view.terms if view.folded or view.terms != self._defined else []
        if not view.folded:
            self._defined = view.terms
        neighbors = groupby(column.group for column in view.shown_columns)
        groups = [(group, len(list(same))) for group, same in neighbors]
        values = {"groups": groups, "terms": terms, "synthetic": synthetic, "most": _MOST_ROWS}
        return Markup(_TEMPLATES.get_template("view.html").render(values, view=view))


def render(template: str, tables: Iterable[Table], /, **values: object) -> str:
    """Fill the template, which is given as text. It knows `draw`, and `tables` in capitals."""
    declared = {table.name.upper(): table for table in tables}
    return _compiled(template).render(declared | values, draw=PageTables())


@cache
def _compiled(template: str) -> Template:
    return _TEMPLATES.from_string(template)


def package_text(package: str, name: str) -> str:
    return (files(package) / name).read_text(encoding="utf-8")


def embedded(path: Path) -> str:
    """Return the picture as a data address, or empty text if the study has no such picture."""
    if not path.exists():
        return ""
    return data_address("image/png" if path.suffix == ".png" else "image/jpeg", path.read_bytes())


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
