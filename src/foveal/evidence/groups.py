"""Show a share of the focus within each group of images, such as each class."""

import pandas as pd

from foveal.evidence.label_words import words_for
from foveal.report.view import Cell, Column, View, methods, percents
from foveal.report.wording import counted, percent
from foveal.tasks import Task


def by_group(title: str, rows: pd.DataFrame, share: str, baseline: str) -> View:
    """Give each method a row, and end with the same share of the image."""
    largest = rows.sort_values("n", ascending=False, kind="stable").drop_duplicates(["by", "group"])
    names = rows.drop_duplicates("method")
    columns = [Column("Map", [*methods(names).cells, Cell("Share of the image")], is_text=True)]
    for group in largest.sort_values(["by", "group"]).to_dict("records"):
        own = rows[(rows.by == group["by"]) & (rows.group == group["group"])]
        own = names[["method"]].merge(own, how="left")
        cells = [*percents("", own[share], own.low, own.high).cells, Cell(percent(group[baseline]))]
        columns.append(Column(group["group"], cells, hint=counted(group["n"], "image")))
    return View(title, columns, folded=True, in_paper=False)


def grouping(task: Task) -> str:
    """Say what forms the groups, for the end of a title."""
    by_label = f"by {words_for(task).group.lower()}"
    if task.has_probabilities:
        return f"{by_label}, and by correct or wrong prediction"
    return by_label
