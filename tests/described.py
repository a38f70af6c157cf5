"""Check a folder's `columns.csv` against the files that lie in it."""

import re

import pandas as pd


def undescribed_columns(root):
    described = pd.read_csv(root / "columns.csv", keep_default_na=False).query("meaning != ''")
    missing = []
    for path in root.rglob("*.csv"):
        own = described[[path.relative_to(root).match(file) for file in described.file]]
        names = "|".join(re.sub(r"<\w+>", ".+", name) for name in own.name)
        missing += [(path, c) for c in pd.read_csv(path, nrows=0) if not re.fullmatch(names, c)]
    return missing
