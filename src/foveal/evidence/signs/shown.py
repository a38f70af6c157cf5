"""What people are shown of the signs: which target, in which words, and the tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.evidence.mask_source import marked
from foveal.evidence.signs.verdict import NO_RESPONSE, OPPOSITE, RESPONDS, UNSPECIFIC
from foveal.report.view import Column, View, counts, decimals, verdicts, words
from foveal.report.wording import MISSING, decimal, percent
from foveal.tasks import Regression, Task

_TONES = {RESPONDS: "good", OPPOSITE: "bad", NO_RESPONSE: "bad", UNSPECIFIC: "mixed"}


def main_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row of `signs.csv` for each sign that was drawn, with the expected signs first.

    Its target is the one that expects it. Else it is the one that it raises most, of those that
    expect any sign or else of all.
    """
    rows = rows[rows.n_patients > 0]
    has_signs = rows.target.isin(rows.target[rows.expected != ""])
    ranked = rows.assign(own=rows.expected != "", has_signs=has_signs)
    ranked = ranked.sort_values(["own", "has_signs", "effect"], ascending=False, kind="stable")
    first = ranked.drop_duplicates("sign").sort_index()
    return rows.loc[first.sort_values("own", ascending=False, kind="stable").index]


def answer_name(task: Task, target: str) -> str:
    """Return words such as "probability of glaucoma" or "predicted age"."""
    if isinstance(task, Regression):
        return f"predicted {task.outputs[0]}"
    return f"probability of {target}"


def answer_text(task: Task, target: str, probability: float) -> str:
    """Word a probability. For a number, word the value that the target's score stands for."""
    if np.isnan(probability):
        return MISSING
    if isinstance(task, Regression):
        score = probability if target == task.target_names[0] else -probability
        digits = max(0, 2 - int(np.floor(np.log10(task.spread))))
        return decimal(task.center + task.spread * score, digits)
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return percent(probability, 0 if 0.095 < probability < 0.99 else 1)


def sign_views(rows: pd.DataFrame, task: Task, unit: str) -> Iterator[View]:
    """Yield the expected signs' table, and then that of all others."""
    drawn, is_expected = rows[rows.n_patients > 0], rows.expected[rows.n_patients > 0] != ""
    remark = f"Effects are in {unit}, from the least of a sign to the most."
    columns = _columns(drawn[is_expected], task, _TONES)
    yield View("The response to the expected signs", columns, remark=remark)
    title = "Each sign's effect on the other targets" if is_expected.any() else "Each sign's effect"
    columns, has_main = _columns(drawn[~is_expected], task, {}), bool(is_expected.any())
    yield View(title, columns, remark=remark, folded=has_main, in_paper=not has_main)
    unfit = rows[rows.n_left_out > 0].drop_duplicates("sign")
    columns = [words("Sign", unfit.sign), counts("Images", unfit.n_left_out)]
    columns.append(words("Reason", unfit.reason))
    yield View("Eyes that were left out", columns, remark="With the commonest reason.")


def _columns(rows: pd.DataFrame, task: Task, tones: dict[str, str]) -> list[Column]:
    ends = (
        " to ".join(answer_text(task, row.target, end) for end in (row.least, row.most))
        for row in rows.itertuples()
    )
    return [
        words("Sign", marked(rows, "sign").str.replace("automatic", "automatic masks")),
        words("Target", rows.target),
        counts("Patients", rows.n_patients).with_small(
            "" if eyes == "any" else eyes for eyes in rows.eyes
        ),
        words("Mean answer", ends),
        decimals("Effect", rows.effect, rows.low, rows.high, digits=2),
        decimals("Closest sham", rows.sham, digits=2).with_small(rows.sham_name),
        verdicts("Verdict", rows.verdict, tones),
    ]
