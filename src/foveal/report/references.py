"""The works that a text cites, as a reference list and as BibTeX."""

import re
import tomllib
from typing import Any

from foveal.report.html import package_text
from foveal.report.latex import escaped

WORKS: dict[str, dict[str, Any]] = tomllib.loads(package_text("foveal.report", "references.toml"))
_VENUES = "journal", "booktitle", "publisher", "institution", "howpublished"


def cited_in(text: str) -> list[str]:
    return sorted((name for name in WORKS if name in text), key=str.casefold)


def reference(name: str) -> str:
    work = WORKS[name]
    authors = ", ".join(
        "et al" if one == "others" else _with_initials(one) for one in work["author"]
    )
    place = work.get("volume", "") + (f"({work['number']})" if "number" in work else "")
    venue = next((work[key] for key in _VENUES if key in work), "")
    parts = [
        authors + (f" ({work['year']})" if "year" in work else ""),
        work["title"] + (f", {work['edition']} edition" if "edition" in work else ""),
        ", ".join(filter(None, [f"{venue} {place}".strip(), work.get("pages")])),
        "doi" in work and f"doi:{work['doi']}",
        "note" in work and f"[{work['note']}]",
    ]
    return " ".join(part if part.endswith("?") else f"{part}." for part in parts if part)


def bibtex(name: str) -> str:
    fields = dict(WORKS[name])
    kind, key = fields.pop("type"), fields.pop("key")
    lines = []
    for field, value in fields.items():
        text = " and ".join(value) if field == "author" else value
        text = text if field == "doi" else escaped(text)
        text = {"title": f"{{{text}}}", "pages": text.replace("-", "--")}.get(field, text)
        lines.append(f"  {field} = {{{text}}},\n")
    return f"@{kind}{{{key},\n{''.join(lines)}}}\n"


def _with_initials(author: str) -> str:
    family, _, given = author.partition(", ")
    return f"{family} {''.join(part[0] for part in re.findall(r'[^ .-]+', given))}".strip()
