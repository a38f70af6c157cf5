"""Write docs/tables.md from the tables' declarations: `python docs/make_tables.py`."""

import ast
import pkgutil
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path

import foveal
from foveal.store.tables import Table

#: The first prefix that fits a table's module gives its chapter.
CHAPTERS = {
    "foveal.findings.gallery": "The files of a run's stages",
    "foveal.findings.typical": "The files of a run's stages",
    "foveal.findings": "Findings",
    "foveal.report.key": "Findings",
    "foveal.evidence.base": "Findings",
    "foveal.evidence": "Evidence",
    "foveal.rating": "Reader studies",
    "foveal.pipeline.check": "The data check",
    "foveal": "The files of a run's stages",
}
ORDER = ["Findings", "Evidence", "Reader studies", "The data check", "The files of a run's stages"]
INTRODUCTION = """# Tables

```python
import foveal

foveal.open_results("results").tables["findings"]
```

This page lists every table that Foveal writes, with its columns. `python docs/make_tables.py`
generates it from the code.

A share is a fraction from 0 to 1. A number that cannot be computed is an empty cell. A column
marked "optional" is there only in some studies. A name such as `p_<class>` stands for several.
Text that a spreadsheet would run as a formula starts with an apostrophe. A table without rows is
usually not written. [Results](results.md) says where the files lie.
"""


def declared_tables():
    """Each table, with the name of the module that declares it."""
    for found in pkgutil.walk_packages(foveal.__path__, "foveal."):
        if found.name.endswith("__main__"):
            continue
        module = import_module(found.name)
        for node in ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body:
            for target in node.targets if isinstance(node, ast.Assign) else []:
                if isinstance(value := getattr(module, getattr(target, "id", ""), None), Table):
                    yield value, found.name


def columns_table(columns):
    lines = ["| Column | Type | Unit | Meaning |", "| --- | --- | --- | --- |"]
    for column in columns:
        kind = column.type + ", optional" * column.optional
        lines.append(f"| `{column.name}` | {kind} | {column.unit} | {column.meaning} |")
    return "\n".join(lines)


def reference():
    from foveal.evidence.kinds import KINDS

    tables, chapters = dict(declared_tables()), defaultdict(list)
    probed = {table for kind in KINDS for table in getattr(kind, "probe_tables", ())}
    uses = Counter(column for table in tables for column in table.columns.values())
    usual = {}
    for column, count in uses.most_common():
        if count >= 5 and column.name not in ("low", "high"):
            usual.setdefault(column.name, column)
    for table, module in tables.items():
        prefix = "foveal" if table in probed else next(p for p in CHAPTERS if module.startswith(p))
        shared = [f"`{name}`" for name, c in table.columns.items() if usual.get(name) == c]
        own = [c for name, c in table.columns.items() if usual.get(name) != c]
        text = f"### {table}\n\nOne row for each {table.row_for}."
        text += f" Common columns: {', '.join(shared)}." if shared else ""
        chapters[CHAPTERS[prefix]].append(text + (f"\n\n{columns_table(own)}" if own else ""))
    parts = [INTRODUCTION.strip(), "## Common columns"]
    parts.append(columns_table(usual[name] for name in sorted(usual)))
    for chapter in ORDER:
        parts += [f"## {chapter}", *chapters[chapter]]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(reference(), encoding="utf-8")
