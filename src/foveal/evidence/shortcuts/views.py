"""The tables of the shortcut tests."""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.shortcuts.tables import LEVELS, SWAP
from foveal.evidence.shortcuts.wording import cue_results
from foveal.report.view import Column, View, counts, decimals, percents, verdicts, words

_TONES = {"used": "bad", "sways": "bad", "not-used": "good", "undetermined": "mixed"}


def shortcut_views(shortcuts: pd.DataFrame, unit: str) -> Iterator[View]:
    remark = f"With 95% intervals. Reliance is in {unit}."
    rows = shortcuts[shortcuts.test == SWAP]
    columns = [
        words("Cue", rows.cue).with_small(_places(rows)),
        verdicts("Verdict", rows.verdict, _TONES),
        *_cue_and_reliance(rows),
        percents("Right, same class's cue", rows.right_with_same, digits=0),
        percents("Right, other class's cue", rows.right_with_other, digits=0),
        *_moved(rows),
        counts("Patients", rows.n_patients),
    ]
    yield View("Shortcut tests of swapped cues", columns, remark=remark)
    rows = shortcuts[shortcuts.test == LEVELS]
    suspicions = ("suspect" if suspect else "" for suspect in rows.suspect)
    columns = [
        words("Cue", rows.cue),
        verdicts("Verdict", rows.verdict, _TONES).with_small(suspicions),
        *_cue_and_reliance(rows),
        decimals("AUROC, pooled", rows.auroc_pooled),
        decimals("AUROC, within groups", rows.auroc_within),
        decimals("Difference", rows.auroc_pooled - rows.auroc_within, rows.gap_low, rows.gap_high),
    ]
    note = "Columns cannot be swapped, so their verdict is never 'used'."
    yield View("Shortcut tests of columns", columns, remark=remark, note=note)


def _moved(rows: pd.DataFrame) -> Iterator[Column]:
    if "sway" in rows:
        yield decimals("Sway", rows.sway, rows.sway_low, rows.sway_high, digits=2)
    else:
        yield decimals("Moved by a swap", rows["shift"], digits=2)


def _cue_and_reliance(rows: pd.DataFrame) -> list[Column]:
    return [
        decimals("Cue's own AUROC", rows.predicts_label, rows.predicts_low, rows.predicts_high),
        decimals("Reliance", rows.reliance, rows.low, rows.high),
    ]


def _places(rows: pd.DataFrame) -> Iterator[str]:
    """Say where each cue lies. Only places have one."""
    for cue in cue_results(rows):
        anatomy = f", with the {cue.structure}" if cue.structure else ""
        yield f"{cue}{anatomy}" if cue.box else ""
