"""What a reader study asked for and did not get. Its export leaves that out."""

import pandas as pd

from foveal.rating.database import Database
from foveal.rating.export import answers_table


def with_unanswered(database: Database) -> pd.DataFrame:
    """Return the study's answers, with an empty row for each required one that is missing."""
    answers = answers_table(database)
    if answers.empty:
        return answers
    asked = pd.DataFrame(
        {"rater": rater.name, "case": item.case, "dataset": item.dataset, "form": item.form}
        | {"arm": item.arm, "truth": item.label, "advice": item.diagnosis, "repeat": 0}
        | {"method": method, "control": int(method in database.design.controls)}
        for rater in database.raters()
        for item in database.items_of(rater.id)
        if item.kind == "rated" and not item.optional
        for method in item.methods or database.design.methods  # a page of decisions may have no map
    ).filter(answers.columns)
    keys = [key for key in ("rater", "case", "arm", "method", "repeat") if key in asked]
    is_new = ~pd.MultiIndex.from_frame(asked[keys]).isin(pd.MultiIndex.from_frame(answers[keys]))
    return pd.concat([answers.astype(object), asked[is_new].astype(object)], ignore_index=True)
