"""Write docs/tables.md from the tables' declarations: `python docs/make_tables.py`."""

from collections import Counter
from pathlib import Path

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.performance.metrics import CLASSIFICATION
from foveal.evidence.shortcuts.tables import SHORTCUTS
from foveal.evidence.subgroups.evidence import SUBGROUPS
from foveal.findings.decide import FINDINGS
from foveal.findings.ranking import RANKING
from foveal.rating.decisions.formats import IMRMC_KEY, MRMCAOV
from foveal.rating.decisions.tables import COMPARISONS
from foveal.rating.export import AUDIT, PROGRESS
from foveal.rating.phases.base import RATINGS
from foveal.rating.phases.deciding import DECISIONS
from foveal.rating.raters import LINKS
from foveal.rating.surveys.imported import IMPORTED_RATINGS

#: The exports have no folder, so this page must list them all.
CHAPTERS = {
    "Results": [FINDINGS, RANKING, CLASSIFICATION, PREDICTIONS, SUBGROUPS, ALIGNMENT, SHORTCUTS],
    "Analyses of reader studies": [COMPARISONS],
    "Exports of reader studies": [
        *(RATINGS, DECISIONS, PROGRESS, AUDIT),
        *(LINKS, IMPORTED_RATINGS, MRMCAOV, IMRMC_KEY),
    ],
}
INTRODUCTION = """# Tables

```python
import foveal

foveal.open_results("results").tables["findings"]
```

Every folder that holds tables has a file `columns.csv`, with the type, unit and meaning of each of
their columns. This page describes the main tables, and the exports of reader studies, which have no
folder. `python docs/make_tables.py` generates it.

A share is a fraction from 0 to 1. A number that cannot be computed is an empty cell. A column
marked "optional" is there only in some studies. A name such as `p_<class>` stands for several.
Text that a spreadsheet would run as a formula starts with an apostrophe. A table without rows is
usually not written. [Results](results.md) says where the files lie."""


def columns_table(columns):
    lines = ["| Column | Type and unit | Meaning |", "| --- | --- | --- |"]
    for column in columns:
        kind = [column.type, column.unit, "optional" if column.optional else ""]
        lines.append(f"| `{column.name}` | {', '.join(filter(None, kind))} | {column.meaning} |")
    return "\n".join(lines)


def common_columns():
    """Return, by name, the columns that three or more of the tables declare alike."""
    tables = (table for chapter in CHAPTERS.values() for table in chapter)
    uses = Counter(column for table in tables for column in table.columns.values())
    common = {}
    for column, count in uses.most_common():
        if count >= 3 and column.name not in ("low", "high"):
            common.setdefault(column.name, column)
    return common


def reference():
    common = common_columns()
    parts = [INTRODUCTION, "## Common columns", columns_table(map(common.get, sorted(common)))]
    for chapter, tables in CHAPTERS.items():
        parts.append(f"## {chapter}")
        for table in tables:
            shared = [f"`{name}`" for name, c in table.columns.items() if common.get(name) == c]
            own = [c for name, c in table.columns.items() if common.get(name) != c]
            text = f"One row for each {table.row_for}."
            if shared:
                text += f" Common columns: {', '.join(shared)}."
            parts += [f"### {table}", text, columns_table(own)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(reference(), encoding="utf-8")
