"""A cell is one audit: of one kind, on so many patients, with one source of masks."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd

import foveal
from foveal.config.study_file import merged
from foveal.evidence.kinds import KINDS
from foveal.segmentation import find

from .cases import Case, dealt, eyes_of, model_of
from .eyes import POOLS, SIDE, Pools
from .grading import grade
from .kind import NO, NOT_TESTED, YES, Kind
from .networks import SIZE

SIZES, MASKS = (30, 70, 200), ("given", "automatic", "wrong")
#: The tests that only these questions read. They take most of the time.
_READ_BY = {
    "margin": {"method", "anatomy"},
    "sanity": {"method", "anatomy"},
    "occlusion": {"anatomy"},
    "shortcuts": {"anatomy", "shortcut"},
    "signs": {"signs"},
    "robustness": {"robustness"},
    "localization": set(),
}
#: These save time, and change no rule. The known-answer test would train two more networks.
_SETTINGS = {
    "synthetic": True,
    "report": False,
    "bootstrap_draws": 1000,
    "trust": {"known_answer": False},
    "heatmaps": {"methods": ["grad-cam", "eigen-cam", "hires-cam@finer"]},
}


@dataclass(frozen=True)
class Cell:
    kind: Kind
    patients: int
    masks: str
    #: Another seed deals the labels and the things anew.
    seed: int = 0

    @property
    def keys(self) -> dict:
        return vars(self) | {"kind": self.kind.name}


def grid(kinds: Sequence[Kind], seed: int = 0, *, is_whole: bool = False) -> Iterator[Cell]:
    """Yield the cells. In the usual third, a kind meets each size and each source of masks once."""
    for i, kind in enumerate(kinds):
        for j, size in enumerate(SIZES):
            if POOLS[kind.pool] >= 0.95 * size:
                for masks in MASKS if is_whole else [MASKS[(i + j + seed) % len(MASKS)]]:
                    yield Cell(kind, size, masks, seed)


def answers(
    cell: Cell, pools: Pools, out: Path, questions: Collection[str], settings: Mapping = {}
) -> list[dict]:
    """Audit the cell's model into `out`. Return a row for each of these questions with a truth."""
    kind = cell.kind
    cases = dealt(kind, eyes_of(kind, pools, min(cell.patients, POOLS[kind.pool])), cell.seed)
    network, started = model_of(kind, pools), time.process_time()
    columns = {
        thing.column: ["A" if case.has[k] else "B" for case in cases]
        for k, thing in enumerate(kind.things)
        if thing.column
    }
    with _only_for(questions), _found_before(cases):
        audit = foveal.audit(
            network,
            [case.pixels for case in cases],
            [int(case.is_sick) for case in cases],
            classes=["normal", kind.disease],
            patients=[case.eye.patient for case in cases],
            masks=_masks(cell, cases),
            columns=columns or None,
            size=SIZE,
            channels="rgb",
            mean=0,
            std=1,
            settings=merged(_SETTINGS, settings),
            out=out,
            progress=False,
        )
    found = audit.tables["findings"].set_index("question")
    seconds = round(time.process_time() - started, 1)
    return [
        cell.keys | _graded(cell, question, found.loc[question]) | {"seconds": seconds}
        for question in kind.truths
        if question in questions
    ]


def _graded(cell: Cell, question: str, found: pd.Series) -> dict:
    answer = found.answer if found.answer in (NO, NOT_TESTED, "unclear") else YES
    names_masks = "mask" in found.rule and "mask" in found.next_step.lower()
    return {
        "question": question,
        "truth": cell.kind.truths[question],
        "answer": found.answer,
        "grade": grade(cell.kind, cell.masks, question, answer, names_masks),
        **found[["rule", "headline", "next_step"]],
    }


def _masks(cell: Cell, cases: list[Case]) -> dict | None:
    if cell.masks == "automatic":
        return None
    kind, masks = cell.kind, []
    for place, case in enumerate(cases):
        mask = case.masks.get(kind.structure, np.zeros((SIDE, SIDE), bool))
        mask = kind.spoil(mask) if cell.masks == "wrong" else mask
        masks.append(mask if place < kind.masked * len(cases) else None)
    return {kind.structure: masks}


@contextmanager
def _only_for(questions: Collection[str]) -> Iterator[None]:
    """Leave out the tests that these questions do not read."""
    with ExitStack() as patches:
        for one in KINDS:
            if one.name in _READ_BY and _READ_BY[one.name].isdisjoint(questions):
                patches.enter_context(patch.object(one, "why_left_out", lambda _: "Not asked."))
        yield


@contextmanager
def _found_before(cases: list[Case]) -> Iterator[None]:
    """Let the segmenter answer with what it found in the whole picture, before the planting."""
    stored = {case.pixels.tobytes(): case.eye.found for case in cases}
    look = find.find_anatomy

    def find_anatomy(picture, structures=None):
        if (found := stored.get(picture.tobytes())) is None:  # as in the check of given masks
            return look(picture, structures)
        wanted = found.masks if structures is None else structures
        return replace(found, masks={s: found.masks[s] for s in wanted if s in found.masks})

    finder = SimpleNamespace(find_anatomy=find_anatomy, VERSION=find.VERSION)
    with patch("foveal.pipeline.stages.found.find", finder):
        yield
