"""What a model could not give, in words for the report and for the methods text."""

from collections.abc import Iterator

import pandas as pd

from foveal.evidence.base import LEFT_OUT
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import StoredStudy
from foveal.models.needs import Needs, why_not
from foveal.report.wording import listed


def is_impossible(reason: str) -> bool:
    """Say whether evidence was left out for what the model is, which no setting changes."""
    return reason in {why_not(need) for need in Needs}


def methods_left_out(study: StoredStudy, model: str) -> Iterator[tuple[list[str], str]]:
    """Yield the methods and controls that were not drawn, with each of their reasons."""
    rows = study.table(LEFT_OUT, model=model)
    yield from _by_reason(rows[~rows.evidence.isin([kind.name for kind in KINDS])])


def left_out_sentences(study: StoredStudy, model: str) -> Iterator[str]:
    """Yield the methods text's sentences. A reason's further sentences are advice, and stay out."""
    for keys, reason in methods_left_out(study, model):
        yield f"No map was drawn with {listed(keys, 'or')}. {reason.split('. ')[0].rstrip('.')}."
    rows, titles = study.table(LEFT_OUT, model=model), {k.name: k.title.lower() for k in KINDS}
    for names, reason in _by_reason(rows[rows.evidence.isin(titles)]):
        if is_impossible(reason):
            yield f"We left out the {listed(titles[name] for name in names)}. {reason}"


def _by_reason(rows: pd.DataFrame) -> Iterator[tuple[list[str], str]]:
    for reason, own in rows.groupby("reason", sort=False):
        yield list(own.evidence), str(reason)
